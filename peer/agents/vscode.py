"""Copilot Chat in VS Code: a log of patches to one document for each session; in older versions, the document."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from crdt.sessions import COMMAND
from peer.agents import wiring
from peer.agents.families import copilot_events
from peer.agents.kit import editors, tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.choices import BestDocument
from peer.agents.kit.documents import load
from peer.agents.kit.editors import path_of
from peer.agents.kit.lines import MISSHAPEN, records
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of

WHOLE, SET, SPLICE, DELETE = range(4)
_COPIES = "GitHub.copilot-chat/transcripts"
_AROUND_EDITS = "\n```\n", "\n````\n"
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
    state = _replayed(path, out) if path.suffix == ".jsonl" else load(path)
    if state is None:
        return None
    session, requests = msgspec.convert(state, Session, strict=False), []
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
    reader, folder = copilot_events.Reader(), editors.workspace_of(path.parents[2])
    for record in records(path, copilot_events.Record, out):
        try:
            reader.feed(record, out)
            out.place(out.stream.cwd or folder)
        except MISSHAPEN:
            out.skip("record of an unexpected shape")


def _replayed(path: Path, out: Transcript) -> Any:
    root: dict[str | int, Any] = {"": None}
    for patch in records(path, Patch, out):
        keys: list[str | int] = [""] if patch.kind == WHOLE else ["", *patch.k]
        *way, last = keys
        try:
            parent = root
            for key in way:
                parent = parent[key]
            if patch.kind in (WHOLE, SET):
                parent[last] = patch.v
            elif patch.kind == SPLICE:
                listed = parent[last] if isinstance(parent, list) else parent.setdefault(last, [])
                listed[len(listed) if patch.i is None else patch.i :] = patch.v or ()
            elif patch.kind == DELETE:
                parent.pop(last, None)
            else:
                out.unknown(f"patch {patch.kind}")
        except MISSHAPEN:
            out.skip("patch that fits nowhere")
    return root[""]


def _turn(request: Request, id: str, out: Transcript) -> None:
    """The screen's items give the order and the exit codes; the rounds give arguments and output, once a turn ends."""
    metadata = (request.result and request.result.metadata) or Metadata()
    out.time = milliseconds(request.timestamp) or out.time
    out.model(metadata.resolved_model or (request.model_id or "").removeprefix("copilot/"))
    out.prompt("" if request.is_system_initiated else text_of(request.message), id)
    calls = [call for round in metadata.tool_call_rounds for call in round.tool_calls]
    waiting, said = calls[::-1], list[str]()
    for number, item in enumerate([*(request.response or ()), Item("end")]):
        if item.kind in (None, "markdownContent"):
            text = text_of(item.content.get("value") if isinstance(item.content, dict) else item.value)
            said.append("" if text in _AROUND_EDITS else text)
        elif item.kind == "inlineReference":
            said.append(_reference(item))
        elif item.kind in ("toolInvocationSerialized", "end") or (item.kind == "textEditGroup" and not calls):
            out.reply("".join(said), f"{id}/{number - len(said)}")
            said = []
            _act(item, waiting, bool(calls), metadata, out)
    for summary in (metadata.summary, *(round.summary for round in metadata.tool_call_rounds)):
        if text := text_of(summary):
            out.compaction(text, id)
    out.usage(metadata.prompt_tokens, metadata.output_tokens, id=id)


def _act(item: Item, waiting: list[ToolCall], has_rounds: bool, metadata: Metadata, out: Transcript) -> None:
    terminal = tools.fields_of(item.tool_specific_data)
    line = tools.fields_of(terminal.get("commandLine"))
    script = text_of(line.get("userEdited") or line.get("original") or terminal.get("command"))
    status = tools.fields_of(terminal.get("terminalCommandState")).get("exitCode")
    refused = item.is_confirmed is False or item.is_confirmed in ({"type": 0}, {"type": 5})
    if has_rounds:
        while waiting:  # a command is found by its script; others are taken in order
            is_command = waiting[-1].name == "run_in_terminal"
            if item.kind != "end" and is_command and not script:
                return
            call = waiting.pop()
            copilot_events.call(call.name, call.arguments, call.id, out)
            text = "".join(_texts(metadata.tool_call_results.get(call.id or "")))
            printed = out.awaited(call.id) == COMMAND and _EXIT.search(text, max(len(text) - 60, 0))
            own = is_command == bool(script)
            out.result(call.id, text, exit=int(printed[1]) if printed else status, failed=refused and own)
            if own and item.kind != "end":
                return
    elif script:
        out.command(script)
        out.result(None, text_of(terminal.get("terminalCommandOutput")), exit=status, failed=refused)
    elif item.kind == "textEditGroup":
        out.edit([(path_of(item.uri), text_of(item.edits), "")])
    elif item.tool_id:
        shown = tools.fields_of(item.invocation_message)
        named = next(iter(tools.fields_of(shown.get("uris")).values()), None)
        if item.tool_id == "copilot_readFile" and (path := path_of(named)):
            out.read(path)
        else:
            out.tool(item.tool_id, text_of(shown.get("value") or shown.get("input")))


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
    folder = path.parents[2] / "chatSessions" if path.parent.match(_COPIES) else path.parent
    name = path.stem
    return [folder / f"{name}.jsonl", folder / f"{name}.json", folder.parent / _COPIES / f"{name}.jsonl"]


def _name(path: Path) -> str:
    return str(_forms(path)[0])


def _source(pattern: str, shared_depth: int) -> BestDocument:
    return BestDocument(pattern, read_session, _forms, identity=_name, shared_depth=shared_depth)


def _prepared(payload: wiring.Payload) -> wiring.Payload | None:
    """Copilot CLI runs the hooks in this folder too, and has its own."""
    transcript = text_of(payload.get("transcript_path"))
    return payload if "hookEventName" in payload or "copilot-chat" in transcript.lower() else None


def _hooks(path: str) -> list[wiring.Part]:
    hook = {"type": "command", "command": "{hook}", "timeout": 10}
    return [wiring.Item(wiring.Role.HOOKS, path, ("hooks", event), hook) for event in _EVENTS]


_EVENTS = wiring.claude_events(without=("PostToolUseFailure", "SessionEnd"))
_INSTRUCTIONS = f'---\n# {wiring.OWN_MARK}\napplyTo: "**"\n---\n{{guidance}}\n'

WIRING = wiring.Wiring(
    home=editors.user_folders(editors.VS_CODE),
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
    dialect=wiring.Dialect(_EVENTS, speaks=("SessionStart", "PreToolUse", "PostToolUse"), prepare=_prepared),
    start=("code", "chat", "{prompt}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="vscode",
    title="VS Code Copilot Chat",
    stores=editors.user_folders(editors.VS_CODE),
    sources=(
        _source("workspaceStorage/*/chatSessions/*.json*", 3),
        _source(f"workspaceStorage/*/{_COPIES}/*.jsonl", 1),
        _source("globalStorage/*ChatSessions/*.json*", 2),
    ),
    wiring=WIRING,
)
