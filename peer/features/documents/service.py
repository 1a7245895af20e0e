"""Keeping a project's documents in the memory, one item for each section.

A section's subject is derived from its content, so two machines that read one file store it once, and an edit to a
file touches only the sections that changed.
"""

import asyncio
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct

from crdt.entry import derived_subject
from crdt.errors import PeerError
from crdt.items import ITEM
from crdt.secrets import MASK, MIN_SECRET
from crdt.sessions import Place
from index.core.scope import Scope
from index.projections.items import DOCUMENT
from peer.features.documents.state import DOCUMENTS, DocumentState
from peer.memory.capture_settings import is_excluded
from peer.memory.places import place_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import OwnMemory
from peer.memory.writer import ItemChange, Writer
from peer.runtime.caller_files import FileActions, as_caller, own_files, unshared
from peer.runtime.machine import Machine, Service
from peer.runtime.settings import Section

KIND = ITEM + DOCUMENT
RECHECK_SECONDS = 20  # commands in one folder look at its files at most this often
MASKED_SECRET = MASK.decode() * MIN_SECRET


class DocumentSettings(Section, frozen=True):
    """`automatic` takes in a project's instruction files when Peer is first used there, and again when they change."""

    table = "documents"
    automatic: bool = True
    inject: bool = False  # give an agent the sections that match a prompt, from files that it does not load itself


class Ingested(Struct):
    path: str
    state: str  # new, changed, unchanged, removed or failed
    sections: int = 0
    problem: str = ""


class Documents(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._next_check: dict[str, float] = {}  # by folder
        self._working = asyncio.Lock()

    async def on_folder_used(self, folder: str, *, by_agent: bool = False) -> None:
        """Refresh the documents of a folder's project. Only an agent that works there makes a new project of it."""
        now = time.monotonic()
        self._next_check = {checked: due for checked, due in self._next_check.items() if due > now}
        if (folder in self._next_check and not by_agent) or not self.machine.settings(DocumentSettings).automatic:
            return
        self._next_check[folder] = now + RECHECK_SECONDS
        place = await asyncio.to_thread(place_of, folder)
        is_project = by_agent or (await OwnMemory(self.machine).view()).projects.of(place)
        if is_project and Path(place.root) != Path.home() and not is_excluded(self.machine, place):
            await self.refresh(place, own_files())

    async def refresh(self, place: Place, files: FileActions, chosen: Collection[str] = ()) -> list[Ingested]:
        """Ingest the chosen files, or else the instruction files and all that were chosen before."""
        from peer.features.documents.files import instruction_files

        paths = list(chosen)
        if not paths:
            paths += await as_caller(files, instruction_files, place.root)
            # A path in which a secret was masked names no file, which must not be taken for a removal.
            paths += [
                path
                for path, state in DOCUMENTS.all(self.machine).items()
                if state.root == place.root and state.followed and MASKED_SECRET not in path
            ]
        async with self._working:
            states = DOCUMENTS.all(self.machine)
            return [await self._ingest(place, files, path, states.get(path)) for path in dict.fromkeys(paths)]

    async def _ingest(self, place: Place, files: FileActions, path: str, before: DocumentState | None) -> Ingested:
        from peer.features.documents.files import stamp_of, text_of

        root = Path(place.root).resolve()
        name = str(Path(path).relative_to(root)) if Path(path).is_relative_to(root) else path
        try:
            stamp = await as_caller(files, stamp_of, path)
            if before and before.stamp == stamp:
                return Ingested(name, "unchanged", len(before.subjects))
            followed = not await unshared(files, [path])
            if stamp is None and not followed:  # it is only hidden from the caller, and has not been removed
                return Ingested(name, "failed", problem=f"{path} cannot be read from here.")
            text = "" if stamp is None else await as_caller(files, text_of, path)
        except PeerError as error:
            return Ingested(name, "failed", problem=str(error))
        texts = await asyncio.to_thread(_section_texts, text, name)
        changed, subjects = await self._store(place, name, texts, before.subjects if before else [])
        if stamp is None:
            await DOCUMENTS.put(self.machine, path, None)
            return Ingested(name, "removed")
        await DOCUMENTS.put(self.machine, path, DocumentState(place.root, stamp, subjects, followed))
        if not changed:
            return Ingested(name, "unchanged", len(subjects))
        return Ingested(name, "changed" if before else "new", len(subjects))

    async def _store(self, place: Place, name: str, texts: list[str], before: list[bytes]) -> tuple[bool, list[bytes]]:
        """Make `texts` the sections of a file. Return whether anything was written, and the sections' subjects."""
        writer = Writer(self.machine)
        view = await OwnMemory(self.machine).view()
        space = writer.audience_of(place).widest
        project_key = place.root_commit or place.remote or f"{view.machines.me.hex()}:{place.root}"
        # They are cleaned first, or the subject would let a weak password be guessed.
        clean_texts = map(Cleaner.of(self.machine), texts)
        sections = {derived_subject(KIND, space.hex(), project_key, text): text for text in clean_texts}
        project = view.projects.of(place)
        stored = view.items(KIND, Scope(projects=[project])) if project else []
        earlier = {*before, *(item.source.subject for item in stored if item.fields.get("path") == name)}

        def plan() -> Iterator[ItemChange]:
            for subject, text in sections.items():
                item = writer.current(subject)
                if item and item.fields.get("deleted"):
                    yield ItemChange(KIND, subject, fields={"deleted": None})
                elif not item and not writer.is_forgotten(subject):
                    fields = {"path": name, "place": place}
                    yield ItemChange(KIND, subject, text, fields, start_in=place, shared_start=True)
            for subject in earlier - sections.keys():
                item = writer.current(subject)
                if item and not item.fields.get("deleted"):
                    yield ItemChange(KIND, subject, fields={"deleted": True})

        return bool(await writer.write_planned(plan)), list(sections)


def _section_texts(text: str, name: str) -> list[str]:
    """Return each section of a file, under a line with the file's name and the headings above it."""
    from peer.features.documents.sections import sections_of

    name = os.fsencode(name).decode(errors="replace")
    return [f"{' > '.join([name, *section.trail])}\n{section.text}" for section in sections_of(text)]
