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
from index import sources
from index.projection import installed

VERSION = 1  # of the text index and of how text becomes terms
TABLES, TEXT, CURRENT = "tables.db", "text", "current"

SCHEMA = """
    CREATE TABLE position (id INTEGER PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE skipped (arrival INTEGER PRIMARY KEY, subject BLOB NOT NULL);
    CREATE TABLE texts (
        arrival INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        time INTEGER NOT NULL, vectors BLOB
    );
    CREATE INDEX texts_by_source ON texts (source);
    CREATE INDEX texts_waiting ON texts (time) WHERE vectors IS NULL;
    CREATE TABLE embedder (id INTEGER PRIMARY KEY, model INTEGER NOT NULL, width INTEGER NOT NULL);
"""


class Unusable(PeerError):
    """The index is missing or damaged, has another layout, or was made from another log."""

    def __init__(self, message: str) -> None:
        super().__init__(message, hint="Run `peer rebuild`.")


class Position(Struct):
    """How far the index has followed the log, with the hashes by which it knows that log again."""

    layout: int
    arrival: int = 0
    arrived: bytes = b""
    ahead: int = 0  # up to here, all but sessions has been applied too
    went_ahead: bytes = b""
    erasure: int = 0
    erased: bytes = b""
    stamp: int = 0  # the text index's commit
    unpurged: bool = False  # the files still hold something erased


def schema() -> str:
    return "".join([SCHEMA, sources.SCHEMA, *(projection.schema for projection in installed())])


def signature() -> int:
    return sources.number_of(VERSION, schema(), [(one.version, dict(one.searchable)) for one in installed()])


def _held(store: Store, arrival: int, hash_: bytes) -> bool:
    if record := store.record(arrival):
        return record.entry.hash == hash_
    return not arrival or any(found.entry.hash == hash_ for found in store.erasures_after(0))


def checked_position(db: sqlite3.Connection, store: Store) -> Position:
    try:
        position = decode((db.execute("SELECT value FROM position").fetchone() or [b""])[0], Position)
    except (sqlite3.DatabaseError, Malformed) as error:
        raise Unusable(f"The index is damaged: {error}.") from error
    if position.layout != signature():
        raise Unusable("The index was made by another version of Peer.")
    same = _held(store, position.arrival, position.arrived) and _held(store, position.ahead, position.went_ahead)
    if same and position.erasure:
        same = [found.entry.hash for found in store.erasures_after(position.erasure - 1)[:1]] == [position.erased]
    if not same:
        raise Unusable("The index was made from another log.")
    return position


def current(root: Path) -> Path | None:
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
