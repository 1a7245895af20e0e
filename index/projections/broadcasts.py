"""Broadcasts, with the project that each came from and the one it is for."""

import msgspec

from crdt.messages import BROADCAST, Broadcast
from crdt.store import Record
from index.passages import MESSAGE, Passage, locator
from index.projection import Batch, Projection
from index.sources import Source, add_place, add_source, checked_time, drop_sources, number_of, sources_where

SCHEMA = """
    CREATE TABLE broadcasts (
        source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
        arrival INTEGER NOT NULL UNIQUE, clock INTEGER NOT NULL, target INTEGER NOT NULL, message BLOB NOT NULL
    );
"""


def apply(batch: Batch, record: Record) -> None:
    header = record.entry.header
    if header.kind != BROADCAST:
        return
    message = record.entry.read(Broadcast)
    time, number = checked_time(message.time), number_of(header.subject, header.space, header.author, BROADCAST)
    # A retry has the same subject and author. The earliest stands, wherever it is in the order of arrival.
    if known := batch.db.execute("SELECT clock FROM broadcasts WHERE source = ?", (number,)).fetchone():
        if known[0] <= header.clock:
            return
        drop_sources(batch, sources_where(batch.db, "id = ?", number))
    source = Source(
        id=number,
        owner=number_of(header.subject),
        subject=header.subject,
        kind=BROADCAST,
        space=header.space,
        author=header.author,
        place=add_place(batch.db, header.author, message.place),
        started=time,
        ended=time,
        agent=message.speaker.agent,
        session=message.speaker.session,
        branch=message.place.branch,
        title=message.title,
        said=len(message.text),
    )
    add_source(batch.db, source)
    target = add_place(batch.db, header.author, message.to)
    row = number, record.arrival, header.clock, target, msgspec.msgpack.encode(message)
    batch.db.execute("INSERT INTO broadcasts VALUES (?, ?, ?, ?, ?)", row)
    text = f"{message.title}\n{message.text}"
    batch.add_passages(source, [Passage(locator(record.arrival), source.owner, MESSAGE, time, 0, text)])


PROJECTION = Projection(SCHEMA, apply=apply)
