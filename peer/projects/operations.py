import secrets
from collections import Counter
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.log import wall_ms
from crdt.sessions import CHUNK, Place
from index.arrangements import DEFAULT, WORKSPACE, Workspace
from index.projects import UNROOTED, Evidence, Project
from index.reader import Index
from index.sources import SUBAGENT, Source
from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.capture.places import place_of
from peer.indexing.service import Indexing
from peer.items import write_item
from peer.projects.arranging import arrange, dissolve
from peer.recall.scopes import place_named, visibility_of
from peer.times import moment

ACTIVITY = f"""
    SELECT group_concat(owner) FILTER (WHERE kind = '{CHUNK}' AND relation != '{SUBAGENT}'), max(ended),
           place, space, author, editors, suspect
    FROM sources WHERE kind IN ('{CHUNK}', 'note') GROUP BY place, space, author, editors, suspect"""

Named = Annotated[str, described("a project's path, remote, name or id")]
NewName = Annotated[str, described("its name", max_length=100)]
WorkspaceName = Annotated[str, described("a workspace's name or id")]
InWorkspace = Annotated[str | None, described("a workspace's name or id")]


class ProjectInfo(Struct):
    id: str
    name: str
    workspace: str
    remotes: list[str]
    folders: list[str]
    root: str | None  # on this machine
    machines: list[str]
    sessions: int
    last_active: datetime | None


class ProjectList(Struct):
    projects: list[ProjectInfo]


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


def _described(call: Call, index: Index, chosen: list[Project], *, removed: bool = False) -> list[ProjectInfo]:
    projects, machines, visibility = index.projects, index.machines, visibility_of(call)
    sessions: dict[str, set[str]] = {}
    latest = Counter[str]()
    for subjects, ended, place, space, author, editors, suspect in index.db.execute(ACTIVITY):
        source = Source(0, 0, b"", CHUNK, space, author, editors=editors, suspect=suspect)
        if (project := projects.at(place)) and visibility.allows(source):
            latest[project.id] = max(latest[project.id], ended)
            sessions.setdefault(project.id, set()).update(subjects.split(",") if subjects else ())
    found = []
    for project in sorted(chosen, key=lambda project: -latest[project.id]):
        evidence = [one for one in project.evidence if visibility.authors is None or one.author in visibility.authors]
        if evidence and (removed or not project.removed or latest[project.id] > project.removed):
            info = ProjectInfo(
                id=project.id,
                name=project.name,
                workspace=projects.workspaces[project.workspace].name,
                remotes=sorted({one.remote for one in evidence} - {""}),
                folders=sorted({one.main_root or one.root for one in evidence} - {""}),
                root=projects.root_here(project),
                machines=sorted({machines.name(one.author) for one in evidence}),
                sessions=len(sessions.get(project.id, ())),
                last_active=moment(latest[project.id]) if latest[project.id] else None,
            )
            found.append(info)
    return found


async def _info(call: Call, evidence: Evidence) -> ProjectInfo:
    def describe(index: Index) -> ProjectInfo:
        if not (project := index.projects.holding(evidence)):
            raise PeerError("That project has just been forgotten.")
        return _described(call, index, [project], removed=True)[0]

    return await call.machine.service(Indexing).read(describe)


async def _index(call: Call) -> Index:
    return await call.machine.service(Indexing).caught_up()


def _project(call: Call, index: Index, name: str) -> Project:
    return index.projects.of(place_named(call, index, name)) or index.projects.named(name)


def _folder(call: Call, index: Index, path: str) -> Evidence:
    try:
        if (folder := call.path(path).resolve()).is_dir():
            return index.projects.evidence(place_of(str(folder)))
    except (OSError, ValueError, RuntimeError) as error:
        if isinstance(error, PeerError):
            raise
    raise PeerError(f"{path} is not a folder on this machine.")


def _name(given: str, taken: list[str]) -> str:
    name = " ".join(given.split())
    if not name or name.startswith(("/", ".", "~", "-")):
        raise BadArguments("A name must not be empty, nor begin like a path or a flag.")
    if name.casefold() in map(str.casefold, taken):
        raise PeerError(f"The name {name} is taken.", hint="Choose another, or merge the two.")
    return name


def _names_but(index: Index, project: Project | None) -> list[str]:
    return [one.name for one in index.projects.all if one != project and not one.removed]


@operation("projects", Group.RECALL, Access.READ)
async def projects(
    call: Call, *, workspace: InWorkspace = None, all: Annotated[bool, described("deleted ones too")] = False
) -> ProjectList:
    """List the projects of every machine, the latest first."""

    def run(index: Index) -> ProjectList:
        wanted = index.projects.workspace_named(workspace).id if workspace else None
        chosen = [project for project in index.projects.all if wanted in (None, project.workspace)]
        return ProjectList(_described(call, index, chosen, removed=all))

    return await call.machine.service(Indexing).read(run)


@operation("projects create", Group.RECALL)
async def create_project(
    call: Call,
    name: NewName,
    *,
    root: Annotated[str | None, described("its folder on this machine")] = None,
    workspace: InWorkspace = None,
) -> ProjectInfo:
    """Start a project before any agent has worked in it, with or without a folder."""
    index = await _index(call)
    folder = _folder(call, index, root) if root else None
    known = index.projects.holding(folder) if folder else None
    evidence = folder or index.projects.evidence(Place(root_commit=UNROOTED + secrets.token_hex(8)))
    fields: dict[str, object] = {"name": _name(name, _names_but(index, known)), "removed": 0}
    if workspace:
        fields["workspace"] = index.projects.workspace_named(workspace).id
    await arrange(call.machine, index.projects, known, fields, [evidence], folder)
    return await _info(call, evidence)


@operation("projects rename", Group.RECALL)
async def rename_project(call: Call, project: Named, name: NewName) -> ProjectInfo:
    """Give a project another name, on all your machines."""
    index = await _index(call)
    found = _project(call, index, project)
    await arrange(call.machine, index.projects, found, {"name": _name(name, _names_but(index, found))})
    return await _info(call, found.evidence[0])


@operation("projects root", Group.RECALL, Access.ADMIN)
async def root_project(call: Call, project: Named, folder: Annotated[str, described("its new folder")]) -> ProjectInfo:
    """Say where a project now is on this machine. The history of its old folder stays with it."""
    index = await _index(call)
    found, root = _project(call, index, project), _folder(call, index, folder)
    await arrange(call.machine, index.projects, found, {"name": found.name, "removed": 0}, root=root)
    return await _info(call, root)


@operation("projects merge", Group.RECALL, Access.ADMIN)
async def merge_projects(
    call: Call, project: Named, into: Annotated[str, described("the project whose name and workspace stay")]
) -> ProjectInfo:
    """Make one project of two, as when a folder has moved or a repository has a new remote and history.

    The first may also be a folder or a remote in which nothing is recorded yet. No session changes its space.
    """
    index = await _index(call)
    kept, place = _project(call, index, into), place_named(call, index, project)
    if (other := index.projects.of(place)) == kept:
        raise PeerError(f"Both are already the project {kept.name}.")
    added = other.evidence if other else [index.projects.evidence(place)]
    await arrange(call.machine, index.projects, kept, {"name": kept.name, "removed": 0}, added)
    return await _info(call, kept.evidence[0])


@operation("projects split", Group.RECALL, Access.ADMIN)
async def split_project(call: Call, project: Named) -> ProjectList:
    """Undo a project's merges, name, root and workspace."""
    found = _project(call, await _index(call), project)
    await dissolve(call.machine, found)

    def parts(index: Index) -> ProjectList:
        left = {one.id: one for one in map(index.projects.holding, found.evidence) if one}
        return ProjectList(_described(call, index, list(left.values())))

    return await call.machine.service(Indexing).read(parts)


@operation("projects move", Group.RECALL)
async def move_project(call: Call, project: Named, workspace: WorkspaceName) -> ProjectInfo:
    """Put a project in another workspace."""
    index = await _index(call)
    found = _project(call, index, project)
    await arrange(call.machine, index.projects, found, {"workspace": index.projects.workspace_named(workspace).id})
    return await _info(call, found.evidence[0])


@operation("projects delete", Group.RECALL, Access.ADMIN)
async def delete_project(call: Call, project: Named) -> ProjectRemoved:
    """Take a project off the list until an agent works in it again. Its memory stays: `peer forget` erases that."""
    index = await _index(call)
    found = _project(call, index, project)
    await arrange(call.machine, index.projects, found, {"name": "", "workspace": "", "removed": wall_ms()})
    return ProjectRemoved(found.id, found.name, (await _info(call, found.evidence[0])).sessions)


@operation("workspaces", Group.RECALL, Access.READ)
async def workspaces(call: Call) -> WorkspaceList:
    """List the workspaces: groups of projects that share one line."""

    def run(index: Index) -> WorkspaceList:
        listed = {one.id for one in _described(call, index, index.projects.all)}
        shown = [project for project in index.projects.all if project.id in listed]
        return WorkspaceList(
            [
                WorkspaceInfo(one.id, one.name, [project.name for project in shown if project.workspace == one.id])
                for one in index.projects.workspaces.values()
            ]
        )

    return await call.machine.service(Indexing).read(run)


async def _write(call: Call, subject: bytes, fields: dict[str, str], shown: str) -> WorkspaceInfo:
    await write_item(call.machine, WORKSPACE, subject, None, fields)
    await _index(call)
    listed = (await workspaces(call)).workspaces
    return next((one for one in listed if one.id == shown), listed[0])


def _workspace_names(index: Index, but: Workspace | None = None) -> list[str]:
    return [one.name for one in index.projects.workspaces.values() if one != but]


@operation("workspaces create", Group.RECALL)
async def create_workspace(call: Call, name: NewName) -> WorkspaceInfo:
    """Start a workspace. `peer projects move` puts projects in it."""
    made = Workspace(new_subject(), _name(name, _workspace_names(await _index(call))))
    return await _write(call, made.subject, {"name": made.name}, made.id)


@operation("workspaces rename", Group.RECALL)
async def rename_workspace(call: Call, workspace: WorkspaceName, name: NewName) -> WorkspaceInfo:
    """Give a workspace another name."""
    index = await _index(call)
    found = index.projects.workspace_named(workspace)
    return await _write(call, found.subject, {"name": _name(name, _workspace_names(index, found))}, found.id)


@operation("workspaces merge", Group.RECALL, Access.ADMIN)
async def merge_workspaces(call: Call, workspace: WorkspaceName, into: WorkspaceName) -> WorkspaceInfo:
    """Move all the projects of one workspace into another, and delete the first."""
    known = (await _index(call)).projects
    gone, kept = known.workspace_named(workspace), known.workspace_named(into)
    if gone.id in (DEFAULT.id, kept.id):
        raise PeerError(
            f"The workspace {gone.name} {'is the default, and stays' if gone.id == DEFAULT.id else 'is both'}."
        )
    return await _write(call, gone.subject, {"merged_into": kept.id}, kept.id)


@operation("workspaces delete", Group.RECALL, Access.ADMIN)
async def delete_workspace(call: Call, workspace: WorkspaceName) -> WorkspaceInfo:
    """Delete a workspace. Its projects go back to the default one, with all their memory."""
    return await merge_workspaces(call, workspace, DEFAULT.id)
