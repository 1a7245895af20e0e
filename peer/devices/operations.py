"""The machines that share this memory: listing, naming, putting one out, and leaving."""

from typing import Annotated

from msgspec import Struct, structs

from crdt import membership
from crdt.entry import LOCAL, PERSONAL, Draft
from crdt.errors import PeerError
from crdt.log import statement_draft
from crdt.roster import MAX_NAME
from peer.api.call import Call
from peer.api.operation import Access, Group, Yes, described, operation
from peer.api.untrusted import inert
from peer.devices.names import member_named, names_of, printed_key
from peer.net.service import Network
from peer.spaces.policy import keys_of_machine
from peer.spaces.service import Spaces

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


class Revoked(Struct):
    device: str
    name: str
    spaces: list[str]
    still_in: list[str]  # the spaces from which only an admin can remove it
    untold: list[str]


class Left(Struct):
    device: str
    left: list[str]


def checked_name(name: str) -> str:
    if name != " ".join(inert(name).split()):
        raise PeerError("A name is one line of plain text, with no space at either end.")
    return name


@operation("devices", Group.MACHINES, Access.READ)
async def devices(call: Call) -> Devices:
    """List your machines, and the other members of your spaces."""
    replica, spaces = call.machine.replica, call.machine.service(Spaces)
    rosters = replica.rosters.values()
    found = [
        Device(
            device=key.hex(),
            name=name,
            this=key == replica.me,
            own=key in replica.personal.authors,
            revoked=not replica.shared_with(key),
            spaces=[spaces.name_of(space) for space in replica.shared_with(key)],
            succeeded_by=sorted({printed_key(heir) for one in rosters for heir in one.successors(key) - {key}}),
        )
        for key, name in names_of(replica).items()
    ]
    return Devices(sorted(found, key=lambda one: (not one.this, one.revoked, not one.own, one.name, one.device)))


@operation("devices rename", Group.MACHINES, Access.ADMIN)
async def rename(call: Call, name: Name) -> Devices:
    """Rename this machine, everywhere."""
    log = call.machine.log
    card = structs.replace(log.personal.cards[log.me], name=checked_name(name))
    await log.append([statement_draft(card, space) for space in {PERSONAL, *log.shared_with(log.me)}])
    return await devices(call)


@operation("revoke", Group.MACHINES, Access.ADMIN)
async def revoke(
    call: Call,
    device: DeviceName,
    *,
    space: Annotated[str | None, described("remove it from this space alone")] = None,
    yes: Yes = False,
) -> Revoked:
    """Put a lost or retired machine out. It gets nothing new, and keeps what it already holds."""
    log, spaces = call.machine.log, call.machine.service(Spaces)
    key = member_named(log, device)
    name, joined = names_of(log)[key], log.shared_with(key)
    if key == log.me:
        raise PeerError("A machine cannot revoke itself.", hint="Run `peer leave`, or `peer space leave NAME`.")
    asked = [one for one in joined if not space or one == spaces.named(space)]
    allowed = [one for one in asked if one != LOCAL and log.rosters[one].may_erase(log.me, key)]
    if not allowed:
        cause = "Only an admin of a space can remove its members." if asked else f"{name} is not in {space}."
        raise PeerError(cause, hint="See `peer space`.")
    listed = ", ".join(map(spaces.name_of, allowed))
    question = f"Revoke {name} ({printed_key(key)}) from {listed}? What it already holds cannot be taken back."
    await call.confirm(question, yes=yes)
    if log.me in keys_of_machine(log, key):
        await log.succeed()  # it is a copy of this machine, and holds the present key too

    def plan() -> list[Draft]:
        return [draft for one in allowed for draft in membership.revocations(log, key, one)]

    written = await log.append_planned(plan)
    return Revoked(
        device=key.hex(),
        name=name,
        spaces=[spaces.name_of(one) for one in allowed],
        still_in=[spaces.name_of(one) for one in asked if one not in allowed],
        untold=await call.machine.service(Network).tell(written),
    )


@operation("leave", Group.MACHINES, Access.ADMIN)
async def leave(call: Call, *, yes: Yes = False) -> Left:
    """Part from your other machines. This one keeps its memory under a new key, and can pair afresh."""
    log = call.machine.log
    names = names_of(log)
    others = sorted(names[key] for key in log.personal.members - keys_of_machine(log, log.me))
    question = f"Take a new key and stop syncing with {', '.join(others) or 'any other machine'}?"
    if rescued := len(log.store.quarantined_subjects()):
        question += f" The {rescued:,} sessions that another machine erased in bulk will come back."
    await call.confirm(question, yes=yes)
    await membership.leave(log)
    return Left(log.me.hex(), others)
