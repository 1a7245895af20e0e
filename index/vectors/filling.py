"""Giving every text its vectors, the newest first, in steps short enough to fit between the index's other work."""

import sqlite3
from collections.abc import Iterator

import numpy as np

from crdt.sessions import CHUNK
from index.bodies import Events
from index.models.encoder import Encoder
from index.models.static import Static
from index.passages import locator, passages_of
from index.reader import Index
from index.search.texts import Texts
from index.sources import sources_where
from index.vectors.hnsw import PREFIX, Graph, graph_width
from index.vectors.table import LONGEST, Unit, packed, rows_where, stored_model, units_of

GRAPH_STEP = 8  # a search waits while they are added
SLACK = 1.5  # a graph may hold so many times the vectors that still stand
SAVE_AFTER = 1000  # vectors; fewer are quickly added again from the table


class Filler:
    """Writes through the follower's connection, on its thread, and only while that has nothing uncommitted."""

    def __init__(self, index: Index, db: sqlite3.Connection, embedder: "Static | Encoder") -> None:
        self.index, self.db, self.models = index, db, index.models
        self.width = embedder.embed(["width"]).shape[1]
        self._steps: Iterator[None] | None = self._open()
        self._graph: Graph | None = None

    def step(self) -> bool:
        """Return False when there was nothing to do."""
        if not self._steps and self._graph and self._is_outgrown(self._graph):
            self._steps = self._open()
        if not self._steps:
            query = "SELECT arrival, source FROM texts WHERE vectors IS NULL ORDER BY time DESC LIMIT 1"
            if not (waiting := self.db.execute(query).fetchone()):
                self.save(SAVE_AFTER)
                return False
            self._steps = self._embed(*waiting)
        if next(self._steps, self) is self:
            self._steps = None
        return True

    def save(self, unsaved: int) -> None:
        if self._graph is not None and self._graph.unsaved >= unsaved:
            self._graph.save()

    def _is_outgrown(self, graph: Graph) -> bool:
        return graph_width(self.width, int(len(graph) / SLACK)) < graph.width

    def _open(self) -> Iterator[None]:
        """Until the graph holds every stored vector, searches scan the table."""
        self._graph = self.index.graph = None
        model = self.models.identity, self.width
        if stored_model(self.db) != model:
            with self.db:
                self.db.execute("UPDATE texts SET vectors = NULL")
                self.db.execute("REPLACE INTO embedder VALUES (0, ?, ?)", model)
        stored = [rows.at.copy() for rows in rows_where(self.db, self.width, "1")]
        live = np.concatenate([np.empty(0, np.int64), *stored])
        shape = self.models.identity, graph_width(self.width, len(live))
        graph = Graph(self.index.folder, *shape)
        if len(known := graph.labels()) > SLACK * len(live):  # mostly texts that were superseded or edited since
            for path in self.index.folder.glob(f"{PREFIX}*"):
                path.unlink()
            graph, known = Graph(self.index.folder, *shape), known[:0]
        for arrival in np.unique(np.setdiff1d(live, known) // locator(1)).tolist():
            yield from self._link(graph, arrival)
        self._graph = self.index.graph = graph

    def _embed(self, arrival: int, number: int) -> Iterator[None]:
        (source,) = sources_where(self.db, "id = ?", number)
        if source.kind == CHUNK:
            units = list(units_of(passages_of(list(Events(self.index.store, arrival)), arrival, 0)))
        else:
            parts = enumerate(Texts(self.index).written(source))
            units = [Unit(locator(arrival, at), part.text[:LONGEST], True) for at, part in parts]
        embedder, vectors = self.models.embedder, []
        assert embedder and self._graph is not None
        for start in range(0, len(units), embedder.batch):
            vectors.append(embedder.embed([one.text for one in units[start : start + embedder.batch]]))
            yield
        with self.db:
            data = packed(units, np.vstack(vectors)) if units else b""
            self.db.execute("UPDATE texts SET vectors = ? WHERE arrival = ?", (data, arrival))
        yield from self._link(self._graph, arrival)

    def _link(self, graph: Graph, arrival: int) -> Iterator[None]:
        for rows in list(rows_where(self.db, self.width, "arrival = ?", arrival)):
            for start in range(0, len(rows.at), GRAPH_STEP):
                graph.add(rows.at[start : start + GRAPH_STEP], rows.vectors[start : start + GRAPH_STEP])
                yield
