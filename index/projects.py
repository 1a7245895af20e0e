"""Projects: which places are the same repository or folder, concluded from the evidence that entries carry."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.sessions import Place
from index.arrangements import DEFAULT, Arrangement, Member, Workspace
from index.sources import number_of

UNROOTED = "unrooted-"  # begins the stand-in root commit of a project that was made without a folder


class Evidence(NamedTuple):
    id: int
    author: DeviceId
    root: str
    main_root: str
    remote: str
    root_commit: str

    @property
    def folders(self) -> set[str]:
        return {self.root, self.main_root} - {""}

    @property
    def names(self) -> list[str]:
        return [PurePosixPath(path).name or path for path in (self.remote, self.main_root, self.root) if path]


@dataclass(frozen=True)
class Project:
    id: str
    name: str
    remote: str
    evidence: tuple[Evidence, ...]
    workspace: str = DEFAULT.id
    given_name: str = ""
    removed: int = 0  # when it was taken off the list
    arrangements: tuple[Arrangement, ...] = ()
    roots: tuple[Evidence, ...] = ()  # the folders chosen by hand, the latest first

    @property
    def places(self) -> list[int]:
        return [one.id for one in self.evidence]

    @property
    def folders(self) -> list[str]:
        return sorted({one.main_root or one.root for one in self.evidence} - {""})


def _most_common(values: Iterable[str]) -> str:
    return min(Counter(filter(None, values)).items(), key=lambda pair: (-pair[1], pair[0]), default=("", 0))[0]


def _project(evidence: list[Evidence], arrangements: list[Arrangement], workspaces: dict[str, str]) -> Project:
    remote = _most_common(one.remote for one in evidence)
    name = PurePosixPath(remote).name or _most_common(one.names[0] for one in evidence if one.names)
    anchor = _most_common(one.root_commit for one in evidence) or remote or min(one.id for one in evidence)
    said = arrangements[-1] if arrangements else Arrangement()
    return Project(
        id=f"{number_of(anchor):016x}"[:12],
        name=said.name or name or str(anchor)[:12],
        remote=remote,
        evidence=tuple(sorted(evidence)),
        workspace=workspaces.get(said.workspace, DEFAULT.id),
        given_name=said.name,
        removed=said.removed,
        arrangements=tuple(arrangements),
        roots=tuple(_evidence(root) for one in reversed(arrangements) for root in one.roots),
    )


class Projects:
    """Two places are one project when they share a remote, a root commit, or a folder on one machine.

    `arrangements` join further places, and give names and workspaces.
    """

    def __init__(
        self,
        evidence: Iterable[Evidence],
        me: DeviceId,
        machine_of: Callable[[DeviceId], DeviceId],
        arrangements: Sequence[Arrangement] = (),
        workspaces: Sequence[Workspace] = (DEFAULT,),
    ) -> None:
        self._me, self._machine_of, self.my_machine = me, machine_of, machine_of(me)
        self.workspaces = {one.id: one for one in workspaces if not one.merged_into or one.id == DEFAULT.id}
        aliases = [(one, list(map(_evidence, one.members))) for one in arrangements if one.members]
        known = sorted({*evidence, *(member for _, members in aliases for member in members)})
        # A folder that has held two repositories says nothing about either.
        commits: dict[Hashable, set[str]] = {}
        for one in known:
            for folder in one.folders if one.root_commit else ():
                commits.setdefault((machine_of(one.author), folder), set()).add(one.root_commit)
        self._commits = commits

        leaders: dict[Hashable, Hashable] = {}

        def leader(key: Hashable) -> Hashable:
            while (above := leaders.setdefault(key, key)) != key:
                leaders[key] = leaders[above]
                key = above
            return key

        groups: list[list[Hashable]] = [[one.id, *self._keys(one)] for one in known]
        groups += [[member.id for member in group] for _, group in aliases]
        for first, *others in filter(None, groups):
            for other in others:
                leaders[leader(other)] = leader(first)
        members: dict[Hashable, list[Evidence]] = {}
        for one in known:
            members.setdefault(leader(one.id), []).append(one)
        arranged: dict[Hashable, list[Arrangement]] = {}
        for arrangement, group in aliases:
            arranged.setdefault(leader(group[0].id), []).append(arrangement)
        successors = self._successors = _successors(workspaces)
        projects = {key: _project(group, arranged.get(key, []), successors) for key, group in members.items()}
        self.all = sorted(projects.values(), key=lambda project: (project.name, project.id))
        self._by_key = {key: projects[top] for key in list(leaders) if (top := leader(key)) in projects}

    def _keys(self, one: Evidence) -> Iterator[Hashable]:
        if one.root_commit:
            yield "commit", one.root_commit
        if one.remote:
            yield "remote", one.remote.lower()
        for folder in sorted(one.folders):
            key = self._machine_of(one.author), folder
            if not one.root_commit or self._commits.get(key, set()) <= {one.root_commit}:
                yield key

    def at(self, place: int) -> Project | None:
        """Return the project of a source's `place`."""
        return self._by_key.get(place)

    def of(self, place: Place, author: DeviceId | None = None) -> Project | None:
        """Return the project of a place, on this machine unless another is given, if anything was recorded there."""
        return self.holding(self.evidence(place, author))

    def holding(self, evidence: Evidence) -> Project | None:
        return next((self._by_key[key] for key in self._keys(evidence) if key in self._by_key), None)

    def evidence(self, place: Place, author: DeviceId | None = None) -> Evidence:
        return evidence_of(0, author or self._me, place.root, place.main_root, place.remote, place.root_commit)

    def identity(self, place: Place, author: DeviceId | None = None) -> frozenset[Hashable]:
        """Return a set that meets another place's when the two are one project, whether or not they are indexed."""
        keys = list(self._keys(self.evidence(place, author)))
        return frozenset([*keys, *(self._by_key[key].id for key in keys if key in self._by_key)])

    def name_of(self, place: Place, author: DeviceId | None = None) -> str | None:
        project = self.of(place, author)
        return project.name if project else next(iter(self.evidence(place, author).names), None)

    def workspace_of(self, place: Place, author: DeviceId | None = None) -> str:
        return project.workspace if (project := self.of(place, author)) else DEFAULT.id

    def workspace_now(self, id_: str) -> str:
        """Return the workspace that stands for one which may have been merged or deleted since."""
        return self._successors.get(id_, DEFAULT.id)

    def matching(self, name: str) -> list[Project]:
        """Return the projects with this id, folder (on any machine), remote or short name."""
        name = name.rstrip("/") or name
        lower = name.lower()
        tests: list[Callable[[Project], bool]] = [
            lambda project: name == project.id or any(name in one.folders for one in project.evidence),
            lambda project: lower == project.name.lower(),
            lambda project: any(f"/{one.remote}".lower().endswith(f"/{lower}") for one in project.evidence),
            lambda project: any(lower in map(str.lower, one.names) for one in project.evidence),
        ]
        return next((found for test in tests if name and (found := list(filter(test, self.all)))), [])

    def named(self, name: str) -> Project:
        found = self.matching(name)
        if len(found) > 1:
            choices = ", ".join(f"{one.id} ({one.remote or ', '.join(one.folders)})" for one in found)
            raise PeerError(f"{len(found)} projects are called {name}.", hint=f"Name one by path or id: {choices}.")
        if not found:
            names = ", ".join(list(dict.fromkeys(project.name for project in self.all))[:20])
            raise PeerError(f"No project is called {name}.", hint=f"Known projects: {names or 'none yet'}.")
        return found[0]

    def workspace_named(self, name: str) -> Workspace:
        known = self.workspaces.values()
        found = [one for one in known if name == one.id or name.casefold() == one.name.casefold()]
        if len(found) > 1:
            ids = ", ".join(one.id for one in found)
            raise PeerError(f"{len(found)} workspaces are called {name}.", hint=f"Name one by its id: {ids}.")
        if not found:
            raise PeerError(
                f"No workspace is called {name}.", hint=f"They are: {', '.join(one.name for one in known)}."
            )
        return found[0]

    def root_here(self, project: Project) -> str | None:
        """Return the project's folder on this machine."""
        folders = (
            one for one in [*project.roots, *project.evidence] if self._machine_of(one.author) == self.my_machine
        )
        return next(filter(None, (one.main_root or one.root for one in folders)), None)

    def place(self, project: Project) -> Place:
        """Return evidence that, written by this machine, leads every machine to the project."""
        return self.place_among(self._roots_here(project)[:1] or project.evidence)

    def place_called(self, name: str, own: Container[DeviceId]) -> Place:
        """Return the part of a project that a name means: a private one may have been joined to a shared one."""
        project, wanted = self.named(name), name.rstrip("/").lower()
        called = [
            one
            for one in project.evidence
            if one.author in own
            and one.id == number_of(*one[1:])  # recorded there, and not another machine's word for it
            and wanted in map(str.lower, [one.remote, *one.names, *one.folders])
        ]
        rooted = wanted == project.name.lower() and self._roots_here(project)
        return self.place_among(called) if called and not rooted else self.place(project)

    def _roots_here(self, project: Project) -> list[Evidence]:
        return [one for one in project.roots if self._machine_of(one.author) == self.my_machine]

    def place_among(self, evidence: Iterable[Evidence]) -> Place:
        def rank(one: Evidence) -> tuple[object, ...]:
            elsewhere = self._machine_of(one.author) != self.my_machine
            return one.root_commit.startswith(UNROOTED), not one.root_commit, not one.remote, elsewhere, one

        best = min(evidence, key=rank)
        if self._machine_of(best.author) == self.my_machine:
            return Place(best.main_root or best.root, best.remote, best.root_commit)
        if best.remote or best.root_commit:
            return Place(remote=best.remote, root_commit=best.root_commit)
        return Place(f"{best.author.hex()}:{best.root}")


def _evidence(member: Member) -> Evidence:
    values = member.author, member.root, member.main_root, member.remote, member.root_commit
    return Evidence(number_of(*values), *values)


def _successors(workspaces: Iterable[Workspace]) -> dict[str, str]:
    """Return, for each workspace's id, that of the one which now holds its projects."""
    into = {one.id: one.merged_into for one in workspaces if one.id != DEFAULT.id}

    def last(id_: str) -> str:
        for _ in into:  # bounded, since two machines may each have merged one into the other
            id_ = into.get(id_) or id_
        return id_ if into.get(id_) == "" else DEFAULT.id

    return {id_: last(id_) for id_ in into}


def evidence_of(number: int, author: DeviceId, root: str, main_root: str, remote: str, root_commit: str) -> Evidence:
    """A root of the form DEVICE:FOLDER names a plain folder on another machine."""
    device, colon, folder = root.partition(":")
    if colon and len(device) == 2 * len(author) and set(device) <= set("0123456789abcdef"):
        author, root = bytes.fromhex(device), folder
    return Evidence(number, author, root, main_root, remote, root_commit)
