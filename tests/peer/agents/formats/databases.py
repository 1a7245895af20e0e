"""Formats in SQLite, each with only the columns that are read."""

import json
from hashlib import sha256

import zstandard

from tests.peer.agents.formats.lines import pi_entries
from tests.peer.agents.formats.story import CWD, SESSION, START, register_format, text
from tests.peer.agents.formats.whole_files import hermes_messages, totals


def numbered(rows, **common):
    return [{"id": number, **common, **row} for number, row in enumerate(rows, 1)]


@register_format("crush", lacks=("place",))
def crush(turns):
    def messages(turn):
        ran = ("bash", {"command": turn.command}, f"{turn.output}\nExit code 1")
        yield "user", "text", {"text": turn.prompt}
        for name, arguments, printed in ran, ("edit", turn.edit(), "Changed."):
            yield "assistant", "tool_call", {"id": turn.id(name), "name": name, "input": json.dumps(arguments)}
            yield "tool", "tool_result", {"tool_call_id": turn.id(name), "name": name, "content": printed}
        yield "assistant", "text", {"text": turn.reply}

    rows = [
        {"id": turn.id(number), "session_id": SESSION, "role": role, "parts": [{"type": kind, "data": data}]}
        | dict.fromkeys(("created_at", "updated_at", "finished_at"), turn.ms // 1000)
        for turn in turns
        for number, (role, kind, data) in enumerate(messages(turn))
    ]
    session = {"id": SESSION, "title": "Cart", "updated_at": 0, **totals(turns, "prompt_tokens", "completion_tokens")}
    return {"crush.db": {"sessions": [session], "messages": rows}}


@register_format("cursor")
def cursor(turns):
    def bubbles(turn):
        ran = {
            "params": json.dumps({"command": turn.command}),
            "result": json.dumps({"output": turn.output, "exitCodeV2": 1}),
        }
        diff = {"diff": {"chunks": [{"diffString": f"- {turn.old}\n+ {turn.new}"}]}}
        edited = {"params": json.dumps({"relativeWorkspacePath": "cart.py"}), "result": json.dumps(diff)}
        yield {"type": 1, "text": turn.prompt, "createdAt": turn.iso}
        yield {"type": 2, "toolFormerData": {"name": "run_terminal_cmd", "status": "completed", **ran}}
        yield {"type": 2, "toolFormerData": {"name": "edit_file", "status": "completed", **edited}}
        yield {"type": 2, "text": turn.reply, "tokenCount": {"inputTokens": 100, "outputTokens": 20}}

    listed = {turn.id(9 - number): bubble for turn in turns for number, bubble in enumerate(bubbles(turn))}
    headers = [{"bubbleId": id, "type": bubble["type"]} for id, bubble in listed.items()]
    composer = {"fullConversationHeadersOnly": headers, "workspaceIdentifier": {"uri": {"fsPath": CWD}}}
    values = {f"composerData:{SESSION}": composer, "composerData:empty": None}
    values |= {f"bubbleId:{SESSION}:{id}": bubble for id, bubble in listed.items()}
    return {
        "globalStorage/state.vscdb": {"cursorDiskKV": [{"key": key, "value": value} for key, value in values.items()]}
    }


@register_format("cursor store", lacks=("usage",))
def cursor_store(turns):
    def messages(turn):
        ran = (
            "Shell",
            {"command": turn.command},
            f"Exit code: 1\n\nCommand output:\n\n```\n{turn.output}\n```\n\nDone.",
        )
        yield "user", text(f"<user_query>\n{turn.prompt}\n</user_query>")
        for name, arguments, printed in ran, ("StrReplace", turn.edit("path"), "Changed."):
            yield "assistant", [{"type": "tool-call", "toolCallId": turn.id(name), "toolName": name, "args": arguments}]
            yield "tool", [{"type": "tool-result", "toolCallId": turn.id(name), "result": printed}]
        yield "assistant", text(turn.reply)

    listed = [
        ("user", f"<user_info>\nWorkspace Path: {CWD}\n</user_info>"),
        *(message for turn in turns for message in messages(turn)),
    ]
    blobs = [{"role": role, "content": content} for role, content in listed]
    ids = [sha256(repr(blob).encode()) for blob in blobs]
    root = b"".join(b"\x0a\x20" + id.digest() for id in ids)
    rows = [{"id": id.hexdigest(), "data": blob} for id, blob in zip(ids, blobs, strict=True)]
    rows.append({"id": sha256(root).hexdigest(), "data": root})
    chat = json.dumps({"latestRootBlobId": rows[-1]["id"], "createdAt": START}).encode().hex()
    return {f"chats/a/{SESSION}/store.db": {"meta": [{"key": "0", "value": chat}], "blobs": rows}}


@register_format("goose")
def goose(turns):
    def messages(turn):
        failed = {"content": text(f"{turn.output}\n\nCommand exited with code 1"), "isError": True}
        edit = turn.edit("path", "before", "after")
        yield "user", text(turn.prompt)
        for name, arguments, value in ("shell", {"command": turn.command}, failed), ("edit", edit, {"content": []}):
            call = {"status": "success", "value": {"name": name, "arguments": arguments}}
            yield "assistant", [{"type": "toolRequest", "id": turn.id(name), "toolCall": call}]
            yield "user", [{"type": "toolResponse", "id": turn.id(name), "toolResult": {"value": value}}]
        yield "assistant", text(turn.reply)

    rows = (
        {"role": role, "content_json": content, "created_timestamp": turn.ms // 1000}
        for turn in turns
        for role, content in messages(turn)
    )
    session = {"id": "20260528_1", "working_dir": CWD, "created_at": "2026-05-28 20:26:40"}
    session |= totals(turns, "accumulated_input_tokens", "accumulated_output_tokens")
    return {"sessions/sessions.db": {"sessions": [session], "messages": numbered(rows, session_id="20260528_1")}}


@register_format("hermes")
def hermes(turns):
    session = {"id": SESSION, "source": "cli", "cwd": CWD, **totals(turns, "input_tokens", "output_tokens")}
    return {"state.db": {"sessions": [session], "messages": numbered(hermes_messages(turns), session_id=SESSION)}}


@register_format("openclaw")
def openclaw(turns):
    events = [
        {"session_id": SESSION, "seq": number, "event_json": entry} for number, entry in enumerate(pi_entries(turns))
    ]
    windows = [{"session_id": SESSION, "session_key": "agent:main:main"}]
    return {"agents/main/agent/openclaw-agent.sqlite": {"session_windows": windows, "transcript_events": events}}


@register_format("opencode")
def opencode(turns):
    messages, parts = [], []
    for turn in turns:
        ran = {
            "status": "completed",
            "input": {"command": turn.command},
            "output": turn.output,
            "metadata": {"exit": 1},
        }
        edited = {"status": "completed", "input": turn.edit("filePath", "oldString", "newString")}
        answer = [{"type": "tool", "tool": "bash", "state": ran}, {"type": "tool", "tool": "edit", "state": edited}]
        for number, (role, listed) in enumerate(
            [("user", text(turn.prompt)), ("assistant", answer + text(turn.reply))]
        ):
            id, data = f"{turn.id('msg')}{number}", {"role": role, "tokens": {"input": 100, "output": 20}}
            messages.append({"id": id, "session_id": SESSION, "time_created": turn.ms, "data": data})
            parts += [
                {"id": f"{id}{position}", "message_id": id, "session_id": SESSION, "data": part}
                for position, part in enumerate(listed)
            ]
    session = {"id": SESSION, "directory": CWD, "time_updated": START}
    return {"opencode.db": {"session": [session], "message": messages, "part": parts}}


@register_format("zed")
def zed(turns):
    def messages(turn):
        failed = f'Command "{turn.command}" failed with exit code 1.\n\n```\n{turn.output}\n```'
        edited = {"old_text": turn.old, "new_text": turn.new, "diff": f"@@ -1 +1 @@\n-{turn.old}\n+{turn.new}\n"}
        calls = {
            "terminal": {"command": turn.command, "cd": "shop"},
            "edit_file": {"path": "shop/cart.py", "mode": "edit"},
        }
        uses = [
            {"ToolUse": {"id": turn.id(name), "name": name, "raw_input": json.dumps(value)}}
            for name, value in calls.items()
        ]
        results = {turn.id("terminal"): {"content": {"Text": failed}}, turn.id("edit_file"): {"output": edited}}
        yield {"User": {"id": turn.id("u"), "content": [{"Text": turn.prompt}]}}
        yield {"Agent": {"content": [*uses, {"Text": turn.reply}], "tool_results": results}}
        yield "Resume"

    thread = {"version": "0.3.0", "messages": [value for turn in turns for value in messages(turn)]}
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
