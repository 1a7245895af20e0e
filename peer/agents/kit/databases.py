"""Transcripts in SQLite, opened read-only. A session is read again, whole, when its change marker differs."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import SHAPE_ERRORS
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_format import TranscriptFormat
from peer.agents.kit.values import parse

BUSY_SECONDS = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Database(TranscriptFormat):
    """A format for an SQLite file that holds many sessions.

    `markers` returns a row for each session, newest first: its id, then values that change whenever it does. `reader`
    writes out one session. Both must query only the tables that they need, since others may hold credentials.
    """

    markers: Callable[[sqlite3.Connection], Iterable[Sequence[Any]]]
    reader: Callable[[sqlite3.Connection, str, Transcript], None]

    def files_of(self, path: Path) -> list[Path]:
        return [*super().files_of(path), _wal_file(path)]

    def cost(self, size: int, cursor: Cursor) -> int:
        return 0 if cursor.stamp else size

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        with closing(connect(out.path)) as db:
            markers = {str(key): crc32(repr(values).encode()) for key, *values in self.markers(db)}
            for key, marker in markers.items():
                if cursor.markers.get(key) != marker:
                    out.time = 0
                    with cursor.recounting(key):
                        try:
                            self.reader(db, key, out)
                        except SHAPE_ERRORS:
                            out.abandon()
                            out.skip("session of an unexpected shape")
                    cursor.markers[key] = marker
                    yield
        yield


def connect(path: Path) -> sqlite3.Connection:
    with path.open("rb") as file:
        uses_wal = file.read(19)[18:] == b"\2"  # the header's write version is 2 in WAL mode
    # Even a read-only connection would leave -wal and -shm files beside a database that nobody has open.
    mode = "immutable=1" if uses_wal and not _wal_file(path).exists() else "mode=ro"
    db = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=BUSY_SECONDS, check_same_thread=False)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda data: data.decode(errors="replace")
    return db


def columns(db: sqlite3.Connection, table: str) -> set[str]:
    """Return the names of a table's columns. The set is empty if there is no such table."""
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def decode_rows(
    rows: Iterable[sqlite3.Row], column: str, shape: type[T], out: Transcript
) -> Iterator[tuple[sqlite3.Row, T]]:
    """Yield each row with the decoded JSON of one column. A row that cannot be decoded is counted as skipped."""
    for row in rows:
        try:
            value = parse(row[column], shape)
        except SHAPE_ERRORS:
            out.skip("record of an unexpected shape")
        else:
            yield row, value


def _wal_file(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
