"""Keeping the spare file up to date, so that no damaged page costs the key, a rule, a revocation or a tombstone."""

import asyncio
from contextlib import closing

import msgspec

from crdt.replica import Replica
from crdt.spare import ESSENTIAL, spare_of
from crdt.store import Store
from crdt.transaction import Change
from peer import home
from peer.memory.local_state import KEEP, Topic, declared
from peer.memory.placement.rules import RULES_KIND
from peer.runtime.files import write_atomically
from peer.runtime.machine import Machine, Service
from peer.runtime.waiting import wait_at_most

SPARED_KINDS = ESSENTIAL | {RULES_KIND}
PAUSE_SECONDS = 1  # between writes, since a sync may bring such entries in many commits
REFRESH_SECONDS = 600  # for the local state in it


class SpareFile(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._writing = asyncio.Lock()
        self._has_run = False

    async def run(self) -> None:
        def matters(change: Change) -> bool:
            return any(entry.header.kind in SPARED_KINDS for entry in change.added + change.erased)

        self._has_run = True
        with self.machine.changes(matters) as changed:
            while True:
                await wait_at_most(changed, REFRESH_SECONDS)
                changed.clear()
                await asyncio.shield(self.write())
                await asyncio.sleep(PAUSE_SECONDS)

    async def write(self) -> None:
        async with self._writing:
            await asyncio.to_thread(self._write)

    async def close(self) -> None:
        if self._has_run:
            await self.write()  # local state changes without notice

    def _write(self) -> None:
        with closing(Store.open(self.machine.log_path)) as store:
            store.db.execute("BEGIN")
            content = spare_of(store, SPARED_KINDS, _spared_rows(Replica(store)))
        path = self.machine.folder / home.SPARE
        if not path.exists() or path.read_bytes() != content:
            write_atomically(path, content)


def _spared_rows(replica: Replica) -> list[tuple[str, str, bytes]]:
    """Return the rows of the topics that ask for a copy, without anything that has been forgotten."""
    rows: dict[tuple[str, str], object] = {}
    for topic in declared(Topic):
        if topic.is_spared:
            rows |= topic.rows(replica, topic.all(replica))
            if topic.on_forget is not KEEP:
                rows |= topic.without_forgotten(replica)
    return [(*key, msgspec.msgpack.encode(value)) for key, value in rows.items() if value is not None]
