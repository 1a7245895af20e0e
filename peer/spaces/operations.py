"""Spaces: who shares what."""

from functools import partial
from typing import Annotated

from msgspec import Struct

from crdt import membership
from crdt.entry import LOCAL, PERSONAL, SpaceId
from crdt.errors import PeerError
from crdt.log import statement_draft, wall_ms
from crdt.roster import MAX_NAME, Admission
from index.reader import Index
from peer.api.call import Call
from peer.api.operation import Access, Group, Yes, described, operation
from peer.assets.service import Assets
from peer.devices.names import member_named, names_of, printed_key
from peer.devices.operations import DeviceName, checked_name
from peer.indexing.service import Indexing
from peer.recall.scopes import place_named
from peer.spaces.policy import keys_of_machine
from peer.spaces.rules import Rule
from peer.spaces.service import BUILT_IN, Spaces

SpaceName = Annotated[str, described("a space's name or id")]
Covered = Annotated[str, described("a project's path, remote or name, or a pattern such as 'github.com/acme/*'")]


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


class SpaceList(Struct):
    spaces: list[Space]
    notice: str = ""


class Assigned(Struct):
    projects: str
    space: str
    republished: int  # sessions, notes and messages
    elsewhere: int  # those that stay in the spaces to which they were first written


def _listed(call: Call, notice: str = "") -> SpaceList:
    replica, service = call.machine.replica, call.machine.service(Spaces)
    names, rules = names_of(replica), service.rules().values()
    found = []
    for space in sorted({*replica.rosters, *(rule.space for rule in rules)}, key=lambda one: (len(one), one)):
        roster = replica.rosters.get(space)
        keys = {replica.me} if space == LOCAL else roster.members if roster else set()
        members = [Member(key.hex(), names[key], bool(roster and key in roster.admins)) for key in keys]
        found.append(
            Space(
                id=service.name_of(space) if space in BUILT_IN.values() else space.hex(),
                name=service.name_of(space),
                joined=replica.me in keys,
                members=sorted(members, key=lambda member: (member.name, member.device)),
                projects=sorted(rule.label for rule in rules if rule.space == space),
            )
        )
    return SpaceList(found, notice)


def _shared(call: Call, name: str) -> SpaceId:
    if (space := call.machine.service(Spaces).named(name)) in BUILT_IN.values():
        raise PeerError(f"The {name} space is built in.", hint="Machines join with `peer pair` and `peer leave`.")
    return space


@operation("space", Group.PRIVACY, Access.READ)
async def space(call: Call) -> SpaceList:
    """List the spaces, which decide which machines receive which projects."""
    return _listed(call)


operation("space list", Group.HIDDEN, Access.READ)(space)


@operation("space create", Group.PRIVACY, Access.ADMIN)
async def create(
    call: Call, name: Annotated[str, described("its name", min_length=1, max_length=MAX_NAME)]
) -> SpaceList:
    """Start a space, with this machine as its only member and admin."""
    log = call.machine.log
    if checked_name(name).casefold() in {one.name.casefold() for one in _listed(call).spaces if one.joined}:
        raise PeerError(f"There is already a space called {name}.")
    await log.append(membership.founding(log, name)[1])
    steps = f"`peer space assign PROJECT {name}`, and members with `peer space invite` or `peer pair --space {name}`"
    return _listed(call, f"Created {name}. Add projects with {steps}.")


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
    log, space = call.machine.log, _shared(call, name)
    key, roster = member_named(log, device), log.rosters[space]
    if log.me not in roster.admins:
        raise PeerError(f"Only an admin of {name} can invite to it.", hint="`peer space` lists the admins.")
    if key in roster.revoked:
        raise PeerError(f"{device} has left {name} or was revoked.", hint="It needs a new key: run `peer leave` there.")
    admin = admin or key in log.personal.members
    if key not in (roster.admins if admin else roster.members):
        if key not in log.personal.members:
            await call.confirm(f"Let {names_of(log)[key]} ({printed_key(key)}) read all that is in {name}?", yes=yes)
        await log.append([statement_draft(Admission(key, admin), space)])
    return _listed(call, f"{names_of(log)[key]} is in {name}.")


@operation("space leave", Group.PRIVACY, Access.ADMIN)
async def leave(call: Call, name: SpaceName, *, yes: Yes = False) -> SpaceList:
    """Take this machine out of a space. It keeps what it holds, and its projects there become local."""
    log, space = call.machine.log, _shared(call, name)
    roster, mine = log.rosters[space], keys_of_machine(log, log.me)
    last = " It is the last admin, so nobody could be invited again." * (roster.admins <= mine < roster.members | mine)
    await call.confirm(f"Take this machine out of {name}?{last}", yes=yes)
    await log.append_planned(lambda: membership.revocations(log, log.me, space))
    return _listed(call, f"Left {name}.")


def _rule(call: Call, index: Index, covered: str, space: SpaceId) -> Rule:
    if set(covered) & set("*?["):
        return Rule(space, wall_ms(), pattern=covered.rstrip("/"))
    place, device = place_named(call, index, covered), call.machine.replica.me
    folder = place.main_root or place.root
    if not folder.startswith("/") and ":" in folder:  # a plain folder on another machine
        key, _, folder = folder.partition(":")
        device = bytes.fromhex(key)
    return Rule(space, wall_ms(), remote=place.remote, root_commit=place.root_commit, folder=folder, device=device)


@operation("space assign", Group.PRIVACY, Access.ADMIN)
async def assign(
    call: Call,
    project: Covered,
    name: Annotated[str, described("a space, `personal` (all your machines) or `local` (never sent)")],
    *,
    history: Annotated[bool, described("also publish its earlier sessions and notes there")] = False,
    yes: Yes = False,
) -> Assigned:
    """Send a project's new memory to a space, or keep it on the machine that made it."""
    from peer.spaces.history import earlier_memory, republished

    machine, space = call.machine, call.machine.service(Spaces).named(name)
    if history and space == LOCAL:
        raise PeerError("What was sent cannot be made local.", hint="Erase it everywhere with `peer forget --project`.")
    index = await machine.service(Indexing).caught_up()
    rule = _rule(call, index, project, space)
    earlier = earlier_memory(machine, index, rule)
    if history and earlier and space != PERSONAL:
        await call.confirm(f"Give every member of {name} {len(earlier):,} earlier sessions and notes?", yes=yes)
    await machine.service(Spaces).write_rules({rule.key: rule})
    for done, subject in enumerate(earlier if history else ()):
        call.progress("Publishing", done, len(earlier))
        await machine.log.append_planned(partial(republished, machine.log, subject, space))
        await machine.service(Assets).republish(subject, space, call.progress)
    return Assigned(rule.label, name, len(earlier) * history, len(earlier) * (not history))


@operation("space unassign", Group.PRIVACY, Access.ADMIN)
async def unassign(call: Call, project: Covered) -> SpaceList:
    """Remove a rule that `peer space assign` made."""
    rules = call.machine.service(Spaces).rules()
    keys = [key for key, rule in rules.items() if project == rule.label]
    keys = keys or [_rule(call, await call.machine.service(Indexing).index(), project, PERSONAL).key]
    if not set(keys) <= rules.keys():
        raise PeerError(f"No rule names {project}.", hint="`peer space` lists the rules.")
    await call.machine.service(Spaces).write_rules(dict.fromkeys(keys))
    return _listed(call, f"Removed the rule for {project}.")
