"""Keeping what was read from another program's configuration until one of its files changes."""

from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Stamp = tuple[int, int, int] | None
MAX_FILE_CHARACTERS = 4 << 20


class ConfigCache(Generic[K, V]):
    """Caches the results of `read`, which returns a value and the paths that the value depends on."""

    def __init__(self, read: Callable[[K], tuple[V, Iterable[Path]]]) -> None:
        self._read = read
        self._cached: dict[K, tuple[V, dict[Path, Stamp]]] = {}

    def __call__(self, key: K) -> V:
        if key in self._cached:
            value, stamps = self._cached[key]
            if all(_stamp(path) == stamp for path, stamp in stamps.items()):
                return value
        value, paths = self._read(key)
        self._cached[key] = value, {path: _stamp(path) for path in paths}
        return value


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def read_or_empty(path: Path) -> str:
    """Return a small file's text without the space around it, or nothing if it is not a readable, regular file."""
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(MAX_FILE_CHARACTERS).strip()
    except (OSError, ValueError):
        return ""
