"""Sources: who wrote what, where, and in which space. One row for a transcript as one machine read it, an item or a
broadcast. Filters choose among these rows, and every other row and every passage hangs on one.
"""

import sqlite3
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from crdt.clock import wall_ms
from crdt.entry import Header, SpaceId
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.sessions import Place

SUBAGENT = "subagent"
KEY_BYTES = 32
LAST_TIME = 253_402_000_000_000  # the end of the year 9999
FUTURE_MS = 3_600_000  # a time that is further ahead than this comes from a wrong clock

SCHEMA = """
    CREATE TABLE sources (
        id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, subject BLOB NOT NULL, kind TEXT NOT NULL,
        space BLOB NOT NULL, author BLOB NOT NULL, place INTEGER NOT NULL, started INTEGER NOT NULL,
        ended INTEGER NOT NULL, agent TEXT NOT NULL, session TEXT NOT NULL, branch TEXT NOT NULL, title TEXT NOT NULL,
        parent TEXT NOT NULL, relation TEXT NOT NULL, store TEXT NOT NULL, revision INTEGER NOT NULL,
        events INTEGER NOT NULL, said INTEGER NOT NULL, worked INTEGER NOT NULL, editors BLOB NOT NULL,
        after_revocation INTEGER NOT NULL, clock INTEGER NOT NULL, relayed INTEGER NOT NULL, recorded_on TEXT NOT NULL,
        conflict INTEGER NOT NULL
    );
    CREATE INDEX sources_by_subject ON sources (subject);
    CREATE INDEX sources_by_session ON sources (session);
    CREATE INDEX sources_by_place ON sources (place);
    CREATE INDEX sources_after_revocation ON sources (id) WHERE after_revocation;
    CREATE TABLE places (
        id INTEGER PRIMARY KEY, author BLOB, root TEXT, main_root TEXT, remote TEXT, root_commit TEXT,
        remote_alias TEXT, missing INTEGER, inode INTEGER, created INTEGER, version INTEGER
    );
    CREATE TABLE place_uses (
        source INTEGER REFERENCES sources ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
        place INTEGER, clock INTEGER NOT NULL, PRIMARY KEY (source, place)
    ) WITHOUT ROWID;
    CREATE INDEX place_uses_by_place ON place_uses (place, clock);
    CREATE TRIGGER drop_unused_place AFTER DELETE ON place_uses BEGIN
        DELETE FROM places WHERE id = old.place AND NOT EXISTS (SELECT 1 FROM place_uses WHERE place = old.place);
    END;
"""


class Source(NamedTuple):
    id: int
    owner: int  # stands for the subject in the text index
    subject: bytes
    kind: str  # `session`, `broadcast`, or an item's kind without its prefix
    space: SpaceId  # of a session whose turns lie in several, the narrowest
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
    after_revocation: bool = False  # some of it was written by a device after it was revoked
    clock: int = 0  # the log's clock at an item's latest update
    relayed: bool = False  # its author copied it into a shared space for another of the same person's machines
    recorded_on: str = ""  # that machine's name, by the author's word
    conflict: bool = False  # a note's text holds several wordings of the same words

    @property
    def authors(self) -> set[DeviceId]:
        return {self.author, *split_keys(self.editors)}


def believed_time(time: int) -> int:
    """Return a time by which to choose the latest of some things. One that lies in the future ranks as the oldest."""
    return time if time <= wall_ms() + FUTURE_MS else 0


def latest_first() -> str:
    """Return the SQL that orders sources by the `believed_time` of their ends."""
    return f"ended > {wall_ms() + FUTURE_MS}, ended DESC"


def split_keys(joined: bytes) -> set[DeviceId]:
    return {joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)}


def number_of(*parts: object) -> int:
    """Return a row id that does not depend on the order of arrival."""
    return int.from_bytes(blake2b(msgspec.msgpack.encode(parts), digest_size=8).digest()) >> 1


def checked_time(time: int) -> int:
    if not 0 <= time <= LAST_TIME:
        raise Malformed("An entry's time is impossible.")
    return time


def place_row(author: DeviceId, place: Place) -> tuple[Any, ...]:
    """Return a place's row in `places`, which begins with its id."""
    values = author, place.root, place.main_root, place.remote, place.root_commit
    numbers = (min(max(number, 0), LAST_TIME) for number in (place.inode, place.created, place.version))
    added = place.remote_alias, place.missing, *numbers
    # Ids of projects were derived from the ids that release 0.1.0 gave to its places.
    return number_of(*values, *added) if any(added) else number_of(*values), *values, *added


def add_place(db: sqlite3.Connection, source: int, header: Header, place: Place | None) -> int:
    """Record that an entry of a source carries a place, and return the place's id. It stays while a source uses it."""
    if not place or not (place.root or place.remote or place.root_commit):
        return 0
    row = place_row(header.author, place)
    place_id: int = row[0]
    db.execute(f"INSERT OR IGNORE INTO places VALUES ({', '.join('?' * len(row))})", row)
    db.execute(
        """INSERT INTO place_uses VALUES (?, ?, ?)
           ON CONFLICT (source, place) DO UPDATE SET clock = min(clock, excluded.clock)""",
        (source, place_id, header.clock),
    )
    return place_id


def add_source(db: sqlite3.Connection, source: Source) -> None:
    db.execute(f"INSERT INTO sources VALUES ({', '.join('?' * len(source))})", source)


def sources_where(db: sqlite3.Connection, condition: str, *values: object) -> list[Source]:
    return [Source(*row) for row in db.execute(f"SELECT * FROM sources WHERE {condition}", values)]
