"""The thread that writes the index. It applies the log's entries first, and embeds texts when none are left."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, assert_never

from crdt.audit import file_fault
from crdt.errors import Damaged
from crdt.store import Store
from index.core.scope import UNRESTRICTED
from index.models.library import Models
from index.projections import layout
from index.projections.follower import Follower
from index.projections.layout import Unusable
from index.projections.passages import copy_vectors
from index.reader.index import Index
from index.reader.texts import Texts
from index.reader.view import IndexView
from peer.memory.indexing.messages import (
    CancelEmbed,
    Commit,
    Committed,
    Embed,
    Embedded,
    LogChanged,
    Purge,
    ReadersChanged,
    Rebuild,
    Report,
    Request,
    Stop,
    UseModels,
    Working,
)

if TYPE_CHECKING:
    from index.vectors.backfill import Backfill

logger = logging.getLogger(__name__)

# Each commit makes a segment that must be merged later, so an import is committed in batches. Times are in seconds.
IMPORT_BYTES = 64 << 10  # with more than this uncommitted, an import is taken to be under way
IMPORT_QUIET = 0.25  # it is committed once the log has been quiet for this long,
MAX_COMMIT_DELAY = 3.0  # or else this often
BURST_LENGTH = 0.25  # a burst of notes and messages lasts this long after the last sign of it
BURST_PAUSE = 0.15  # between commits during a burst
PURGE_QUIET = 2.0  # before erased text is purged from the files, since erasures often come in runs
MAX_READER_WAIT = 0.04  # limited, so that an import ends however busy the readers are
EMBEDDING_QUIET = 1.0  # before the embedder is first loaded
MAX_EMBEDDING_PAUSE = 0.1
REPORT_INTERVAL = 0.1


class Inbox:
    """Reads the request queue on the worker's thread, and sums up what has been asked so far."""

    def __init__(self, requests: SimpleQueue[Request], models: Models) -> None:
        self._requests = requests
        self.has_work = False  # a request may have brought work; the worker resets this before it looks
        self.stopping = False
        self.models = models
        self.readers_active = False
        self.burst_until = 0.0
        self.awaited_arrivals: set[int] = set()
        self.awaited_purge = 0
        self.last_rebuild = 0
        self.last_embed = 0
        self.awaited_embeds: set[int] = set()

    def read(self) -> None:
        """Take all the requests that are queued, without waiting."""
        while not self._requests.empty():
            self._accept(self._requests.get())

    def wait_for_work(self, seconds: float | None) -> bool:
        """Return whether a request brought work within so many seconds. With None, wait until one does."""
        return self._wait_until(lambda: self.has_work, seconds)

    def wait_for_readers(self) -> None:
        """Let running reads finish. A search releases the GIL hundreds of times, and would wait for us after each."""
        self._wait_until(lambda: not self.readers_active, MAX_READER_WAIT)

    def _wait_until(self, condition: Callable[[], bool], seconds: float | None) -> bool:
        began = time.monotonic()
        self.read()
        while not condition():
            timeout = None if seconds is None else max(began + seconds - time.monotonic(), 0)
            try:
                self._accept(self._requests.get(timeout=timeout))
            except Empty:
                return False
        return True

    def _accept(self, request: Request) -> None:
        match request:
            case LogChanged(is_burst):
                if is_burst:
                    self.burst_until = time.monotonic() + BURST_LENGTH
            case ReadersChanged(active):
                self.readers_active = active
            case Commit(arrival):
                self.awaited_arrivals.add(arrival)
            case Purge(erasure):
                self.awaited_purge = max(self.awaited_purge, erasure)
            case Rebuild(number):
                self.last_rebuild = number
            case UseModels(models):
                self.models = models
            case Embed(number):
                self.last_embed = number
                self.awaited_embeds.add(number)
            case CancelEmbed(number):
                self.awaited_embeds.discard(number)
            case Stop():
                self.stopping = True
            case _:
                assert_never(request)
        if not isinstance(request, ReadersChanged | CancelEmbed):
            self.has_work = True


class Worker:
    """Keeps the index under `root` in step with the log. `run` blocks until it is asked to stop, or fails."""

    def __init__(
        self, root: Path, log: Path, models: Models, requests: SimpleQueue[Request], report: Callable[[Report], None]
    ) -> None:
        self._root = root
        self._log = log
        self._inbox = Inbox(requests, models)
        self._report = report
        self._rebuilt = 0
        self._next_progress = 0.0
        self._backfill: Backfill | None = None

    def run(self) -> None:
        store = Store.open(self._log)
        try:
            follower = self._open(store)
            while not self._inbox.stopping:
                try:
                    self._follow(follower)
                except sqlite3.OperationalError:  # such as a full disk, which a rebuild would not mend
                    raise
                except (sqlite3.DatabaseError, Unusable) as error:
                    self._require_sound_log()
                    logger.warning("The index is built anew: %s", error)
                finally:
                    follower.close()
                if not self._inbox.stopping:
                    follower = self._rebuild(store)
        except sqlite3.DatabaseError:
            self._require_sound_log()
            raise
        finally:
            store.close()

    def _require_sound_log(self) -> None:
        """Raise if the log is damaged. A new index would not mend that, and the old one can name what was lost."""
        if fault := file_fault(self._log):
            raise Damaged(f"{self._log} is damaged: {fault}.")

    def _require_readable_end(self, follower: Follower) -> None:
        """Raise if the log's last entry cannot be read, since callers would wait for it to be indexed for ever."""
        store = follower.store
        last = store.last_arrival()
        if follower.committed.arrival < last and not store.record(last) and store.last_arrival() == last:
            raise Damaged(f"{self._log} is damaged: its last entry cannot be read.")

    def _open(self, store: Store) -> Follower:
        """Continue the current index, or start an empty one if there is none that can be used."""
        if folder := layout.current(self._root):
            try:
                follower = Follower(folder, store)
                layout.switch(folder)  # deletes a build that was cut short
                return follower
            except Unusable as error:
                self._require_sound_log()
                logger.warning("The index is built anew: %s", error)
        follower = Follower(layout.new_folder(self._root), store)
        layout.switch(follower.folder)
        return follower

    def _rebuild(self, store: Store) -> Follower:
        """Build a new index while the old one still answers, then make it the current one."""
        inbox = self._inbox
        number = inbox.last_rebuild
        follower = Follower(layout.new_folder(self._root), store)
        try:
            while not inbox.stopping and self._apply_next(follower):
                pass
            follower.commit()
            if old := layout.current(self._root):
                copy_vectors(follower.db, old / layout.TABLES)
        except BaseException:
            follower.close()
            shutil.rmtree(follower.folder, ignore_errors=True)
            raise
        if inbox.stopping:
            follower.close()
        else:
            layout.switch(follower.folder)
            self._rebuilt = number
        return follower

    def _follow(self, follower: Follower) -> None:
        """Apply, commit and embed whatever reaches the log. Return when it is time to stop or to rebuild."""
        inbox = self._inbox
        index = Index(follower.folder, self._log, follower.text, inbox.models)
        self._backfill = None
        self._report(Committed(index, follower.committed, self._rebuilt))
        while not self._must_stop_following():
            caught_up = self._apply_batch(follower)
            follower.commit()
            self._report(Committed(index, follower.committed, self._rebuilt))
            inbox.awaited_arrivals = {
                arrival for arrival in inbox.awaited_arrivals if arrival > follower.committed.arrival
            }
            if time.monotonic() < inbox.burst_until:
                time.sleep(BURST_PAUSE)
            if follower.committed.purged < inbox.awaited_purge <= follower.committed.erasure:
                self._purge(index, follower)
            if not caught_up or self._must_stop_following():
                continue
            self._require_readable_end(follower)
            if not follower.committed.unpurged:
                self._embed_all(index, follower)
                inbox.wait_for_work(None)
            elif not inbox.wait_for_work(PURGE_QUIET):
                self._purge(index, follower)
        if self._backfill and inbox.stopping:
            self._backfill.save()

    def _purge(self, index: Index, follower: Follower) -> None:
        """Take what was erased out of the files. The follower comes last, since it records that this is done."""
        if self._backfill:
            self._backfill.purge()
            index.graph = self._backfill.graph
        elif any(follower.folder.glob(f"{layout.GRAPH}*")):
            from index.vectors.backfill import erase_from_graph

            erase_from_graph(follower.db, follower.folder)
        follower.purge()
        self._report(Committed(index, follower.committed, self._rebuilt))

    def _must_stop_following(self) -> bool:
        return self._inbox.stopping or self._inbox.last_rebuild != self._rebuilt

    def _apply_batch(self, follower: Follower) -> bool:
        """Apply entries until it is time to commit. Return whether the end of the log was reached."""
        inbox = self._inbox
        uncommitted = 0
        deadline = time.monotonic() + MAX_COMMIT_DELAY
        while True:
            size = self._apply_next(follower)
            uncommitted += size
            if self._must_commit(follower) or time.monotonic() > deadline:
                return size == 0
            if size == 0:
                import_goes_on = uncommitted > IMPORT_BYTES and inbox.wait_for_work(IMPORT_QUIET)
                if not import_goes_on:
                    return True

    def _apply_next(self, follower: Follower) -> int:
        """Apply the next few entries, and return the size of their bodies."""
        inbox = self._inbox
        inbox.read()
        inbox.has_work = False
        size = follower.step(before_bulk=inbox.wait_for_readers)
        inbox.read()
        if size:
            self._report_progress(follower)
        return size

    def _must_commit(self, follower: Follower) -> bool:
        """Return whether something cannot wait for the rest of the batch."""
        applied = follower.position
        committed = follower.committed
        if self._must_stop_following():
            return True
        if applied.ahead != committed.ahead:  # a note, a message or the like
            return True
        return any(committed.arrival < arrival <= applied.arrival for arrival in self._inbox.awaited_arrivals)

    def _embed_all(self, index: Index, follower: Follower) -> None:
        """Embed the texts that lack vectors, and return early as soon as there is other work.

        Unless a caller waits, each step is followed by a pause as long as itself, so that other threads get their turn.
        """
        inbox = self._inbox
        if index.models is not inbox.models:
            index.graph = None
            index.models = inbox.models
            self._backfill = None
        pause = 0.0 if self._backfill else EMBEDDING_QUIET
        while not inbox.wait_for_work(0 if inbox.awaited_embeds else pause):
            inbox.wait_for_readers()
            if inbox.has_work:
                return
            began = time.monotonic()
            if not self._embed_next(index, follower):
                inbox.awaited_embeds.clear()
                self._report(Embedded(inbox.last_embed))
                return
            pause = min(time.monotonic() - began, MAX_EMBEDDING_PAUSE)
            if inbox.awaited_embeds:
                self._report_progress(follower)

    def _embed_next(self, index: Index, follower: Follower) -> bool:
        """Do one short step of embedding. Return False when there was nothing to do."""
        if not self._backfill:
            if not follower.db.execute("SELECT 1 FROM texts").fetchone() or not index.models.embedder:
                return False
            from index.vectors.backfill import Backfill

            self._backfill = Backfill(
                follower.db, follower.folder, index.models, lambda: Texts(IndexView(index, UNRESTRICTED)).message
            )
        self._backfill.is_awaited = bool(self._inbox.awaited_embeds)
        worked = self._backfill.step()
        index.graph = self._backfill.graph
        return worked

    def _report_progress(self, follower: Follower) -> None:
        if time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + REPORT_INTERVAL
            self._report(Working(follower.position.arrival))
