"""GitHub Copilot CLI: a log of events for each session, with those of its subagents among them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND
from peer.agents import wiring
from peer.agents.families import copilot_events
from peer.agents.families.copilot_events import Record
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.documents import Document, each, load, saved_at
from peer.agents.kit.lines import Lines
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.hooks.moment import Answer, When

_TITLE = re.compile(r"^(?:name|summary): +['\"]?([^|>\s].*?)['\"]?\s*$", re.M)


class Reader(copilot_events.Reader):
    def pause(self, out: Transcript) -> None:
        with suppress(OSError):
            if self.main and (found := _TITLE.search(_workspace(out.path)[0].read_text("utf-8", errors="replace"))):
                out.session(self.main)
                out.title(found[1])


def _workspace(path: Path) -> list[Path]:
    return [path.with_name("workspace.yaml")]


class Outcome(Struct, gc=False):
    type: str = ""
    log: str | None = None


class Shown(Struct, rename="camel", gc=False):
    type: str
    id: str | None = None
    timestamp: str | float | None = None
    text: str | None = None
    call_id: str | None = None
    name: str = ""
    arguments: Any = None
    result: Outcome | None = None


class Saved(Struct, rename="camel"):
    """A session of the first versions. Its timeline has the times, and the prompts as they were typed."""

    session_id: str
    timeline: list[Raw]
    selected_model: str | None = None


def read_saved(path: Path, out: Transcript) -> None:
    saved: Saved = load(path, Saved)
    logs = out.store / "session-state"
    if (logs / f"{saved.session_id}.jsonl").exists() or (logs / saved.session_id / "events.jsonl").exists():
        return  # resuming converted it
    out.session(saved.session_id)
    out.model(saved.selected_model)
    out.time = saved_at(path)
    for shown in each(saved.timeline, Shown, out):
        out.time = milliseconds(shown.timestamp) or out.time
        if shown.type in ("user", "copilot"):
            (out.prompt if shown.type == "user" else out.reply)(shown.text or "", shown.id)
        elif shown.type in ("tool_call_requested", "tool_call_completed"):
            _saved_call(shown, out)
        elif shown.type not in ("info", "error", "warning", "reasoning"):
            out.unknown(shown.type)


def _saved_call(shown: Shown, out: Transcript) -> None:
    if not out.awaited(shown.call_id):
        copilot_events.call(shown.name, shown.arguments, shown.call_id, out)
    if shown.result:
        text = shown.result.log or ""
        text, status = copilot_events.ending(text) if out.awaited(shown.call_id) == COMMAND else (text, None)
        out.result(shown.call_id, text, exit=status, failed=shown.result.type != "success")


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


def _prepared(payload: wiring.Payload) -> wiring.Payload | None:
    if "hookEventName" in payload or "transcript_path" in payload:  # VS Code runs these too, and has its own
        return None
    printed = text_of(tools.fields_of(payload.get("toolResult")).get("textResultForLlm"))
    call = tools.fields_of(next(iter(payload.get("toolCalls") or ()), None))  # newer versions ask about several
    prepared = {"toolName": call.get("name"), "toolArgs": call.get("args"), **payload}
    if parent := payload.get("parentAgentId"):
        prepared |= {"sessionId": parent, "agent_id": payload.get("agentId")}
    return prepared | {"exit_code": copilot_events.ending(printed)[1]}


def _reply(answer: Answer) -> object:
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
    programs=("copilot",),
    parts=(wiring.mcp("mcp-config.json", type="local", tools=["*"]), *_hooks("hooks/peer.json"), wiring.skill()),
    project_parts=(*_hooks(".github/hooks/peer.json"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(
        _EVENTS,
        speaks=("userPromptSubmitted", "postToolUse", "postToolUseFailure"),
        reply=_reply,
        prepare=_prepared,
        summary=b'"type":"session.compaction_complete"',
    ),
    start=("copilot", "--interactive", "{prompt}"),
    resume=("copilot", "--resume={id}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="copilot",
    title="Copilot CLI",
    stores=("~/.copilot", "$COPILOT_HOME"),
    sources=(
        Lines("session-state/*/events.jsonl", Record, Reader, companions=_workspace, shared_depth=1),
        Lines("session-state/*.jsonl", Record, Reader),
        Document("history-session-state/session_*.json", read_saved),
    ),
    wiring=WIRING,
)
