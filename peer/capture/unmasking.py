"""Finding the real folder or file behind a path in which a forgotten secret was masked.

Capture needs real paths to follow a transcript and to apply exclusions. They are taken from the disk or from the
transcript, checked against the secrets' fingerprints, and masked again whenever they are stored.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import structs

from crdt.secrets import MASK, MIN_SECRET, Fingerprint, masked_text
from crdt.sessions import Place
from peer import agents
from peer.agents.kit.cursor import Cursor, Stream
from peer.memory.places import recent_place_of

SHORTEST_MASK = MASK.decode() * MIN_SECRET


def is_masked(*texts: str) -> bool:
    """Say whether any of the texts holds a mask."""
    return any(SHORTEST_MASK in text for text in texts)


def is_project_masked(place: Place) -> bool:
    """Say whether a mask stands in any of the fields that exclusions look at."""
    return is_masked(place.root, place.main_root, place.cwd, place.remote, place.remote_alias)


class Unmasker:
    """What has no mask, or cannot be found, comes back as it was. Paths are cached, so use one for a single task."""

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        self._fingerprints = tuple(fingerprints)
        self._paths: dict[str, list[str]] = {}

    def is_mask_of(self, masked: str, real: str) -> bool:
        return is_masked(masked) and masked_text(real, self._fingerprints) == masked

    def paths(self, masked: str) -> list[str]:
        """Return every path on disk that the masked one may stand for."""
        if not is_masked(masked):
            return [masked]
        if masked not in self._paths:
            folder, name = os.path.split(masked)
            candidates = []
            for parent in map(Path, self.paths(folder)):
                candidates += _children(parent) if is_masked(name) else [parent / name]
            self._paths[masked] = [path for path in map(str, candidates) if self.is_mask_of(masked, path)]
        return self._paths[masked]

    def path(self, masked: str) -> str:
        return next(iter(self.paths(masked)), masked)

    def agent(self, masked: str) -> str:
        return self._choose(masked, agents.names()) if is_masked(masked) else masked

    def cursor(self, cursor: Cursor) -> Cursor:
        return structs.replace(
            cursor, agent=self.agent(cursor.agent), store=self.path(cursor.store), path=self.path(cursor.path)
        )

    def restore_folders(self, stream: Stream) -> None:
        """Put the real folders back into a stream. If its `cwd` was just read from the transcript, that counts too."""
        stream.cwd = self.path(stream.cwd)
        place = stream.place
        if not place or not is_project_masked(place):
            return
        cwd = self._choose(place.cwd, [stream.cwd, *self.paths(place.cwd)])
        on_disk = recent_place_of(cwd)
        folders = [on_disk.root, on_disk.main_root, cwd, *map(str, Path(cwd).parents)]
        stream.place = structs.replace(
            place,
            cwd=cwd,
            root=self._choose(place.root, folders),
            main_root=self._choose(place.main_root, folders),
            remote=self._choose(place.remote, [on_disk.remote]),
            remote_alias=self._choose(place.remote_alias, [on_disk.remote_alias]),
        )

    def _choose(self, masked: str, candidates: Iterable[str]) -> str:
        return next((real for real in candidates if self.is_mask_of(masked, real)), masked)


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []
