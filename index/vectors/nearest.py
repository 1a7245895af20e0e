"""Finding the vectors nearest to a question's, among those of the sources that a filter allows."""

import heapq
import sqlite3
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.models.static import Floats
from index.projections.passages import HAS_DIGEST
from index.vectors.table import IN_LIST, json_list, vectors_of, vectors_where

if TYPE_CHECKING:
    from index.vectors.hnsw import Graph

FEW_SOURCES = 30  # scanning this many takes about as long as searching the graph
OVERFETCH = 2, 16  # times as many results are taken from the graph, first and then again, when some are filtered out
SHORTLIST = 400  # results taken from a graph of half vectors, to be compared by their whole vectors


class Near(NamedTuple):
    cosine: float
    digest: int


def nearest(
    db: sqlite3.Connection, graph: "Graph | None", vector: Floats, count: int, sources: Collection[int] | None = None
) -> list[Near]:
    """Return the nearest vectors of `sources`, or of all, the nearest first.

    The table is scanned when there is no graph, when that is as fast, or when too few of the graph's results are left.
    """
    if graph and (sources is None or len(sources) > FEW_SOURCES):
        for factor in (1,) if sources is None else OVERFETCH:
            found = _from_graph(db, graph, vector, factor * count)
            allowed = _allowed(db, found, sources)
            if len(allowed) >= count // 2 or len(found) == len(graph):
                return allowed[:count]
    return scanned(db, vector, count, sources)


def _from_graph(db: sqlite3.Connection, graph: "Graph", vector: Floats, count: int) -> list[Near]:
    if graph.width == len(vector):
        return [Near(cosine, digest) for digest, cosine in graph.nearest(vector, count)]
    shortlist = graph.nearest(vector, max(count, SHORTLIST))
    return _nearest_of(vectors_of(db, (digest for digest, _ in shortlist)), vector, count)


def _allowed(db: sqlite3.Connection, found: list[Near], sources: Collection[int] | None) -> list[Near]:
    """Return the results whose text is still a passage of one of `sources`."""
    query = f"SELECT digest, source FROM passages WHERE {HAS_DIGEST} {IN_LIST}"
    rows = db.execute(query, (json_list(near.digest for near in found),))
    wanted = None if sources is None else set(sources)
    digests = {digest for digest, source in rows if wanted is None or source in wanted}
    return [near for near in found if near.digest in digests]


def scanned(db: sqlite3.Connection, vector: Floats, count: int, sources: Collection[int] | None = None) -> list[Near]:
    """Return the exact nearest vectors, by comparing every one."""
    if sources is None:
        return _nearest_of(vectors_where(db, "1"), vector, count)
    of_sources = f"digest IN (SELECT digest FROM passages WHERE source {IN_LIST})"
    return _nearest_of(vectors_where(db, of_sources, json_list(sources)), vector, count)


def _nearest_of(batches: Iterable[tuple[NDArray[np.int64], Floats]], vector: Floats, count: int) -> list[Near]:
    near: list[Near] = []
    for digests, vectors in batches:
        cosines = vectors @ vector
        best = np.argsort(-cosines)[:count]
        near += map(Near, cosines[best].tolist(), digests[best].tolist())
    return heapq.nlargest(count, near)
