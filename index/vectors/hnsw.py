"""The HNSW graph. Its file only saves time: the graph can always be made again from the stored vectors."""

import hashlib
import logging
import threading
from pathlib import Path

import hnswlib
import numpy as np
from numpy.typing import NDArray

from index.models.static import Floats, unit

logger = logging.getLogger(__name__)

LINKS, BUILDING_EFFORT = 32, 100
# A question lies far from most passages, where the graph is a poor guide: the effort must grow with it, within a bound.
LEAST_EFFORT, MOST_EFFORT, VECTORS_PER_EFFORT = 300, 4000, 10
GROWTH = 4096
PREFIX = "hnsw-"
# The graph lives in memory. Past so many vectors it holds only the first half of each, which says the most.
MANY = 80_000


def graph_width(width: int, count: int) -> int:
    return width if count <= MANY else width // 2


class Graph:
    """One thread adds and saves; any may search."""

    def __init__(self, folder: Path, model: int, width: int) -> None:
        self.folder, self.model, self.width = folder, model, width
        self.unsaved = 0
        self._lock = threading.Lock()
        self._graph = hnswlib.Index("ip", width)
        # Native code trusts what it loads, so the file is named by its checksum.
        for path in folder.glob(f"{PREFIX}*"):
            if self._graph.max_elements or path.name != self._name_for(path) or not self._load(path):
                logger.info("%s is damaged or from another model, and is made again", path.name)
                path.unlink()
        if not self._graph.max_elements:
            self._graph.init_index(GROWTH, LINKS, BUILDING_EFFORT)
        self._graph.set_num_threads(1)

    def _load(self, path: Path) -> bool:
        graph = hnswlib.Index("ip", self.width)
        try:
            graph.load_index(str(path))
        except RuntimeError:  # it was cut short as it was saved
            return False
        self._graph = graph
        return True

    def _name_for(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{PREFIX}{self.model:x}-{self.width}-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"

    def __len__(self) -> int:
        return int(self._graph.element_count)

    def labels(self) -> NDArray[np.int64]:
        return np.array(self._graph.get_ids_list(), np.int64)

    def add(self, labels: NDArray[np.int64], vectors: Floats) -> None:
        with self._lock:
            if (needed := len(self) + len(labels)) > self._graph.max_elements:
                self._graph.resize_index(needed + max(GROWTH, needed // 8))
            self._graph.add_items(unit(vectors[:, : self.width]), labels)
            self.unsaved += len(labels)

    def nearest(self, vector: Floats, count: int) -> list[tuple[int, float]] | None:
        """Return labels with their cosines, or None where the graph cannot reach so many."""
        with self._lock:
            self._graph.set_ef(min(max(len(self) // VECTORS_PER_EFFORT, LEAST_EFFORT), MOST_EFFORT))
            try:
                labels, distances = self._graph.knn_query(unit(vector[: self.width]), min(count, len(self)))
            except RuntimeError:
                return None
        return list(zip(labels[0].tolist(), (1 - distances[0]).tolist(), strict=True))

    def save(self) -> None:
        """hnswlib writes in place and ignores a full disk, so it writes aside and the size is checked."""
        aside = self.folder / f"{PREFIX}next"
        self._graph.save_index(str(aside))
        self.unsaved = 0
        if not aside.exists() or aside.stat().st_size < len(self) * (4 * self.width + 8 * LINKS + 16):
            aside.unlink(missing_ok=True)
            return
        saved = aside.replace(self.folder / self._name_for(aside))
        for path in set(self.folder.glob(f"{PREFIX}*")) - {saved}:
            path.unlink()
