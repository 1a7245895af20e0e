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
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import OUTPUT_BYTES, TEXT_BYTES
from peer.agents.kit.transcript_format import TranscriptFormat
from peer.capture.recording import MAX_PATH, MAX_TITLE, Recording, split_into_chunks
from peer.capture.session_log import SessionLog
from peer.features.importing.report import Report
from peer.memory.capture_settings import CaptureSettings
from peer.memory.redaction.evidence import evidence_of_events
from peer.memory.view import View

EXACT_SOURCE = "import"
RETOLD_SOURCE = "retold"  # a session as another memory tool kept it, with less in it than its transcript
MEMORYHUB = f"{RETOLD}memoryhub"
DEJA = f"{RETOLD}deja"
UNKNOWN_CALL = "(unrecorded)"  # stands for a call of which another tool kept only the output


class ChunkCleaner(Recording):
    """Applies capture's redaction, limits and settings to events that did not come from a transcript."""

    def __init__(self, settings: CaptureSettings, report: Report) -> None:
        super().__init__("", TranscriptFormat(""), Cursor("", ""), settings, SessionLog())
        self._report = report

    def cleaned(self, chunk: Chunk) -> Chunk:
        self.abandon()
        self.session(chunk.session)
        self.stream.place = chunk.place
        dropped = set()
        for event, evidence in zip(chunk.events, evidence_of_events(chunk.events), strict=True):
            if not self._wanted(event) or event.answers in dropped:
                dropped.add(event.id)
                continue
            event.text = self.clean(event.text, OUTPUT_BYTES if event.kind in (OUTPUT, TOOL) else TEXT_BYTES, evidence)
            event.path = event.path and self.clean(event.path, MAX_PATH)
            event.old = event.old and self.clean(event.old, evidence=evidence)
            self.add(event)
        title, model, store = (self.clean(text, MAX_TITLE) for text in (chunk.title, chunk.model, chunk.store))
        self._report.redactions += self._cursor.redactions
        self._cursor.redactions = 0
        return structs.replace(chunk, events=self._current.events, title=title, model=model, store=store)

    def _wanted(self, event: Event) -> bool:
        if event.kind in (READ, EDIT):
            return self._settings.files
        if event.kind == COMMAND or (event.kind == TOOL and event.text == UNKNOWN_CALL):
            return self._settings.commands
        return event.kind != THINKING


class PreparedChunk(NamedTuple):
    """Part of a session, ready for the log. There are no bodies when nothing in it is new."""

    chunk: Chunk  # without its events
    bodies: list[bytes]


@dataclass
class _StoredSession:
    stores: set[tuple[DeviceId, str]] = field(default_factory=set)
    ids: set[int] = field(default_factory=set)  # also of what a rewind withdrew
    ends: dict[str, tuple[int, int]] = field(default_factory=dict)  # this device's revision and position, by source
    retold_ids: set[int] = field(default_factory=set)  # of this device's latest retold version
    added: dict[int, int] = field(default_factory=dict)  # a hash of each event that this import has written


class Deduplicator:
    """Leaves out the events that the log already holds.

    Use it from one thread at a time, and call `committed` once all that it has returned is in the log.
    """

    def __init__(self, view: View) -> None:
        self._view = view
        self._me = view.machines.me
        self._sessions: dict[bytes, _StoredSession] = {}

    def committed(self) -> None:
        """Drop what can now be read from the log again. The latest session is kept, as more of it may follow."""
        self._sessions = dict(list(self._sessions.items())[-1:])

    def prepared(self, chunk: Chunk, *, whole: bool = False) -> PreparedChunk:
        """Pack a chunk's new events.

        With `whole`, the chunk is all of a retold session, and replaces an earlier version that it contradicts.
        """
        subject = session_subject(chunk.agent, chunk.session)
        stored = self._sessions.pop(subject, None) or self._read(subject)
        self._sessions[subject] = stored  # now the latest
        retold = chunk.store.startswith(RETOLD)
        source = RETOLD_SOURCE if retold else EXACT_SOURCE
        revision, position = stored.ends.get(source, (0, 0))
        events = self._new_events(chunk.events, stored)
        others = {pair for pair in stored.stores if pair[1] != chunk.store} if retold else set()
        # A retold session gives way to any other version, except that deja's is fuller than MemoryHub's.
        replaces_memoryhub = chunk.store == DEJA and others == {(self._me, MEMORYHUB)}
        was_rewritten = whole and events and stored.retold_ids - {event.id for event in chunk.events}
        if others and not replaces_memoryhub:
            events = []
        elif replaces_memoryhub or was_rewritten:
            events = chunk.events
            revision += 1
            position = 0
            stored.stores = set()
        bodies = []
        if events or (stored.added and chunk.title and not chunk.events):
            for run in split_into_chunks(events):
                bodies.append(
                    pack(structs.replace(chunk, source=source, revision=revision, position=position, events=run))
                )
                position += len(run)
            stored.ends[source] = revision, position
            stored.stores.add((self._me, chunk.store))
        return PreparedChunk(structs.replace(chunk, events=[]), bodies)

    def _new_events(self, events: Iterable[Event], stored: _StoredSession) -> list[Event]:
        """Return the events that are not stored. One may come again with more in it, as token usage does."""
        new = []
        for event in events:
            if event.id not in stored.ids:
                tokens = event.tokens and structs.astuple(event.tokens)
                content = hash((event.text, event.exit, event.failed, tokens))
                if stored.added.get(event.id) != content:
                    stored.added[event.id] = content
                    new.append(event)
        return new

    def _read(self, subject: bytes) -> _StoredSession:
        stored = _StoredSession()
        for _, entry in self._view.records_of(subject):
            if entry.header.kind == CHUNK:
                with suppress(Malformed):
                    self._add_chunk(stored, entry.header.author, entry.read(Chunk))
        return stored

    def _add_chunk(self, stored: _StoredSession, author: DeviceId, chunk: Chunk) -> None:
        ids = [event.id for event in chunk.events]
        stored.ids.update(ids)
        if author == self._me:
            before = stored.ends.get(chunk.source, (0, 0))
            stored.ends[chunk.source] = max(before, (chunk.revision, chunk.position + len(ids)))
            if chunk.source == RETOLD_SOURCE:
                if chunk.revision > before[0]:
                    stored.retold_ids = set()
                    stored.stores -= {(author, MEMORYHUB)}
                stored.retold_ids.update(ids)
        stored.stores.add((author, chunk.store))
