"""Kimi Code: a JSON Lines file of operations for each agent of a session. Its predecessor's files are read too."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import EDIT, READ
from peer.agents import Agent, wiring
from peer.agents.families import chat, kimi_cli
from peer.agents.kit import tools
from peer.agents.kit.hook_event import HookReply, When
from peer.agents.kit.rewinds import RewindingLines, RewindingReader, reread
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, load_optional
from peer.agents.wiring.editing import Keys

_NULL = Raw(b"null")
_INJECTED = "system-reminder", "git-context", "hook_result"
_BOOKKEEPING = frozenset(
    "metadata forked agent changeNotifier config cron environment file_history full_compaction goal interaction"
    " interruptionReminder llm mcp micro_compaction permission plan plan_mode plugin profile prompt runtime skill"
    " staleGuard subagent swarm_mode task token_counting tool_select tools tower_mode turn usage".split()
)
_CONTEXT_BOOKKEEPING = "context.undo", "context.undone", "context.clear", "context.update_token_count"


class Origin(Struct, rename="camel", gc=False):
    kind: str = "user"
    name: str | None = None
    trigger: str | None = None
    skill_name: str | None = None
    skill_args: str | None = None
    is_error: bool | None = None


class Message(Struct, rename="camel", gc=False):
    role: str = ""
    id: str | None = None
    content: Any = None
    origin: Origin | None = None
    tool_calls: list[chat.ToolCall] | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None


class Usage(Struct, rename="camel", gc=False):
    input_other: int | None = None
    output: int | None = None
    input_cache_read: int | None = None
    input_cache_creation: int | None = None


class Result(Struct, rename="camel", gc=False):
    output: Raw = _NULL  # most of it is files that were read, which need no decoding
    is_error: bool | None = None


class Part(Struct, gc=False):
    text: str | None = None
    think: str | None = None


class Event(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    part: Part | None = None
    tool_call_id: str | None = None
    name: str = ""
    args: Any = None
    result: Result | None = None
    usage: Usage | None = None


class Record(Struct, gc=False):
    """One operation. Operations use the same names for different things, so fields are decoded only when needed."""

    type: str
    time: Any = None
    message: Raw = _NULL
    event: Raw = _NULL
    summary: Any = None
    count: Any = None
    cwd: Any = None
    model: Any = None


class Member(Struct, rename="camel"):
    parent_agent_id: str | None = None


class State(Struct, rename="camel"):
    title: str | None = None
    cwd: str | None = None
    work_dir: str | None = None
    forked_from: str | None = None
    agents: dict[str, Member] | None = None
    custom: dict[str, Any] | None = None


class Listing(Struct, rename="camel"):
    session_id: str | None = None
    work_dir: str | None = None


class Reader(RewindingReader):
    rewind_marker = b'"context.undo"'

    def find_undone(self, records: Iterable[Record]) -> set[str]:
        turns: list[int] = []
        undone: set[str] = set()
        for number, record in enumerate(records):
            if record.type in ("context.clear", "context.apply_compaction"):
                turns.clear()
            elif record.type == "context.undo" and turns and isinstance(record.count, int) and record.count > 0:
                undone.update(map(str, range(turns[-record.count :][0], number)))
                del turns[-record.count :]
            elif record.type == "context.append_message" and _starts_turn(record):
                turns.append(number)
        return undone

    def read_record(self, record: Record, undone: set[str], out: Transcript) -> None:
        if not out.session_id:
            _start_session(out)
        out.is_rewound = str(self.number) in undone
        kind = record.type
        out.time = milliseconds(record.time) or out.time
        if kind == "context.append_loop_event":
            _event(parse(record.event, Event), out)
        elif kind == "context.append_message":
            _message(parse(record.message, Message), out)
        elif kind == "context.apply_compaction":
            out.compaction(text_of(record.summary))
        elif kind in ("usage.record", "llm.request"):
            model = text_of(record.model)
            if not model.startswith("__"):  # an alias for a model set by a variable
                out.model(model)
        elif kind == "config.update":
            out.place(text_of(record.cwd))
        elif kind.partition(".")[0] not in _BOOKKEEPING and kind not in _CONTEXT_BOOKKEEPING:
            out.unknown(kind)

    def flush(self, out: Transcript) -> None:
        if out.session_id and _folder_and_agent(out.path)[1] == "main":
            title = _state(out.path).title
            if title != "New Session":
                out.title(title)


def _folder_and_agent(wire: Path) -> tuple[Path, str]:
    """Return the session's folder and the agent's name. A file that was copied out stands for a whole session."""
    return (wire.parents[2], wire.parent.name) if wire.parent.parent.name == "agents" else (wire.parent, "main")


def _state_files(wire: Path) -> list[Path]:
    return [_folder_and_agent(wire)[0] / "state.json"]


def _state(wire: Path) -> State:
    return load_optional(_state_files(wire)[0], State) or State()


def _start_session(out: Transcript) -> None:
    folder, agent = _folder_and_agent(out.path)
    session = folder.name
    state = _state(out.path)

    def session_of(agent: str | None) -> str:
        return session if agent in (None, "main") else f"{session}.{agent}"

    out.session(session_of(agent))
    out.place(state.cwd or state.work_dir or _listed_folder(out.store, session))
    imported = text_of((state.custom or {}).get("kimi_cli_session_id"))
    if agent != "main":
        out.parent(session_of((state.agents or {}).get(agent, Member()).parent_agent_id), "subagent")
    elif origin := state.forked_from or imported:
        out.parent(origin, "fork" if state.forked_from else "continuation")
        out.repeats(origin)


def _listed_folder(store: Path, session: str) -> str | None:
    index = store / "session_index.jsonl"
    listings: Iterable[Listing] = reread(index, Listing) if index.is_file() else ()
    return next((listing.work_dir for listing in listings if listing.session_id == session), None)


def _starts_turn(record: Record) -> bool:
    message = parse(record.message)
    origin = tools.fields_of(tools.fields_of(message).get("origin"))
    typed = origin.get("kind", "user") == "user" or origin.get("trigger") == "user-slash"
    return typed and tools.fields_of(message).get("role") == "user"


def _event(event: Event, out: Transcript) -> None:
    if event.type == "tool.call":
        tools.call(out, event.name, event.args, event.tool_call_id)
    elif event.type == "tool.result" and (result := event.result):
        unneeded = out.pending_kind(event.tool_call_id) in (READ, EDIT) and not result.is_error
        text = "" if unneeded else text_of(parse(result.output))
        kimi_cli.result(out, event.tool_call_id, text, failed=bool(result.is_error))
    elif event.type == "content.part" and (part := event.part):
        out.thinking(part.think or "")
        out.reply(part.text or "", event.uuid)
    elif event.type == "step.end" and (usage := event.usage):
        uncached = (usage.input_other or 0) + (usage.input_cache_creation or 0)
        out.usage(uncached, usage.output, usage.input_cache_read, event.uuid)
    elif not event.type.startswith("step."):
        out.unknown(event.type)


def _message(message: Message, out: Transcript) -> None:
    text = text_of(message.content)
    origin = message.origin or Origin()
    if message.role == "tool":
        kimi_cli.result(out, message.tool_call_id, text, failed=bool(message.is_error))
    elif message.role == "assistant" and origin.kind != "hook_result":
        out.reply(text)
        for call in message.tool_calls or ():
            chat.call(out, call)
    elif message.role != "user":
        return
    elif origin.kind == "user" or (origin.kind, origin.name) == ("system_trigger", "subagent"):
        out.prompt(split_tags(text, _INJECTED)[0], message.id)
    elif origin.trigger == "user-slash" and origin.skill_name:
        out.prompt(f"/skill:{origin.skill_name} {origin.skill_args or ''}", message.id)
    elif origin.kind == "shell_command":  # run by the person
        elements = split_tags(text, ("bash-input", "bash-stdout", "bash-stderr"))[1]
        if "bash-input" in elements:
            out.command(html.unescape(elements["bash-input"]).strip())
        else:
            out.result(None, html.unescape(text_of(list(elements.values()))), failed=bool(origin.is_error))


@dataclass(frozen=True)
class _Hook(wiring.Item):
    """One event's hook. Kimi Code keeps all hooks in one list, so Peer's are told apart by their event."""

    def _own_members(self, members: Any, keys: Keys, value: object) -> list[Keys]:
        own = super()._own_members(members, keys, value)
        return [
            key_path for key_path in own if tools.fields_of(members[key_path[-1]]).get("event") == self.value["event"]
        ]


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload:
    error = payload.get("error")
    error = error.get("message") if isinstance(error, dict) else error
    return {**payload, "prompt": text_of(payload.get("prompt")), "error": error}


def _format_reply(answer: HookReply) -> object:
    if answer.refusal:
        return wiring.claude_reply(answer)
    if answer.event == "PostToolUse":
        return {"hookSpecificOutput": {"appendToolOutput": answer.context}}
    return answer.context


_EVENTS = wiring.CLAUDE_EVENTS | {"PostCompact": When.AFTER_COMPACTION}

WIRING = wiring.Wiring(
    home=("$KIMI_CODE_HOME", "~/.kimi-code"),
    programs=("kimi",),
    parts=(
        wiring.mcp("mcp.json"),
        *(
            _Hook(wiring.Role.HOOKS, "config.toml", ("hooks",), {"event": event, "command": "{hook}", "timeout": 10})
            for event in _EVENTS
        ),
        wiring.SHARED_SKILL,
    ),
    dialect=wiring.Dialect(
        _EVENTS, context_events=("UserPromptSubmit", "PostToolUse"), reply=_format_reply, prepare=_prepare_payload
    ),
    start=("kimi", "--prompt", "{prompt}"),
    resume=("kimi", "--session", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="kimi",
    title="Kimi Code",
    stores=("~/.kimi-code", "$KIMI_CODE_HOME", "~/.kimi", "$KIMI_SHARE_DIR"),
    formats=(
        RewindingLines("sessions/*/*/agents/*/wire.jsonl", Record, Reader, companions=_state_files, shared_depth=2),
        WholeFile("sessions/*/*/wire.jsonl", kimi_cli.read_wire, shared_depth=2),
        WholeFile("sessions/*/*/subagents/*/wire.jsonl", kimi_cli.read_wire, shared_depth=2),
        WholeFile("sessions/*/*/context.jsonl", kimi_cli.read_context, shared_depth=2),
        WholeFile("sessions/*/*-????????????.jsonl", kimi_cli.read_context),
    ),
    wiring=WIRING,
)
