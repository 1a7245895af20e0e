"""Projects: their names and workspaces, and finding one by a place, a name or an id."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath

from msgspec import structs

from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.sessions import PLACE_VERSION, Place
from index.core.evidence import Clues, Evidence
from index.core.project_ids import former_ids, most_common
from index.core.project_merging import Group, combined, evidence_for, merged_groups
from index.core.project_overrides import DEFAULT, Member, ProjectOverride, Workspace, workspace_successors

UNROOTED = "unrooted-"  # begins the stand-in root commit of a project that was made without a folder
NO_CLUES = Clues()


@dataclass(frozen=True)
class Project:
    id: str
    name: str
    label: str  # the name, followed by its remote or folder if another project has the same name
    remote: str  # the latest
    evidence: tuple[Evidence, ...]  # one's own first, and the earliest first
    places: tuple[int, ...]  # the ids of all its evidence, also of what the caller may not see
    workspace: str = DEFAULT.id
    given_name: str = ""
    removed: int = 0  # when it was taken off the list
    overrides: tuple[ProjectOverride, ...] = ()
    roots: tuple[Evidence, ...] = ()  # the folders chosen by hand, the latest first
    is_merged: bool = False  # by hand

    @property
    def folders(self) -> list[str]:
        return sorted({place.folder for place in self.evidence} - {""})

    @property
    def remotes(self) -> list[str]:
        return sorted({place.counts_as for place in self.evidence} - {""})

    @property
    def deciding(self) -> list[Evidence]:
        """The evidence that names the project and leads to it: one's own, if there is any."""
        return _deciding(self.evidence)


def _deciding(evidence: Sequence[Evidence]) -> list[Evidence]:
    return [place for place in evidence if place.is_own == evidence[0].is_own]


def _project(
    group: Group, visible: list[Evidence], hidden_overrides: Container[bytes], workspaces: dict[str, str]
) -> Project:
    deciding = _deciding(visible)
    remotes = list(dict.fromkeys(place.counts_as for place in deciding if place.counts_as))
    remote = remotes[-1] if remotes else ""
    said = combined(group.overrides)
    name = (
        combined(override for override in group.overrides if override.subject not in hidden_overrides).name
        or PurePosixPath(remote).name
        or most_common(place.names[0] for place in deciding if place.names)
        or group.id
    )
    return Project(
        id=group.id,
        name=name,
        label=name,
        remote=remote,
        evidence=tuple(visible),
        places=tuple(sorted(place.id for place in group.evidence)),
        workspace=workspaces.get(said.workspace or "", DEFAULT.id),
        given_name=said.name or "",
        removed=said.removed or 0,
        overrides=tuple(group.overrides),
        roots=tuple(evidence_for(root) for override in reversed(group.overrides) for root in override.roots),
        is_merged=len(group.labels) > 1,
    )


def _labelled(projects: list[Project]) -> list[Project]:
    """Give projects of the same name labels that tell them apart."""
    names = Counter(project.name.casefold() for project in projects)
    wheres = {project.id: project.remote or project.evidence[0].folder for project in projects}
    pairs = Counter((project.name.casefold(), wheres[project.id]) for project in projects)
    labelled = []
    for project in projects:
        name = project.name.casefold()
        where = wheres[project.id]
        if not where or pairs[name, where] > 1:
            where = f"{where} {project.id}".strip()
        labelled.append(replace(project, label=f"{project.name} ({where})") if names[name] > 1 else project)
    return labelled


class Projects:
    """Every project that the caller may see, in `all`. Places are on this machine unless an author is given."""

    def __init__(
        self,
        evidence: Iterable[Evidence],
        me: DeviceId,
        machine_of: Callable[[DeviceId], DeviceId],
        overrides: Sequence[ProjectOverride] = (),
        workspaces: Sequence[Workspace] = (DEFAULT,),
        clues: Clues = NO_CLUES,
    ) -> None:
        self._me = me
        self._machine_of = machine_of
        self.my_machine = machine_of(me)
        self.clues = clues
        self.workspaces = {
            workspace.id: workspace
            for workspace in workspaces
            if not workspace.merged_into or workspace.id == DEFAULT.id
        }
        self._successors = workspace_successors(list(workspaces))
        self._recorded = recorded = list(evidence)
        self._overrides = overrides
        self._grouping, self._groups = merged_groups(recorded, machine_of, overrides, clues)
        self._id_by_label = {label: group.id for group in self._groups for label in group.labels}
        self._id_by_place = {place.id: group.id for group in self._groups for place in group.evidence}
        every_place = [place for group in self._groups for place in group.evidence]
        self._former_ids = cache(lambda: former_ids(every_place))
        self._show(lambda place: True, ())
        self._every = self._by_id  # also those that the caller may not see

    def _show(self, may_see: Callable[[Evidence], bool], hidden: Container[bytes]) -> None:
        projects = []
        for group in self._groups:
            if visible := list(filter(may_see, group.evidence)):
                projects.append(_project(group, visible, hidden, self._successors))
        self.all = sorted(_labelled(projects), key=lambda project: (project.name, project.id))
        self._by_id = {project.id: project for project in self.all}

    def limited_to(self, may_see: Callable[[Evidence], bool], hidden: Container[bytes]) -> "Projects":
        """Return the same projects with the same ids, but named and described by the visible evidence alone.

        The `hidden` overrides and workspaces still group them, but give no names. Such a workspace goes by its id.
        """
        projects = copy(self)
        projects._show(may_see, hidden)
        projects.workspaces = dict(self.workspaces)
        for id_, workspace in self.workspaces.items():
            if workspace.subject in hidden:
                projects.workspaces[id_] = workspace._replace(name=DEFAULT.name if id_ == DEFAULT.id else id_)
        return projects

    def would_split(self, project: Project, apart: Iterable[Member]) -> bool:
        """Say whether undoing a project's overrides and setting these places apart would make several of it."""
        overrides = [override for override in self._overrides if override not in project.overrides]
        overrides.append(ProjectOverride(apart=tuple(apart)))
        _, groups = merged_groups(self._recorded, self._machine_of, overrides, self.clues)
        own = {place.id for place in project.deciding}
        return sum(1 for group in groups if any(place.id in own for place in group.evidence)) > 1

    def is_set_apart(self, place: Evidence) -> bool:
        """Say whether a place without a remote was split from its project by hand."""
        return self._grouping.labels[place.id][0] == "apart"

    def is_here(self, place: Evidence) -> bool:
        """Say whether a place's folders are on this machine."""
        return self._machine_of(place.author) == self.my_machine

    def at(self, place: int) -> Project | None:
        """Return the project of a source's `place`."""
        return self._by_id.get(self._id_by_place.get(place, ""))

    def of(self, place: Place, author: DeviceId | None = None) -> Project | None:
        """Return the project of a place, if anything was recorded in that project."""
        return self.holding(self.evidence(place, author))

    def holding(self, evidence: Evidence) -> Project | None:
        return self._by_id.get(self._id_for(evidence))

    def _id_for(self, evidence: Evidence) -> str:
        return self._id_by_label.get(self._grouping.label_for(evidence) or (), "")

    def evidence(self, place: Place, author: DeviceId | None = None) -> Evidence:
        return Evidence.of(place, author or self._me)

    def identity(self, place: Place, author: DeviceId | None = None) -> frozenset[Hashable]:
        """Return a set that meets another place's when the two are one project, whether or not they are indexed."""
        evidence = self.evidence(place, author)
        if known := self._id_for(evidence) or evidence.remote.lower() or evidence.root_commit:
            return frozenset([known])
        return frozenset((self._machine_of(evidence.author), folder) for folder in evidence.folders)

    def places_of(self, place: Place | None, workspace: str | None = None) -> list[int]:
        """Return the ids of all the places of one project, or else of a workspace, whoever recorded them."""
        if place:
            project = self._every.get(self._id_for(self.evidence(place)))
            return list(project.places) if project else []
        in_workspace = (project for project in self._every.values() if project.workspace == workspace)
        return sorted(number for project in in_workspace for number in project.places)

    def name_of(self, place: Place, author: DeviceId | None = None) -> str | None:
        project = self.of(place, author)
        return project.name if project else next(iter(self.evidence(place, author).names), None)

    def workspace_of(self, place: Place, author: DeviceId | None = None) -> str:
        project = self.of(place, author)
        return project.workspace if project else DEFAULT.id

    def workspace_now(self, id_: str) -> str:
        """Return the workspace that stands for one which may have been merged or deleted since."""
        return self._successors.get(id_, DEFAULT.id)

    def with_id(self, id_: str) -> Project | None:
        """Return the project that has this id, or that has taken in the one which had it."""
        if id_ in self._every:
            return self._by_id.get(id_)
        former = self._former_ids().get(id_) if len(id_) == len(DEFAULT.id) else None
        return self.at(former.id) if former else None

    def matching(self, name: str) -> list[Project]:
        """Return the projects with this id, folder (on any machine), name, label or remote."""
        name = name.rstrip("/") or name
        if not name:
            return []
        if project := self.with_id(name):
            return [project]
        lower = name.lower()

        def ends_in_name(remotes: Iterable[str]) -> bool:
            return any(f"/{remote}".lower().endswith(f"/{lower}") for remote in remotes)

        tests: list[Callable[[Project], bool]] = [
            lambda project: any(place.is_own and name in place.folders for place in project.evidence),
            lambda project: any(name in place.folders for place in project.evidence),
            lambda project: lower in (project.name.lower(), project.label.lower()),
            lambda project: ends_in_name(project.remotes),
            lambda project: any(ends_in_name([place.remote, place.remote_alias]) for place in project.evidence),
            lambda project: any(lower in map(str.lower, place.names) for place in project.deciding),
            lambda project: any(lower in map(str.lower, place.names) for place in project.evidence),
        ]
        for test in tests:
            if projects := list(filter(test, self.all)):
                return projects
        return []

    def named(self, name: str) -> Project:
        projects = self.matching(name)
        if len(projects) > 1:
            choices = ", ".join(
                f"{project.id} ({project.remote or ', '.join(project.folders)})" for project in projects
            )
            raise PeerError(f"{len(projects)} projects are called {name}.", hint=f"Name one by path or id: {choices}.")
        if not projects:
            names = ", ".join(list(dict.fromkeys(project.name for project in self.all))[:20])
            raise PeerError(f"No project is called {name}.", hint=f"Known projects: {names or 'none yet'}.")
        return projects[0]

    def workspace_named(self, name: str) -> Workspace:
        known = self.workspaces.values()
        matches = [
            workspace for workspace in known if name == workspace.id or name.casefold() == workspace.name.casefold()
        ]
        if len(matches) > 1:
            ids = ", ".join(workspace.id for workspace in matches)
            raise PeerError(f"{len(matches)} workspaces are called {name}.", hint=f"Name one by its id: {ids}.")
        if not matches:
            names = ", ".join(workspace.name for workspace in known)
            raise PeerError(f"No workspace is called {name}.", hint=f"They are: {names}.")
        return matches[0]

    def root_here(self, project: Project) -> str | None:
        """Return the project's folder on this machine: the one chosen by hand, or else the latest that was there."""
        recorded = sorted(
            project.deciding, key=lambda place: (place.missing, place.writer != place.author, -place.clock)
        )
        folders = (place.folder for place in (*project.roots, *recorded) if self.is_here(place))
        return next(filter(None, folders), None)

    def place(self, project: Project) -> Place:
        """Return evidence that, written by this machine, leads every machine to the project."""
        return self.place_among(self._roots_here(project)[:1] or project.deciding)

    def place_called(self, name: str, own: Container[DeviceId]) -> Place:
        """Return the part of a project that a name means: a private one may have been merged with a shared one."""
        project = self.named(name)
        wanted = name.rstrip("/").lower()
        if wanted == project.name.lower() and self._roots_here(project):
            return self.place(project)
        called = [
            place
            for place in project.evidence
            if place.author in own
            and place.writer == place.author  # recorded there, and not another machine's word for it
            and wanted in map(str.lower, [place.remote, *place.names, *place.folders])
        ]
        return self.place_among(called) if called else self.place(project)

    def _roots_here(self, project: Project) -> list[Evidence]:
        return list(filter(self.is_here, project.roots))

    def place_among(self, evidence: Iterable[Evidence]) -> Place:
        """Return a place that means, when this machine writes it, what the most telling of this evidence means."""

        def rank(place: Evidence) -> tuple[object, ...]:
            lacks = place.root_commit.startswith(UNROOTED), not place.remote, not place.root_commit, place.missing
            return *lacks, not self.is_here(place), -place.clock, place.id

        best = min(evidence, key=rank)
        # The first own evidence in a teammate's project decides its id, so it must lead to the id that it has.
        version = PLACE_VERSION if best.is_own else best.version
        is_here = self.is_here(best)
        if best.remote:
            remote = best.counts_as or best.remote
            alias = best.remote_alias if remote == best.remote else best.remote
            return Place(best.folder if is_here else "", remote, best.root_commit, remote_alias=alias, version=version)
        place = structs.replace(best.place, root=best.folder, main_root="", version=version)
        if is_here or not best.folder:
            return place
        if best.root_commit and not best.is_own:
            return Place(root_commit=best.root_commit, version=version)
        return structs.replace(place, root=f"{best.author.hex()}:{best.folder}", missing=False)
