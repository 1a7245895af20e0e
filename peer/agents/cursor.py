"""Cursor: the editor's database, the CLI's transcripts, and the CLI's `store.db`, which alone has its tools' output."""

import os
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from glob import escape
from hashlib import md5
from pathlib import Path, PurePosixPath
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.families import cursor_editor
from peer.agents.kit import editors, tools
from peer.agents.kit.databases import Database, connect
from peer.agents.kit.hook_event import HookReply, When
from peer.agents.kit.lines import SHAPE_ERRORS, records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, text_of
from peer.agents.kit.whole_files import WholeFile, decode_each, load_optional, modified_ms

_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.S)
_ADDED = re.compile(r"\s*<[a-z_]+>")
_TIME = re.compile(r"<timestamp>\w+, (\w{3})\w* (\d+), (\d{4}), (\d+):(\d\d) ([AP])M \(UTC(?:([+-])(\d+):?(\d\d)?)?\)")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_STATUS = re.compile(
    r"(?:Exit code:|Finished with exit code) (-?\d{1,10})\.?\s*(?:Command output:\s*```\n(.*)\n```)?", re.S
)
_MESSAGE_ID = b"\x0a\x20"  # field 1 of the root blob, 32 bytes long
_PLAIN = re.compile(r"(user|assistant):|\[(Thinking|Tool call|Tool result)\] ?(.*)")


class Block(Struct, rename="camel", gc=False):
    type: str = ""
    text: str | None = None
    name: str | None = None
    input: Any = None
    # In the store:
    tool_call_id: str | None = None
    tool_name: str | None = None
    args: Any = None
    result: Any = None


class Message(Struct, gc=False):
    role: str = ""
    type: str = ""
    content: list[Block] | str | None = None
    message: "Message | None" = None

    @property
    def blocks(self) -> list[Block]:
        content = (self.message or self).content
        return [Block("text", content)] if isinstance(content, str) else content or []


class Chat(Struct, rename="camel"):
    latest_root_blob_id: str = ""
    name: str | None = None
    created_at: float | None = None
    last_used_model: str | None = None


class ContentIds:
    """Makes event ids from content. The transcript and the store share no ids, and must give the same events."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._seen = Counter[int]()

    def __call__(self, *content: object) -> str:
        checksum = crc32(msgspec.json.encode(content, order="sorted"))
        self._seen[checksum] += 1
        return f"cursor {self._session} {checksum:010} {self._seen[checksum]}"


def read_transcript(path: Path, out: Transcript) -> None:
    id = path.stem
    folders = [*AGENT.outline.home_stores(), *AGENT.outline.stores_named_by(os.environ)]
    if any(cursor_editor.has_chat(folder, id) for folder in folders if folder.name == "User"):
        return  # it is read from the editor's database
    messages = list(_plain_messages(path, out) if path.suffix == ".txt" else records(path, Message, out))
    store = next(out.store.glob(f"chats/*/{escape(id)}/store.db"), None)
    chat = Chat()
    stored: list[Message] = []
    if store:
        with suppress(OSError, sqlite3.Error, *SHAPE_ERRORS), closing(connect(store)) as db:
            chat, stored = _load_chat(db, out)
    out.session(id)
    if path.parent.name == "subagents":
        out.parent(path.parent.parent.name, "subagent")
    project = next((ancestor.parent for ancestor in path.parents if ancestor.name == "agent-transcripts"), path.parent)
    out.place((store and _cwd(store)) or _folder_of(project, messages))
    _write_messages(chat, messages, _results(id, stored), out)


def markers(db: sqlite3.Connection) -> sqlite3.Cursor:
    return db.execute("SELECT key, value FROM meta WHERE key = '0'")


def read_store(db: sqlite3.Connection, key: str, out: Transcript) -> None:
    id = out.path.parent.name
    if not any(out.store.glob(f"projects/*/agent-transcripts/**/{escape(id)}.jsonl")):
        chat, messages = _load_chat(db, out)
        out.session(id)
        out.place(_cwd(out.path) or _workspace_in(messages[:3]) or _folder_by_hash(out.path, messages))
        _write_messages(chat, messages, _results(id, messages), out)


def _workspace_in(messages: list[Message]) -> str | None:
    for message in messages:
        for block in message.blocks:
            if match := re.search("^Workspace Path: (.+)", block.text or "", re.M):
                return match[1]
    return None


def _load_chat(db: sqlite3.Connection, out: Transcript) -> tuple[Chat, list[Message]]:
    def blob(id: str) -> bytes:
        row = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (id,)).fetchone()
        return row[0] if row else b""

    chat: Chat = parse(bytes.fromhex(db.execute("SELECT value FROM meta WHERE key = '0'").fetchone()[0]), Chat)
    root = blob(chat.latest_root_blob_id)
    if not root and chat.latest_root_blob_id:
        out.skip("chat whose messages are missing")
    blobs = (blob(id.hex()) for id in re.findall(re.escape(_MESSAGE_ID) + b"(.{32})", root, re.S))
    return chat, list(decode_each((data for data in blobs if data.startswith(b"{")), Message, out))


def _results(session: str, messages: list[Message]) -> dict[str, Any]:
    """Return each tool's result by the id of its call."""
    blocks = [block for message in messages for block in message.blocks]
    id_of = ContentIds(session)
    calls = {block.tool_call_id: id_of(block.tool_name, block.args) for block in blocks if block.type == "tool-call"}
    return {calls.get(block.tool_call_id, ""): block.result for block in blocks if block.type == "tool-result"}


def _write_messages(chat: Chat, messages: Iterable[Message], results: dict[str, Any], out: Transcript) -> None:
    out.title(None if chat.name == "New Agent" else chat.name)
    out.model(chat.last_used_model)
    out.time = milliseconds(chat.created_at) or modified_ms(out.path)
    id_of = ContentIds(out.session_id)
    for message in messages:
        if message.role not in ("user", "assistant", "tool", "system") and not message.type.startswith("turn_"):
            out.unknown(message.role or message.type or "without a type")
        for block in message.blocks if message.role in ("user", "assistant") else ():
            text = block.text or ""
            if block.type == "text" and message.role == "user":
                out.time = _time(text) or out.time
                if query := _QUERY.search(text):
                    text = query[1]
                elif _ADDED.match(text):
                    text = ""
                out.prompt(text, id_of("user", text.strip()))
            elif block.type == "text":
                text = text.replace("[REDACTED]", "").strip()  # Cursor puts this in place of thinking
                out.reply(text, id_of("assistant", text))
            elif block.type in ("tool_use", "tool-call"):
                name = block.name or block.tool_name or ""
                arguments = block.input or block.args
                id = id_of(name, arguments)
                tools.call(out, name, arguments, id)
                if id in results:
                    _result(id, text_of(results[id]), out)


def _result(id: str, text: str, out: Transcript) -> None:
    if out.pending_kind(id) == COMMAND and (ended := _STATUS.match(text)):
        out.result(id, text[ended.end() :] if ended[2] is None else ended[2], exit=int(ended[1]))
    else:
        out.result(id, text, failed=text.startswith(("Error", "Rejected")))


def _time(text: str) -> int:
    """Return the time in a prompt's `<timestamp>` element, or 0."""
    match = _TIME.search(text)
    if not match:
        return 0
    month, day, year, hour, minute, half, sign, hours, minutes = match.groups("")
    date = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}"
    hour_of_day = int(hour[-2:]) % 12 + (12 if half == "P" else 0)
    clock = f"{hour_of_day:02}:{minute}"
    return milliseconds(f"{date}T{clock}{sign or '+'}{hours:0>2}:{minutes:0>2}")


def _plain_messages(path: Path, out: Transcript) -> Iterator[Message]:
    """Read the oldest form, in which a marker opens each piece, and a call's arguments are indented lines."""
    pieces: list[tuple[str, str, str, list[str]]] = []  # a role, a kind, a tool's name and the lines
    for line in records(path, str, out):
        if marker := _PLAIN.fullmatch(line.rstrip()):
            pieces.append((marker[1] or "assistant", marker[2] or "", marker[3] or "", []))
        elif pieces:
            if pieces[-1][1] and line[:1].strip():
                pieces.append(("assistant", "", "", []))
            pieces[-1][3].append(line)
        elif line.strip():
            out.skip("text outside any message")
    for role, kind, name, lines in pieces:
        if kind == "Tool call":
            fields = dict(re.findall(r"^  (\w+): (.*)", "\n".join(lines), re.M))
            yield Message(role, content=[Block("tool_use", name=name, input=fields)])
        elif not kind:
            yield Message(role, content="\n".join(lines))


def _cwd(store: Path) -> str:
    return text_of((load_optional(store.with_name("meta.json"), dict) or {}).get("cwd"))


def _folder_of(project: Path, messages: list[Message]) -> str | None:
    """Find a project's folder from its slug, which is its path with dashes for all but letters and digits."""
    if trusted := text_of((load_optional(project / ".workspace-trusted", dict) or {}).get("workspacePath")):
        return trusted
    mentioned = (folder for folder in _folders_used(messages) if _slug(folder) == project.name)
    return next(mentioned, None) or next(_folders_on_disk(Path("/"), project.name), None)


def _folder_by_hash(store: Path, messages: list[Message]) -> str | None:
    """Find a chat's folder from the MD5 sum of its path, which is all that the first versions recorded."""
    for folder in _folders_used(messages):
        if md5(folder.encode(), usedforsecurity=False).hexdigest() == store.parent.parent.name:
            return folder
    return None


def _folders_used(messages: list[Message]) -> Iterator[str]:
    for block in (block for message in messages for block in message.blocks):
        for path in tools.fields_of(block.input or block.args).values():
            if isinstance(path, str) and path.startswith("/") and len(path) < 1024:
                yield from map(str, (path, *PurePosixPath(path).parents))


def _folders_on_disk(top: Path, slug: str) -> Iterator[str]:
    """Yield the folders under `top` whose paths have this slug."""
    with suppress(OSError):
        for folder in top.iterdir():
            folder_slug = _slug(str(folder))
            if slug == folder_slug:
                yield str(folder)
            elif _slug(folder.name) and slug.startswith(f"{folder_slug}-"):
                yield from _folders_on_disk(folder, slug)


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", path).strip("-")


_EVENTS = {
    "sessionStart": When.START,
    "beforeSubmitPrompt": When.PROMPT,
    "preToolUse": When.BEFORE_TOOL,
    "postToolUse": When.AFTER_TOOL,
    "postToolUseFailure": When.FAILURE,
    "preCompact": When.AFTER_COMPACTION,  # no event follows compaction; the context waits for the next tool
    "stop": When.STOP,
    "sessionEnd": When.END,
}


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload:
    output = tools.fields_of(payload.get("tool_output"))
    return {
        **payload,
        "cwd": payload.get("cwd") or next(iter(payload.get("workspace_roots") or ()), ""),
        "tool_output": {"output": output.get("input"), **output},
        "error": payload.get("error_message"),
        "exit_code": output.get("exitCode"),
    }


def _format_reply(answer: HookReply) -> object:
    if answer.refusal:
        return {"permission": "deny", "user_message": answer.refusal, "agent_message": answer.refusal}
    return {"additional_context": answer.context}


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    hooks, hook = f"{folder}hooks.json", {"command": "{hook}", "timeout": 10}
    return (
        wiring.mcp(f"{folder}mcp.json"),
        wiring.Entry(wiring.Role.HOOKS, hooks, ("version",), 1, shared=True),
        *(wiring.Item(wiring.Role.HOOKS, hooks, ("hooks", event), hook) for event in _EVENTS),
    )


WIRING = wiring.Wiring(
    home=("$CURSOR_CONFIG_DIR", "~/.cursor"),
    instructions=("AGENTS.md", "CLAUDE.md", ".cursor/rules/**/*.mdc", ".cursorrules"),
    programs=("cursor-agent", "cursor"),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".cursor/"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(
        _EVENTS, context_events=("sessionStart", "postToolUse"), reply=_format_reply, prepare=_prepare_payload
    ),
    start=("cursor-agent", "{prompt}"),
    resume=("cursor-agent", "--resume", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="cursor",
    title="Cursor",
    stores=("~/.cursor", "$CURSOR_CONFIG_DIR", "~/.config/cursor", *editors.user_folders(["Cursor"])),
    formats=(
        Database(cursor_editor.STATE, cursor_editor.markers, cursor_editor.read_chat),
        WholeFile("projects/*/agent-transcripts/**/*.jsonl", read_transcript, shared_depth=3, rewinds=False),
        WholeFile("projects/*/agent-transcripts/*.txt", read_transcript, rewinds=False),
        Database("chats/*/*/store.db", markers, read_store, shared_depth=2, rewinds=False),
    ),
    wiring=WIRING,
)
