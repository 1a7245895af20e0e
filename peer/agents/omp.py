"""omp: pi's format, with a title line in front, subagents in a folder beside their parent, and edits by line."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from crdt.sessions import EDIT
from peer.agents import Agent, wiring
from peer.agents.families import pi_family
from peer.agents.families.pi_family import Block, Entry, Message
from peer.agents.kit import tools
from peer.agents.kit.lines import Lines
from peer.agents.kit.own_text import is_own_tool
from peer.agents.kit.rewinds import reread
from peer.agents.kit.transcript import UNIQUE_ID, Change, Transcript
from peer.agents.kit.values import text_of

_SECTION = re.compile(r"^[\[¶]([^\n#]{1,1024})#\w{2,8}\]?\r?$", re.M)
_NUMBERED = re.compile(r"^([ +-]) {0,8}\d{1,9}[| ]?", re.M)
_LINE_SELECTOR = re.compile(r":(?:raw|L?\d[\d,+L-]{0,80})(?::raw)?$")
_OWN_ENTRIES = "session_init reset_boundary mode_change service_tier_change ttsr_injection credential_pin"


class Reader(pi_family.Reader):
    bookkeeping = pi_family.Reader.bookkeeping | {*_OWN_ENTRIES.split(), "mcp_tool_selection"}

    def feed(self, entry: Entry, out: Transcript) -> None:
        if out.session_id or entry.type != "title":
            super().feed(entry, out)

    def flush(self, out: Transcript) -> None:
        """Read the title from the first line, which omp overwrites in place."""
        first = next(reread(out.path, Entry), None)
        if out.session_id and first and first.type == "title":
            out.title(first.title)

    def header(self, entry: Entry, out: Transcript) -> None:
        out.session(entry.id or pi_family.session_named(out.path.name))
        parent = out.path.parent.with_name(f"{out.path.parent.name}.jsonl")
        if parent.is_file():
            headers = (earlier.id for earlier in reread(parent, Entry, stop=2) if earlier.type == "session")
            out.parent(next(headers, None), "subagent")
        super().header(entry, out)

    def typed(self, text: str, message: Message, out: Transcript) -> str:
        is_subagent = out.stream.parent and out.stream.parent.relation == "subagent"
        if message.synthetic or (message.attribution == "agent" and not is_subagent):
            return ""
        return super().typed(text, message, out)

    def call(self, block: Block, out: Transcript) -> None:
        fields = dict(tools.fields_of(block.arguments))
        fields.pop("i", None)  # the model's note on its intent
        path = text_of(fields.get("path"))
        if "://" in path:  # a page, or one of omp's own resources and tools
            out.tool(block.name, tools.format_fields(fields), block.id, own=is_own_tool(path.partition("://")[2]))
        elif block.name == "read" and path:
            out.read(_LINE_SELECTOR.sub("", path), block.id)
        elif block.name == "edit" and (changes := _requested_changes(path, fields)):
            out.edit(changes, block.id)
        else:
            tools.call(out, block.name, fields, block.id)

    def result(self, message: Message, out: Transcript) -> None:
        id = message.tool_call_id or ""
        # Only the result of an edit by line has the old text. If the id is unique, the edit is recorded again with it.
        if (
            message.tool_name == "edit"
            and not message.is_error
            and len(id) >= UNIQUE_ID
            and out.pending_kind(id) == EDIT
        ):
            details = pi_family.details_of(message)
            files = details.get("perFileResults") or [details]
            changes = [_applied_change(file) for file in files if file.get("path") and file.get("diff")]
            if len(changes) == len(out.stream.calls[id][0].events):
                out.edit(changes, id)
        super().result(message, out)


def _requested_changes(path: str, fields: dict[str, Any]) -> list[Change]:
    """Return the changes that an edit asks for, if it is in one of omp's own forms."""
    if isinstance(script := fields.get("input"), str):
        sections = _SECTION.split(script)[1:]
        by_line: list[Change] = [
            (name, "\n".join(line[1:] for line in body.splitlines() if line.startswith("+")), "")
            for name, body in zip(sections[::2], sections[1::2], strict=True)
        ]
        return by_line or tools.changes_of_patch(script)
    changes: list[Change] = []
    for edit in fields.get("edits") or [fields]:
        if not isinstance(edit, dict):
            continue
        file = text_of(edit.get("path")) or path
        if not file:
            continue
        if isinstance(diff := edit.get("diff"), str):
            changes.append((file, diff, None) if edit.get("op") == "create" else tools.change_of_diff(file, diff))
        elif "lines" in edit or "loc" in edit:
            changes.append((file, text_of(edit.get("lines") or edit.get("content")), ""))
    return changes


def _applied_change(file: dict[str, Any]) -> Change:
    return tools.change_of_diff(text_of(file["path"]), _NUMBERED.sub(r"\1", text_of(file["diff"])))


def _profiles(store: Path) -> list[Path]:
    home = store.parents[1] if store.parent.name == "agent" else store.parent
    return [*home.glob("profiles/*/agent/sessions"), *home.glob("profiles/*/sessions")]


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload | None:
    fields = dict(tools.fields_of(payload.get("tool_input")))
    path = text_of(fields.get("path"))
    if "://" in path:
        return None
    if payload.get("tool_name") == "edit" and (changes := _requested_changes(path, fields)):
        path = changes[0][0]
    return {**payload, "tool_input": {**fields, "path": _LINE_SELECTOR.sub("", path)}} if path else payload


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}mcp.json"),
        wiring.plugin(f"{folder}extensions/peer.js", "pi.js"),
        wiring.slash_command(f"{folder}commands/recall.md"),
    )


WIRING = wiring.Wiring(
    home=("~/.omp/agent",),
    programs=("omp",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".omp/"), wiring.PROJECT_SKILL),
    dialect=replace(wiring.PLUGIN, prepare=_prepare_payload),
    start=("omp", "{prompt}"),
    resume=("omp", "--resume", "{id}"),
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="omp",
    title="omp",
    stores=("~/.omp/agent/sessions", "~/.local/share/omp/sessions", "$XDG_DATA_HOME/omp/sessions"),
    listed_stores=_profiles,
    other_folders=("~/.omp/profiles", "~/.local/share/omp/profiles"),
    formats=(Lines("*/**/*.jsonl", Entry, Reader, shared_depth=1),),
    wiring=WIRING,
)
