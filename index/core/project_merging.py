"""Applying a person's merges and splits to what the evidence says, and giving each resulting project its id."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from crdt.sessions import PLACE_VERSION, Place
from index.core.evidence import Clues, DisjointSets, Evidence
from index.core.project_grouping import Grouping, Label
from index.core.project_ids import MachineOf, old_groups, project_ids
from index.core.project_overrides import Member, ProjectOverride


class Group(NamedTuple):
    """One project's evidence, the earliest own first, and its overrides, the latest last."""

    id: str
    labels: set[Label]  # more than one if the person has merged projects
    evidence: list[Evidence]
    overrides: list[ProjectOverride]


def evidence_for(member: Member, version: int = PLACE_VERSION) -> Evidence:
    """Return the evidence that stands for a place which only an override names."""
    place = Place(member.root, member.remote, member.root_commit, member.main_root, version=version)
    return Evidence.of(place, member.author)


def merged_groups(
    recorded: Iterable[Evidence], machine_of: MachineOf, overrides: Sequence[ProjectOverride], clues: Clues
) -> tuple[Grouping, list[Group]]:
    """Return what the evidence alone says, and the projects that remain after the overrides."""
    evidence = sorted(recorded, key=lambda place: place.age)
    by_member: dict[Member, Evidence] = {}
    for place in evidence:
        by_member.setdefault(Member(*place.key), place)
    for override in overrides:
        for member in override.members:
            if member not in by_member:
                by_member[member] = evidence_for(member, PLACE_VERSION if member in override.chosen else 0)
                evidence.append(by_member[member])
    evidence.sort(key=lambda place: place.age)
    apart = [evidence_for(member) for override in overrides for member in override.apart]
    grouping = Grouping(evidence, machine_of, clues, apart)

    merged = DisjointSets[Label]()
    subjects: list[tuple[ProjectOverride, Label]] = []
    old_merges = []
    old_evidence = [place for place in evidence if place.is_own and not place.version]
    for override in overrides:
        chosen = [by_member[member] for member in override.members if member in override.chosen]
        listed = [by_member[member] for member in override.members if member not in override.chosen]
        old_merges.append(listed)
        if listed:
            chosen = _meant(chosen, listed, old_groups([*old_evidence, *chosen, *listed], machine_of))
        if chosen:
            merged.join(grouping.labels[place.id] for place in chosen)
            subjects.append((override, grouping.labels[chosen[0].id]))

    groups: dict[Label, Group] = {}
    for place in evidence:
        label = grouping.labels[place.id]
        group = groups.setdefault(merged.leader(label), Group("", set(), [], []))
        group.labels.add(label)
        group.evidence.append(place._replace(counts_as=grouping.remotes.get(place.id, "")))
    for override, label in subjects:
        groups[merged.leader(label)].overrides.append(override)
    kept_ids = [combined(group.overrides).id or "" for group in groups.values()]
    ids = project_ids([group.evidence for group in groups.values()], kept_ids, old_merges, machine_of)
    return grouping, [group._replace(id=id_) for group, id_ in zip(groups.values(), ids, strict=True)]


def _meant(chosen: list[Evidence], listed: list[Evidence], old_projects: DisjointSets[Hashable]) -> list[Evidence]:
    """Return the places that the person meant, of all that release 0.1.0 listed: one for each of its projects."""
    covered = {old_projects.leader(place.id) for place in chosen}
    meant = list(chosen)
    for place in sorted(listed, key=lambda place: place.age):
        if old_projects.leader(place.id) not in covered:
            covered.add(old_projects.leader(place.id))
            meant.append(place)
    return meant


def combined(overrides: Iterable[ProjectOverride]) -> ProjectOverride:
    """Return the latest name, workspace, removal and id that any of a project's overrides gives."""
    latest = ProjectOverride()
    for override in overrides:
        values = {name: getattr(override, name) for name in ("name", "workspace", "removed", "id")}
        latest = structs.replace(latest, **{name: value for name, value in values.items() if value is not None})
    return latest
