"""Assets, their text in passages, and who has used each."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import structs

from crdt.assets import ASSET, USE, Asset, Use
from crdt.store import Record
from index.passages import NOTE, Passage, locator
from index.projection import Batch, Projection
from index.sources import Source, add_place, add_source, checked_time, drop_sources, number_of, sources_where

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
# Up to the end of a line where there is one, else of a word.
PASSAGE = re.compile(r".{1,1200}\Z|.{400,1200}\n|.{400,1200}\s|.{1,1200}", re.DOTALL)


def _texts(asset: Asset) -> Iterator[str]:
    yield asset.name
    yield from filter(None, (text.strip("\n") for text in PASSAGE.findall(asset.text)))


def _add_asset(batch: Batch, record: Record) -> None:
    header, asset = record.entry.header, record.entry.read(Asset)
    time, number = checked_time(asset.time), number_of(header.subject, header.space, header.author, ASSET)
    # Two machines that attach one file give it one subject, but neither displaces the other's facts.
    if known := batch.db.execute("SELECT clock FROM assets WHERE source = ?", (number,)).fetchone():
        if known[0] <= header.clock:
            return
        drop_sources(batch, sources_where(batch.db, "id = ?", number))
    place = add_place(batch.db, header.author, asset.place)
    source = Source(number, number_of(header.subject), header.subject, ASSET, header.space, header.author, place)
    source = source._replace(started=time, ended=time, title=asset.name, said=len(asset.text))
    add_source(batch.db, source._replace(agent=asset.speaker.agent, session=asset.speaker.session))
    facts = msgspec.msgpack.encode(structs.replace(asset, text=""))
    batch.db.execute("INSERT INTO assets VALUES (?, ?, ?, ?)", (number, record.arrival, header.clock, facts))
    texts = list(enumerate(_texts(asset)))
    batch.db.executemany("INSERT INTO asset_texts VALUES (?, ?, ?)", [(number, at, text) for at, text in texts])
    batch.add_passages(
        source,
        [Passage(locator(record.arrival, at), number_of(source.owner, at), NOTE, time, at, text) for at, text in texts],
    )


def apply(batch: Batch, record: Record) -> None:
    header = record.entry.header
    if header.kind == ASSET:
        _add_asset(batch, record)
    elif header.kind == USE:
        checked_time((use := record.entry.read(Use)).time)
        row = record.arrival, header.subject, header.space, header.author, msgspec.msgpack.encode(use)
        batch.db.execute("REPLACE INTO asset_uses VALUES (?, ?, ?, ?, ?)", row)


def drop(batch: Batch, subject: bytes) -> None:
    batch.db.execute("DELETE FROM asset_uses WHERE subject = ?", (subject,))


PROJECTION = Projection(SCHEMA, apply=apply, drop=drop, searchable={ASSET: 1.0})
