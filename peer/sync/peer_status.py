"""Which other machines there are, and how far each has synced. This is known also while they are out of reach."""

from collections.abc import Container, Mapping
from datetime import datetime

from msgspec import Struct, structs

from crdt.backlog import Progress, backlog
from crdt.entry import LOCAL, Header, SpaceId
from crdt.keys import DeviceId
from crdt.replica import Replica
from crdt.store import Store
from index.core.machines import Machines
from peer.runtime.times import local_time
from peer.sync.state import PEER_RECORDS, PeerRecord

MAILBOX = "mailbox "  # begins the `via` of a machine that was last heard from there
MAX_REASONS = 16


class PeerState(Struct, frozen=True):
    """Another machine, as `peer status` shows it. Its backlog counts entries, as of the last exchange."""

    device: str
    name: str
    own: bool  # one of this person's machines, rather than a fellow member of a space
    via: str  # "lan HOST:PORT", "ssh HOST", "lan from HOST", "ssh from there" or "mailbox PLACE"
    linked: bool
    last_exchange: datetime | None
    sent: int  # entries, ever
    received: int
    to_send: int
    to_receive: int
    error: str
    hint: str
    needs_person: bool  # the error will not pass by itself
    refused: dict[str, int]

    @property
    def by_mailbox(self) -> bool:
        return self.via.startswith(MAILBOX)


def stored_records(store: Store) -> dict[DeviceId, PeerRecord]:
    return {bytes.fromhex(device): record for device, record in PEER_RECORDS.all(store).items()}


def holds(record: PeerRecord, header: Header) -> bool:
    """Return whether the machine is known to hold the entry with this header."""
    progress = record.progress.get(header.space, Progress())
    return progress.reach.get(header.author, 0) >= header.sequence


def with_report(record: PeerRecord, location: str, time: int, progress: Mapping[SpaceId, Progress]) -> PeerRecord:
    """Return a copy of a machine's record, updated with the progress that it reported in a mailbox."""
    report_is_newer = time > record.last_exchange
    merged = dict(record.progress)
    for space, reported in progress.items():
        known = merged.get(space, reported)
        reach = dict(sorted([*known.reach.items(), *reported.reach.items()]))  # keeps each author's highest
        merged[space] = Progress(reach, reported.owed if report_is_newer else known.owed)
    updated = structs.replace(record, progress=merged)
    if report_is_newer:
        updated.via = MAILBOX + location
        updated.last_exchange = time
        if not record.needs_person:  # a machine that syncs by mailbox is expected to be out of reach
            updated.error = updated.hint = ""
    return updated


def count_refused(record: PeerRecord, reason: str, count: int) -> None:
    """Count entries or frames that were set aside. Beyond MAX_REASONS, new reasons are counted together."""
    if reason not in record.refused and len(record.refused) >= MAX_REASONS:
        reason = "Other damage."
    record.refused[reason] = record.refused.get(reason, 0) + count


def members(replica: Replica) -> set[DeviceId]:
    """Return every key that may link. That includes this machine's own, which a copy of it also holds."""
    return {device for space, roster in replica.rosters.items() if space != LOCAL for device in roster.members}


def other_machines(replica: Replica) -> set[DeviceId]:
    """Return the other members, without old keys that have been replaced by new ones."""
    return members(replica) - {replica.me} - set(Machines.of(replica).predecessors.values())


def has_space_in_common(replica: Replica, device: DeviceId) -> bool:
    """Return whether this machine and another are both current members of some space.

    The members of a space that this machine has left may still link, but only to learn that it has left.
    """
    return not set(replica.shared_with(device)).isdisjoint(replica.shared_with(replica.me))


def peer_states(
    replica: Replica, records: Mapping[DeviceId, PeerRecord], linked: Container[DeviceId]
) -> list[PeerState]:
    """Return the state of each machine that shares a space with this one or is linked, sorted by name."""
    states = []
    sharing = {device for device in other_machines(replica) if has_space_in_common(replica, device)}
    for device in sharing | {device for device in records if device in linked}:
        record = records.get(device, PeerRecord())
        remaining = backlog(replica, device, record.progress)
        state = PeerState(
            device=device.hex(),
            name=Machines.of(replica).name(device),
            own=device in replica.personal.members,
            via=record.via,
            linked=device in linked,
            last_exchange=local_time(record.last_exchange) if record.last_exchange else None,
            sent=record.sent,
            received=record.received,
            to_send=remaining.to_send,
            to_receive=remaining.to_receive,
            error=record.error,
            hint=record.hint,
            needs_person=record.needs_person,
            refused=dict(record.refused),
        )
        states.append(state)
    return sorted(states, key=lambda state: (state.name, state.device))
