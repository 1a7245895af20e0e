"""Hermes: SQLite, and earlier a file for each session. Sessions from messaging channels are left out."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents import Agent, wiring
from peer.agents.families import chat
from peer.agents.kit import tools
from peer.agents.kit.databases import Database, columns
from peer.agents.kit.lines import SHAPE_ERRORS, records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, load

LOCAL_SOURCES = "cli", "tui", "desktop", "acp", "local", "tool", "subagent"
MAX_ANCESTORS = 64
MAX_COPIED = 400  # messages that one compaction may keep
_SUMMARIES = "[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:"
_MERGED = "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
_NOT_TYPED = "[System:", "[SYSTEM:", "[IMPORTANT:", "[Your active task list", "[ASYNC DELEGATION"


class Message(Struct, gc=False):
    role: str = ""
    content: Any = None
    tool_calls: list[chat.ToolCall] | str | None = None
    tool_call_id: str | None = None
    timestamp: float | str | None = None
    reasoning: Any = None
    codex_message_items: Any = None
    active: int | None = 1
    compacted: int | None = 0
    platform: str | None = None  # on the first line of a gateway's file


class Session(Struct):
    id: str | None = None
    source: str | None = None
    title: str | None = None
    model: str | None = None
    model_config: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    parent_session_id: str | None = None
    started_at: float | str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None


class SessionFile(Session):
    session: Session | None = None
    session_id: str | None = None
    session_start: str | None = None
    platform: str | None = None
    messages: list[Message] | None = None


def markers(db: sqlite3.Connection) -> list[tuple[Any, ...]]:
    active = "sum(active)" if "active" in columns(db, "messages") else "0"
    query = f"SELECT session_id, count(*), max(id), {active} FROM messages GROUP BY 1 ORDER BY 3 DESC"
    by_session = {id: values for id, *values in db.execute(query)}
    if changing := sorted(columns(db, "sessions") & {"title", "output_tokens", "cwd"}):
        for id, *values in db.execute(f"SELECT id, {', '.join(changing)} FROM sessions"):
            by_session.get(id, []).extend(values)
    return [(id, *values) for id, values in by_session.items()]


def read_session(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    ancestry = list(_ancestry(db, id))
    session = ancestry[0] if ancestry else Session(id)
    is_chat = any(ancestor.source and ancestor.source not in LOCAL_SOURCES for ancestor in ancestry)
    if is_chat and not out.allows_chats():
        return
    session.cwd = next((ancestor.cwd for ancestor in ancestry if ancestor.cwd), None)
    relation = _start_session(session, out)
    earlier = _messages(db, session.parent_session_id) if relation == "continuation" else []
    _write_messages(session, _messages(db, id, out), earlier, out)


def read_json_file(path: Path, out: Transcript) -> None:
    saved: SessionFile = load(path, SessionFile)
    session = saved.session or saved
    session.id = session.id or saved.session_id or path.stem.removeprefix("session_")
    session.started_at = session.started_at or saved.session_start
    if saved.messages is None:
        out.skip("document without messages")
    elif (session.source or saved.platform or "cli") in LOCAL_SOURCES or out.allows_chats():
        _start_session(session, out)
        _write_messages(session, saved.messages, [], out)


def read_lines(path: Path, out: Transcript) -> None:
    """Read a file of the messaging gateway. It counts as a chat unless it names a local platform."""
    messages: list[Message] = list(records(path, Message, out))
    platform = next((message.platform for message in messages if message.platform), None)
    if platform in LOCAL_SOURCES or out.allows_chats():
        _start_session(Session(path.stem), out)
        _write_messages(Session(), messages, [], out)


def _ancestry(db: sqlite3.Connection, id: str | None) -> Iterator[Session]:
    """Yield a session, then its parent, and so on."""
    for _ in range(MAX_ANCESTORS if columns(db, "sessions") else 0):
        row = db.execute("SELECT * FROM sessions WHERE id = ?", (id,)).fetchone()
        if not row:
            return
        session = msgspec.convert(dict(row), Session, strict=False)
        yield session
        id = session.parent_session_id


def _messages(db: sqlite3.Connection, id: str | None, out: Transcript | None = None) -> list[Message]:
    selected = ", ".join(columns(db, "messages") & set(Message.__struct_fields__))
    messages = []
    for row in db.execute(f"SELECT {selected} FROM messages WHERE session_id = ? ORDER BY id", (id,)):
        try:
            message = msgspec.convert(dict(row), Message, strict=False)
            if isinstance(message.tool_calls, str):
                message.tool_calls = parse(message.tool_calls or "[]", list[chat.ToolCall])
            messages.append(message)
        except SHAPE_ERRORS:
            if out:
                out.skip("record of an unexpected shape")
    return messages


def _start_session(session: Session, out: Transcript) -> str | None:
    """Start a session, and return its relation to its parent if it has one."""
    config = tools.fields_of(session.model_config)
    out.session(str(session.id))
    out.place(session.cwd or text_of(config.get("cwd")), session.git_branch)
    out.title(session.title)
    out.model(session.model)
    out.time = milliseconds(session.started_at)
    parent = session.parent_session_id or text_of(config.get("_delegate_from"))
    if not parent:
        return None
    if session.source == "subagent" or "_delegate_from" in config:
        relation = "subagent"
    elif "_branched_from" in config:
        relation = "fork"
    else:
        relation = "continuation"
    out.parent(parent, relation)
    if relation == "fork":
        out.repeats(parent)
    return relation


def _write_messages(session: Session, messages: list[Message], earlier: list[Message], out: Transcript) -> None:
    for message in _without_copies(messages, earlier):
        out.is_rewound = message.active == 0 and not message.compacted
        out.time = milliseconds(message.timestamp) or out.time
        text = _text(message)
        summary = _summary(message)
        if summary is not None:
            out.compaction(summary)
        elif message.role == "user":
            out.prompt("" if text.startswith(_NOT_TYPED) else split_tags(text, ("memory-context",))[0])
        elif message.role == "assistant":
            out.thinking(text_of(message.reasoning))
            out.reply(split_tags(text, ("think",))[0] or text_of(_leading_json(message.codex_message_items)))
            for call in _calls(message):
                _call(call.function or call, call.id, out)
        elif message.role == "tool":
            _result(message.tool_call_id, text, out)
        elif message.role not in ("system", "session_meta"):
            out.unknown(f"message from {message.role}")
    uncached = (session.input_tokens or 0) + (session.cache_write_tokens or 0)
    out.usage(uncached, session.output_tokens, session.cache_read_tokens, "all")


def _without_copies(messages: list[Message], earlier: list[Message]) -> list[Message]:
    """Remove the copies of the first and the last messages that a compaction writes around its summary."""
    kept = list(earlier)
    position = 0
    while position < len(messages):
        message = messages[position]
        position += 1
        if _summary(message) is not None:
            preceding = list(map(_fingerprint, kept[-MAX_COPIED:]))
            first = list(map(_fingerprint, kept[: min(MAX_COPIED, len(kept) // 2)]))
            if copied := _overlap(preceding, first):
                del kept[-copied:], preceding[-copied:]
            following = list(map(_fingerprint, messages[position : position + MAX_COPIED]))
            position += _overlap(preceding, following)
        kept.append(message)
    return kept[len(earlier) :]


def _overlap(before: list[object], after: list[object]) -> int:
    """Return how much of the end of one list is the start of the other."""
    return next((size for size in range(min(len(before), len(after)), 0, -1) if before[-size:] == after[:size]), 0)


def _fingerprint(message: Message) -> object:
    """Return what a message shares with its copy, in which long results and arguments are shortened."""
    return message.role, message.tool_call_id or [call.id for call in _calls(message)] or message.content


def _call(function: chat.Function, id: str | None, out: Transcript) -> None:
    fields = tools.fields_of(function.arguments)
    replaces = function.name == "patch" and not fields.get("patch")
    tools.call(out, "edit" if replaces else function.name or "", fields, id)


def _calls(message: Message) -> list[chat.ToolCall]:
    return message.tool_calls if isinstance(message.tool_calls, list) else []


def _text(message: Message) -> str:
    content = message.content
    if isinstance(content, str) and content.startswith("\0json:"):
        content = _leading_json(content.removeprefix("\0json:"))
    return text_of(content)


def _summary(message: Message) -> str | None:
    """Return the compaction summary in a message, or None if it is an ordinary message."""
    if message.role == "tool":
        return None
    text = _text(message)
    if text.startswith("[PRIOR CONTEXT"):
        text = text.partition(_MERGED)[2].lstrip()
    if not text.startswith(_SUMMARIES):
        return None
    body = text.removeprefix(_SUMMARIES[1]) if text.startswith(_SUMMARIES[1]) else text.partition("\n")[2] or text
    return body.partition("--- END OF CONTEXT SUMMARY")[0]


def _leading_json(value: object) -> Any:
    """Decode the value that a text starts with. Hermes and its plugins append notes to results."""
    if not isinstance(value, str):
        return value
    try:
        return json.JSONDecoder(strict=False).raw_decode(value)[0]
    except (ValueError, RecursionError):
        return None


def _result(id: str | None, text: str, out: Transcript) -> None:
    kind = out.pending_kind(id)
    report = _leading_json(text)
    if not isinstance(report, dict):
        return out.result(id, text) if text or kind else None
    error = text_of(report.get("error"))
    failed = bool(error) or report.get("success") is False
    status = report.get("exit_code")
    if kind == COMMAND:
        # A status of -1 means that it never ran, and one sent to the background has none yet.
        known = isinstance(status, int) and status != -1 and "pid" not in report
        text = text_of([report.get("output"), error])
        return out.result(id, text, exit=status if known else None, failed=failed or status == -1)
    return out.result(id, error if kind in (READ, EDIT) else tools.format_fields(report), failed=failed)


_MANIFEST = f"""# {wiring.OWN_MARK}
name: peer
version: 1.0.0
description: Recalls earlier sessions and notes
provides_hooks: [pre_llm_call, pre_tool_call, transform_tool_result, post_llm_call]
"""

WIRING = wiring.Wiring(
    home=("$HERMES_HOME", "~/.hermes"),
    programs=("hermes",),
    parts=(
        wiring.mcp("config.yaml", ("mcp_servers", "peer")),
        wiring.plugin("plugins/peer/__init__.py", "hermes.py.in"),
        wiring.File(wiring.Role.HOOKS, "plugins/peer/plugin.yaml", _MANIFEST),
        wiring.Item(wiring.Role.HOOKS, "config.yaml", ("plugins", "enabled"), "peer", mark="peer"),
        wiring.skill(),
    ),
    dialect=wiring.PLUGIN,
    start=("hermes", "chat", "--query", "{prompt}"),
    resume=("hermes", "--resume", "{id}"),
    advice="If others can write to its gateway, choose with `hermes tools` which platforms get Peer's tools.",
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="hermes",
    title="Hermes",
    stores=("~/.hermes", "$HERMES_HOME"),
    listed_stores=lambda store: store.glob("profiles/*/"),
    formats=(
        Database("state.db", markers, read_session),
        WholeFile("sessions/session_*.json", read_json_file, rewinds=False),
        WholeFile("sessions/*.jsonl", read_lines, rewinds=False),
    ),
    wiring=WIRING,
)
