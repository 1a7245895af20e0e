"""The index as the rest of a peer sees it: always following the log, and readable from anywhere."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from crdt.errors import PeerError
from crdt.sessions import CHUNK
from crdt.transaction import Change
from index.layout import Position
from index.reader import Index
from peer.machine import Machine, Service

if TYPE_CHECKING:
    from peer.indexing.worker import Worker

FOLDER = "index"
READERS = 3
PROGRESS_SECONDS = 0.1
BRIEF_WAIT = 0.25  # a read waits this long for what was just written, and then answers without it

Progress = Callable[[str, int, int], None]
T = TypeVar("T")


class Indexing(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.root = machine.folder / FOLDER
        self.listeners: list[Callable[[], None]] = []  # called on the event loop after each commit of the index
        self._index: Index | None = None
        self._position, self._builds = Position(0), 0
        self._worker: Worker | None = None
        self._failure: BaseException | None = None
        self._moved = asyncio.Event()
        self._written = 0  # the arrival number of the last entry that was not part of a session
        self._readers = ThreadPoolExecutor(READERS, "reader")

    async def run(self) -> None:
        from peer.indexing.worker import Worker

        loop = asyncio.get_running_loop()

        def report(index: Index, position: Position, builds: int) -> None:
            loop.call_soon_threadsafe(self._advance, index, position, builds)

        worker = self._worker = Worker(self.root, self.machine.log_path, report)
        self._failure, self._builds = None, 0
        self.machine.log.listeners.append(self._on_change)
        with ThreadPoolExecutor(1, "follower") as thread:
            working = loop.run_in_executor(thread, worker.run)
            try:
                await asyncio.shield(working)
            except Exception as error:
                self._failure = error
                self._moved.set()
                raise
            finally:
                self.machine.log.listeners.remove(self._on_change)
                worker.stopping = True
                worker.wake.set()
                await asyncio.wait([working])

    async def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)

    async def index(self) -> Index:
        """Return the index, with this machine's latest notes and messages in it unless it is far behind."""
        if not self.machine.writable:
            self._index = self._index or Index.open(self.root, self.machine.log_path)
        elif not self._index:
            await self._until(lambda: self._index is not None)
        elif not self._holds(self._written):
            with suppress(TimeoutError, PeerError):
                await asyncio.wait_for(self._until(lambda: self._holds(self._written)), BRIEF_WAIT)
        assert self._index
        return self._index

    async def latest(self) -> Index:
        """Return the index as it stands, for a reader that takes the newest entries from the log."""
        return self._index or await self.index()

    async def read(self, work: Callable[[Index], T]) -> T:
        """Run something slow on the index, off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, work, await self.index())

    async def caught_up(self, progress: Progress | None = None) -> Index:
        """Return the index once all that is in the log now can be found in it."""
        if self.machine.writable:
            store = self.machine.store
            arrival, erasure, start = store.last_arrival(), store.last_erasure(), self._position.arrival

            def reached() -> bool:
                if self._index and self._holds(arrival) and self._position.erasure >= erasure:
                    return True
                self._hurry(arrival)
                if progress and self._worker:
                    progress("Indexing", max(self._worker.applied - start, 0), arrival - start)
                return False

            await self._until(reached)
        return await self.index()

    async def rebuild(self, progress: Progress | None = None) -> Index:
        """Build the index anew from the log, and delete the old files. The old index answers meanwhile."""
        total = self.machine.log.store.last_arrival()
        await self.index()
        worker = self._worker
        assert worker
        asked = worker.builds_asked = worker.builds_asked + 1
        worker.wake.set()

        def built() -> bool:
            if progress:
                progress("Indexing", min(worker.applied, total), total)
            return self._builds >= asked or worker is not self._worker

        await self._until(built)
        return await self.caught_up()

    async def purge(self) -> None:
        """Return once no erased term, row or vector is left in the index's files."""
        await self.caught_up()
        while self._position.unpurged:
            await self.rebuild()

    def _holds(self, arrival: int) -> bool:
        """The body under that number may have been erased since."""
        return self._position.arrival >= arrival or self._position.arrival >= self.machine.store.last_arrival()

    def _on_change(self, change: Change) -> None:
        if any(entry.header.kind != CHUNK and entry.signed.payload for entry in change.added):
            self._written = self.machine.store.last_arrival()
        self._hurry(self._written)

    def _hurry(self, arrival: int) -> None:
        if self._worker:
            if self._worker.urgent <= self._position.arrival:
                self._worker.urgent = arrival
            self._worker.wake.set()

    def _advance(self, index: Index, position: Position, builds: int) -> None:
        moved = index is not self._index or position is not self._position
        self._index, self._position, self._builds = index, position, builds
        self._moved.set()
        for listener in list(self.listeners) if moved else ():
            listener()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._failure:
                hint = "Check the disk's free space, then run `peer rebuild`."
                raise PeerError(f"The index cannot be written: {self._failure}.", hint=hint)
            self._moved.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._moved.wait(), PROGRESS_SECONDS)
