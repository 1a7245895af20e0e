"""The index's only writer, which follows the log's two feeds: bodies that arrive, and bodies that are erased.

The text index commits first, then the tables with the position reached. After a crash between the two, whatever the
text index holds beyond that position is dropped and applied again.

Small entries (notes, messages and the like) are applied ahead of bulk ones (mostly sessions), so that they never wait
behind an import. The position therefore has two marks: `ahead` for small entries and `arrival` for all.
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
from crdt.unused_bytes import Purger
from index.core import segments
from index.core.bodies import opened, other_scrubs
from index.core.sources import number_of, sources_where
from index.core.text import Text, TextWriter, among
from index.projections import layout
from index.projections.layout import Position, Unusable
from index.projections.passages import prune_vectors
from index.projections.projection import Batch, drop_sources
from index.projections.registry import PROJECTIONS
from index.projections.revoked import RevocationFlags

STEP_BYTES = 128 << 10  # of compressed bodies
BULK = CHUNK, SCRUB, PIECE


def _size(record: Record) -> int:
    """Return the size of a record's body, plus one so that it is never 0."""
    return len(record.entry.signed.payload or b"") + 1


class Follower:
    """Writes the index in one folder, from one thread. `position` is how far it has got, `committed` what readers see.

    Creating it raises `Unusable` when the files in the folder cannot be continued.
    """

    def __init__(self, folder: Path, store: Store) -> None:
        self.folder = folder
        self.store = store
        fresh = not (folder / layout.TABLES).exists()
        (folder / layout.TEXT).mkdir(mode=0o700, parents=True, exist_ok=True)
        self.db = sqlite3.connect(folder / layout.TABLES)
        try:
            self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 262144;")
            self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
            if fresh:
                self.db.executescript(f"BEGIN; {layout.schema()}; COMMIT;")
                self._save(Position(layout.signature()))
            self.committed = layout.checked_position(self.db, store)
            self.text = Text(folder / layout.TEXT)
            if self.text.stamp < self.committed.stamp or self.db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise Unusable("The index is damaged.")
            self.batch = Batch(self.db, TextWriter(self.text), store, PROJECTIONS)
        except (sqlite3.DatabaseError, ValueError, OSError, Unusable) as error:
            self.db.close()
            raise Unusable(str(error)) from error
        self._purger = Purger()
        self._revocations = RevocationFlags(self.db, store)
        self.position = msgspec.structs.replace(self.committed)
        self._scanned = max(self.position.arrival, self.position.ahead)  # no small entry up to here is unapplied
        if self.text.stamp > self.committed.stamp:  # a crash came between the two commits
            self.batch.text.drop_after(self.position.arrival)
            for record in store.records_after(self.position.arrival, sys.maxsize, but=BULK):
                self._reindex(record.entry.header.subject)
        self._skip_erasures()

    def step(self, before_bulk: Callable[[], object] = lambda: None) -> int:
        """Apply the next entries, without committing. Return the size of their bodies, and 0 when there were none.

        `before_bulk` is called before each bulk entry, and may pause.
        """
        erased = self._apply_erasures()
        last = self.store.last_arrival()
        if size := self._apply_small():
            return erased + size
        self._scanned = max(self._scanned, last)
        return erased + self._apply_bulk(last, before_bulk)

    def _apply_erasures(self) -> int:
        """Index anew each subject of which something was erased, and return how many there were."""
        erasures = self.store.erasures_after(self.position.erasure)
        if not erasures:
            return 0
        for erasure in erasures:
            self._revocations.notice(erasure.entry.header)
        subjects = dict.fromkeys(erasure.entry.header.subject for erasure in erasures)
        for subject in subjects:
            self._reindex(subject)
        self.position.erasure = erasures[-1].number
        self.position.erased = erasures[-1].entry.hash
        return len(subjects)

    def _apply_small(self) -> int:
        records = self.store.records_after(self._scanned, STEP_BYTES, but=BULK)
        for record in records:
            self._scanned = self.position.ahead = record.arrival
            self.position.went_ahead = record.entry.hash
            self._apply_stored(record)
        return sum(map(_size, records))

    def _apply_bulk(self, last: int, before_bulk: Callable[[], object]) -> int:
        """Apply the next bulk entries up to the arrival `last`. The small ones among them are applied already."""
        records = self.store.records_after(self.position.arrival, STEP_BYTES)
        for record in records:
            if record.arrival > last:
                break
            self.position.arrival = record.arrival
            self.position.arrived = record.entry.hash
            if record.entry.header.kind in BULK:
                before_bulk()
                self._apply_stored(record)
        return sum(map(_size, records))

    def _apply_stored(self, record: Record) -> None:
        """Apply a record as the log stores it, where it may be a scrubbed copy of another entry."""
        self._revocations.notice(record.entry.header)
        if record.entry.header.kind == SCRUB and other_scrubs(self.store, record):
            self._reindex(record.entry.header.subject)
        elif unwrapped := opened(self.store, record):
            self._apply(unwrapped)

    def _apply(self, record: Record) -> None:
        for projection in PROJECTIONS:
            try:
                if projection.apply:
                    projection.apply(self.batch, record)
            except Malformed:
                row = record.arrival, record.entry.header.subject
                self.db.execute("INSERT OR IGNORE INTO skipped VALUES (?, ?)", row)

    def _reindex(self, subject: bytes) -> None:
        """Drop all that the index holds about a subject, and apply its entries again as far as the position."""
        drop_sources(self.batch, sources_where(self.db, "subject = ?", subject))
        self.db.execute("DELETE FROM skipped WHERE subject = ?", (subject,))
        for projection in PROJECTIONS:
            if projection.drop:
                projection.drop(self.batch, subject)
        for record in self.store.records_of(subject):
            reached = self.position.arrival if record.entry.header.kind in BULK else self.position.ahead
            if record.arrival <= reached and (unwrapped := opened(self.store, record)):
                self._apply(unwrapped)

    def commit(self) -> None:
        if self.position == self.committed and not self.batch.text.changed:
            return
        self.batch.finish()
        self._revocations.update()
        if self.position.erasure != self.committed.erasure:
            self._prune()
        if self.batch.text.changed:
            self.position.stamp = self.batch.text.commit()
        self._save(self.position)
        self.text.reload()
        self.committed = msgspec.structs.replace(self.position)

    def _prune(self) -> None:
        """Delete the shared rows, such as paths, commands and vectors, that only erased entries needed."""
        prune_vectors(self.db)
        for projection in PROJECTIONS:
            if projection.prune:
                self.db.execute(projection.prune)

    def purge(self) -> None:
        """Take what was erased out of the files of the text index and the tables. Nothing may be uncommitted.

        Raise `Unusable` if that fails, after which only a new index is free of it.
        """
        erasures = self.store.erasures_after(self.position.purged)
        owners = {number_of(erasure.entry.header.subject) for erasure in erasures}
        self.batch.text.close()
        try:
            segments.purge(self.text.folder, owners)
        except ValueError as error:
            raise Unusable(str(error)) from error
        self.text.reopen()
        self.batch.text = TextWriter(self.text)
        if self.text.snapshot.count(among("source", [segments.BLANK])):
            self.batch.text.drop(segments.BLANK)
            self.commit()
        if not self._purger.purge(self.folder / layout.TABLES):
            raise Unusable("A reader keeps erased rows in the journal.")
        self.db.execute("PRAGMA shrink_memory")
        self.position.purged = self.position.erasure
        self.commit()

    def _save(self, position: Position) -> None:
        self.db.execute("REPLACE INTO position VALUES (0, ?)", (msgspec.msgpack.encode(position),))
        self.db.commit()

    def _skip_erasures(self) -> None:
        """Start a new index past the erasures so far: it never holds what they erased."""
        if self.position.arrival or self.position.ahead:
            return
        if erasures := self.store.erasures_after(self.store.last_erasure() - 1):
            for position in self.position, self.committed:
                position.erasure = position.purged = erasures[-1].number
                position.erased = erasures[-1].entry.hash
            self._save(self.position)

    def catch_up(self) -> None:
        while self.step():
            pass
        self.commit()

    def close(self) -> None:
        self.batch.text.close()
        self.db.close()
        self._purger.close()
