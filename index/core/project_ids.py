"""Projects' ids. Each follows from the project's earliest own evidence, so nothing that comes later changes it."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence

from crdt.keys import DeviceId
from index.core.evidence import NEVER, DisjointSets, Evidence
from index.core.sources import number_of

MachineOf = Callable[[DeviceId], DeviceId]


def _id(anchor: object) -> str:
    return f"{number_of(anchor):016x}"[:12]


def _plain_id(place: Evidence) -> str:
    return _id(place.id if not place.version else number_of(*place.key))


def _first_id(place: Evidence) -> str:
    """Return the id of a project that begins with this evidence. Machines that have not synced yet agree on it."""
    anchors = (place.remote, place.root_commit) if place.version else (place.root_commit, place.remote)
    return next((_id(anchor) for anchor in anchors if anchor), "") or _plain_id(place)


def _part_id(place: Evidence) -> str:
    return _id(("part", place.id))


def _candidates(place: Evidence) -> list[str]:
    """Return the ids for a project that begins with this evidence. It gets the first that no older evidence claims."""
    return [_first_id(place), *([_id(place.remote)] if place.remote else []), _part_id(place)]


def most_common(values: Iterable[str]) -> str:
    return min(Counter(filter(None, values)).items(), key=lambda pair: (-pair[1], pair[0]), default=("", 0))[0]


def old_groups(evidence: Sequence[Evidence], machine_of: MachineOf) -> DisjointSets[Hashable]:
    """Return the ids of evidence, joined as release 0.1.0 joined them: by any shared remote, commit or folder."""
    commits: dict[Hashable, set[str]] = {}
    for place in evidence:
        for folder in place.folders if place.root_commit else ():
            commits.setdefault((machine_of(place.author), folder), set()).add(place.root_commit)
    sets = DisjointSets[Hashable]()
    for place in evidence:
        keys: list[Hashable] = []
        if place.root_commit:
            keys.append(("commit", place.root_commit))
        if place.remote:
            keys.append(("remote", place.remote.lower()))
        for folder in place.folders:
            key = machine_of(place.author), folder
            if not place.root_commit or len(commits[key]) == 1:
                keys.append(key)
        sets.join([*keys, place.id])
    return sets


def _old_ids(
    projects: Sequence[Sequence[Evidence]], old_merges: Iterable[Sequence[Evidence]], machine_of: MachineOf
) -> dict[int, str]:
    """Return the ids that release 0.1.0 gave, each under the id of its project's earliest evidence."""
    old = []
    for project in projects:
        places = [place for place in project if place.is_own == project[0].is_own]
        # What that release adds to a project after this one has written to it must not change the id.
        upgraded = min((place.clock for place in places if place.version), default=NEVER)
        old += [place for place in places if not place.version and (place.clock < upgraded or place.clock == NEVER)]
    old.sort(key=lambda place: place.age)
    merges = list(old_merges)
    ids = {}
    for is_own in True, False:
        places = [place for place in old if place.is_own == is_own]
        sets = old_groups(places, machine_of)
        for members in merges:
            sets.join(member.id for member in members)
        groups: dict[Hashable, list[Evidence]] = {}
        for place in places:
            groups.setdefault(sets.leader(place.id), []).append(place)
        for group in groups.values():
            anchor = most_common(place.root_commit for place in group) or most_common(place.remote for place in group)
            if group[0].clock != NEVER:
                ids[group[0].id] = _id(anchor or min(place.id for place in group))
    return ids


def project_ids(
    projects: Sequence[Sequence[Evidence]],
    kept_ids: Sequence[str],
    old_merges: Iterable[Sequence[Evidence]],
    machine_of: MachineOf,
) -> list[str]:
    """Return each project's id. The projects, and the evidence of each, are in the order of `Evidence.age`.

    `kept_ids` holds, for each project, the id that its latest merge chose, if any.
    """
    old_ids = _old_ids(projects, old_merges, machine_of)
    claims = _claims(place for project in projects for place in project)
    taken = set(kept_ids) - {""}
    ids: list[str] = []
    for project, kept_id in zip(projects, kept_ids, strict=True):
        if kept_id and kept_id not in ids:
            ids.append(kept_id)
            continue
        first = project[0]
        places = {place.id for place in project}
        inherited = [old_ids[place.id] for place in project if place.id in old_ids and place.is_own == first.is_own]
        if not first.is_own:  # a teammate's project cannot take an id that may once have been mine
            inherited = [id_ for id_ in inherited if not (id_ in claims and claims[id_].is_own)]
        claimed = [id_ for id_ in _candidates(first) if claims[id_].id in places]
        ids.append(next((id_ for id_ in inherited + claimed if id_ not in taken), _id(sorted(places))))
        taken.add(ids[-1])
    return ids


def _claims(evidence: Iterable[Evidence]) -> dict[str, Evidence]:
    """Return the earliest evidence that leads to each id. No other project gets that id, even while it is unused."""
    claims: dict[str, Evidence] = {}
    for place in sorted(evidence, key=lambda place: place.age):
        for id_ in _candidates(place):
            claims.setdefault(id_, place)
    return claims


def former_ids(evidence: Sequence[Evidence]) -> dict[str, Evidence]:
    """Return every id that a project may once have been shown under, with the evidence that it came from."""
    former = _claims(evidence)
    for place in sorted(evidence, key=lambda place: place.age):  # as a machine that runs release 0.1.0 shows them
        former.setdefault(_id(number_of(*place.key)), place)
        if place.root_commit:
            former.setdefault(_id(place.root_commit), place)
    return former
