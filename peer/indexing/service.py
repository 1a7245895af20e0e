"""The index as the rest of a peer sees it: always following the log, and readable from anywhere."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from crdt.assets import PIECE
from crdt.errors import PeerError
from crdt.sessions import CHUNK
from crdt.transaction import Change
from index.layout import Position
from index.models.library import Models
from index.reader import Index
from peer import home
from peer.indexing.fetching import Fetcher
from peer.indexing.resting import Rest
from peer.indexing.settings import Recall, model_in, model_named
from peer.machine import Machine, Service

if TYPE_CHECKING:
    from peer.indexing.worker import Worker

READERS = 3
PROGRESS_SECONDS = 0.1
BUSY = 50  # notes and messages in a second
BRIEF_WAIT = 0.25  # a read waits this long for what was just written, and then answers without it

Progress = Callable[[str, int, int], None]
T = TypeVar("T")


class Indexing(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.root = machine.folder / home.INDEX
        self.listeners: list[Callable[[], None]] = []  # called on the event loop after each commit of the index
        self.fetcher = Fetcher(machine.folder, self._wake)
        self._chosen = model_in(os.environ, Path.cwd())  # by the last caller that named one
        self._models = Models()
        self._index: Index | None = None
        self._position, self._builds = Position(0), 0
        self._worker: Worker | None = None
        self._failure: BaseException | None = None
        self._moved = asyncio.Event()
        self._written = 0  # the arrival number of the last entry that was not part of a session
        self._lately = deque[float](maxlen=BUSY)
        self._rest = Rest(lambda: self._models)
        self._reading = 0
        self._readers = ThreadPoolExecutor(READERS, "reader")

    async def run(self) -> None:
        from peer.indexing.worker import Worker

        loop = asyncio.get_running_loop()

        def report(index: Index, position: Position, builds: int) -> None:
            loop.call_soon_threadsafe(self._advance, index, position, builds)

        worker = self._worker = Worker(self.root, self.machine.log_path, self.models, report)
        self._failure, self._builds = None, 0
        self._written = self.machine.store.last_arrival()  # the last peer may have ended before indexing its writes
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

    @property
    def models(self) -> Models:
        with suppress(PeerError):  # whatever reads the broken settings next reports them
            name = self._chosen or model_named(self.machine.settings(Recall).model, self.machine.folder)
            if name != self._models.name:
                self._models = Models(name)
        if self._worker and self._worker.models is not self._models:
            self._worker.models = self._models
            self._wake()
        return self._models

    async def notice(self, environment: Mapping[str, str]) -> None:
        self._chosen = model_in(environment, Path(environment.get("PWD", ""))) or self._chosen
        _ = self.models

    async def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)

    async def index(self) -> Index:
        """Return the index, with this machine's latest notes and messages in it unless it is far behind."""
        if not self.machine.writable:
            self._index = self._index or Index.open(self.root, self.machine.log_path, self.models)
            return self._index
        if not self._index:
            await self._until(lambda: self._index is not None)
        if not self._shows_written():
            with suppress(TimeoutError, PeerError):
                await asyncio.wait_for(self._until(self._shows_written), BRIEF_WAIT)
        assert self._index
        return self._index

    async def latest(self) -> Index:
        """Return the index as it stands, for a reader that takes the newest entries from the log."""
        return self._index or await self.index()

    async def read(self, work: Callable[[Index], T]) -> T:
        """Run something slow on the index, off the event loop."""
        self._rest.after_work()
        index, worker = await self.index(), self._worker
        self._reading += 1
        if worker:
            worker.no_readers.clear()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._readers, work, index)
        finally:
            self._reading -= 1
            if self._worker and not self._reading:
                self._worker.no_readers.set()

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

    async def embedded(self, progress: Progress | None = None) -> list[str]:
        """Return once the models are here and all that is indexed has its vectors, with what went wrong."""
        index, models = await self.caught_up(), self.models
        arrival, worker = self._position.arrival, self._worker
        assert worker
        await asyncio.to_thread(lambda: (models.embedder, models.reranker))  # damaged files show now
        problems = await self.fetcher.fetch(models)

        def filled() -> bool:
            if progress:
                query = "SELECT count(*), (SELECT count(*) FROM texts WHERE vectors IS NULL) FROM texts"
                total, waiting = index.db.execute(query).fetchone()
                progress("Embedding", total - waiting, total)
            done = worker.embedded
            return worker is not self._worker or bool(done and done[0] is self._models and done[1].arrival >= arrival)

        worker.embedded = None
        worker.embedding_hurried += 1
        try:
            self._wake()
            await self._until(filled)
        finally:
            worker.embedding_hurried -= 1
        models.unload_reranker(unused_for=0)  # it was loaded only to check its files
        return problems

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

    def _shows_written(self) -> bool:
        return self._position.ahead >= self._written or self._holds(self._written)

    def _on_change(self, change: Change) -> None:
        if small := [one for one in change.added if one.header.kind not in (CHUNK, PIECE) and one.signed.payload]:
            self._lately.extend([now := time.monotonic()] * len(small))
            if self._worker and len(self._lately) == BUSY and now - self._lately[0] < 1:
                self._worker.busy_until = now + BRIEF_WAIT
            query = "SELECT arrival FROM payloads JOIN entries ON entry = id WHERE hash = ?"
            self._written = (self.machine.store.db.execute(query, (small[-1].hash,)).fetchone() or [self._written])[0]
        self._wake()

    def _wake(self) -> None:
        if self._worker:
            self._worker.wake.set()

    def _hurry(self, arrival: int) -> None:
        if self._worker:
            if self._worker.urgent <= self._position.arrival:
                self._worker.urgent = arrival
            self._worker.wake.set()

    def _advance(self, index: Index, position: Position, builds: int) -> None:
        moved = index is not self._index or position is not self._position
        self._index, self._position, self._builds = index, position, builds
        self._moved.set()
        self._rest.after_work()
        if self._worker and self._worker.embedded and self.fetcher.due(self._models, index):
            self.machine.spawn(self.fetcher.fetch(self._models))
        for listener in list(self.listeners) if moved else ():
            listener()

    async def _until(self, condition: Callable[[], bool]) -> None:
        earlier = self._failure
        while not condition():
            if self._failure and self._failure is earlier:
                self.retry.set()  # the disk may have room again
            elif self._failure:
                hint = "Check the disk's free space, then run `peer rebuild`."
                raise PeerError(f"The index cannot be written: {self._failure}.", hint=hint)
            self._moved.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._moved.wait(), PROGRESS_SECONDS)
