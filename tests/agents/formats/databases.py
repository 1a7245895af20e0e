"""Formats in SQLite, each with only the columns that are read."""

import json
from hashlib import sha256

import zstandard

from tests.agents.formats.documents import hermes_messages, totals
from tests.agents.formats.lines import pi_entries
from tests.agents.formats.story import CWD, SESSION, START, tells, text


def numbered(rows, **common):
    return [{"id": number, **common, **row} for number, row in enumerate(rows, 1)]


@tells("crush", lacks=("place",))
def crush(turns):
    def messages(t):
        ran = ("bash", {"command": t.command}, f"{t.output}\nExit code 1")
        yield "user", "text", {"text": t.prompt}
        for name, arguments, printed in ran, ("edit", t.edit(), "Changed."):
            yield "assistant", "tool_call", {"id": t.id(name), "name": name, "input": json.dumps(arguments)}
            yield "tool", "tool_result", {"tool_call_id": t.id(name), "name": name, "content": printed}
        yield "assistant", "text", {"text": t.reply}

    rows = [
        {"id": t.id(n), "session_id": SESSION, "role": role, "parts": [{"type": kind, "data": data}]}
        | dict.fromkeys(("created_at", "updated_at", "finished_at"), t.ms // 1000)
        for t in turns
        for n, (role, kind, data) in enumerate(messages(t))
    ]
    session = {"id": SESSION, "title": "Cart", "updated_at": 0, **totals(turns, "prompt_tokens", "completion_tokens")}
    return {"crush.db": {"sessions": [session], "messages": rows}}


@tells("cursor")
def cursor(turns):
    def bubbles(t):
        ran = {
            "params": json.dumps({"command": t.command}),
            "result": json.dumps({"output": t.output, "exitCodeV2": 1}),
        }
        diff = {"diff": {"chunks": [{"diffString": f"- {t.old}\n+ {t.new}"}]}}
        edited = {"params": json.dumps({"relativeWorkspacePath": "cart.py"}), "result": json.dumps(diff)}
        yield {"type": 1, "text": t.prompt, "createdAt": t.iso}
        yield {"type": 2, "toolFormerData": {"name": "run_terminal_cmd", "status": "completed", **ran}}
        yield {"type": 2, "toolFormerData": {"name": "edit_file", "status": "completed", **edited}}
        yield {"type": 2, "text": t.reply, "tokenCount": {"inputTokens": 100, "outputTokens": 20}}

    listed = {t.id(9 - n): bubble for t in turns for n, bubble in enumerate(bubbles(t))}
    headers = [{"bubbleId": id, "type": bubble["type"]} for id, bubble in listed.items()]
    composer = {"fullConversationHeadersOnly": headers, "workspaceIdentifier": {"uri": {"fsPath": CWD}}}
    values = {f"composerData:{SESSION}": composer, "composerData:empty": None}
    values |= {f"bubbleId:{SESSION}:{id}": bubble for id, bubble in listed.items()}
    return {"globalStorage/state.vscdb": {"cursorDiskKV": [{"key": key, "value": one} for key, one in values.items()]}}


@tells("cursor store", lacks=("usage",))
def cursor_store(turns):
    def messages(t):
        ran = ("Shell", {"command": t.command}, f"Exit code: 1\n\nCommand output:\n\n```\n{t.output}\n```\n\nDone.")
        yield "user", text(f"<user_query>\n{t.prompt}\n</user_query>")
        for name, arguments, printed in ran, ("StrReplace", t.edit("path"), "Changed."):
            yield "assistant", [{"type": "tool-call", "toolCallId": t.id(name), "toolName": name, "args": arguments}]
            yield "tool", [{"type": "tool-result", "toolCallId": t.id(name), "result": printed}]
        yield "assistant", text(t.reply)

    listed = [
        ("user", f"<user_info>\nWorkspace Path: {CWD}\n</user_info>"),
        *(one for t in turns for one in messages(t)),
    ]
    blobs = [{"role": role, "content": content} for role, content in listed]
    ids = [sha256(repr(blob).encode()) for blob in blobs]
    root = b"".join(b"\x0a\x20" + id.digest() for id in ids)
    rows = [{"id": id.hexdigest(), "data": blob} for id, blob in zip(ids, blobs, strict=True)]
    rows.append({"id": sha256(root).hexdigest(), "data": root})
    chat = json.dumps({"latestRootBlobId": rows[-1]["id"], "createdAt": START}).encode().hex()
    return {f"chats/a/{SESSION}/store.db": {"meta": [{"key": "0", "value": chat}], "blobs": rows}}


@tells("goose")
def goose(turns):
    def messages(t):
        failed = {"content": text(f"{t.output}\n\nCommand exited with code 1"), "isError": True}
        edit = t.edit("path", "before", "after")
        yield "user", text(t.prompt)
        for name, arguments, value in ("shell", {"command": t.command}, failed), ("edit", edit, {"content": []}):
            call = {"status": "success", "value": {"name": name, "arguments": arguments}}
            yield "assistant", [{"type": "toolRequest", "id": t.id(name), "toolCall": call}]
            yield "user", [{"type": "toolResponse", "id": t.id(name), "toolResult": {"value": value}}]
        yield "assistant", text(t.reply)

    rows = ({"role": r, "content_json": c, "created_timestamp": t.ms // 1000} for t in turns for r, c in messages(t))
    session = {"id": "20260528_1", "working_dir": CWD, "created_at": "2026-05-28 20:26:40"}
    session |= totals(turns, "accumulated_input_tokens", "accumulated_output_tokens")
    return {"sessions/sessions.db": {"sessions": [session], "messages": numbered(rows, session_id="20260528_1")}}


@tells("hermes")
def hermes(turns):
    session = {"id": SESSION, "source": "cli", "cwd": CWD, **totals(turns, "input_tokens", "output_tokens")}
    return {"state.db": {"sessions": [session], "messages": numbered(hermes_messages(turns), session_id=SESSION)}}


@tells("openclaw")
def openclaw(turns):
    events = [{"session_id": SESSION, "seq": n, "event_json": entry} for n, entry in enumerate(pi_entries(turns))]
    windows = [{"session_id": SESSION, "session_key": "agent:main:main"}]
    return {"agents/main/agent/openclaw-agent.sqlite": {"session_windows": windows, "transcript_events": events}}


@tells("opencode")
def opencode(turns):
    messages, parts = [], []
    for t in turns:
        ran = {"status": "completed", "input": {"command": t.command}, "output": t.output, "metadata": {"exit": 1}}
        edited = {"status": "completed", "input": t.edit("filePath", "oldString", "newString")}
        answer = [{"type": "tool", "tool": "bash", "state": ran}, {"type": "tool", "tool": "edit", "state": edited}]
        for n, (role, listed) in enumerate([("user", text(t.prompt)), ("assistant", answer + text(t.reply))]):
            id, data = f"{t.id('msg')}{n}", {"role": role, "tokens": {"input": 100, "output": 20}}
            messages.append({"id": id, "session_id": SESSION, "time_created": t.ms, "data": data})
            parts += [
                {"id": f"{id}{k}", "message_id": id, "session_id": SESSION, "data": one} for k, one in enumerate(listed)
            ]
    session = {"id": SESSION, "directory": CWD, "time_updated": START}
    return {"opencode.db": {"session": [session], "message": messages, "part": parts}}


@tells("zed")
def zed(turns):
    def messages(t):
        failed = f'Command "{t.command}" failed with exit code 1.\n\n```\n{t.output}\n```'
        edited = {"old_text": t.old, "new_text": t.new, "diff": f"@@ -1 +1 @@\n-{t.old}\n+{t.new}\n"}
        calls = {
            "terminal": {"command": t.command, "cd": "shop"},
            "edit_file": {"path": "shop/cart.py", "mode": "edit"},
        }
        uses = [
            {"ToolUse": {"id": t.id(name), "name": name, "raw_input": json.dumps(one)}} for name, one in calls.items()
        ]
        results = {t.id("terminal"): {"content": {"Text": failed}}, t.id("edit_file"): {"output": edited}}
        yield {"User": {"id": t.id("u"), "content": [{"Text": t.prompt}]}}
        yield {"Agent": {"content": [*uses, {"Text": t.reply}], "tool_results": results}}
        yield "Resume"

    thread = {"version": "0.3.0", "messages": [one for t in turns for one in messages(t)]}
    thread["cumulative_token_usage"] = totals(turns, "input_tokens", "output_tokens")
    row = {
        "id": SESSION,
        "summary": "Cart",
        "created_at": turns[0].iso,
        "updated_at": turns[-1].iso,
        "folder_paths": CWD,
    }
    return {"threads/threads.db": {"threads": [row | {"data_type": "zstd", "data": Compressed(thread)}]}}


class Compressed(dict):
    """JSON that is stored under zstd, in a frame that declares no size."""

    def __conform__(self, protocol):
        return zstandard.ZstdCompressor(write_content_size=False).compress(json.dumps(self).encode())
