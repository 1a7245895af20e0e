"""OpenClaw: pi's entries in SQLite, and before 2026.8 in files. Turns from messaging channels are left out."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import zstandard
from msgspec import Struct

from peer.agents import Agent, wiring
from peer.agents.families import pi_family
from peer.agents.families.pi_family import Block, Entry, Message
from peer.agents.kit import tools
from peer.agents.kit.databases import Database, columns
from peer.agents.kit.lines import SHAPE_ERRORS, FilteredLines
from peer.agents.kit.own_text import is_own_tool, without_frames
from peer.agents.kit.rewinds import Link
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, text_of
from peer.agents.kit.whole_files import load_optional

MAX_EVENT = 4 << 20  # OpenClaw compresses none that is larger
_LOCAL_CHANNELS = None, "", "webchat", "tui", "cli", "internal", "heartbeat"
_CHAT_KEY = re.compile(r":(?:group|channel|direct|dm|room|hook):")
_METADATA = re.compile(
    r"^[^\n]{0,80}(?:\(untrusted[^\n)]{0,40}\):|⟦openclaw:ctx⟧:?)\n```(?:json)?\n((?>(?:(?!```)[^\n]*\n)*))```\s*", re.M
)
_SENDER = re.compile(r'"(?:sender|sender_id|label|e164|is_group_chat|group_subject|conversation_label)"')
_OWN_CLIENT = re.compile(r'"(?:sender|sender_id|id)": ?"(?:openclaw-[\w-]+|webchat[\w-]*|gateway-client|cli)"')
_ENVELOPE = re.compile(
    r"^\[(?:Telegram|WhatsApp|Discord|Slack|Signal|iMessage|BlueBubbles|Matrix|Teams|Google Chat|Zalo|Feishu) ", re.M
)
_DATE = re.compile(r"\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]]{0,40}\] *")
_NOT_TYPED = (
    "[OpenClaw ",
    "[cron:",
    "Read HEARTBEAT.md",
    "A new session was started via",
    "Pre-compaction memory flush",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
)


class Origin(Struct):
    provider: str | None = None


class Listing(Struct, rename="camel"):
    """A session in `sessions.json`."""

    session_id: str | None = None
    channel: str | None = None
    last_channel: str | None = None
    chat_type: str | None = None
    origin: Origin | None = None
    spawned_by: str | None = None
    label: str | None = None


class Reader(pi_family.Reader):
    chat: bool | None = None  # whether the whole session is in a messaging channel; None until looked up
    chat_turn: bool = False  # whether the current turn came from one
    had_chat: bool = False  # whether any turn did

    bookkeeping = pi_family.Reader.bookkeeping | {"leaf", "reset"}
    aliases = MappingProxyType(dict.fromkeys(("exec", "shell_exec", "run_terminal"), "shell"))

    def links(self, path: Path) -> Iterator[Link]:
        return iter(()) if path.suffix == ".sqlite" else super().links(path)

    def feed(self, entry: Entry, out: Transcript) -> None:
        if self.chat is None:
            self.chat = _listed_as_chat(out.path)
        if isinstance(message := entry.message, Message):
            if message.role == "user":
                self.chat_turn = _is_from_channel(message)
                self.had_chat |= self.chat_turn
            elif message.model == "delivery-mirror":  # a copy of what was sent
                return
        summarises_chat = self.had_chat and entry.type in ("compaction", "branch_summary")
        if not (self.chat or self.chat_turn or summarises_chat) or out.allows_chats():
            super().feed(entry, out)

    def header(self, entry: Entry, out: Transcript) -> None:
        super().header(entry, out)
        listings = _listings(out.path)
        for listing in listings.values():
            if listing.session_id == out.session_id:
                out.title(listing.label)
                out.parent(listings.get(listing.spawned_by or "", Listing()).session_id, "subagent")

    def typed(self, text: str, message: Message, out: Transcript) -> str:
        source = message.provenance.get("kind") if isinstance(message.provenance, dict) else None
        is_subagent = out.stream.parent and out.stream.parent.relation == "subagent"
        text = _METADATA.sub("", without_frames(text)).strip()
        if date := _DATE.match(text):
            text = text[date.end() :]
        is_prompt = source in (None, "external_user") or is_subagent
        return text if is_prompt and not text.startswith(_NOT_TYPED) else ""

    def call(self, block: Block, out: Transcript) -> None:
        fields = tools.fields_of(block.arguments)
        if block.name == "tool_call" and isinstance(id := fields.get("id"), str):  # a tool that is loaded late
            name = id.rpartition(":")[2]
            block = Block(id=block.id, name=id if is_own_tool(id) else name, arguments=fields.get("args"))
        super().call(block, out)


def markers(db: sqlite3.Connection) -> sqlite3.Cursor:
    changing = columns(db, "session_windows") & {"transcript_updated_at", "display_name"}
    return db.execute(
        f"SELECT {', '.join(['session_id', *sorted(changing)])},"
        " (SELECT count(*) || ' ' || max(seq) FROM transcript_events AS e WHERE e.session_id = w.session_id)"
        " FROM session_windows AS w ORDER BY rowid DESC"
    )


def read_session(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    window = _window(db, "session_id", id)
    spawner = _window(db, "session_key", window.get("spawned_by"))
    reader = Reader(chat=_is_chat_window(window) or _is_chat_window(spawner))
    if reader.chat and not out.allows_chats():
        return
    out.session(id)
    out.parent(spawner.get("session_id"), "subagent")
    out.parent(window.get("previous_session_id"), "fork" if window.get("reason") == "fork" else "continuation")
    rows = 0
    for row in map(dict, db.execute("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", (id,))):
        rows += 1
        out.time = milliseconds(row.get("created_at"))
        try:
            reader.feed(parse(row["event_json"] or _decompressed(row["event_zstd"]), Entry), out)
        except (*SHAPE_ERRORS, zstandard.ZstdError):
            out.skip("record of an unexpected shape")
    out.title(window.get("display_name"))
    cold = "SELECT 1 FROM session_transcript_cold_archives WHERE session_id = ?"
    if not rows and columns(db, "session_transcript_cold_archives") and db.execute(cold, (id,)).fetchone():
        out.skip("session in cold storage")


def _decompressed(frame: bytes) -> bytes:
    return zstandard.ZstdDecompressor().stream_reader(frame).read(MAX_EVENT)


def _window(db: sqlite3.Connection, column: str, value: str | None) -> dict[str, Any]:
    query = f"SELECT * FROM session_windows WHERE {column} = ? ORDER BY rowid DESC"
    return dict(db.execute(query, (value,)).fetchone() or {})


def _is_chat_window(window: dict[str, Any]) -> bool:
    outside = window.get("session_scope") in ("group", "channel") or window.get("hook_external_content_source")
    return bool(outside) or _is_chat(window.get("session_key") or "", window.get("chat_type"), window.get("channel"))


def _is_chat(key: str, kind: str | None, channel: str | None) -> bool:
    return kind in ("group", "channel") or channel not in _LOCAL_CHANNELS or bool(_CHAT_KEY.search(key))


def _listings(path: Path) -> dict[str, Listing]:
    return load_optional(path.with_name("sessions.json"), dict[str, Listing]) or {}


def _listed_as_chat(path: Path) -> bool:
    if "-topic-" in path.name:
        return True
    for key, listing in _listings(path).items():
        if listing.session_id and path.name.startswith(listing.session_id):
            channels = listing.channel, listing.last_channel, listing.origin.provider if listing.origin else None
            if any(_is_chat(f"{key} {listing.spawned_by}", listing.chat_type, channel) for channel in channels):
                return True
    return False


def _is_from_channel(message: Message) -> bool:
    """Return whether a message came from a messaging channel.

    Checking the session is not enough: the main session takes direct messages from every channel, and archived sessions
    are not listed.
    """
    sender = message.sender if isinstance(message.sender, dict) else {}
    transport = sender.get("transport")
    if isinstance(transport, dict) and transport.get("channel") not in _LOCAL_CHANNELS:
        return True
    if sender.get("senderIsOwner") is False and not message.provenance:
        return True
    text = text_of(parse(message.content))
    metadata = "".join(_METADATA.findall(text))
    return bool(_ENVELOPE.search(text) or (_SENDER.search(metadata) and not _OWN_CLIENT.search(metadata)))


def _is_session(path: Path) -> bool:
    return not any(mark in path.name for mark in (".checkpoint.", ".trajectory", ".acp-stream", ".bak", ".lock"))


def _not_allowed(home: Path, project: Path | None) -> str:
    allowed = wiring.setting(home / "openclaw.json", "plugins", "allow")
    blocked = isinstance(allowed, list) and allowed and "peer" not in allowed
    return f"Add `peer` to `plugins.allow` in {home / 'openclaw.json'}." if blocked else ""


_PACKAGE = {"name": "peer", "version": "1.0.0", "type": "module", "openclaw": {"extensions": ["./index.mjs"]}}
_MANIFEST = {"id": "peer", "name": "Peer", "activation": {"onStartup": True}, "configSchema": {"type": "object"}}

WIRING = wiring.Wiring(
    home=("$OPENCLAW_STATE_DIR", "~/.openclaw"),
    programs=("openclaw",),
    parts=(
        wiring.mcp("openclaw.json", ("mcp", "servers", "peer")),
        wiring.plugin("extensions/peer/index.mjs", "openclaw.js"),
        wiring.File(wiring.Role.HOOKS, "extensions/peer/package.json", _PACKAGE),
        wiring.File(wiring.Role.HOOKS, "extensions/peer/openclaw.plugin.json", _MANIFEST),
        wiring.Entry(
            wiring.Role.HOOKS,
            "openclaw.json",
            ("plugins", "entries", "peer"),
            {"enabled": True, "hooks": {"allowConversationAccess": True}},
        ),
        wiring.SHARED_SKILL,
    ),
    dialect=replace(wiring.PLUGIN, context_events=("UserPromptSubmit",)),
    # There is no `resume`: OpenClaw reopens a conversation by its key, and a key moves on to new sessions.
    start=("openclaw", "tui", "--message", "{prompt}"),
    advice="Restart its gateway. Its tool policy decides whether people in your channels may use Peer's tools.",
    hooks_blocked=_not_allowed,
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="openclaw",
    title="OpenClaw",
    stores=("~/.openclaw", "~/.clawdbot", "$OPENCLAW_STATE_DIR"),
    formats=(
        Database("agents/*/agent/openclaw-agent.sqlite", markers, read_session, rewinds=False),
        FilteredLines("agents/*/sessions/*.jsonl", Entry, Reader, _is_session, rewinds=False),
        FilteredLines("agents/*/sessions/*.jsonl.reset.*", Entry, Reader, _is_session, rewinds=False),
    ),
    wiring=WIRING,
)
