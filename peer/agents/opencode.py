"""opencode: SQLite in two schemas, and before 1.2 a tree of JSON files. All three can lie side by side."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from crdt.sessions import COMMAND, EDIT, READ
from crdt.store import connect_read_only
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.databases import Database, columns, decode_rows
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession, json_lines
from peer.agents.kit.values import milliseconds, parse, text_of
from peer.agents.kit.whole_files import WholeFile, load, load_optional

_NULL = Raw(b"null")
_UNTITLED = "New session - ", "Child session - "
_OTHER_PARTS = frozenset(["step-start", "step-finish", "patch", "snapshot", "file", "agent", "retry", "compaction"])
_OTHER_MESSAGES = frozenset(["synthetic", "system", "idle", "skill"])


class Times(Struct, gc=False):
    created: float | str | None = None
    start: float | str | None = None
    end: float | str | None = None


class Cache(Struct, gc=False):
    read: float | None = None
    write: float | None = None


class Tokens(Struct, gc=False):
    input: float | None = None
    output: float | None = None
    reasoning: float | None = None
    cache: Cache | None = None


class Metadata(Struct, gc=False):
    exit: Any = None


class State(Struct, gc=False):
    status: str = ""
    input: Any = None
    output: Raw = _NULL  # most of it is files that were read, which need no decoding
    content: Raw = _NULL
    error: Any = None
    metadata: Metadata | None = None
    structured: Metadata | None = None
    time: Times | None = None


class Part(Struct, gc=False):
    type: str = ""
    id: str | None = None
    message_id: str | None = field(default=None, name="messageID")
    text: str | None = None
    prompt: str | None = None
    synthetic: bool | None = None
    ignored: bool | None = None
    tool: str | None = None
    name: str | None = None
    state: State | None = None
    tokens: Tokens | None = None
    time: Times | None = None


class Message(Struct, gc=False):
    id: str | None = None
    role: str = ""
    time: Times | None = None
    summary: Any = None
    model_id: str | None = field(default=None, name="modelID")
    model: Any = None
    tokens: Tokens | None = None
    # Only in 2.x:
    text: str | None = None
    content: list[Part] | None = None
    status: Any = None
    command: str | None = None
    output: Any = None
    exit: Any = None
    location: Any = None


class Session(Struct):
    id: str
    directory: str | None = None
    title: str | None = None
    parent: str | None = field(default=None, name="parentID")


def markers(db: sqlite3.Connection) -> list[tuple[Any, ...]]:
    """Return the change markers. They cover messages and parts, which can change while the session's row does not."""
    by_session: dict[str, list[Any]] = {}
    for table in _session_tables(db):
        title = "title" if "title" in columns(db, table) else "0"
        for id, *values in db.execute(f"SELECT id, time_updated, {title} FROM {table} ORDER BY time_updated DESC"):
            by_session.setdefault(id, []).extend(values)
    for table in "message", "part", "session_message":
        column_names = columns(db, table)
        if "session_id" in column_names:
            changed = "time_updated" if "time_updated" in column_names else "rowid"
            for id, *values in db.execute(f"SELECT session_id, count(*), max({changed}) FROM {table} GROUP BY 1"):
                by_session.get(id, []).extend(values)
    return [(id, *values) for id, values in by_session.items()]


def read_session(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    rows = (row for table in _session_tables(db) for row in db.execute(f"SELECT * FROM {table} WHERE id = ?", (id,)))
    session_row = dict(next(rows, {}))
    if not session_row:
        return
    _start_session(
        Session(id, session_row.get("directory"), session_row.get("title"), session_row.get("parent_id")), out
    )
    out.parent(session_row.get("fork_session_id"), "fork")
    # Late 1.x versions keep only notices in the new table; an upgrade copies the conversation there.
    has_conversation = "SELECT 1 FROM session_message WHERE session_id = ? AND type IN ('user', 'assistant', 'shell')"
    if columns(db, "session_message") and db.execute(has_conversation, (id,)).fetchone():
        query = "SELECT id, type, time_created, data FROM session_message WHERE session_id = ? ORDER BY seq"
        for row, message in decode_rows(db.execute(query, (id,)), "data", Message, out):
            message.id, message.role = row["id"], row["type"]
            out.time = milliseconds(row["time_created"])
            _message_v2(message, out)
    elif columns(db, "message"):
        query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id"
        for row, message in decode_rows(db.execute(query, (id,)), "data", Message, out):
            message.id = row["id"]
            out.time = milliseconds(row["time_created"])
            _message(message, _parts(db, row["id"], out), out)


def read_tree(path: Path, out: Transcript) -> None:
    session: Session = load(path, Session)
    _start_session(session, out)
    storage = path.parents[2]
    messages = next((folder for folder in _message_folders(path) if folder.is_dir()), storage / "message" / path.stem)
    loose = list(_files(storage / "part", Part, out))
    for message in _files(messages, Message, out):
        folder = storage / "part" / Path(message.id or "-").name
        parts = [*_files(folder, Part, out), *(part for part in loose if part.message_id == message.id)]
        _message(message, parts, out)


def _message_folders(path: Path) -> list[Path]:
    return [path.parents[2] / "message" / name for name in (path.stem, path.stem.removeprefix("ses_"))]


def _files(folder: Path, shape: Any, out: Transcript) -> Iterator[Any]:
    for path in sorted(folder.glob("*.json")):
        record = load_optional(path, shape)
        if record is None:
            out.skip("record of an unexpected shape")
        else:
            yield record


def _session_tables(db: sqlite3.Connection) -> list[str]:
    # Where there is neither, the query fails and says so.
    return [table for table in ("session_v2", "session") if columns(db, table)] or ["session"]


def _parts(db: sqlite3.Connection, message: str, out: Transcript) -> list[Part]:
    parts = []
    rows = db.execute("SELECT id, data FROM part WHERE message_id = ? ORDER BY id", (message,))
    for row, part in decode_rows(rows, "data", Part, out):
        part.id = row["id"]
        parts.append(part)
    return parts


def _start_session(session: Session, out: Transcript) -> None:
    out.session(session.id)
    out.place(session.directory)
    out.parent(session.parent, "subagent")
    if session.title and not session.title.startswith(_UNTITLED):
        out.title(session.title)


def _message(message: Message, parts: list[Part], out: Transcript) -> None:
    out.time = milliseconds(message.time and message.time.created) or out.time
    if message.role == "user":
        typed = _text(parts) or "\n".join(part.prompt or "" for part in parts if part.type == "subtask")
        if not parts and isinstance(message.summary, dict):
            typed = text_of(message.summary.get("body"))
        out.prompt(_unquoted(typed), message.id)
    elif message.role != "assistant":
        out.unknown(f"message from {message.role}")
    else:
        out.model(message.model_id or (text_of(message.model.get("id")) if isinstance(message.model, dict) else ""))
        if message.summary is True:
            out.compaction(_text(parts), message.id)
        else:
            _assistant_parts(parts, message.id, out)
        # A message of several steps has only its last step's count.
        steps = [part.tokens for part in parts if part.type == "step-finish" and part.tokens]
        for number, tokens in enumerate(steps or [message.tokens or Tokens()]):
            _usage(tokens, f"{message.id}/{number}", out)


def _message_v2(message: Message, out: Transcript) -> None:
    if message.role in ("user", "assistant"):
        _message(message, message.content or [Part("text", text=message.text)], out)
    elif message.role == "shell":
        out.command(message.command or "", message.id)
        output = message.output.get("output") if isinstance(message.output, dict) else message.output
        out.result(message.id, text_of(output), exit=message.exit if isinstance(message.exit, int) else None)
    elif message.role == "compaction":
        if message.status in (None, "completed"):
            out.compaction(text_of(message.summary), message.id)
    elif message.role == "location-switched" and isinstance(message.location, dict):
        out.place(text_of(message.location.get("directory")))
    elif message.role not in _OTHER_MESSAGES and not message.role.endswith("-switched"):
        out.unknown(message.role)


def _text(parts: Iterable[Part]) -> str:
    return "\n".join(part.text or "" for part in parts if part.type == "text" and not (part.synthetic or part.ignored))


def _unquoted(text: str) -> str:
    """Remove the quotes that `opencode run` puts around an argument that has spaces."""
    inner = text[1:-1]
    if text[:1] == text[-1:] == '"' and " " in inner and '"' not in inner.replace('\\"', ""):
        return inner.replace('\\"', '"')
    return text


def _assistant_parts(parts: list[Part], id: str | None, out: Transcript) -> None:
    counts = dict.fromkeys(("text", "tool"), 0)  # ids made from these counts are the same in all three layouts
    for part in parts:
        times = part.time or (part.state and part.state.time)
        out.time = milliseconds(times and (times.start or times.created)) or out.time
        if part.type in counts:
            counts[part.type] += 1
        if part.type == "text":
            out.reply(_text([part]), f"{id}/{counts['text']}")
        elif part.type == "tool":
            _tool(part.tool or part.name or "", part.state or State(), f"{id}/{counts['tool']}", out)
        elif part.type == "reasoning":
            out.thinking(part.text or "")
        elif part.type not in _OTHER_PARTS:
            out.unknown(f"part {part.type}")


def _tool(name: str, state: State, id: str, out: Transcript) -> None:
    if state.status in ("pending", "streaming"):  # its arguments are still arriving
        return
    tools.call(out, name, state.input, id)
    if state.status == "running":
        return
    kind = out.pending_kind(id)
    failed = state.status == "error" or name == "invalid"
    out.time = milliseconds(state.time and state.time.end) or out.time
    if kind in (READ, EDIT) and not failed:
        out.result(id)
        return
    error = state.error.get("message") if isinstance(state.error, dict) else state.error
    text = text_of([parse(state.output), parse(state.content), error])
    status = (state.metadata or state.structured or Metadata()).exit if kind == COMMAND else None
    out.result(id, text, exit=status if isinstance(status, int) else None, failed=failed)


def _usage(tokens: Tokens, id: str, out: Transcript) -> None:
    cache = tokens.cache or Cache()
    uncached = (tokens.input or 0) + (cache.write or 0)
    output = (tokens.output or 0) + (tokens.reasoning or 0)
    out.usage(int(uncached), int(output), int(cache.read or 0), id)


def _model_in_use(copy: SessionCopy) -> dict[str, str] | None:
    """Return the configured or last used model. A copy must name one, since opencode resumes with that model."""
    configured = (wiring.setting(copy.home / f"opencode.{suffix}", "model") for suffix in ("jsonc", "json"))
    provider, _, model = text_of(next(filter(None, configured), "")).partition("/")
    if model:
        return {"providerID": provider, "modelID": model}
    store = (copy.folder_from("XDG_DATA_HOME") or Path.home() / ".local/share") / "opencode"
    query = "SELECT data FROM message WHERE json_extract(data, '$.role') = 'user' ORDER BY time_created DESC LIMIT 1"
    with suppress(sqlite3.Error), closing(connect_read_only(store / "opencode.db")) as db:
        return next((parse(data, Message).model for (data,) in db.execute(query)), None)
    return None


def _write_session(copy: SessionCopy) -> WrittenSession | None:
    """Write a session as a file for `opencode import`, so that Peer never writes to opencode's database."""
    model = _model_in_use(copy)
    if not model:
        return None
    session = f"ses_{copy.session.replace('-', '')}"
    messages = []
    prompt_id = ""
    for number, copied in enumerate(copy.messages()):
        time = int(copied.time.timestamp() * 1000)
        name = f"{(time * 4096 + number) % (1 << 48):012x}{copied.id[-12:]}00"  # opencode orders by id
        info: dict[str, Any] = {"id": f"msg_{name}", "sessionID": session, "agent": "build", "time": {"created": time}}
        if copied.is_user:
            info |= {"role": "user", "model": model}
            prompt_id = info["id"]
        else:
            info |= {"role": "assistant", "parentID": prompt_id, "mode": "build", "finish": "stop", "cost": 0, **model}
            info |= {"path": {"cwd": copy.cwd, "root": copy.cwd}, "time": {"created": time, "completed": time}}
            info["tokens"] = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
        part = {"id": f"prt_{name}", "sessionID": session, "messageID": info["id"], "type": "text", "text": copied.text}
        messages.append({"info": info, "parts": [part]})
    times = {"created": int(copy.started.timestamp() * 1000), "updated": int(copy.now.timestamp() * 1000)}
    header = {"id": session, "slug": "resumed", "title": copy.title, "version": "", "time": times}
    document = json_lines([{"info": header, "messages": messages}])
    return WrittenSession(session, {Path("session.json"): document}, importer=("opencode", "import", "{file}"))


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    settings = f"{folder}opencode.json", f"{folder}opencode.jsonc"
    return (
        wiring.mcp(settings, ("mcp", "peer"), {"type": "local", "command": "{argv}"}),
        wiring.plugin(f"{folder}plugins/peer.js", "opencode.js"),
        wiring.slash_command(f"{folder}commands/recall.md"),
    )


WIRING = wiring.Wiring(
    home=("$OPENCODE_CONFIG_DIR", "$XDG_CONFIG_HOME/opencode", "~/.config/opencode"),
    instructions=("AGENTS.md|CLAUDE.md|CONTEXT.md", "~/.config/opencode/AGENTS.md|~/.claude/CLAUDE.md"),
    chooses_instructions_once=True,
    programs=("opencode",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".opencode/"), wiring.PROJECT_SKILL),
    dialect=wiring.PLUGIN,
    start=("opencode", "--prompt", "{prompt}"),
    resume=("opencode", "--session", "{id}"),
    write=_write_session,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="opencode",
    title="opencode",
    stores=("~/.local/share/opencode", "$XDG_DATA_HOME/opencode"),
    formats=(
        Database("opencode*.db", markers, read_session),
        WholeFile("storage/session/*/*.json", read_tree, companions=_message_folders),
    ),
    wiring=WIRING,
)
