"""Files that only grow, but in which a later record takes back earlier ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, cast

import msgspec

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import BLOCK, LineReader, Lines, opened, records
from peer.agents.kit.transcript import Transcript


class RewindingReader(LineReader):
    """Knows from its first record on which ones were taken back. A subclass implements `take` in place of `feed`."""

    undone: set[str] | None = None
    searched: int = 0  # every rewind before this offset is reflected in `undone`
    number: int = 0  # of the current record, from 0

    mark = b""  # bytes that every rewinding record holds

    def find_undone(self, records: Iterable[Any]) -> set[str]:
        """Return names, of the reader's own choice, for all that the file takes back."""
        raise NotImplementedError

    def take(self, record: Any, undone: set[str], out: Transcript) -> None:
        raise NotImplementedError

    def feed(self, record: Any, out: Transcript) -> None:
        if self.undone is None:
            self.undone = set()
            found, self.searched = _search(out.path, self.mark, 0)
            if found:
                self.undone = self.find_undone(reread(out.path, type(record)))
        try:
            self.take(record, self.undone, out)
        finally:
            self.number += 1


@dataclass(frozen=True)
class RewindingLines(Lines):
    """Read like any other lines until a rewind arrives; then once from the top, without what it took back."""

    reader: type[RewindingReader]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        if cursor.state:
            reader = msgspec.msgpack.decode(cursor.state, type=self.reader)
            found, reader.searched = _search(out.path, reader.mark, reader.searched)
            cursor.state = msgspec.msgpack.encode(reader)
            if found:
                cursor.start_over()
        yield from super().read(cursor, out)


def reread(path: Path, shape: Any, start: int = 0, stop: int | None = None) -> Iterator[Any]:
    """Yield records by their numbers. A reader keeps no text between readings, so this is how it looks back."""
    return islice(records(path, shape, cast(Transcript, _Uncounted())), start, stop)


class _Uncounted:
    """Bad lines are counted by the reading itself, not by a look ahead or back."""

    def skip(self, reason: str) -> None: ...


def _search(path: Path, mark: bytes, start: int) -> tuple[bool, int]:
    """Return whether the mark occurs from an offset on, and where the last whole line ends."""
    found, end, before = False, start, b""
    with opened(path) as file:
        at = file.seek(start) if file.seekable() else 0
        while at < start and (block := file.read(min(BLOCK, start - at))):
            at += len(block)
        while block := file.read(BLOCK):
            found = found or mark in block or mark in before + block[: len(mark)]
            before = block[-len(mark) :]
            if (last := block.rfind(b"\n")) >= 0:
                end = at + last + 1
            at += len(block)
    return found, end
