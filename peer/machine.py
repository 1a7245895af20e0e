"""One machine's log, settings and services: all that an operation can reach."""

import asyncio
import logging
import os
import socket
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from crdt.errors import PeerError
from crdt.log import Log
from crdt.replica import Replica
from crdt.roster import MAX_NAME
from crdt.store import Store
from crdt.transaction import Change
from peer import home
from peer.features import load_all
from peer.settings import Settings

logger = logging.getLogger(__name__)

RESTART_SECONDS = 1, 5, 30, 300
StreamHandler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Service:
    """A feature's state and background work. Creating one is cheap, and also happens where nothing can be written."""

    def __init__(self, machine: "Machine") -> None:
        self.machine = machine
        self.retry = asyncio.Event()  # ends the pause after a failed `run`

    async def run(self) -> None:
        """Work until cancelled. Only the background peer calls this, and calls it again if it raises."""

    async def notice(self, environment: Mapping[str, str]) -> None:
        """Learn from the environment of a local caller, which may know more than the background peer's."""

    async def visit(self, folder: str) -> None:
        """Learn that memory is being used in a folder, by a person or an agent."""

    async def purge(self) -> None:
        """Rid the feature's own files of whatever the log has erased, and of `replica.fingerprints`' secrets."""

    async def close(self) -> None:
        """Release what was opened."""


S = TypeVar("S", bound=Service)


class Machine:
    def __init__(self, folder: Path, replica: Replica) -> None:
        self.folder, self.replica, self.store = folder, replica, replica.store
        self.log_path = folder / home.LOG
        self.settings = Settings(folder / home.SETTINGS)
        self.writable = isinstance(replica, Log)  # true in the background peer alone
        self.streams: dict[str, StreamHandler] = {}  # byte streams that a local `peer` process may open by name
        self.problems: dict[str, str] = {}  # why a service is failing, by its name
        self._services: dict[type[Service], Service] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    @classmethod
    async def open(cls, folder: Path) -> Self:
        name = (os.environ.get("PEER_NAME") or socket.gethostname().removesuffix(".local") or "machine")[:MAX_NAME]
        try:
            return cls(folder, await Log.open(folder / home.LOG, name))
        except sqlite3.Error as error:
            raise _unreadable(folder, error) from error

    @classmethod
    def open_read_only(cls, folder: Path) -> Self:
        if not (folder / home.LOG).exists():
            raise PeerError(f"There is no memory in {folder} yet.", hint="Run `peer index` outside any sandbox.")
        try:
            return cls(folder, Replica(Store.open(folder / home.LOG)))
        except sqlite3.Error as error:
            raise _unreadable(folder, error) from error

    @property
    def log(self) -> Log:
        if not isinstance(self.replica, Log):
            hint = "Use Peer's MCP tools, or run the command outside the sandbox."
            raise PeerError("Nothing was written: the background peer cannot be reached from here.", hint=hint)
        return self.replica

    def service(self, kind: type[S]) -> S:
        if kind not in self._services:
            self._services[kind] = kind(self)
        return cast(S, self._services[kind])

    def start(self) -> None:
        load_all("service")
        for kind in Service.__subclasses__():
            self.spawn(self._supervise(self.service(kind)))

    def met(self, environment: Mapping[str, str]) -> None:
        for service in list(self._services.values()):
            if type(service).notice is not Service.notice:
                self.spawn(service.notice(environment))

    def used_in(self, folder: str) -> None:
        for service in list(self._services.values()) if self.writable and folder else ():
            if type(service).visit is not Service.visit:
                self.spawn(service.visit(folder))

    async def purge(self) -> None:
        for service in list(self._services.values()):
            await service.purge()

    @contextmanager
    def changes(self, matters: Callable[[Change], object] = bool) -> Iterator[asyncio.Event]:
        """Give an event that is set at first, and again by each commit that matters."""
        changed = asyncio.Event()
        changed.set()

        def listen(change: Change) -> None:
            if matters(change):
                changed.set()

        self.log.listeners.append(listen)
        try:
            yield changed
        finally:
            self.log.listeners.remove(listen)

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        """Run something in the background until it ends or the machine closes. A failure is logged."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for service in reversed(list(self._services.values())):
            try:
                await service.close()
            except Exception:
                logger.exception("%s did not close", type(service).__name__)
        if isinstance(self.replica, Log):
            await self.replica.close()
        else:
            self.store.close()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A background task failed", exc_info=error)

    async def _supervise(self, service: Service) -> None:
        name, failures = type(service).__name__, 0
        while True:
            try:
                return await service.run()
            except Exception as error:
                logger.exception("%s failed", name)
                self.problems[name] = str(error) or type(error).__name__
            service.retry.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(service.retry.wait(), RESTART_SECONDS[min(failures, len(RESTART_SECONDS) - 1)])
            failures += 1
            del self.problems[name]


def _unreadable(folder: Path, error: sqlite3.Error) -> PeerError:
    hint = "Check the disk's free space. If the file is damaged, move it aside and pair this machine again."
    return PeerError(f"{folder / home.LOG} cannot be opened: {error}.", hint=hint)
