"""The table of passages, and that of their vectors.

A vector is stored under a digest of its text. So it is made only once, however often that text is copied or read again.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path

from crdt.store import connect_read_only
from index.core.indexed_texts import CODES
from index.extract.passages import Passage, in_context

# `heading` is the locator of the passage's request, or 0. `digest` is 0 for a passage that gets no vector.
# `vector` is NULL until it is made. `dropped` lists the digests that may no longer be needed.
SCHEMA = """
    CREATE TABLE passages (
        source INTEGER REFERENCES sources ON DELETE CASCADE, position INTEGER, start INTEGER, end INTEGER,
        at INTEGER, key INTEGER, kind INTEGER, time INTEGER, heading INTEGER, digest INTEGER,
        PRIMARY KEY (source, position, start, at)
    ) WITHOUT ROWID;
    CREATE INDEX passages_by_digest ON passages (digest) WHERE digest != 0;
    CREATE TABLE vectors (digest INTEGER PRIMARY KEY, time INTEGER NOT NULL, vector BLOB);
    CREATE INDEX vectors_waiting ON vectors (time) WHERE vector IS NULL;
    CREATE TABLE embedder (id INTEGER PRIMARY KEY, model INTEGER NOT NULL, width INTEGER NOT NULL);
    CREATE TABLE dropped (digest INTEGER PRIMARY KEY);
    CREATE TRIGGER note_dropped_passage AFTER DELETE ON passages WHEN old.digest != 0 BEGIN
        INSERT OR IGNORE INTO dropped VALUES (old.digest);
    END;
"""
# The start of a condition on the digest. SQLite uses the partial index only if it is told that the digest is not 0.
HAS_DIGEST = "passages.digest != 0 AND passages.digest"


def _digest_of(passage: Passage) -> int:
    if not passage.embedded:
        return 0
    text = in_context(passage.heading.text, passage.text)
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


def add_passages(db: sqlite3.Connection, source: int, passages: Iterable[Passage]) -> None:
    """Store passages, and ask for the vectors that they lack."""
    rows = []
    wanted = []
    for passage in passages:
        message, start, end, heading, _ = passage
        digest = _digest_of(passage)
        place = source, message.position, start, end, message.at
        rows.append((*place, message.key, CODES[message.kind], message.time, heading.at, digest))
        if digest:
            wanted.append((digest, message.time))
    db.executemany("INSERT OR IGNORE INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, NULL)", wanted)


def prune_vectors(db: sqlite3.Connection) -> None:
    """Delete the vectors that no passage needs any more."""
    needed = f"EXISTS (SELECT 1 FROM passages WHERE {HAS_DIGEST} = dropped.digest)"
    db.execute(f"DELETE FROM vectors WHERE digest IN (SELECT digest FROM dropped WHERE NOT {needed})")
    db.execute("DELETE FROM dropped")


def copy_vectors(db: sqlite3.Connection, tables: Path) -> None:
    """Take the vectors that are wanted from another index's tables, as far as those can still be read."""
    with suppress(sqlite3.DatabaseError), closing(connect_read_only(tables)) as old:
        db.executemany("REPLACE INTO embedder VALUES (?, ?, ?)", old.execute("SELECT * FROM embedder"))
        whole = old.execute("SELECT vector, digest FROM vectors, embedder WHERE length(vector) = width")
        db.executemany("UPDATE vectors SET vector = ? WHERE digest = ?", whole)
    db.commit()
