"""The index's files. Each build has a folder of its own, so that the next is made while this one answers."""

import os
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from crdt.body import decode
from crdt.errors import Malformed, PeerError
from crdt.store import Store
from index.core import sources
from index.projections import passages
from index.projections.registry import PROJECTIONS

VERSION = 3  # of the files' formats, and of how text becomes terms
TABLES, TEXT, CURRENT = "tables.db", "text", "current"
GRAPH = "hnsw-"  # the start of the name of the vectors' graph

SCHEMA = """
    CREATE TABLE position (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE skipped (arrival INTEGER PRIMARY KEY, subject BLOB NOT NULL);
    CREATE TABLE texts (arrival INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE);
    CREATE INDEX texts_by_source ON texts (source);
"""


class Unusable(PeerError):
    """The index is missing or damaged, has another layout, or was made from another log."""

    def __init__(self, message: str) -> None:
        super().__init__(message, hint="Run `peer rebuild`, or `peer verify` if that fails.")


class Position(Struct):
    """How far the index has followed the log, with entries' hashes to tell that log from any other."""

    layout: int  # the `signature` of the version that made the index
    arrival: int = 0  # every entry up to this arrival number is applied
    arrived: bytes = b""  # that entry's hash
    ahead: int = 0  # every small entry, such as a note or a message, is applied up to this arrival number
    went_ahead: bytes = b""  # that entry's hash
    erasure: int = 0  # the number of the last erasure that is applied
    erased: bytes = b""  # the erased entry's hash
    stamp: int = 0  # the text index's commit
    purged: int = 0  # the number of the last erasure of which nothing is left in the files

    @property
    def unpurged(self) -> bool:
        return self.purged < self.erasure


def schema() -> str:
    return "".join([SCHEMA, sources.SCHEMA, passages.SCHEMA, *(projection.schema for projection in PROJECTIONS)])


def signature() -> int:
    """Return a number that changes whenever existing indexes must be rebuilt."""
    projections = [(projection.version, dict(projection.searchable)) for projection in PROJECTIONS]
    return sources.number_of(VERSION, schema(), projections)


def _has_arrival(store: Store, arrival: int, entry_hash: bytes) -> bool:
    """Return whether the log has this entry under this arrival number, or has erased it."""
    if not arrival:
        return True
    if record := store.record(arrival):
        return record.entry.hash == entry_hash
    return any(erasure.entry.hash == entry_hash for erasure in store.erasures_after(0))


def _has_erasure(store: Store, number: int, entry_hash: bytes) -> bool:
    if not number:
        return True
    erasures = store.erasures_after(number - 1)
    return bool(erasures) and erasures[0].entry.hash == entry_hash


def checked_position(db: sqlite3.Connection, store: Store) -> Position:
    """Return an index's saved position. Raise `Unusable` unless this version made it from this log."""
    try:
        row = db.execute("SELECT value FROM position").fetchone()
        position = decode(row[0] if row else b"", Position)
    except (sqlite3.DatabaseError, Malformed) as error:
        raise Unusable(f"The index is damaged: {error}.") from error
    if position.layout != signature():
        raise Unusable("The index was made by another version of Peer.")
    is_same_log = (
        _has_arrival(store, position.arrival, position.arrived)
        and _has_arrival(store, position.ahead, position.went_ahead)
        and _has_erasure(store, position.erasure, position.erased)
    )
    if not is_same_log:
        raise Unusable("The index was made from another log.")
    return position


def current(root: Path) -> Path | None:
    """Return the folder of the current build, if there is one."""
    with suppress(OSError, UnicodeDecodeError):
        name = (root / CURRENT).read_text()
        if name.isalnum() and (root / name / TABLES).exists():
            return root / name
    return None


def new_folder(root: Path) -> Path:
    root.mkdir(mode=0o700, exist_ok=True)
    return root / os.urandom(4).hex()


def switch(folder: Path) -> None:
    """Make a build the current one, and delete every other."""
    root = folder.parent
    (root / "next").write_text(folder.name)
    (root / "next").replace(root / CURRENT)
    for other in root.iterdir():
        if other.is_dir() and other != folder:
            shutil.rmtree(other)
