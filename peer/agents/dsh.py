"""DeepSeek Harness: a log of events for each session, as JSON Lines in zstd frames or plain."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.lines import FilteredLines, LineReader
from peer.agents.kit.rewinds import reread
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, text_of

_NULL = Raw(b"null")
_VERSIONED_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(?:\.zstd)?")
_EXIT = re.compile(r"\n?\[exit code: (-?\d{1,10})\]\s*$")
_NO_STATUS = re.compile(r"\[(?:killed by signal|timed out)[^\n]*\]\s*$")
_STREAMED = "assistant/chunk", "text-chunks", "reasoning-chunks", "tool-call-chunks"
_BOOKKEEPING = frozenset(
    "agent agent-preset approval command compaction deliverables developer feedback goal hook image llm model"
    " permission plan request sandbox schedule session session-log-deepseek step subagent system team todo"
    " tool-workflow turn web workspace".split()
)
_OTHER_EVENTS = "assistant/attempt", "tool/code-dispatch-start", "tool/ptc-dispatch-start"


class Source(Struct, rename="camel", gc=False):
    kind: str = ""
    model: str | None = None
    call_id: str | None = None


class Block(Struct, rename="camel", gc=False):
    type: str = ""
    text: str | None = None
    content: Raw = _NULL
    is_error: bool | None = None


class Message(Struct, rename="camel", gc=False):
    id: str | None = None
    content: list[Block] = []
    source: Source | None = None
    is_error: bool | None = None
    tool_call_id: str | None = None


class Usage(Struct, rename="camel", gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None


class Data(Message, rename="camel", gc=False):
    """The data of an event in the conversation. A person's message is the data itself, and others are in `message`."""

    message: Message | None = None
    usage: Usage | None = None
    call_id: str | None = None
    sub_call_id: str | None = None
    name: str = ""
    arguments: Any = None
    title: str | None = None
    summary: Any = None
    compaction_id: str | None = None


class Record(Struct, rename="camel", gc=False):
    type: str
    time: float | None = None
    data: Raw = _NULL
    surface_op: Any = None
    # Only in the header:
    id: str | None = None
    created_at: float | None = None
    cwd: str | None = None
    parent_session: str | None = None
    origin: str | None = None


class Reader(LineReader):
    number: int = 0
    streaming: int | None = None  # the first record of a reply that has not been given whole yet

    def feed(self, record: Record, out: Transcript) -> None:
        kind = record.type
        number = self.number
        self.number += 1
        if kind in _STREAMED:
            if self.streaming is None:
                self.streaming = number
                vars(self)["streamed"] = []
            vars(self).get("streamed", []).append(record)
            return
        if kind == "session":
            _start_session(record, out)
        elif not out.session_id:
            out.session(out.path.parent.name)
        out.time = milliseconds(record.time) or out.time
        if kind in ("assistant/message", "llm/retry"):
            self.streaming = None
        elif kind in ("step/end", "turn/end") and self.streaming is not None:  # the reply was interrupted
            streamed = vars(self).get("streamed") or reread(out.path, Record, self.streaming, number)
            self.streaming = None
            out.reply("".join(map(_streamed_text, streamed)), _id(Data(), record))
        # A record that replaces earlier ones only changes the model's context, so the originals are kept.
        if not isinstance(record.surface_op, dict):
            _event(record, out)


def _start_session(header: Record, out: Transcript) -> None:
    out.session(header.id or out.path.parent.name)
    out.place(header.cwd)
    out.time = milliseconds(header.created_at)
    if header.parent_session:
        out.parent(header.parent_session, "subagent" if header.origin == "subagent" else "fork")


def _event(record: Record, out: Transcript) -> None:
    kind = record.type
    if write := _WRITERS.get(kind):
        write(parse(record.data, Data), record, out)
    elif kind.partition("/")[0] not in _BOOKKEEPING and kind not in _OTHER_EVENTS:
        out.unknown(kind)


def _id(message: Message, record: Record) -> str | None:
    """Return a message's id, or else its time. Sequence numbers would change when the format is upgraded."""
    return message.id or (f"{record.time}" if record.time else None)


def _text(message: Message) -> str:
    return "\n".join(block.text for block in message.content if block.type == "text" and block.text)


def _streamed_text(record: Record) -> str:
    data = tools.fields_of(parse(record.data))
    chunk = tools.fields_of(data.get("chunk"))
    if record.type == "text-chunks":
        return "".join(data.get("texts") or ())
    return text_of(chunk.get("text")) if chunk.get("type") == "text-delta" else ""


def _user(data: Data, record: Record, out: Transcript) -> None:
    if data.source and data.source.kind in ("user", "coordinator"):
        out.prompt(_text(data), _id(data, record))


def _assistant(data: Data, record: Record, out: Transcript) -> None:
    message = data.message or data
    out.model(message.source.model if message.source else None)
    out.thinking("".join(block.text or "" for block in message.content if block.type == "reasoning"))
    out.reply(_text(message), _id(message, record))
    if usage := data.usage:
        uncached = (usage.input_tokens or 0) + (usage.cache_write_tokens or 0)
        out.usage(uncached, usage.output_tokens, usage.cache_read_tokens, _id(message, record))


def _call(data: Data, record: Record, out: Transcript) -> None:
    name = data.name
    if name == "str_replace_editor":
        name = "read" if tools.fields_of(data.arguments).get("command") == "view" else "edit"
    tools.call(out, name, data.arguments, data.call_id or data.sub_call_id)


def _result(data: Data, record: Record, out: Transcript) -> None:
    message = data.message or data
    id = (message.source and message.source.call_id) or message.tool_call_id or data.call_id or data.sub_call_id
    kind = out.pending_kind(id)
    failed = bool(message.is_error) or any(block.is_error for block in message.content)
    if kind in (READ, EDIT) and not failed:
        return out.result(id)
    text = text_of([block.text or parse(block.content) for block in message.content])
    status = None
    if kind == COMMAND and (match := _EXIT.search(text, max(len(text) - 40, 0))):
        text = text[: match.start()]
        status = int(match[1])
    elif kind == COMMAND and not failed and not text.startswith("started background"):
        failed = bool(_NO_STATUS.search(text, max(len(text) - 80, 0)))
        status = None if failed else 0
    return out.result(id, text, exit=status, failed=failed)


def _dispatched(data: Data, record: Record, out: Transcript) -> None:
    """Record a tool that the model's own program called. One record has both the call and its result."""
    _call(data, record, out)
    _result(data, record, out)


_WRITERS: dict[str, Callable[[Data, Record, Transcript], None]] = {
    "user/message": _user,
    "assistant/message": _assistant,
    "tool/call": _call,
    "tool/result": _result,
    "tool/code-dispatch": _dispatched,
    "tool/ptc-dispatch": _dispatched,
    "session/title": lambda data, record, out: out.title(data.title),
    "compaction/summary": lambda data, record, out: out.compaction(text_of(data.summary), data.compaction_id),
}


def _is_latest(path: Path) -> bool:
    """Return whether no newer version of a log is beside it. Opening an old session rewrites it in a new file."""
    own = _VERSIONED_NAME.fullmatch(path.name)
    if not own:
        return True
    others = filter(None, (_VERSIONED_NAME.fullmatch(other.name) for other in path.parent.iterdir()))
    return all(int(other[1] or 0) <= int(own[1] or 0) for other in others)


def _patch_row(role: wiring.Role, id: str, **fields: object) -> wiring.Part:
    return wiring.Item(role, "cordis.patch.yml", (), {"insert": [{"id": id, **fields}]}, mark=id)


# Only a package can add to the harness's web page, and every profile finds the packages in this folder.
_PACKAGE = "node_modules/dsh-peer"
_MANIFEST = {
    "name": "dsh-peer",
    "description": wiring.OWN_MARK,
    "private": True,
    "exports": {".": "./index.mjs", "./client": "./tab.js", "./package.json": "./package.json"},
    "dsh": {"client": {"platform": "web", "inject": ["@deepseek-ai/dsh-client-ui-conversation"]}},
}

WIRING = wiring.Wiring(
    home=("$DSH_HOME", "~/.dsh"),
    instructions=("AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md", "~/.dsh/AGENTS.md"),
    programs=("dsh",),
    parts=(
        # The files come first, since a row that names a missing one stops the harness.
        wiring.plugin(f"{_PACKAGE}/index.mjs", "dsh.js", "dsh-checkpoints.js"),
        wiring.File(wiring.Role.HOOKS, f"{_PACKAGE}/tab.js", (Path(wiring.__file__).parent / "plugins/dsh-tab.js",)),
        wiring.File(wiring.Role.HOOKS, f"{_PACKAGE}/package.json", _MANIFEST),
        _patch_row(wiring.Role.HOOKS, "peer-hooks", name="dsh-peer"),
        _patch_row(
            wiring.Role.MCP,
            "peer-mcp",
            name="@deepseek-ai/dsh-mcp-client",
            config={"serverName": "peer", "transport": "stdio", **wiring.SERVER},
        ),
        wiring.SHARED_SKILL,
    ),
    dialect=replace(wiring.PLUGIN, max_context_bytes=500_000),  # the harness has no cap, so `dsh.budget` decides
    start=("dsh", "--profile", "headless", "{prompt}"),  # sessions are reopened only in its web page
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="dsh",
    title="DeepSeek Harness",
    stores=("~/.dsh", "$DSH_HOME"),
    formats=(
        FilteredLines("sessions/*/*/session*.jsonl.zstd", Record, Reader, _is_latest, shared_depth=2),
        FilteredLines("sessions/*/*/session*.jsonl", Record, Reader, _is_latest, shared_depth=2),
    ),
    wiring=WIRING,
)
