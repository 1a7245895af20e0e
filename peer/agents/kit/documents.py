"""Files that are rewritten, or must be replayed from the top. Each reading is whole; only what differs is stored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Raw

from crdt.errors import Malformed
from peer.agents.kit.agent import Source
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import UNREADABLE, milliseconds, parse

MAX_DOCUMENT = 256 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class Document(Source):
    """`reader` is given the path. It loads it with `load` or `lines.records`, and writes out all that it holds."""

    reader: Callable[[Path, Transcript], None]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        cursor.skipped, cursor.redactions = {}, 0
        self.reader(out.path, out)
        yield


def load(path: Path, shape: type[T] | Any = Any) -> T | Any:
    """Decode a JSON file. If it is half written, the reading fails and is tried again when the file changes."""
    return parse(content_of(path), shape)


def content_of(path: Path) -> bytes:
    if not path.is_file():
        raise FileNotFoundError(path)
    if path.stat().st_size > MAX_DOCUMENT:
        raise Malformed(f"larger than {MAX_DOCUMENT >> 20} MiB")
    return path.read_bytes()


def each(records: Iterable[Raw | bytes], shape: type[T], out: Transcript) -> Iterator[T]:
    """Decode the members of a list. One of another shape is counted, and costs no other."""
    for record in records:
        try:
            yield parse(record, shape)
        except UNREADABLE:
            out.skip("record of an unexpected shape")


def saved_at(path: Path) -> int:
    """Return when a file was last written, for formats that record no time."""
    return milliseconds(path.stat().st_mtime)


def load_optional(path: Path, shape: type[T] | Any = Any) -> T | Any | None:
    """Decode a file that a session can do without, such as its metadata."""
    try:
        return load(path, shape)
    except (OSError, Malformed, *UNREADABLE):
        return None
