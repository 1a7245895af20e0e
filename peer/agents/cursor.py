"""Cursor: the editor's state, the CLI's transcripts, and the CLI's store, which alone has what its tools printed."""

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
from peer.agents import wiring
from peer.agents.families import cursor_editor
from peer.agents.kit import editors, tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.databases import Database, connect
from peer.agents.kit.documents import Document, each, load_optional, saved_at
from peer.agents.kit.lines import MISSHAPEN, records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, text_of
from peer.hooks.moment import Answer, When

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


class Names:
    """Ids made from content, so that the transcript and the store, which have none in common, give the same."""

    def __init__(self, session: str) -> None:
        self._session, self._seen = session, Counter[int]()

    def __call__(self, *content: object) -> str:
        self._seen[checksum := crc32(msgspec.json.encode(content, order="sorted"))] += 1
        return f"cursor {self._session} {checksum:010} {self._seen[checksum]}"


def read_transcript(path: Path, out: Transcript) -> None:
    id, users = path.stem, [*AGENT.outline.home_stores(), *AGENT.outline.stores_named_by(os.environ)]
    if any(cursor_editor.holds(user, id) for user in users if user.name == "User"):
        return
    messages = list(_plain(path, out) if path.suffix == ".txt" else records(path, Message, out))
    store = next(out.store.glob(f"chats/*/{escape(id)}/store.db"), None)
    chat, stored = Chat(), list[Message]()
    if store:
        with suppress(OSError, sqlite3.Error, *MISSHAPEN), closing(connect(store)) as db:
            chat, stored = _stored(db, out)
    out.session(id)
    if path.parent.name == "subagents":
        out.parent(path.parent.parent.name, "subagent")
    project = next((one.parent for one in path.parents if one.name == "agent-transcripts"), path.parent)
    out.place((store and _cwd(store)) or _folder_of(project, messages))
    _write(chat, messages, _results(id, stored), out)


def markers(db: sqlite3.Connection) -> sqlite3.Cursor:
    return db.execute("SELECT key, value FROM meta WHERE key = '0'")


def read_store(db: sqlite3.Connection, key: str, out: Transcript) -> None:
    id = out.path.parent.name
    if not any(out.store.glob(f"projects/*/agent-transcripts/**/{escape(id)}.jsonl")):
        chat, messages = _stored(db, out)
        out.session(id)
        named = (re.search("^Workspace Path: (.+)", one.text or "", re.M) for two in messages[:3] for one in two.blocks)
        out.place(_cwd(out.path) or next((found[1] for found in named if found), None) or _hashed(out.path, messages))
        _write(chat, messages, _results(id, messages), out)


def _stored(db: sqlite3.Connection, out: Transcript) -> tuple[Chat, list[Message]]:
    def blob(id: str) -> bytes:
        row = db.execute("SELECT CAST(data AS BLOB) FROM blobs WHERE id = ?", (id,)).fetchone()
        return row[0] if row else b""

    chat: Chat = parse(bytes.fromhex(db.execute("SELECT value FROM meta WHERE key = '0'").fetchone()[0]), Chat)
    if not (root := blob(chat.latest_root_blob_id)) and chat.latest_root_blob_id:
        out.skip("chat whose messages are missing")
    blobs = (blob(id.hex()) for id in re.findall(re.escape(_MESSAGE_ID) + b"(.{32})", root, re.S))
    return chat, list(each((one for one in blobs if one.startswith(b"{")), Message, out))


def _results(session: str, messages: list[Message]) -> dict[str, Any]:
    blocks, names = [block for message in messages for block in message.blocks], Names(session)
    calls = {block.tool_call_id: names(block.tool_name, block.args) for block in blocks if block.type == "tool-call"}
    return {calls.get(block.tool_call_id, ""): block.result for block in blocks if block.type == "tool-result"}


def _write(chat: Chat, messages: Iterable[Message], results: dict[str, Any], out: Transcript) -> None:
    out.title(None if chat.name == "New Agent" else chat.name)
    out.model(chat.last_used_model)
    out.time, names = milliseconds(chat.created_at) or saved_at(out.path), Names(out.session_id)
    for message in messages:
        if message.role not in ("user", "assistant", "tool", "system") and not message.type.startswith("turn_"):
            out.unknown(message.role or message.type or "without a type")
        for block in message.blocks if message.role in ("user", "assistant") else ():
            text = block.text or ""
            if block.type == "text" and message.role == "user":
                out.time = _time(text) or out.time
                text = query[1] if (query := _QUERY.search(text)) else "" if _ADDED.match(text) else text
                out.prompt(text, names("user", text.strip()))
            elif block.type == "text":
                text = text.replace("[REDACTED]", "").strip()  # in place of thinking
                out.reply(text, names("assistant", text))
            elif block.type in ("tool_use", "tool-call"):
                name, arguments = block.name or block.tool_name or "", block.input or block.args
                tools.call(out, name, arguments, id := names(name, arguments))
                if id in results:
                    _result(id, text_of(results[id]), out)


def _result(id: str, text: str, out: Transcript) -> None:
    if out.awaited(id) == COMMAND and (ended := _STATUS.match(text)):
        out.result(id, text[ended.end() :] if ended[2] is None else ended[2], exit=int(ended[1]))
    else:
        out.result(id, text, failed=text.startswith(("Error", "Rejected")))


def _time(text: str) -> int:
    if not (found := _TIME.search(text)):
        return 0
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("")
    date = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}"
    clock = f"{int(hour[-2:]) % 12 + 12 * (half == 'P'):02}:{minute}"
    return milliseconds(f"{date}T{clock}{sign or '+'}{hours:0>2}:{minutes:0>2}")


def _plain(path: Path, out: Transcript) -> Iterator[Message]:
    """Read the oldest form, in which a marker opens each piece, and a call's arguments are indented lines."""
    pieces: list[tuple[str, str, str, list[str]]] = []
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
    """A project's name is its path with every odd character lost. Find a folder that would have got that name."""
    if trusted := text_of((load_optional(project / ".workspace-trusted", dict) or {}).get("workspacePath")):
        return trusted
    used = (folder for folder in _folders_used(messages) if _slug(folder) == project.name)
    return next(used, None) or next(_on_disk(Path("/"), project.name), None)


def _hashed(store: Path, messages: list[Message]) -> str | None:
    """The first versions name a chat's folder only by its MD5 sum."""
    sums = ((md5(one.encode(), usedforsecurity=False).hexdigest(), one) for one in _folders_used(messages))
    return next((folder for name, folder in sums if name == store.parent.parent.name), None)


def _folders_used(messages: list[Message]) -> Iterator[str]:
    for block in (block for message in messages for block in message.blocks):
        for path in tools.fields_of(block.input or block.args).values():
            if isinstance(path, str) and path.startswith("/") and len(path) < 1024:
                yield from map(str, (path, *PurePosixPath(path).parents))


def _on_disk(top: Path, slug: str) -> Iterator[str]:
    with suppress(OSError):
        for folder in top.iterdir():
            if slug == (own := _slug(str(folder))):
                yield str(folder)
            elif _slug(folder.name) and slug.startswith(f"{own}-"):
                yield from _on_disk(folder, slug)


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", path).strip("-")


_EVENTS = {
    "sessionStart": When.START,
    "beforeSubmitPrompt": When.PROMPT,
    "preToolUse": When.BEFORE_TOOL,
    "postToolUse": When.AFTER_TOOL,
    "postToolUseFailure": When.FAILURE,
    "preCompact": When.AFTER_COMPACTION,  # nothing comes after it, and what it finds waits for the next tool
    "stop": When.STOP,
    "sessionEnd": When.END,
}


def _prepared(payload: wiring.Payload) -> wiring.Payload:
    printed = tools.fields_of(payload.get("tool_output"))
    return {
        **payload,
        "cwd": payload.get("cwd") or next(iter(payload.get("workspace_roots") or ()), ""),
        "tool_output": {"output": printed.get("input"), **printed},
        "error": payload.get("error_message"),
        "exit_code": printed.get("exitCode"),
    }


def _reply(answer: Answer) -> object:
    if answer.refusal:
        return {"permission": "deny", "user_message": answer.refusal, "agent_message": answer.refusal}
    return {"additional_context": answer.context}


def _wired(folder: str) -> tuple[wiring.Part, ...]:
    hooks, hook = f"{folder}hooks.json", {"command": "{hook}", "timeout": 10}
    return (
        wiring.mcp(f"{folder}mcp.json"),
        wiring.Entry(wiring.Role.HOOKS, hooks, ("version",), 1, shared=True),
        *(wiring.Item(wiring.Role.HOOKS, hooks, ("hooks", event), hook) for event in _EVENTS),
    )


WIRING = wiring.Wiring(
    home=("$CURSOR_CONFIG_DIR", "~/.cursor"),
    programs=("cursor-agent", "cursor"),
    parts=(*_wired(""), wiring.SHARED_SKILL),
    project_parts=(*_wired(".cursor/"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(_EVENTS, speaks=("sessionStart", "postToolUse"), reply=_reply, prepare=_prepared),
    start=("cursor-agent", "{prompt}"),
    resume=("cursor-agent", "--resume", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="cursor",
    title="Cursor",
    stores=("~/.cursor", "$CURSOR_CONFIG_DIR", "~/.config/cursor", *editors.user_folders(["Cursor"])),
    sources=(
        Database(cursor_editor.STATE, cursor_editor.markers, cursor_editor.read_chat),
        Document("projects/*/agent-transcripts/**/*.jsonl", read_transcript, shared_depth=3, rewinds=False),
        Document("projects/*/agent-transcripts/*.txt", read_transcript, rewinds=False),
        Database("chats/*/*/store.db", markers, read_store, shared_depth=2, rewinds=False),
    ),
    wiring=WIRING,
)
