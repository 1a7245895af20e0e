"""Kimi Code: a JSON Lines file of operations for each agent of a session. Its predecessor's files are read too."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import EDIT, READ
from peer.agents import wiring
from peer.agents.families import chat, kimi_cli
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.documents import Document, load_optional
from peer.agents.kit.rewinds import RewindingLines, RewindingReader, reread
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, peel, text_of
from peer.agents.wiring.documents import Keys
from peer.hooks.moment import Answer, When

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
    """Other operations use the same names for other things, so each field is decoded where it is meant."""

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


class Listed(Struct, rename="camel"):
    session_id: str | None = None
    work_dir: str | None = None


class Reader(RewindingReader):
    mark = b'"context.undo"'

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

    def take(self, record: Record, undone: set[str], out: Transcript) -> None:
        if not out.session_id:
            _begin(out)
        if undone and str(self.number) in undone:
            return
        kind = record.type
        out.time = milliseconds(record.time) or out.time
        if kind == "context.append_loop_event":
            _event(parse(record.event, Event), out)
        elif kind == "context.append_message":
            _message(parse(record.message, Message), out)
        elif kind == "context.apply_compaction":
            out.compaction(text_of(record.summary))
        elif kind in ("usage.record", "llm.request"):
            if not (model := text_of(record.model)).startswith("__"):  # an alias for a model set by a variable
                out.model(model)
        elif kind == "config.update":
            out.place(text_of(record.cwd))
        elif kind.partition(".")[0] not in _BOOKKEEPING and kind not in _CONTEXT_BOOKKEEPING:
            out.unknown(kind)

    def pause(self, out: Transcript) -> None:
        if out.session_id and _located(out.path)[1] == "main" and (title := _state(out.path).title) != "New Session":
            out.title(title)


def _located(wire: Path) -> tuple[Path, str]:
    """Return the session's folder and the agent's name. A file that was copied out stands for a whole session."""
    return (wire.parents[2], wire.parent.name) if wire.parent.parent.name == "agents" else (wire.parent, "main")


def _state_files(wire: Path) -> list[Path]:
    return [_located(wire)[0] / "state.json"]


def _state(wire: Path) -> State:
    return load_optional(_state_files(wire)[0], State) or State()


def _begin(out: Transcript) -> None:
    folder, agent = _located(out.path)
    session, state = folder.name, _state(out.path)

    def named(agent: str | None) -> str:
        return session if agent in (None, "main") else f"{session}.{agent}"

    out.session(named(agent))
    out.place(state.cwd or state.work_dir or _listed_folder(out.store, session))
    imported = text_of((state.custom or {}).get("kimi_cli_session_id"))
    if agent != "main":
        out.parent(named((state.agents or {}).get(agent, Member()).parent_agent_id), "subagent")
    elif origin := state.forked_from or imported:
        out.parent(origin, "fork" if state.forked_from else "continuation")
        out.copies(origin)


def _listed_folder(store: Path, session: str) -> str | None:
    index = store / "session_index.jsonl"
    listed: Iterable[Listed] = reread(index, Listed) if index.is_file() else ()
    return next((one.work_dir for one in listed if one.session_id == session), None)


def _starts_turn(record: Record) -> bool:
    message = parse(record.message)
    origin = tools.fields_of(tools.fields_of(message).get("origin"))
    typed = origin.get("kind", "user") == "user" or origin.get("trigger") == "user-slash"
    return typed and tools.fields_of(message).get("role") == "user"


def _event(event: Event, out: Transcript) -> None:
    if event.type == "tool.call":
        tools.call(out, event.name, event.args, event.tool_call_id)
    elif event.type == "tool.result" and (result := event.result):
        unneeded = out.awaited(event.tool_call_id) in (READ, EDIT) and not result.is_error
        text = "" if unneeded else text_of(parse(result.output))
        kimi_cli.result(out, event.tool_call_id, text, failed=bool(result.is_error))
    elif event.type == "content.part" and (part := event.part):
        out.thinking(part.think or "")
        out.reply(part.text or "", event.uuid)
    elif event.type == "step.end" and (used := event.usage):
        fresh = (used.input_other or 0) + (used.input_cache_creation or 0)
        out.usage(fresh, used.output, used.input_cache_read, event.uuid)
    elif not event.type.startswith("step."):
        out.unknown(event.type)


def _message(message: Message, out: Transcript) -> None:
    text, origin = text_of(message.content), message.origin or Origin()
    if message.role == "tool":
        kimi_cli.result(out, message.tool_call_id, text, failed=bool(message.is_error))
    elif message.role == "assistant" and origin.kind != "hook_result":
        out.reply(text)
        for call in message.tool_calls or ():
            chat.call(out, call)
    elif message.role != "user":
        return
    elif origin.kind == "user" or (origin.kind, origin.name) == ("system_trigger", "subagent"):
        out.prompt(peel(text, _INJECTED)[0], message.id)
    elif origin.trigger == "user-slash" and origin.skill_name:
        out.prompt(f"/skill:{origin.skill_name} {origin.skill_args or ''}", message.id)
    elif origin.kind == "shell_command":  # run by the person
        held = peel(text, ("bash-input", "bash-stdout", "bash-stderr"))[1]
        if "bash-input" in held:
            out.command(html.unescape(held["bash-input"]).strip())
        else:
            out.result(None, html.unescape(text_of(list(held.values()))), failed=bool(origin.is_error))


@dataclass(frozen=True)
class _Hook(wiring.Item):
    """The hooks of all events are in one list, so Peer has several there."""

    def _own(self, members: Any, keys: Keys, value: object) -> list[Keys]:
        own = super()._own(members, keys, value)
        return [place for place in own if tools.fields_of(members[place[-1]]).get("event") == self.value["event"]]


def _prepared(payload: wiring.Payload) -> wiring.Payload:
    error = payload.get("error")
    error = error.get("message") if isinstance(error, dict) else error
    return {**payload, "prompt": text_of(payload.get("prompt")), "error": error}


def _reply(answer: Answer) -> object:
    if answer.refusal:
        return wiring.claude_reply(answer)
    return (
        {"hookSpecificOutput": {"appendToolOutput": answer.context}}
        if answer.event == "PostToolUse"
        else answer.context
    )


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
    dialect=wiring.Dialect(_EVENTS, speaks=("UserPromptSubmit", "PostToolUse"), reply=_reply, prepare=_prepared),
    start=("kimi", "--prompt", "{prompt}"),
    resume=("kimi", "--session", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="kimi",
    title="Kimi Code",
    stores=("~/.kimi-code", "$KIMI_CODE_HOME", "~/.kimi", "$KIMI_SHARE_DIR"),
    sources=(
        RewindingLines("sessions/*/*/agents/*/wire.jsonl", Record, Reader, companions=_state_files, shared_depth=2),
        Document("sessions/*/*/wire.jsonl", kimi_cli.read_wire, shared_depth=2),
        Document("sessions/*/*/subagents/*/wire.jsonl", kimi_cli.read_wire, shared_depth=2),
        Document("sessions/*/*/context.jsonl", kimi_cli.read_context, shared_depth=2),
        Document("sessions/*/*-????????????.jsonl", kimi_cli.read_context),
    ),
    wiring=WIRING,
)
