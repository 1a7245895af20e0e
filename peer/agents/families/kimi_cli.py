"""The files of kimi-cli, the predecessor of Kimi Code, and the form of tool results that the two share."""

import re
from hashlib import md5
from pathlib import Path
from typing import Any

from msgspec import Struct

from crdt.sessions import COMMAND
from peer.agents.families import chat
from peer.agents.kit.lines import records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, split_tags, text_of
from peer.agents.kit.whole_files import load_optional

_EXIT = re.compile(r"\n?Command failed with exit code: (-?\d{1,10})\.?")
_NOTICES = (
    "Step",
    "Hook",
    "Approval",
    "Question",
    "MCP",
    "Turn",
    "Compaction",
    "Subagent",
    "Notification",
    "Plan",
    "Btw",
)


class ReturnValue(Struct, gc=False):
    is_error: bool = False
    output: Any = None
    message: str | None = None


class Payload(chat.ToolCall, gc=False):
    user_input: Any = None
    text: str | None = None
    arguments_part: str | None = None
    tool_call_id: str | None = None
    return_value: ReturnValue | None = None
    token_usage: dict[str, int | None] | None = None


class Message(Struct, gc=False):
    type: str
    payload: Payload | None = None


class Record(Struct, gc=False):
    timestamp: float | None = None
    message: Message | None = None


class ContextMessage(Struct, gc=False):
    """A line of the model's context, which is all that the first versions kept."""

    role: str
    content: Any = None
    tool_calls: list[chat.ToolCall] | None = None
    tool_call_id: str | None = None


class State(Struct):
    custom_title: str | None = None


class Folder(Struct):
    path: str


class Folders(Struct):
    work_dirs: list[Folder] = []


def result(out: Transcript, id: str | None, text: str, *, failed: bool) -> None:
    status = None
    if out.pending_kind(id) == COMMAND:
        if failed and (matches := [*_EXIT.finditer(text)]):
            last = matches[-1]
            status = int(last[1])
            text = text[: last.start()] + text[last.end() :]
        elif not failed and not text.startswith("task_id:"):  # which means that it goes on in the background
            status = 0
    out.result(id, text, exit=status, failed=failed)


def read_wire(path: Path, out: Transcript) -> None:
    _start_session(path.parent, out)
    for time, kind, payload in _joined_messages(path, out):
        out.time = time
        if kind in ("TurnBegin", "SteerInput"):
            out.prompt(text_of(payload.user_input))
        elif kind == "ContentPart":
            out.reply(payload.text or "")
        elif kind == "ToolCall":
            chat.call(out, payload)
        elif kind == "ToolResult" and (value := payload.return_value):
            text = text_of([value.output, value.message if value.is_error else ""])
            result(out, payload.tool_call_id, text, failed=value.is_error)
        elif kind == "CompactionEnd":
            out.compaction("")
        elif kind == "StatusUpdate":
            usage = payload.token_usage or {}
            uncached = (usage.get("input_other") or 0) + (usage.get("input_cache_creation") or 0)
            out.usage(uncached, usage.get("output"), usage.get("input_cache_read"), str(time))
        elif not kind.startswith(_NOTICES):
            out.unknown(kind)


def read_context(path: Path, out: Transcript) -> None:
    folder = path.parent if path.name == "context.jsonl" else path.with_suffix("")
    if (folder / "wire.jsonl").exists():
        return
    _start_session(folder, out)
    out.time = int(path.stat().st_mtime * 1000)
    for message in records(path, ContextMessage, out):
        text, elements = split_tags(text_of(message.content), ("system", "system-reminder"))
        note = elements.get("system", "")
        if note.startswith("Previous context has been compacted"):
            out.compaction(text)
        elif message.role == "user":
            out.prompt(text)
        elif message.role == "assistant":
            out.reply(text)
            for call in message.tool_calls or ():
                chat.call(out, call)
        elif message.role == "tool":
            failed = note.startswith("ERROR: ")
            result(out, message.tool_call_id, text_of([text, note[7:] if failed else ""]), failed=failed)


def _start_session(folder: Path, out: Transcript) -> None:
    out.session(folder.name)
    out.title((load_optional(folder / "state.json", State) or State()).custom_title)
    if folder.parent.name == "subagents":
        folder = folder.parent.parent
        out.parent(folder.name, "subagent")
    for work_dir in (load_optional(out.store / "kimi.json", Folders) or Folders()).work_dirs:
        if md5(work_dir.path.encode(errors="replace"), usedforsecurity=False).hexdigest() == folder.parent.name:
            out.place(work_dir.path)


def _joined_messages(path: Path, out: Transcript) -> list[tuple[int, str, Payload]]:
    """Return the messages, with streamed text and arguments put together."""
    runs: list[tuple[int, str, Payload, list[str]]] = []
    for record in records(path, Record, out):
        if record.message:
            kind = record.message.type
            payload = record.message.payload or Payload()
            last = runs[-1][1] if runs else None
            if (kind, last) in (("ContentPart", "ContentPart"), ("ToolCallPart", "ToolCall")):
                runs[-1][3].append(payload.text or payload.arguments_part or "")
            else:
                runs.append((milliseconds(record.timestamp), kind, payload, []))
    for _, _, payload, more in runs:
        if payload.function:
            payload.function.arguments = text_of(payload.function.arguments) + "".join(more)
        else:
            payload.text = (payload.text or "") + "".join(more)
    return [(time, kind, payload) for time, kind, payload, _ in runs]
