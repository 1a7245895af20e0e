"""Assets, their text in parts, and who has used each."""

from collections.abc import Iterator

import msgspec
from msgspec import structs

from crdt.assets import ASSET, USE, Asset, Use
from crdt.store import Record
from index.core.indexed_texts import NOTE, IndexedText, locator
from index.core.sources import add_source, checked_time, number_of
from index.extract.passages import spans
from index.projections.projection import Batch, Projection, source_of_earliest

SCHEMA = """
    CREATE TABLE assets (
        source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
        arrival INTEGER NOT NULL UNIQUE, clock INTEGER NOT NULL, facts BLOB NOT NULL
    );
    CREATE TABLE asset_texts (
        source INTEGER REFERENCES sources ON DELETE CASCADE, number INTEGER, text TEXT NOT NULL,
        PRIMARY KEY (source, number)
    );
    CREATE TABLE asset_uses (arrival INTEGER PRIMARY KEY, subject BLOB, space BLOB, author BLOB, use BLOB);
    CREATE INDEX asset_uses_by_subject ON asset_uses (subject);
"""
PART_WIDTH = 1000


def _texts(asset: Asset) -> Iterator[str]:
    """Yield the parts of an asset's text, of which its name is the first."""
    yield asset.name
    for start, end in spans(asset.text, PART_WIDTH):
        if text := asset.text[start:end].strip("\n"):
            yield text


def _add_asset(batch: Batch, record: Record) -> None:
    header = record.entry.header
    asset = record.entry.read(Asset)
    time = checked_time(asset.time)
    source = source_of_earliest(batch, "assets", header, asset.place, asset.speaker)
    if not source:
        return
    source = source._replace(started=time, ended=time, title=asset.name, said=len(asset.text))
    add_source(batch.db, source)
    facts = msgspec.msgpack.encode(structs.replace(asset, text=""))
    batch.db.execute("INSERT INTO assets VALUES (?, ?, ?, ?)", (source.id, record.arrival, header.clock, facts))
    texts = [
        IndexedText(locator(record.arrival, number), number_of(source.owner, number), NOTE, time, number, text)
        for number, text in enumerate(_texts(asset))
    ]
    rows = [(source.id, indexed.position, indexed.text) for indexed in texts]
    batch.db.executemany("INSERT INTO asset_texts VALUES (?, ?, ?)", rows)
    batch.add_texts(source, texts)


def apply(batch: Batch, record: Record) -> None:
    header = record.entry.header
    if header.kind == ASSET:
        _add_asset(batch, record)
    elif header.kind == USE:
        use = record.entry.read(Use)
        checked_time(use.time)
        row = record.arrival, header.subject, header.space, header.author, msgspec.msgpack.encode(use)
        batch.db.execute("REPLACE INTO asset_uses VALUES (?, ?, ?, ?, ?)", row)


def drop(batch: Batch, subject: bytes) -> None:
    batch.db.execute("DELETE FROM asset_uses WHERE subject = ?", (subject,))


PROJECTION = Projection(SCHEMA, apply=apply, drop=drop, searchable={ASSET: 1.0})
