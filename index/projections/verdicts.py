"""Verdicts: whether a note, and the session that it was promoted from, still hold."""

from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from crdt.items import NOTE
from crdt.store import Record
from index.core.sources import LAST_TIME
from index.projections.projection import Batch, Projection

State = Literal["accepted", "rejected", "superseded", "stale"]
ACCEPTED: State = "accepted"

SCHEMA = """
    CREATE TABLE verdicts (
        about BLOB NOT NULL, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE, verdict BLOB NOT NULL
    );
    CREATE INDEX verdicts_by_subject ON verdicts (about);
    CREATE INDEX verdicts_by_source ON verdicts (source);
"""


class Verdict(Struct, frozen=True, omit_defaults=True):
    """One field of a note, so that a state and its reason never come from two different edits."""

    state: State
    time: Annotated[int, Meta(ge=0, le=LAST_TIME)]
    reason: str = ""
    by: bytes = b""  # the subject of what replaces it


class Curated(Struct):
    verdict: Verdict | None = None
    source: bytes = b""  # the session that the note was promoted from
    deleted: bool = False


def curated(fields: dict[str, object]) -> Curated:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Curated)
    return Curated()


def _record(batch: Batch, subject: bytes) -> None:
    query = "SELECT id, fields FROM items JOIN sources ON source = id WHERE subject = ? AND items.kind = ?"
    for source, fields in batch.db.execute(query, (subject, NOTE)).fetchall():
        note = curated(msgspec.msgpack.decode(fields))
        if note.verdict and not note.deleted:
            rows = [(about, source, msgspec.msgpack.encode(note.verdict)) for about in (subject, note.source) if about]
            batch.db.executemany("INSERT INTO verdicts VALUES (?, ?, ?)", rows)


def apply(batch: Batch, record: Record) -> None:
    if record.entry.header.kind == NOTE:
        batch.defer(_record, record.entry.header.subject)  # after the item itself, whose module comes first


PROJECTION = Projection(SCHEMA, apply=apply)
