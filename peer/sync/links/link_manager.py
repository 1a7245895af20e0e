"""Keeping all live links, one for each other process, and passing every change of the log on to them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from crdt.backlog import backlog
from crdt.clock import wall_ms
from crdt.errors import PeerError
from crdt.exchange import Claims, Exchange
from crdt.frames import Bodies, Chain, Frame
from crdt.keys import DeviceId
from crdt.log import Log
from crdt.transaction import Change
from peer.runtime.waiting import wait_at_most
from peer.sync.background import Spawn, Throttled
from peer.sync.links.link import Link
from peer.sync.peer_status import count_refused, stored_records
from peer.sync.state import PEER_RECORDS, PeerRecord
from peer.sync.transport.channel import Channel
from peer.sync.transport.errors import NeedsPerson
from peer.sync.transport.messages import Signals, is_permanent

MAX_LINKS = 128
MAX_LINKS_PER_KEY = 8
ANNOUNCE_SECONDS = 0.05  # lets an author's own push arrive first, so that nobody fetches it a second time
SAVE_SECONDS = 30
KEY_CHANGE_SECONDS = 60
ProcessKey = tuple[DeviceId, bytes]  # a key, and one process that holds it


class LinkManager:
    def __init__(self, log: Log, spawn: Spawn, signals: Signals) -> None:
        self.log = log
        self._spawn = spawn
        self._signals = signals
        self.live: dict[ProcessKey, Link] = {}
        self.records = defaultdict(PeerRecord, stored_records(log.store))
        self._changed = asyncio.Event()
        self._claims: Claims = {}
        self._me = log.me
        self._unsaved: set[DeviceId] = set()
        self._announce = Throttled(ANNOUNCE_SECONDS, self._announce_now)
        self._poll = Throttled(0, self._poll_now)
        self._save = Throttled(SAVE_SECONDS, lambda: spawn(self.save()))
        log.listeners.append(self._on_change)

    async def close(self) -> None:
        self.log.listeners.remove(self._on_change)
        for throttled in self._announce, self._poll, self._save:
            throttled.cancel()
        await self.save()

    @property
    def devices(self) -> set[DeviceId]:
        return {device for (device, _), link in self.live.items() if not link.ended.done()}

    def traffic(self) -> tuple[int, int]:
        """Return how many entries have ever been sent and received."""
        records = self.current_records().values()
        return sum(record.sent for record in records), sum(record.received for record in records)

    def has_room_for(self, device: DeviceId) -> bool:
        same_key = sum(link.device == device for link in self.live.values())
        return len(self.live) < MAX_LINKS and same_key < MAX_LINKS_PER_KEY

    def probe(self, device: DeviceId | None = None) -> None:
        """Check that the links to one machine, or to all, are still alive."""
        for link in self.live.values():
            if device in (None, link.device):
                link.probe()

    def wake_waiters(self) -> None:
        """Wake the callers of `wait` and `until`, because a link or a route has changed."""
        self._changed.set()
        self._changed.clear()

    async def wait(self, seconds: float | None = None) -> None:
        """Return when a link or a route changes, or when the time is up."""
        await wait_at_most(self._changed, seconds)

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        """Return when the condition holds, or when the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()

    def add(self, channel: Channel, process_key: ProcessKey, via: str, rank: int) -> Link:
        """Start a link on a channel. Of two links to the same process, the one with the lower rank is ended."""
        device, _ = process_key
        link = Link(channel, Exchange(self.log, device, self._claims), via, rank, self._on_frame)
        existing = self.live.get(process_key)
        if not self.log.shared_with(link.device) or (existing and not existing.ended.done() and existing.rank > rank):
            link.end()
        else:
            if existing:
                existing.end()
            self.live[process_key] = link
            self.records[link.device].via = via
            self.record_error(link.device, None)
            for signal in self._signals.values():
                link.signal(signal)
        self._spawn(self._run(process_key, link))
        self.wake_waiters()
        return link

    def record_error(self, device: DeviceId, error: PeerError | None) -> None:
        """Record why a machine is out of reach, or clear that with None. An error is ignored while it is linked."""
        record = self.records[device]
        if error and device in self.devices:
            return
        explanation = (str(error), error.hint) if error else ("", "")
        if explanation != (record.error, record.hint):
            record.error, record.hint = explanation
            record.needs_person = isinstance(error, NeedsPerson) or is_permanent(error)
            self._mark_unsaved(device)

    def _update_record(self, link: Link) -> None:
        """Move a link's progress and counts into its machine's record."""
        record = self.records[link.device]
        exchange = link.exchange
        # Until a space's heads have come, what was known before is the better guess.
        record.progress |= {space: progress for space, progress in exchange.progress().items() if progress.reach}
        record.sent += exchange.sent
        record.received += exchange.received
        exchange.sent = exchange.received = 0
        while exchange.refused:
            count_refused(record, *exchange.refused.popitem())

    def current_records(self) -> dict[DeviceId, PeerRecord]:
        """Return each machine's record, brought up to date with the live links."""
        for link in self.live.values():
            self._update_record(link)
        return dict(self.records)

    def backlog_size(self, device: DeviceId) -> int:
        """Return how many entries are still to be sent to a machine or received from it."""
        remaining = backlog(self.log, device, self.current_records()[device].progress)
        return remaining.to_send + remaining.to_receive

    async def save(self) -> None:
        """Store the records that have changed. On a full disk they are kept for the next try."""
        self.current_records()
        unsaved = self._unsaved
        self._unsaved = set()
        if unsaved:
            records = {device.hex(): self.records[device] for device in unsaved}
            try:
                await self.log.append(local=PEER_RECORDS.rows(self.log, records))
            except PeerError:
                self._unsaved |= unsaved

    def _mark_unsaved(self, device: DeviceId) -> None:
        self._unsaved.add(device)
        self._save()

    async def _run(self, process_key: ProcessKey, link: Link) -> None:
        try:
            await link.run()
        finally:
            if self.live.get(process_key) is link:
                del self.live[process_key]
                self.record_error(link.device, link.ended.result())
            self._update_record(link)
            self._mark_unsaved(link.device)
            self._poll()
            self.wake_waiters()

    def _on_frame(self, link: Link, frame: Frame) -> None:
        self.records[link.device].last_exchange = wall_ms()
        self._mark_unsaved(link.device)
        if isinstance(frame, Chain | Bodies):
            self._poll()  # a request was answered, so other links may now ask for what it had claimed

    def _on_change(self, change: Change) -> None:
        rekeyed = self.log.me != self._me
        self._me = self.log.me
        for link in self.live.values():
            if (change.rosters or rekeyed) and not self.log.shared_with(link.device):
                link.end()
            elif change.own:
                link.push(change)
            if rekeyed:
                self._spawn(self._end_after_key_change(link))
        if self.live:
            self._announce()

    async def _end_after_key_change(self, link: Link) -> None:
        """End a link that was made under this machine's earlier key, once the other side has the new one."""
        with suppress(TimeoutError):
            async with asyncio.timeout(KEY_CHANGE_SECONDS):
                await link.settle()
        link.end()

    def _announce_now(self) -> None:
        for link in self.live.values():
            link.send(link.exchange.announce())
        self._poll_now()

    def _poll_now(self) -> None:
        for link in self.live.values():
            if not link.ended.done():
                link.send(link.exchange.poll())
