"""From found files to the log: which need reading, in which lane, and committing each step with its cursor."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from crdt.entry import LOCAL, Draft, SpaceId
from crdt.schema import ERASED
from crdt.sessions import CHUNK, session_subject
from peer.agents.kit.cursor import Cursor
from peer.capture import state
from peer.capture.finding import Found
from peer.capture.lanes import BulkLane, Lane, WorkerDied
from peer.capture.reading import UNSAVED, Batch, Job, Step
from peer.capture.recording import Part
from peer.capture.redaction import redactor_for
from peer.capture.settings import CaptureSettings
from peer.machine import Machine
from peer.spaces.service import Spaces

QUICK_BYTES, BULK_BYTES = 2 << 20, 16 << 20  # in one batch
MAX_WORKERS = 3  # the index takes no more than they read, and each costs 50 MB
FILE_COST = 16 << 10  # what opening a file is worth, in bytes
CHECKS_AT_ONCE = 20


@dataclass(frozen=True)
class _Due:
    job: Job
    cost: int
    size: int
    changed: int
    allowed_again: list[str]  # sessions that were forgotten, and no longer are


class Intake:
    def __init__(self, machine: Machine, on_new_project: Callable[[], None]) -> None:
        self.machine, self._on_new_project = machine, on_new_project
        self.waiting: dict[str, int] = {}  # the bytes that each source has still to give
        self._quick = Lane(machine.log_path)
        self._bulk = [BulkLane(machine.log_path) for _ in range(min(os.cpu_count() or 1, MAX_WORKERS))]
        self._reading: dict[str, asyncio.Event] = {}
        self._projects = set(machine.store.locals(state.PROJECTS, bool))

    async def close(self) -> None:
        for lane in self._bulk:
            await lane.close()

    async def take(self, files: Collection[Found]) -> None:
        """Return once all that these files held at the call is in the log."""
        dues = sorted(await self._dues(files, self._settings()), key=lambda due: due.changed, reverse=True)
        self.waiting |= {due.job.key: due.cost for due in dues if due.job.key not in self.waiting}
        small = [due for due in dues if due.cost < QUICK_BYTES]
        quick = next(_batches(small, QUICK_BYTES), [])
        taken = {due.job.key for due in quick}
        bulk = _batches([due for due in dues if due.job.key not in taken], BULK_BYTES)  # each lane takes the next
        projects = len(self._projects)
        try:
            await asyncio.gather(
                *(self._read_all(one, bulk) for one in self._bulk), self._read_all(self._quick, [quick])
            )
        finally:
            for due in dues:
                self.waiting.pop(due.job.key, None)
        for found in files:
            if found.source.spool:
                self._delete_if_taken(found)
        if len(self._projects) > projects:
            self._on_new_project()

    def _delete_if_taken(self, found: Found) -> None:
        """A spooled copy is not redacted, so it goes as soon as it, or a later one, has been dealt with."""
        cursor, stamp = state.cursor_of(self.machine.store, found.key), found.stamp()
        if cursor and cursor.stamp and stamp and (stamp == cursor.stamp or stamp[1] < cursor.stamp[1]):
            with suppress(OSError):  # the next walk tries again
                Path(found.path).unlink()

    def _settings(self) -> CaptureSettings:
        """Raise when they are broken, since capturing without them could store what they keep out."""
        settings = self.machine.settings(CaptureSettings)
        redactor_for(settings.redact)
        return settings

    async def _dues(self, files: Iterable[Found], settings: CaptureSettings) -> list[_Due]:
        withholding = settings.withholding
        dues: dict[str, _Due] = {}
        for number, found in enumerate(files, 1):
            if (due := self._due(found, withholding)) and due.changed >= dues.get(due.job.key, due).changed:
                dues[due.job.key] = due
            if not number % CHECKS_AT_ONCE:
                await asyncio.sleep(0)
        return list(dues.values())

    def _due(self, found: Found, withholding: int) -> _Due | None:
        store, replica, key, stamp = self.machine.store, self.machine.replica, found.key, found.stamp()
        if not stamp:  # a missing source never means "forget"
            return None
        cursor = state.cursor_of(store, key) or Cursor(found.agent, found.store, found.path)
        if cursor.path != found.path:  # moved; of two copies, the one written last counts
            other = Found(found.agent, found.store, found.number, cursor.path).stamp()
            if other and other[1] >= stamp[1]:
                return None
        allowed_again = [
            session
            for session, stored in (state.generations_of(store, key) if replica.erasers.by_subject else {}).items()
            if replica.generation(session_subject(found.agent, session)) not in (None, stored)
        ]
        if allowed_again or cursor.excluded_by not in (0, withholding):
            cursor.start_over()
        elif (cursor.stamp, cursor.path) == (stamp, found.path):
            return None
        size, changed, *_ = stamp
        return _Due(Job(key, found, cursor), FILE_COST + found.source.cost(size, cursor), size, changed, allowed_again)

    async def _read_all(self, lane: Lane, batches: Iterable[list[_Due]]) -> None:
        for batch in batches:
            await self._read(lane, [due.job.found for due in batch])

    async def _read(self, lane: Lane, files: list[Found]) -> None:
        """Read each file once. One that the other lane has in hand is looked at again afterwards."""
        while files:
            async with lane.lock:
                busy = {found: self._reading[found.key] for found in files if found.key in self._reading}
                mine, done = {found.key: found for found in files if found not in busy}, asyncio.Event()
                self._reading |= dict.fromkeys(mine, done)
                try:
                    await self._read_claimed(lane, list(mine.values()))
                finally:
                    for key in mine:
                        del self._reading[key]
                        self.waiting.pop(key, None)
                    done.set()
            for finished in busy.values():
                await finished.wait()
            files = list(busy)

    async def _read_claimed(self, lane: Lane, files: list[Found], *, last_try: bool = False) -> None:
        settings = self._settings()
        if not (dues := await self._dues(files, settings)):
            return None
        for due in dues:
            await self._begin_again(due)
        by_key = {due.job.key: due for due in dues}
        try:
            async with aclosing(lane.read(Batch([due.job for due in dues], settings))) as groups:
                async for group in groups:
                    await self._commit(group, by_key)
        except WorkerDied:
            if last_try:
                return await self._give_up(dues[0].job)
            for due in dues:  # to find the one at fault
                await self._read_claimed(lane, [due.job.found], last_try=True)

    async def _begin_again(self, due: _Due) -> None:
        if due.allowed_again:
            key = due.job.key
            generations = state.generations_of(self.machine.store, key)
            local: dict[tuple[str, str], object] = {state.stream_key(key, one): None for one in due.allowed_again}
            local[state.GENERATIONS, key] = {s: g for s, g in generations.items() if s not in due.allowed_again}
            await self.machine.log.append(local=local | {(state.CURSORS, key): due.job.cursor})

    async def _give_up(self, job: Job) -> None:
        cursor = state.cursor_of(self.machine.store, job.key) or job.cursor
        cursor.problem = "the process that read it died"  # perhaps killed from outside, so the stamp stays unset
        await self.machine.log.append(local={(state.CURSORS, job.key): cursor})

    async def _commit(self, group: list[Step], dues: dict[str, _Due]) -> None:
        drafts: list[Draft] = []
        local: dict[tuple[str, str], object] = {}
        spaces: dict[bytes, SpaceId] = {}
        generations = {step.key: state.generations_of(self.machine.store, step.key) for step in group}
        for step in group:
            if bytes(step.cursor) != UNSAVED:
                local[state.CURSORS, step.key] = step.cursor
            for part in step.parts:
                agent, seen = dues[step.key].job.found.agent, generations[step.key]
                deciding, generation = self._generation_of(agent, part)
                forgotten = generation == state.FORGOTTEN
                local[state.stream_key(step.key, part.session)] = None if forgotten else part.stream
                if part.bodies and deciding not in seen:
                    seen[deciding] = generation
                    local[state.GENERATIONS, step.key] = seen
                if part.bodies and not forgotten:
                    if (subject := session_subject(agent, part.session)) not in spaces:
                        spaces[subject] = self.space_of(agent, part)
                    drafts += [Draft(CHUNK, subject, body, spaces[subject]) for body in part.bodies]
                    if part.place.root and part.place.root not in self._projects:
                        local[state.PROJECTS, part.place.root] = True
        await self.machine.log.append(drafts, local)
        for step in group:
            if step.key in self.waiting:
                self.waiting[step.key] = 0 if step.last else max(dues[step.key].size - step.offset, 0)
        self._projects |= {folder for topic, folder in local if topic == state.PROJECTS}

    def _generation_of(self, agent: str, part: Part) -> tuple[str, int]:
        """Return a session and its generation: this one, or the forgotten parent that takes its subagents along."""
        generation = self.machine.replica.generation
        if part.started_by and generation(session_subject(agent, part.started_by)) is None:
            return part.started_by, state.FORGOTTEN
        own = generation(session_subject(agent, part.session))
        return part.session, state.FORGOTTEN if own is None else own

    def space_of(self, agent: str, part: Part) -> SpaceId:
        """A session goes on where it is. A subagent of one that stays on this machine stays too, wherever it works."""
        if (space := self._space_holding(agent, part.session)) is not None:
            return space
        if part.started_by and self._space_holding(agent, part.started_by) == LOCAL:
            return LOCAL
        return self.machine.service(Spaces).space_for(part.place)

    def _space_holding(self, agent: str, session: str) -> SpaceId | None:
        """Return the space of a session's latest chunk from one's own machines."""
        replica = self.machine.replica
        earlier = [
            (held.id, header.space)
            for held in replica.store.holdings_of(session_subject(agent, session))
            if (header := held.entry.header).kind == CHUNK
            and held.state != ERASED
            and header.author in replica.personal.authors
        ]
        if not earlier:
            return None
        _, space = max(earlier)
        return space if replica.me in replica.rosters[space].members else LOCAL


def _batches(dues: list[_Due], size: int) -> Iterator[list[_Due]]:
    batch: list[_Due] = []
    cost = 0
    for due in dues:
        if batch and cost + due.cost > size:
            yield batch
            batch, cost = [], 0
        batch.append(due)
        cost += due.cost
    if batch:
        yield batch
