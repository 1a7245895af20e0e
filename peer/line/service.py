"""What the line keeps while the peer runs."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from crdt.entry import Draft, SpaceId
from crdt.errors import PeerError
from crdt.secrets import masked_text
from index.reader import Index
from peer.api.call import Call, Face
from peer.capture.places import place_of
from peer.indexing.service import Indexing
from peer.line.events import Cursor, Happening
from peer.line.feed import Audience, Feed
from peer.line.inbox import expired
from peer.line.presence import Presence
from peer.line.voices import Voices
from peer.machine import Machine, Service
from peer.recall.scopes import visibility_of

BATCH = 200
BUSY_PAUSE = 0.01  # under a flood, fewer and larger reads and commits cost far less

T = TypeVar("T")


class Line(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.presence, self.voices = Presence(machine), Voices()
        self.reading = asyncio.Lock()  # held from finding unread messages until they are marked
        self._threads = ThreadPoolExecutor(2, "line")  # its own, so that no search holds up a message
        self._queued: dict[SpaceId, list[Draft]] = {}
        self._gathering: dict[Hashable, asyncio.Task[Any]] = {}
        self._crowded = False  # several posts shared the last commit
        self._commits: dict[SpaceId, asyncio.Task[dict[bytes, Draft]]] = {}

    async def run(self) -> None:
        if old := expired(self.machine):
            await self.machine.log.append(local=old)
        await self.presence.run()

    async def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    @property
    def redact(self) -> Callable[[str], str]:
        """What takes secrets out of a text, by the settings as they are now."""
        from peer.capture.service import Capture

        redactor = self.machine.service(Capture).redactor
        return lambda text: masked_text(redactor.redact(text), self.machine.replica.fingerprints)

    async def read(self, work: Callable[[Index], T]) -> T:
        """Run on the index as it stands, and wait for it only when it does not know a name yet."""
        indexing, loop = self.machine.service(Indexing), asyncio.get_running_loop()
        with suppress(PeerError):
            return await loop.run_in_executor(self._threads, work, await indexing.latest())
        return await loop.run_in_executor(self._threads, work, await indexing.index())

    async def heard_from(self, call: Call) -> None:
        """Count an agent that runs a command as live. Its other ways in show it already."""
        if call.face is Face.CLI and call.speaker.session and call.cwd:
            self.presence.saw(call.speaker, await asyncio.to_thread(place_of, call.cwd))

    async def together(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Do some work once for all who ask under one key before it begins. In a flood it waits for more of them."""

        async def gather() -> T | PeerError:
            await asyncio.sleep(BUSY_PAUSE if self._crowded else 0)
            del self._gathering[key]
            try:
                return await work()
            except PeerError as error:  # the callers' to report
                return error

        if key not in self._gathering:
            self._gathering[key] = self.machine.spawn(gather())
        result: T | PeerError = await asyncio.shield(self._gathering[key])
        if isinstance(result, PeerError):
            raise result
        return result

    async def post(self, draft: Draft) -> bool:
        """Append a draft, unless one's own machines have used its subject, and say which.

        All that are posted during a commit share the next.
        """
        space, log = draft.space, self.machine.log
        written: dict[bytes, Draft] = {}

        def take() -> list[Draft]:
            own = log.personal.authors
            for one in self._queued.pop(space):
                if all(held.entry.header.author not in own for held in log.store.holdings_of(one.subject)):
                    written.setdefault(one.subject, one)
            return list(written.values())

        async def commit() -> dict[bytes, Draft]:
            await log.append_planned(take)
            self._crowded = len(written) > 1
            return written

        if space not in self._queued:
            self._queued[space] = []
            self._commits[space] = self.machine.spawn(commit())
        self._queued[space].append(draft)
        return (await asyncio.shield(self._commits[space])).get(draft.subject) is draft

    async def follow(self, call: Call, audience: Audience, cursor: Cursor) -> AsyncGenerator[list[Happening], None]:
        """Yield all that comes after a cursor, for ever. Each follower reads for itself, so none waits for another."""
        with self.machine.changes() as changed:
            while await changed.wait():
                changed.clear()
                audience = replace(audience, visibility=visibility_of(call))  # the policy and its machines may change
                found, cursor = await self.read(lambda index: Feed(index, audience).after(cursor, BATCH))  # noqa: B023
                if found:
                    yield found
                if changed.is_set():
                    await asyncio.sleep(BUSY_PAUSE)
                elif cursor.arrival < self.machine.store.last_arrival():
                    changed.set()
