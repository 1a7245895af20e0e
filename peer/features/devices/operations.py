"""The commands `peer devices`, `peer revoke` and `peer leave`."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Struct

from crdt import membership
from crdt.entry import Draft
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.quarantine import count_without_attached
from crdt.roster import MAX_NAME
from index.core.ids import printed_id
from index.core.machines import Machines
from peer.features.devices.revoking import RevocationPlan, plan_revocation
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Yes, described, operation
from peer.runtime.untrusted import inert
from peer.sync.service import Network

Name = Annotated[str, described("the new name", min_length=1, max_length=MAX_NAME)]
DeviceName = Annotated[str, described("a machine's name or id")]


class Device(Struct):
    device: str
    name: str
    this: bool
    own: bool  # one of this person's machines, rather than a teammate's
    revoked: bool
    spaces: list[str]
    succeeded_by: list[str]  # its later keys, after a restore or a clone


class Devices(Struct):
    devices: list[Device]


class AdmittedMachine(Struct):
    """A machine that a revoked one let in, and that is still a member."""

    device: str
    name: str
    spaces: list[str]


class Revoked(Struct):
    device: str
    name: str
    spaces: list[str]
    still_in: list[str]  # the spaces from which only an admin can remove it
    untold: list[str]  # the machines that have not heard of it yet
    keys: list[str]  # every key that was put out
    admitted: list[AdmittedMachine]


class Left(Struct):
    device: str
    left: list[str]  # the machines with which it no longer syncs


def checked_name(name: str) -> str:
    """Return a machine's or a space's name, or refuse one that would not print as it was typed."""
    if name != " ".join(inert(name).split()):
        raise PeerError("A name is one line of plain text, with no space at either end.")
    return name


@operation("devices", Group.MACHINES, Access.READ)
async def devices(call: Call) -> Devices:
    """List your machines, and the other members of your spaces."""
    replica = UnrestrictedMemory(call).replica
    machines = Machines.of(replica)
    spaces = call.machine.service(Spaces)
    listed = [
        Device(
            device=key.hex(),
            name=name,
            this=key == replica.me,
            own=key in machines.own,
            revoked=not replica.shared_with(key),
            spaces=[spaces.name_of(space) for space in replica.shared_with(key)],
            succeeded_by=sorted(map(printed_id, machines.later_keys(key))),
        )
        for key, name in machines.names.items()
    ]
    listed.sort(key=lambda device: (not device.this, device.revoked, not device.own, device.name, device.device))
    return Devices(listed)


@operation("devices rename", Group.MACHINES, Access.ADMIN)
async def rename(call: Call, name: Name) -> Devices:
    """Rename this machine, everywhere."""
    log = UnrestrictedMemory(call).log
    await log.append(membership.renaming(log, checked_name(name)))
    return await devices(call)


@operation("revoke", Group.MACHINES, Access.ADMIN)
async def revoke(
    call: Call,
    device: DeviceName,
    *,
    space: Annotated[str | None, described("remove it from this space alone")] = None,
    yes: Yes = False,
) -> Revoked:
    """Remove a lost or retired machine, with all its keys. It gets nothing new, and keeps what it already holds."""
    log = UnrestrictedMemory(call).log
    spaces = call.machine.service(Spaces)
    only_space = spaces.named(space) if space else None
    plan = plan_revocation(Machines.of(log), device, only_space)
    name = Machines.of(log).name(plan.device)
    if not plan.keys:
        cause = "Only an admin of a space can remove its members." if plan.barred else f"{name} is not in {space}."
        raise PeerError(cause, hint="See `peer space`.")
    await call.confirm(_revoke_question(Machines.of(log), spaces, plan), yes=yes)

    # The machine may have taken another key, or let someone in, while the question was open.
    plan = plan_revocation(Machines.of(log), device, only_space)
    if log.me in plan.all_keys:
        await log.rotate_key()  # the machine is a copy of this one, and holds the present key too

    def drafts() -> list[Draft]:
        planned = []
        for space_id, keys in plan.keys.items():
            planned += membership.revocations_of(log, keys, space_id)
        return planned

    written = await log.append_planned(drafts)
    admitted = [
        AdmittedMachine(key.hex(), Machines.of(log).name(key), [spaces.name_of(space_id) for space_id in space_ids])
        for key, space_ids in plan.admitted.items()
    ]
    return Revoked(
        device=plan.device.hex(),
        name=name,
        spaces=[spaces.name_of(space_id) for space_id in plan.keys],
        still_in=[spaces.name_of(space_id) for space_id in plan.barred],
        untold=await call.machine.service(Network).tell(written),
        keys=sorted(key.hex() for key in plan.all_keys),
        admitted=sorted(admitted, key=lambda machine: (machine.name, machine.device)),
    )


def _revoke_question(machines: Machines, spaces: Spaces, plan: RevocationPlan) -> str:
    def listed(keys: Iterable[DeviceId]) -> str:
        return ", ".join(sorted(f"{machines.name(key)} ({printed_id(key)})" for key in keys))

    sentences = [f"Revoke {listed([plan.device])} from {', '.join(map(spaces.name_of, plan.keys))}?"]
    if other_keys := plan.all_keys - {plan.device, machines.me}:
        sentences.append(f"Its other keys and copies go with it: {listed(other_keys)}.")
    if plan.admitted:
        sentences.append(f"The machines that it let in will stay: {listed(plan.admitted)}.")
    return " ".join([*sentences, "What it already holds cannot be taken back."])


@operation("leave", Group.MACHINES, Access.ADMIN)
async def leave(call: Call, *, yes: Yes = False) -> Left:
    """Unpair from your other machines. This one keeps its memory under a new key, and can pair afresh."""
    log = UnrestrictedMemory(call).log
    machines = Machines.of(log)
    others = sorted(machines.name(key) for key in log.personal.members - machines.keys_of(log.me))
    question = f"Take a new key and stop syncing with {', '.join(others) or 'any other machine'}?"
    if rescued := count_without_attached(log.store.quarantined_subjects()):
        question += f" The {rescued:,} records that another machine erased in bulk will come back."
    await call.confirm(question, yes=yes)
    await membership.leave(log)
    return Left(log.me.hex(), others)
