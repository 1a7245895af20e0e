"""Syncing with mailboxes in the background. When nothing is new, a sync costs one listing."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from crdt.backlog import Progress, reach
from crdt.entry import SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from peer.runtime.files import write_atomically
from peer.runtime.machine import Machine, Service
from peer.runtime.settings import Section
from peer.runtime.waiting import wait_at_most
from peer.sync.mailbox.backends import ObjectStore, backend_for
from peer.sync.mailbox.state import (
    ADDRESSES,
    SYNC_STATUS,
    KnownObject,
    MailboxAddress,
    SyncStatus,
    mailbox_key,
    objects_of,
)
from peer.sync.mailbox.sync_pass import UPLOAD_GRACE_MS, PassCounts, SyncPass, reports_in


class MailboxSettings(Section, frozen=True):
    table = "mailbox"
    poll_seconds: Annotated[float, Meta(ge=0.1, description="how often each mailbox is looked into")] = 60
    gather_seconds: Annotated[float, Meta(ge=0, description="how long new entries gather before they are left")] = 15


class ReportedProgress(NamedTuple):
    time: int
    progress: dict[SpaceId, Progress]


@dataclass
class _OpenMailbox:
    address: MailboxAddress
    backend: ObjectStore
    seen: object = None  # the listing and the log, as they were at the start of the last pass


class Mailboxes(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._path = ADDRESSES.path(machine)
        self._open: dict[str, _OpenMailbox] = {}
        self._statuses: dict[str, SyncStatus] = {}
        self._syncing = asyncio.Lock()
        self._added = asyncio.Event()

    async def run(self) -> None:
        while True:
            if not self.addresses():
                await self._added.wait()
                self._added.clear()
            with self.machine.changes() as changed:
                while self.addresses():
                    settings = self.machine.settings(MailboxSettings)
                    if await wait_at_most(changed, settings.poll_seconds):
                        await asyncio.sleep(settings.gather_seconds)
                    changed.clear()
                    await self.sync_all()

    def addresses(self) -> list[MailboxAddress]:
        """Return the mailboxes that this machine uses."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[MailboxAddress])
        except FileNotFoundError:
            return []
        except (OSError, msgspec.DecodeError) as error:
            raise PeerError(f"{self._path} cannot be read.", hint="Delete it, and add the mailboxes again.") from error

    async def add(self, address: MailboxAddress) -> None:
        """Start using a mailbox, if it can be listed. It replaces one at the same place."""
        await asyncio.to_thread(lambda: backend_for(address).sizes())
        self._save([*(other for other in self.addresses() if mailbox_key(other) != mailbox_key(address)), address])
        self._added.set()

    async def remove(self, address: MailboxAddress) -> None:
        """Stop using a mailbox, and delete what this machine knows of it."""
        async with self._syncing:
            self._save([other for other in self.addresses() if other != address])
            key = mailbox_key(address)
            self._open.pop(key, None)
            self._statuses.pop(key, None)
            log = self.machine.log
            objects = objects_of(address).rows(log, dict.fromkeys(self.objects(address)))
            await log.append(local={**objects, **SYNC_STATUS.rows(log, {key: None})})

    def objects(self, address: MailboxAddress) -> dict[str, KnownObject]:
        return objects_of(address).all(self.machine)

    def status(self, address: MailboxAddress) -> SyncStatus:
        key = mailbox_key(address)
        return self._statuses.get(key) or SYNC_STATUS.get(self.machine, key) or SyncStatus()

    def problems(self) -> list[str]:
        with suppress(PeerError):  # `run` reports a file that it cannot read
            return [f"{status.error} {status.hint}" for status in map(self.status, self.addresses()) if status.error]
        return []

    def reported_progress(self, address: MailboxAddress) -> dict[DeviceId, ReportedProgress]:
        """Return the latest report of each other member, as it was last read from a mailbox."""
        reported: dict[DeviceId, ReportedProgress] = {}
        for (space, device), report in reports_in(self.objects(address)).items():
            if device == self.machine.replica.me:
                continue
            if device not in reported:
                # The other machine's clock may be ahead, but it cannot have written the report after it was read.
                time = min(report.time, self.status(address).time or report.time)
                reported[device] = ReportedProgress(time, {})
            reported[device].progress[space] = Progress(reach(report.heads), len(report.owed))
        return reported

    async def sync_all(self) -> list[PassCounts]:
        """Sync with every mailbox. A failure is recorded in that mailbox's status, and does not stop the others."""
        counts = []
        for address in self.addresses():
            with suppress(PeerError):
                counts.append(await self.sync(address))
        return counts

    async def sync(self, address: MailboxAddress) -> PassCounts:
        """Sync with one mailbox and update its status. To spare the disk, an idle sync's status is not stored."""
        async with self._syncing:
            if address not in self.addresses():
                return PassCounts()
            before = self.status(address)
            log = self.machine.log
            try:
                counts = await self._run_pass(address)
            except PeerError as error:
                failed = SyncStatus(before.time, str(error), error.hint)
                await self._set_status(address, failed, save=failed.error != before.error)
                raise
            worth_saving = bool(before.error or not before.time or counts != PassCounts())
            await self._set_status(address, SyncStatus(log.now()), save=worth_saving)
            return counts

    async def _run_pass(self, address: MailboxAddress) -> PassCounts:
        key = mailbox_key(address)
        log = self.machine.log
        if key not in self._open or self._open[key].address != address:
            self._open[key] = _OpenMailbox(address, await asyncio.to_thread(backend_for, address))
        opened = self._open[key]
        sizes = await asyncio.to_thread(opened.backend.sizes)
        snapshot = sizes, log.fingerprint(), log.now() // UPLOAD_GRACE_MS
        if snapshot == opened.seen:
            return PassCounts()
        try:
            counts = await SyncPass(log, address, opened.backend, self.machine.folder).run(sizes)
        except OSError as error:
            raise PeerError(f"A bundle could not be made: {error.strerror}.", hint="Free some disk space.") from error
        except PeerError:
            raise
        except Exception as error:  # anyone may write to a mailbox, and what lies in one must not stop the others
            logging.getLogger(__name__).exception("Syncing with a mailbox failed.")
            raise PeerError(f"{address.location} could not be synced.", hint="See `peer doctor`.") from error
        opened.seen = snapshot
        return counts

    async def _set_status(self, address: MailboxAddress, status: SyncStatus, *, save: bool) -> None:
        self._statuses[mailbox_key(address)] = status
        if save:
            await SYNC_STATUS.put(self.machine, mailbox_key(address), status)

    def _save(self, addresses: list[MailboxAddress]) -> None:
        write_atomically(self._path, msgspec.json.encode(addresses))
