"""Dialects: how an agent's hook payload becomes a `Moment`, and how the answer goes back."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from peer.agents.kit import tools
from peer.agents.kit.own_text import is_own_tool, without_frames, without_router
from peer.agents.kit.values import text_of
from peer.hooks.moment import Answer, Moment, Tool, When

Payload = Mapping[str, Any]
Reply = Callable[[Answer], object]  # text is printed as it is, None not at all, and anything else as JSON

CLAUDE_EVENTS = {
    "SessionStart": When.START,
    "UserPromptSubmit": When.PROMPT,
    "PreToolUse": When.BEFORE_TOOL,
    "PostToolUse": When.AFTER_TOOL,
    "PostToolUseFailure": When.FAILURE,
    "PreCompact": When.BEFORE_COMPACTION,
    "Stop": When.STOP,
    "SessionEnd": When.END,
}


def claude_events(*, without: Collection[str]) -> dict[str, When]:
    return {event: when for event, when in CLAUDE_EVENTS.items() if event not in without}


def claude_reply(answer: Answer) -> object:
    specific = {"hookEventName": answer.event}
    if answer.refusal:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": answer.refusal}
    else:
        specific["additionalContext"] = answer.context
    return {"hookSpecificOutput": specific} | ({"systemMessage": answer.receipt} if answer.receipt else {})


def plain_reply(answer: Answer) -> object:
    return answer.context


@dataclass(frozen=True)
class Dialect:
    """Fields are found under their usual names, in snake or camel case; `prepare` renames any others."""

    events: Mapping[str, When]  # BEFORE_TOOL stands for all tools, and is narrowed by the tool's name
    speaks: Collection[str]  # the events whose context reaches the model
    _: KW_ONLY
    reply: Reply = claude_reply
    refuses: bool = True  # whether `reply` can stop a tool call
    cap: int = 9_500  # bytes of context that the agent passes on whole
    summary: bytes = b""  # for an agent with no compaction hook: what compacting adds to its transcript
    prepare: Callable[[Payload], Payload | None] = lambda payload: payload  # None: not a moment of this agent's

    def moment(self, sent: Payload, event: str = "", cwd: str = "") -> Moment | None:
        """`event` is from the hook's command line, for agents whose payload names none."""
        payload = self.prepare({**sent, "hook_event_name": event} if event else sent) or {}
        event = _text(payload, "hook_event_name", "hookEventName")
        if (when := self.events.get(event)) is None:
            return None
        cwd, source = _text(payload, "cwd") or cwd, _text(payload, "source")
        tool = _tool(payload, cwd)
        if tool and is_own_tool(tool.name) and when is not When.BEFORE_TOOL:
            return None
        if when is When.START and source == "compact":
            when = When.AFTER_COMPACTION
        return Moment(
            when=_narrowed(when, tool) if tool else when,
            event=event,
            session=_text(payload, "session_id", "sessionId", "conversation_id", "conversationId"),
            subagent=_text(payload, "agent_id"),
            cwd=cwd,
            transcript=_text(payload, "transcript_path", "transcriptPath"),
            source=source,
            prompt=without_frames(_text(payload, "prompt")).strip(),
            tool=tool,
        )


def _text(payload: Payload, *names: str) -> str:
    return next((value for name in names if isinstance(value := payload.get(name), str) and value), "")


def _any(payload: Payload, *names: str) -> Any:
    return next((payload[name] for name in names if payload.get(name) is not None), None)


def _tool(payload: Payload, cwd: str) -> Tool | None:
    if not (name := _text(payload, "tool_name", "toolName")):
        return None
    arguments, known = tools.fields_of(_any(payload, "tool_input", "toolInput", "toolArgs")), name.lower()
    script = tools.script_of(_any(arguments, "command", "cmd")) if known in tools.SHELLS else ""
    named = _text(arguments, "file_path", "path", "filePath", "notebook_path", "absolute_path", "target_file")
    edited = [named] if known in tools.EDITS and named else []
    if known in tools.PATCHES or script.startswith("apply_patch"):
        patch, script = script or _text(arguments, "command", "input", "patch", "patchText"), ""
        edited = [path for path, _, _ in tools.changes_of_patch(patch)]

    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(cwd, path))  # noqa: PTH118 (pathlib keeps `..`)

    status = payload.get("exit_code")
    return Tool(
        name=name,
        arguments=arguments,
        command=without_router(script),
        reads=absolute(named) if known in tools.READS and named else "",
        edits=tuple(map(absolute, edited)),
        output=_output(_any(payload, "error", "tool_response", "toolResponse", "tool_output", "toolResult")),
        exit=status if isinstance(status, int) else None,
    )


def _output(response: object) -> str:
    if isinstance(response, dict):
        parts = [response.get(name) for name in ("stdout", "stderr", "llmContent", "textResultForLlm", "output")]
        return text_of(parts) or text_of(response)
    return text_of(response)


def _narrowed(when: When, tool: Tool) -> When:
    if when is When.AFTER_TOOL and tool.exit:
        return When.FAILURE
    if when is When.BEFORE_TOOL:
        kinds = {When.BEFORE_EDIT: tool.edits, When.BEFORE_COMMAND: tool.command, When.BEFORE_READ: tool.reads}
        return next((kind for kind, applies in kinds.items() if applies), when)
    return when


# What Peer's own plugins speak: Claude Code's events and fields, answered with the fields of `Answer`.
PLUGIN = Dialect(
    CLAUDE_EVENTS | {"PostCompact": When.AFTER_COMPACTION},
    speaks=("UserPromptSubmit", "PostToolUse", "PostToolUseFailure"),
    reply=lambda answer: answer,
)
