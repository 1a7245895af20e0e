"""Grok Build: a folder for each session, with a stream of updates in the Agent Client Protocol."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Raw, Struct, field

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents import Agent, wiring
from peer.agents.families import chat
from peer.agents.kit import tools
from peer.agents.kit.hook_event import When
from peer.agents.kit.lines import records
from peer.agents.kit.rewinds import RewindingLines, RewindingReader, reread
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, parse, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, load_optional

_NULL = Raw(b"null")
_USER, _AGENT = "user_message_chunk", "agent_message_chunk"
_EXIT = re.compile(r"exit: (-?\d{1,10})[^\n]*\n?")
_KINDS = {"execute": "shell", "read": "read", "edit": "edit"}
_PROTOCOL_NOTICES = "agent_thought_chunk plan available_commands_update current_mode_update config_option_update"
_OWN_PROTOCOL = "_x.ai/session/update"  # notices for the screen, of which every version has more
_INJECTED = "user_info", "git_status", "rules", "project_layout", "system-reminder", "user_query"


class Tool(Struct, gc=False):
    name: str | None = None


class Meta(Struct, rename="camel", gc=False):
    agent_timestamp_ms: float | None = None
    prompt_id: str | None = None
    prompt_index: int | None = None
    host_turn: bool | None = None
    hide_from_scrollback: bool | None = None
    display_text: str | None = None
    model_id: str | None = None
    bash_command: Any = field(default=None, name="bash_command")
    tool: Tool | None = field(default=None, name="x.ai/tool")


class Text(Struct, gc=False):
    text: str = ""
    meta: Meta | None = field(default=None, name="_meta")


class Output(Struct, gc=False):
    type: str = ""
    exit_code: Any = None
    output_for_prompt: Any = None


class Update(Struct, rename="camel", gc=False):
    session_update: str
    meta: Meta | None = field(default=None, name="_meta")
    content: Raw = _NULL
    tool_call_id: str | None = None
    title: Any = None
    kind: Any = None
    status: Any = None
    raw_input: Raw = _NULL
    raw_output: Raw = _NULL  # repeats the content, with a command's output as a list of numbers
    usage: Any = None
    target: int | None = field(default=None, name="target_prompt_index")
    summary: str | None = field(default=None, name="summary_preview")


class Notification(Struct, gc=False):
    update: Update | None = None
    meta: Meta | None = field(default=None, name="_meta")


class Record(Notification, gc=False):
    """A line of `updates.jsonl`. The first versions wrote the notification directly, not under `params`."""

    timestamp: float | str | None = None
    method: str | None = None
    params: Notification | None = None


class Info(Struct):
    id: str | None = None
    cwd: str | None = None


class Summary(Struct):
    info: Info = field(default_factory=Info)
    generated_title: str | None = None
    session_summary: str | None = None
    created_at: str | None = None
    current_model_id: str | None = None
    git_remotes: list[str] | None = None
    head_branch: str | None = None
    head_commit: str | None = None
    session_kind: str | None = None
    parent_session_id: str | None = None


class HistoryMessage(Struct, gc=False):
    """A line of `chat_history.jsonl`, in its old or its new form."""

    type: str | None = None
    role: str | None = None
    content: Any = None
    synthetic_reason: str | None = None
    tool_calls: list[chat.ToolCall] | None = None
    tool_call_id: str | None = None
    model_id: str | None = None
    kind: Any = None


class Run(Struct, array_like=True):
    """A run of chunks that make up one message. `first` is the number of its first record."""

    kind: str
    turn: str
    first: int
    time: int


class Reader(RewindingReader):
    run: Run | None = None

    rewind_marker = b'"rewind_marker"'

    def find_undone(self, records: Iterable[Record]) -> set[str]:
        starts: list[int] = []
        undone: set[str] = set()
        numbered = False  # whether the file numbers its prompts
        previous = None
        for number, record in enumerate(records):
            update = (record.params or record).update or Update("")
            meta = update.meta or Meta()
            turn = None
            if update.session_update == _USER and not meta.host_turn:
                numbered = numbered or meta.prompt_index is not None
                turn = [meta.prompt_index]
                if turn != previous and (meta.prompt_index is not None or not numbered):
                    starts.append(number)
            elif update.session_update == "rewind_marker" and update.target in range(len(starts)):
                undone.update(map(str, range(starts[update.target or 0], number)))
                del starts[update.target :]
            previous = turn
        return undone

    def read_record(self, record: Record, undone: set[str], out: Transcript) -> None:
        if not out.session_id:
            _start_session(out)
        is_rewound = str(self.number) in undone
        if is_rewound != out.is_rewound:
            self._write_message(out)
            out.is_rewound = is_rewound
        notification = record.params or record
        update = notification.update
        if not update:
            raise TypeError
        kind = update.session_update
        meta = notification.meta or Meta()
        time = milliseconds(meta.agent_timestamp_ms or record.timestamp) or out.time
        if kind in (_USER, _AGENT):
            self._chunk(update, f"{meta.prompt_id} {update.meta and update.meta.prompt_index}", time, out)
        elif kind == "tool_call_update":  # these come between the chunks of a reply
            self._write_message(out)
            out.time = time
            _result(update, out)
        elif kind in ("tool_call", "turn_completed", "auto_compact_completed", "rewind_marker"):
            self._write_message(out)
            self.run = None
            out.time = time
            _step(update, f"{time:013} {self.number:06}", out)
        elif record.method != _OWN_PROTOCOL and kind not in _PROTOCOL_NOTICES.split():
            out.unknown(kind)

    def flush(self, out: Transcript) -> None:
        self._write_message(out)
        if out.session_id:
            summary = _summary(out.path)
            out.title(summary.generated_title or summary.session_summary)

    def _chunk(self, update: Update, turn: str, time: int, out: Transcript) -> None:
        unsaved = vars(self)
        kind = update.session_update
        if not self.run or (self.run.kind, self.run.turn) != (kind, turn):
            self._write_message(out)
            self.run = Run(kind, turn, self.number, time)
            unsaved["pieces"] = []
        elif "pieces" not in unsaved:  # the message began in an earlier read
            earlier = reread(out.path, Record, self.run.first, self.number)
            chunks = ((record.params or record).update for record in earlier)
            unsaved["pieces"] = [_chunk_text(chunk) for chunk in chunks if chunk and chunk.session_update == kind]
        out.model(update.meta.model_id if update.meta else None)
        unsaved["pieces"].append(_chunk_text(update))
        unsaved["pending"] = True

    def _write_message(self, out: Transcript) -> None:
        """Write out the message so far. If it goes on, it is replaced under the same id."""
        if vars(self).pop("pending", False) and (run := self.run):
            text = "".join(vars(self)["pieces"])
            id = f"{run.time:013} {run.first:06}"
            out.time = run.time
            if run.kind == _USER:
                out.prompt(_typed_text(text), id)
            else:
                out.reply(text, id)


def read_chat_history(path: Path, out: Transcript) -> None:
    """Read what the model was last shown, for a session that has no updates."""
    if path.with_name("updates.jsonl").exists():
        return
    summary = _start_session(out)
    out.title(summary.generated_title or summary.session_summary)
    for message in records(path, HistoryMessage, out):
        kind = message.type or message.role
        text = text_of(message.content)
        if kind == "user":
            out.prompt(_typed_text(text) if message.synthetic_reason in (None, "interjection") else "")
        elif kind == "assistant":
            out.model(message.model_id)
            out.reply(text)
            for call in message.tool_calls or ():
                function = call.function or call
                _call(function.name or "", function.arguments, call.id, out)
        elif kind in ("tool_result", "tool"):
            match = _EXIT.match(text) if out.pending_kind(message.tool_call_id) == COMMAND else None
            if match:
                out.result(message.tool_call_id, text[match.end() :], exit=int(match[1]))
            else:
                out.result(message.tool_call_id, text)
        elif kind == "backend_tool_call":
            fields = tools.fields_of(message.kind)
            tools.call(out, text_of(fields.get("tool_type")), fields.get("action"))
        elif kind not in ("system", "reasoning"):
            out.unknown(kind)


def _summary_files(path: Path) -> list[Path]:
    return [path.with_name("summary.json")]


def _summary(path: Path) -> Summary:
    return load_optional(_summary_files(path)[0], Summary) or Summary()


def _start_session(out: Transcript) -> Summary:
    folder = out.path.parent
    summary = _summary(out.path)
    out.session(summary.info.id or folder.name)
    cwd = summary.info.cwd or (unquote(folder.parent.name) if folder.parent.name.startswith("%2F") else None)
    out.place(cwd, summary.head_branch, summary.head_commit, next(iter(summary.git_remotes or ()), None))
    out.model(summary.current_model_id)
    out.time = milliseconds(summary.created_at)
    if not (summary.session_kind or "").startswith("subagent"):
        out.parent(summary.parent_session_id, "fork")
        return summary
    # Only the parent's folder tells whose subagent this is. It lies elsewhere if the subagent has its own worktree.
    for sessions in folder.parent.glob("*"), folder.parent.parent.glob("*/*"):
        parents = (session.name for session in sessions if (session / "subagents" / folder.name).is_dir())
        if parent := summary.parent_session_id or next(parents, None):
            out.parent(parent, "subagent")
            break
    return summary


def _chunk_text(update: Update) -> str:
    content: Text = parse(update.content, Text)
    metas = [meta for meta in (content.meta, update.meta) if meta]
    if any(meta.hide_from_scrollback or meta.host_turn or meta.bash_command for meta in metas):
        return ""
    return next((meta.display_text for meta in metas if meta.display_text), content.text)


def _typed_text(text: str) -> str:
    rest, elements = split_tags(text, _INJECTED)
    return elements.get("user_query", rest)


def _step(update: Update, id: str, out: Transcript) -> None:
    if update.session_update == "tool_call":
        tool_name = update.meta.tool.name if update.meta and update.meta.tool else None
        name = tool_name or _KINDS.get(text_of(update.kind)) or text_of(update.title)
        _call(name, parse(update.raw_input), update.tool_call_id, out)
        _result(update, out)
    elif update.session_update == "auto_compact_completed":
        out.compaction(update.summary or "", id)
    elif isinstance(usage := update.usage, dict):
        cached = usage.get("cachedReadTokens") or 0
        out.usage((usage.get("inputTokens") or 0) - cached, usage.get("outputTokens"), cached, id)


def _call(name: str, arguments: object, id: str | None, out: Transcript) -> None:
    fields = tools.fields_of(arguments)
    if name == "use_tool" and isinstance(fields.get("tool_name"), str):  # how an MCP server's tools are called
        name, arguments = fields["tool_name"], fields.get("tool_input")
    tools.call(out, name, arguments, id)


def _result(update: Update, out: Transcript) -> None:
    """Record a call's result, if the update says that it has ended."""
    id = update.tool_call_id
    failed = update.status == "failed"
    if not (failed or update.status == "completed"):
        return
    kind = out.pending_kind(id)
    if not kind:
        return
    if kind in (READ, EDIT) and not failed:
        out.result(id)
        return
    output = parse(update.raw_output, Output) if bytes(update.raw_output).startswith(b"{") else Output()
    text = text_of(parse(update.content)) or _EXIT.sub("", text_of(output.output_for_prompt), count=1)
    out.result(id, text, exit=output.exit_code if isinstance(output.exit_code, int) else None, failed=failed)


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload:
    """Fill in the event's usual name, which older versions give only in snake case, and a command's result."""
    event = text_of(payload.get("hookEventName")).title().replace("_", "")
    result = tools.fields_of(payload.get("toolResult"))
    outcome = {"tool_response": result.get("output_for_prompt"), "exit_code": result.get("exit_code")}
    return {"hook_event_name": event, **payload, **(outcome if result.get("type") == "Bash" else {})}


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}config.toml", ("mcp_servers", "peer")),
        *wiring.command_hooks(f"{folder}hooks/peer.json", _EVENTS),
    )


_EVENTS = wiring.CLAUDE_EVENTS | {"PostCompact": When.AFTER_COMPACTION}

WIRING = wiring.Wiring(
    home=("$GROK_HOME", "~/.grok"),
    programs=("grok",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".grok/"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(
        _EVENTS, context_events=("PreToolUse", "PostToolUse", "PostToolUseFailure"), prepare=_prepare_payload
    ),
    start=("grok", "{prompt}"),
    resume=("grok", "--resume", "{id}"),
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="grok",
    title="Grok Build",
    stores=("~/.grok", "$GROK_HOME"),
    formats=(
        RewindingLines("sessions/*/*/updates.jsonl", Record, Reader, companions=_summary_files, shared_depth=2),
        WholeFile("sessions/*/*/chat_history.jsonl", read_chat_history, rewinds=False, shared_depth=2),
    ),
    wiring=WIRING,
)
