"""Making the vectors that are wanted, the newest first, at low priority and in short steps."""

import os
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from index.core.sources import Source, sources_where
from index.extract.passages import heading_text, in_context
from index.models.library import Models
from index.projections.passages import HAS_DIGEST, prune_vectors
from index.vectors.hnsw import Graph, delete_saved, graph_width
from index.vectors.table import packed, stored_digests, stored_model, vectors_of

GRAPH_STEP = 16  # vectors added to the graph at once; a search waits meanwhile
SLACK = 1.5  # the graph keeps the vectors of deleted texts, until it is this many times as large as the table
SAVE_AFTER = 1000  # new vectors; fewer are quickly added again from the table
SMALLEST_SAVED = 20_000  # a smaller graph is made again in seconds, and its file would be half of the data folder
ERASE_COST = 20  # erasing a vector from the graph takes about as long as adding this many
MAX_THREADS = min(os.cpu_count() or 1, 4)
STEP_SECONDS = 0.01  # for which a step waits for the model
LOWEST_PRIORITY = 19

TextReader = Callable[[Source, int], str]  # returns the message or note at a locator


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere, a thread has no priority of its own
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), LOWEST_PRIORITY)


_threads = ThreadPoolExecutor(MAX_THREADS, "embedder", initializer=_lower_priority)


def erase_from_graph(db: sqlite3.Connection, folder: Path, graph: Graph | None = None) -> bool:
    """Erase the vectors that the table no longer holds from a graph, or else from the saved one.

    If it is cheaper to make the graph again from the table, delete its file instead and return False.
    """
    graph = graph or Graph.saved_in(folder)
    if graph:
        stale = graph.not_erased(np.setdiff1d(graph.labels(), stored_digests(db)).tolist())
        if ERASE_COST * len(stale) <= len(graph):
            graph.erase(stale)
            return True
    delete_saved(folder)
    return False


class Backfill:
    """Stores vectors in the table and adds them to the graph.

    It writes through the follower's connection, so call it on the follower's thread, with nothing uncommitted.
    `models` must have an embedder. `new_reader` is called for each batch, since a reader may cache what it reads.
    """

    def __init__(
        self, db: sqlite3.Connection, folder: Path, models: Models, new_reader: Callable[[], TextReader]
    ) -> None:
        self.graph: Graph | None = None  # None until it holds every stored vector
        self.is_awaited = False  # whether a caller waits, so that several cores are used
        self._db = db
        self._folder = folder
        self._new_reader = new_reader
        embedder = models.embedder
        assert embedder
        self._embedder = embedder
        self._model = models.identity
        self._width = embedder.embed(["width"]).shape[1]
        self._task: Iterator[None] | None = self._load_graph()  # yields after each step

    def step(self) -> bool:
        """Do a few milliseconds of work. Return False when there was none left."""
        self._task = self._task or self._next_task()
        if not self._task:
            self.save(at_least=SAVE_AFTER)
            return False
        try:
            next(self._task)
        except StopIteration:
            self._task = None
        return True

    def save(self, at_least: int = 1) -> None:
        """Save the graph if it is large, and has at least so many unsaved vectors."""
        if self.graph is not None and len(self.graph) >= SMALLEST_SAVED and len(self.graph.unsaved) >= at_least:
            self.graph.save()

    def purge(self) -> None:
        """Take the vectors of erased texts out of the graph and its file."""
        if not erase_from_graph(self._db, self._folder, self.graph) or self.graph is None:
            self.graph = None
            self._task = self._load_graph()

    def _next_task(self) -> Iterator[None] | None:
        if self.graph and self._is_too_wide(self.graph):
            return self._load_graph()
        threads = MAX_THREADS if self.is_awaited else 1
        query = "SELECT digest FROM vectors WHERE vector IS NULL ORDER BY time DESC LIMIT ?"
        waiting = [digest for (digest,) in self._db.execute(query, (threads * self._embedder.batch_size,))]
        return self._embed(waiting, threads) if waiting else None

    def _is_too_wide(self, graph: Graph) -> bool:
        """Return whether the graph has grown so large that it should hold half vectors."""
        return graph_width(self._width, int(len(graph) / SLACK)) < graph.width

    def _load_graph(self) -> Iterator[None]:
        """Load the saved graph and add the stored vectors that it lacks. Another model's vectors are dropped first."""
        self.graph = None
        with self._db:
            prune_vectors(self._db)
            if stored_model(self._db) != (self._model, self._width):
                self._db.execute("UPDATE vectors SET vector = NULL")
                self._db.execute("REPLACE INTO embedder VALUES (0, ?, ?)", (self._model, self._width))
        stored = stored_digests(self._db)
        width = graph_width(self._width, len(stored))
        graph = Graph(self._folder, self._model, width)
        if len(graph) > SLACK * len(stored):  # many of its texts have been superseded or edited
            delete_saved(self._folder)
            graph = Graph(self._folder, self._model, width)
        yield from self._add_to_graph(graph, np.setdiff1d(stored, graph.labels()).tolist())
        self.graph = graph

    def _embed(self, digests: list[int], threads: int) -> Iterator[None]:
        """Make and store some vectors. The model runs on other threads, so that indexing never waits for it."""
        texts = dict(self._texts(digests))
        digests = list(texts)
        shares = [digests[number::threads] for number in range(min(threads, len(digests)))]
        running = [_threads.submit(self._embedder.embed, [texts[digest] for digest in share]) for share in shares]
        while wait(running, STEP_SECONDS).not_done:
            yield
        with self._db:
            for share, future in zip(shares, running, strict=True):
                rows = zip(map(packed, future.result()), share, strict=True)
                self._db.executemany("UPDATE vectors SET vector = ? WHERE digest = ?", rows)
        assert self.graph is not None
        yield from self._add_to_graph(self.graph, digests)

    def _texts(self, digests: Iterable[int]) -> Iterator[tuple[int, str]]:
        """Yield each digest with its text. One whose text is gone is no longer asked for."""
        read = self._new_reader()
        query = f"SELECT source, at, start, end, heading FROM passages WHERE {HAS_DIGEST} = ?"
        for digest in digests:
            for source_id, at, start, end, heading in self._db.execute(query, (digest,)).fetchall():
                (source,) = sources_where(self._db, "id = ?", source_id)
                if message := read(source, at):
                    request = heading_text(read(source, heading)) if heading else ""
                    yield digest, in_context(request, message[start:end])
                    break
            else:
                with self._db:
                    self._db.execute("DELETE FROM vectors WHERE digest = ?", (digest,))

    def _add_to_graph(self, graph: Graph, digests: list[int]) -> Iterator[None]:
        """Add vectors a few at a time. Each step reads its own, so that one which was erased meanwhile stays out."""
        for start in range(0, len(digests), GRAPH_STEP):
            for labels, vectors in vectors_of(self._db, digests[start : start + GRAPH_STEP]):
                graph.add(labels, vectors)
            yield
