"""Carrying one's own forgetting into every space, and finding the machines that it will never reach."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import structs

from crdt.entry import LOCAL, Draft, Header, SpaceId
from crdt.erasure import PERMANENT
from crdt.forgetting import own_tombstones, tombstone_in
from crdt.keys import DeviceId
from crdt.membership import AfterRevocation
from crdt.replica import Replica
from crdt.roster import Adoption, Revocation
from crdt.schema import ERASED
from index.core.machines import Machines

Cause = Literal["left", "parted"]  # this machine has left the space, or the other machine is no longer in it


class OutOfReach(NamedTuple):
    """A machine that may hold a copy, and that no tombstone will reach."""

    device: DeviceId
    space: SpaceId
    cause: Cause


def repeated_tombstones(replica: Replica) -> list[Draft]:
    """Return the tombstones that carry one's own forgetting into the spaces in which this device can still erase.

    The device that was told may not be in those spaces, and never sees another's local one.
    """
    after_revocation = AfterRevocation(replica.store, replica.rosters)
    drafts = []
    for subject in replica.store.partly_forgotten():
        valid = [(entry, note) for entry, note in own_tombstones(replica, subject) if entry not in after_revocation]
        if not valid:
            continue
        latest, note = max(valid, key=lambda pair: pair[0].header.generation)
        generation = latest.header.generation
        remaining = (row.entry.header for row in replica.store.entry_rows_of(subject) if row.state != ERASED)
        spaces = {
            header.space
            for header in remaining
            if header.kind not in PERMANENT and header.generation <= generation and replica.may_erase(header)
        }
        repeated = structs.replace(note, repeated=True)
        drafts += [tombstone_in(space, subject, repeated, generation) for space in sorted(spaces)]
    return drafts


class Reach:
    """Tells which machines are out of reach, as the rosters stand when it is made."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._parted = {space: _parted_from(replica, space) for space in replica.rosters if space != LOCAL}

    def out_of_reach(self, subjects: Iterable[bytes]) -> list[OutOfReach]:
        """Return the machines that may have received any of these subjects, and that will not be told to erase it."""
        machines = set()
        for subject in subjects:
            for row in self._replica.store.entry_rows_of(subject):
                header = row.entry.header
                if header.kind not in PERMANENT and header.space in self._parted:
                    machines.update(self._holders_out_of_reach(header))
        return sorted(machines)

    def _holders_out_of_reach(self, header: Header) -> list[OutOfReach]:
        replica = self._replica
        space = header.space
        roster = replica.rosters[space]
        own_members = replica.personal.members
        parted = self._parted[space]
        holders = [
            OutOfReach(device, space, "parted")
            for device, clock in parted.items()
            if header.clock < clock and device not in own_members  # those are told in the personal space
        ]
        was_sent = replica.me not in roster.members and header.clock < parted.get(replica.me, 0)
        if was_sent and not any(roster.may_erase(device, header.author) for device in own_members & roster.members):
            holders += [OutOfReach(device, space, "left") for device in roster.members - own_members]
        return holders


def _parted_from(replica: Replica, space: SpaceId) -> dict[DeviceId, int]:
    """Return the clock at which each former member left a space. A key that its machine has replaced is none."""
    roster = replica.rosters[space]
    earlier_keys = Machines.of(replica).keys_of(replica.me) - {replica.me}
    parted: dict[DeviceId, int] = {}
    for entry, statement in replica.store.statements(space):
        devices = []
        if isinstance(statement, Revocation):
            devices = [statement.device]
        elif isinstance(statement, Adoption):
            devices = [head.author for head in statement.heads]
        for device in devices:
            if device not in earlier_keys and roster.members.isdisjoint(roster.successors(device)):
                parted[device] = max(entry.header.clock, parted.get(device, 0))
    return parted
