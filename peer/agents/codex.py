"""Codex CLI: one rollout file for each thread.

Most things are in it twice: as an item of the model's context, and as an event for the screen.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

from msgspec import Struct, convert

from crdt.sessions import PROMPT, REPLY, TOOL
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.own_text import without_own_arguments
from peer.agents.kit.rewinds import RewindingLines, RewindingReader
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession, iso_time, json_lines
from peer.agents.kit.values import UNREADABLE, as_list, milliseconds, parse, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, load
from peer.agents.wiring.codex_trust import untrusted

_ID_IN_NAME = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEADER = re.compile(r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token|Total output)[^\n]*\n)+Output:\n?")
_RUNNING = re.compile(r"running with session ID (\d+)")
_CIPHERTEXT = re.compile(r"[\w+/=-]{40,}")
_TAGS = frozenset(
    "environment_context INSTRUCTIONS user_instructions skill recommended_plugins turn_aborted subagent_notification"
    " goal_context codex_internal_context user_shell_command user_action hook_prompt".split()
)
_NOT_TYPED = "# AGENTS.md", "<codex_internal_context", "<image", "</image>", "Warning: apply_patch was requested"
_REQUEST = "## My request for Codex:"  # what the editor extension puts between its context and the prompt
_BOOKKEEPING = frozenset(
    "world_state token_usage_record inter_agent_communication_metadata additional_tools tool_search_call"
    " tool_search_output ghost_snapshot image_generation_call compaction".split()
)
_MAX_RECENT = 16  # how many messages, processes and polls a reader keeps track of
_AS_USER = "user", "input_text", "UserMessage", "text"
_AS_AGENT = "assistant", "output_text", "AgentMessage", "Text"


class Payload(Struct, gc=False):
    """The fields of every kind of record and item. Old files have them at the top of a line."""

    type: str = ""
    id: str | None = None
    call_id: str | None = None
    role: str | None = None
    content: Any = None
    message: Any = None
    summary: Any = None
    name: str | None = None
    namespace: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    item: "Payload | None" = None
    command: Any = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    status: Any = None
    success: bool | None = None
    stderr: str | None = None
    changes: dict[str, dict[str, Any]] | None = None
    server: str | None = None
    tool: str | None = None
    invocation: "Payload | None" = None
    result: Any = None
    text: Any = None
    info: dict[str, Any] | None = None
    cwd: str | None = None
    model: str | None = None
    git: dict[str, Any] | None = None
    source: Any = None
    history_mode: str | None = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    thread_name: str | None = None
    num_turns: int | None = None


class Record(Payload, gc=False):
    timestamp: str | float | None = None
    payload: Payload | None = None
    record_type: str | None = None


class Reader(RewindingReader):
    paginated: bool = False  # whether the screen's events are complete, commands run from scripts included
    unpaired: list[tuple[int, bool]] = []  # messages seen only once: a checksum, and whether it was on the screen
    running: dict[str, str] = {}  # by process, the call that started it
    polls: dict[str, str] = {}  # by call, the process that it polls
    total_tokens: str = ""

    rewind_marker = b'"thread_rolled_back"'

    def find_undone(self, records: Iterable[Record]) -> set[str]:
        starts: list[int] = []
        undone: set[str] = set()
        for number, record in enumerate(records):
            item = record.payload or record
            if item.role == "user" and _starts_turn(item):
                starts.append(number)
            elif item.type == "thread_rolled_back" and starts and (turns := max(item.num_turns or 0, 0)):
                undone.update(map(str, range(starts[-turns:][0], number)))
                del starts[-turns:]
        return undone

    def read_record(self, record: Record, undone: set[str], out: Transcript) -> None:
        kind = record.type
        payload = record.payload or record
        out.is_rewound = str(self.number) in undone
        out.time = milliseconds(record.timestamp) or out.time
        if kind == "session_meta" or (not kind and record.id):
            return self._meta(payload, out)
        if not out.session_id:
            out.session(_id_in_name(out.path))
        if kind == "event_msg":
            self._screen_event(payload.item or payload, out)
        elif kind == "turn_context":
            out.place(payload.cwd)
            out.model(payload.model)
        elif kind == "compacted":
            out.compaction(text_of(payload.message))
        elif not record.record_type:
            self._context_item(payload, payload.type if kind == "response_item" else kind, out)
        return None

    def flush(self, out: Transcript) -> None:
        index = out.store / "session_index.jsonl"
        if out.session_id and index.is_file():
            out.title(_titles(index, index.stat().st_mtime_ns).get(out.session_id))

    def _meta(self, meta: Payload, out: Transcript) -> None:
        if out.session_id:  # a fork or subagent opens with a copy of its parent
            if meta.id and meta.id != out.session_id:
                out.parent(meta.id, "fork")
                out.repeats(meta.id)
            return
        out.session(meta.id or _id_in_name(out.path))
        spawned = _nested(meta.source, "subagent", "thread_spawn", "parent_thread_id")
        out.parent(meta.parent_thread_id or text_of(spawned), "subagent")
        out.parent(meta.forked_from_id, "fork")
        out.place(meta.cwd, *(text_of(_nested(meta.git, key)) for key in ("branch", "commit_hash", "repository_url")))
        self.paginated = meta.history_mode == "paginated"

    def _context_item(self, item: Payload, kind: str, out: Transcript) -> None:
        if kind == "message":
            if self.paginated:  # the screen has every message, and lacks only the summaries of compactions
                return
            if item.role == "assistant":
                self._message(REPLY, text_of(item.content), item.id, out, on_screen=False)
            elif item.role == "user":
                typed = text_of([_typed_text(text_of(part), out) for part in as_list(item.content)])
                self._message(PROMPT, typed, item.id, out, on_screen=False)
        elif kind in ("function_call", "custom_tool_call"):
            self._call(item, out)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            self._output(item, out)
        elif kind == "local_shell_call":
            tools.call(out, "shell", item.action, item.call_id or item.id)
        elif kind == "web_search_call":
            tools.call(out, "web_search", item.action, item.id)
            out.result(item.id)
        elif kind == "agent_message":
            _task(item, out)
        elif kind == "reasoning":
            out.thinking(text_of(item.summary))
        elif kind not in _BOOKKEEPING:
            out.unknown(kind)

    def _screen_event(self, item: Payload, out: Transcript) -> None:
        kind = item.type
        id = item.call_id or item.id
        if kind == "token_count":
            self._usage(item.info, out)
        elif kind in ("user_message", "UserMessage"):
            self._message(PROMPT, _typed_text(text_of(item.message or item.content), out), id, out, on_screen=True)
        elif kind in ("agent_message", "AgentMessage", "Plan"):
            self._message(REPLY, text_of(item.message or item.content or item.text), id, out, on_screen=True)
        elif kind in ("exec_command_end", "CommandExecution"):
            if not out.pending_kind(id):
                out.command(tools.script_of(item.command), id)
            failed = item.status in ("failed", "declined")
            out.result(id, item.aggregated_output or "", exit=item.exit_code, failed=failed)
        elif kind in ("patch_apply_end", "FileChange"):
            if not out.pending_kind(id):
                out.edit([_change(path, change) for path, change in (item.changes or {}).items()], id)
            out.result(id, item.stderr or "", failed=item.success is False or item.status in ("failed", "declined"))
        elif kind in ("mcp_tool_call_end", "McpToolCall"):
            called = item.invocation or item
            result = _nested(item.result, "Ok") or item.result
            if not out.pending_kind(id):
                tools.call(out, f"mcp__{called.server}__{called.tool}", called.arguments, id)
            error = text_of(_nested(item.result, "Err"))
            failed = bool(error or _nested(result, "isError")) or item.status == "failed"
            out.result(id, error or text_of(result), failed=failed)
        elif kind == "thread_name_updated":
            out.title(item.thread_name)

    def _message(self, kind: str, text: str, id: str | None, out: Transcript, *, on_screen: bool) -> None:
        """Record a prompt or a reply, unless its twin from the screen or the model's context was recorded."""
        if not text.strip():
            return None
        checksum = crc32("".join([kind, *text[:2000].split()])[:200].encode())
        if (checksum, not on_screen) in self.unpaired:
            return self.unpaired.remove((checksum, not on_screen))
        self.unpaired = [*self.unpaired[-_MAX_RECENT:], (checksum, on_screen)]
        return out.prompt(text, id) if kind == PROMPT else out.reply(text, id)

    def _call(self, item: Payload, out: Transcript) -> None:
        name = "__".join(filter(None, (item.namespace, item.name)))
        arguments = item.arguments or item.input
        if item.name == "write_stdin" and item.call_id:
            process = str(tools.fields_of(arguments).get("session_id"))[:20]
            self.polls = _with_recent(self.polls, item.call_id, process)
        elif item.name == "exec" and isinstance(arguments, str):
            if not self.paginated:
                own = "mcp__peer__" in arguments or without_own_arguments(arguments.replace('"', "\n"))[1]
                out.tool(name, arguments, item.call_id, own=own)
        elif not (item.name == "wait" and self.paginated):
            tools.call(out, name.removeprefix("functions__"), arguments, item.call_id)

    def _output(self, item: Payload, out: Transcript) -> None:
        id = self.running.get(self.polls.pop(item.call_id)) if item.call_id in self.polls else item.call_id
        kind = out.pending_kind(id)
        if not kind:
            return  # the screen's event has already given the result
        text = text_of(item.output)
        status = process = None
        if header := _HEADER.match(text):
            text = text[header.end() :]
            status = tools.exit_code_in(header[0])
            process = _RUNNING.search(header[0])
        elif text.startswith('{"output"') and "metadata" in (fields := tools.fields_of(text)):
            text = text_of(fields["output"])
            status = _nested(fields, "metadata", "exit_code")
        if process and id:
            self.running = _with_recent(self.running, process[1], id)
        refused = kind != TOOL and status is None and not process and _is_refusal(text)
        out.result(id, text, exit=status, failed=refused, more=bool(process))

    def _usage(self, info: dict[str, Any] | None, out: Transcript) -> None:
        last = _nested(info, "last_token_usage")
        total = str(_nested(info, "total_token_usage", "total_tokens"))[:20]
        if last and (total != self.total_tokens or total == "None"):  # the count is repeated when limits change
            cached = last.get("cached_input_tokens") or 0
            self.total_tokens = total
            out.usage((last.get("input_tokens") or 0) - cached, last.get("output_tokens"), cached)


def _nested(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _with_recent(recent: dict[str, str], key: str, value: str) -> dict[str, str]:
    """Return the mapping with an entry added, and the oldest dropped if it is full."""
    return dict([*recent.items(), (key, value)][-_MAX_RECENT:])


def _is_refusal(text: str) -> bool:
    return bool(re.match(r"(?:apply_patch|exec_command|patch|exec command)[\w ]* (?:failed|rejected)|aborted", text))


def _id_in_name(path: Path) -> str:
    match = _ID_IN_NAME.search(path.name)
    return match[0] if match else path.name.partition(".")[0]


def _starts_turn(message: Payload) -> bool:
    return any(_nested(part, "image_url") or _typed_text(text_of(part)) for part in as_list(message.content))


def _typed_text(text: str, out: Transcript | None = None) -> str:
    """Return what the person typed, without Codex's additions. With `out`, also record a folder that they name."""
    rest, elements = split_tags(text, _TAGS)
    if out and "environment_context" in elements:  # where the oldest files name their folder
        out.place(elements["environment_context"].partition("<cwd>")[2].partition("</cwd>")[0])
    if rest.startswith("# Context from my IDE setup"):
        return rest.partition(_REQUEST)[2]
    return "" if rest.startswith(_NOT_TYPED) else rest


def _task(item: Payload, out: Transcript) -> None:
    """Record a subagent's task, unless the service has encrypted it."""
    head, _, task = text_of(item.content).partition("Payload:\n")
    if head.startswith("Message Type: NEW_TASK"):
        encrypted = text_of([_nested(part, "encrypted_content") for part in item.content])
        out.prompt(task + ("" if _CIPHERTEXT.fullmatch(encrypted) else encrypted), item.id)


def _change(path: str, change: dict[str, Any]) -> Change:
    if diff := text_of(change.get("unified_diff")):
        return tools.change_of_diff(path, diff)
    content = text_of(change.get("content"))
    return (path, "", content) if change.get("type") == "delete" else (path, content, None)


@lru_cache(maxsize=4)
def _titles(index: Path, _changed: int) -> dict[str | None, str | None]:
    """Return threads' titles by id. The time of the index's last change is there to refresh the cache."""
    titles = {}
    with index.open("rb") as file:
        for line in file:
            try:
                entry = parse(line, Payload)
            except UNREADABLE:
                continue
            titles[entry.id] = entry.thread_name
    return titles


def _read_json_file(path: Path, out: Transcript) -> None:
    document, reader = load(path), Reader()
    for record in [document["session"], *document["items"]]:
        reader.feed(convert(record, Record), out)


def _identity(path: Path) -> str:
    return path.name.removesuffix(".zst")


def _write_session(copy: SessionCopy) -> WrittenSession:
    """Write a rollout in the mode `paginated`. In any other, Codex would record later commands only as scripts."""
    meta = {"id": copy.session, "timestamp": iso_time(copy.started), "cwd": copy.cwd, "source": "cli"}
    meta |= {"originator": "peer", "cli_version": "", "history_mode": "paginated"}
    rows: list[tuple[str, str, object]] = [(iso_time(copy.started), "session_meta", meta)]
    for copied in copy.messages():
        role, part_type, item_type, text_type = _AS_USER if copied.is_user else _AS_AGENT
        time = iso_time(copied.time)
        turn = {"thread_id": copy.session, "turn_id": copied.id if copied.is_user else copied.parent}
        message = {"type": "message", "role": role, "content": [{"type": part_type, "text": copied.text}]}
        item = {"type": item_type, "id": copied.id, "content": [{"type": text_type, "text": copied.text}]}
        if copied.is_user:
            rows.append((time, "event_msg", {"type": "task_started", **turn}))
        rows.append((time, "response_item", message))
        rows.append((time, "event_msg", {"type": "item_completed", **turn, "item": item}))
        if not copied.is_user:
            rows.append((time, "event_msg", {"type": "task_complete", **turn}))
    lines = (
        {"timestamp": timestamp, "ordinal": ordinal, "type": kind, "payload": payload}
        for ordinal, (timestamp, kind, payload) in enumerate(rows)
    )
    name = f"sessions/{copy.now:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{copy.session}.jsonl"
    return WrittenSession(copy.session, {copy.home / name: json_lines(lines)})


_EVENTS = wiring.claude_events(without=["PostToolUseFailure"])


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    server = wiring.mcp(f"{folder}config.toml", ("mcp_servers", "peer"))
    return server, *wiring.command_hooks(f"{folder}hooks.json", _EVENTS, timeout=3)


WIRING = wiring.Wiring(
    home=("$CODEX_HOME", "~/.codex"),
    instructions=("AGENTS.override.md|AGENTS.md", "~/.codex/AGENTS.override.md|~/.codex/AGENTS.md"),
    programs=("codex",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".codex/"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(_EVENTS, context_events=("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")),
    start=("codex", "{prompt}"),
    resume=("codex", "--cd", "{cwd}", "resume", "{id}"),
    write=_write_session,
    hooks_blocked=untrusted,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="codex",
    title="Codex CLI",
    stores=("~/.codex", "$CODEX_HOME"),
    formats=(
        *(
            RewindingLines(f"{folder}/**/*{suffix}", Record, Reader, identity=_identity)
            for folder in ("sessions", "archived_sessions")
            for suffix in (".jsonl", ".jsonl.zst")
        ),
        WholeFile("sessions/rollout-*.json", _read_json_file),
    ),
    wiring=WIRING,
)
