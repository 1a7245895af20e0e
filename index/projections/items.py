"""Editable items of every kind, in their present state."""

from contextlib import suppress
from typing import TypeVar

import msgspec

from crdt.entry import Header, SpaceId
from crdt.erasure import REISSUES
from crdt.keys import DeviceId
from crdt.messages import Speaker
from crdt.sessions import Place
from crdt.store import Record
from index.bodies import records_of
from index.passages import NOTE, Passage, locator
from index.projection import Batch, Projection, searchable_items
from index.sources import LAST_TIME, Source, add_place, add_source, drop_sources, number_of, sources_where

ITEM = "item."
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
    spaces: dict[SpaceId, list[Record]] = {}
    for record in records_of(batch.store, subject):
        if record.entry.header.kind.startswith(ITEM):
            spaces.setdefault(record.entry.header.space, []).append(record)
    for records in spaces.values():
        generation = max(record.entry.header.generation for record in records)
        _add(batch, [record for record in records if record.entry.header.generation == generation])


def _reissued(batch: Batch, first: Header) -> set[DeviceId]:
    """Return who wrote an item before a secret was masked in it. Their words are now under the masker's name."""
    if (earliest := first.generation & ~REISSUES) == first.generation:
        return set()
    headers = (held.entry.header for held in batch.store.holdings_of(first.subject))
    return {
        header.author
        for header in headers
        if header.kind.startswith(ITEM) and header.space == first.space and header.generation >= earliest
    }


def _add(batch: Batch, records: list[Record]) -> None:
    from crdt.items import read_item  # pycrdt is slow to import

    item, first = read_item(record.entry for record in records), records[0].entry.header
    kind, arrival = first.kind.removeprefix(ITEM), max(record.arrival for record in records)
    place, speaker = _field(item.fields.get("place"), Place), _field(item.fields.get("speaker"), Speaker) or Speaker()
    created, updated = (min(max(time, 0), LAST_TIME) for time in (item.created, item.updated))
    authors = {record.entry.header.author for record in records} | _reissued(batch, first)
    source = Source(
        id=number_of(first.subject, first.space),
        owner=number_of(first.subject),
        subject=first.subject,
        kind=kind,
        space=first.space,
        author=first.author,
        place=add_place(batch.db, first.author, place),
        started=created,
        ended=updated,
        agent=speaker.agent,
        session=speaker.session,
        branch=place.branch if place else "",
        said=len(item.text),
        editors=b"".join(sorted(authors - {first.author})),
    )
    add_source(batch.db, source)
    fields = msgspec.msgpack.encode(item.fields)
    row = source.id, first.kind, arrival, first.generation, item.text, fields, item.skipped
    batch.db.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    if kind in searchable_items() and item.text and not item.fields.get("deleted"):
        text = "\n".join([item.text, *item.members("tag")])
        batch.add_passages(source, [Passage(locator(arrival), source.owner, NOTE, updated, 0, text)])


def apply(batch: Batch, record: Record) -> None:
    if record.entry.header.kind.startswith(ITEM):
        batch.defer(_refresh, record.entry.header.subject)


PROJECTION = Projection(SCHEMA, apply=apply, searchable={NOTE: 2.0})
