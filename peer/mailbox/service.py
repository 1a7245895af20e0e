"""Visiting mailboxes in the background. With none it does nothing; with nothing new a visit is one listing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from crdt.backlog import Progress, reach
from crdt.entry import SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from peer.files import write_atomically
from peer.machine import Machine, Service
from peer.mailbox.rounds import PATIENCE_MS, Known, Moved, Round, reports_in, topic_of
from peer.mailbox.shelves import Address, Shelf, shelf_at
from peer.settings import Section

FILE = "mailboxes.json"
VISITS = "mailbox visits"  # the local topic


class MailboxSettings(Section, frozen=True):
    table = "mailbox"
    poll_seconds: Annotated[float, Meta(ge=0.1, description="how often each mailbox is looked into")] = 60
    gather_seconds: Annotated[float, Meta(ge=0, description="how long new entries gather before they are left")] = 15


class Visit(Struct, frozen=True):
    time: int = 0  # of the last one that worked
    error: str = ""
    hint: str = ""


@dataclass
class _Open:
    address: Address
    shelf: Shelf
    seen: object = None  # the listing and the log, as they were when a round last found nothing to do


class Mailboxes(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._path = machine.folder / FILE
        self._open: dict[str, _Open] = {}
        self._visits: dict[str, Visit] = {}
        self._visiting = asyncio.Lock()
        self._added = asyncio.Event()

    async def run(self) -> None:
        while True:
            if not self.addresses():
                await self._added.wait()
                self._added.clear()
            with self.machine.changes() as changed:
                while self.addresses():
                    settings = self.machine.settings(MailboxSettings)
                    with suppress(TimeoutError):
                        await asyncio.wait_for(changed.wait(), settings.poll_seconds)
                        await asyncio.sleep(settings.gather_seconds)
                    changed.clear()
                    await self.sync_all()

    def addresses(self) -> list[Address]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[Address])
        except FileNotFoundError:
            return []
        except (OSError, msgspec.DecodeError) as error:
            raise PeerError(f"{self._path} cannot be read.", hint="Delete it, and add the mailboxes again.") from error

    async def add(self, address: Address) -> None:
        """Keep a mailbox if it can be listed. One at the same place is replaced."""
        await asyncio.to_thread(lambda: shelf_at(address).sizes())
        self._save([*(one for one in self.addresses() if topic_of(one) != topic_of(address)), address])
        self._added.set()

    async def remove(self, address: Address) -> None:
        async with self._visiting:
            self._save([one for one in self.addresses() if one != address])
            topic = topic_of(address)
            self._open.pop(topic, None)
            self._visits.pop(topic, None)
            names = [(topic, name) for name in self.objects(address)]
            await self.machine.log.append(local=dict.fromkeys([*names, (VISITS, topic)]))

    def objects(self, address: Address) -> dict[str, Known]:
        return self.machine.store.locals(topic_of(address), Known)

    def last_visit(self, address: Address) -> Visit:
        topic = topic_of(address)
        return self._visits.get(topic) or self.machine.store.local(VISITS, topic, Visit) or Visit()

    def problems(self) -> list[str]:
        with suppress(PeerError):  # `run` reports a file that it cannot read
            return [f"{visit.error} {visit.hint}" for visit in map(self.last_visit, self.addresses()) if visit.error]
        return []

    def heard(self, address: Address) -> dict[DeviceId, tuple[int, dict[SpaceId, Progress]]]:
        """Return when each member left the heads that were last read from a mailbox, and how far they reach."""
        objects, heard = self.objects(address), dict[DeviceId, tuple[int, dict[SpaceId, Progress]]]()
        for (space, device), report in reports_in(objects).items():
            if device != self.machine.replica.me:
                time = min(report.time, self.last_visit(address).time or report.time)
                heard.setdefault(device, (time, {}))[1][space] = Progress(reach(report.heads), len(report.owed))
        return heard

    async def sync_all(self) -> list[Moved]:
        """A failure stops no other mailbox. It is noted as that one's last visit."""
        moved = []
        for address in self.addresses():
            with suppress(PeerError):
                moved.append(await self.sync(address))
        return moved

    async def sync(self, address: Address) -> Moved:
        async with self._visiting:
            if address not in self.addresses():
                return Moved()
            before, log = self.last_visit(address), self.machine.log
            try:
                moved = await self._visit(address)
            except PeerError as error:
                await self._note(address, Visit(before.time, str(error), error.hint), save=before.error != str(error))
                raise
            await self._note(address, Visit(log.now()), save=bool(before.error or not before.time or moved != Moved()))
            return moved

    async def _visit(self, address: Address) -> Moved:
        topic, log = topic_of(address), self.machine.log
        if topic not in self._open or self._open[topic].address != address:
            self._open[topic] = _Open(address, await asyncio.to_thread(shelf_at, address))
        opened = self._open[topic]
        sizes = await asyncio.to_thread(opened.shelf.sizes)
        now = sizes, log.fingerprint(), log.now() // PATIENCE_MS
        if now == opened.seen:
            return Moved()
        try:
            moved = await Round(log, address, opened.shelf, self.machine.folder).run(sizes)
        except OSError as error:
            raise PeerError(f"A bundle could not be made: {error.strerror}.", hint="Free some disk space.") from error
        opened.seen = now
        return moved

    async def _note(self, address: Address, visit: Visit, *, save: bool) -> None:
        self._visits[topic_of(address)] = visit
        if save:
            await self.machine.log.append(local={(VISITS, topic_of(address)): visit})

    def _save(self, addresses: list[Address]) -> None:
        write_atomically(self._path, msgspec.json.encode(addresses))
