"""The stored vectors, each scaled to 8-bit integers."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from index.models.static import Floats, unit

IN_LIST = "IN (SELECT value FROM json_each(?))"  # unlike placeholders, it takes any number of values
BATCH = 2000


def json_list(numbers: Iterable[int]) -> str:
    """Return the value for `IN_LIST`."""
    return msgspec.json.encode(list(numbers)).decode()


def packed(vector: Floats) -> bytes:
    scaled: Floats = np.round(127 * vector / (np.abs(vector).max() + 1e-9))
    return scaled.astype(np.int8).tobytes()


def unpacked(stored: Sequence[bytes]) -> Floats:
    """Return a unit vector for each of one or more stored ones."""
    return unit(np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32))


def stored_model(db: sqlite3.Connection) -> tuple[int, int]:
    """Return the identity and width of the model that made the vectors."""
    return db.execute("SELECT model, width FROM embedder").fetchone() or (0, 0)


def stored_digests(db: sqlite3.Connection) -> NDArray[np.int64]:
    return np.fromiter(
        (digest for (digest,) in db.execute("SELECT digest FROM vectors WHERE vector NOTNULL")), np.int64
    )


def vectors_where(
    db: sqlite3.Connection, condition: str, *values: object
) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    """Yield the digests and vectors that meet an SQL condition, in batches."""
    cursor = db.execute(f"SELECT digest, vector FROM vectors WHERE vector NOTNULL AND {condition}", values)
    while rows := cursor.fetchmany(BATCH):
        digests, stored = zip(*rows, strict=True)
        yield np.array(digests), unpacked(stored)


def vectors_of(db: sqlite3.Connection, digests: Iterable[int]) -> Iterator[tuple[NDArray[np.int64], Floats]]:
    return vectors_where(db, f"digest {IN_LIST}", json_list(digests))
