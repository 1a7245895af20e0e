"""Antigravity, the editor and the CLI `agy`: a JSON Lines file of steps for each conversation."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from msgspec import Struct, field

from crdt.sessions import COMMAND
from peer.agents import wiring
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.choices import ChosenLines
from peer.agents.kit.documents import Document, load_optional
from peer.agents.kit.editors import path_of
from peer.agents.kit.lines import LineReader
from peer.agents.kit.rewinds import reread
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import UNREADABLE, milliseconds, parse, peel, text_of
from peer.hooks.moment import When

_LOGS = ".system_generated/logs"
_ADDED = "ADDITIONAL_METADATA", "USER_SETTINGS_CHANGE"
_TIMES = re.compile(r"(?:(?:Created|Completed) At: .*\n?)*\s*")
_ENDED = re.compile(r"The command (?:completed successfully|failed with exit code: (-?\d{1,10}))\.?\s*(?:Output:\s*)?")
_STARTED = re.compile(r"Tool is running as a background task with task id: (\S{1,200})")
_FINISHED = re.compile(r'Task id "(\S{1,200})" (?:finished|was canceled) with result:\s*')
_CUT = "\n<truncated "
_MODEL = re.compile(r"`?Model Selection`? from .{0,200}? to (.{1,200}?)\.(?:\s|$)")
_HARNESS = "CONVERSATION_HISTORY", "SYSTEM_MESSAGE", "EPHEMERAL_MESSAGE", "ERROR_MESSAGE", "KNOWLEDGE_ARTIFACTS"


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


class Prompted(Struct, rename="camel", gc=False):
    workspace: str = ""
    conversation_id: str = ""


class Reader(LineReader):
    calls: int = 0
    waiting: list[str] = field(default_factory=list)  # results name no call, and come in the order of the calls
    running: dict[str, str] = field(default_factory=dict)  # the call of each command that went into the background

    def feed(self, step: Step, out: Transcript) -> None:
        if not out.session_id:
            out.session(out.path.parents[2].name if out.path.parent.match(_LOGS) else out.path.stem)
        out.time, text = milliseconds(step.created_at) or out.time, step.content or ""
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
                _answer(id, text[task.end() :].removesuffix("</SYSTEM_MESSAGE>"), False, out)
        elif step.source == "MODEL" or (step.type == "ERROR_MESSAGE" and self.waiting):
            self._result(step, out)
        elif step.type not in _HARNESS and step.source != "USER_EXPLICIT":  # such as a file that the person opened
            out.unknown(step.type or "without a type")

    def _call(self, call: ToolCall, out: Transcript) -> str:
        self.calls += 1
        id, fields = str(self.calls), call.args or {}
        if out.path.name != "transcript_full.jsonl":
            fields = {name: _unquoted(value) for name, value in fields.items()}
        if not out.stream.place and PureWindowsPath(folder := text_of(fields.get("Cwd"))).root:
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
            out.tool(step.type.lower(), "", id := "unasked")
        if out.awaited(id) == COMMAND and (task := _STARTED.match(text)):
            self.running = {name: call for name, call in self.running.items() if out.awaited(call)} | {task[1]: id}
        else:
            _answer(id, text, step.status in ("ERROR", "CANCELED") or step.type == "ERROR_MESSAGE", out)


def _answer(id: str, text: str, failed: bool, out: Transcript) -> None:
    status = None
    if out.awaited(id) == COMMAND and (ended := _ENDED.search(text, 0, 400)):
        text, status = text[ended.end() :], int(ended[1] or 0)
    out.result(id, text, exit=status, failed=failed)


def _request(text: str) -> str:
    _, opened, inside = text.partition("<USER_REQUEST>")
    request = inside.partition("</USER_REQUEST>")[0] if opened else peel(text, _ADDED)[0]
    return request.partition("<ADDITIONAL_METADATA>")[0]


def _unquoted(value: object) -> object:
    if not isinstance(value, str) or not value.startswith(('"', "[", "{")):
        return value
    head, cut, rest = value.partition(_CUT)
    with suppress(*UNREADABLE):
        return parse(head.rstrip("\\") + '"') + cut + rest if cut and value[0] == '"' else parse(value)
    return value.strip('"')


def _changes(fields: Mapping[str, Any]) -> list[Change]:
    if not (path := text_of(fields.get("TargetFile"))):
        return []
    if not isinstance(chunks := fields.get("ReplacementChunks"), list):
        if "ReplacementContent" not in fields:
            return [(path, text_of(fields.get("CodeContent")), None if "CodeContent" in fields else "")]
        chunks = [fields]
    return [(path, text_of(one.get("ReplacementContent")), text_of(one.get("TargetContent"))) for one in chunks]


def _workspace(store: Path, id: str) -> str:
    """The transcript does not say; one of three files beside it may."""
    for folder, last in (load_optional(store / "cache/last_conversations.json", dict) or {}).items():
        if last == id:
            return str(folder)
    with suppress(OSError):
        for prompted in reread(store / "history.jsonl", Prompted):
            if prompted.conversation_id == id and prompted.workspace:
                return str(prompted.workspace)
    listed = load_optional(store / "cache/conversation_metadata.json", dict) or {}
    found = re.search(r"file://[^'\"]+", repr(listed.get("conversations", listed).get(id)))
    return path_of(found and found[0])


def _is_fullest(path: Path) -> bool:
    return path.name == "transcript_full.jsonl" or not path.with_name("transcript_full.jsonl").exists()


def _report_encrypted(path: Path, out: Transcript) -> None:
    if not (out.store / "brain" / path.stem / _LOGS).is_dir():
        out.skip("encrypted conversation, from before Antigravity wrote transcripts")


def _prepared(payload: wiring.Payload) -> wiring.Payload:
    """The hook runs before every call of the model, in the plugin's folder. What was said once is not said again."""
    cwd = path_of(next(iter(payload.get("workspacePaths") or ()), ""))
    return {**payload, "hook_event_name": "PreInvocation", "cwd": cwd, "prompt": payload.get("lastUserInput")}


_PLUGIN = "~/.gemini/config/plugins/peer"
_HOOK = {"type": "command", "command": "{hook}", "timeout": 10}
_HOMES = "~/.gemini/antigravity", "~/.gemini/antigravity-cli", "~/.gemini/antigravity-ide"

WIRING = wiring.Wiring(
    home=_HOMES,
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
        speaks=("PreInvocation",),
        reply=lambda answer: {"injectSteps": [{"ephemeralMessage": answer.context}]},
        refuses=False,
        prepare=_prepared,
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
    sources=(
        ChosenLines(f"brain/*/{_LOGS}/transcript*.jsonl", Step, Reader, _is_fullest, shared_depth=1),
        Document("conversations/*.pb", _report_encrypted),
    ),
    wiring=WIRING,
)
