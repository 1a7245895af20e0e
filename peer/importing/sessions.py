"""Preparing imported sessions: cleaned as captured ones are, and without what the log holds already."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import structs

from crdt.body import pack
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.sessions import CHUNK, COMMAND, EDIT, OUTPUT, READ, RETOLD, THINKING, TOOL, Chunk, Event, session_subject
from crdt.store import Store
from index.bodies import records_of
from peer.agents.kit.agent import Source
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import OUTPUT_BYTES, TEXT_BYTES
from peer.capture.recording import MAX_PATH, MAX_TITLE, Recording, runs
from peer.capture.settings import CaptureSettings
from peer.importing.report import Report

EXACT_SOURCE, RETOLD_SOURCE = "import", "retold"
MEMORYHUB, DEJA = f"{RETOLD}memoryhub", f"{RETOLD}deja"
UNKNOWN_CALL = "(unrecorded)"  # stands for a call of which another tool kept only the output


class Cleaning(Recording):
    """Capture's redaction, limits and switches, for events that need no reader."""

    def __init__(self, settings: CaptureSettings, report: Report) -> None:
        super().__init__("", Source(""), Cursor("", ""), settings, lambda _: None)
        self._report = report

    def cleaned(self, chunk: Chunk) -> Chunk:
        self.abandon()
        self.session(chunk.session)
        self.stream.place = chunk.place
        dropped = set()
        for event in chunk.events:
            if not self._wanted(event) or event.answers in dropped:
                dropped.add(event.id)
                continue
            event.text = self.clean(event.text, OUTPUT_BYTES if event.kind in (OUTPUT, TOOL) else TEXT_BYTES)
            event.path, event.old = event.path and self.clean(event.path, MAX_PATH), event.old and self.clean(event.old)
            self.add(event)
        title, model, store = (self.clean(text, MAX_TITLE) for text in (chunk.title, chunk.model, chunk.store))
        self._report.redactions += self._cursor.redactions
        self._cursor.redactions = 0
        return structs.replace(chunk, events=self._current.events, title=title, model=model, store=store)

    def _wanted(self, event: Event) -> bool:
        if event.kind in (READ, EDIT):
            return self._settings.files and not self._is_excluded_file(event.path)
        if event.kind == COMMAND or (event.kind == TOOL and event.text == UNKNOWN_CALL):
            return self._settings.commands
        return event.kind != THINKING


class Prepared(NamedTuple):
    """Part of a session, ready for the log. There are no bodies when nothing in it is new."""

    chunk: Chunk  # without its events
    bodies: list[bytes]


@dataclass
class _Held:
    stores: set[tuple[DeviceId, str]] = field(default_factory=set)
    ids: set[int] = field(default_factory=set)  # also of what a rewind withdrew
    ends: dict[str, tuple[int, int]] = field(default_factory=dict)  # this device's revision and position, by source
    retold_ids: set[int] = field(default_factory=set)  # of this device's standing retelling
    added: dict[int, int] = field(default_factory=dict)  # a hash of each event that this import has written


class Newness:
    """Use it from one thread at a time, and call `committed` once all that it has given is in the log."""

    def __init__(self, store: Store) -> None:
        self._store, self._me = store, store.device()
        self._held: dict[bytes, _Held] = {}

    def committed(self) -> None:
        self._held = dict(list(self._held.items())[-1:])

    def prepared(self, chunk: Chunk, *, whole: bool = False) -> Prepared:
        """With `whole`, the chunk is all of a retelling, and replaces an earlier one that it contradicts."""
        subject = session_subject(chunk.agent, chunk.session)
        held = self._held[subject] = self._held.pop(subject) if subject in self._held else self._read(subject)
        retold = chunk.store.startswith(RETOLD)
        source = RETOLD_SOURCE if retold else EXACT_SOURCE
        revision, position = held.ends.get(source, (0, 0))
        events = self._new(chunk.events, held)
        others = {pair for pair in held.stores if pair[1] != chunk.store} if retold else set()
        if others and not (chunk.store == DEJA and others == {(self._me, MEMORYHUB)}):
            events = []
        elif others or (whole and events and held.retold_ids - {event.id for event in chunk.events}):
            events, revision, position, held.stores = chunk.events, revision + 1, 0, set()
        bodies = []
        if events or (held.added and chunk.title and not chunk.events):
            for run in runs(events):
                bodies.append(
                    pack(structs.replace(chunk, source=source, revision=revision, position=position, events=run))
                )
                position += len(run)
            held.ends[source] = revision, position
            held.stores.add((self._me, chunk.store))
        return Prepared(structs.replace(chunk, events=[]), bodies)

    def _new(self, events: Iterable[Event], held: _Held) -> list[Event]:
        """An event may come again with more in it, as usage does."""
        found = []
        for event in events:
            if event.id not in held.ids:
                tokens = event.tokens and structs.astuple(event.tokens)
                if held.added.get(event.id) != (content := hash((event.text, event.exit, event.failed, tokens))):
                    held.added[event.id] = content
                    found.append(event)
        return found

    def _read(self, subject: bytes) -> _Held:
        held = _Held()
        for _, entry in records_of(self._store, subject):
            if entry.header.kind == CHUNK:
                with suppress(Malformed):
                    self._note(held, entry.header.author, entry.read(Chunk))
        return held

    def _note(self, held: _Held, author: DeviceId, chunk: Chunk) -> None:
        ids = [event.id for event in chunk.events]
        held.ids.update(ids)
        if author == self._me:
            before = held.ends.get(chunk.source, (0, 0))
            held.ends[chunk.source] = max(before, (chunk.revision, chunk.position + len(ids)))
            if chunk.source == RETOLD_SOURCE:
                if chunk.revision > before[0]:
                    held.retold_ids = set()
                    held.stores -= {(author, MEMORYHUB)}
                held.retold_ids.update(ids)
        held.stores.add((author, chunk.store))
