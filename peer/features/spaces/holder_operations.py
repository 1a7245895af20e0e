"""Answering "who holds this?" for a project, a session or a note."""

from typing import Annotated, Literal

from msgspec import Struct

from crdt.entry import LOCAL, PERSONAL, Entry, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.sessions import Place
from index.core.formatting import listing
from index.core.ids import printed_id
from index.core.machines import Machines
from index.core.scope import Scope
from peer.memory.placement.audience import OWN_MACHINES
from peer.memory.placement.policy import Policy
from peer.memory.queries.holdings import Holding, holdings_of, requested_spaces
from peer.memory.spaces import Spaces
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, described, operation
from peer.sync.service import Network

State = Literal["holds", "not synced yet", "held before it left"]


class Holder(Struct):
    device: str
    name: str
    state: State
    subjects: int  # sessions, notes and messages
    partial: int  # how many of those are sessions of which it has only some turns
    why: list[str]


class Holders(Struct):
    target: str
    subjects: int
    rule: str  # what decides where its new memory goes
    holders: list[Holder]
    unseen: list[str]  # spaces that may hold it too, whose members this machine does not know


@operation("space who", Group.PRIVACY, Access.READ)
async def who(
    call: Call, target: Annotated[str, described("a project, or the id of a session or note")] = "."
) -> Holders:
    """Say which machines hold a project, a session or a note, and why."""
    spaces = call.machine.service(Spaces)
    policy = spaces.policy()

    def look(view: View) -> tuple[str, str, list[Holding], set[SpaceId]]:
        try:
            projects = view.projects_named(target)
            label = listing([project.label for project in projects]) or target
            subjects = {source.subject for source in view.sources(Scope(projects))}
        except PeerError as no_project:
            try:
                source = view.resolve(target)
            except PeerError:
                raise no_project from None
            projects = list(filter(None, [view.projects.at(source.place)]))
            label = f"{source.kind} {printed_id(source.subject)}"
            subjects = {source.subject}
        place = view.projects.place(projects[0]) if projects else view.place_named(target if not subjects else None)
        shared = requested_spaces(view, subjects).union(policy.audience(place).spaces)
        return label, _what_decides(spaces, place), holdings_of(view, subjects), shared

    label, rule, holdings, shared = await Memory(call).read(look)
    machines = policy.machines
    devices = {machines.latest_key(machines.keys_of(key)) or key for key in _ever_members(policy, holdings)}
    current = {key for key in devices if not any(key != other and key in machines.keys_of(other) for other in devices)}
    holders = [holder for key in current if (holder := _holder(call, machines, key, holdings))]
    holders.sort(key=lambda holder: (holder.device != machines.me.hex(), holder.state, holder.name))
    unseen = sorted(spaces.name_of(space) for space in shared if space not in machines.rosters)
    return Holders(label, len({holding.subject for holding in holdings}), rule, holders, unseen)


def _what_decides(spaces: Spaces, place: Place) -> str:
    policy = spaces.policy()
    rule = policy.rule_for(place)
    audience = policy.audience(place)
    if audience.in_doubt:
        return "Peer cannot tell whether a rule applies to its folder, so it stays on this machine"
    if rule and rule.audience == audience:
        return f"the rule for {rule.label} sends it to {spaces.name_of(rule.space)}"
    if rule or audience != OWN_MACHINES:
        return f"the rule for its earlier folder or remote sends it to {spaces.name_of(audience.widest)}"
    return "no rule names it, so it goes to personal"


def _ever_members(policy: Policy, holdings: list[Holding]) -> set[DeviceId]:
    rosters = policy.machines.rosters
    spaces = {holding.space for holding in holdings}
    return {key for space in spaces - {LOCAL} for key in rosters[space].authors} | (
        {policy.machines.me} if spaces else set()
    )


def _holder(call: Call, machines: Machines, device: DeviceId, holdings: list[Holding]) -> Holder | None:
    is_me = device == machines.me
    held = [holding for holding in holdings if _may_hold(machines, device, holding)]
    if not held:
        return None
    spaces = sorted({holding.space for holding in held}, key=len)
    subjects = {holding.subject for holding in held}
    counted = {holding.subject for holding in held if not holding.is_withdrawn}
    partial = sum(_events(held, subject) < _events(holdings, subject) for subject in counted if not is_me)
    state = "holds" if is_me else _state(call, machines, device, [holding.latest for holding in held])
    why = [_why(call, machines, device, space) for space in spaces]
    return Holder(device.hex(), machines.name(device), state, len(subjects), partial, why)


def _may_hold(machines: Machines, device: DeviceId, holding: Holding) -> bool:
    if device == machines.me:
        return not holding.is_withdrawn
    if holding.space == LOCAL:
        return False
    roster = machines.rosters[holding.space]
    keys = machines.keys_of(device)
    return not keys.isdisjoint(roster.authors) and (not holding.is_withdrawn or keys.isdisjoint(roster.members))


def _events(holdings: list[Holding], subject: bytes) -> int:
    return len({event for holding in holdings if holding.subject == subject for event in holding.events})


def _state(call: Call, machines: Machines, device: DeviceId, entries: list[Entry]) -> State:
    if not any(device in machines.rosters[entry.header.space].members for entry in entries):
        return "held before it left"
    (lacking,) = call.machine.service(Network).not_told([entries])
    return "not synced yet" if machines.name(device) in lacking else "holds"


def _why(call: Call, machines: Machines, device: DeviceId, space: SpaceId) -> str:
    if space == LOCAL:
        return "it recorded what is local"
    is_member = device in machines.rosters[space].members
    if space == PERSONAL:
        return "one of your machines" if is_member else "was one of your machines"
    return f"{'a' if is_member else 'a former'} member of {call.machine.service(Spaces).name_of(space)}"
