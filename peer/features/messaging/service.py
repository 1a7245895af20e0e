"""What messaging holds while the peer runs: presence, threads for reading, and broadcasts that wait for a commit."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from crdt.errors import PeerError
from peer.features.messaging.caller_session import SessionResolver
from peer.features.messaging.events import FeedCursor, FeedItem
from peer.features.messaging.feed import Feed, FeedFilter
from peer.features.messaging.inbox import drop_unused_inboxes
from peer.features.messaging.presence import Presence
from peer.memory.placement.audience import Audience
from peer.memory.places import place_of
from peer.memory.view import Memory, View
from peer.memory.writer import NewEntry, Writer
from peer.runtime.call import Call, Interface
from peer.runtime.machine import Machine, Service

BATCH = 200  # entries that a follower reads at a time
BUSY_PAUSE = 0.01  # seconds; under a flood, fewer and larger reads and commits cost far less

T = TypeVar("T")


class Messaging(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.presence = Presence(machine)
        self.sessions = SessionResolver()
        self.inbox_lock = asyncio.Lock()  # held from finding unread messages until they are marked
        self._threads = ThreadPoolExecutor(2, "messaging")  # its own, so that no search holds up a message
        self._coalescing: dict[Hashable, asyncio.Task[Any]] = {}
        self._queued: dict[Audience, list[NewEntry]] = {}
        self._commits: dict[Audience, asyncio.Task[dict[bytes, NewEntry]]] = {}
        self._busy = False  # several broadcasts shared the last commit

    async def run(self) -> None:
        await drop_unused_inboxes(self.machine)
        await self.presence.run()

    async def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    async def read(self, call: Call, work: Callable[[View], T]) -> T:
        """Run something on a view without waiting for the index.

        If it fails, perhaps over a name that is not indexed yet, it runs once more after a short wait.
        """
        memory, loop = Memory(call), asyncio.get_running_loop()
        with suppress(PeerError):
            return await loop.run_in_executor(self._threads, work, await memory.view_now())
        return await loop.run_in_executor(self._threads, work, await memory.view())

    async def record_presence(self, call: Call) -> None:
        """Count an agent that runs a command as live. Hooks, MCP tools and REST do that for themselves."""
        if call.interface is Interface.CLI and call.speaker.session and call.cwd:
            self.presence.record(call.speaker, await asyncio.to_thread(place_of, call.cwd))

    async def coalesced(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Do some work once for all who ask under one key before it begins. In a flood it waits for more of them."""

        async def run_once() -> T | PeerError:
            await asyncio.sleep(BUSY_PAUSE if self._busy else 0)
            del self._coalescing[key]
            try:
                return await work()
            except PeerError as error:  # each caller reports it, so it must not be logged as a failed task
                return error

        if key not in self._coalescing:
            self._coalescing[key] = self.machine.spawn(run_once())
        result: T | PeerError = await asyncio.shield(self._coalescing[key])
        if isinstance(result, PeerError):
            raise result
        return result

    async def write_once(self, entry: NewEntry) -> bool:
        """Write an entry, unless one's own machines have used its subject. Return whether it was written.

        All the entries that come during one commit share the next.
        """
        audience = Writer(self.machine).audience_of(entry.destination)
        if audience not in self._queued:
            self._queued[audience] = []
            self._commits[audience] = self.machine.spawn(self._commit_queued(audience))
        self._queued[audience].append(entry)
        written = await asyncio.shield(self._commits[audience])
        return written.get(entry.subject) is entry

    async def _commit_queued(self, audience: Audience) -> dict[bytes, NewEntry]:
        writer = Writer(self.machine)
        written: dict[bytes, NewEntry] = {}

        def plan() -> list[NewEntry]:
            for entry in self._queued.pop(audience):
                if not writer.has_own_entry(entry.subject):
                    written.setdefault(entry.subject, entry)
            return list(written.values())

        await writer.write_planned(plan)
        self._busy = len(written) > 1
        return written

    async def follow(
        self, call: Call, feed_filter: FeedFilter, cursor: FeedCursor
    ) -> AsyncGenerator[list[FeedItem], None]:
        """Yield all that comes after a cursor, for ever. Each follower reads for itself, so none waits for another."""

        def read_after(start: FeedCursor, view: View) -> tuple[list[FeedItem], FeedCursor, int]:
            feed = Feed(view, feed_filter)
            return *feed.after(start, BATCH), feed.end

        with self.machine.changes() as changed:
            while await changed.wait():
                changed.clear()
                items, cursor, end = await self.read(call, partial(read_after, cursor))
                if items:
                    yield items
                if changed.is_set():
                    await asyncio.sleep(BUSY_PAUSE)
                elif cursor.arrival < end:
                    changed.set()
