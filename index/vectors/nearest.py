"""The passages nearest in meaning to a question, among those that a filter allows."""

import heapq
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from index.models.static import Floats
from index.passages import located
from index.reader import Index
from index.vectors.table import cosines_at, listed, rows_of, rows_where

if TYPE_CHECKING:
    from index.vectors.hnsw import Graph

FEW_SOURCES = 200  # so many are scanned in about the time that the graph takes
SPARE = 4  # times as many are taken from the graph when some will be filtered out
SHORTLIST = 400  # from a graph of half vectors, to be compared whole


class Near(NamedTuple):
    cosine: float
    at: int
    source: int


def nearest(index: Index, vector: Floats, count: int, sources: Collection[int] | None = None) -> list[Near]:
    graph = index.graph
    narrow = sources is not None and len(sources) <= FEW_SOURCES
    asked = count if sources is None else SPARE * count
    if graph and not narrow and (found := _from_graph(index, graph, vector, asked)):
        query = "SELECT arrival, source FROM texts WHERE arrival IN (SELECT value FROM json_each(?))"
        standing = dict(index.db.execute(query, (listed({located(at)[0] for at, _ in found}),)))
        near = [Near(cosine, at, source) for at, cosine in found if (source := standing.get(located(at)[0]))]
        allowed = None if sources is None else set(sources)
        near = [one for one in near if allowed is None or one.source in allowed]
        if len(near) >= count // 2 or len(found) < asked:
            return near[:count]
    return scanned(index, vector, count, sources)


def _from_graph(index: Index, graph: "Graph", vector: Floats, count: int) -> list[tuple[int, float]] | None:
    if graph.width == len(vector):
        return graph.nearest(vector, count)
    shortlist = graph.nearest(vector, max(count, SHORTLIST)) or []
    return cosines_at(index.db, vector, [at for at, _ in shortlist])[:count]


def scanned(index: Index, vector: Floats, count: int, sources: Collection[int] | None = None) -> list[Near]:
    width, near = len(vector), list[Near]()
    for rows in rows_where(index.db, width, "1") if sources is None else rows_of(index.db, width, sources):
        cosines = rows.vectors @ vector
        best = np.argsort(-cosines)[:count]
        near += map(Near, cosines[best].tolist(), rows.at[best].tolist(), rows.source[best].tolist())
    return heapq.nlargest(count, near)
