"""Projections: the tables that are derived from the log. Each module in `index.projections` defines one."""

import pkgutil
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module

from crdt.sessions import Chunk
from crdt.store import Record, Store
from index import projections
from index.passages import CODES, LAST_SAID, Passage, located
from index.sources import Source
from index.text import TextWriter


@dataclass
class Batch:
    """What a projection writes to. All of it is committed together."""

    db: sqlite3.Connection
    text: TextWriter
    store: Store
    _deferred: dict[tuple[Callable[["Batch", bytes], None], bytes], None] = field(default_factory=dict)

    def add_passages(self, source: Source, passages: Sequence[Passage]) -> None:
        """Make one entry's text searchable, by its words at once and by its meaning soon after."""
        self.text.add(source.owner, source.id, passages)
        if passages:
            spoken = any(CODES[passage.kind] <= LAST_SAID for passage in passages)
            row = located(passages[0].at)[0], source.id, passages[-1].time, None if spoken else b""
            self.db.execute("REPLACE INTO texts VALUES (?, ?, ?, ?)", row)

    def defer(self, work: Callable[["Batch", bytes], None], subject: bytes) -> None:
        """Do something about a subject before the commit, once however many of its entries arrive."""
        self._deferred[work, subject] = None

    def finish(self) -> None:
        deferred, self._deferred = self._deferred, {}
        for work, subject in deferred:
            work(self, subject)


@dataclass(frozen=True)
class Projection:
    """A change to `schema` or `version` rebuilds every index.

    Entries come in any order, and each once. A body that cannot be used raises `Malformed`, and is counted.
    Rows with `source REFERENCES sources ON DELETE CASCADE` go when their source is erased or superseded,
    and need no `drop`.
    """

    schema: str
    version: int = 1
    apply: Callable[[Batch, Record], None] | None = None  # sees entries of every kind
    apply_chunk: Callable[[Batch, int, int, Chunk], None] | None = None  # (batch, source, arrival, chunk)
    drop: Callable[[Batch, bytes], None] | None = None  # all about a subject; what is left is applied again
    # The kinds of item that search finds by their text and tags, each with its weight beside a session's 1.
    searchable: Mapping[str, float] = field(default_factory=dict)


@cache
def installed() -> list[Projection]:
    names = sorted(module.name for module in pkgutil.iter_modules(projections.__path__))
    return [import_module(f"{projections.__name__}.{name}").PROJECTION for name in names]


@cache
def searchable_items() -> dict[str, float]:
    return {kind: weight for projection in installed() for kind, weight in projection.searchable.items()}
