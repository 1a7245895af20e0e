"""Capture as the rest of a peer sees it. Readers load on first use, so that starting stays quick."""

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
from crdt.sessions import Place, session_subject
from crdt.store import Store
from crdt.transaction import Change
from peer import agents
from peer.agents.kit.cursor import Cursor
from peer.capture import state
from peer.capture.finding import AgentStore, Found, Survey, stores_here
from peer.capture.patterns import ProjectPatterns
from peer.capture.settings import CaptureSettings
from peer.machine import Machine, Service

if TYPE_CHECKING:
    from peer.capture.intake import Intake
    from peer.capture.redaction import Redactor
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
        self._noticed: set[int] = set()
        self._stores: list[AgentStore] = []
        self._owed: set[Found] = set()  # changed, but not taken in because of a problem
        self._unlisted = 0  # folders and names that the last catching up could not read

    @property
    def redactor(self) -> "Redactor":
        """The built-in rules and the user's patterns."""
        from peer.capture.redaction import redactor_for

        return redactor_for(self.machine.settings(CaptureSettings).redact)

    def redact(self, text: str) -> str:
        return self.redactor.redact(text)

    def excludes(self, place: Place) -> bool:
        """Say whether a place is in a project that is never captured."""
        return ProjectPatterns(self.machine.settings(CaptureSettings).exclude).cover(place)

    async def catch_up(self, progress: Progress | None = None, environment: Mapping[str, str] | None = None) -> None:
        """Return once all that is on disk now is in the log."""
        self.machine.log  # noqa: B018 (raises where nothing can be written)
        await self._remember(environment or {})
        taking = self.machine.spawn(self._take_all())
        total = 0
        while not (await asyncio.wait([taking], timeout=PROGRESS_SECONDS))[0]:
            left = sum(self.intake.waiting.values())
            if progress and (total := max(total, left)):
                progress("Reading", total - left, total)
        if problem := taking.result():
            raise problem

    def unreadable(self) -> int:
        """Count the files and folders that catching up could not read. Slow, and may be called from any thread."""
        with closing(Store.open(self.machine.log_path)) as store:
            cursors = store.locals(state.CURSORS, Cursor).values()
        return self._unlisted + sum(os.path.lexists(cursor.path) for cursor in cursors if cursor.problem)

    async def read_now(self, path: Path | str) -> None:
        """Take in one transcript at once. A file that lies in no agent's store is left alone."""
        stores = self._stores or await asyncio.to_thread(self.stores)
        given = Path(path)
        real = {Path(os.path.realpath(given)), Path(os.path.realpath(given.parent), given.name), given}
        found = next(filter(None, map(Survey(stores, walk=False).sources_at, sorted(real))), set())
        await asyncio.shield(self.machine.spawn(self._take(found)))

    async def notice(self, environment: Mapping[str, str]) -> None:
        if (seen := hash(frozenset(environment.items()))) not in self._noticed:
            self._noticed = {seen, *self._noticed} if len(self._noticed) < MAX_ENVIRONMENTS else {seen}
            await self._remember(environment)

    def stores(self) -> list[AgentStore]:
        """Return every store that is looked at. This is slow, and may be called from any thread."""
        with closing(Store.open(self.machine.log_path)) as store:
            remembered, projects = store.locals(state.STORES, AgentStore), store.locals(state.PROJECTS, bool)
        self._stores = stores_here(remembered.values(), projects)
        return self._stores

    @cached_property
    def intake(self) -> "Intake":
        from peer.capture.intake import Intake

        return Intake(self.machine, self._walk_again)

    async def run(self) -> None:
        await self._remember(os.environ)
        loop = asyncio.get_running_loop()

        def report(found: set[Found]) -> None:
            loop.call_soon_threadsafe(lambda: watcher is self._watcher and self.machine.spawn(self._take(found)))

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

    async def purge(self) -> None:
        """Drop what is known of forgotten sessions: their folders, branches and checksums."""
        store, replica = self.machine.store, self.machine.replica
        agent_of = {key: cursor.agent for key, cursor in store.locals(state.CURSORS, Cursor).items()}
        forgotten = [
            state.stream_key(key, session)
            for key, sessions in store.locals(state.GENERATIONS, dict[str, int]).items()
            for session in sessions
            if replica.generation(session_subject(agent_of.get(key, ""), session)) is None
        ]
        await self.machine.log.append(local=dict.fromkeys(forgotten))

    async def close(self) -> None:
        if "intake" in vars(self):
            await self.intake.close()

    def problems(self) -> list[str]:
        return [self._watcher.problem] if self._watcher and self._watcher.problem else []

    async def _remember(self, environment: Mapping[str, str]) -> None:
        named = await asyncio.to_thread(_stores_named_by, dict(environment))
        local = {(state.STORES, f"{store.agent} {store.folder}"): store for store in named}
        if any(not self.machine.store.local(*key, AgentStore) for key in local):
            await self.machine.log.append(local=local)
            self._stores = []
            self._walk_again()

    async def _take_all(self) -> PeerError | None:
        survey = await asyncio.to_thread(lambda: Survey(self.stores()))
        found, self._unlisted = survey.everything(), sum(map(len, survey.problems.values()))
        stores = self._stores
        # Sessions name their projects, and some agents keep their history in those.
        if not (problem := await self._take(found)) and (more := set(await asyncio.to_thread(self.stores)) - {*stores}):
            return await self._take(await asyncio.to_thread(lambda: Survey(more).everything()))
        return problem

    async def _take(self, found: set[Found]) -> PeerError | None:
        """Take files in. If broken settings or a full disk prevent it, say so and keep trying."""
        try:
            await self.intake.take(found)
        except PeerError as error:
            self._owed.update(found)
            if PROBLEM not in self.machine.problems:
                self.machine.spawn(self._retry())
            self.machine.problems[PROBLEM] = f"nothing new is captured. {error}"
            return error
        return None

    async def _retry(self) -> None:
        try:
            while self._owed:
                await asyncio.sleep(RETRY_SECONDS)
                owed, self._owed = self._owed, set()
                await self._take(owed)
        finally:
            del self.machine.problems[PROBLEM]

    def _on_change(self, change: Change) -> None:
        if any(entry.header.kind == UNFORGET for entry in change.added):
            self._walk_again()

    def _walk_again(self) -> None:
        if self._watcher:
            self._watcher.walk_again()


def _new_watcher(stores: Callable[[], list[AgentStore]], report: Callable[[set[Found]], None]) -> "Watcher":
    from peer.capture.watching import Watcher

    return Watcher(stores, report)


def _stores_named_by(environment: Mapping[str, str]) -> list[AgentStore]:
    """Return the stores that variables name, and those with history in the caller's working folder."""
    stores, here = [], environment.get("PWD", "")
    for name in agents.names():
        outline = agents.outline(name)
        stores += [AgentStore(name, str(folder)) for folder in outline.stores_named_by(environment)]
        for folder in outline.stores_in([here] if here.startswith("/") else []):
            if Survey([store := AgentStore(name, str(folder))]).files:
                stores.append(store)
    return [store for store in stores if store.folder.isprintable()]
