"""The session format of pi, which omp, prime-agent and OpenClaw share. Abandoned branches stay in the session."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from types import MappingProxyType
from typing import Any

from msgspec import Raw, Struct, field

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents.kit import tools
from peer.agents.kit.own_text import is_own_tool
from peer.agents.kit.rewinds import BranchingReader, Link, reread
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, split_tags, text_of

_NULL = Raw(b"null")
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})\)?$", re.M)
_SKILL = re.compile(r'<skill name="([^"]{1,100})"')
_BOOKKEEPING = frozenset(["model_change", "thinking_level_change", "custom", "custom_message", "label", "context_edit"])
_INJECTED_ROLES = frozenset(["system", "developer", "custom", "hookMessage", "fileMention"])


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str = ""
    arguments: Any = None


class Usage(Struct, rename="camel", gc=False):
    input: int | None = None
    output: int | None = None
    cache_read: int | None = None
    cache_write: int | None = None


class Message(Struct, rename="camel", gc=False):
    role: str = ""
    content: Raw = _NULL  # most of it is files that were read, which need no decoding
    model: str | None = None
    usage: Usage | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool | None = None
    details: Raw = _NULL
    command: str | None = None
    code: str | None = None
    output: str | None = None
    exit_code: int | None = None
    cancelled: bool | None = None
    summary: str | None = None
    synthetic: bool | None = None
    attribution: Any = None
    provenance: Any = None
    sender: Any = field(default=None, name="__openclaw")


class Entry(Struct, rename="camel", gc=False):
    type: str
    id: str | None = None
    parent_id: str | None = ""  # null in the first entry
    timestamp: str | float | None = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None
    rlm_depth: int | None = None
    title: str | None = None
    name: str | None = None
    message: Message | str | None = None
    summary: Any = None
    usage: Usage | None = None


class Reader(BranchingReader):
    """Reads pi's entries. The other agents subclass it for what they do differently."""

    bookkeeping = _BOOKKEEPING  # the types of entry to ignore
    aliases = MappingProxyType[str, str]({})  # from the agent's names for its tools to the usual ones

    def links(self, path: Path) -> Iterator[Link]:
        return (_link(entry) for entry in reread(path, Entry) if entry.id and entry.type != "session")

    def feed(self, entry: Entry, out: Transcript) -> None:
        kind = entry.type
        if kind == "session":
            return self.header(entry, out)
        if entry.id:
            self.follow(_link(entry), out)
        if not out.session_id:
            out.session(session_named(out.path.name))
        out.time = milliseconds(entry.timestamp) or out.time
        # An entry's id is short. With its time it is unique, and the same in a fork.
        id = f"{entry.timestamp} {entry.id}" if entry.id else None
        if kind == "message":
            if not isinstance(entry.message, Message):
                raise TypeError
            self._message(entry.message, id, out)
        elif kind in ("compaction", "branch_summary"):
            out.compaction(text_of(entry.summary), id)
            _usage(entry.usage, id, out)
        elif kind in ("session_info", "title", "title_change"):
            out.title(entry.name or entry.title)
        elif kind in ("usage", "model_usage"):
            _usage(entry.usage, id, out)
        elif kind not in self.bookkeeping:
            out.unknown(kind)
        return None

    def header(self, entry: Entry, out: Transcript) -> None:
        out.session(out.session_id or entry.id or session_named(out.path.name))
        out.place(entry.cwd)
        out.title(entry.title)
        out.time = milliseconds(entry.timestamp)
        if origin := entry.parent_session or entry.branched_from:
            out.parent(session_named(origin), "subagent" if entry.rlm_depth else "fork")
            if out.stream.parent and out.stream.parent.relation == "fork":
                out.repeats(session_named(origin))

    def typed(self, text: str, message: Message, out: Transcript) -> str:
        """Return what the person typed, without the agent's additions."""
        skill = _SKILL.match(text)
        return f"/skill:{skill[1]} {split_tags(text, ('skill',))[0]}" if skill else text

    def call(self, block: Block, out: Transcript) -> None:
        if block.name == "mcp" and is_own_tool(str(tools.fields_of(block.arguments).get("tool"))):
            return out.tool(block.name, "", block.id, own=True)  # through the adapter's one tool
        return tools.call(out, self.aliases.get(block.name, block.name), block.arguments, block.id)

    def result(self, message: Message, out: Transcript) -> None:
        id = message.tool_call_id
        failed = bool(message.is_error)
        kind = out.pending_kind(id)
        if kind in (READ, EDIT) and not failed:
            return out.result(id)
        text = text_of(parse(message.content))
        status = None
        if kind == COMMAND:
            details = details_of(message)
            status = details.get("exitCode")
            if (failed or status) and (matches := [*_EXIT.finditer(text)]):
                last = matches[-1]
                status = int(last[1])
                text = text[: last.start()].removesuffix("(").rstrip() + text[last.end() :]
            elif status is None and not failed and details.get("status") in (None, "completed"):
                status = None if details.get("async") else 0
        return out.result(id, text, exit=status if isinstance(status, int) else None, failed=failed)

    def _message(self, message: Message, id: str | None, out: Transcript) -> None:
        role = message.role
        if role == "toolResult":
            self.result(message, out)
        elif role == "assistant":
            self._assistant(message, id, out)
        elif role == "user":
            out.prompt(self.typed(text_of(parse(message.content)), message, out), id)
        elif role in ("bashExecution", "pythonExecution"):  # run by the person
            if message.command:
                out.command(message.command, id)
            else:
                out.tool("python", message.code or "", id)
            out.result(id, message.output or "", exit=message.exit_code, failed=bool(message.cancelled))
        elif role in ("compactionSummary", "branchSummary"):
            out.compaction(message.summary or "", id)
        elif role not in _INJECTED_ROLES:
            out.unknown(f"message from {role}")

    def _assistant(self, message: Message, id: str | None, out: Transcript) -> None:
        out.model(message.model)
        content = parse(message.content, str | list[Block] | None)
        blocks = [Block("text", content)] if isinstance(content, str) else content or ()
        for number, block in enumerate(blocks):
            if block.type == "text":
                out.reply(block.text or "", id and f"{id}/{number}")
            elif block.type == "toolCall":
                self.call(block, out)
            elif block.type == "thinking":
                out.thinking(block.thinking or "")
        _usage(message.usage, id, out)


def details_of(message: Message) -> dict[str, Any]:
    details = parse(message.details)
    return details if isinstance(details, dict) else {}


def _link(entry: Entry) -> Link:
    is_prompt = isinstance(entry.message, Message) and entry.message.role == "user"
    return Link(entry.id or "", entry.parent_id, is_prompt)


def session_named(reference: str) -> str:
    """Return the id in a session file's path, `…/TIME_ID.jsonl`. An id stays as it is."""
    name = PureWindowsPath(reference).name.partition(".jsonl")[0]
    return name.partition("Z_")[2] or name


def _usage(usage: Usage | None, id: str | None, out: Transcript) -> None:
    if usage:
        out.usage((usage.input or 0) + (usage.cache_write or 0), usage.output, usage.cache_read, id)
