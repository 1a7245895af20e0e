import asyncio
import sqlite3
from contextlib import closing
from itertools import islice

from msgspec import Struct

from crdt.audit import Audit, examine, file_faults
from crdt.errors import PeerError
from crdt.store import Store
from peer.api.call import Call
from peer.api.operation import Access, Group, operation
from peer.indexing.service import Indexing
from peer.net.contacts import other_machines
from peer.net.service import Network

STEP = 500  # entries between two reports of progress


class Verified(Struct):
    entries: int
    chains: int
    bodies: int
    repaired: int
    damaged: int  # entries of which no machine in reach had a sound copy
    owed: int  # bodies that have yet to arrive
    unreadable: int  # bodies that are as their authors signed them, and that this version cannot read
    index: list[str]  # what was wrong with it; it has been built anew

    @property
    def exit_code(self) -> int:
        return int(bool(self.damaged))


@operation("verify", Group.UPKEEP, Access.ADMIN)
async def verify(call: Call) -> Verified:
    """Check every signature, body and chain, and the index against the log. Repair from your other machines."""
    from peer.verify.indexed import index_faults

    log, indexing = call.machine.log, call.machine.service(Indexing)
    first = last = await _audit(call)
    if first.faults:
        await log.repair(first)
        await _ask_others(call)
        await log.repair(last := await _audit(call))
        await indexing.rebuild(call.progress)  # it may have taken in what was damaged
    index = await indexing.caught_up(call.progress)
    if faults := await asyncio.to_thread(index_faults, index):
        index = await indexing.rebuild(call.progress)
    damaged = len(last.headers | last.spoiled)
    return Verified(
        entries=last.entries,
        chains=last.chains,
        bodies=last.bodies,
        repaired=max(first.faults - damaged, 0),
        damaged=damaged,
        owed=log.store.counts()["owed"],
        unreadable=index.skipped_count(),
        index=faults,
    )


async def _audit(call: Call) -> Audit:
    audit, total = Audit(), sum(call.machine.store.counts().values())
    try:
        with closing(Store.open(call.machine.log_path)) as store:
            if not (faults := await asyncio.to_thread(file_faults, store)):
                steps = examine(store, audit)
                while await asyncio.to_thread(list, islice(steps, STEP)):
                    call.progress("Checking", audit.entries, total)
                return audit
    except sqlite3.DatabaseError as error:
        faults = [str(error)]
    hint = "Run `peer stop`, move the file aside, and pair again: your other machines send everything back."
    raise PeerError(f"{call.machine.log_path} is damaged beyond repair: {' '.join(faults[0].split())}.", hint=hint)


async def _ask_others(call: Call) -> None:
    if other_machines(call.machine.log):
        node = await call.machine.service(Network).node()
        from peer.net.syncing import sync_all

        await sync_all(call, node)
