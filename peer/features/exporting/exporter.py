"""Turning selected memory into the lines of an export. Every text is redacted once more on the way."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import structs

from crdt.entry import PERSONAL, Entry, Header
from crdt.errors import Malformed
from crdt.items import bare_changes, read_item
from crdt.sessions import Chunk, Place
from index.core.sources import Source
from peer.features.exporting.lines import (
    SECRET_BYTES,
    Content,
    EntryLine,
    ItemLine,
    SessionLine,
    exact_time,
    has_secret_in_bytes,
    to_json_value,
    to_plain_event,
)
from peer.memory.queries.selection import Selection
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine


class Exporter:
    """Make it on the event loop, then read `lines` from one thread at a time."""

    def __init__(self, machine: Machine, selection: Selection) -> None:
        self.skipped: Counter[str] = Counter()  # by reason
        self._selection = selection
        self._clean = Cleaner.of(machine)
        self._space_names = {space: machine.service(Spaces).name_of(space) for space in selection.machines.rosters}
        self._cleaned_place = lru_cache(64)(self._clean_place)

    def lines(self, *, rescue: bool = False) -> Iterator[Content]:
        """Yield sessions, then items, then other entries, so that what is attached to something comes after it."""
        selection = self._selection
        for session in selection.sessions:
            for _, entry, chunk in selection.chunks(session.subject):
                yield self._session_line(chunk, self._origin(entry.header, selection.is_after_revocation(entry)))
        if rescue:
            for entry, chunk in selection.quarantined_chunks():
                origin = self._origin(entry.header, selection.is_after_revocation(entry))
                yield self._session_line(chunk, origin | {"rescued": True})
        yield from filter(None, map(self._item_line, selection.items))
        if rescue:
            for source, updates in selection.quarantined_items():
                yield structs.replace(self._line_of_updates(source, updates), rescued=True)
        yield from filter(None, map(self._entry_line, selection.other_entries()))
        if rescue:
            for line in filter(None, map(self._entry_line, selection.quarantined_entries())):
                yield structs.replace(line, rescued=True)

    def _session_line(self, chunk: Chunk, origin: dict[str, Any]) -> SessionLine:
        return SessionLine(
            chunk.agent,
            chunk.session,
            title=self._clean(chunk.title),
            model=self._clean(chunk.model),
            store=self._clean(chunk.store),
            place=self._cleaned_place(chunk.place),
            parent=chunk.parent,
            touched=list(
                map(self._cleaned_place, {*chunk.touched, *(move.place for move in chunk.moves if move.place)})
            ),
            events=[to_plain_event(event, self._clean) for event in chunk.events],
            **origin,
        )

    def _item_line(self, source: Source) -> ItemLine | None:
        updates = self._selection.updates(source)
        return self._line_of_updates(source, updates) if updates else None

    def _line_of_updates(self, source: Source, updates: list[Entry]) -> ItemLine:
        item = read_item(updates)
        # An import makes a personal copy, which must merge with the personal copy of the original.
        personal = self._selection.updates(source._replace(space=PERSONAL)) if source.space != PERSONAL else []
        twin = read_item(personal)
        if personal and (twin.text, twin.fields) == (item.text, item.fields):
            updates = personal
        text = self._clean(item.text)
        fields = self._clean.values(item.fields)
        # The changes cannot be redacted, so they are left out if redaction changed anything.
        is_unchanged = text == item.text and fields == item.fields
        return ItemLine(
            source.kind,
            source.subject.hex(),
            exact_time(item.created),
            exact_time(item.updated),
            text,
            to_json_value(dict(sorted(fields.items()))),
            changes=bare_changes(updates) if is_unchanged else [],
            **self._origin(source, source.after_revocation),
        )

    def _entry_line(self, entry: Entry) -> EntryLine | None:
        try:
            body = entry.read(object)
        except Malformed:
            self.skipped["unreadable entry"] += 1
            return None
        if has_secret_in_bytes(body, self._clean):
            self.skipped[SECRET_BYTES] += 1
            return None
        header = entry.header
        origin = self._origin(header, self._selection.is_after_revocation(entry))
        return EntryLine(header.kind, header.subject.hex(), to_json_value(self._clean.values(body)), **origin)

    def _origin(self, written: Source | Header, after_revocation: bool) -> dict[str, Any]:
        """Return the fields that every line has."""
        return {
            "machine": self._clean(self._selection.machines.name(written.author)),
            "space": self._space_names.get(written.space, ""),
            "suspect": bool(after_revocation),
        }

    def _clean_place(self, place: Place) -> Place:
        """Redact a place's fields too, which `Cleaner.values` leaves alone."""
        return msgspec.convert(self._clean.values(msgspec.to_builtins(place)), Place)
