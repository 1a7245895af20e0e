"""SQLite stores, opened read-only. A session is read again, whole, when its change marker moves."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from peer.agents.kit.agent import Source
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import MISSHAPEN
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import parse

BUSY_SECONDS = 2

T = TypeVar("T")


@dataclass(frozen=True)
class Database(Source):
    """`markers` returns a row for each session: its id, then values that change whenever it does. Newest first.

    `reader` writes out one session. Both name the tables that they read, because credentials sit next door.
    """

    markers: Callable[[sqlite3.Connection], Iterable[Sequence[Any]]]
    reader: Callable[[sqlite3.Connection, str, Transcript], None]

    def files_of(self, path: Path) -> list[Path]:
        return [*super().files_of(path), _journal(path)]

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
                        except MISSHAPEN:
                            out.abandon()
                            out.skip("session of an unexpected shape")
                    cursor.markers[key] = marker
                    yield
        yield


def connect(path: Path) -> sqlite3.Connection:
    with path.open("rb") as file:
        uses_journal = file.read(19)[18:] == b"\2"
    # Even a read-only connection would leave -wal and -shm files beside a database that nobody has open.
    mode = "immutable=1" if uses_journal and not _journal(path).exists() else "mode=ro"
    db = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=BUSY_SECONDS, check_same_thread=False)
    db.row_factory = sqlite3.Row
    db.text_factory = lambda data: data.decode(errors="replace")
    return db


def columns(db: sqlite3.Connection, table: str) -> set[str]:
    """Return a table's columns; none when it does not exist."""
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def decoded(
    rows: Iterable[sqlite3.Row], column: str, shape: type[T], out: Transcript
) -> Iterator[tuple[sqlite3.Row, T]]:
    """Yield each row with the JSON in one of its columns. A bad row is counted, and costs no other."""
    for row in rows:
        try:
            value = parse(row[column], shape)
        except MISSHAPEN:
            out.skip("record of an unexpected shape")
        else:
            yield row, value


def _journal(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
