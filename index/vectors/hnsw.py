"""The HNSW graph. Its file only saves time: the graph can always be made again from the stored vectors."""

import hashlib
import logging
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

import hnswlib
import numpy as np
from numpy.typing import NDArray

from index.models.static import Floats, unit
from index.projections.layout import GRAPH

logger = logging.getLogger(__name__)

LINKS = 32  # hnswlib's M
BUILD_EF = 100
# A question lies far from most passages, where the graph is a poor guide. So a search's `ef`, the number of candidates
# that it keeps, grows with the graph, within bounds.
MIN_EF, MAX_EF = 300, 4000
VECTORS_PER_EF = 10
GROWTH = 4096  # the least number of vectors for which room is made at once
# The graph lives in memory. With more vectors than this it holds only the first half of each.
MAX_WHOLE_VECTORS = 50_000


def graph_width(width: int, count: int) -> int:
    """Return how many of a vector's `width` dimensions a graph of `count` vectors should hold."""
    return width if count <= MAX_WHOLE_VECTORS else width // 2


def delete_saved(folder: Path, keep: Path | None = None) -> None:
    for path in folder.glob(f"{GRAPH}*"):
        if path != keep:
            path.unlink()


class Graph:
    """Vectors labelled by their texts' digests. One thread adds and saves, and any thread may search."""

    def __init__(self, folder: Path, model: int, width: int) -> None:
        """Load the graph that was saved in a folder for this model and width, or start an empty one."""
        self.folder = folder
        self.model = model
        self.width = width
        self.unsaved: set[int] = set()  # the labels that the saved graph lacks
        self._lock = threading.Lock()
        self._graph = hnswlib.Index("ip", width)
        loaded = False
        for path in folder.glob(f"{GRAPH}*"):
            if not loaded and self._load(path):
                loaded = True
            else:
                logger.info("%s is damaged or from another model, and is made again", path.name)
                path.unlink()
        if not loaded:
            self._graph.init_index(GROWTH, LINKS, BUILD_EF)
        self._graph.set_num_threads(1)

    @classmethod
    def saved_in(cls, folder: Path) -> Self | None:
        """Return the graph that is saved in a folder, whichever model made it, or None if there is none."""
        for path in folder.glob(f"{GRAPH}*-*-*"):
            with suppress(ValueError):
                model, width, _ = path.name.removeprefix(GRAPH).split("-")
                return cls(folder, int(model, 16), int(width))
        return None

    def _load(self, path: Path) -> bool:
        """Load a saved graph, and return whether it could be used."""
        if path.name != self._name_for(path):
            return False
        graph = hnswlib.Index("ip", self.width)
        try:
            graph.load_index(str(path))
        except RuntimeError:  # it was cut short as it was saved
            return False
        self._graph = graph
        return True

    def _name_for(self, path: Path) -> str:
        """Return the name that a saved graph must have. It holds a checksum, since hnswlib trusts what it loads."""
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        return f"{GRAPH}{self.model:x}-{self.width}-{checksum}"

    def __len__(self) -> int:
        return int(self._graph.element_count)

    def labels(self) -> NDArray[np.int64]:
        return np.array(self._graph.get_ids_list(), np.int64)

    def add(self, labels: NDArray[np.int64], vectors: Floats) -> None:
        with self._lock:
            needed = len(self) + len(labels)
            if needed > self._graph.max_elements:
                self._graph.resize_index(needed + max(GROWTH, needed // 8))
            before = len(self)
            self._graph.add_items(unit(vectors[:, : self.width]), labels)
            if len(self) == before + len(labels):  # otherwise some replace vectors that may be saved
                self.unsaved.update(labels.tolist())

    def not_erased(self, labels: Iterable[int]) -> list[int]:
        """Return those of the graph's labels whose vectors it still holds."""
        remaining = []
        for label in labels:
            with self._lock, suppress(RuntimeError):  # hnswlib gives no vector that is marked as deleted
                self._graph.get_items([label])
                remaining.append(label)
        return remaining

    def erase(self, labels: Collection[int]) -> None:
        """Overwrite vectors with zeros, here and in the saved graph. hnswlib cannot remove a point."""
        for label in labels:
            with self._lock:
                self._graph.add_items(np.zeros((1, self.width), np.float32), [label])
                self._graph.mark_deleted(label)
        if not self.unsaved.issuperset(labels):
            delete_saved(self.folder)  # also if the disk has no room for the new one
            self.save()

    def nearest(self, vector: Floats, count: int) -> list[tuple[int, float]]:
        """Return the nearest labels with their cosines, or nothing if the graph cannot reach that many."""
        with self._lock:
            self._graph.set_ef(min(max(len(self) // VECTORS_PER_EF, MIN_EF), MAX_EF))
            try:
                labels, distances = self._graph.knn_query(unit(vector[: self.width]), min(count, len(self)))
            except RuntimeError:
                return []
        return list(zip(labels[0].tolist(), (1 - distances[0]).tolist(), strict=True))

    def save(self) -> None:
        """Replace the saved graph. hnswlib ignores a full disk, so it writes a new file, whose size is checked."""
        written = self.folder / f"{GRAPH}next"
        self._graph.save_index(str(written))
        self.unsaved = set()
        least_size = len(self) * (4 * self.width + 8 * LINKS + 16)
        if not written.exists() or written.stat().st_size < least_size:
            written.unlink(missing_ok=True)
            return
        saved = written.replace(self.folder / self._name_for(written))
        delete_saved(self.folder, keep=saved)
