"""Sources: who wrote what, where, and in which space. One row for a transcript as one machine read it, an item or a
broadcast. Filters choose among these rows, and every other row and every passage hangs on one.
"""

import sqlite3
from collections.abc import Iterable
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from crdt.entry import SpaceId
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.sessions import Place

if TYPE_CHECKING:
    from index.projection import Batch

SUBAGENT = "subagent"
LAST_TIME = 253_402_000_000_000  # the end of the year 9999

SCHEMA = """
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, subject BLOB NOT NULL, kind TEXT NOT NULL,
        space BLOB NOT NULL, author BLOB NOT NULL, place INTEGER NOT NULL, started INTEGER NOT NULL,
        ended INTEGER NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, branch TEXT NOT NULL, title TEXT NOT NULL,
        parent TEXT NOT NULL, relation TEXT NOT NULL, store TEXT NOT NULL, revision INTEGER NOT NULL,
        events INTEGER NOT NULL, said INTEGER NOT NULL, worked INTEGER NOT NULL, editors BLOB NOT NULL,
        suspect INTEGER NOT NULL
    );
    CREATE INDEX sources_by_subject ON sources (subject);
    CREATE INDEX sources_by_session ON sources (session);
    CREATE INDEX sources_by_place ON sources (place);
    CREATE TABLE places (
        id INTEGER PRIMARY KEY, author BLOB, root TEXT, main_root TEXT, remote TEXT, root_commit TEXT
    );
"""


class Source(NamedTuple):
    id: int
    owner: int  # stands for the subject in the text index
    subject: bytes
    kind: str  # `session`, `broadcast`, or an item's kind without its prefix
    space: SpaceId
    author: DeviceId
    place: int = 0
    started: int = 0
    ended: int = 0
    agent: str = ""
    session: str = ""  # the agent's own id; for a note or broadcast, that of the session that wrote it
    branch: str = ""
    title: str = ""
    parent: str = ""
    relation: str = ""
    store: str = ""
    revision: int = 0
    events: int = 0
    said: int = 0  # characters of dialogue
    worked: int = 0  # characters of tool calls and output
    editors: bytes = b""  # the keys of an item's other authors, end to end
    suspect: bool = False  # some of it was written by a revoked device, beyond its cut

    @property
    def authors(self) -> set[DeviceId]:
        size = len(self.author)
        return {self.author, *(self.editors[start : start + size] for start in range(0, len(self.editors), size))}


def number_of(*parts: object) -> int:
    """Return a row id that does not depend on the order of arrival."""
    return int.from_bytes(blake2b(msgspec.msgpack.encode(parts), digest_size=8).digest()) >> 1


def checked_time(time: int) -> int:
    if not 0 <= time <= LAST_TIME:
        raise Malformed("An entry's time is impossible.")
    return time


def add_place(db: sqlite3.Connection, author: DeviceId, place: Place | None) -> int:
    if not place or not (place.root or place.remote or place.root_commit):
        return 0
    evidence = author, place.root, place.main_root, place.remote, place.root_commit
    number = number_of(*evidence)
    db.execute("INSERT OR IGNORE INTO places VALUES (?, ?, ?, ?, ?, ?)", (number, *evidence))
    return number


def add_source(db: sqlite3.Connection, source: Source) -> None:
    db.execute(f"INSERT INTO sources VALUES ({', '.join('?' * len(source))})", source)


def sources_where(db: sqlite3.Connection, condition: str, *values: object) -> list[Source]:
    return [Source(*row) for row in db.execute(f"SELECT * FROM sources WHERE {condition}", values)]


def drop_sources(batch: "Batch", sources: Iterable[Source]) -> None:
    for source in sources:
        batch.db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
        batch.text.drop(source.id)
