"""Sharing and withdrawing across the whole memory: what a rule would send, and what was sent against the rules."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import structs

from crdt.entry import LOCAL, PERSONAL, Draft, Entry, SpaceId
from crdt.items import read_item
from crdt.sessions import CHUNK
from crdt.store import Store
from index.core.bodies import records_of
from index.core.formatting import byte_size, counted
from index.core.ids import printed_id
from index.core.sources import SUBAGENT, Source
from peer.memory.placement.items import QUOTED_SESSION, latest_copy
from peer.memory.placement.policy import Policy
from peer.memory.placement.publishing import Publisher
from peer.memory.placement.rules import Rule
from peer.memory.placement.stored import own_chunks
from peer.memory.placement.withdrawal import Withdrawal, Withdrawer
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import View
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.steps import in_steps

MAX_LISTED = 20
NO_PROJECT = "(no project)"

Plan = Callable[[Policy, Store], Iterator[list[Draft]]]  # yields the drafts of one commit at a time


async def commit_planned(machine: Machine, plan: Plan) -> list[Entry]:
    """Plan off the event loop and commit, step by step. Return the last step's entries in each space."""
    spaces = machine.service(Spaces)
    latest: dict[SpaceId, Entry] = {}
    async with spaces.placing:
        with closing(Store.open(machine.log_path)) as store:
            async for steps in in_steps(plan(spaces.policy(), store)):
                entries = await machine.log.append([draft for drafts in steps for draft in drafts])
                latest |= {entry.header.space: entry for entry in entries}
    return list(latest.values())


class Subject(NamedTuple):
    """A session, item, broadcast or asset, with what planning needs to know of it from the index."""

    source: Source
    project: str  # its name for people
    subagents: list[bytes]

    @property
    def id(self) -> str:
        return printed_id(self.source.subject)


@dataclass
class Tally:
    """How much there is of one project."""

    sessions: int = 0
    others: int = 0  # notes, messages, tasks, assets and the like
    characters: int = 0

    def add(self, source: Source) -> None:
        self.sessions += source.kind == CHUNK
        self.others += source.kind != CHUNK
        self.characters += source.said + source.worked

    def __str__(self) -> str:
        sessions = [counted(self.sessions, "session")] if self.sessions else []
        others = [counted(self.others, "note or other item", "notes and other items")] if self.others else []
        return f"{', '.join(sessions + others)} ({byte_size(self.characters)})" if sessions or others else "nothing yet"


def tallies(subjects: Collection[Subject]) -> dict[str, Tally]:
    """Add up subjects by project, the largest first."""
    by_project: dict[str, Tally] = {}
    for subject in subjects:
        by_project.setdefault(subject.project, Tally()).add(subject.source)
    return dict(sorted(by_project.items(), key=lambda pair: -pair[1].characters))


def listed(by_project: dict[str, Tally]) -> list[str]:
    return [f"  {project}: {tally}" for project, tally in by_project.items()]


def own_subjects(view: View) -> list[Subject]:
    """Return all that this person's machines have had a part in."""
    sources = [source for source in view.sources() if source.author in view.machines.own]
    subagents: dict[tuple[str, str], list[bytes]] = {}
    for source in sources:
        if source.relation == SUBAGENT:
            subagents.setdefault((source.agent, source.parent), []).append(source.subject)
    by_subject = {source.subject: source for source in reversed(sources)}
    return [
        Subject(source, project_label(view, source), subagents.get((source.agent, source.session), []))
        for source in by_subject.values()
    ]


def project_label(view: View, source: Source) -> str:
    """Name a source's project so that no two can be mistaken for each other."""
    project = view.projects.at(source.place)
    return (project.remote or next(iter(project.folders), project.name)) if project else NO_PROJECT


def covered_by(view: View, policy: Policy, rule: Rule) -> list[Subject]:
    """Return the subjects whose project a rule decides, in a policy that has the rule."""
    places = set()
    for project in view.projects.all:
        for evidence in project.evidence:
            place = structs.replace(evidence.place, cwd=evidence.root)
            if policy.rule_for(place, evidence.author) == rule:
                places.add(evidence.id)
    subjects = own_subjects(view)
    return [
        subject for subject in subjects if subject.source.place in places or _has_touched(view, policy, rule, subject)
    ]


def _has_touched(view: View, policy: Policy, rule: Rule, subject: Subject) -> bool:
    """Say whether some turns of another project's session stayed local because they went into the rule's project."""
    source = subject.source
    if source.kind != CHUNK or source.space != LOCAL or rule.restricts:
        return False
    touched = (place for chunk in view.chunks(source.subject) for place in chunk.touched)
    return any(policy.rule_for(place) == rule for place in touched)


def publishing(subjects: Collection[Subject], space: SpaceId, published: list[Subject]) -> Plan:
    """Return the plan that copies subjects into a space. As it runs, it adds those that it copies to `published`."""

    def plan(policy: Policy, store: Store) -> Iterator[list[Draft]]:
        publisher = Publisher(policy, store)
        for subject in subjects:
            for drafts in _copies(publisher, subject, space):
                if drafts and subject not in published[-1:]:
                    published.append(subject)
                yield drafts

    return plan


def _copies(publisher: Publisher, subject: Subject, space: SpaceId) -> Iterator[list[Draft]]:
    key = subject.source.subject
    if subject.source.kind == CHUNK:
        yield publisher.session(key, space, subject.subagents)
    elif publisher.allows(key, space):
        yield from publisher.entries(key, space)
        yield publisher.item(key, space)


def made_from(store: Store, subjects: Collection[Subject], sessions: Collection[Subject]) -> list[Subject]:
    """Return those of some subjects that are notes or saves made from one of these sessions."""
    quoted = [session.source.subject for session in sessions]
    made = []
    for subject in subjects:
        records = records_of(store, subject.source.subject) if subject.source.kind != CHUNK else []
        if updates := latest_copy(entry for _, entry in records):
            fields = read_item(updates).fields
            if not fields.get("deleted") and any(fields.get(name) in quoted for name in QUOTED_SESSION):
                made.append(subject)
    return made


@dataclass
class Misplaced:
    """What this machine has sent to a space in which today's rules do not allow it."""

    by_space: dict[SpaceId, list[Subject]] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)  # those that withdrawing erases, without their bodies
    out_of_reach: set[SpaceId] = field(default_factory=set)
    relayed: set[SpaceId] = field(default_factory=set)  # another of one's machines has to erase in these

    @property
    def subjects(self) -> list[Subject]:
        return list({subject.source.subject: subject for some in self.by_space.values() for subject in some}.values())

    def add(self, subject: Subject, withdrawal: Withdrawal) -> None:
        self.entries += [
            structs.replace(entry, signed=structs.replace(entry.signed, payload=None)) for entry in withdrawal.erased
        ]
        self.out_of_reach |= withdrawal.out_of_reach
        self.relayed |= withdrawal.relayed
        for space in withdrawal.spaces:
            self.by_space.setdefault(space, []).append(subject)


def withdrawing(
    subjects: Collection[Subject],
    misplaced: Misplaced,
    may_take: Callable[[Entry], bool] = lambda _: True,
    *,
    also_in_doubt: bool = False,
) -> Plan:
    """Return the plan that withdraws what is misplaced. As it runs, it notes that in `misplaced`."""

    def plan(policy: Policy, store: Store) -> Iterator[list[Draft]]:
        withdrawer = Withdrawer(policy if also_in_doubt else policy.without_doubt(), store, may_take)
        for subject in subjects if policy.is_active else ():
            key = subject.source.subject
            is_session = subject.source.kind == CHUNK
            withdrawal = withdrawer.session(key, subject.subagents) if is_session else withdrawer.other(key)
            misplaced.add(subject, withdrawal)
            yield withdrawal.drafts

    return plan


def held_in_doubt(policy: Policy, store: Store, subjects: Collection[Subject]) -> Counter[str]:
    """Count the sessions that are local only because Peer cannot tell what a folder is, by that folder."""
    by_folder = Counter[str]()
    for subject in subjects:
        if subject.source.kind == CHUNK and subject.source.space == LOCAL:
            chunks = [held.chunk for held in own_chunks(store, policy.machines, subject.source.subject)]
            places = {place for chunk in chunks for place in (chunk.place, *chunk.touched)}
            by_folder.update({place.root for place in places if place.root and policy.capture_audience(place).in_doubt})
    return by_folder


async def dry_run(machine: Machine, plan: Plan, policy: Policy | None = None) -> None:
    """Run a plan for what it notes, and write nothing."""
    with closing(Store.open(machine.log_path)) as store:
        async for _ in in_steps(len(drafts) for drafts in plan(policy or machine.service(Spaces).policy(), store)):
            pass


async def describe_sharing(call: Call, space: SpaceId) -> list[str]:
    """Return lines that say what a machine receives if it is let into a space: each project, and how much of it."""

    def held(view: View) -> list[Subject]:
        subjects = view.store.subjects_in(space)
        sources = {source.subject: source for source in view.sources() if source.subject in subjects}
        return [Subject(source, project_label(view, source), []) for source in sources.values()]

    memory = UnrestrictedMemory(call)
    await memory.caught_up()
    subjects = await memory.read(held)
    by_project = tallies(subjects)
    lines = listed({project: tally for project, tally in by_project.items() if tally.characters})
    if space == PERSONAL and len(lines) > MAX_LISTED:
        lines[MAX_LISTED:] = [f"  and {counted(len(lines) - MAX_LISTED, 'more project')}: see `peer projects`"]
    rules = [rule.label for rule in call.machine.service(Spaces).rules().values() if rule.space == space]
    if space == PERSONAL:
        lines.append("  all that is recorded from now on, unless its project is local")
    elif rules:
        lines.append(f"  all that is recorded from now on in {', '.join(sorted(rules))}")
    return lines or ["  nothing yet"]
