"""Writes a list of steps as a Claude Code or Codex transcript (Codex in its older layout, of response items).

A step is one of ("user", text), ("assistant", text), ("think", text), ("read", path, body),
("run", command, output, exit_code) and ("edit", path, old, new).
"""

import base64
import json
import random
import uuid
from datetime import UTC, datetime, timedelta


def write_session(home, agent, steps, *, session=None, cwd="/home/dev/shop", start=None, rng=None):
    """Save the steps where the agent ("claude" or "codex") keeps its sessions, and return the file's path."""
    rng = rng or random.Random(session)
    session = session or new_id(rng)
    start = start or datetime.now(UTC) - timedelta(hours=1)
    if agent == "claude":
        records = claude_records
        path = home / ".claude/projects" / cwd.replace("/", "-") / f"{session}.jsonl"
    else:
        name = f"rollout-{start:%Y-%m-%dT%H-%M-%S}-{session}.jsonl"
        records = codex_records
        path = home / f".codex/sessions/{start:%Y/%m/%d}" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_lines(records(steps, rng, session, cwd, ticks(start))))
    return path


def as_lines(records):
    return "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in records).encode()


def new_id(rng):
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def ticks(start):
    while True:
        start += timedelta(seconds=3)
        yield start.strftime("%Y-%m-%dT%H:%M:%S.000Z")


def claude_records(steps, rng, session, cwd, clock):
    parent = None

    def record(role, content, **extra):
        nonlocal parent
        message = {"role": role, "content": content}
        if role == "assistant":
            usage = {"input_tokens": rng.randrange(90000), "output_tokens": rng.randrange(2000)}
            message |= {"id": f"msg_{rng.getrandbits(96):024x}", "type": "message", "model": "model", "usage": usage}
        row = {"parentUuid": parent, "isSidechain": False, "userType": "external", "cwd": cwd}
        parent = new_id(rng)
        row |= {"sessionId": session, "version": "2.1.0", "gitBranch": "main", "type": role}
        return row | {"message": message, "uuid": parent, "timestamp": next(clock), **extra}

    def tool(name, arguments, output, detail, failed=False):
        call = f"toolu_{rng.getrandbits(96):024x}"
        yield record("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        result = {"tool_use_id": call, "type": "tool_result", "content": output, "is_error": failed}
        yield record("user", [result], toolUseResult=detail)

    for step in steps:
        match step:
            case "user", said:
                yield record("user", said)
            case "assistant", said:
                yield record("assistant", [{"type": "text", "text": said}])
            case "think", said:
                signature = base64.b64encode(rng.randbytes(len(said))).decode()
                yield record("assistant", [{"type": "thinking", "thinking": said, "signature": signature}])
            case "read", path, body:
                numbered = "\n".join(f"{n}\t{line}" for n, line in enumerate(body.splitlines(), 1))
                detail = {"type": "text", "file": {"filePath": path, "content": body}}
                yield from tool("Read", {"file_path": path}, numbered, detail)
            case "run", command, output, 0:
                yield from tool("Bash", {"command": command}, output, {"stdout": output, "stderr": ""})
            case "run", command, output, code:
                shown = f"Exit code {code}\n{output}"
                yield from tool("Bash", {"command": command}, shown, f"Error: {shown}", failed=True)
            case "edit", path, old, new:
                arguments = {"file_path": path, "old_string": old, "new_string": new}
                detail = {"filePath": path, "oldString": old, "newString": new, "originalFile": (old + new) * 8}
                yield from tool("Edit", arguments, f"The file {path} has been updated successfully.", detail)


def codex_records(steps, rng, session, cwd, clock):
    def record(kind, **payload):
        return {"timestamp": next(clock), "type": kind, "payload": payload}

    def run(command, output, code):
        call = f"call_{rng.getrandbits(96):024x}"
        arguments = json.dumps({"cmd": command, "workdir": cwd})
        yield record("response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call)
        shown = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        yield record("response_item", type="function_call_output", call_id=call, output=shown)

    yield record("session_meta", id=session, timestamp=next(clock), cwd=cwd, originator="codex_cli_rs")
    for step in steps:
        match step:
            case "user", said:
                content = [{"type": "input_text", "text": said}]
                yield record("response_item", type="message", role="user", content=content)
                yield record("event_msg", type="user_message", message=said)
            case "assistant", said:
                yield record("event_msg", type="agent_message", message=said)
                content = [{"type": "output_text", "text": said}]
                yield record("response_item", type="message", role="assistant", content=content)
            case "think", said:
                sealed = base64.b64encode(rng.randbytes(2 * len(said))).decode()
                yield record("response_item", type="reasoning", summary=[], encrypted_content=sealed)
            case "read", path, body:
                yield from run(f"cat {path}", body, 0)
            case "run", command, output, code:
                yield from run(command, output, code)
            case "edit", path, old, new:
                call = f"call_{rng.getrandbits(96):024x}"
                lines = [f"-{line}" for line in old.splitlines()] + [f"+{line}" for line in new.splitlines()]
                patch = "\n".join(["*** Begin Patch", f"*** Update File: {path}", "@@", *lines, "*** End Patch"])
                yield record("response_item", type="custom_tool_call", name="apply_patch", input=patch, call_id=call)
                done = f"Success. Updated the following files:\nM {path}\n"
                yield record("response_item", type="custom_tool_call_output", call_id=call, output=done)
