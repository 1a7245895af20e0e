"""The commands that list and arrange projects and workspaces."""

import secrets
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from crdt.clock import wall_ms
from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.sessions import PLACE_VERSION, Place
from index.core.evidence import Evidence
from index.core.project_overrides import DEFAULT, WORKSPACE, Workspace
from index.core.projects import UNROOTED, Project
from peer.features.projects.lost_checkouts import MergeOffer, likely_parts, merge_offers
from peer.features.projects.overrides import Overrides
from peer.memory.placement.audience import OWN_MACHINES
from peer.memory.places import place_of
from peer.memory.view import Memory, View
from peer.memory.writer import ItemChange, Writer
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Yes, described, operation
from peer.runtime.times import local_time

Named = Annotated[str, described("a project's path, remote, name or id")]
Kept = Annotated[str, described("the project whose id, name and workspace stay")]
NewName = Annotated[str, described("its name", max_length=100)]
WorkspaceName = Annotated[str, described("a workspace's name or id")]
InWorkspace = Annotated[str | None, described("a workspace's name or id")]


class ProjectInfo(Struct):
    id: str
    name: str
    label: str  # the name, with a remote or folder if another project has the same name
    workspace: str
    remotes: list[str]
    folders: list[str]
    root: str | None  # on this machine
    machines: list[str]
    sessions: int
    last_active: datetime | None


class ProjectList(Struct):
    projects: list[ProjectInfo]
    offers: list[MergeOffer] = []
    notice: str = ""


class ProjectRemoved(Struct):
    id: str
    name: str
    sessions: int  # which are all still there


class WorkspaceInfo(Struct):
    id: str
    name: str
    projects: list[str]


class WorkspaceList(Struct):
    workspaces: list[WorkspaceInfo]


def _described(view: View, chosen: Iterable[Project], *, with_removed: bool = False) -> list[ProjectInfo]:
    """Describe projects, the latest first."""
    projects = view.projects
    machines = view.machines
    sessions: dict[str, set[int]] = {}
    latest = Counter[str]()
    for place, owners, ended in view.activity():
        if project := projects.at(place):
            latest[project.id] = max(latest[project.id], ended)
            sessions.setdefault(project.id, set()).update(owners)
    return [
        ProjectInfo(
            id=project.id,
            name=project.name,
            label=project.label,
            workspace=projects.workspaces[project.workspace].name,
            remotes=project.remotes,
            folders=project.folders,
            root=projects.root_here(project),
            machines=sorted({machines.name(place.author) for place in project.evidence}),
            sessions=len(sessions.get(project.id, ())),
            last_active=local_time(latest[project.id]) if latest[project.id] else None,
        )
        for project in sorted(chosen, key=lambda project: -latest[project.id])
        if with_removed or not project.removed or latest[project.id] > project.removed
    ]


async def _write(call: Call, *changes: ItemChange) -> View:
    """Store changes, and return a view that shows them."""
    await Writer(call.machine).write(*changes)
    return await Memory(call).caught_up()


def _info(view: View, evidence: Evidence) -> ProjectInfo:
    project = view.projects.holding(evidence)
    if not project:
        raise PeerError("That project has just been forgotten.")
    return _described(view, [project], with_removed=True)[0]


def _project(view: View, name: str) -> Project:
    matching = view.projects_named(name)
    return matching[0] if len(matching) == 1 else view.projects.named(name)


def _folder(call: Call, view: View, path: str) -> Evidence:
    try:
        folder = call.path(path).resolve()
        if folder.is_dir():
            return view.projects.evidence(place_of(str(folder)))
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, PeerError):
            raise
    raise PeerError(f"{path} is not a folder on this machine.")


def _checked_name(given: str, taken: list[str]) -> str:
    name = " ".join(given.split())
    if not name or name.startswith(("/", ".", "~", "-")):
        raise BadArguments("A name must not be empty, nor begin like a path or a flag.")
    if name.casefold() in map(str.casefold, taken):
        raise PeerError(f"The name {name} is taken.", hint="Choose another, or merge the two.")
    return name


def _other_names(view: View, project: Project | None) -> list[str]:
    return [other.name for other in view.projects.all if other != project and not other.removed]


async def _change(call: Call, view: View, project: Project, **fields: object) -> ProjectInfo:
    return _info(await _write(call, Overrides(call.machine, view).change(project, fields)), project.evidence[0])


@operation("projects", Group.RECALL, Access.READ, for_agents=True, reports_folder=True)
async def projects(
    call: Call, *, workspace: InWorkspace = None, all: Annotated[bool, described("deleted ones too")] = False
) -> ProjectList:
    """List the projects of every machine, the latest first."""

    def run(view: View) -> ProjectList:
        wanted = view.projects.workspace_named(workspace).id if workspace else None
        chosen = {project.id: project for project in view.projects.all if wanted in (None, project.workspace)}
        offers = [offer for offer in merge_offers(view.projects) if offer.into in chosen]
        return ProjectList(_described(view, chosen.values(), with_removed=all), offers)

    return await Memory(call).read(run)


@operation("projects create", Group.RECALL, for_agents=True)
async def create_project(
    call: Call,
    name: NewName,
    *,
    root: Annotated[str | None, described("its folder on this machine")] = None,
    workspace: InWorkspace = None,
) -> ProjectInfo:
    """Start a project before any agent has worked in it, with or without a folder."""
    view = await Memory(call).caught_up()
    folder = _folder(call, view, root) if root else None
    known = view.projects.holding(folder) if folder else None
    evidence = folder or view.projects.evidence(
        Place(root_commit=UNROOTED + secrets.token_hex(8), version=PLACE_VERSION)
    )
    fields: dict[str, object] = {"name": _checked_name(name, _other_names(view, known)), "removed": 0}
    if workspace:
        fields["workspace"] = view.projects.workspace_named(workspace).id
    overrides = Overrides(call.machine, view)
    places = [overrides.anchor(known), evidence] if known else [evidence]
    return _info(await _write(call, overrides.start(places, fields, folder)), evidence)


@operation("projects rename", Group.RECALL, for_agents=True)
async def rename_project(call: Call, project: Named, name: NewName) -> ProjectInfo:
    """Give a project another name, on all your machines."""
    view = await Memory(call).caught_up()
    renamed = _project(view, project)
    return await _change(call, view, renamed, name=_checked_name(name, _other_names(view, renamed)))


@operation("projects root", Group.RECALL, Access.ADMIN)
async def root_project(call: Call, project: Named, folder: Annotated[str, described("its new folder")]) -> ProjectInfo:
    """Say where a project now is on this machine. The history of its old folder stays with it."""
    view = await Memory(call).caught_up()
    moved = _project(view, project)
    root = _folder(call, view, folder)
    return _info(await _write(call, Overrides(call.machine, view).merge(moved, [root], root)), root)


@operation("projects merge", Group.RECALL, Access.ADMIN)
async def merge_projects(call: Call, project: Named, into: Kept) -> ProjectInfo:
    """Make one project of two, as when a folder has moved or a repository has a new remote and history.

    The first may also be a folder or a remote in which nothing is recorded yet. No session changes its space.
    """
    view = await Memory(call).caught_up()
    kept = _project(view, into)
    place = view.place_named(project)
    other = view.projects.with_id(project) or view.projects.of(place)
    if other == kept:
        raise PeerError(f"Both are already the project {kept.name}.")
    overrides = Overrides(call.machine, view)
    added = overrides.anchor(other) if other else view.projects.evidence(place)
    return _info(await _write(call, overrides.merge(kept, [added])), kept.evidence[0])


@operation("projects gather", Group.RECALL, Access.ADMIN)
async def gather_projects(call: Call, into: Kept, *, yes: Yes = False) -> ProjectInfo:
    """Merge into a project those whose checkouts are gone and that have its name or its commits.

    It lists them and asks first. No session changes its space.
    """
    view = await Memory(call).caught_up()
    kept = _project(view, into)
    parts = likely_parts(view.projects, kept)
    if not parts:
        raise PeerError(
            f"No project whose checkout is gone has the name or the commits of {kept.name}.",
            hint="`peer projects merge` joins any two.",
        )
    listed = "".join(f"\n  {part.id}  {part.evidence[0].folder}" for part in parts)
    await call.confirm(f"The checkouts of these projects are gone:{listed}\nMerge them into {kept.label}?", yes=yes)
    # Each part has an item of its own, so that a local one does not keep the others' merges on this machine.
    overrides = Overrides(call.machine, view)
    merges = [overrides.merge(kept, [overrides.anchor(part)]) for part in parts]
    return _info(await _write(call, *merges), kept.evidence[0])


@operation("projects split", Group.RECALL, Access.ADMIN)
async def split_project(call: Call, project: Named) -> ProjectList:
    """Undo a project's merges, name, root and workspace.

    If it was never merged, make a project of each of its remotes, and of each of its folders that has none.
    """
    view = await Memory(call).caught_up()
    whole = _project(view, project)
    overrides = Overrides(call.machine, view)
    undone = overrides.undo(whole)
    separated = [] if whole.is_merged else overrides.separate(whole)
    notice = ""
    if not whole.is_merged and not separated:
        reason = f"{whole.name} cannot be split: {_why_whole(whole)}."
        if not undone:
            raise PeerError(reason, hint="A checkout becomes a project of its own once it has a remote of its own.")
        notice = f"{reason} Its name, root and workspace were undone."
    view = await _write(call, *undone, *separated)
    parts = {part.id: part for part in map(view.projects.holding, whole.evidence) if part}
    return ProjectList(_described(view, parts.values()), notice=notice)


def _why_whole(project: Project) -> str:
    if project.remote:
        return f"all its checkouts have the remote {project.remote}"
    return "it has only one folder" if project.evidence[0].is_own else "none of your own machines has worked in it"


@operation("projects move", Group.RECALL, for_agents=True)
async def move_project(call: Call, project: Named, workspace: WorkspaceName) -> ProjectInfo:
    """Put a project in another workspace."""
    view = await Memory(call).caught_up()
    return await _change(call, view, _project(view, project), workspace=view.projects.workspace_named(workspace).id)


@operation("projects delete", Group.RECALL, Access.ADMIN)
async def delete_project(call: Call, project: Named) -> ProjectRemoved:
    """Take a project off the list until an agent works in it again. Its memory stays: `peer forget` erases that."""
    view = await Memory(call).caught_up()
    deleted = _project(view, project)
    info = await _change(call, view, deleted, name="", workspace="", removed=wall_ms())
    return ProjectRemoved(deleted.id, deleted.name, info.sessions)


def _workspaces(view: View) -> list[WorkspaceInfo]:
    listed = {info.id for info in _described(view, view.projects.all)}
    shown = [project for project in view.projects.all if project.id in listed]
    return [
        WorkspaceInfo(id_, workspace.name, [project.label for project in shown if project.workspace == id_])
        for id_, workspace in view.projects.workspaces.items()
    ]


@operation("workspaces", Group.RECALL, Access.READ, for_agents=True, reports_folder=True)
async def workspaces(call: Call) -> WorkspaceList:
    """List the workspaces: groups of projects that share one activity feed."""
    return WorkspaceList(await Memory(call).read(_workspaces))


async def _change_workspace(call: Call, subject: bytes, fields: dict[str, str], shown_id: str) -> WorkspaceInfo:
    listed = _workspaces(await _write(call, ItemChange(WORKSPACE, subject, fields=fields, start_in=OWN_MACHINES)))
    return next((info for info in listed if info.id == shown_id), listed[0])


def _workspace_names(view: View, but: Workspace | None = None) -> list[str]:
    return [workspace.name for workspace in view.projects.workspaces.values() if workspace != but]


@operation("workspaces create", Group.RECALL, for_agents=True)
async def create_workspace(call: Call, name: NewName) -> WorkspaceInfo:
    """Start a workspace. `peer projects move` puts projects in it."""
    made = Workspace(new_subject(), _checked_name(name, _workspace_names(await Memory(call).caught_up())))
    return await _change_workspace(call, made.subject, {"name": made.name}, made.id)


@operation("workspaces rename", Group.RECALL, for_agents=True)
async def rename_workspace(call: Call, workspace: WorkspaceName, name: NewName) -> WorkspaceInfo:
    """Give a workspace another name."""
    view = await Memory(call).caught_up()
    renamed = view.projects.workspace_named(workspace)
    fields = {"name": _checked_name(name, _workspace_names(view, renamed))}
    return await _change_workspace(call, renamed.subject, fields, renamed.id)


@operation("workspaces merge", Group.RECALL, Access.ADMIN)
async def merge_workspaces(call: Call, workspace: WorkspaceName, into: WorkspaceName) -> WorkspaceInfo:
    """Move all the projects of one workspace into another, and delete the first."""
    known = (await Memory(call).caught_up()).projects
    deleted = known.workspace_named(workspace)
    kept = known.workspace_named(into)
    if deleted.id == DEFAULT.id:
        raise PeerError(f"The workspace {deleted.name} is the default, and stays.")
    if deleted.id == kept.id:
        raise PeerError(f"The workspace {deleted.name} cannot be merged into itself.")
    return await _change_workspace(call, deleted.subject, {"merged_into": kept.id}, kept.id)


@operation("workspaces delete", Group.RECALL, Access.ADMIN)
async def delete_workspace(call: Call, workspace: WorkspaceName) -> WorkspaceInfo:
    """Delete a workspace. Its projects go back to the default one, with all their memory."""
    return await merge_workspaces(call, workspace, DEFAULT.id)
