"""Assigning projects to spaces, and taking back what the rules no longer allow."""

import os
from typing import Annotated

from msgspec import Struct, structs

from crdt.clock import wall_ms
from crdt.entry import LOCAL, PERSONAL, SpaceId
from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from index.core.formatting import listing
from index.core.machines import Machines
from peer.capture.service import Capture
from peer.features.spaces.operations import SpaceList, space_list
from peer.memory import sharing
from peer.memory.placement.audience import is_shared
from peer.memory.placement.rules import Rule
from peer.memory.project_patterns import resolved_pattern
from peer.memory.sharing import Misplaced, Subject
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import View
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Yes, described, operation
from peer.sync.service import Network

Covered = Annotated[str, described("a project's path, remote or name, or a pattern such as 'github.com/acme/*'")]


class Assigned(Struct):
    projects: str
    space: str
    republished: int  # sessions, notes and messages
    elsewhere: int  # those that stay in the spaces to which they were first written
    made_local: int  # those that no other machine had yet
    readers: list[str]  # the other machines that get what is new
    is_member: bool = True  # this machine is in the space


class Withdrawn(Struct):
    dry_run: bool
    subjects: int  # sessions, notes and messages
    lines: list[str]  # for each space, who holds what
    out_of_reach: list[str]  # the spaces that this machine has left
    untold: list[str]


def _rule_for(call: Call, view: View, covered: str, space: SpaceId) -> Rule:
    is_path = covered.startswith(("/", "~", "./", "../", "$"))
    is_folder = "\0" not in covered and bool(call.cwd or is_path) and call.path(covered).is_dir()
    if not is_folder and (set(covered) & set("*?[") or covered.startswith("$")):
        return Rule(space, wall_ms(), pattern=resolved_pattern(covered, call.cwd).rstrip("/"))
    if is_path and not is_folder:
        folder = os.path.normpath(call.path(covered))
        if any(folder in evidence.folders for project in view.projects.all for evidence in project.evidence):
            place = view.place_named(folder)
            if not (place.remote or place.root_commit):
                return _folder_rule(view, space, place.root or folder)
        covered = folder
    place = view.place_named(covered)
    rule = _folder_rule(view, space, place.main_root or place.root)
    return structs.replace(rule, remote=place.remote, root_commit=place.root_commit)


async def _rule_for_held_back(call: Call, view: View, folder: str, space: SpaceId) -> Rule | None:
    """Return the rule for a folder that `peer doctor` lists as unknown. No session need have begun there."""
    if not folder.startswith("/") or any(folder in project.folders for project in view.projects.all):
        return None
    subjects = sharing.own_subjects(view)
    spaces = call.machine.service(Spaces)
    held_back = await spaces.planning(lambda policy, store: sharing.held_in_doubt(policy, store, subjects))
    return _folder_rule(view, space, folder) if folder in held_back and not call.path(folder).exists() else None


def _folder_rule(view: View, space: SpaceId, folder: str) -> Rule:
    device = view.machines.me
    if not folder.startswith("/") and ":" in folder:  # a plain folder on another machine
        key, _, folder = folder.partition(":")
        device = bytes.fromhex(key)
    return Rule(space, wall_ms(), folder=folder, device=device)


def members_of(machines: Machines, spaces: list[SpaceId]) -> list[str]:
    """Name the other machines that are in any of some spaces."""
    keys = {
        key
        for space in spaces
        if space != LOCAL and space in machines.rosters
        for key in machines.rosters[space].members
    }
    return sorted({machines.name(key) for key in keys - machines.keys_of(machines.me)})


def former_members(machines: Machines, space: SpaceId) -> list[str]:
    """Name the machines that left a space or were revoked. Nothing is known of what they had received by then."""
    if not (roster := machines.rosters.get(space)):
        return []
    former = [key for key in roster.authors if machines.keys_of(key).isdisjoint({*roster.members, machines.me})]
    return sorted(set(map(machines.name, former)))


@operation("space assign", Group.PRIVACY, Access.ADMIN)
async def assign(
    call: Call,
    project: Covered,
    name: Annotated[str, described("a space, `personal` (all your machines) or `local` (never sent)")],
    *,
    history: Annotated[bool, described("also publish its earlier sessions and notes there")] = False,
    only: Annotated[bool, described("keep it from those of your own machines that are not in the space")] = False,
    yes: Yes = False,
) -> Assigned:
    """Send a project's new memory to a space, or keep it on the machine that made it.

    The rule also holds for sessions that are running, and for later edits of its notes.
    """
    machine = call.machine
    spaces = machine.service(Spaces)
    space = spaces.named(name, or_in_rules=True)
    if history and space == LOCAL:
        hint = "Assign it without --history. Then `peer space withdraw` erases what other machines hold of it."
        raise PeerError("--history publishes, and nothing is published to local.", hint=hint)
    if only and not is_shared(space):
        raise BadArguments("--only is for a shared space.")
    if space != LOCAL:  # what is on disk already is history, and must not pass for new
        await machine.service(Capture).catch_up(call.progress, call.environment)
    view = await UnrestrictedMemory(call).caught_up()
    rule = await _rule_for_held_back(call, view, project, space) or _rule_for(call, view, project, space)
    if is_shared(space):
        rule = structs.replace(rule, own_machines=not only, space_name=spaces.name_of(space))
    is_member = view.machines.is_in(space)
    readers = members_of(view.machines, rule.audience.spaces)
    covered = sharing.covered_by(view, spaces.policy().with_rule(rule), rule)
    earlier = await _unpublished(call, rule, covered)
    if is_shared(space) and ((history and earlier) or (call.interactive and readers)):
        await call.confirm(_question(rule, name, view.machines, covered, earlier if history else []), yes=yes)
    await spaces.write_rules({rule.key: rule})

    result = Assigned(rule.label, name, republished=0, elsewhere=len(earlier), made_local=0, readers=readers)
    result.is_member = is_member
    if history:
        call.progress("Publishing", 0, 0)
        # What was made from a session may go only where that session is, so sessions are committed first.
        sessions = [subject for subject in covered if subject.source.kind == CHUNK]
        others = [subject for subject in covered if subject.source.kind != CHUNK]
        for wider in _spaces_to_publish_to(rule, view.machines):
            published: list[Subject] = []
            for some in sessions, others:
                await sharing.commit_planned(machine, sharing.publishing(some, wider, published))
            result.republished = len(published)
        result.elsewhere = 0
    if rule.restricts:
        result.made_local, sent = await _withdraw_unsent(call)
        if space == LOCAL:
            result.elsewhere = len({subject.source.subject for subject in covered} & sent)
    await UnrestrictedMemory(call).caught_up()
    return result


async def _unpublished(call: Call, rule: Rule, covered: list[Subject]) -> list[Subject]:
    """Return the earlier sessions and notes that --history would copy into a rule's space."""
    unpublished: list[Subject] = []
    spaces = call.machine.service(Spaces)
    policy = spaces.policy().with_rule(rule)
    if wider := _spaces_to_publish_to(rule, policy.machines):
        await sharing.dry_run(call.machine, sharing.publishing(covered, wider[-1], unpublished), policy)
        # These can go only once their sessions have, so the dry run has passed them over.
        listed = {subject.source.subject for subject in unpublished}
        rest = [subject for subject in covered if subject.source.subject not in listed]
        unpublished += await spaces.planning(lambda _, store: sharing.made_from(store, rest, unpublished))
    return unpublished


def _spaces_to_publish_to(rule: Rule, machines: Machines) -> list[SpaceId]:
    return [space for space in rule.audience.spaces if space != LOCAL and machines.is_in(space)]


def _question(rule: Rule, name: str, machines: Machines, covered: list[Subject], earlier: list[Subject]) -> str:
    members = listing(members_of(machines, [rule.space]), limit=50) or "nobody else yet"
    if not machines.is_in(rule.space):
        members = "machines that this one does not know"
    lines = [f"In {name}: {members}. They will receive, and can keep:"]
    lines += sharing.listed(sharing.tallies(earlier))
    projects = listing(sorted(sharing.tallies(covered)), limit=50)
    if not rule.pattern:
        lines.append(f"  all that is recorded from now on in {rule.label}")
    else:
        lines.append(f"  all that is recorded from now on in {rule.pattern}, which now matches {projects or 'nothing'}")
    return "\n".join([*lines, "Share that?"])


async def _withdraw_unsent(call: Call) -> tuple[int, set[bytes]]:
    """Make local what the rules keep here and no other machine has. Return how many, and the subjects already sent."""
    machine = call.machine
    subjects = sharing.own_subjects(await UnrestrictedMemory(call).caught_up())
    everything = Misplaced()
    await sharing.dry_run(machine, sharing.withdrawing(subjects, everything, also_in_doubt=True))
    machines = Machines.of(machine.replica)
    untold = machine.service(Network).not_told([entry] for entry in everything.entries)
    unsent = {
        entry.hash
        for entry, lacking in zip(everything.entries, untold, strict=True)
        if set(lacking) >= set(members_of(machines, [entry.header.space]))
        and not former_members(machines, entry.header.space)
    }
    taken = Misplaced()
    await sharing.commit_planned(
        machine, sharing.withdrawing(everything.subjects, taken, lambda entry: entry.hash in unsent, also_in_doubt=True)
    )
    sent = {entry.header.subject for entry in everything.entries if entry.hash not in unsent}
    return len(taken.subjects), sent


@operation("space unassign", Group.PRIVACY, Access.ADMIN)
async def unassign(call: Call, project: Covered) -> SpaceList:
    """Remove a rule that `peer space assign` made."""
    spaces = call.machine.service(Spaces)
    rules = spaces.rules()
    view = await UnrestrictedMemory(call).view()
    my_keys = view.machines.keys_of(view.machines.me)
    # One folder's path may name different projects on different machines. This machine's is meant first.
    labelled = [key for key, rule in rules.items() if project == rule.label]
    keys = [key for key in labelled if rules[key].device in my_keys] or labelled
    if len(keys) > 1:
        names = ", ".join(view.machines.name(rules[key].device) for key in keys)
        raise PeerError(f"{len(keys)} rules name {project}, on {names}.", hint="Remove each on its own machine.")
    key = keys[0] if keys else _rule_for(call, view, project, PERSONAL).key
    if key not in rules:
        raise PeerError(f"No rule names {project}.", hint="`peer space` lists the rules.")
    # What is on disk already was said under the rule.
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    await spaces.write_rules({key: None})
    return space_list(call, f"Removed the rule for {project}.")


@operation("space withdraw", Group.PRIVACY, Access.ADMIN)
async def withdraw(
    call: Call,
    project: Annotated[str | None, described("only this project's; by default, everything")] = None,
    *,
    dry_run: Annotated[bool, described("only show what would go")] = False,
    yes: Yes = False,
) -> Withdrawn:
    """Erase from other machines what this one sent and today's rules would not send. It stays on this machine."""
    machine = call.machine
    view = await UnrestrictedMemory(call).caught_up()
    subjects = sharing.own_subjects(view)
    if project:
        places = {place for named in view.projects_named(project) for place in named.places}
        subjects = [subject for subject in subjects if subject.source.place in places]
    misplaced = Misplaced()
    call.progress("Checking", 0, 0)
    await sharing.dry_run(machine, sharing.withdrawing(subjects, misplaced))
    lines = described_misplaced(call, misplaced)
    left = sorted(map(machine.service(Spaces).name_of, misplaced.out_of_reach))
    result = Withdrawn(dry_run, len(misplaced.subjects), lines, left, untold=[])
    if (misplaced.entries or misplaced.relayed) and not dry_run:
        await call.confirm("\n".join([*lines, "Erase that there? This machine keeps all of it."]), yes=yes)
        written = await sharing.commit_planned(machine, sharing.withdrawing(misplaced.subjects, Misplaced()))
        result.untold = await machine.service(Network).tell(written)
        await UnrestrictedMemory(call).caught_up()
    return result


def described_misplaced(call: Call, misplaced: Misplaced) -> list[str]:
    machines = Machines.of(call.machine.replica)
    lines = []
    for space, subjects in misplaced.by_space.items():
        members = listing(members_of(machines, [space])) or "no other member"
        lines.append(f"In {call.machine.service(Spaces).name_of(space)} ({members}), wholly or in part:")
        lines += sharing.listed(sharing.tallies(subjects))
        if former := former_members(machines, space):
            lines.append(f"  This cannot reach {listing(former)}: a machine that left or was revoked keeps its copy.")
    return lines
