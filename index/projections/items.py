"""Editable items of every kind, in their present state."""

from bisect import bisect_left
from contextlib import suppress
from typing import TypeVar

import msgspec

from crdt.entry import PERSONAL, Entry, Header
from crdt.erasure import REISSUES
from crdt.items import ITEM, Copy, read_item
from crdt.keys import DeviceId
from crdt.messages import Speaker
from crdt.roster import roster_of
from crdt.sessions import Place
from crdt.store import Record
from crdt.wordings import has_conflict
from index.core.copies import item_source, reach
from index.core.indexed_texts import NOTE, IndexedText, locator
from index.core.sources import LAST_TIME, Source, add_place, add_source, number_of, sources_where
from index.projections.projection import Batch, Projection, drop_sources

DOCUMENT = "document"  # a section of an instruction file
# The kinds of item that search finds by their text and tags, each with its weight beside a session's 1.
SEARCHABLE = {NOTE: 2.0, DOCUMENT: 1.0}
T = TypeVar("T")

SCHEMA = """
    CREATE TABLE items (
        source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
        kind TEXT NOT NULL, arrival INTEGER NOT NULL, generation INTEGER NOT NULL,
        text TEXT NOT NULL, fields BLOB NOT NULL, skipped INTEGER NOT NULL
    );
    CREATE INDEX items_by_kind ON items (kind, arrival);
    CREATE INDEX items_by_arrival ON items (arrival);
"""


def _field(value: object, shape: type[T]) -> T | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(value, shape)
    return None


def _refresh(batch: Batch, subject: bytes) -> None:
    drop_sources(batch, sources_where(batch.db, "subject = ? AND id IN (SELECT source FROM items)", subject))
    history = batch.store.history_of(subject)
    copies, arrivals = history.copies, history.arrivals
    for space, updates in copies.items():
        source = item_source(updates, _reissued(batch, updates[0].header))
        arrival = history.copy_arrivals[space]
        _add(batch, source, updates, arrival)
        if source.kind == NOTE and source.editors and min(map(reach, copies)) > reach(PERSONAL):
            # A text is known by an arrival number, so this one needs another than the whole note's.
            earlier = [arrivals[update.hash] for update in updates if arrivals[update.hash] != arrival]
            _add_authors_version(batch, source, updates, max(earlier, default=0))


def _add_authors_version(batch: Batch, whole: Source, updates: Copy, arrival: int) -> None:
    """Add a shared note as its author left it, for callers who may not see what others have changed.

    A note that has a private copy needs none, since that copy serves.
    """
    store = batch.store
    own_devices = roster_of(PERSONAL, store.device(), store.statements(PERSONAL)).authors
    authors = own_devices if whole.author in own_devices else {whole.author}
    theirs = updates.written_by(authors)
    if len(theirs) < len(updates):
        source = item_source(theirs, _reissued(batch, updates[0].header))
        source = source._replace(id=number_of(whole.id, whole.author), clock=min(source.clock, whole.clock - 1))
        _add(batch, source, theirs, arrival)


def _reissued(batch: Batch, first: Header) -> set[DeviceId]:
    """Return who wrote an item before a secret was masked in it. Their words are now under the masker's name."""
    if (earliest := first.generation & ~REISSUES) == first.generation:
        return set()
    headers = (held.entry.header for held in batch.store.entry_rows_of(first.subject))
    return {
        header.author
        for header in headers
        if header.kind.startswith(ITEM) and header.space == first.space and header.generation >= earliest
    }


def _add_places(batch: Batch, source: int, updates: list[Entry], place: Place | None) -> int:
    """Record an item's first place and its present one, each under the update that set it. Return the latter's id."""

    def place_after(count: int) -> Place | None:
        return _field(read_item(updates[:count]).fields.get("place"), Place)

    first_place = place if len(updates) == 1 else place_after(1)
    first_id = add_place(batch.db, source, updates[0].header, first_place)
    if place == first_place:
        return first_id
    setter = bisect_left(range(1, len(updates)), True, key=lambda count: place_after(count) == place)
    return add_place(batch.db, source, updates[setter].header, place)


def _add(batch: Batch, source: Source, updates: list[Entry], arrival: int) -> None:
    item = read_item(updates)
    first = updates[0].header
    place = _field(item.fields.get("place"), Place)
    speaker = _field(item.fields.get("speaker"), Speaker) or Speaker()
    created, updated = (min(max(time, 0), LAST_TIME) for time in (item.created, item.updated))
    source = source._replace(
        place=_add_places(batch, source.id, updates, place),
        started=created,
        ended=updated,
        agent=speaker.agent,
        session=speaker.session,
        branch=place.branch if place else "",
        said=len(item.text),
        conflict=source.kind == NOTE and has_conflict(item.text),
    )
    add_source(batch.db, source)
    fields = msgspec.msgpack.encode(item.fields)
    row = source.id, first.kind, arrival, first.generation, item.text, fields, item.skipped
    batch.db.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    if source.kind in SEARCHABLE and item.text and not item.fields.get("deleted"):
        text = "\n".join([item.text, *item.members("tag")])
        batch.add_texts(source, [IndexedText(locator(arrival), source.owner, NOTE, updated, 0, text)])


def apply(batch: Batch, record: Record) -> None:
    if record.entry.header.kind.startswith(ITEM):
        batch.defer(_refresh, record.entry.header.subject)


PROJECTION = Projection(SCHEMA, apply=apply, searchable=SEARCHABLE)
