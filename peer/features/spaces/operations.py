"""Making spaces, and letting machines into and out of them."""

from typing import Annotated

from msgspec import Struct

from crdt import membership
from crdt.entry import LOCAL, SpaceId
from crdt.errors import PeerError
from crdt.roster import MAX_NAME
from index.core.ids import printed_id
from index.core.machines import Machines
from peer.features.devices.operations import DeviceName, checked_name
from peer.memory.placement.audience import is_shared
from peer.memory.sharing import describe_sharing
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Yes, described, operation

SpaceName = Annotated[str, described("a space's name or id")]


class Member(Struct):
    device: str
    name: str
    admin: bool


class Space(Struct):
    id: str
    name: str
    joined: bool
    members: list[Member]
    projects: list[str]  # what the rules assign to it
    only: list[str]  # those of the projects that do not also go to one's own machines outside the space


class SpaceList(Struct):
    spaces: list[Space]
    notice: str = ""


def space_list(call: Call, notice: str = "") -> SpaceList:
    machines = Machines.of(call.machine.replica)
    service = call.machine.service(Spaces)
    rules = service.rules().values()
    spaces = []
    for space in sorted({*machines.rosters, *(rule.space for rule in rules)}, key=lambda space: (len(space), space)):
        roster = machines.rosters.get(space)
        keys = roster.members if roster and space != LOCAL else set()
        if space == LOCAL:
            keys = {machines.me}
        members = [Member(key.hex(), machines.name(key), bool(roster and key in roster.admins)) for key in keys]
        spaces.append(
            Space(
                id=space.hex() if is_shared(space) else service.name_of(space),
                name=service.name_of(space),
                joined=machines.me in keys,
                members=sorted(members, key=lambda member: (member.name, member.device)),
                projects=sorted(rule.label for rule in rules if rule.space == space),
                only=sorted(rule.label for rule in rules if rule.space == space != LOCAL and rule.restricts),
            )
        )
    return SpaceList(spaces, notice)


def _shared_space(call: Call, name: str) -> SpaceId:
    space = call.machine.service(Spaces).named(name)
    if not is_shared(space):
        raise PeerError(f"The {name} space is built in.", hint="Machines join with `peer pair` and `peer leave`.")
    return space


@operation("space", Group.PRIVACY, Access.READ)
async def space(call: Call) -> SpaceList:
    """List the spaces, which decide which machines receive which projects."""
    return space_list(call)


operation("space list", Group.HIDDEN, Access.READ)(space)


@operation("space create", Group.PRIVACY, Access.ADMIN)
async def create(
    call: Call, name: Annotated[str, described("its name", min_length=1, max_length=MAX_NAME)]
) -> SpaceList:
    """Start a space, with this machine as its only member and admin."""
    log = UnrestrictedMemory(call).log
    taken = {space.name.casefold() for space in space_list(call).spaces if space.joined}
    if checked_name(name).casefold() in taken:
        raise PeerError(f"There is already a space called {name}.")
    _, founding = membership.founding(log, name)
    await log.append(founding)
    steps = f"`peer space assign PROJECT {name}`, and members with `peer space invite` or `peer pair --space {name}`"
    return space_list(call, f"Created {name}. Add projects with {steps}.")


@operation("space invite", Group.PRIVACY, Access.ADMIN)
async def invite(
    call: Call,
    name: SpaceName,
    device: DeviceName,
    *,
    admin: Annotated[bool, described("let it admit, revoke and erase, as your own machines can")] = False,
    yes: Yes = False,
) -> SpaceList:
    """Admit a machine that this one knows. For a new one, use `peer pair --space NAME`."""
    log = UnrestrictedMemory(call).log
    space = _shared_space(call, name)
    machines = Machines.of(log)
    key = machines.member_named(device)
    roster = log.rosters[space]
    if log.me not in roster.admins:
        raise PeerError(f"Only an admin of {name} can invite to it.", hint="`peer space` lists the admins.")
    if key in roster.revoked:
        raise PeerError(f"{device} has left {name} or was revoked.", hint="It needs a new key: run `peer leave` there.")
    is_own = key in log.personal.members
    admin = admin or is_own
    if key not in (roster.admins if admin else roster.members):
        if not is_own:
            holds = [f"{name} holds:", *await describe_sharing(call, space)]
            question = f"Let {machines.name(key)} ({printed_id(key)}) read all that is in {name}?"
            await call.confirm("\n".join([*holds, question]), yes=yes)
        await log.append([membership.admission(key, space, admin=admin)])
    return space_list(call, f"{machines.name(key)} is in {name}.")


@operation("space leave", Group.PRIVACY, Access.ADMIN)
async def leave(call: Call, name: SpaceName, *, yes: Yes = False) -> SpaceList:
    """Take this machine out of a space. It keeps what it holds, and can no longer write or erase there."""
    log = UnrestrictedMemory(call).log
    space = _shared_space(call, name)
    roster = log.rosters[space]
    my_keys = Machines.of(log).keys_of(log.me)
    question = f"Take this machine out of {name}?"
    if roster.admins <= my_keys and roster.members - my_keys:
        question += " It is the last admin, so nobody could be invited again."
    await call.confirm(question, yes=yes)
    await log.append_planned(lambda: membership.revocations(log, log.me, space))
    return space_list(call, f"Left {name}.")
