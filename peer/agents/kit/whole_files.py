"""Transcripts that are read whole at every change, because the agent rewrites them or they must be replayed.

Only the events that differ from the previous read are stored.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Raw

from crdt.errors import Malformed
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_format import TranscriptFormat
from peer.agents.kit.values import UNREADABLE, milliseconds, parse

MAX_FILE_BYTES = 256 << 20

T = TypeVar("T")


@dataclass(frozen=True)
class WholeFile(TranscriptFormat):
    """A format whose `reader` loads the file, with `load` or `lines.records`, and writes out all its events."""

    reader: Callable[[Path, Transcript], None]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        cursor.skipped = {}
        cursor.redactions = 0
        self.reader(out.path, out)
        yield


def load(path: Path, shape: type[T] | Any = Any) -> T | Any:
    """Decode a JSON file. If it is half written, this raises, and it is read again at its next change."""
    return parse(read_bounded(path), shape)


def read_bounded(path: Path) -> bytes:
    """Return a file's bytes. Raise if it is too large or not a regular file."""
    if not path.is_file():
        raise FileNotFoundError(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Malformed(f"larger than {MAX_FILE_BYTES >> 20} MiB")
    return path.read_bytes()


def decode_each(records: Iterable[Raw | bytes], shape: type[T], out: Transcript) -> Iterator[T]:
    """Decode each record. One of another shape is counted as skipped, and the rest are still decoded."""
    for record in records:
        try:
            yield parse(record, shape)
        except UNREADABLE:
            out.skip("record of an unexpected shape")


def modified_ms(path: Path) -> int:
    """Return when a file was last written, for formats that record no time."""
    return milliseconds(path.stat().st_mtime)


def load_optional(path: Path, shape: type[T] | Any = Any) -> T | Any | None:
    """Decode a file that a session can do without, such as its metadata. Return None if that fails."""
    try:
        return load(path, shape)
    except (OSError, Malformed, *UNREADABLE):
        return None


@dataclass(frozen=True)
class PreferredFile(WholeFile):
    """A format for a session that can exist in several files, of which only the preferred one is read.

    Give those files the same `identity`, so that a better one that appears later adds to what was read.
    """

    forms: Callable[[Path], list[Path]]  # returns every path that the session could have, the preferred one first

    def files_of(self, path: Path) -> list[Path]:
        forms = self.forms(path)
        return sorted(forms, key=lambda form: not form.exists()) if path in forms else [path]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        out.path = self.files_of(out.path)[0]
        yield from super().read(cursor, out)
