"""Verdicts: whether a note, and the session that it was promoted from, still hold."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from crdt.items import NOTE
from crdt.store import Record, marks
from index.projection import Batch, Projection
from index.scope import Visibility
from index.sources import LAST_TIME, Source

if TYPE_CHECKING:
    from index.reader import Index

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


class Ruling(NamedTuple):
    verdict: Verdict
    note: Source


def curated(fields: dict[str, object]) -> Curated:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields, Curated)
    return Curated()


def rulings(index: "Index", subjects: Collection[bytes], visibility: Visibility) -> dict[bytes, Ruling]:
    """Return the newest verdict on each of these sessions and notes, of those that the asker may see."""
    query = (
        f"SELECT about, verdict, sources.* FROM verdicts JOIN sources ON source = id WHERE about IN ({marks(subjects)})"
    )
    found = [
        (about, Ruling(msgspec.msgpack.decode(verdict, type=Verdict), Source(*source)))
        for about, verdict, *source in index.db.execute(query, tuple(subjects))
    ]
    found.sort(key=lambda pair: (pair[1].verdict.time, pair[1].note.subject))
    return {about: ruling for about, ruling in found if visibility.allows(ruling.note)}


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
