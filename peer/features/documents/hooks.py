"""Ingesting a project's instructions when a session starts, and offering the sections that match a prompt."""

from dataclasses import replace
from pathlib import Path

from crdt.clock import wall_ms
from index.core.scope import Scope
from index.projections.items import DOCUMENT
from peer.agents.kit.hook_event import SEARCHED_PROMPT, When
from peer.features.documents.service import KIND, Documents, DocumentSettings
from peer.memory.contributors import HookCall, Piece, Priority, contributor
from peer.memory.loaded_instructions import loaded_instructions, phrases_of, repeats
from peer.memory.view import StoredItem, View

MAX_SECTIONS = 2
MAX_CANDIDATES = 8


@contributor(When.START)
async def ingest_instructions(call: HookCall) -> None:
    call.machine.spawn(call.machine.service(Documents).on_folder_used(call.cwd, by_agent=True))


@contributor(When.PROMPT)
async def matching_sections(call: HookCall) -> list[Piece]:
    def find(view: View, scope: Scope) -> list[StoredItem]:
        from index.search.injection_gate import items_to_inject
        from index.search.request import Request

        scope = replace(scope, kinds=[DOCUMENT])
        prompt = call.event.typed[:SEARCHED_PROMPT]
        if not prompt or not view.sources(scope):
            return []
        hits = items_to_inject(view, Request(prompt, wall_ms(), scope, limit=MAX_CANDIDATES))
        items = [item for hit in hits for item in view.items(KIND, replace(scope, subjects=[hit.source.subject]))]
        return _new_to_agent(call, items)[:MAX_SECTIONS] if items else []

    call.machine.report_folder_used(call.cwd)
    if not call.machine.settings(DocumentSettings).inject:
        return []
    return [
        Piece(
            key=f"section {_body_of(item)}",  # the same from whichever file
            text=item.text,
            reason="a section of the project's instructions matches the prompt",
            priority=Priority.ANSWER + 5,
            source=item.source,
        )
        for item in await call.read(find)
    ]


def _body_of(section: StoredItem) -> str:
    """Return a section's words, without the first line, which has its file and headings."""
    return " ".join(section.text.partition("\n")[2].split())


def _new_to_agent(call: HookCall, sections: list[StoredItem]) -> list[StoredItem]:
    """Leave out the sections of the agent's own files and skills, and copies of those or of each other."""
    loaded = loaded_instructions(call)
    root = Path(call.place.root).resolve()
    new: list[StoredItem] = []
    for section in sections:
        path, body = root / str(section.fields.get("path")), _body_of(section)
        if path in loaded.files or _is_own_skill(path, call.speaker.agent) or loaded.repeat(body):
            continue
        if not repeats(body, (phrases_of(_body_of(other)) for other in new)):
            new.append(section)
    return new


def _is_own_skill(path: Path, agent: str) -> bool:
    return path.match(f".{agent}/skills/*/SKILL.md") or (agent != "claude" and path.match(".agents/skills/*/SKILL.md"))
