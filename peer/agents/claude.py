"""Claude Code: one JSON Lines file for each session and each subagent."""

import re
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents import wiring
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.copies import Copy, Written, as_lines, dashed, iso
from peer.agents.kit.lines import LineReader, Lines
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, peel, text_of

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
_SIDECHAINS = 32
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
    parent_uuid: str | None = None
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


class Reader(LineReader):
    session: str = ""
    sidechains: dict[str, str] = {}  # the last record of each subagent that is written into its parent's file
    request: str | None = None
    request_output: int = 0
    named: bool = False  # by the person, which outranks a generated title

    def __post_init__(self) -> None:
        # A summary may describe another file's conversation; it is a title only if its leaf is in this one.
        vars(self).update(summaries={}, leaves=set())

    def feed(self, record: Record, out: Transcript) -> None:
        kind = record.type
        vars(self)["leaves"].add(record.uuid)
        if kind == "assistant" or kind == "user":
            if not isinstance(record.message, Message):
                raise TypeError
            self._enter(record, out)
            content = record.message.content
            blocks = [Block("text", part) if isinstance(part, str) else part for part in _listed(content)]
            if kind == "user":
                self._user(record, blocks, out)
            else:
                self._assistant(record, record.message, blocks, out)
        elif kind == "attachment":
            queued = record.attachment
            if queued and queued.type == "queued_command" and queued.command_mode in (None, "prompt"):
                self._enter(record, out)
                if not queued.is_meta and _is_person(queued.origin):
                    out.prompt(peel(text_of(queued.prompt), _TAGS)[0], record.uuid)
        elif kind in ("custom-title", "ai-title"):
            if record.custom_title or not self.named:
                self.named = bool(record.custom_title)
                out.session(self._own_session(record, out))
                out.title(record.custom_title or record.ai_title)
        elif kind == "summary":
            vars(self)["summaries"][record.leaf_uuid or ""] = text_of(record.summary)
        elif kind not in _BOOKKEEPING and not kind.startswith(("api-request", "file-history")):
            out.unknown(kind)

    def pause(self, out: Transcript) -> None:
        summaries, leaves = vars(self)["summaries"], vars(self)["leaves"]
        if self.session and not self.named and (own := [text for leaf, text in summaries.items() if leaf in leaves]):
            out.session(self.session)
            out.title(own[-1])
        self.__post_init__()

    def _own_session(self, record: Record, out: Transcript) -> str:
        """The file's name is what resumes a session. Its records may carry the id of the one that it came from."""
        if not self.session:
            name = out.path.stem
            named = name.startswith("agent-") or _UUID.fullmatch(name) or not record.session_id
            self.session = name.removeprefix("agent-") if named else str(record.session_id)
        return self.session

    def _enter(self, record: Record, out: Transcript) -> None:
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
        if (usage := message.usage) and (
            not message.id or message.id != self.request or (usage.output_tokens or 0) > self.request_output
        ):
            self.request, self.request_output = message.id, min(max(usage.output_tokens or 0, 0), 1 << 40)
            fresh = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            out.usage(fresh, usage.output_tokens, usage.cache_read_input_tokens, message.id)

    def _user(self, record: Record, blocks: list[Block], out: Transcript) -> None:
        typed = []
        for block in blocks:
            if block.type == "tool_result":
                _result(block, out)
            elif block.type == "text" and block.text:
                if record.is_compact_summary or block.text.startswith(_SUMMARY):
                    out.compaction(block.text, record.uuid)
                elif not record.is_meta:
                    typed.append(_typed(block.text, record, out))
        if typed and record.prompt_source != "system" and (record.is_sidechain or _is_person(record.origin)):
            out.prompt("\n".join(filter(None, typed)), record.uuid)


def _listed(content: str | list[Block | str]) -> list[Block | str]:
    return [content] if isinstance(content, str) else content


def _is_person(origin: Origin | str | None) -> bool:
    return (origin.kind if isinstance(origin, Origin) else origin) not in _OTHER_SPEAKERS


def _typed(text: str, record: Record, out: Transcript) -> str:
    """Return the person's own words. A `!` command is recorded on the way."""
    rest, held = peel(text, _TAGS)
    if "bash-input" in held:
        out.command(held["bash-input"], record.uuid)
    elif ("bash-stdout" in held or "bash-stderr" in held) and out.awaited(record.parent_uuid):
        out.result(record.parent_uuid, text_of([held.get("bash-stdout"), held.get("bash-stderr")]))
    elif "command-name" in held and (held.get("command-args", "").strip() or text.startswith("<command-message>")):
        return f"{held['command-name']} {held.get('command-args', '')}\n{rest}".strip()
    return "" if rest.startswith(_NOT_TYPED) else rest


def _result(block: Block, out: Transcript) -> None:
    kind, failed = out.awaited(block.tool_use_id), bool(block.is_error)
    if kind in (READ, EDIT) and not failed:
        return out.result(block.tool_use_id)
    text = peel(text_of(parse(block.content)), ("system-reminder",))[0]
    status = None
    if failed and (found := _EXIT.match(text)):
        status, text = int(found[1]), text[found.end() :]
    elif failed:
        text = text.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    elif kind == COMMAND and not text.startswith("Command running in background"):
        status = 0
    return out.result(block.tool_use_id, text, exit=status, failed=failed)


def _written(copy: Copy) -> Written | None:
    if len(folder := dashed(copy.cwd)) > _LONGEST_FOLDER:
        return None
    common = {"sessionId": copy.session, "cwd": copy.cwd, "isSidechain": False}
    records: list[object] = []
    for one in copy.messages():
        role = "user" if one.is_user else "assistant"
        message = {"role": role, "content": one.text if one.is_user else [{"type": "text", "text": one.text}]}
        linked = {"uuid": one.id, "parentUuid": one.parent, "timestamp": iso(one.time)}
        records.append({"type": role, **linked, **common, "message": message})
    records.append({"type": "custom-title", "customTitle": copy.title, "sessionId": copy.session})
    return Written(copy.session, {copy.home / "projects" / folder / f"{copy.session}.jsonl": as_lines(records)})


def _own_payload(payload: wiring.Payload) -> wiring.Payload | None:
    """Cursor, Grok and VS Code run Claude Code's hooks too, and have their own."""
    return None if payload.keys() & {"cursor_version", "hookEventName", "sessionId"} else payload


def _hooks_off(home: Path, project: Path | None) -> str:
    off = wiring.setting(home / "settings.json", "disableAllHooks")
    return f"Remove `disableAllHooks` from {home / 'settings.json'}." if off else ""


def _wired(settings: str, *server: str) -> tuple[wiring.Part, ...]:
    """Without the permissions, every search would ask first, and fail where nobody can be asked."""
    reads = "mcp__peer__recall", "mcp__peer__show"
    return (
        wiring.mcp(("$CLAUDE_CONFIG_DIR/.claude.json", "~/.claude.json"), (*server, "mcpServers", "peer")),
        *(wiring.Item(wiring.Role.MCP, settings, ("permissions", "allow"), name, mark=name) for name in reads),
        *wiring.command_hooks(settings, wiring.CLAUDE_EVENTS),
    )


WIRING = wiring.Wiring(
    home=("$CLAUDE_CONFIG_DIR", "~/.claude"),
    programs=("claude",),
    parts=(*_wired("settings.json"), wiring.skill(), wiring.slash_command("commands/recall.md")),
    project_parts=(
        *_wired(".claude/settings.local.json", "projects", "{project}"),
        wiring.skill(".claude/skills/peer/SKILL.md"),
        wiring.slash_command(".claude/commands/recall.md"),
    ),
    dialect=wiring.Dialect(
        wiring.CLAUDE_EVENTS,
        speaks=("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"),
        prepare=_own_payload,
    ),
    start=("claude", "{prompt}"),
    resume=("claude", "--resume", "{id}"),
    write=_written,
    held_back=_hooks_off,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="claude",
    title="Claude Code",
    stores=("~/.claude", "~/.config/claude", "$CLAUDE_CONFIG_DIR"),
    sources=(
        Lines("projects/*/*.jsonl", Record, Reader),
        Lines("projects/*/*/subagents/**/agent-*.jsonl", Record, Reader, shared_depth=2),
    ),
    wiring=WIRING,
)
