"""Projections: the tables that are derived from the log. `registry` lists them."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from crdt.entry import Header
from crdt.messages import Speaker
from crdt.sessions import Chunk, Place
from crdt.store import Record, Store
from index.core.indexed_texts import IndexedText, located
from index.core.sources import Source, add_place, number_of, sources_where
from index.core.text import TextWriter
from index.extract.passages import NO_HEADING, Heading, Passage, cut_into_passages
from index.projections.passages import add_passages


@dataclass
class Batch:
    """What a projection writes to. All of it is committed together."""

    db: sqlite3.Connection
    text: TextWriter
    store: Store
    projections: Sequence["Projection"]
    _deferred: dict[tuple[Callable[["Batch", bytes], None], bytes], None] = field(default_factory=dict)

    def add_texts(self, source: Source, texts: Sequence[IndexedText], heading: Heading = NO_HEADING) -> Heading:
        """Make one entry's texts searchable, by their words at once and by their meaning soon after.

        `heading` is that of the request before them. Return that of the request after them.
        """
        every: list[Passage] = []
        for indexed in texts:
            passages, heading = cut_into_passages(indexed, heading)
            self.text.add(source.owner, source.id, indexed, [(passage.start, passage.end) for passage in passages])
            every += passages
        add_passages(self.db, source.id, every)
        if texts:
            arrival, _ = located(texts[0].at)
            self.db.execute("REPLACE INTO texts VALUES (?, ?)", (arrival, source.id))
        return heading

    def defer(self, work: Callable[["Batch", bytes], None], subject: bytes) -> None:
        """Have `work` called for a subject before the commit: only once, however many of its entries arrive."""
        self._deferred[work, subject] = None

    def finish(self) -> None:
        """Do the deferred work, and any that it defers in turn."""
        while self._deferred:
            deferred, self._deferred = self._deferred, {}
            for work, subject in deferred:
                work(self, subject)


@dataclass(frozen=True)
class Projection:
    """Some tables, and the functions that fill them. A change to `schema` or `version` rebuilds every index.

    Entries come in any order, and each once. For a body that cannot be used, raise `Malformed`: it is skipped.
    Rows with `source REFERENCES sources ON DELETE CASCADE` go when their source is erased or superseded,
    and need no `drop`.
    """

    schema: str
    version: int = 1
    apply: Callable[[Batch, Record], None] | None = None  # sees entries of every kind
    apply_chunk: Callable[[Batch, int, int, Chunk], None] | None = None  # (batch, source, arrival, chunk)
    drop: Callable[[Batch, bytes], None] | None = None  # deletes a subject's rows, before it is applied again
    prune: str = ""  # SQL that deletes the rows which several subjects share, once none of them needs a row any more
    # The kinds of item that search finds by their text and tags, each with its weight. A session's is 1.
    searchable: Mapping[str, float] = field(default_factory=dict)


def drop_sources(batch: Batch, sources: Iterable[Source]) -> None:
    for source in sources:
        batch.db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
        batch.text.drop(source.id)


def source_of_earliest(batch: Batch, table: str, header: Header, place: Place, speaker: Speaker) -> Source | None:
    """Start the source of something that is written once, or return None if its author's earlier entry is indexed.

    A retry has the same subject, and entries arrive in any order. `table` has the columns `source` and `clock`.
    """
    source_id = number_of(header.subject, header.space, header.author, header.kind)
    if known := batch.db.execute(f"SELECT clock FROM {table} WHERE source = ?", (source_id,)).fetchone():
        if known[0] <= header.clock:
            return None
        drop_sources(batch, sources_where(batch.db, "id = ?", source_id))
    return Source(
        id=source_id,
        owner=number_of(header.subject),
        subject=header.subject,
        kind=header.kind,
        space=header.space,
        author=header.author,
        place=add_place(batch.db, source_id, header, place),
        agent=speaker.agent,
        session=speaker.session,
    )
