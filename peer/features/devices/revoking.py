"""Deciding which keys go when a machine is revoked, and whom those keys let in."""

from dataclasses import dataclass

from crdt.entry import LOCAL, PERSONAL, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.roster import Roster, admitted_through
from index.core.machines import AlreadyRevoked, AmbiguousMachine, Machines


@dataclass(frozen=True)
class RevocationPlan:
    device: DeviceId  # the latest of the keys that were named
    keys: dict[SpaceId, set[DeviceId]]  # the members to put out of each space
    barred: list[SpaceId]  # the spaces that keep some key of the machine, because only an admin may remove it
    admitted: dict[DeviceId, list[SpaceId]]  # the machines that came in through those keys, and that stay

    @property
    def all_keys(self) -> set[DeviceId]:
        return {key for keys in self.keys.values() for key in keys}


def plan_revocation(machines: Machines, name: str, only_space: SpaceId | None) -> RevocationPlan:
    """Return what revoking the machine with this name or id would do, in one space or in all."""
    named = _named_keys(machines, name)
    keys = {}
    barred = []
    admitted: dict[DeviceId, list[SpaceId]] = {}
    for space, roster in sorted(machines.rosters.items()):
        if space == LOCAL or only_space not in (None, space):
            continue
        members = _keys_in(machines, roster, named)
        if not members:
            continue
        if not all(roster.may_erase(machines.me, key) for key in members):
            barred.append(space)
            continue
        keys[space] = members
        for key in _let_in(machines, space, members):
            admitted.setdefault(key, []).append(space)
    device = max(sorted(named), key=lambda key: len(machines.keys_of(key)))
    return RevocationPlan(device, keys, barred, admitted)


def _named_keys(machines: Machines, name: str) -> set[DeviceId]:
    """Return the keys that a name or id means. They must be those of one machine and its copies, and not this one's."""
    # A key that is out already still stands for its machine, since a copy of that may have stayed.
    named = machines.matching(name, machines.members) or machines.named(name)
    if not any(_keys_in(machines, roster, named) for roster in machines.rosters.values()):
        raise AlreadyRevoked(name)
    if machines.latest_key(named) == machines.me:
        raise PeerError("A machine cannot revoke itself.", hint="Run `peer leave`, or `peer space leave NAME`.")
    if machines.me in named or len({machines.first_key(key) for key in named}) > 1:
        raise AmbiguousMachine(name, named)
    return named


def _keys_in(machines: Machines, roster: Roster, named: set[DeviceId]) -> set[DeviceId]:
    """Return the members of a space that go with the named keys.

    Those are their later keys, and the earlier keys of all of these, which any of them still holds. A plain member
    cannot admit anyone, so every copy of its data folder goes too. An admin's copies count as machines that it let in.
    """
    following = {later for key in named for later in machines.later_keys(key)}
    for key in named:
        first = machines.first_key(key)
        with_copies = {first, *machines.later_keys(first)}
        if with_copies.isdisjoint(roster.ever_admins):
            following |= with_copies
    staying = machines.keys_of(machines.me) | _admitted_here(machines, roster)
    going = named | (following - staying)
    return {earlier for key in going for earlier in machines.keys_of(key)} & roster.members


def _admitted_here(machines: Machines, roster: Roster) -> set[DeviceId]:
    """Return the keys that this machine itself paired with or invited, which stay unless they are named."""
    admitted: set[DeviceId] = set()
    for admissions in roster.admissions, machines.rosters[PERSONAL].admissions:
        made_here = admissions.get(machines.me, {}).values()
        admitted |= {admission.device for admission in made_here if not admission.successor}
    return admitted


def _let_in(machines: Machines, space: SpaceId, keys: set[DeviceId]) -> set[DeviceId]:
    """Return the latest key of each other machine that stays in a space into which only these keys let it."""
    roster = machines.rosters[space]
    if keys.isdisjoint(roster.ever_admins):
        return set()
    dependents = admitted_through(roster, space, machines.me, keys) - machines.keys_of(machines.me)
    return {key for key in dependents if dependents.isdisjoint(machines.later_keys(key))}
