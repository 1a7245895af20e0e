"""Claude Code: one JSON Lines file for each session and each subagent."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.lines import Lines
from peer.agents.kit.rewinds import BranchingReader, Link, reread
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession, iso_time, json_lines, project_folder_name
from peer.agents.kit.values import milliseconds, parse, split_tags, text_of

_NULL = Raw(b"null")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\n?")
_TAGS = frozenset(
    [
        "system-reminder",
        "command-name",
        "command-message",
        "command-args",
        "command-contents",
        "local-command-caveat",
        "local-command-stdout",
        "local-command-stderr",
        "task-notification",
        "bash-notification",
        "ide_opened_file",
        "ide_selection",
        "ide_diagnostics",
        "bash-input",
        "bash-stdout",
        "bash-stderr",
        "user-prompt-submit-hook",
        "session-start-hook",
        "teammate-message",
    ]
)
_NOT_TYPED = "Caveat: The messages below", "[Request interrupted", "Stop hook feedback:"
# The line of advice that follows such an element is Claude Code's too.
_NOTIFICATIONS = "<task-notification>", "<bash-notification>", "<agent-notification>"
_SUMMARY = "This session is being continued from a previous conversation"
_OTHER_SPEAKERS = frozenset(
    ["task-notification", "coordinator", "peer", "teammate", "agent", "channel", "system", "hook", "cron"]
)
_BOOKKEEPING = frozenset(
    [
        "system",
        "progress",
        "queue-operation",
        "last-prompt",
        "mode",
        "permission-mode",
        "bridge-session",
        "agent-name",
        "agent-color",
        "agent-setting",
        "tag",
        "frame-link",
        "pr-link",
        "started",
        "result",
        "relocated",
        "worktree-state",
        "atis-latch",
        "tools-used",
        "call-started",
        "cost-state",
        "attribution-snapshot",
        "content-replacement",
    ]
)
_SIDECHAINS = 32  # how many inline subagents are followed at once
_LONGEST_FOLDER = 200  # a longer name ends in a hash of Claude Code's own


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str = ""
    input: Any = None
    tool_use_id: str | None = None
    content: Raw = _NULL  # most of it is files that were read, which need no decoding
    is_error: bool | None = None


class Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class Message(Struct, gc=False):
    content: str | list[Block | str]
    id: str | None = None
    model: str | None = None
    usage: Usage | None = None


class Origin(Struct, gc=False):
    kind: str = ""


class Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None
    origin: Origin | None = None
    is_meta: bool | None = None


class Record(Struct, rename="camel", gc=False):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = ""  # null in the first record
    session_id: str | None = None
    request_session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    message: Message | str | None = None
    attachment: Attachment | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    prompt_source: str | None = None
    origin: Origin | str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None
    leaf_uuid: str | None = None


class Reader(BranchingReader):
    session: str = ""
    sidechains: dict[str, str] = {}  # the ids of subagents written into their parent's file, by their last record
    request: str | None = None  # the last model request whose usage was recorded
    request_output: int = 0  # its output tokens so far
    named: bool = False  # whether the person gave a title, which outranks a generated one

    def __post_init__(self) -> None:
        # A summary may describe another file's conversation; it is a title only if its leaf is in this one.
        vars(self).update(summaries={}, leaves=set())

    def links(self, path: Path) -> Iterator[Link]:
        return (_link(record) for record in reread(path, Record) if record.uuid and not record.is_sidechain)

    def feed(self, record: Record, out: Transcript) -> None:
        kind = record.type
        vars(self)["leaves"].add(record.uuid)
        if not record.uuid or record.is_sidechain:
            out.is_rewound = False
        elif kind in ("assistant", "progress") or _is_result(record):  # these fork within a turn all the time
            self.pass_over(record.uuid, out)
        else:
            self.follow(_link(record), out)
        if kind == "assistant" or kind == "user":
            if not isinstance(record.message, Message):
                raise TypeError
            self._enter_session(record, out)
            content = record.message.content
            parts = [content] if isinstance(content, str) else content
            blocks = [Block("text", part) if isinstance(part, str) else part for part in parts]
            if kind == "user":
                self._user(record, blocks, out)
            else:
                self._assistant(record, record.message, blocks, out)
        elif kind == "attachment":
            queued = record.attachment
            if queued and queued.type == "queued_command" and queued.command_mode in (None, "prompt"):
                self._enter_session(record, out)
                if not queued.is_meta and _is_person(queued.origin):
                    out.prompt(split_tags(text_of(queued.prompt), _TAGS)[0], record.uuid)
        elif kind in ("custom-title", "ai-title"):
            if record.custom_title or not self.named:
                self.named = bool(record.custom_title)
                out.session(self._own_session(record, out))
                out.title(record.custom_title or record.ai_title)
        elif kind == "summary":
            vars(self)["summaries"][record.leaf_uuid or ""] = text_of(record.summary)
        elif kind not in _BOOKKEEPING and not kind.startswith(("api-request", "file-history")):
            out.unknown(kind)

    def flush(self, out: Transcript) -> None:
        summaries, leaves = vars(self)["summaries"], vars(self)["leaves"]
        titles = [text for leaf, text in summaries.items() if leaf in leaves]
        if self.session and not self.named and titles:
            out.session(self.session)
            out.title(titles[-1])
        self.__post_init__()

    def _own_session(self, record: Record, out: Transcript) -> str:
        """Return the id of the file's session.

        The file's name is preferred, since Claude Code resumes by it, and the records may carry an earlier session's
        id.
        """
        if not self.session:
            name = out.path.stem
            name_is_id = name.startswith("agent-") or _UUID.fullmatch(name) or not record.session_id
            self.session = name.removeprefix("agent-") if name_is_id else str(record.session_id)
        return self.session

    def _enter_session(self, record: Record, out: Transcript) -> None:
        """Set the session, parent, folder and time for a record's events."""
        session = self._own_session(record, out)
        if record.is_sidechain and record.session_id == session:
            inline = self.sidechains.pop(record.parent_uuid or "", None) or record.agent_id or record.uuid or session
            self.sidechains = dict([*self.sidechains.items(), (record.uuid or "", inline)][-_SIDECHAINS:])
            session = inline
        out.session(session)
        if record.session_id == f"agent-{session}":  # then only its folder names the parent
            out.parent(out.path.parent.parent.name if out.path.parent.name == "subagents" else None, "subagent")
        elif record.session_id != session:
            out.parent(record.session_id, "subagent" if record.is_sidechain else "continuation")
        elif record.request_session_id:
            out.parent(record.request_session_id, "fork")
        out.place(record.cwd, record.git_branch)
        out.time = milliseconds(record.timestamp) or out.time

    def _assistant(self, record: Record, message: Message, blocks: list[Block], out: Transcript) -> None:
        if message.model == "<synthetic>":  # the client's own notices
            return
        out.model(message.model)
        for number, block in enumerate(blocks):
            if block.type == "text":
                out.reply(block.text or "", record.uuid and f"{record.uuid}/{number}")
            elif block.type == "tool_use":
                tools.call(out, block.name, block.input, block.id)
            elif block.type == "thinking":
                out.thinking(block.thinking or "")
        # Every block of a reply repeats its usage, which grows.
        usage = message.usage
        if usage and (not message.id or message.id != self.request or (usage.output_tokens or 0) > self.request_output):
            self.request = message.id
            self.request_output = min(max(usage.output_tokens or 0, 0), 1 << 40)
            uncached = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            out.usage(uncached, usage.output_tokens, usage.cache_read_input_tokens, message.id)

    def _user(self, record: Record, blocks: list[Block], out: Transcript) -> None:
        typed = []
        for block in blocks:
            if block.type == "tool_result":
                _result(block, out)
            elif block.type == "text" and block.text:
                if record.is_compact_summary or block.text.startswith(_SUMMARY):
                    out.compaction(block.text, record.uuid)
                elif not record.is_meta:
                    typed.append(_typed_text(block.text, record, out))
        if typed and record.prompt_source != "system" and (record.is_sidechain or _is_person(record.origin)):
            out.prompt("\n".join(filter(None, typed)), record.uuid)


def _is_result(record: Record) -> bool:
    content = record.message.content if isinstance(record.message, Message) else ""
    return isinstance(content, list) and any(isinstance(block, Block) and block.tool_use_id for block in content)


def _link(record: Record) -> Link:
    if record.type != "user" or not isinstance(record.message, Message) or _is_result(record):
        # A compaction's boundary has no parent, but goes on with the same conversation.
        return Link(record.uuid or "", record.parent_uuid or "", is_prompt=False)
    content = record.message.content
    blocks = [content] if isinstance(content, str) else content
    text = "".join(block if isinstance(block, str) else block.text or "" for block in blocks)
    rest, elements = _split_additions(text)
    is_typed = (rest.strip() and not rest.startswith((*_NOT_TYPED, _SUMMARY))) or "bash-input" in elements
    is_prompt = bool(is_typed or text.startswith("<command-message>") or elements.get("command-args", "").strip())
    is_added = record.is_meta or record.is_compact_summary or not _is_person(record.origin)
    return Link(record.uuid or "", record.parent_uuid, is_prompt and not is_added)


def _split_additions(text: str) -> tuple[str, dict[str, str]]:
    return ("", {}) if text.startswith(_NOTIFICATIONS) else split_tags(text, _TAGS)


def _is_person(origin: Origin | str | None) -> bool:
    return (origin.kind if isinstance(origin, Origin) else origin) not in _OTHER_SPEAKERS


def _typed_text(text: str, record: Record, out: Transcript) -> str:
    """Return what the person typed, without Claude Code's additions. If it was a `!` command, record that."""
    rest, elements = _split_additions(text)
    if "bash-input" in elements:
        out.command(elements["bash-input"], record.uuid)
    elif ("bash-stdout" in elements or "bash-stderr" in elements) and out.pending_kind(record.parent_uuid):
        out.result(record.parent_uuid, text_of([elements.get("bash-stdout"), elements.get("bash-stderr")]))
    elif "command-name" in elements and (
        elements.get("command-args", "").strip() or text.startswith("<command-message>")
    ):
        return f"{elements['command-name']} {elements.get('command-args', '')}\n{rest}".strip()
    return "" if rest.startswith(_NOT_TYPED) else rest


def _result(block: Block, out: Transcript) -> None:
    kind = out.pending_kind(block.tool_use_id)
    failed = bool(block.is_error)
    if kind in (READ, EDIT) and not failed:
        return out.result(block.tool_use_id)
    text = split_tags(text_of(parse(block.content)), ("system-reminder",))[0]
    status = None
    if failed and (match := _EXIT.match(text)):
        status = int(match[1])
        text = text[match.end() :]
    elif failed:
        text = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    elif kind == COMMAND and not text.startswith("Command running in background"):
        status = 0
    return out.result(block.tool_use_id, text, exit=status, failed=failed)


def _write_session(copy: SessionCopy) -> WrittenSession | None:
    folder = project_folder_name(copy.cwd)
    if len(folder) > _LONGEST_FOLDER:
        return None
    common = {"sessionId": copy.session, "cwd": copy.cwd, "isSidechain": False}
    records: list[object] = []
    for copied in copy.messages():
        role = "user" if copied.is_user else "assistant"
        message = {"role": role, "content": copied.text if copied.is_user else [{"type": "text", "text": copied.text}]}
        links = {"uuid": copied.id, "parentUuid": copied.parent, "timestamp": iso_time(copied.time)}
        records.append({"type": role, **links, **common, "message": message})
    records.append({"type": "custom-title", "customTitle": copy.title, "sessionId": copy.session})
    return WrittenSession(
        copy.session, {copy.home / "projects" / folder / f"{copy.session}.jsonl": json_lines(records)}
    )


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload | None:
    """Ignore payloads from Cursor, Grok and VS Code, which run Claude Code's hooks as well as their own."""
    return None if payload.keys() & {"cursor_version", "hookEventName", "sessionId"} else payload


def _hooks_off(home: Path, project: Path | None) -> str:
    off = wiring.setting(home / "settings.json", "disableAllHooks")
    return f"Remove `disableAllHooks` from {home / 'settings.json'}." if off else ""


def _wiring_parts(settings: str, *server: str) -> tuple[wiring.Part, ...]:
    """Return the server, its permissions and the hooks.

    Without the permissions, every search would ask first, and fail where nobody can be asked.
    """
    reads = "mcp__peer__recall", "mcp__peer__show"
    return (
        wiring.mcp(("$CLAUDE_CONFIG_DIR/.claude.json", "~/.claude.json"), (*server, "mcpServers", "peer")),
        *(wiring.Item(wiring.Role.MCP, settings, ("permissions", "allow"), name, mark=name) for name in reads),
        *wiring.command_hooks(settings, wiring.CLAUDE_EVENTS),
    )


WIRING = wiring.Wiring(
    home=("$CLAUDE_CONFIG_DIR", "~/.claude"),
    instructions=(
        "CLAUDE.md .claude/CLAUDE.md CLAUDE.local.md|AGENTS.md .claude/AGENTS.md",
        ".claude/rules/**/*.md",
        "~/.claude/CLAUDE.md",
        "~/.claude/rules/**/*.md",
    ),
    chooses_instructions_once=True,
    follows_imports=True,
    programs=("claude",),
    parts=(*_wiring_parts("settings.json"), wiring.skill(), wiring.slash_command("commands/recall.md")),
    project_parts=(
        *_wiring_parts(".claude/settings.local.json", "projects", "{project}"),
        wiring.skill(".claude/skills/peer/SKILL.md"),
        wiring.slash_command(".claude/commands/recall.md"),
    ),
    dialect=wiring.Dialect(
        wiring.CLAUDE_EVENTS,
        context_events=("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
        prepare=_prepare_payload,
    ),
    start=("claude", "{prompt}"),
    mention='@"{}"'.format,
    resume=("claude", "--resume", "{id}"),
    write=_write_session,
    hooks_blocked=_hooks_off,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="claude",
    title="Claude Code",
    stores=("~/.claude", "~/.config/claude", "$CLAUDE_CONFIG_DIR"),
    formats=(
        Lines("projects/*/*.jsonl", Record, Reader),
        Lines("projects/*/*/subagents/**/agent-*.jsonl", Record, Reader, shared_depth=2),
    ),
    wiring=WIRING,
)
