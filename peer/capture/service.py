"""The service that keeps the log up to date with transcripts. Readers load on first use, so that it starts quickly."""

import asyncio
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from crdt.erasure import UNFORGET
from crdt.errors import PeerError
from crdt.store import Store
from crdt.transaction import Change
from peer import agents
from peer.capture.discovery import AgentStore, Scanner, TranscriptFile, stores_here
from peer.capture.state import CURSORS, PROJECTS, STORES
from peer.capture.unmasking import Unmasker
from peer.runtime.machine import Machine, Service

if TYPE_CHECKING:
    from peer.capture.ingestion import Ingester
    from peer.capture.watching import Watcher

PROGRESS_SECONDS = 0.1
RETRY_SECONDS = 3
MAX_ENVIRONMENTS = 256
PROBLEM = "Capturing"

Progress = Callable[[str, int, int], None]


class Capture(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._watcher: Watcher | None = None
        self._seen_environments: set[int] = set()  # their hashes
        self._stores: list[AgentStore] = []
        self._named_stores: list[AgentStore] = []  # those that callers have named since the start
        self._to_retry: set[TranscriptFile] = set()  # changed, but not read because of a problem
        self._scan_problems = 0  # folders and names that the last full scan could not read

    async def catch_up(self, progress: Progress | None = None, environment: Mapping[str, str] | None = None) -> None:
        """Return once all that is on disk now is in the log."""
        self.machine.log  # noqa: B018 (raises where nothing can be written)
        await self._remember_stores(environment or {})
        ingesting = self.machine.spawn(self._ingest_all())
        total = 0
        while True:
            await asyncio.wait([ingesting], timeout=PROGRESS_SECONDS)
            if ingesting.done():
                break
            left = sum(self._ingester.unread_bytes.values())
            total = max(total, left)
            if progress and total:
                progress("Reading", total - left, total)
        if problem := ingesting.result():
            raise problem

    def unreadable(self) -> int:
        """Count the files and folders that catching up could not read. Slow, and may be called from any thread."""
        with closing(Store.open(self.machine.log_path)) as store:
            cursors = CURSORS.all(store).values()
        unmasker = Unmasker(self.machine.replica.fingerprints)
        paths = [unmasker.path(cursor.path) for cursor in cursors if cursor.problem]
        return self._scan_problems + sum(1 for path in paths if os.path.lexists(path))

    async def read_now(self, path: Path | str) -> None:
        """Bring one transcript into the log at once. A file that lies in no agent's store is left alone."""
        scanner = Scanner(self._stores or await asyncio.to_thread(self.stores), walk=False)
        given = Path(path)
        spellings = {Path(os.path.realpath(given)), Path(os.path.realpath(given.parent), given.name), given}
        files: set[TranscriptFile] = set()
        for spelling in sorted(spellings):
            if files := scanner.files_at(spelling):
                break
        await asyncio.shield(self.machine.spawn(self._ingest(files)))

    async def on_caller_environment(self, environment: Mapping[str, str]) -> None:
        """Remember the stores that a caller's environment names, unless the same environment was seen before."""
        digest = hash(frozenset(environment.items()))
        if digest in self._seen_environments:
            return
        if len(self._seen_environments) >= MAX_ENVIRONMENTS:
            self._seen_environments.clear()
        self._seen_environments.add(digest)
        await self._remember_stores(environment)

    def stores(self) -> list[AgentStore]:
        """Return every store that capture scans. This is slow, and may be called from any thread."""
        with closing(Store.open(self.machine.log_path)) as log:
            remembered = STORES.all(log).values()
            projects = PROJECTS.all(log)
        unmasker = Unmasker(self.machine.replica.fingerprints)
        named = []
        for agent, folder in remembered:
            named += [AgentStore(unmasker.agent(agent), path) for path in unmasker.paths(folder)]
        project_folders = [path for project in projects for path in unmasker.paths(project)]
        self._stores = stores_here(named + self._named_stores, project_folders)
        return self._stores

    @cached_property
    def _ingester(self) -> "Ingester":
        from peer.capture.ingestion import Ingester

        return Ingester(self.machine, self._rescan)

    async def run(self) -> None:
        await self._remember_stores(os.environ)
        loop = asyncio.get_running_loop()

        def ingest_unless_stopped(files: set[TranscriptFile]) -> None:
            if watcher is self._watcher:
                self.machine.spawn(self._ingest(files))

        def report(files: set[TranscriptFile]) -> None:
            loop.call_soon_threadsafe(ingest_unless_stopped, files)

        watcher = self._watcher = await asyncio.to_thread(_new_watcher, self.stores, report)
        self.machine.log.listeners.append(self._on_change)
        with ThreadPoolExecutor(1, "watcher") as thread:
            watching = loop.run_in_executor(thread, watcher.run)
            try:
                await asyncio.shield(watching)
            finally:
                self.machine.log.listeners.remove(self._on_change)
                self._watcher = None
                watcher.stop()
                await asyncio.wait([watching])

    async def close(self) -> None:
        if "_ingester" in vars(self):
            await self._ingester.close()

    def problems(self) -> list[str]:
        return [self._watcher.problem] if self._watcher and self._watcher.problem else []

    async def _remember_stores(self, environment: Mapping[str, str]) -> None:
        named = await asyncio.to_thread(_stores_named_by, dict(environment))
        by_key = {f"{store.agent} {store.folder}": store for store in named if store not in self._named_stores}
        new = {key: store for key, store in by_key.items() if not STORES.get(self.machine, key)}
        if new:
            await STORES.update(self.machine, new)
            self._named_stores += new.values()
            self._stores = []
            self._rescan()

    async def _ingest_all(self) -> PeerError | None:
        scanner = await asyncio.to_thread(lambda: Scanner(self.stores()))
        self._scan_problems = sum(map(len, scanner.problems.values()))
        if problem := await self._ingest(scanner.all_files()):
            return problem
        # Sessions name their projects, and some agents keep their history in those.
        if new_stores := set(await asyncio.to_thread(self.stores)) - set(scanner.stores):
            return await self._ingest(await asyncio.to_thread(lambda: Scanner(new_stores).all_files()))
        return None

    async def _ingest(self, files: set[TranscriptFile]) -> PeerError | None:
        """Bring files into the log. If broken settings or a full disk prevent it, return the error and retry later."""
        try:
            await self._ingester.ingest(files)
        except PeerError as error:
            self._to_retry.update(files)
            if PROBLEM not in self.machine.problems:
                self.machine.spawn(self._retry())
            self.machine.problems[PROBLEM] = f"nothing new is captured. {error}"
            return error
        return None

    async def _retry(self) -> None:
        try:
            while self._to_retry:
                await asyncio.sleep(RETRY_SECONDS)
                files = self._to_retry
                self._to_retry = set()
                await self._ingest(files)
        finally:
            del self.machine.problems[PROBLEM]

    def _on_change(self, change: Change) -> None:
        if any(entry.header.kind == UNFORGET for entry in change.added):
            self._rescan()

    def _rescan(self) -> None:
        if self._watcher:
            self._watcher.rescan()


def _new_watcher(stores: Callable[[], list[AgentStore]], report: Callable[[set[TranscriptFile]], None]) -> "Watcher":
    from peer.capture.watching import Watcher

    return Watcher(stores, report)


def _stores_named_by(environment: Mapping[str, str]) -> list[AgentStore]:
    """Return the stores that variables name, and those in the caller's working folder that hold history."""
    stores = []
    here = environment.get("PWD", "")
    for name in agents.names():
        outline = agents.outline(name)
        stores += [AgentStore(name, str(folder)) for folder in outline.stores_named_by(environment)]
        for folder in outline.stores_in([here] if here.startswith("/") else []):
            store = AgentStore(name, str(folder))
            if Scanner([store]).files:
                stores.append(store)
    return [store for store in stores if store.folder.isprintable()]
