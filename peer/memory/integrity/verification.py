"""One full check and repair: the log against its hashes and signatures, then the index against the log."""

import asyncio
from contextlib import closing
from itertools import islice

from msgspec import Struct

from crdt.audit import Audit, examine, file_fault
from crdt.errors import Damaged
from crdt.store import Store
from index.core.machines import Machines
from peer import home
from peer.memory.indexing.service import Indexing
from peer.memory.integrity.losses import Loss, losses_of
from peer.memory.integrity.recovery import Copies, Recovery, unresolved
from peer.memory.integrity.state import KEY, RULES_LOST
from peer.runtime.call import Call
from peer.runtime.machine import Machine

ENTRIES_PER_REPORT = 500  # of progress


class Verified(Struct):
    entries: int
    chains: int
    bodies: int
    repaired: int
    damaged: int  # entries of which no machine in reach had a sound copy
    owed: int  # bodies that have yet to arrive
    unreadable: int  # bodies that are as their authors signed them, and that this version cannot read
    index: list[str]  # what was wrong with the index before it was rebuilt
    salvaged: bool  # the log's file was damaged, and has been replaced
    kept_aside: list[str]  # the damaged files
    new_key: bool  # salvaging had to give this machine another key, so it is paired with nobody
    fetched: list[Loss]  # was lost, and has come back from other machines
    read_again: list[Loss]  # was lost, and has come back from transcripts
    lost: list[Loss]  # is still missing
    lost_for_good: bool  # this machine has never been paired, so no other has a copy
    rules_lost: bool  # so nothing new leaves this machine
    waiting_for: list[str]  # the machines that may hold a gap in this machine's chain

    @property
    def exit_code(self) -> int:
        return 1 if self.damaged or self.rules_lost else 0


def damaged_logs(machine: Machine) -> list[str]:
    """Return the paths of the damaged logs that are kept aside."""
    return sorted(map(str, machine.folder.glob(f"{home.DAMAGED}*.db")))


def warn_of_damaged_logs(call: Call) -> None:
    """Tell someone who is about to forget something that the damaged logs will go too."""
    for path in damaged_logs(call.machine):
        call.say(f"Forgetting also deletes {path}, a damaged log in which nothing can be erased.")


async def verify_and_repair(call: Call, copies: Copies, *, accept_loss: bool) -> Verified:
    """Check the log and the index, and repair what can be repaired. `copies` is used only if something is missing."""
    from peer.memory.integrity.index_audit import index_faults

    machine = call.machine
    log = machine.log
    indexing = machine.service(Indexing)
    recovery = Recovery(machine, copies, accept_loss)
    salvaged = not recovery.damage.is_reported
    new_key = recovery.damage.has_new_key
    first_audit = last_audit = await _audit_log(call)
    if first_audit.faults or salvaged or any(unresolved(machine)):
        await log.repair(first_audit)
        await recovery.gather()
        last_audit = await _audit_log(call)
        await log.repair(last_audit)
        await recovery.settle(last_audit)
    if first_audit.faults:
        await indexing.rebuild(call.progress)  # the index may have taken in what was damaged
    index = await indexing.caught_up(call.progress)
    faults = await asyncio.to_thread(index_faults, index)
    if faults:
        index = await indexing.rebuild(call.progress)
    missing = recovery.missing
    machines = Machines.of(log)
    gaps = last_audit.corrupt_headers - recovery.damage.accepted_gaps - {entry.hash for entry in missing}
    return Verified(
        entries=last_audit.entries,
        chains=last_audit.chains,
        bodies=last_audit.bodies,
        repaired=max(first_audit.faults - len(last_audit.damaged), 0),
        damaged=len(missing) + len(gaps),
        owed=log.store.counts()["owed"] - recovery.bodies_awaited(),
        unreadable=index.counts().skipped,
        index=faults,
        salvaged=salvaged,
        kept_aside=damaged_logs(machine),
        new_key=new_key,
        fetched=recovery.fetched,
        read_again=recovery.read_again,
        lost=losses_of(log, missing, recovery.names),
        lost_for_good=bool(missing) and machines.names.keys() <= machines.keys_of(log.me),
        rules_lost=bool(RULES_LOST.get(machine, KEY)),
        waiting_for=sorted(recovery.waiting_for),
    )


async def _audit_log(call: Call) -> Audit:
    """Check every entry, off the event loop. Raise if the file is damaged: only the command line salvages that."""
    audit = Audit()
    if await asyncio.to_thread(file_fault, call.machine.log_path):
        raise Damaged(f"{call.machine.log_path} is damaged, and can be salvaged only from a terminal.")
    total = sum(call.machine.store.counts().values())
    with closing(Store.open(call.machine.log_path)) as store:
        steps = examine(store, audit)
        while await asyncio.to_thread(list, islice(steps, ENTRIES_PER_REPORT)):
            call.progress("Checking", audit.entries, total)
    return audit
