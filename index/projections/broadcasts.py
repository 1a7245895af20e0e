"""Broadcasts, with the project that each came from and the one it is for."""

import msgspec

from crdt.messages import BROADCAST, Broadcast
from crdt.store import Record
from index.core.indexed_texts import MESSAGE, IndexedText, locator
from index.core.sources import add_place, add_source, checked_time
from index.projections.projection import Batch, Projection, source_of_earliest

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
    time = checked_time(message.time)
    source = source_of_earliest(batch, "broadcasts", header, message.place, message.speaker)
    if not source:
        return
    source = source._replace(
        started=time, ended=time, branch=message.place.branch, title=message.title, said=len(message.text)
    )
    add_source(batch.db, source)
    target = add_place(batch.db, source.id, header, message.to)
    row = source.id, record.arrival, header.clock, target, msgspec.msgpack.encode(message)
    batch.db.execute("INSERT INTO broadcasts VALUES (?, ?, ?, ?, ?)", row)
    text = f"{message.title}\n{message.text}".strip()
    batch.add_texts(source, [IndexedText(locator(record.arrival), source.owner, MESSAGE, time, 0, text)])


PROJECTION = Projection(SCHEMA, apply=apply)
