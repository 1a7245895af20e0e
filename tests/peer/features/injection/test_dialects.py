import pytest

from peer import agents
from peer.agents.kit.hook_event import HookReply, When

PATCH = "*** Begin Patch\n*** Update File: src/../cart.py\n@@\n-a\n+b\n*** End Patch\n"


def parsed_event(agent, event, **fields):
    payload = {"hook_event_name": event, "session_id": "s", "cwd": "/shop", **fields}
    return agents.load(agent).wiring.dialect.parse_event(payload)


@pytest.mark.parametrize(
    ("agent", "event", "tool", "arguments"),
    [
        ("claude", "PreToolUse", "Edit", {"file_path": "/shop/cart.py"}),
        ("codex", "PreToolUse", "apply_patch", {"command": PATCH}),
        ("gemini", "BeforeTool", "replace", {"file_path": "/shop/cart.py"}),
        ("opencode", "PreToolUse", "edit", {"filePath": "/shop/cart.py"}),
        ("pi", "PreToolUse", "edit", {"path": "cart.py"}),
    ],
)
def test_an_edit_is_the_same_event_in_every_agent(agent, event, tool, arguments):
    edit = parsed_event(agent, event, tool_name=tool, tool_input=arguments)

    assert (edit.when, edit.tool.edits) == (When.BEFORE_EDIT, ("/shop/cart.py",))


def test_gemini_tells_of_a_failure_only_in_its_text_and_glues_context_to_the_prompt():
    response = {
        "llmContent": "<untrusted_context>\nOutput: boom\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>"
    }
    failed = parsed_event("gemini", "AfterTool", tool_name="run_shell_command", tool_response=response)

    assert (failed.when, failed.tool.exit, failed.tool.output[:4]) == (When.FAILURE, 2, "boom")
    assert parsed_event("gemini", "BeforeAgent", prompt="<hook_context>old</hook_context>\n\nnew").prompt == "new"


def test_events_that_peer_has_no_use_for_are_passed_over():
    assert parsed_event("qwen", "UserPromptSubmit", prompt="") is None
    assert parsed_event("claude", "SessionStart", cursor_version="2") is None
    assert parsed_event("claude", "PostToolUse", tool_name="mcp__peer__recall") is None
    assert parsed_event("claude", "AnEventOfTomorrow") is None


def test_context_never_decides_a_permission():
    reply = agents.load("claude").wiring.dialect.reply(HookReply("PreToolUse", context="text"))

    assert reply == {"hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "text"}}
