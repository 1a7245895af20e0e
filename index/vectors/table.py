"""The stored vectors: for each entry with text, a run of fixed-size rows in the `texts` table."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from crdt.sessions import PROMPT
from index.models.static import Floats, unit
from index.passages import CODES, LAST_SAID, Passage, located

SHORTEST, LONGEST = 16, 2000  # characters


class Unit(NamedTuple):
    """What one vector stands for: something the person said, or a run of replies."""

    at: int
    text: str
    own: bool


def units_of(passages: Iterable[Passage]) -> Iterator[Unit]:
    run: list[Passage] = []

    def replies() -> Iterator[Unit]:
        if sum(len(reply.text) for reply in run) >= SHORTEST:
            longest = max(run, key=lambda reply: len(reply.text))
            yield Unit(longest.at, "\n".join(reply.text[:LONGEST] for reply in run), own=False)
        run.clear()

    for passage in passages:
        if passage.kind == PROMPT:
            yield from replies()
            if len(passage.text) >= SHORTEST:
                yield Unit(passage.at, passage.text[:LONGEST], own=True)
        elif CODES[passage.kind] <= LAST_SAID:
            run.append(passage)
            if sum(len(reply.text) for reply in run) >= LONGEST:
                yield from replies()
    yield from replies()


def _row_type(width: int) -> np.dtype[Any]:
    return np.dtype([("at", "<i8"), ("own", "<i2"), ("vector", "i1", width)])


def packed(units: Sequence[Unit], vectors: Floats) -> bytes:
    rows = np.zeros(len(units), _row_type(vectors.shape[1]))
    rows["at"], rows["own"] = [one.at for one in units], [one.own * len(one.text) for one in units]
    rows["vector"] = np.round(127 * vectors / (np.abs(vectors).max(axis=1, keepdims=True) + 1e-9))
    return rows.tobytes()


@dataclass
class Rows:
    at: NDArray[np.int64]
    source: NDArray[np.int64]
    own: NDArray[np.int16]  # how many characters, when they are the person's own words
    vectors: Floats


def stored_model(db: sqlite3.Connection) -> tuple[int, int]:
    """Return the identity and width of the model that made the vectors."""
    return db.execute("SELECT model, width FROM embedder").fetchone() or (0, 0)


def listed(numbers: Collection[int]) -> str:
    """Return the value for `IN (SELECT value FROM json_each(?))`, which takes any number of them."""
    return msgspec.json.encode(list(numbers)).decode()


def rows_where(db: sqlite3.Connection, width: int, condition: str, *values: object) -> Iterator[Rows]:
    """Yield the vectors of the chosen texts, a few thousand at a time."""
    shape = _row_type(width)
    cursor = db.execute(f"SELECT source, vectors FROM texts WHERE length(vectors) AND {condition}", values)
    while found := cursor.fetchmany(500):
        rows = np.frombuffer(b"".join(data for _, data in found), shape)
        sources = np.repeat([source for source, _ in found], [len(data) // shape.itemsize for _, data in found])
        yield Rows(rows["at"], sources, rows["own"], unit(rows["vector"].astype(np.float32)))


def rows_of(db: sqlite3.Connection, width: int, sources: Collection[int]) -> Iterator[Rows]:
    return rows_where(db, width, "source IN (SELECT value FROM json_each(?))", listed(sources))


def cosines_at(db: sqlite3.Connection, vector: Floats, wanted: Sequence[int]) -> list[tuple[int, float]]:
    """Return how near some passages are to a vector, the nearest first."""
    query = "SELECT vectors FROM texts WHERE length(vectors) AND arrival IN (SELECT value FROM json_each(?))"
    found = db.execute(query, (listed({located(at)[0] for at in wanted}),))
    rows = np.frombuffer(b"".join(data for (data,) in found), _row_type(len(vector)))
    rows = rows[np.isin(rows["at"], wanted)]
    cosines = unit(rows["vector"].astype(np.float32)) @ vector
    return sorted(zip(rows["at"].tolist(), cosines.tolist(), strict=True), key=lambda pair: -pair[1])
