"""Goose: SQLite, and before 1.10 a JSON Lines file for each session."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import Struct

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.families import chat
from peer.agents.kit import tools
from peer.agents.kit.databases import Database, columns, decode_rows
from peer.agents.kit.lines import records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile

_NUMBERED_ID = re.compile(r"\d{8}_\d{1,5}")
_EXIT = re.compile(r"\n\nCommand exited with code (-?\d{1,10})$")
_AFTER_SUMMARY = "Your context was compacted.", "The previous message contains a summary"
_OTHER_BLOCKS = frozenset(
    "redactedThinking systemNotification actionRequired toolConfirmationRequest image document error"
    " conversationCompacted summarizationRequested contextLengthExceeded".split()
)


class Call(Struct, gc=False):
    value: chat.Function | None = None
    error: Any = None


class Result(Struct, gc=False):
    status: str = ""
    value: Any = None
    error: Any = None


class Block(Struct, rename="camel", gc=False):
    type: str = ""
    id: str | None = None
    text: str | None = None
    thinking: str | None = None
    tool_call: Call | None = None
    tool_result: Result | None = None


class Record(Struct, gc=False):
    """A message, or the first line of a file."""

    role: str | None = None
    created: float | None = None
    content: list[Block] = []
    metadata: Any = None
    id: str | None = None
    description: str | None = None
    working_dir: str | None = None
    created_at: str | None = None
    accumulated_input_tokens: int | None = None
    accumulated_output_tokens: int | None = None


def markers(db: sqlite3.Connection) -> sqlite3.Cursor:
    changing = columns(db, "sessions") & {"name", "description", "updated_at", "accumulated_output_tokens"}
    return db.execute(
        f"SELECT {', '.join(['id', *sorted(changing)])},"
        " (SELECT count(*) || ' ' || max(m.id) FROM messages AS m WHERE m.session_id = sessions.id)"
        " FROM sessions ORDER BY rowid DESC"
    )


def read_session(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    session = _session_row(db, id)
    out.session(_unique_id(id, session.get("created_at")))
    out.place(session.get("working_dir"))
    out.title(session.get("name") or session.get("description"))
    out.model(text_of(tools.fields_of(session.get("model_config_json")).get("model_name")))
    if parent := session.get("parent_session_id"):
        relation = "subagent" if session.get("session_type") in ("sub_agent", "subagent") else "fork"
        out.parent(_unique_id(parent, _session_row(db, parent).get("created_at")), relation)
    rows = db.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", (id,))
    messages = [
        Record(row["role"], row["created_timestamp"], blocks, dict(row).get("metadata_json"))
        for row, blocks in decode_rows(rows, "content_json", list[Block], out)
    ]
    _write_messages(messages, out)
    if not columns(db, "usage_ledger"):
        return out.usage(session.get("accumulated_input_tokens"), session.get("accumulated_output_tokens"), id="all")
    for usage in map(dict, db.execute("SELECT rowid AS number, * FROM usage_ledger WHERE session_id = ?", (id,))):
        out.time = milliseconds(usage.get("created_timestamp"))
        cached = usage.get("cache_read_tokens") or 0
        # The ledger's first row restates what a session used before there was one.
        number = "all" if usage.get("cost_source") == "carried_forward" else str(usage["number"])
        out.usage((usage.get("input_tokens") or 0) - cached, usage.get("output_tokens"), cached, number)
    return None


def read_lines(path: Path, out: Transcript) -> None:
    lines: list[Record] = list(records(path, Record, out))
    header = next((line for line in lines if not line.role), Record())
    out.session(_unique_id(header.id or path.stem, header.created_at))
    out.place(header.working_dir)
    out.title(header.description)
    _write_messages([line for line in lines if line is not header], out)
    out.usage(header.accumulated_input_tokens, header.accumulated_output_tokens, id="all")


def _session_row(db: sqlite3.Connection, id: str) -> dict[str, Any]:
    return dict(db.execute("SELECT * FROM sessions WHERE id = ?", (id,)).fetchone() or {})


def _unique_id(id: str, created: object) -> str:
    """Add the time of day to a session's id, since every machine numbers a day's sessions from 1."""
    clock = re.search(r"[T ](\d\d):(\d\d):(\d\d)", str(created))
    return f"{id}@{''.join(clock.groups())}" if clock and _NUMBERED_ID.fullmatch(id) else id


def _write_messages(messages: Iterable[Record], out: Transcript) -> None:
    counts: Counter[int] = Counter()
    for message, following in pairwise([*messages, Record()]):
        out.time = milliseconds(message.created) or out.time
        # Rows are deleted and inserted again, and the files have no ids. Only a message's time stays the same.
        counts[out.time] += 1
        id = f"{out.time // 1000} {counts[out.time]}"
        if message.role not in ("user", "assistant"):
            out.unknown(f"message from {message.role}")
        elif tools.fields_of(message.metadata).get("userVisible") is not False:
            add_message = out.prompt if message.role == "user" else out.reply
            add_message(split_tags(_text(message), ("turn-context", "info-msg"))[0], id)
            for block in message.content:
                _block(block, out)
        elif _text(following).startswith(_AFTER_SUMMARY):
            out.compaction(_text(message), id)


def _text(message: Record) -> str:
    return "\n".join(block.text for block in message.content if block.type == "text" and block.text)


def _block(block: Block, out: Transcript) -> None:
    if block.tool_call:
        _call(block.tool_call.value or chat.Function("invalid"), block.id, out)
    elif block.tool_result:
        _result(block.tool_result, block.id, out)
    elif block.type in ("thinking", "reasoning"):
        out.thinking(block.thinking or block.text or "")
    elif block.type != "text" and block.type not in _OTHER_BLOCKS:
        out.unknown(f"block {block.type}")


def _call(call: chat.Function, id: str | None, out: Transcript) -> None:
    name = (call.name or "").removeprefix("developer__")
    fields = dict(tools.fields_of(call.arguments))
    path = text_of(fields.get("path"))
    if name == "text_editor" and isinstance(diff := fields.get("diff"), str) and path:
        return out.edit([tools.change_of_diff(path, diff)], id)
    if name == "text_editor":
        name = {"view": "read", "undo_edit": name}.get(text_of(fields.get("command")), "edit")
    elif name == "edit" and "after" in fields:
        return out.edit([(path, text_of(fields["after"]), text_of(fields.get("before")))], id)
    return tools.call(out, name, fields, id)


def _result(result: Result, id: str | None, out: Transcript) -> None:
    value = result.value if isinstance(result.value, dict) else {"content": result.value}
    failed = result.status == "error" or bool(value.get("isError"))
    blocks = value.get("content") if isinstance(value.get("content"), list) else []
    # The same text may be there twice, once for the model and once for the person.
    texts = [text_of(block) for block in blocks or () if _is_for_model(block)] or [text_of(blocks)]
    text = text_of([*texts, result.error])
    status = tools.fields_of(value.get("structuredContent")).get("exit_code")
    if out.pending_kind(id) == COMMAND and failed and (match := _EXIT.search(text)):
        text = text[: match.start()]
        status = int(match[1])
    out.result(id, text, exit=status if isinstance(status, int) else None, failed=failed)


def _is_for_model(block: object) -> bool:
    audience = tools.fields_of(tools.fields_of(block).get("annotations")).get("audience")
    return not isinstance(audience, list) or "assistant" in audience


_EXTENSION = {
    "enabled": True,
    "type": "stdio",
    "name": "peer",
    "cmd": "{program}",
    "args": "{arguments}",
    "timeout": 60,
}

# There are no hooks: Goose discards what they print, and all its sessions share one file of extra context.
WIRING = wiring.Wiring(
    home=("$GOOSE_PATH_ROOT/config", "$XDG_CONFIG_HOME/goose", "~/.config/goose"),
    parts=(
        wiring.mcp("config.yaml", ("extensions", "peer"), _EXTENSION),
        wiring.guidance_block(".goosehints"),
    ),
    start=("goose", "run", "--interactive", "--instructions", "{file}"),
    resume=("goose", "session", "--resume", "--session-id", "{id}"),
    own_id=lambda id: id.partition("@")[0],
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="goose",
    title="Goose",
    stores=("~/.local/share/goose", "$XDG_DATA_HOME/goose", "$GOOSE_PATH_ROOT/data"),
    formats=(
        # Older versions compact by deleting, so a message that vanishes was not rewound.
        Database("sessions/sessions.db", markers, read_session, rewinds=False),
        WholeFile("sessions/*.jsonl", read_lines, rewinds=False),
    ),
    wiring=WIRING,
)
