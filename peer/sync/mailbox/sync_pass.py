"""One sync with a mailbox: read what is new, delete what is outdated, and publish what other members still lack.

A mailbox holds bundles of entries, and a report from each machine on how far it has synced. Objects never change, so
a listing shows all that is new. Deleting one loses nothing, since its entries stay in the logs.
"""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from msgspec import structs

from crdt import delta
from crdt.bundle import MAX_LISTED, Report
from crdt.clock import DAY_MS
from crdt.entry import SpaceId, digest
from crdt.keys import DeviceId
from crdt.log import Log
from crdt.replica import Replica
from peer.sync.mailbox.backends import ObjectStore
from peer.sync.mailbox.bundles import BundleImport, build_section, read_bundle, sealing_keys, write_bundle
from peer.sync.mailbox.state import (
    KnownObject,
    MailboxAddress,
    SectionContents,
    objects_of,
)

BUNDLE = ".bundle"
HEADS = ".heads"
RETENTION_MS = 30 * DAY_MS
MAX_SMALL, SMALL_BYTES = 64, 1 << 20  # more small bundles than this are published again as one
UPLOAD_GRACE_MS = 10 * 60_000  # how long a partly written object is given to become whole


@dataclass
class PassCounts:
    """How many entries a pass received and sent, and how many bundles it deleted."""

    received: int = 0
    sent: int = 0
    cleared: int = 0


def reports_in(objects: dict[str, KnownObject]) -> dict[tuple[SpaceId, DeviceId], Report]:
    """Return each machine's latest report for each space. Objects' names sort by time."""
    reports = {}
    for name in sorted(objects):
        for section in objects[name].sections:
            if section.report:
                reports[section.space, section.sender] = section.report
    return reports


def other_readers(replica: Replica, space: SpaceId) -> list[DeviceId]:
    """Return the other members to whom a space can be sealed, without old keys that have been replaced."""
    roster = replica.rosters[space]
    others = [device for device in sealing_keys(replica, space) if device != replica.me]
    return [device for device in others if len(roster.successors(device)) == 1]


class SyncPass:
    def __init__(self, log: Log, address: MailboxAddress, backend: ObjectStore, scratch: Path) -> None:
        self.log = log
        self.address = address
        self.backend = backend
        self.scratch = scratch
        self.topic = objects_of(address)
        self.counts = PassCounts()
        self.objects = self.topic.all(log)

    async def run(self, sizes: dict[str, int]) -> PassCounts:
        """Sync with a mailbox whose listing gave these objects and sizes."""
        vanished = self.objects.keys() - sizes.keys()
        await self._remember(dict.fromkeys(vanished))
        await self._read_new(sizes)
        outdated = [name for name, known in self.objects.items() if self._should_delete(known)]
        await self._delete(outdated + self._holding_erased())
        for space in self._spaces():
            await self._publish_missing(space)
        await self._publish_report()
        return self.counts

    def _spaces(self) -> list[SpaceId]:
        return self._carried_here(self.log.shared_with(self.log.me))

    def _spaces_left(self) -> list[SpaceId]:
        """Return the spaces that this machine has left, but in which others still seal their reports to it."""
        log = self.log
        reported = {space for space, device in reports_in(self.objects) if device != log.me}
        return self._carried_here(space for space in sorted(reported) if log.me in log.rosters[space].revoked)

    def _carried_here(self, spaces: Iterable[SpaceId]) -> list[SpaceId]:
        """Return those of the spaces that this mailbox carries, and that have another member to read them."""
        return [
            space for space in spaces if self.address.space in (None, space.hex()) and other_readers(self.log, space)
        ]

    def _members_digest(self) -> bytes:
        members = (device for roster in self.log.rosters.values() for device in roster.members)
        return digest(b"".join([self.log.me, *sorted(members)]))

    async def _remember(self, changes: dict[str, KnownObject | None]) -> None:
        """Store what is known of some objects. None means that the object is gone."""
        if changes:
            await self.log.append(local=self.topic.rows(self.log, changes))
            self.objects = {name: known for name, known in (self.objects | changes).items() if known}

    async def _read_new(self, sizes: dict[str, int]) -> None:
        """Read the new objects, and go round again for as long as that changes the log.

        One machine's bundle may depend on entries or on an admission in another's.
        """
        incomplete: set[str] = set()  # objects with entries that could not be stored yet
        changed_log = True
        while changed_log:
            changed_log = False
            members = self._members_digest()
            unread = [name for name in sizes.keys() - incomplete if self._needs_reading(name, sizes[name], members)]
            for name in sorted(unread) + sorted(incomplete):
                result = await self._read_object(name, sizes[name], members)
                if result.unstored:
                    incomplete.add(name)
                else:
                    incomplete.discard(name)
                self.counts.received += result.received
                changed_log |= result.changed_log

    def _needs_reading(self, name: str, size: int, members: bytes) -> bool:
        """Return whether an object is new, has changed in size, or was unusable while the members were others."""
        known = self.objects.get(name)
        return not known or known.size != size or known.roster not in (b"", members)

    async def _read_object(self, name: str, size: int, members: bytes) -> BundleImport:
        """Store an object's entries, and remember what it holds."""
        result = await read_bundle(self.log, self.backend.reader(name))
        known = KnownObject(size, self.log.now(), result.sections, str(result.damage or ""))
        earlier = self.objects.get(name)
        if earlier and earlier.size == size:
            known.since = earlier.since
        if result.strangers or not (result.sections or result.damage):
            known.roster = members
        if result.strangers and not result.sections and all(map(self._is_revoked, result.strangers)):
            known.since = 0  # a revoked machine wrote it, so it may hold anything that has been forgotten since
        await self._remember({name: known})
        return result

    def _is_revoked(self, device: DeviceId) -> bool:
        revoked = any(device in roster.revoked for roster in self.log.rosters.values())
        return revoked and not self.log.shared_with(device)

    def _should_delete(self, known: KnownObject) -> bool:
        """Return whether an object is too old, or was written by or for a machine that is no longer a member."""
        for section in known.sections:
            roster = self.log.rosters[section.space]
            former_members = roster.revoked | (roster.cuts.keys() - roster.members)
            if self.log.me in roster.members and not former_members.isdisjoint([section.sender, *section.recipients]):
                return True
        age = self.log.now() - known.since
        if known.damage:
            is_mine = any(section.sender == self.log.me for section in known.sections)
            return age > (UPLOAD_GRACE_MS if is_mine else RETENTION_MS)
        only_reports = all(section.report for section in known.sections)
        return not known.since or (age > RETENTION_MS and not only_reports)

    def _holding_erased(self) -> list[str]:
        """Return the objects that hold the body of an entry which has since been erased."""
        erased = delta.erased(self.log.store)
        return [
            name for name, known in self.objects.items() if any(section.bodies & erased for section in known.sections)
        ]

    async def _delete(self, names: Iterable[str]) -> None:
        gone = sorted(set(names))
        for name in gone:
            await asyncio.to_thread(self.backend.delete, name)
        self.counts.cleared += sum(name.endswith(BUNDLE) for name in gone)
        await self._remember(dict.fromkeys(gone))

    def _bundles(self, space: SpaceId) -> dict[str, SectionContents]:
        """Return what each undamaged bundle holds of a space, by the bundle's name."""
        bundles = {}
        for name, known in self.objects.items():
            if name.endswith(BUNDLE) and not known.damage:
                for section in known.sections:
                    if section.space == space:
                        bundles[name] = section
        return bundles

    async def _publish_missing(self, space: SpaceId) -> None:
        """Publish what some member lacks and no bundle offers it. Delete this machine's bundles that nobody needs."""
        log = self.log
        reports = reports_in(self.objects)
        bundles = self._bundles(space)
        mine = {name for name, section in bundles.items() if log.me in log.rosters[space].successors(section.sender)}
        small = {name for name in mine if self.objects[name].size < SMALL_BYTES}
        if len(small) > MAX_SMALL:  # leaving them out has their entries published again, as one bundle
            bundles = {name: section for name, section in bundles.items() if name not in small}
        to_publish: set[int] = set()
        still_needed: set[str] = set()
        for device in other_readers(log, space):
            report = reports.get((space, device)) or Report(0, [], [], [])
            headers = delta.lacked(log, space, report.heads)
            bodies = delta.held(log.store, space, report.owed)
            for name in sorted(bundles.keys() - report.done):
                section = bundles[name]
                if device in section.recipients and (headers & section.headers or bodies & section.bodies):
                    headers -= section.headers
                    bodies -= section.bodies
                    still_needed.add(name)
            to_publish |= headers | bodies
            await asyncio.sleep(0)  # let other tasks run
        if to_publish:
            contents, records = build_section(log, space, to_publish)
            await self._upload(BUNDLE, [contents], [records])
            self.counts.sent += len(contents.bodies)
        await self._delete(mine - still_needed)

    async def _publish_report(self) -> None:
        """Publish how far this machine has synced, unless the mailbox says so already. Delete its older reports."""
        reports = self._current_reports()
        mine = [
            name
            for name, known in self.objects.items()
            if name.endswith(HEADS) and any(map(self._is_mine, known.sections))
        ]
        current = [name for name in mine if self._is_current(self.objects[name], reports)]
        if reports and not current:
            sections = [build_section(self.log, space, report=report) for space, report in reports.items()]
            await self._upload(HEADS, [contents for contents, _ in sections], [records for _, records in sections])
        await self._delete(set(mine) - set(current[:1]))

    def _current_reports(self) -> dict[SpaceId, Report]:
        """Return, for each space, this machine's heads, the bodies that it lacks and the bundles that it has read."""
        log = self.log
        now = log.now()
        # A damaged object may still be arriving. Once it is reported as read, its writer publishes the entries again.
        damaged = [name for name, known in self.objects.items() if known.damage and now - known.since > UPLOAD_GRACE_MS]
        reports = {}
        for space in self._spaces() + self._spaces_left():  # the roster in a report shows that this machine has left
            done = [name for name, section in self._bundles(space).items() if section.sender != log.me] + damaged
            missing = list(islice(log.store.missing_bodies(space), MAX_LISTED))
            reports[space] = Report(now, sorted(log.heads.get(space, ())), missing, sorted(done)[:MAX_LISTED])
        return reports

    def _is_mine(self, section: SectionContents) -> bool:
        """Return whether this machine wrote a section, under its present key or an earlier one."""
        me = self.log.me
        return me == section.sender or me in self.log.rosters[section.space].successors(section.sender)

    def _is_current(self, known: KnownObject, reports: dict[SpaceId, Report]) -> bool:
        """Return whether a published object says all that these reports say, and to the present members."""
        if known.damage or len(known.sections) != len(reports):
            return False
        for section in known.sections:
            old = section.report
            new = reports.get(section.space)
            if not (old and new and section.sender == self.log.me and set(new.done) <= set(old.done)):
                return False
            if structs.replace(new, time=old.time, done=old.done) != old:
                return False
            if section.recipients != list(sealing_keys(self.log, section.space)):
                return False
        return True

    async def _upload(self, suffix: str, contents: list[SectionContents], sections: list[Iterable[bytes]]) -> None:
        now = self.log.now()
        name = f"{max(now, 0):012x}{os.urandom(8).hex()}{suffix}"
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            size = await write_bundle(file, sections)
            file.seek(0)
            await asyncio.to_thread(self.backend.put, name, file)
        await self._remember({name: KnownObject(size, now, contents)})
