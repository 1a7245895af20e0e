"""One visit to a mailbox: read what is new, clear away what must go, and leave what others still lack.

Objects never change, so a listing shows all that is new. Nothing is lost with one: a mailbox is only a cache.
"""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from msgspec import Struct, structs

from crdt import delta
from crdt.bundle import MAX_LISTED, Report
from crdt.entry import SpaceId, digest
from crdt.keys import DeviceId
from crdt.log import Log
from crdt.replica import Replica
from crdt.transaction import DAY_MS
from peer.mailbox.bundles import Contents, sealing_keys, section, take_in, write_out
from peer.mailbox.shelves import Address, Shelf

BUNDLE, HEADS = ".bundle", ".heads"
KEPT_MS = 30 * DAY_MS
MAX_SMALL, SMALL = 64, 1 << 20  # more small bundles than this are published again as one
PATIENCE_MS = 10 * 60_000  # for half an object to become whole


class Known(Struct):
    """An object that this machine has read or written."""

    size: int
    since: int  # by this machine's clock
    sections: list[Contents] = []
    damage: str = ""
    roster: bytes = b""  # when it could not be used: the members known at the time. It is tried again with others.


@dataclass
class Moved:
    received: int = 0
    sent: int = 0
    cleared: int = 0


def topic_of(address: Address) -> str:
    return f"mailbox {digest(f'{address.endpoint} {address.location}'.encode()).hex()[:16]}"


def reports_in(objects: dict[str, Known]) -> dict[tuple[SpaceId, DeviceId], Report]:
    found = (one for _, known in sorted(objects.items()) for one in known.sections)
    return {(one.space, one.sender): one.report for one in found if one.report}


def readers(replica: Replica, space: SpaceId) -> list[DeviceId]:
    """Return the other members, without the keys that have been handed over."""
    roster = replica.rosters[space]
    return [one for one in sealing_keys(replica, space) if one != replica.me and len(roster.successors(one)) == 1]


class Round:
    def __init__(self, log: Log, address: Address, shelf: Shelf, scratch: Path) -> None:
        self.log, self.address, self.shelf, self.scratch = log, address, shelf, scratch
        self.topic, self.moved = topic_of(address), Moved()
        self.objects = log.store.locals(self.topic, Known)

    async def run(self, sizes: dict[str, int]) -> Moved:
        await self._keep(dict.fromkeys(self.objects.keys() - sizes.keys()))
        await self._read(sizes)
        await self._delete([name for name, known in self.objects.items() if self._must_go(known)] + self._tainted())
        for space in self._spaces():
            await self._supply(space)
        await self._report()
        return self.moved

    def _spaces(self) -> list[SpaceId]:
        return self._carried(self.log.shared_with(self.log.me))

    def _spaces_left(self) -> list[SpaceId]:
        """Return the spaces that this machine is out of, and in which others still seal their heads to it."""
        log = self.log
        reported = {space for space, device in reports_in(self.objects) if device != log.me}
        return self._carried(space for space in sorted(reported) if log.me in log.rosters[space].revoked)

    def _carried(self, spaces: Iterable[SpaceId]) -> list[SpaceId]:
        return [space for space in spaces if self.address.space in (None, space.hex()) and readers(self.log, space)]

    def _roster(self) -> bytes:
        members = (device for roster in self.log.rosters.values() for device in roster.members)
        return digest(b"".join([self.log.me, *sorted(members)]))

    async def _keep(self, changes: dict[str, Known | None]) -> None:
        if changes:
            await self.log.append(local={(self.topic, name): known for name, known in changes.items()})
            self.objects = {name: known for name, known in (self.objects | changes).items() if known}

    async def _read(self, sizes: dict[str, int]) -> None:
        def is_new(name: str) -> bool:
            known = self.objects.get(name)
            return not known or known.size != sizes[name] or known.roster not in (b"", roster)

        stranded: set[str] = set()
        while True:
            # One machine's bundle may lean on another's, or on an admission in another's.
            moved, roster = False, self._roster()
            for name in sorted(filter(is_new, sizes.keys() - stranded)) + sorted(stranded):
                intake = await take_in(self.log, self.shelf.reading(name))
                unusable = bool(intake.strangers) or not (intake.sections or intake.damage)
                since = old.since if (old := self.objects.get(name)) and old.size == sizes[name] else self.log.now()
                known = Known(sizes[name], since, intake.sections, str(intake.damage or ""), roster * unusable)
                if intake.strangers and all(self._is_out(sender) for sender in intake.strangers) and not known.sections:
                    known.since = 0  # a revoked machine's, which may hold anything that was forgotten since
                await self._keep({name: known})
                (stranded.add if intake.stranded else stranded.discard)(name)
                self.moved.received += intake.received
                moved |= intake.moved
            if not moved:
                return

    def _is_out(self, device: DeviceId) -> bool:
        revoked = any(device in roster.revoked for roster in self.log.rosters.values())
        return revoked and not self.log.shared_with(device)

    def _must_go(self, known: Known) -> bool:
        """Say whether an object is too old, or was written by or for a machine that is no longer a member."""
        for one in known.sections:
            roster = self.log.rosters[one.space]
            out = roster.revoked | roster.cuts.keys() - roster.members
            if self.log.me in roster.members and not out.isdisjoint([one.sender, *one.recipients]):
                return True
        age = self.log.now() - known.since
        if known.damage:
            return age > (PATIENCE_MS if any(one.sender == self.log.me for one in known.sections) else KEPT_MS)
        return not known.since or (age > KEPT_MS and not all(one.report for one in known.sections))

    def _tainted(self) -> list[str]:
        erased = delta.erased(self.log.store)
        return [name for name, known in self.objects.items() if any(one.bodies & erased for one in known.sections)]

    async def _delete(self, names: Iterable[str]) -> None:
        gone = sorted(set(names))
        for name in gone:
            await asyncio.to_thread(self.shelf.delete, name)
        self.moved.cleared += sum(name.endswith(BUNDLE) for name in gone)
        await self._keep(dict.fromkeys(gone))

    def _bundles(self, space: SpaceId) -> dict[str, Contents]:
        whole = ((name, known) for name, known in self.objects.items() if name.endswith(BUNDLE) and not known.damage)
        return {name: one for name, known in whole for one in known.sections if one.space == space}

    async def _supply(self, space: SpaceId) -> None:
        """Publish what some member lacks and no bundle offers it, and delete one's own bundles that nobody needs."""
        log, reports, bundles = self.log, reports_in(self.objects), self._bundles(space)
        mine = {name for name, one in bundles.items() if log.me in log.rosters[space].successors(one.sender)}
        if len(small := {name for name in mine if self.objects[name].size < SMALL}) > MAX_SMALL:
            bundles = {name: one for name, one in bundles.items() if name not in small}
        wanted, awaited = set[int](), set[str]()
        for device in readers(log, space):
            report = reports.get((space, device)) or Report(0, [], [], [])
            headers, bodies = delta.lacked(log, space, report.heads), delta.held(log.store, space, report.owed)
            for name in sorted(bundles.keys() - report.done):
                one = bundles[name]
                if device in one.recipients and (headers & one.headers or bodies & one.bodies):
                    headers, bodies = headers - one.headers, bodies - one.bodies
                    awaited.add(name)
            wanted |= headers | bodies
            await asyncio.sleep(0)
        if wanted:
            contents, records = section(log, space, wanted)
            await self._put(BUNDLE, [contents], [records])
            self.moved.sent += len(contents.bodies)
        await self._delete(mine - awaited)

    async def _report(self) -> None:
        log, now = self.log, self.log.now()
        # Half an object is given time to arrive before its writer is told to publish it again.
        broken = [name for name, known in self.objects.items() if known.damage and now - known.since > PATIENCE_MS]
        reports = {}
        for space in self._spaces() + self._spaces_left():  # a report's roster tells of the leaving
            done = [name for name, one in self._bundles(space).items() if one.sender != log.me] + broken
            owed = list(islice(log.store.owed(space), MAX_LISTED))
            reports[space] = Report(now, sorted(log.heads.get(space, ())), owed, sorted(done)[:MAX_LISTED])

        def is_mine(one: Contents) -> bool:
            return log.me == one.sender or log.me in log.rosters[one.space].successors(one.sender)

        def says_as_much(one: Contents) -> bool:
            old, new = one.report, reports.get(one.space)
            if not (old and new and one.sender == log.me and set(new.done) <= set(old.done)):
                return False
            same = structs.replace(new, time=old.time, done=old.done) == old
            return same and one.recipients == list(sealing_keys(log, one.space))

        heads = ((name, known) for name, known in self.objects.items() if name.endswith(HEADS))
        mine = {name: known for name, known in heads if any(map(is_mine, known.sections))}
        standing = [
            name
            for name, known in mine.items()
            if not known.damage and len(known.sections) == len(reports) and all(map(says_as_much, known.sections))
        ]
        if reports and not standing:
            sections = [section(log, space, report=report) for space, report in reports.items()]
            await self._put(HEADS, [contents for contents, _ in sections], [records for _, records in sections])
        await self._delete(mine.keys() - standing[:1])

    async def _put(self, suffix: str, contents: list[Contents], sections: list[Iterable[bytes]]) -> None:
        now = self.log.now()
        name = f"{max(now, 0):012x}{os.urandom(8).hex()}{suffix}"
        with tempfile.TemporaryFile(dir=self.scratch) as file:
            size = await write_out(file, sections)
            file.seek(0)
            await asyncio.to_thread(self.shelf.put, name, file)
        await self._keep({name: Known(size, now, contents)})
