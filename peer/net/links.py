"""All live links: one for each other process, each told of every change to the log."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from crdt.backlog import backlog
from crdt.errors import PeerError
from crdt.exchange import Claims, Exchange
from crdt.frames import Bodies, Chain, Frame
from crdt.keys import DeviceId
from crdt.log import Log, wall_ms
from crdt.transaction import Change
from peer.net.channel import Channel
from peer.net.contacts import CONTACTS, Contact, NeedsPerson, stored_contacts
from peer.net.link import Link
from peer.net.messages import is_lasting
from peer.net.signals import Signals
from peer.net.tasks import Spawn, Throttled

MAX_LINKS, MAX_LINKS_PER_KEY = 128, 8
ANNOUNCE_SECONDS = 0.05  # lets an author's own push arrive first, so that nobody fetches it a second time
SAVE_SECONDS = 30
HANDOVER_SECONDS = 60
Party = tuple[DeviceId, bytes]  # a key, and one process that holds it


class Links:
    def __init__(self, log: Log, spawn: Spawn, signals: Signals) -> None:
        self.log, self._spawn, self._signals = log, spawn, signals
        self.live: dict[Party, Link] = {}
        self.contacts = defaultdict(Contact, stored_contacts(log.store))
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
        contacts = self.noted().values()
        return sum(one.sent for one in contacts), sum(one.received for one in contacts)

    def has_room_for(self, device: DeviceId) -> bool:
        same_key = sum(link.device == device for link in self.live.values())
        return len(self.live) < MAX_LINKS and same_key < MAX_LINKS_PER_KEY

    def probe(self, device: DeviceId | None = None) -> None:
        for link in self.live.values():
            if device in (None, link.device):
                link.probe()

    def stir(self) -> None:
        """Wake whoever waits for links to come or go."""
        self._changed.set()
        self._changed.clear()

    async def wait(self, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._changed.wait()

    def add(self, channel: Channel, party: Party, via: str, rank: int) -> Link:
        link = Link(channel, Exchange(self.log, party[0], self._claims), via, rank, self._hear)
        rival = self.live.get(party)
        if not self.log.shared_with(link.device) or (rival and not rival.ended.done() and rival.rank > rank):
            link.end()
        else:
            if rival:
                rival.end()
            self.live[party] = link
            self.contacts[link.device].via = via
            self.fail(link.device, None)
            for signal in self._signals.values():
                link.signal(signal)
        self._spawn(self._run(party, link))
        self.stir()
        return link

    def fail(self, device: DeviceId, error: PeerError | None) -> None:
        """Note why a machine is out of reach."""
        contact, told = self.contacts[device], (str(error), error.hint) if error else ("", "")
        if told != (contact.error, contact.hint) and not (error and device in self.devices):
            contact.error, contact.hint = told
            contact.needs_person = isinstance(error, NeedsPerson) or is_lasting(error)
            self._touch(device)

    def note(self, link: Link) -> None:
        """Bring a machine's contact up to date with its link."""
        contact, exchange = self.contacts[link.device], link.exchange
        # Until a space's heads have come, what was known before is the better guess.
        contact.progress |= {space: now for space, now in exchange.progress().items() if now.reach}
        contact.sent, contact.received = contact.sent + exchange.sent, contact.received + exchange.received
        exchange.sent = exchange.received = 0
        while exchange.refused:
            contact.refuse(*exchange.refused.popitem())

    def noted(self) -> dict[DeviceId, Contact]:
        for link in self.live.values():
            self.note(link)
        return dict(self.contacts)

    def owed(self, device: DeviceId) -> int:
        owed = backlog(self.log, device, self.noted()[device].progress)
        return owed.to_send + owed.to_receive

    async def save(self) -> None:
        self.noted()
        unsaved, self._unsaved = self._unsaved, set()
        if unsaved:
            try:
                await self.log.append(local={(CONTACTS, device.hex()): self.contacts[device] for device in unsaved})
            except PeerError:  # a full disk
                self._unsaved |= unsaved

    def _touch(self, device: DeviceId) -> None:
        self._unsaved.add(device)
        self._save()

    async def _run(self, party: Party, link: Link) -> None:
        try:
            await link.run()
        finally:
            if self.live.get(party) is link:
                del self.live[party]
                self.fail(link.device, link.ended.result())
            self.note(link)
            self._touch(link.device)
            self._poll()
            self.stir()

    def _hear(self, link: Link, frame: Frame) -> None:
        self.contacts[link.device].last_exchange = wall_ms()
        self._touch(link.device)
        if isinstance(frame, Chain | Bodies):
            self._poll()  # claims were released

    def _on_change(self, change: Change) -> None:
        rekeyed, self._me = self.log.me != self._me, self.log.me
        for link in self.live.values():
            if (change.rosters or rekeyed) and not self.log.shared_with(link.device):
                link.end()
            elif change.own:
                link.push(change)
            if rekeyed:
                self._spawn(self._hand_over(link))
        if self.live:
            self._announce()

    async def _hand_over(self, link: Link) -> None:
        """End a link that was made under an earlier key, once it has carried the news."""
        with suppress(TimeoutError):
            async with asyncio.timeout(HANDOVER_SECONDS):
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
