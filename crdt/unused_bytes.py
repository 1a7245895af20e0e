"""Clearing the unused bytes of an SQLite file, at a small part of the cost of `VACUUM`.

`secure_delete` zeroes what is deleted. But when SQLite moves rows between pages, it leaves stale copies in the gap
between a page's cell pointers and its cells. This zeroes those gaps, which the file format says are never read.
"""

import os
import sqlite3
import struct
import threading
from contextlib import closing
from io import FileIO
from pathlib import Path

FILE_HEADER = 100  # bytes at the start of the first page
INTERIOR_PAGES, LEAF_PAGES = (2, 5), (10, 13)  # the first byte of a b-tree page
INTERIOR_HEADER, LEAF_HEADER = 12, 8
BUSY_SECONDS = 5
# With this share of its pages free, a file is rewritten to give the space back. That costs no more than freeing it did.
VACUUM_SHARE = 0.25


class Purger:
    """Purges one WAL database that uses `secure_delete`.

    Close it after the database, because closing a file drops all of this process's locks on it, also SQLite's.
    """

    def __init__(self) -> None:
        self._file: FileIO | None = None
        self._lock = threading.Lock()

    def purge(self, path: Path) -> bool:
        """Leave no deleted byte in the database's files. Return False if a reader kept the WAL alive.

        Afterwards the writing connection must run `PRAGMA shrink_memory`, or it would write stale gaps back.
        """
        with self._lock, closing(sqlite3.connect(path, BUSY_SECONDS, isolation_level=None)) as db:
            db.execute("PRAGMA secure_delete = ON")
            if _pragma(db, "freelist_count") < VACUUM_SHARE * _pragma(db, "page_count"):
                if not _empty_wal(db):
                    return False
                if self._clear_gaps(db, path):
                    return True
            db.execute("VACUUM")
            return _empty_wal(db)

    def _clear_gaps(self, db: sqlite3.Connection, path: Path) -> bool:
        """Zero the gaps while nobody can write. Return False, with nothing done, if the file is not as expected."""
        self._file = self._file or FileIO(path, "r+")
        file = self._file.fileno()
        db.execute("BEGIN IMMEDIATE")
        try:
            wal = path.with_name(f"{path.name}-wal")
            if wal.exists() and wal.stat().st_size:
                return False
            roots = [root for (root,) in db.execute("SELECT rootpage FROM sqlite_master WHERE rootpage")]
            gaps = _stale_gaps(file, _pragma(db, "page_size"), roots)
            if gaps is None:
                return False
            for offset, length in gaps:
                os.pwrite(file, bytes(length), offset)
            os.fsync(file)
            return True
        finally:
            db.execute("ROLLBACK")

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _empty_wal(db: sqlite3.Connection) -> bool:
    busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


def _stale_gaps(file: int, page_size: int, roots: list[int]) -> list[tuple[int, int]] | None:
    """Return the offset and length of each gap that is not all zeros, or None if any page is not as it should be."""
    gaps = []
    seen = set()
    waiting = list(roots)
    while waiting:
        number = waiting.pop()
        if number in seen or number < 1:
            return None
        seen.add(number)
        offset = (number - 1) * page_size
        try:
            start, end, children = _layout(os.pread(file, page_size, offset), FILE_HEADER if number == 1 else 0)
        except (ValueError, struct.error):
            return None
        waiting += children
        if start < end:
            gaps.append((offset + start, end - start))
    return gaps


def _layout(page: bytes, header: int) -> tuple[int, int, list[int]]:
    """Return where a b-tree page's gap starts and ends, as an empty range if it is clear, and the page's children."""
    kind, first_free_block, cell_count, cells_start = struct.unpack_from(">BHHH", page, header)
    cells_start = cells_start or 1 << 16
    is_interior = kind in INTERIOR_PAGES
    pointers_start = header + (INTERIOR_HEADER if is_interior else LEAF_HEADER)
    pointers = struct.unpack_from(f">{cell_count}H", page, pointers_start)
    gap_start = pointers_start + 2 * cell_count
    first_used = min((*pointers, first_free_block or len(page)))
    if not ((is_interior or kind in LEAF_PAGES) and gap_start <= cells_start <= first_used <= len(page)):
        raise ValueError("This is no b-tree page.")
    children = []
    if is_interior:  # each cell begins with a child's number, and the header ends with the last child's
        children = [int.from_bytes(page[start : start + 4]) for start in (*pointers, header + LEAF_HEADER)]
    is_clear = page.count(0, gap_start, cells_start) == cells_start - gap_start
    return gap_start, gap_start if is_clear else cells_start, children
