"""Projects: which places are the same repository or folder, concluded from the evidence that entries carry."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.sessions import Place
from index.sources import number_of

DEFAULT_WORKSPACE = "default"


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
    workspace: str = DEFAULT_WORKSPACE

    @property
    def places(self) -> list[int]:
        return [one.id for one in self.evidence]

    @property
    def folders(self) -> list[str]:
        return sorted({one.main_root or one.root for one in self.evidence} - {""})


def _most_common(values: Iterable[str]) -> str:
    return min(Counter(filter(None, values)).items(), key=lambda pair: (-pair[1], pair[0]), default=("", 0))[0]


def _project(evidence: list[Evidence]) -> Project:
    remote = _most_common(one.remote for one in evidence)
    name = PurePosixPath(remote).name or _most_common(one.names[0] for one in evidence if one.names)
    anchor = _most_common(one.root_commit for one in evidence) or remote or min(one.id for one in evidence)
    return Project(f"{number_of(anchor):016x}"[:12], name or str(anchor)[:12], remote, tuple(sorted(evidence)))


class Projects:
    """Two places are one project when they share a remote, a root commit, or a folder on one machine.

    `aliases` are further groups of place ids that belong together.
    """

    def __init__(
        self,
        evidence: Iterable[Evidence],
        me: DeviceId,
        machine_of: Callable[[DeviceId], DeviceId],
        aliases: Iterable[Iterable[int]] = (),
    ) -> None:
        self._me, self._machine_of = me, machine_of
        known = sorted(evidence)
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
        groups += [list(places) for places in aliases]
        for first, *others in filter(None, groups):
            for other in others:
                leaders[leader(other)] = leader(first)
        members: dict[Hashable, list[Evidence]] = {}
        for one in known:
            members.setdefault(leader(one.id), []).append(one)
        projects = {key: _project(group) for key, group in members.items()}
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
        return next((self._by_key[key] for key in self._keys(self.evidence(place, author)) if key in self._by_key), None)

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
        return project.workspace if (project := self.of(place, author)) else DEFAULT_WORKSPACE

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

    def place(self, project: Project) -> Place:
        """Return evidence that, written by this machine, leads every machine to the project."""
        mine = self._machine_of(self._me)
        best = min(
            project.evidence,
            key=lambda one: (not one.root_commit, not one.remote, self._machine_of(one.author) != mine, one),
        )
        if self._machine_of(best.author) == mine:
            return Place(best.main_root or best.root, best.remote, best.root_commit)
        if best.remote or best.root_commit:
            return Place(remote=best.remote, root_commit=best.root_commit)
        return Place(f"{best.author.hex()}:{best.root}")


def evidence_of(number: int, author: DeviceId, root: str, main_root: str, remote: str, root_commit: str) -> Evidence:
    """A root of the form DEVICE:FOLDER names a plain folder on another machine."""
    device, colon, folder = root.partition(":")
    if colon and len(device) == 2 * len(author) and set(device) <= set("0123456789abcdef"):
        author, root = bytes.fromhex(device), folder
    return Evidence(number, author, root, main_root, remote, root_commit)
