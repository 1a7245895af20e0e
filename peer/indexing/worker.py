"""The thread that writes the index."""

import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from crdt.store import Store
from index import layout
from index.follower import Follower
from index.layout import Position, Unusable
from index.models.library import Models
from index.reader import Index

if TYPE_CHECKING:
    from index.vectors.filling import Filler

logger = logging.getLogger(__name__)

# Each commit makes a segment that must be merged later, so a flood of transcripts is committed now and then.
FLOOD_BYTES = 64 << 10
FLOOD_PAUSE, FLOOD_COMMIT = 0.25, 3.0
BUSY_PAUSE = 0.15  # between commits, while messages pour in
PURGE_PAUSE = 2.0  # erasures often come in runs
GIVE_WAY = 0.04  # to readers, before each chunk; with a limit, so that an import ends however busy they are
EMBEDDING_PAUSE = 1.0  # of quiet, before vectors are made

Report = Callable[[Index, Position, int], None]


class Worker:
    def __init__(self, root: Path, log: Path, models: Models, report: Report) -> None:
        self.root, self.log, self.report = root, log, report
        self.models = models  # may be replaced at any time
        self.wake = threading.Event()
        self.no_readers = threading.Event()
        self.no_readers.set()
        self.stopping = False
        self.urgent = 0  # commit as soon as this arrival is applied
        self.builds_asked = 0  # raised to have the index built anew
        self.applied = 0
        self.busy_until = 0.0
        self.embedding_hurried = 0  # how many callers wait for vectors
        self.embedded: tuple[Models, Position] | None = None  # up to here, nothing lacks vectors that can have them
        self._builds = 0
        self._filler: Filler | None = None

    def run(self) -> None:
        store = Store.open(self.log)
        try:
            follower = self._open(store)
            while not self.stopping:
                try:
                    self._follow(follower)
                except sqlite3.DatabaseError as error:
                    if isinstance(error, sqlite3.OperationalError):  # a full disk, rather than damage
                        raise
                    logger.warning("The index is damaged, and is built anew: %s", error)
                finally:
                    follower.close()
                if not self.stopping:
                    follower = self._rebuild(store)
        finally:
            store.close()

    def _give_way(self) -> None:
        """A search lets go of the interpreter hundreds of times, and would wait its turn at each."""
        self.no_readers.wait(GIVE_WAY)

    def _open(self, store: Store) -> Follower:
        if folder := layout.current(self.root):
            try:
                follower = Follower(folder, store)
                layout.switch(folder)  # clears away a build that was cut short
                return follower
            except Unusable as error:
                logger.warning("The index is built anew: %s", error)
        follower = Follower(layout.new_folder(self.root), store)
        layout.switch(follower.folder)
        return follower

    def _rebuild(self, store: Store) -> Follower:
        """Build beside the index that still answers, then take its place."""
        asked = self.builds_asked
        follower = Follower(layout.new_folder(self.root), store)
        try:
            while not self.stopping and follower.step(self._give_way):
                self.applied = follower.position.arrival
            follower.commit()
        except BaseException:
            follower.close()
            shutil.rmtree(follower.folder, ignore_errors=True)
            raise
        if self.stopping:
            follower.close()
        else:
            layout.switch(follower.folder)
            self._builds = asked
        return follower

    def _follow(self, follower: Follower) -> None:
        """Return when it is time to stop, or to build anew."""
        index = Index(follower.folder, self.log, follower.text, self.models)
        pending, due, self._filler = 0, 0.0, None
        self.report(index, follower.committed, self._builds)
        while not self.stopping and self.builds_asked == self._builds:
            self.wake.clear()
            size = follower.step(self._give_way)
            self.applied = follower.position.arrival
            due = due if pending else time.monotonic() + FLOOD_COMMIT
            pending += size
            awaited = follower.committed.arrival < self.urgent <= self.applied
            pressing = awaited or follower.position.ahead != follower.committed.ahead or time.monotonic() > due
            if not pressing and (size or (pending > FLOOD_BYTES and self.wake.wait(FLOOD_PAUSE))):
                continue
            follower.commit()
            self.report(index, follower.committed, self._builds)
            pending = 0
            if time.monotonic() < self.busy_until:
                time.sleep(BUSY_PAUSE)
            if not size and follower.committed.unpurged and not self.wake.wait(PURGE_PAUSE):
                return
            if not size and not follower.committed.unpurged:
                self._idle(index, follower)
        follower.commit()
        if self._filler and self.stopping:
            self._filler.save(1)

    def _idle(self, index: Index, follower: Follower) -> None:
        """Make vectors, with half a core unless someone waits, and return as soon as there is other work."""
        if index.models is not self.models:
            index.graph, index.models, self._filler = None, self.models, None
        if self.wake.wait(0 if self.embedding_hurried or self._filler else EMBEDDING_PAUSE):
            return
        began = time.monotonic()
        while self._embed(index, follower):
            if self.wake.wait(0 if self.embedding_hurried else min(time.monotonic() - began, 0.1)):
                return
            self._give_way()
            began = time.monotonic()
        self.embedded = index.models, follower.committed
        self.report(index, follower.committed, self._builds)
        self.wake.wait()

    def _embed(self, index: Index, follower: Follower) -> bool:
        if not self._filler and follower.db.execute("SELECT 1 FROM texts").fetchone() and index.models.embedder:
            from index.vectors.filling import Filler

            self._filler = Filler(index, follower.db, index.models.embedder)
        return self._filler is not None and self._filler.step()
