"""GitHub Copilot's event log, which its CLI keeps and its editor extension copies."""

import re
from typing import Any
from zlib import crc32

from msgspec import Struct

from crdt.sessions import COMMAND
from peer.agents.kit import tools
from peer.agents.kit.lines import LineReader
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, split_tags, text_of

_EXIT = re.compile(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*$")
_FOLDER = re.compile(r"^\* Current working directory: (.+)", re.M)
_ADDED = "current_datetime", "reminder"  # older versions put these in the prompt itself
_BOOKKEEPING = frozenset(
    "session assistant tool hook system subagent skill abort permission user_input elicitation external_tool command"
    " mcp model pending_messages exit_plan_mode capabilities commands sampling auto_mode_switch".split()
)


class Context(Struct, rename="camel", gc=False):
    cwd: str | None = None
    branch: str | None = None
    head_commit: str | None = None
    repository: Any = None
    repository_host: str | None = None


class Request(Struct, rename="camel", gc=False):
    tool_call_id: str | None = None
    name: str = ""
    arguments: Any = None


class Data(Context, rename="camel", gc=False):
    session_id: str | None = None
    context: Context | str | None = None
    content: Any = None
    source: Any = None
    is_autopilot_continuation: bool | None = None
    title: str | None = None
    model: str | None = None
    selected_model: str | None = None
    new_model: str | None = None
    output_tokens: int | None = None
    tool_requests: list[Request] | None = None
    tool_call_id: str | None = None
    parent_tool_call_id: str | None = None
    tool_name: str = ""
    arguments: Any = None
    success: bool | None = None
    result: Any = None
    error: Any = None
    summary_content: str | None = None
    hook_type: str | None = None
    input: Any = None
    usage: Any = None
    model_metrics: dict[str, Any] | None = None


class Record(Struct, rename="camel", gc=False):
    type: str
    data: Data | None = None
    id: str | None = None
    timestamp: str | float | None = None
    agent_id: str | None = None


class Reader(LineReader):
    main: str = ""  # the id of the session, as opposed to its subagents
    hooked: int = 0  # a checksum of the prompt that a hook was last given, until its message comes
    said: int = 0  # a checksum of the last prompt, until it is answered
    itemised: bool = False  # whether the log has each request's usage, as in newer versions
    written: int = 0  # output tokens that messages have reported

    def feed(self, record: Record, out: Transcript) -> None:
        data = record.data or Data()
        kind = record.type
        id = record.id if record.id and "-" in record.id else None
        if not self.main:
            self.main = data.session_id or (out.path.parent.name if out.path.stem == "events" else out.path.stem)
        out.time = milliseconds(record.timestamp) or out.time
        self._enter_session(None if kind.startswith("subagent.") else record.agent_id or data.parent_tool_call_id, out)
        if kind == "assistant.message":
            self.hooked = self.said = 0
            out.model(data.model)
            out.reply(text_of(data.content), id)
            for request in data.tool_requests or ():
                call(request.name, request.arguments, request.tool_call_id, out)
            if not self.itemised:
                out.usage(0, data.output_tokens, id=id)
                self.written += data.output_tokens or 0
        elif kind in ("tool.execution_start", "tool.user_requested"):
            if not out.pending_kind(data.tool_call_id):
                call(data.tool_name, data.arguments, data.tool_call_id, out)
        elif kind == "tool.execution_complete":
            _result(data, out)
        elif kind == "user.message":
            self._prompt(data, id, out)
        elif kind == "hook.start" and data.hook_type == "userPromptSubmitted":
            self._hook_prompt(text_of(tools.fields_of(data.input).get("prompt")), out)
        elif kind == "system.message":  # older versions name their folder only to the model
            if not out.stream.place and (match := _FOLDER.search(text_of(data.content))):
                out.place(match[1].strip())
        elif kind.startswith("session."):
            self._session(kind, data, id, out)
        elif kind.partition(".")[0] not in _BOOKKEEPING:
            out.unknown(kind)

    def _enter_session(self, subagent: str | None, out: Transcript) -> None:
        out.session(self.main)
        if subagent:
            cwd = out.stream.cwd
            out.session(f"{self.main}:{subagent}")
            out.parent(self.main, "subagent")
            out.place(cwd)

    def _prompt(self, data: Data, id: str | None, out: Transcript) -> None:
        text = split_tags(text_of(data.content), _ADDED)[0]
        typed = out.session_id != self.main or (data.source in (None, "user") and not data.is_autopilot_continuation)
        if typed and _checksum(text) != self.hooked:
            out.prompt(text, id)
        self.hooked = 0
        self.said = _checksum(text)

    def _hook_prompt(self, text: str, out: Transcript) -> None:
        """Record the prompt that a hook was given, unless it is known. Some logs have a prompt nowhere else."""
        if _checksum(text) not in (self.hooked, self.said):
            out.prompt(text)
            self.hooked = _checksum(text)

    def _session(self, kind: str, data: Data, id: str | None, out: Transcript) -> None:
        where = data if kind == "session.context_changed" else data.context
        if isinstance(where, Context):
            name, host = text_of(where.repository), where.repository_host
            out.place(where.cwd, where.branch, where.head_commit, f"https://{host}/{name}" if name and host else "")
        out.model(data.new_model or data.selected_model)
        if kind == "session.title_changed":
            out.title(data.title)
        elif kind == "session.compaction_complete" and data.summary_content:
            out.compaction(data.summary_content, id)
        elif kind == "session.usage_record":
            self.itemised = True
            _usage([data.usage], 0, id, out)
        elif kind == "session.shutdown" and not self.itemised:  # the only count of input, for the whole session
            counts = [metrics.get("usage") or {} for metrics in (data.model_metrics or {}).values()]
            _usage(counts, self.written, "total", out)


def _usage(counts: list[dict[str, int]], reported: int, id: str | None, out: Transcript) -> None:
    names = "inputTokens", "outputTokens", "cacheReadTokens"
    input_tokens, output_tokens, cached = (sum(count.get(name) or 0 for count in counts) for name in names)
    out.usage(input_tokens - cached, max(output_tokens - reported, 0), cached, id)


def _checksum(text: str) -> int:
    """Return a checksum that is never 0, which the reader uses for no prompt."""
    return crc32(text.strip().encode(errors="replace")) + 1


def call(name: str, arguments: object, id: str | None, out: Transcript) -> None:
    fields = tools.fields_of(arguments)
    if name == "str_replace_editor":
        name = "view" if fields.get("command") == "view" else "edit"
    if name == "multi_replace_string_in_file" and isinstance(edits := fields.get("replacements"), list):
        texts = ([text_of(edit.get(key)) for key in ("filePath", "newString", "oldString")] for edit in edits)
        out.edit([(path, new, old) for path, new, old in texts], id)
    else:
        tools.call(out, name, fields, id)


def _result(data: Data, out: Transcript) -> None:
    result = tools.fields_of(data.result)
    status = None
    error = data.error.get("message") if isinstance(data.error, dict) else data.error
    text = text_of([result.get("content") or result.get("input"), error])
    if out.pending_kind(data.tool_call_id) == COMMAND:
        text, status = split_exit_code(text)
        status = next((part["exitCode"] for part in result.get("contents") or () if "exitCode" in part), status)
    out.result(data.tool_call_id, text, exit=status, failed=data.success is False)


def split_exit_code(output: str) -> tuple[str, int | None]:
    """Split a command's output into the text and the exit code that Copilot appended to it."""
    match = _EXIT.search(output, max(len(output) - 200, 0))
    return (output[: match.start()], int(match[1])) if match else (output, None)
