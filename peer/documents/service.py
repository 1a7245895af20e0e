"""Keeping a project's documents in the memory, one item for each section.

A section's subject is derived from its content, so two machines that read one file store it once, and an edit to a
file touches only the sections that changed.
"""

import asyncio
import os
import time
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from crdt.entry import Draft, derived_subject
from crdt.errors import PeerError
from crdt.items import ITEM
from crdt.sessions import Place
from index.projections.documents import DOCUMENT
from index.scope import Scope
from peer.capture.places import place_of
from peer.capture.service import Capture
from peer.indexing.service import Indexing
from peer.items import current, item_drafts
from peer.machine import Machine, Service
from peer.settings import Section
from peer.spaces.service import Spaces

KIND, TOPIC = ITEM + DOCUMENT, "documents"
VISIT_SECONDS = 20


class DocumentSettings(Section, frozen=True):
    """`automatic` takes in a project's instruction files when Peer is first used there, and again when they change."""

    table = "documents"
    automatic: bool = True


class Ingested(Struct):
    path: str
    state: str  # new, changed, unchanged, removed or failed
    sections: int = 0
    problem: str = ""


class Seen(Struct):
    """What this machine last read of a file."""

    root: str
    stamp: tuple[int, int]
    subjects: list[bytes]


class Documents(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._visited: dict[str, float] = {}
        self._working = asyncio.Lock()

    async def visit(self, folder: str, *, by_agent: bool = False) -> None:
        """A command run in some folder does not make a project of it; an agent that works there does."""

        now = time.monotonic()
        self._visited = {known: until for known, until in self._visited.items() if until > now}
        if (folder in self._visited and not by_agent) or not self.machine.settings(DocumentSettings).automatic:
            return
        self._visited[folder] = now + VISIT_SECONDS
        place = await asyncio.to_thread(place_of, folder)
        known = by_agent or (await self.machine.service(Indexing).index()).projects.of(place)
        if known and Path(place.root) != Path.home() and not self.machine.service(Capture).excludes(place):
            await self.refresh(place)

    async def refresh(self, place: Place, chosen: Collection[Path] = ()) -> list[Ingested]:
        """Take in the chosen files, or else the instruction files and all that were chosen before."""
        from peer.documents.files import instruction_files

        async with self._working:
            known = self.machine.store.locals(TOPIC, Seen)
            earlier = [Path(path) for path, seen in known.items() if seen.root == place.root]
            paths = chosen or [*await asyncio.to_thread(list, instruction_files(Path(place.root).resolve())), *earlier]
            return [await self._take(place, path, known.get(str(path))) for path in dict.fromkeys(paths)]

    async def _take(self, place: Place, path: Path, seen: Seen | None) -> Ingested:
        root = Path(place.root).resolve()
        name = str(path.relative_to(root) if path.is_relative_to(root) else path)
        try:
            # It was a real path when it was chosen. A pull may since have made it a link to any file.
            status = path.stat() if path.is_file() and path.resolve() == path else None
            stamp = (status.st_size, status.st_mtime_ns) if status else (0, 0)
            if seen and seen.stamp == stamp:
                return Ingested(name, "unchanged", len(seen.subjects))
            texts = await asyncio.to_thread(_section_texts, path, name) if status else []
        except (OSError, PeerError) as error:
            return Ingested(name, "failed", problem=str(error))
        changed, subjects = await self._store(place, name, texts, seen.subjects if seen else [])
        await self.machine.log.append(local={(TOPIC, str(path)): status and Seen(place.root, stamp, subjects)})
        state = "removed" if not status else "unchanged" if not changed else "changed" if seen else "new"
        return Ingested(name, state, len(subjects))

    async def _store(self, place: Place, name: str, texts: list[str], before: list[bytes]) -> tuple[bool, list[bytes]]:

        machine, log = self.machine, self.machine.log
        space, redact = machine.service(Spaces).space_for(place), machine.service(Capture).redact
        project = place.root_commit or place.remote or f"{log.me.hex()}:{place.root}"
        # Redacted first, or the subject would let a weak password be guessed.
        sections = {derived_subject(KIND, space.hex(), project, text): text for text in map(redact, texts)}
        index = await machine.service(Indexing).index()
        here = index.projects.of(place)
        others = index.items(KIND, Scope(projects=[here], visibility=machine.service(Spaces).own())) if here else []
        outdated = {*before, *(one.source.subject for one in others if one.fields.get("path") == name)}
        outdated -= sections.keys()

        def plan() -> list[Draft]:
            drafts = []
            for subject in [*sections, *outdated]:
                item, wanted = current(log, subject), subject in sections
                if item and bool(item.fields.get("deleted")) == wanted:
                    drafts += item_drafts(machine, KIND, subject, fields={"deleted": not wanted or None})
                elif wanted and not item and log.generation(subject) is not None:
                    fields = {"path": name, "place": place}
                    drafts += item_drafts(machine, KIND, subject, sections[subject], fields, space=space, alike=True)
            return drafts

        return bool(await log.append_planned(plan)), list(sections)


def _section_texts(path: Path, name: str) -> list[str]:
    from peer.documents.files import text_of
    from peer.documents.sections import sections_of

    name = os.fsencode(name).decode(errors="replace")
    return [f"{' > '.join([name, *section.trail])}\n{section.text}" for section in sections_of(text_of(path))]
