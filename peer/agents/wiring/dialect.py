"""Converts an agent's hook payload to a `HookEvent`, and a `HookReply` to the output that the agent expects."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from peer.agents.kit import tools
from peer.agents.kit.hook_event import HookEvent, HookReply, ToolCall, When
from peer.agents.kit.own_text import is_own_tool, without_frames, without_peer_run
from peer.agents.kit.values import text_of

Payload = Mapping[str, Any]
Reply = Callable[[HookReply], object]  # text is printed as it is, None not at all, and anything else as JSON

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


def claude_reply(answer: HookReply) -> object:
    specific = {"hookEventName": answer.event}
    if answer.refusal:
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": answer.refusal}
    else:
        specific["additionalContext"] = answer.context
    reply: dict[str, object] = {"hookSpecificOutput": specific}
    if answer.receipt:
        reply["systemMessage"] = answer.receipt
    return reply


def plain_reply(answer: HookReply) -> object:
    return answer.context


@dataclass(frozen=True)
class Dialect:
    """One agent's hook protocol.

    A payload's fields are looked up under their usual names, in snake or camel case. `prepare` renames any others.
    """

    events: Mapping[str, When]  # BEFORE_TOOL stands for all tools, and is narrowed by the tool's name
    context_events: Collection[str]  # the events whose context reaches the model
    _: KW_ONLY
    reply: Reply = claude_reply
    can_refuse: bool = True  # whether `reply` can stop a tool call
    max_context_bytes: int = 9_500  # bytes of context that the agent passes on whole
    compaction_marker: bytes = b""  # without a compaction hook: the bytes that compacting adds to the transcript
    prepare: Callable[[Payload], Payload | None] = lambda payload: payload  # returns None to ignore the payload

    def parse_event(self, sent: Payload, event: str = "", cwd: str = "") -> HookEvent | None:
        """Return the event in a payload, or None if it is to be ignored.

        `event` comes from the hook's command line, for agents whose payload does not name it.
        """
        payload = self.prepare({**sent, "hook_event_name": event} if event else sent) or {}
        event = _first_string(payload, "hook_event_name", "hookEventName")
        when = self.events.get(event)
        if when is None:
            return None
        cwd = _first_string(payload, "cwd") or cwd
        source = _first_string(payload, "source")
        tool = _tool_call(payload, cwd)
        if tool and is_own_tool(tool.name) and when is not When.BEFORE_TOOL:
            return None
        if when is When.START and source == "compact":
            when = When.AFTER_COMPACTION
        return HookEvent(
            when=_narrow(when, tool) if tool else when,
            name=event,
            session=_first_string(payload, "session_id", "sessionId", "conversation_id", "conversationId"),
            subagent=_first_string(payload, "agent_id"),
            cwd=cwd,
            transcript=_first_string(payload, "transcript_path", "transcriptPath"),
            source=source,
            prompt=without_frames(_first_string(payload, "prompt")).strip(),
            tool=tool,
        )


def _first_string(payload: Payload, *names: str) -> str:
    for name in names:
        value = payload.get(name)
        if isinstance(value, str) and value:
            return value
    return ""


def _first_value(payload: Payload, *names: str) -> Any:
    return next((payload[name] for name in names if payload.get(name) is not None), None)


def _tool_call(payload: Payload, cwd: str) -> ToolCall | None:
    name = _first_string(payload, "tool_name", "toolName")
    if not name:
        return None
    arguments = tools.fields_of(_first_value(payload, "tool_input", "toolInput", "toolArgs"))
    lower_name = name.lower()
    script = tools.script_of(_first_value(arguments, "command", "cmd")) if lower_name in tools.SHELLS else ""
    file = _first_string(arguments, "file_path", "path", "filePath", "notebook_path", "absolute_path", "target_file")
    edited = [file] if lower_name in tools.EDITS and file else []
    if lower_name in tools.PATCHES or script.startswith("apply_patch"):
        patch = script or _first_string(arguments, "command", "input", "patch", "patchText")
        script = ""
        edited = [path for path, _, _ in tools.changes_of_patch(patch)]

    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(cwd, path))  # noqa: PTH118 (pathlib keeps `..`)

    status = payload.get("exit_code")
    return ToolCall(
        name=name,
        arguments=arguments,
        command=without_peer_run(script),
        reads=absolute(file) if lower_name in tools.READS and file else "",
        edits=tuple(map(absolute, edited)),
        output=_output(_first_value(payload, "error", "tool_response", "toolResponse", "tool_output", "toolResult")),
        exit=status if isinstance(status, int) else None,
    )


def _output(response: object) -> str:
    if isinstance(response, dict):
        parts = [response.get(name) for name in ("stdout", "stderr", "llmContent", "textResultForLlm", "output")]
        return text_of(parts) or text_of(response)
    return text_of(response)


def _narrow(when: When, tool: ToolCall) -> When:
    """Make a tool event more exact: a failure by its exit code, and an edit, command or read by its arguments."""
    if when is When.AFTER_TOOL and tool.exit:
        return When.FAILURE
    if when is When.BEFORE_TOOL:
        if tool.edits:
            return When.BEFORE_EDIT
        if tool.command:
            return When.BEFORE_COMMAND
        if tool.reads:
            return When.BEFORE_READ
    return when


# The protocol of Peer's own plugins: Claude Code's events and fields, answered with the fields of `HookReply`.
PLUGIN = Dialect(
    CLAUDE_EVENTS | {"PostCompact": When.AFTER_COMPACTION},
    context_events=("UserPromptSubmit", "PostToolUse", "PostToolUseFailure"),
    reply=lambda answer: answer,
)
