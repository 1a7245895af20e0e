"""GitHub Copilot CLI: a log of events for each session, with those of its subagents among them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.families import copilot_events
from peer.agents.families.copilot_events import Record
from peer.agents.kit import tools
from peer.agents.kit.hook_event import HookReply, When
from peer.agents.kit.lines import Lines
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.agents.kit.whole_files import WholeFile, decode_each, load, modified_ms

_TITLE = re.compile(r"^(?:name|summary): +['\"]?([^|>\s].*?)['\"]?\s*$", re.M)


class Reader(copilot_events.Reader):
    def flush(self, out: Transcript) -> None:
        if not self.main:
            return
        with suppress(OSError):
            workspace = _workspace_files(out.path)[0].read_text("utf-8", errors="replace")
            if match := _TITLE.search(workspace):
                out.session(self.main)
                out.title(match[1])


def _workspace_files(path: Path) -> list[Path]:
    return [path.with_name("workspace.yaml")]


class Outcome(Struct, gc=False):
    type: str = ""
    log: str | None = None


class TimelineItem(Struct, rename="camel", gc=False):
    type: str
    id: str | None = None
    timestamp: str | float | None = None
    text: str | None = None
    call_id: str | None = None
    name: str = ""
    arguments: Any = None
    result: Outcome | None = None


class SessionFile(Struct, rename="camel"):
    """A session as the first versions saved it. Its timeline has the times, and the prompts as they were typed."""

    session_id: str
    timeline: list[Raw]
    selected_model: str | None = None


def read_saved(path: Path, out: Transcript) -> None:
    saved: SessionFile = load(path, SessionFile)
    logs = out.store / "session-state"
    if (logs / f"{saved.session_id}.jsonl").exists() or (logs / saved.session_id / "events.jsonl").exists():
        return  # resuming converted it
    out.session(saved.session_id)
    out.model(saved.selected_model)
    out.time = modified_ms(path)
    for item in decode_each(saved.timeline, TimelineItem, out):
        out.time = milliseconds(item.timestamp) or out.time
        if item.type in ("user", "copilot"):
            add_message = out.prompt if item.type == "user" else out.reply
            add_message(item.text or "", item.id)
        elif item.type in ("tool_call_requested", "tool_call_completed"):
            _saved_call(item, out)
        elif item.type not in ("info", "error", "warning", "reasoning"):
            out.unknown(item.type)


def _saved_call(item: TimelineItem, out: Transcript) -> None:
    if not out.pending_kind(item.call_id):
        copilot_events.call(item.name, item.arguments, item.call_id, out)
    if item.result:
        text = item.result.log or ""
        status = None
        if out.pending_kind(item.call_id) == COMMAND:
            text, status = copilot_events.split_exit_code(text)
        out.result(item.call_id, text, exit=status, failed=item.result.type != "success")


_EVENTS = {
    "sessionStart": When.START,
    "userPromptSubmitted": When.PROMPT,
    "preToolUse": When.BEFORE_TOOL,
    "postToolUse": When.AFTER_TOOL,
    "postToolUseFailure": When.FAILURE,
    "preCompact": When.BEFORE_COMPACTION,
    "agentStop": When.STOP,
    "sessionEnd": When.END,
}


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload | None:
    if "hookEventName" in payload or "transcript_path" in payload:  # VS Code runs these too, and has its own
        return None
    output = text_of(tools.fields_of(payload.get("toolResult")).get("textResultForLlm"))
    call = tools.fields_of(next(iter(payload.get("toolCalls") or ()), None))  # newer versions ask about several
    prepared = {"toolName": call.get("name"), "toolArgs": call.get("args"), **payload}
    if parent := payload.get("parentAgentId"):
        prepared |= {"sessionId": parent, "agent_id": payload.get("agentId")}
    return prepared | {"exit_code": copilot_events.split_exit_code(output)[1]}


def _format_reply(answer: HookReply) -> object:
    if answer.refusal:
        return {"permissionDecision": "deny", "permissionDecisionReason": answer.refusal}
    return {"additionalContext": answer.context}


def _hooks(path: str) -> tuple[wiring.Part, ...]:
    hooks = {event: {"type": "command", "bash": f"{{hook}} {event}", "timeoutSec": 10} for event in _EVENTS}
    return (
        wiring.Entry(wiring.Role.HOOKS, path, ("version",), 1, shared=True),
        *(wiring.Item(wiring.Role.HOOKS, path, ("hooks", event), hook) for event, hook in hooks.items()),
    )


WIRING = wiring.Wiring(
    home=("$COPILOT_HOME", "~/.copilot"),
    instructions=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
    programs=("copilot",),
    parts=(wiring.mcp("mcp-config.json", type="local", tools=["*"]), *_hooks("hooks/peer.json"), wiring.skill()),
    project_parts=(*_hooks(".github/hooks/peer.json"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(
        _EVENTS,
        context_events=("userPromptSubmitted", "postToolUse", "postToolUseFailure"),
        reply=_format_reply,
        prepare=_prepare_payload,
        compaction_marker=b'"type":"session.compaction_complete"',
    ),
    start=("copilot", "--add-dir", "{folder}", "--interactive", "{prompt}"),
    resume=("copilot", "--resume={id}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="copilot",
    title="Copilot CLI",
    stores=("~/.copilot", "$COPILOT_HOME"),
    formats=(
        Lines("session-state/*/events.jsonl", Record, Reader, companions=_workspace_files, shared_depth=1),
        Lines("session-state/*.jsonl", Record, Reader),
        WholeFile("history-session-state/session_*.json", read_saved),
    ),
    wiring=WIRING,
)
