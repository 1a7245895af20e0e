"""The commands that report on this machine, and the one that repairs its memory."""

import os
from dataclasses import dataclass
from typing import Annotated

from crdt.entry import Header
from crdt.schema import ERASED, HELD, MISSING
from index.core.ids import printed_id
from index.core.machines import Machines
from peer.capture.service import Capture
from peer.features.health.doctor import diagnose
from peer.features.health.results import Diagnosis, ListedEntry, LogListing, Started, Status
from peer.memory.integrity.verification import Verified, verify_and_repair
from peer.memory.queries.log import latest_entries
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Limit, described, operation
from peer.runtime.times import local_time
from peer.sync.mailbox.service import Mailboxes
from peer.sync.peer_status import holds, other_machines, stored_records
from peer.sync.service import Network

BODY_STATES = {HELD: "held", MISSING: "owed", ERASED: "erased"}


@operation("doctor", Group.UPKEEP, Access.READ)
async def doctor(
    call: Call, *, no_service: Annotated[bool, described("do not change the system's service for Peer")] = False
) -> Diagnosis:
    """Check agents, capture and other machines, and say how to fix each problem. Exits 1 if there is one."""
    from peer.features.health.checks import service

    return await diagnose(call, skipped=[service] if no_service else [])


@operation("log", Group.UPKEEP, Access.READ)
async def log(
    call: Call, *, kind: Annotated[str | None, described("only entries of this kind")] = None, limit: Limit = 20
) -> LogListing:
    """List the latest entries of the log, from all machines that your trust settings allow."""
    memory = Memory(call)
    rows = await memory.read(lambda view: latest_entries(view, limit, kind))
    machines = Machines.of(call.machine.replica)
    spaces = call.machine.service(Spaces)
    entries = [
        ListedEntry(
            hash=entry.hash.hex(),
            kind=entry.header.kind,
            id=printed_id(entry.header.subject),
            machine=machines.name(entry.header.author),
            space=spaces.name_of(entry.header.space),
            sequence=entry.header.sequence,
            time=local_time(entry.header.clock >> 16),  # the low bits are the clock's counter
            body=BODY_STATES[state],
        )
        for _, _, state, entry in rows
    ]
    return LogListing(**memory.entry_counts(), entries=entries)


@operation("start", Group.UPKEEP, Access.ADMIN)
async def start(call: Call) -> Started:
    """Start the background peer. Any command that needs it does so too."""
    return Started(os.getpid())


@operation("status", Group.MACHINES, Access.READ, for_agents=True)
async def status(call: Call) -> Status:
    """Show what this machine holds, and whether each other machine is in sync."""
    machine = call.machine
    memory = Memory(call)
    counts = await memory.counts()
    network = machine.service(Network)
    await network.started()
    machines = Machines.of(machine.replica)
    problems = [f"{name}: {problem}" for name, problem in machine.problems.items()]
    return Status(
        device=machines.me.hex(),
        name=machines.name(machines.me),
        pid=os.getpid() if machine.writable else None,
        listen=network.listening,
        sessions=counts.sessions,
        fingerprint=memory.fingerprint(),
        peers=network.peers(),
        problems=problems + network.problems() + machine.service(Mailboxes).problems(),
    )


@operation("verify", Group.UPKEEP, Access.ADMIN)
async def verify(
    call: Call, *, accept_loss: Annotated[bool, described("stop waiting for copies of what is still missing")] = False
) -> Verified:
    """Check the stored memory and the index for damage, and repair it.

    What a damaged log has lost is fetched from your other machines, or read from its transcripts again.
    """
    return await verify_and_repair(call, _Copies(call), accept_loss=accept_loss)


@dataclass
class _Copies:
    """The other machines and the transcripts, from which `peer verify` replaces what is lost."""

    call: Call

    async def sync(self) -> None:
        if other_machines(UnrestrictedMemory(self.call).replica):
            node = await self.call.machine.service(Network).node()
            from peer.sync.sync_now import sync_all

            await sync_all(self.call, node)

    async def read_transcripts(self) -> None:
        await self.call.machine.service(Capture).catch_up(self.call.progress, self.call.environment)

    def may_hold(self, header: Header) -> list[str]:
        replica = UnrestrictedMemory(self.call).replica
        records = stored_records(replica.store)
        absent = other_machines(replica) - self.call.machine.service(Network).linked
        members = [device for device in absent if header.space in replica.shared_with(device)]
        names = []
        for device in members:
            record = records.get(device)
            if not record or header.space not in record.progress or holds(record, header):
                names.append(Machines.of(replica).name(device))
        return names
