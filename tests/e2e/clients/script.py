"""What the scripted model does next, in terms of whichever tools the client offers."""

import json
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path

COMPACTION = re.compile(
    r"detailed summary of the conversation|CONTEXT CHECKPOINT COMPACTION|<state_snapshot>"
    r"|context checkpoint summary|anchored summary|# Conversation\b",
    re.IGNORECASE,
)
SUMMARY = "The earlier conversation was summarised."
RECALL_TOOL = "mcp__peer__recall"


@dataclass(frozen=True)
class Say:
    """End the turn. `tokens` is the context size reported to the client, which compacts when that is large."""

    text: str
    tokens: int = 1000


@dataclass(frozen=True)
class Call:
    """Call a tool by the name that this client gives it."""

    name: str
    arguments: dict | str

    def calls_by_tool(self, tools):
        return {self.name: self.arguments}


@dataclass(frozen=True)
class Shell:
    command: str

    def calls_by_tool(self, tools):
        described = {"command": self.command, "description": "Run a command"}
        return {
            "Bash": described,
            "run_shell_command": described,
            "bash": {"command": self.command},
            "exec_command": {"cmd": self.command},
        }


@dataclass(frozen=True)
class Read:
    path: Path

    def calls_by_tool(self, tools):
        path = str(self.path)
        return {
            "Read": {"file_path": path},
            "read_file": {"file_path": path},
            "read": {"filePath" if is_opencode(tools) else "path": path},
            "exec_command": {"cmd": f"cat {path}"},
        }


@dataclass(frozen=True)
class Edit:
    """Replace one whole line. Most clients insist on a `Read` of the file first."""

    path: Path
    old: str
    new: str

    def calls_by_tool(self, tools):
        path, old, new = str(self.path), self.old, self.new
        usual = {"file_path": path, "old_string": old, "new_string": new}
        if "read_file" in tools:
            edit = usual
        elif is_opencode(tools):
            edit = {"filePath": path, "oldString": old, "newString": new}
        else:
            edit = {"path": path, "edits": [{"oldText": old, "newText": new}]}
        return {
            "Edit": usual,
            "replace": {**usual, "instruction": "Apply the fix."},
            "edit": edit,
            "apply_patch": f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n",
        }


@dataclass(frozen=True)
class Recall:
    """Call `recall` on the MCP server named `peer`."""

    query: str

    def calls_by_tool(self, tools):
        arguments = {"query": self.query}
        named = {name: arguments for name in [*tools, RECALL_TOOL] if name.endswith("recall")}
        return named | {"tool_call": {"name": RECALL_TOOL, "arguments": arguments}}


@dataclass(frozen=True)
class Reply:
    text: str = ""
    call: Call | None = None
    tokens: int = 1000


def is_opencode(tools):
    """opencode and pi give their tools the same names and different arguments."""
    return "glob" in tools


def offered_tools(request):
    """Map each tool in a request, of any dialect, to its namespace or None."""
    groups = list(request.get("tools") or [])
    for item in request.get("input") or []:
        groups += item.get("tools") or []
    namespaces = {}
    for group in groups:
        namespace = group["name"] if group.get("type") == "namespace" else None
        for tool in group.get("functionDeclarations") or group.get("tools") or [group.get("function", group)]:
            namespaces[tool.get("name") or tool["type"]] = namespace
    return namespaces


def conversation(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


class Script:
    """Plays steps in order, one for each request that belongs to the turn."""

    def __init__(self, steps=()):
        self.steps = deque(steps)
        self.recall_is_loaded = False

    def reply(self, request):
        tools, whole = offered_tools(request), json.dumps(request)
        asked = [item for item in conversation(request) if item.get("role") == "user"]
        if COMPACTION.search(json.dumps(asked[-1:]) if tools else whole):
            if "ToolSearch" in tools:  # Claude Code
                return Reply(f"<summary>{SUMMARY}</summary>")
            if "<state_snapshot>" in whole:
                return Reply(f"<state_snapshot>{SUMMARY}</state_snapshot>")
            return Reply(SUMMARY)
        if not tools or "format" in (request.get("text") or {}):  # the client wants a title, or a routing decision
            wants_json = "json_schema" in whole or "application/json" in json.dumps(request.get("generationConfig"))
            return Reply('{"title": "A session"}' if wants_json else "A session")
        return self._play(tools) if self.steps else Reply("Done.")

    def _play(self, tools):
        step = self.steps[0]
        loader = next((name for name in ("ToolSearch", "tool_search") if name in tools), None)
        if isinstance(step, Recall) and loader and not self.recall_is_loaded:  # MCP tools are deferred
            self.recall_is_loaded = True
            return Reply(call=Call(loader, {"query": f"select:{RECALL_TOOL}"}))
        if isinstance(step, Say):
            reply = Reply(step.text, tokens=step.tokens)
        elif call := call_for(step, tools):
            reply = Reply(call=call)
        else:
            return Reply(f"No tool for {step} among {sorted(tools)}")  # the step stays unplayed, which fails the test
        self.steps.popleft()
        return reply


def call_for(step, tools):
    """Return the call that takes a step with the tools that this client offers, or None if there is none."""
    calls_by_tool = step.calls_by_tool(tools)
    for name, arguments in calls_by_tool.items():
        if name in tools:
            return Call(name, arguments)
    if "exec" in tools:  # Codex's code mode: tools are called from JavaScript
        for name in "exec_command", "apply_patch", RECALL_TOOL:
            if name in calls_by_tool:
                result = f"(await tools.{name}({json.dumps(calls_by_tool[name])}))"
                return Call("exec", f"text({result}.output);" if name == "exec_command" else f"text({result});")
    return None
