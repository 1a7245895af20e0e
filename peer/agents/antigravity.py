"""Antigravity, the editor and the CLI `agy`: a JSON Lines file of steps for each conversation."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import Struct, field

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.editors import path_of
from peer.agents.kit.hook_event import When
from peer.agents.kit.lines import FilteredLines, LineReader
from peer.agents.kit.rewinds import reread
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import UNREADABLE, milliseconds, parse, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, load_optional

_LOGS = ".system_generated/logs"
_ADDED = "ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE"
_TIMES = re.compile(r"(?:(?:Created|Completed) At: .*\n?)*\s*")
_ENDED = re.compile(r"The command (?:completed successfully|failed with exit code: (-?\d{1,10}))\.?\s*(?:Output:\s*)?")
_STARTED = re.compile(r"Tool is running as a background task with task id: (\S{1,200})")
_FINISHED = re.compile(r'Task id "(\S{1,200})" (?:finished|was canceled) with result:\s*')
_TRUNCATED = "\n<truncated "
_MODEL = re.compile(r"`?Model Selection`? from .{0,200}? to (.{1,200}?)\.(?:\s|$)")
_SYSTEM_STEPS = "CONVERSATION_HISTORY", "SYSTEM_MESSAGE", "EPHEMERAL_MESSAGE", "ERROR_MESSAGE", "KNOWLEDGE_ARTIFACTS"


class ToolCall(Struct, gc=False):
    name: str = ""
    args: dict[str, Any] | None = None


class Step(Struct, gc=False):
    source: str = ""
    type: str = ""
    status: str = ""
    created_at: str | float | None = None
    content: str | None = None
    tool_calls: list[ToolCall] | None = None


class HistoryEntry(Struct, rename="camel", gc=False):
    workspace: str = ""
    conversation_id: str = ""


class Reader(LineReader):
    calls: int = 0
    waiting: list[str] = field(default_factory=list)  # results name no call, and come in the order of the calls
    running: dict[str, str] = field(default_factory=dict)  # the call of each command that went into the background

    def feed(self, step: Step, out: Transcript) -> None:
        if not out.session_id:
            out.session(out.path.parents[2].name if out.path.parent.match(_LOGS) else out.path.stem)
        out.time = milliseconds(step.created_at) or out.time
        text = step.content or ""
        if step.type == "USER_INPUT" or (not step.type and step.source == "USER_EXPLICIT"):
            if not out.stream.place:
                out.place(_workspace(out.store, out.session_id))
            if "Model Selection" in text and (chosen := _MODEL.search(text)):
                out.model(chosen[1])
            out.prompt(_request(text))
        elif step.type == "PLANNER_RESPONSE" or (not step.type and step.source == "MODEL"):
            out.reply(text)
            self.waiting = [self._call(call, out) for call in step.tool_calls or ()]
        elif step.type == "CHECKPOINT":
            out.compaction(text)
        elif step.type == "SYSTEM_MESSAGE" and (task := _FINISHED.search(text, 0, 1000)):
            if id := self.running.pop(task[1], None):
                _write_result(id, text[task.end() :].removesuffix("</SYSTEM_MESSAGE>"), False, out)
        elif step.source == "MODEL" or (step.type == "ERROR_MESSAGE" and self.waiting):
            self._result(step, out)
        elif step.type not in _SYSTEM_STEPS and step.source != "USER_EXPLICIT":  # such as a file that the person opened
            out.unknown(step.type or "without a type")

    def _call(self, call: ToolCall, out: Transcript) -> str:
        self.calls += 1
        id = str(self.calls)
        fields = call.args or {}
        if out.path.name != "transcript_full.jsonl":
            fields = {name: _unquoted(value) for name, value in fields.items()}
        if not out.stream.place:
            folder = text_of(fields.get("Cwd"))
            if PureWindowsPath(folder).root:
                out.place(folder)
        if script := text_of(fields.get("CommandLine")):
            out.command(script, id)
        elif changes := _changes(fields):
            out.edit(changes, id)
        elif call.name.startswith("view_file") and (path := text_of(fields.get("AbsolutePath"))):
            out.read(path, id)
        else:
            tools.call(out, call.name, {name: fields[name] for name in fields if not name.startswith("tool")}, id)
        return id

    def _result(self, step: Step, out: Transcript) -> None:
        text = _TIMES.sub("", step.content or "", count=1)
        if self.waiting:
            id = self.waiting.pop(0)
        else:
            id = "unasked"
            out.tool(step.type.lower(), "", id)
        if out.pending_kind(id) == COMMAND and (task := _STARTED.match(text)):
            self.running = {name: call for name, call in self.running.items() if out.pending_kind(call)} | {task[1]: id}
        else:
            _write_result(id, text, step.status in ("ERROR", "CANCELED") or step.type == "ERROR_MESSAGE", out)


def _write_result(id: str, text: str, failed: bool, out: Transcript) -> None:
    status = None
    if out.pending_kind(id) == COMMAND and (ended := _ENDED.search(text, 0, 400)):
        text = text[ended.end() :]
        status = int(ended[1] or 0)
    out.result(id, text, exit=status, failed=failed)


def _request(text: str) -> str:
    _, opened, inside = text.partition("<USER_REQUEST>")
    request = inside.partition("</USER_REQUEST>")[0] if opened else split_tags(text, _ADDED)[0]
    return request.partition("<ADDITIONAL_METADATA>")[0]


def _unquoted(value: object) -> object:
    """Decode an argument from the short transcript, which holds each one as JSON text and may truncate it."""
    if not isinstance(value, str) or not value.startswith(('"', "[", "{")):
        return value
    head, cut, rest = value.partition(_TRUNCATED)
    with suppress(*UNREADABLE):
        if cut and value[0] == '"':
            return parse(head.rstrip("\\") + '"') + cut + rest
        return parse(value)
    return value.strip('"')


def _changes(fields: Mapping[str, Any]) -> list[Change]:
    path = text_of(fields.get("TargetFile"))
    if not path:
        return []
    chunks = fields.get("ReplacementChunks")
    if not isinstance(chunks, list):
        if "ReplacementContent" not in fields:
            return [(path, text_of(fields.get("CodeContent")), None if "CodeContent" in fields else "")]
        chunks = [fields]
    return [(path, text_of(chunk.get("ReplacementContent")), text_of(chunk.get("TargetContent"))) for chunk in chunks]


def _workspace(store: Path, id: str) -> str:
    """Return a conversation's folder. The transcript does not name it, but one of three other files may."""
    for folder, last in (load_optional(store / "cache/last_conversations.json", dict) or {}).items():
        if last == id:
            return str(folder)
    with suppress(OSError):
        for entry in reread(store / "history.jsonl", HistoryEntry):
            if entry.conversation_id == id and entry.workspace:
                return str(entry.workspace)
    metadata = load_optional(store / "cache/conversation_metadata.json", dict) or {}
    match = re.search(r"file://[^'\"]+", repr(metadata.get("conversations", metadata).get(id)))
    return path_of(match and match[0])


def _is_fullest(path: Path) -> bool:
    return path.name == "transcript_full.jsonl" or not path.with_name("transcript_full.jsonl").exists()


def _report_encrypted(path: Path, out: Transcript) -> None:
    if not (out.store / "brain" / path.stem / _LOGS).is_dir():
        out.skip("encrypted conversation, from before Antigravity wrote transcripts")


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload:
    """Treat the hook as a prompt event, and take the folder from the payload, since it runs in the plugin's folder.

    It runs before every call of the model, but Peer does not give a session the same context twice.
    """
    cwd = path_of(next(iter(payload.get("workspacePaths") or ()), ""))
    return {**payload, "hook_event_name": "PreInvocation", "cwd": cwd, "prompt": payload.get("lastUserInput")}


_PLUGIN = "~/.gemini/config/plugins/peer"
_HOOK = {"type": "command", "command": "{hook}", "timeout": 10}
_HOMES = "~/.gemini/antigravity", "~/.gemini/antigravity-cli", "~/.gemini/antigravity-ide"

WIRING = wiring.Wiring(
    home=_HOMES,
    instructions=("AGENTS.md", "GEMINI.md"),
    programs=("agy", "antigravity"),
    parts=(
        wiring.mcp("~/.gemini/config/mcp_config.json"),
        wiring.File(wiring.Role.HOOKS, f"{_PLUGIN}/plugin.json", {"name": "peer"}),
        wiring.Item(wiring.Role.HOOKS, f"{_PLUGIN}/hooks.json", ("peer", "PreInvocation"), _HOOK),
        wiring.File(wiring.Role.GUIDANCE, f"{_PLUGIN}/plugin.json", {"name": "peer"}),
        wiring.skill(f"{_PLUGIN}/skills/peer/SKILL.md"),
    ),
    dialect=wiring.Dialect(
        {"PreInvocation": When.PROMPT},
        context_events=("PreInvocation",),
        reply=lambda answer: {"injectSteps": [{"ephemeralMessage": answer.context}]},
        can_refuse=False,
        prepare=_prepare_payload,
    ),
    start=("agy", "-i", "{prompt}"),
    resume=("agy", "--conversation", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="antigravity",
    title="Antigravity",
    stores=_HOMES,
    listed_stores=lambda store: store.parent.glob("antigravity*/") if store.name == "antigravity" else (),
    formats=(
        FilteredLines(f"brain/*/{_LOGS}/transcript*.jsonl", Step, Reader, _is_fullest, shared_depth=1),
        WholeFile("conversations/*.pb", _report_encrypted),
    ),
    wiring=WIRING,
)
