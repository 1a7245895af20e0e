"""One machine's log, settings and services: all that an operation can reach."""

import asyncio
import logging
import os
import socket
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from crdt.errors import Damaged, Malformed, PeerError, as_damage, is_damage
from crdt.log import Log
from crdt.pages import wal_is_damaged
from crdt.replica import Replica
from crdt.roster import MAX_NAME
from crdt.store import Store
from crdt.transaction import Change
from peer import home
from peer.runtime import registry
from peer.runtime.settings import Settings
from peer.runtime.waiting import wait_at_most

logger = logging.getLogger(__name__)

RESTART_SECONDS = 1, 5, 30, 300
StreamHandler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Service:
    """A feature's state and background work.

    Its constructor must be cheap and write nothing, since a read-only machine creates services too.
    """

    def __init__(self, machine: "Machine") -> None:
        self.machine = machine
        self.retry = asyncio.Event()  # ends the pause after a failed `run`

    async def run(self) -> None:
        """Work until cancelled. Only the background peer calls this, and calls it again if it raises."""

    async def on_caller_environment(self, environment: Mapping[str, str]) -> None:
        """Receive a local caller's environment, which may have variables that the background peer's lacks."""

    async def on_folder_used(self, folder: str) -> None:
        """Receive the folder in which a person or an agent has just used memory."""

    async def on_forgotten(self) -> None:
        """Drop whatever is held in this process that may quote something forgotten. Files belong in `state.py`."""

    async def close(self) -> None:
        """Release what was opened."""


S = TypeVar("S", bound=Service)


class Machine:
    """One open data folder. It is writable in the background peer, and read-only in any other process."""

    def __init__(self, folder: Path, replica: Replica) -> None:
        self.folder = folder
        self.replica = replica
        self.store = replica.store
        self.log_path = folder / home.LOG
        self.settings = Settings(folder / home.SETTINGS)
        self.writable = isinstance(replica, Log)
        self.streams: dict[str, StreamHandler] = {}  # byte streams that a local `peer` process may open by name
        self.problems: dict[str, str] = {}  # why a service is failing, by its name
        self.watchers: list[Callable[[str], None]] = []  # told of changes that the log does not show
        self._services: dict[type[Service], Service] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._writes: set[asyncio.Task[Any]] = set()

    @classmethod
    async def open(cls, folder: Path) -> Self:
        with _opening(folder):
            if wal_is_damaged(folder / home.LOG):  # SQLite would silently drop the later commits
                raise Malformed("its journal is damaged")
            return cls(folder, await Log.open(folder / home.LOG, default_name()))

    @classmethod
    def open_read_only(cls, folder: Path) -> Self:
        if not (folder / home.LOG).exists():
            raise PeerError(f"There is no memory in {folder} yet.", hint="Run `peer index` outside any sandbox.")
        with _opening(folder):
            return cls(folder, Replica(Store.open(folder / home.LOG)))

    @property
    def log(self) -> Log:
        """The log, for writing. On a read-only machine this raises."""
        if not isinstance(self.replica, Log):
            hint = "Use Peer's MCP tools, or run the command outside the sandbox."
            raise PeerError("Nothing was written: the background peer cannot be reached from here.", hint=hint)
        return self.replica

    def service(self, kind: type[S]) -> S:
        """Return this machine's one instance of a service, which is created on first use."""
        if kind not in self._services:
            self._services[kind] = kind(self)
        return cast(S, self._services[kind])

    def start(self) -> None:
        """Run every service in the background."""
        for kind in registry.services():
            self.spawn(self._supervise(self.service(kind)))

    def report_caller_environment(self, environment: Mapping[str, str]) -> None:
        """Pass a local caller's environment, in the background, to the services that want it."""
        for service in list(self._services.values()):
            if type(service).on_caller_environment is not Service.on_caller_environment:
                self.spawn(service.on_caller_environment(environment))

    def report_folder_used(self, folder: str) -> None:
        """Tell the services that want to know, in the background, that memory is being used in a folder."""
        if not (self.writable and folder):
            return
        for service in list(self._services.values()):
            if type(service).on_folder_used is not Service.on_folder_used:
                self.spawn(service.on_folder_used(folder))

    async def report_forgotten(self) -> None:
        for service in list(self._services.values()):
            await service.on_forgotten()

    def announce(self, what: str) -> None:
        """Tell the watchers of a change that the log does not show, such as a link coming up."""
        for watcher in self.watchers:
            watcher(what)

    @contextmanager
    def changes(self, matters: Callable[[Change], object] = bool) -> Iterator[asyncio.Event]:
        """Yield an event that starts out set, and is set again by each commit for which `matters` is true."""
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
        task.add_done_callback(self._on_task_done)
        return task

    def finish_in_background(self, write: Coroutine[Any, Any, object]) -> None:
        """Run a short write in the background. Unlike with `spawn`, closing waits for it and does not cancel it."""
        task = self.spawn(write)
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)

    async def close(self) -> None:
        await asyncio.gather(*self._writes, return_exceptions=True)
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

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.error("A background task failed", exc_info=error)

    async def _supervise(self, service: Service) -> None:
        """Run a service, and after each failure run it again, with a pause that grows."""
        name = type(service).__name__
        task = asyncio.current_task()
        assert task
        failures = 0
        while True:
            try:
                return await service.run()
            except Exception as error:
                logger.exception("%s failed", name)
                if task.cancelling():  # its cleanup failed, and the error has taken the place of the cancellation
                    return None
                problem = as_damage(error) or error
                self.problems[name] = str(problem) or type(error).__name__
                if isinstance(problem, Damaged):
                    self.problems[name] += f" {problem.hint}"
            service.retry.clear()
            pause = RESTART_SECONDS[min(failures, len(RESTART_SECONDS) - 1)]
            await wait_at_most(service.retry, pause)
            failures += 1
            del self.problems[name]


def default_name() -> str:
    return (os.environ.get("PEER_NAME") or socket.gethostname().removesuffix(".local") or "machine")[:MAX_NAME]


@contextmanager
def _opening(folder: Path) -> Iterator[None]:
    """Turn a failure to open the log into an error that says what to do."""
    path = folder / home.LOG
    if path.exists() and not path.stat().st_size and (folder / home.SPARE).exists():
        raise Damaged(f"{path} cannot be opened: it is empty.")  # SQLite would take it for a new one
    try:
        yield
    except (sqlite3.Error, Malformed) as error:
        message = f"{path} cannot be opened: {str(error).rstrip('.')}."
        if is_damage(error) or isinstance(error, Malformed):
            raise Damaged(message) from error
        raise PeerError(message, hint="Check the disk's free space, and the file's permissions.") from error
