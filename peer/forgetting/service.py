"""Keeping forgotten things gone: scrubbing secrets out of whatever arrives, and erased bytes out of every file."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from msgspec import Struct, structs

from crdt.entry import Draft
from crdt.erasure import SCRUB
from crdt.errors import PeerError
from crdt.log import wall_ms
from crdt.scrubs import scrubbing
from crdt.secrets import identity_of
from crdt.transaction import Change
from peer import home
from peer.forgetting.secrets import in_quarantine, scans
from peer.forgetting.targets import orphans, tombstones_for
from peer.indexing.service import Indexing, Progress
from peer.machine import Machine, Service

DONE = "forgetting", "done"
SETTLE_SECONDS = 1  # lets the rest of another machine's scrubs or tombstones arrive first
CHECKPOINT_TRIES = 50


class Done(Struct, frozen=True):
    """How far the work has come. It is on disk, so that a crash leaves nothing half erased for good."""

    secrets: bytes = b""  # a digest of the fingerprints that were looked for
    arrival: int = 0
    erasure: int = 0


class Forgetting(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._working = asyncio.Lock()

    async def run(self) -> None:
        log = self.machine.log

        def matters(change: Change) -> bool:
            return bool(change.erased or log.fingerprints) or any(one.header.kind == SCRUB for one in change.added)

        with self.machine.changes(matters) as changed:
            while True:
                ends = log.store.quarantine_ends()
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), ends and min(max(ends - wall_ms(), 0) / 1000, 3600))
                await asyncio.sleep(SETTLE_SECONDS)
                changed.clear()
                await self.enforce()

    async def enforce(self, progress: Progress | None = None) -> None:
        """Return once nothing forgotten is left on this machine, but in entries that it has no right to erase."""
        log = self.machine.log
        async with self._working:
            before = log.store.local(*DONE, Done) or Done()
            done = await self._scrub(before, progress)
            if log.store.last_erasure() > done.erasure:
                await self._forget_orphans(progress)
            erasure, expired = log.store.last_erasure(), (log.store.quarantine_ends() or wall_ms() + 1) <= wall_ms()
            if erasure > done.erasure or done.secrets != before.secrets or expired:
                if progress:
                    progress("Erasing", 0, 0)
                await self._purge_files()
                done = structs.replace(done, erasure=erasure)
            if done != before:
                await log.append(local={DONE: done})

    async def _scrub(self, done: Done, progress: Progress | None) -> Done:
        log = self.machine.log
        fingerprints = list(log.fingerprints)
        if not fingerprints:
            # Other people's scrubs of one entry still have to be merged.
            erasers = log.erasers.by_subject.items()
            copied = [key for key, found in erasers if sum(one.header.kind == SCRUB for one in found.values()) > 1]
            await self._scrub_subjects(copied)
            return done
        secrets = identity_of(fingerprints)
        arrival = done.arrival if secrets == done.secrets else 0
        async for scan in scans(self.machine, fingerprints, arrival, progress):
            await self._scrub_subjects(scan.holding | scan.scrubbed)
            arrival = scan.arrival
        return Done(secrets, arrival, done.erasure)

    async def _scrub_subjects(self, subjects: Iterable[bytes]) -> None:
        log = self.machine.log

        def plan(subject: bytes) -> list[Draft]:
            return scrubbing(log, subject, log.fingerprints, wall_ms()).drafts

        for subject in subjects:
            await log.append_planned(partial(plan, subject))

    async def _forget_orphans(self, progress: Progress | None) -> None:
        log, index = self.machine.log, await self.machine.service(Indexing).caught_up(progress)
        await log.append_planned(lambda: tombstones_for(log, orphans(index, log)))

    async def _purge_files(self) -> None:
        log = self.machine.log
        if log.fingerprints and log.store.quarantine_ends():
            await log.amend(released=await asyncio.to_thread(in_quarantine, self.machine.log_path, log.fingerprints))
        await self.machine.purge()
        for path in self.machine.folder.glob(f"{home.DIAGNOSTICS}*"):
            path.write_bytes(b"")  # an error may quote what caused it
        for _ in range(CHECKPOINT_TRIES):
            if await log.purge():
                return
            await asyncio.sleep(0.1)
        raise PeerError("Erased text is still in the log's journal, which another program holds open.")
