"""The thread that writes the index."""

import logging
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

from crdt.store import Store
from index import layout
from index.follower import Follower
from index.layout import Position, Unusable
from index.reader import Index

logger = logging.getLogger(__name__)

# Each commit makes a segment that must be merged later, so a flood of transcripts is committed now and then.
FLOOD_BYTES = 64 << 10
FLOOD_PAUSE, FLOOD_COMMIT = 0.25, 3.0
PURGE_PAUSE = 2.0  # erasures often come in runs

Report = Callable[[Index, Position, int], None]


class Worker:
    def __init__(self, root: Path, log: Path, report: Report) -> None:
        self.root, self.log, self.report = root, log, report
        self.wake = threading.Event()
        self.stopping = False
        self.urgent = 0  # commit as soon as this arrival is applied
        self.builds_asked = 0  # raised to have the index built anew
        self.applied = 0
        self._builds = 0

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
            while not self.stopping and follower.step():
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
        index = Index(follower.folder, self.log, follower.text)
        pending, due = 0, 0.0
        self.report(index, follower.committed, self._builds)
        while not self.stopping and self.builds_asked == self._builds:
            self.wake.clear()
            size = follower.step()
            self.applied = follower.position.arrival
            due = due if pending else time.monotonic() + FLOOD_COMMIT
            pending += size
            pressing = follower.committed.arrival < self.urgent <= self.applied or time.monotonic() > due
            if not pressing and (size or (pending > FLOOD_BYTES and self.wake.wait(FLOOD_PAUSE))):
                continue
            follower.commit()
            self.report(index, follower.committed, self._builds)
            pending = 0
            if not size and not self.wake.wait(PURGE_PAUSE if follower.committed.unpurged else None):
                return
        follower.commit()
