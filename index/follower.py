"""The index's only writer, which follows the log's two feeds: bodies that arrive, and bodies that are erased.

The text index commits first, then the tables with the position reached. After a crash between the two, whatever the
text index holds beyond that position is dropped and applied again.

Notes, messages and the like go ahead of sessions, so that they never wait behind an import.
"""

import sqlite3
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from crdt.assets import PIECE
from crdt.erasure import SCRUB
from crdt.errors import Malformed
from crdt.sessions import CHUNK
from crdt.store import Record, Store
from index import layout
from index.bodies import copies, opened
from index.layout import Position, Unusable
from index.projection import Batch, installed
from index.sources import drop_sources, sources_where
from index.suspects import Suspects
from index.text import Text, TextWriter

STEP_BYTES = 128 << 10  # of compressed bodies
BULK = CHUNK, SCRUB, PIECE


def _size(record: Record) -> int:
    return len(record.entry.signed.payload or b"") + 1


class Follower:
    """Belongs to one thread. Raises `Unusable` when the files in the folder cannot be continued."""

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store = folder, store
        fresh = not (folder / layout.TABLES).exists()
        (folder / layout.TEXT).mkdir(mode=0o700, parents=True, exist_ok=True)
        self.db = sqlite3.connect(folder / layout.TABLES)
        try:
            self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 262144;")
            self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")
            if fresh:
                self.db.executescript(f"BEGIN; {layout.schema()}; COMMIT;")
                self._save(Position(layout.signature()))
            self.committed = layout.checked_position(self.db, store)
            self.text = Text(folder / layout.TEXT)
            if self.text.stamp < self.committed.stamp or self.db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise Unusable("The index is damaged.")
            self.batch = Batch(self.db, TextWriter(self.text), store)
        except (sqlite3.DatabaseError, ValueError, OSError, Unusable) as error:
            self.db.close()
            raise Unusable(str(error)) from error
        self._suspects = Suspects(self.db, store)
        self.position = msgspec.structs.replace(self.committed)
        self._looked = max(self.position.arrival, self.position.ahead)  # nothing up to here is left to go ahead
        if self.text.stamp > self.committed.stamp:
            self.batch.text.drop_after(self.position.arrival)
            for record in store.records_after(self.position.arrival, sys.maxsize, but=BULK):
                self._redo(record.entry.header.subject)
        self._skip_erasures()

    def step(self, give_way: Callable[[], object] = lambda: None) -> int:
        """Apply the next entries, without committing. Return the size of their bodies, and 0 when there were none."""
        position, size = self.position, 0
        erasures = self.store.erasures_after(position.erasure)
        for erasure in erasures:
            self._suspects.notice(erasure.entry.header)
        for subject in dict.fromkeys(erasure.entry.header.subject for erasure in erasures):
            self._redo(subject)
            position.erasure, position.erased = erasures[-1].number, erasures[-1].entry.hash
            size += 1
        last = self.store.last_arrival()
        if small := self.store.records_after(self._looked, STEP_BYTES, but=BULK):
            for record in small:
                position.ahead, position.went_ahead = record.arrival, record.entry.hash
                self._take(record)
            self._looked = position.ahead
            return size + sum(map(_size, small))
        self._looked = max(self._looked, last)
        for record in self.store.records_after(position.arrival, STEP_BYTES):
            if record.arrival <= last:
                position.arrival, position.arrived = record.arrival, record.entry.hash
                if record.entry.header.kind in BULK:
                    give_way()
                    self._take(record)
            size += _size(record)
        return size

    def _take(self, record: Record) -> None:
        self._suspects.notice(record.entry.header)
        if record.entry.header.kind == SCRUB and copies(self.store, record):
            self._redo(record.entry.header.subject)
        elif found := opened(self.store, record):
            self._apply(found)

    def _apply(self, record: Record) -> None:
        for projection in installed():
            try:
                if projection.apply:
                    projection.apply(self.batch, record)
            except Malformed:
                row = record.arrival, record.entry.header.subject
                self.db.execute("INSERT OR IGNORE INTO skipped VALUES (?, ?)", row)

    def _redo(self, subject: bytes) -> None:
        drop_sources(self.batch, sources_where(self.db, "subject = ?", subject))
        self.db.execute("DELETE FROM skipped WHERE subject = ?", (subject,))
        for projection in installed():
            if projection.drop:
                projection.drop(self.batch, subject)
        for record in self.store.records_of(subject):
            reached = self.position.arrival if record.entry.header.kind in BULK else self.position.ahead
            if record.arrival <= reached and (found := opened(self.store, record)):
                self._apply(found)

    def commit(self) -> None:
        if self.position == self.committed and not self.batch.text.changed:
            return
        self.batch.finish()
        self._suspects.flag()
        if self.position.erasure != self.committed.erasure:
            self.position.unpurged = True
        if self.batch.text.changed:
            self.position.stamp = self.batch.text.commit()
        self._save(self.position)
        self.text.reload()
        self.committed = msgspec.structs.replace(self.position)

    def _save(self, position: Position) -> None:
        self.db.execute("REPLACE INTO position VALUES (0, ?)", (msgspec.msgpack.encode(position),))
        self.db.commit()

    def _skip_erasures(self) -> None:
        """Start a new index past the erasures so far: it never holds what they erased."""
        if (
            not self.position.arrival
            and not self.position.ahead
            and (last := self.store.erasures_after(self.store.last_erasure() - 1))
        ):
            for position in self.position, self.committed:
                position.erasure, position.erased = last[-1].number, last[-1].entry.hash
            self._save(self.position)

    def catch_up(self) -> None:
        while self.step():
            pass
        self.commit()

    def close(self) -> None:
        self.batch.text.close()
        self.db.close()
