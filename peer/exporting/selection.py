"""What leaves Peer in a file: the part of the memory that was asked for and may be seen, redacted once more."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from crdt.entry import SpaceId
from crdt.erasure import PERMANENT
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.items import ITEM, merged_update, read_item
from crdt.keys import DeviceId
from crdt.membership import marked
from crdt.scrubs import can_hold_secrets, unwrap
from crdt.secrets import masked_text
from crdt.sessions import CHUNK, Chunk, Place, standing
from crdt.store import Store, marks
from index.bodies import record_at, records_of
from index.reader import Index
from index.scope import EVERYTHING, Scope, Visibility
from index.sources import Source
from peer.api.call import Call
from peer.capture.redaction import redactor_for
from peer.capture.settings import CaptureSettings
from peer.exporting.lines import (
    SECRET_BYTES,
    Content,
    EntryLine,
    ItemLine,
    SessionLine,
    exact_time,
    hides_secret,
    plain,
    plain_event,
)
from peer.indexing.service import Indexing
from peer.items import with_texts
from peer.machine import Machine
from peer.spaces.rules import RULES
from peer.spaces.service import Spaces


def cleaner(machine: Machine) -> Callable[[str], str]:
    """Return what rids a text of secrets, by today's patterns and all that was forgotten. Any thread may call it."""
    redact = redactor_for(machine.settings(CaptureSettings).redact).redact
    fingerprints = list(machine.replica.fingerprints)
    return (lambda text: masked_text(redact(text), fingerprints)) if fingerprints else redact


class Selection:
    """Make it on the event loop, then `choose` and read it from one thread at a time. It holds one entry at once."""

    def __init__(self, machine: Machine, index: Index, scope: Scope) -> None:
        self.clean, self.scope = cleaner(machine), scope
        self.sessions: dict[bytes, list[Source]] = {}  # the latest first, each with its readings in order
        self.items: list[Source] = []
        self.withheld = 0
        self.skipped: Counter[str] = Counter()
        self._store, self._machines = Store.open(machine.log_path), index.machines
        self._spaces = {space: machine.service(Spaces).name_of(space) for space in machine.replica.rosters}
        self._suspects, self._own = marked(machine.replica), machine.replica.personal.ever_admins
        self._arrivals: dict[int, list[int]] = {}
        self._subjects: set[bytes] | None = None  # None: all
        self._place = lru_cache(64)(self._clean_place)

    def choose(self, index: Index) -> None:
        everyone = replace(self.scope, visibility=Visibility())
        held = index.sources(everyone)
        seen = list(filter(self.scope.visibility.allows, held))
        self.withheld = len({one.subject for one in held} - {one.subject for one in seen})
        items = {number for (number,) in index.db.execute("SELECT source FROM items")}
        latest = {one.subject: one for one in reversed(seen) if one.id in items and one.subject != RULES}
        self.items = sorted(latest.values(), key=lambda one: (one.started, one.subject))
        for source in seen:
            if source.kind == CHUNK:
                self.sessions.setdefault(source.subject, []).append(source)
        for readings in self.sessions.values():
            readings.sort(key=lambda one: (one.started, one.id))
        for number, arrival in index.db.execute("SELECT source, arrival FROM chunks ORDER BY position, arrival"):
            self._arrivals.setdefault(number, []).append(arrival)
        if everyone != EVERYTHING:
            self._subjects = {subject for one in seen for subject in (one.subject, attached(one.subject))}

    def close(self) -> None:
        self._store.close()

    def lines(self, *, rescue: bool = False) -> Iterator[Content]:
        """What is attached to something comes after it."""
        for subject in self.sessions:
            yield from (self._session_line(chunk, origin) for origin, chunk in self.chunks(subject))
        if rescue:
            yield from self._rescued()
        yield from filter(None, map(self._item, self.items))
        yield from self._entries()

    def chunks(self, subject: bytes) -> Iterator[tuple[dict[str, Any], Chunk]]:
        """Yield a session's chunks with their origins, as stored: they have yet to be cleaned."""
        for source in self.sessions[subject]:
            for arrival in self._arrivals.get(source.id, ()):
                if record := record_at(self._store, arrival):
                    origin = self._origin(source.author, source.space, record.entry.hash in self._suspects)
                    yield origin, record.entry.read(Chunk)

    def _item(self, source: Source) -> ItemLine | None:
        entries = [entry for _, entry in records_of(self._store, source.subject) if entry.header.space == source.space]
        generation = max((entry.header.generation for entry in entries), default=0)
        entries = [one for one in entries if one.header.generation == generation and one.header.kind.startswith(ITEM)]
        if not entries:
            return None
        item = read_item(entries)
        text, fields = self.clean(item.text), with_texts(item.fields, self.clean)
        return ItemLine(
            source.kind,
            source.subject.hex(),
            exact_time(item.created),
            exact_time(item.updated),
            text,
            plain(dict(sorted(fields.items()))),
            merged_update(entries) if text and (text, fields) == (item.text, item.fields) else b"",
            **self._origin(source.author, source.space, source.suspect),
        )

    def _entries(self) -> Iterator[EntryLine]:
        """Yield what is neither a session nor an item, such as broadcasts and the bytes of assets."""
        others = CHUNK, *PERMANENT
        query = f"""SELECT arrival FROM entries JOIN payloads ON entry = id
                    WHERE kind NOT IN ({marks(others)}) AND kind NOT LIKE '{ITEM}%' ORDER BY clock"""
        for (arrival,) in self._store.db.execute(query, others).fetchall():
            if not (record := record_at(self._store, arrival)):
                continue
            header, suspect = record.entry.header, record.entry.hash in self._suspects
            wanted = header.kind != CHUNK and can_hold_secrets(header.kind)
            if wanted and self._allows(header.subject, header.space, header.author):
                try:
                    body = record.entry.read(object)
                except Malformed:
                    self.skipped["unreadable entry"] += 1
                    continue
                if hides_secret(body, self.clean):
                    self.skipped[SECRET_BYTES] += 1
                    continue
                body = plain(with_texts(body, self.clean))
                origin = self._origin(header.author, header.space, suspect)
                yield EntryLine(header.kind, header.subject.hex(), body, **origin)

    def hidden(self) -> list[bytes]:
        """Return the sessions that another device forgot in bulk, and that are still kept."""
        return self._store.quarantined_subjects()

    def _rescued(self) -> Iterator[SessionLine]:
        for subject in self.hidden():
            chunks, origins = [], {}
            for entry in (unwrap(entry, self._own) for entry in self._store.quarantined_of(subject)):
                header = entry.header
                if header.kind == CHUNK and self._allows(subject, header.space, header.author):
                    with suppress(Malformed):
                        chunks.append((header.author, chunk := entry.read(Chunk)))
                        origins[id(chunk)] = self._origin(header.author, header.space, entry.hash in self._suspects)
            for chunk in standing(chunks):
                yield self._session_line(chunk, origins[id(chunk)] | {"rescued": True})

    def _allows(self, subject: bytes, space: SpaceId, author: DeviceId) -> bool:
        asked = self._subjects is None or subject in self._subjects
        return asked and self.scope.visibility.allows(Source(0, 0, subject, "", space, author))

    def _origin(self, author: DeviceId, space: SpaceId, suspect: bool) -> dict[str, Any]:
        return {
            "machine": self.clean(self._machines.name(author)),
            "space": self._spaces.get(space, ""),
            "suspect": bool(suspect),
        }

    def _clean_place(self, place: Place) -> Place:
        return msgspec.convert(with_texts(msgspec.to_builtins(place), self.clean), Place)

    def _session_line(self, chunk: Chunk, origin: dict[str, Any]) -> SessionLine:
        clean = self.clean
        described = clean(chunk.title), clean(chunk.model), clean(chunk.store), self._place(chunk.place), chunk.parent
        line = SessionLine(chunk.agent, chunk.session, *described, **origin)
        line.events = [plain_event(event, clean) for event in chunk.events]
        return line


@asynccontextmanager
async def selected(call: Call, scope: Scope) -> AsyncIterator[Selection]:
    indexing = call.machine.service(Indexing)
    with closing(Selection(call.machine, await indexing.index(), scope)) as selection:
        await indexing.read(selection.choose)
        yield selection
