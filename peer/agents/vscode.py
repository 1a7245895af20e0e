"""Copilot Chat in VS Code: for each session, a log of patches to a JSON document, or in older versions the document."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.families import copilot_events
from peer.agents.kit import editors, tools
from peer.agents.kit.editors import path_of
from peer.agents.kit.lines import SHAPE_ERRORS, records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.agents.kit.whole_files import PreferredFile, load

WHOLE, SET, SPLICE, DELETE = range(4)
_COPIES = "GitHub.copilot-chat/transcripts"
_AROUND_EDITS = "\n```\n", "\n````\n"
_DENIED_OR_SKIPPED = {"type": 0}, {"type": 5}
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})\s*$")


class Patch(Struct, gc=False):
    kind: int
    k: list[str | int] = []
    v: Any = None
    i: int | None = None


class ToolCall(Struct, gc=False):
    id: str | None = None
    name: str = ""
    arguments: Any = None


class Round(Struct, rename="camel", gc=False):
    tool_calls: list[ToolCall] = []
    summary: Any = None


class Metadata(Struct, rename="camel", gc=False):
    session_id: str | None = None
    tool_call_rounds: list[Round] = []
    tool_call_results: dict[str, Any] = {}
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    resolved_model: str | None = None
    summary: Any = None


class Result(Struct, gc=False):
    metadata: Metadata | None = None


class Item(Struct, rename="camel", gc=False):
    kind: str | None = None
    value: Any = None
    content: Any = None
    name: Any = None
    inline_reference: Any = None
    base_uri: Any = None
    uri: Any = None
    edits: Any = None
    tool_id: str = ""
    tool_specific_data: Any = None
    invocation_message: Any = None
    is_confirmed: Any = None


class Request(Struct, rename="camel", gc=False):
    message: Any
    request_id: str | None = None
    timestamp: float | None = None
    model_id: str | None = None
    is_system_initiated: bool | None = None
    response: list[Item] | None = None
    result: Result | None = None


class Session(Struct, rename="camel"):
    requests: list[Any]
    session_id: str | None = None
    custom_title: str | None = None
    created: float | None = field(default=None, name="creationDate")


def read_session(path: Path, out: Transcript) -> None:
    if path.parent.match(_COPIES):
        return _read_copy(path, out)
    state = _apply_patches(path, out) if path.suffix == ".jsonl" else load(path)
    if state is None:
        return None
    session = msgspec.convert(state, Session, strict=False)
    requests = []
    for request in session.requests:
        try:
            requests.append(msgspec.convert(request, Request, strict=False))
        except msgspec.ValidationError:
            out.skip("record of an unexpected shape")
    out.session(session.session_id or path.stem)
    bases = (path_of(item.base_uri) for request in requests for item in request.response or () if item.base_uri)
    out.place(editors.workspace_of(path.parent.parent) or next(bases, None))
    out.title(session.custom_title)
    out.time = milliseconds(session.created)
    for number, request in enumerate(requests):
        _turn(request, request.request_id or str(number), out)
    return None


def _read_copy(path: Path, out: Transcript) -> None:
    """Read the copy of a session that the Copilot extension keeps."""
    reader = copilot_events.Reader()
    folder = editors.workspace_of(path.parents[2])
    for record in records(path, copilot_events.Record, out):
        try:
            reader.feed(record, out)
            out.place(out.stream.cwd or folder)
        except SHAPE_ERRORS:
            out.skip("record of an unexpected shape")


def _apply_patches(path: Path, out: Transcript) -> Any:
    """Apply a log's patches in order, and return the document that results."""
    root: dict[str | int, Any] = {"": None}
    for patch in records(path, Patch, out):
        keys: list[str | int] = [""] if patch.kind == WHOLE else ["", *patch.k]
        *parents, last = keys
        try:
            parent = root
            for key in parents:
                parent = parent[key]
            if patch.kind in (WHOLE, SET):
                parent[last] = patch.v
            elif patch.kind == SPLICE:
                members = parent[last] if isinstance(parent, list) else parent.setdefault(last, [])
                members[len(members) if patch.i is None else patch.i :] = patch.v or ()
            elif patch.kind == DELETE:
                parent.pop(last, None)
            else:
                out.unknown(f"patch {patch.kind}")
        except SHAPE_ERRORS:
            out.skip("patch that fits nowhere")
    return root[""]


def _turn(request: Request, id: str, out: Transcript) -> None:
    """Record one request and its response.

    The response's items give the order and the exit codes. The rounds, saved once the turn ends, give arguments and
    output.
    """
    metadata = (request.result and request.result.metadata) or Metadata()
    out.time = milliseconds(request.timestamp) or out.time
    out.model(metadata.resolved_model or (request.model_id or "").removeprefix("copilot/"))
    out.prompt("" if request.is_system_initiated else text_of(request.message), id)
    calls = [call for round in metadata.tool_call_rounds for call in round.tool_calls]
    waiting = calls[::-1]
    reply_parts: list[str] = []
    for number, item in enumerate([*(request.response or ()), Item("end")]):
        if item.kind in (None, "markdownContent"):
            text = text_of(item.content.get("value") if isinstance(item.content, dict) else item.value)
            reply_parts.append("" if text in _AROUND_EDITS else text)
        elif item.kind == "inlineReference":
            reply_parts.append(_reference(item))
        elif item.kind in ("toolInvocationSerialized", "end") or (item.kind == "textEditGroup" and not calls):
            out.reply("".join(reply_parts), f"{id}/{number - len(reply_parts)}")
            reply_parts = []
            _tool_item(item, waiting, bool(calls), metadata, out)
    for summary in (metadata.summary, *(round.summary for round in metadata.tool_call_rounds)):
        if text := text_of(summary):
            out.compaction(text, id)
    out.usage(metadata.prompt_tokens, metadata.output_tokens, id=id)


def _tool_item(item: Item, waiting: list[ToolCall], has_rounds: bool, metadata: Metadata, out: Transcript) -> None:
    """Record the tool call that a response item shows, and any calls before it that have no item."""
    terminal = tools.fields_of(item.tool_specific_data)
    line = tools.fields_of(terminal.get("commandLine"))
    script = text_of(line.get("userEdited") or line.get("original") or terminal.get("command"))
    status = tools.fields_of(terminal.get("terminalCommandState")).get("exitCode")
    refused = item.is_confirmed is False or item.is_confirmed in _DENIED_OR_SKIPPED
    if has_rounds:
        while waiting:  # a command is found by its script; others are taken in order
            is_command = waiting[-1].name == "run_in_terminal"
            if item.kind != "end" and is_command and not script:
                return
            call = waiting.pop()
            copilot_events.call(call.name, call.arguments, call.id, out)
            text = "".join(_texts(metadata.tool_call_results.get(call.id or "")))
            exit_match = out.pending_kind(call.id) == COMMAND and _EXIT.search(text, max(len(text) - 60, 0))
            matches_item = is_command == bool(script)
            out.result(
                call.id, text, exit=int(exit_match[1]) if exit_match else status, failed=refused and matches_item
            )
            if matches_item and item.kind != "end":
                return
    elif script:
        out.command(script)
        out.result(None, text_of(terminal.get("terminalCommandOutput")), exit=status, failed=refused)
    elif item.kind == "textEditGroup":
        out.edit([(path_of(item.uri), text_of(item.edits), "")])
    elif item.tool_id:
        message = tools.fields_of(item.invocation_message)
        uri = next(iter(tools.fields_of(message.get("uris")).values()), None)
        if item.tool_id == "copilot_readFile" and (path := path_of(uri)):
            out.read(path)
        else:
            out.tool(item.tool_id, text_of(message.get("value") or message.get("input")))


def _reference(item: Item) -> str:
    target = tools.fields_of(item.inline_reference)
    return text_of(item.name or target.get("name")) or re.split(r"[/\\]", path_of(target.get("uri") or target))[-1]


def _texts(node: object) -> Iterator[str]:
    """Yield the text in a result, which is a tree of prompt elements."""
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for child in node:
            yield from _texts(child)
    elif isinstance(node, dict):
        yield "\n" if node.get("lineBreakBefore") else ""
        for key in "content", "value", "node", "children", "text":
            yield from _texts(node.get(key))


def _forms(path: Path) -> list[Path]:
    """Return the files that a session can be in: its log of patches, its older document and the extension's copy."""
    folder = path.parents[2] / "chatSessions" if path.parent.match(_COPIES) else path.parent
    name = path.stem
    return [folder / f"{name}.jsonl", folder / f"{name}.json", folder.parent / _COPIES / f"{name}.jsonl"]


def _identity(path: Path) -> str:
    return str(_forms(path)[0])


def _format(pattern: str, shared_depth: int) -> PreferredFile:
    return PreferredFile(pattern, read_session, _forms, identity=_identity, shared_depth=shared_depth)


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload | None:
    """Ignore payloads from Copilot CLI, which runs the hooks in this folder as well as its own."""
    transcript = text_of(payload.get("transcript_path"))
    return payload if "hookEventName" in payload or "copilot-chat" in transcript.lower() else None


def _hooks(path: str) -> list[wiring.Part]:
    hook = {"type": "command", "command": "{hook}", "timeout": 10}
    return [wiring.Item(wiring.Role.HOOKS, path, ("hooks", event), hook) for event in _EVENTS]


_EVENTS = wiring.claude_events(without=("PostToolUseFailure", "SessionEnd"))
_INSTRUCTIONS = f'---\n# {wiring.OWN_MARK}\napplyTo: "**"\n---\n{{guidance}}\n'

WIRING = wiring.Wiring(
    home=editors.user_folders(editors.VS_CODE),
    instructions=("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"),
    every_home=True,
    parts=(
        wiring.mcp("mcp.json", ("servers", "peer"), type="stdio"),
        *_hooks("~/.copilot/hooks/peer-vscode.json"),
        wiring.File(wiring.Role.GUIDANCE, "prompts/peer.instructions.md", _INSTRUCTIONS),
    ),
    project_parts=(
        wiring.mcp(".vscode/mcp.json", ("servers", "peer"), type="stdio"),
        *_hooks(".github/hooks/peer-vscode.json"),
        wiring.PROJECT_SKILL,
    ),
    dialect=wiring.Dialect(
        _EVENTS, context_events=("SessionStart", "PreToolUse", "PostToolUse"), prepare=_prepare_payload
    ),
    start=("code", "chat", "{prompt}", "--add-file", "{file}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="vscode",
    title="VS Code Copilot Chat",
    stores=editors.user_folders(editors.VS_CODE),
    formats=(
        _format("workspaceStorage/*/chatSessions/*.json*", 3),
        _format(f"workspaceStorage/*/{_COPIES}/*.jsonl", 1),
        _format("globalStorage/*ChatSessions/*.json*", 2),
    ),
    wiring=WIRING,
)
