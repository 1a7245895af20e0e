"""The index as the rest of a peer sees it: always following the log, and readable from anywhere."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from crdt.assets import PIECE
from crdt.errors import Damaged, PeerError
from crdt.sessions import CHUNK
from crdt.transaction import Change
from index.models.library import Models
from index.projections.layout import Position
from index.reader.index import Index
from peer import home
from peer.memory.indexing.fetching import Fetcher
from peer.memory.indexing.idle_cleanup import IdleCleanup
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
from peer.memory.indexing.settings import Recall, model_in, model_named
from peer.runtime.machine import Machine, Service

READERS = 3
BURST = 50  # notes and messages within a second
BRIEF_WAIT = 0.25  # seconds that a read waits for what was just written, before it answers without it

Progress = Callable[[str, int, int], None]
T = TypeVar("T")


class Indexing(Service):
    """Runs the worker that writes the index, and lets callers read the index or wait for it.

    A method that waits sends the worker a request, then sleeps until the worker's reports show that it is done.
    """

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.root = machine.folder / home.INDEX
        self.listeners: list[Callable[[], None]] = []  # called on the event loop after each commit of the index
        self.fetcher = Fetcher(machine.folder, on_fetched=lambda: self._send(UseModels(self._models)))
        self._model_override = model_in(os.environ, Path.cwd())  # PEER_MODEL of the last caller that had it set
        self._models = Models()
        self._idle_cleanup = IdleCleanup(lambda: self._models)
        self._readers = ThreadPoolExecutor(READERS, "reader")
        self._running_reads = 0
        # Small entries are all but the chunks of sessions and the pieces of assets: notes, messages and the like.
        self._last_small_arrival = 0
        self._arrival_at_start = machine.store.last_arrival()
        self._small_entry_times = deque[float](maxlen=BURST)

        # The queue outlives a worker that fails, so what is asked meanwhile reaches the next one.
        self._requests = SimpleQueue[Request]()
        self._request_numbers = count(1)

        # What the worker has reported.
        self._reported = asyncio.Event()
        self._index: Index | None = None
        self._position = Position(0)
        self._applied = 0
        self._rebuilt = 0
        self._embedded: Embedded | None = None
        self._failure: Exception | None = None

    async def run(self) -> None:
        from peer.memory.indexing.worker import Worker

        loop = asyncio.get_running_loop()

        def report(message: Report) -> None:
            loop.call_soon_threadsafe(self._on_report, message)

        worker = Worker(self.root, self.machine.log_path, self.models, self._requests, report)
        self._failure = None
        self.machine.log.listeners.append(self._on_change)
        with ThreadPoolExecutor(1, "follower") as thread:
            working = loop.run_in_executor(thread, worker.run)
            try:
                await asyncio.shield(working)
            except Exception as error:
                self._failure = error
                self._reported.set()
                raise
            finally:
                self.machine.log.listeners.remove(self._on_change)
                if not working.done():
                    self._send(Stop())
                    await asyncio.wait([working])

    @property
    def models(self) -> Models:
        """The models that PEER_MODEL or the settings name now."""
        self._update_models()
        return self._models

    async def on_caller_environment(self, environment: Mapping[str, str]) -> None:
        self._model_override = model_in(environment, Path(environment.get("PWD", ""))) or self._model_override
        self._update_models()

    async def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)

    async def index(self) -> Index:
        """Return the index, with this machine's latest notes and messages in it unless it is far behind."""
        if not self.machine.writable:
            self._index = self._index or Index.open(self.root, self.machine.log_path, self.models)
            return self._index
        await self._until(lambda: self._index is not None)
        if not self._has_small_entries():
            with suppress(TimeoutError, PeerError):
                async with asyncio.timeout(BRIEF_WAIT):
                    await self._until(self._has_small_entries)
        assert self._index
        return self._index

    async def complete(self, progress: Progress | None = None) -> None:
        """Wait until the index holds all that the log held when this peer started.

        After an upgrade or a crash it does not, and a search would wrongly find nothing.
        """
        if self.machine.writable and not self._has_reached(self._arrival_at_start):
            await self.caught_up(progress)

    async def latest(self) -> Index:
        """Return the index without waiting for recent writes, for a reader that takes those from the log."""
        return self._index or await self.index()

    async def read(self, work: Callable[[Index], T]) -> T:
        """Run something slow on the index, off the event loop. Indexing slows down meanwhile."""
        self._idle_cleanup.after_work()
        index = await self.index()
        self._running_reads += 1
        if self._running_reads == 1:
            self._send(ReadersChanged(active=True))
        try:
            return await asyncio.get_running_loop().run_in_executor(self._readers, work, index)
        finally:
            self._running_reads -= 1
            if self._running_reads == 0:
                self._send(ReadersChanged(active=False))

    async def caught_up(self, progress: Progress | None = None) -> Index:
        """Return the index once all that is in the log now can be found in it."""
        if not self.machine.writable:
            return await self.index()
        arrival = self.machine.store.last_arrival()
        erasure = self.machine.store.last_erasure()
        start = self._position.arrival

        def reached() -> bool:
            return self._index is not None and self._has_reached(arrival) and self._position.erasure >= erasure

        def show_progress() -> None:
            if progress:
                progress("Indexing", max(self._applied - start, 0), arrival - start)

        if not reached():
            self._send(Commit(arrival))
            await self._until(reached, show_progress)
        return await self.index()

    async def embedded(self, progress: Progress | None = None) -> list[str]:
        """Wait until the models are fetched and all that is indexed has its vectors. Return a line for each problem."""
        index = await self.caught_up()
        models = self.models
        await asyncio.to_thread(lambda: (models.embedder, models.reranker))  # loading them finds damaged files
        problems = await self.fetcher.fetch(models)

        def show_progress() -> None:
            if progress:
                query = "SELECT count(*), (SELECT count(*) FROM vectors WHERE vector IS NULL) FROM vectors"
                total, waiting = index.db.execute(query).fetchone()
                progress("Embedding", total - waiting, total)

        number = next(self._request_numbers)
        self._send(Embed(number))
        try:
            await self._until(lambda: self._embedded is not None and self._embedded.number >= number, show_progress)
        finally:
            self._send(CancelEmbed(number))
        show_progress()
        models.unload_reranker(unused_for=0)  # it was loaded only to check its files
        return problems

    async def rebuild(self, progress: Progress | None = None) -> Index:
        """Build the index anew from the log, and delete the old files. The old index answers meanwhile."""
        total = self.machine.log.store.last_arrival()
        await self.index()

        def show_progress() -> None:
            if progress:
                progress("Indexing", min(self._applied, total), total)

        number = next(self._request_numbers)
        self._applied = 0
        self._send(Rebuild(number))
        await self._until(lambda: self._rebuilt >= number, show_progress)
        show_progress()
        return await self.caught_up()

    async def erase_forgotten(self) -> None:
        """Return once no erased term, row or vector is left in the index's files."""
        erasure = self.machine.store.last_erasure()
        self._send(Purge(erasure))
        await self._until(lambda: self._index is not None and self._position.purged >= erasure)

    def _update_models(self) -> None:
        with suppress(PeerError):  # whatever reads the broken settings next reports them
            name = self._model_override or model_named(self.machine.settings(Recall).model, self.machine.folder)
            if name != self._models.name:
                self._models = Models(name)
                self._send(UseModels(self._models))

    def _has_reached(self, arrival: int) -> bool:
        """Return whether the index holds an arrival, or else the whole log: that entry may have been erased since."""
        return self._position.arrival >= arrival or self._position.arrival >= self.machine.store.last_arrival()

    def _has_small_entries(self) -> bool:
        return self._position.ahead >= self._last_small_arrival or self._has_reached(self._last_small_arrival)

    def _on_change(self, change: Change) -> None:
        small = [entry for entry in change.added if entry.header.kind not in (CHUNK, PIECE) and entry.signed.payload]
        is_burst = False
        if small:
            query = "SELECT arrival FROM payloads JOIN entries ON entry = id WHERE hash = ?"
            if row := self.machine.store.db.execute(query, (small[-1].hash,)).fetchone():
                self._last_small_arrival = row[0]
            now = time.monotonic()
            self._small_entry_times.extend(now for _ in small)
            is_burst = len(self._small_entry_times) == BURST and now - self._small_entry_times[0] < 1
        self._send(LogChanged(is_burst))

    def _send(self, request: Request) -> None:
        if self.machine.writable:  # otherwise there is never a worker
            self._requests.put(request)

    def _on_report(self, report: Report) -> None:
        self._reported.set()
        match report:
            case Working(applied):
                self._applied = applied
            case Embedded():
                self._embedded = report
                self._after_work()
            case Committed(index, position, rebuilt):
                changed = index is not self._index or position is not self._position
                self._index = index
                self._position = position
                self._applied = position.arrival
                self._rebuilt = rebuilt
                self._after_work()
                if changed:
                    for listener in list(self.listeners):
                        listener()

    def _after_work(self) -> None:
        """Schedule the freeing of memory, and fetch any missing model once the worker has first run out of work."""
        self._idle_cleanup.after_work()
        if self._embedded and self._index and self.fetcher.is_due(self._models, self._index):
            self.machine.spawn(self.fetcher.fetch(self._models))

    async def _until(self, condition: Callable[[], bool], show_progress: Callable[[], None] = lambda: None) -> None:
        """Wait until a report makes the condition true. Raise if the worker fails meanwhile."""
        earlier_failure = self._failure
        while not condition():
            if self._failure and self._failure is not earlier_failure:
                if isinstance(self._failure, Damaged):
                    raise Damaged(str(self._failure))
                hint = "Check the disk's free space, then run `peer rebuild`."
                raise PeerError(f"The index cannot be written: {self._failure}.", hint=hint)
            if self._failure:
                self.retry.set()  # start a new worker at once: the disk may have room again
            show_progress()
            self._reported.clear()
            await self._reported.wait()
