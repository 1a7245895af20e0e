"""Keeping forgotten things gone: from every space, from whatever arrives later, and from every file."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial

from crdt.clock import wall_ms
from crdt.entry import PERSONAL, Draft
from crdt.erasure import EVENT_IDS, SCRUB, TOMBSTONE
from crdt.errors import PeerError
from crdt.replica import Replica
from crdt.scrubs import scrubbing
from crdt.secrets import identity_of
from crdt.transaction import Change
from index.core.sources import Source
from peer.memory import local_state
from peer.memory.erasure.forks import forks_to_clean
from peer.memory.erasure.projects import left_over
from peer.memory.erasure.reach import repeated_tombstones
from peer.memory.erasure.secrets import not_worth_quarantine, scans
from peer.memory.erasure.targets import forgetting_drafts, orphans, sharing_events
from peer.memory.indexing.service import Indexing, Progress
from peer.memory.state import ERASURE, ErasureProgress
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import View
from peer.runtime.call import Call
from peer.runtime.machine import Machine, Service
from peer.runtime.waiting import wait_at_most

SETTLE_SECONDS = 1  # lets the rest of another machine's scrubs or tombstones arrive first
LONGEST_SLEEP = 3600  # seconds; a timer stands still while the machine is suspended
CHECKPOINT_TRIES = 10


class Erasure(Service):
    """Finishes each erasure on this machine, whichever machine began it."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._working = asyncio.Lock()

    async def run(self) -> None:
        with self.machine.changes(self._matters) as changed:
            while True:
                await wait_at_most(changed, self._seconds_of_quarantine())
                await asyncio.sleep(SETTLE_SECONDS)
                changed.clear()
                await self.enforce()

    def _matters(self, change: Change) -> bool:
        log = self.machine.log
        if change.erased or log.fingerprints:
            return True
        if any(entry.header.subject in log.erasers.by_subject for entry in change.added):  # as is a tombstone's own
            return True
        return log.store.has_kind(EVENT_IDS)  # then any chunk may be a fork's

    def _seconds_of_quarantine(self) -> float | None:
        """Return how long to sleep before a quarantined body may have expired, or None if there is none."""
        ends = self.machine.store.quarantine_ends()
        if ends is None:
            return None
        return min(max(ends - self.machine.log.now(), 0) / 1000, LONGEST_SLEEP)

    async def enforce(self, progress: Progress | None = None) -> None:
        """Return once nothing forgotten is left on this machine, but in entries that it has no right to erase."""
        log = self.machine.log
        async with self._working:
            before = ERASURE.get(log, "done") or ErasureProgress()
            checked = max(log.store.last_arrival(), before.checked)
            arrived = log.store.records_of_kind(TOMBSTONE, before.checked)
            has_own_tombstones = any(entry.header.space == PERSONAL for _, entry in arrived)

            await log.append_planned(lambda: repeated_tombstones(log))
            if has_own_tombstones:
                await self._forget(left_over, progress)
            if log.store.last_erasure() > before.erasure:
                await self._forget(orphans, progress)
            if log.store.has_kind(EVENT_IDS):
                forgotten, forks = await forks_to_clean(self.machine, before.checked)
                await self._append_for_each(forks, partial(forgotten.scrubs, log))
            secrets, scanned = await self._mask_secrets(before, progress)

            erasure = log.store.last_erasure()
            has_news = erasure > before.erasure or secrets != before.secrets or has_own_tombstones
            if await self._shorten_quarantine(has_news, before.checked) or has_news:
                if progress:
                    progress("Erasing", 0, 0)
                await self._purge_files()
            done = ErasureProgress(secrets, scanned, erasure, checked)
            if done != before:
                await ERASURE.put(self.machine, "done", done)

    async def _forget(self, find: Callable[[View, Replica], list[Source]], progress: Progress | None) -> None:
        """Forget what `find` says should have gone with something that was forgotten."""
        log = self.machine.log
        memory = UnrestrictedMemory(Call(self.machine))
        await self.machine.service(Indexing).caught_up(progress)
        if sources := find(await memory.caught_up(), log):
            sharing = await memory.read(lambda view: sharing_events(view, sources))
            await log.append_planned(lambda: forgetting_drafts(log, sources, sharing, repeated=True))

    async def _mask_secrets(self, before: ErasureProgress, progress: Progress | None) -> tuple[bytes, int]:
        """Mask the forgotten secrets in the log. Return their identity, and the arrival number that was reached."""
        log = self.machine.log

        def plan(subject: bytes) -> list[Draft]:
            return scrubbing(log, subject, log.fingerprints, wall_ms()).drafts

        fingerprints = list(log.fingerprints)
        if not fingerprints:  # other people's masked copies of one entry still have to be merged
            await self._append_for_each(self._scrubbed_again(before.checked), plan)
            return before.secrets, before.arrival
        secrets = identity_of(fingerprints)
        arrival = before.arrival if secrets == before.secrets else 0
        async for scan in scans(self.machine, fingerprints, arrival, progress):
            await self._append_for_each(scan.holding | scan.scrubbed, plan)
            arrival = scan.arrival
        return secrets, arrival

    def _scrubbed_again(self, after: int) -> set[bytes]:
        """Return the subjects that have several scrubs, of which one has arrived since a number."""
        log = self.machine.log
        subjects = {entry.header.subject for _, entry in log.store.records_of_kind(SCRUB, after)}
        return {
            subject
            for subject in subjects
            if len([entry for entry in log.erasers.of(subject) if entry.header.kind == SCRUB]) > 1
        }

    async def _append_for_each(self, subjects: Iterable[bytes], plan: Callable[[bytes], list[Draft]]) -> None:
        for subject in subjects:
            await self.machine.log.append_planned(partial(plan, subject))

    async def _shorten_quarantine(self, has_news: bool, checked: int) -> bool:
        """Drop from quarantine what must not wait there. Return whether any body was dropped or has expired."""
        log = self.machine.log
        seconds = self._seconds_of_quarantine()
        if seconds is None:
            return False
        hashes = []
        if has_news or self._has_new_about_quarantined(checked):
            hashes = await asyncio.to_thread(not_worth_quarantine, self.machine.log_path, log.fingerprints)
            await log.drop_from_quarantine(hashes)
        return bool(hashes) or seconds == 0

    def _has_new_about_quarantined(self, after: int) -> bool:
        store = self.machine.store
        return not store.subjects_after(after).isdisjoint(store.quarantined_subjects())

    async def _purge_files(self) -> None:
        await self.machine.report_forgotten()
        await local_state.erase_forgotten(self.machine)
        for _ in range(CHECKPOINT_TRIES):
            if await self.machine.log.purge():
                return
            await asyncio.sleep(0.1)
        raise PeerError("Erased text is still in the log's journal, which another program holds open.")
