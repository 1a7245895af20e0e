from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, counted, dim, dotted, one_line, table, view
from peer.projects.operations import ProjectInfo, ProjectList, ProjectRemoved, WorkspaceInfo, WorkspaceList


@view
def project(result: ProjectInfo) -> Iterator[Line]:
    yield (
        accent(result.id),
        "  ",
        bold(result.name),
        "  ",
        dotted(counted(result.sessions, "session"), result.workspace),
    )
    for place in *result.remotes, *result.folders:
        yield f"  {one_line(place, 200)}", dim("  (here)" * (place == result.root))


@view
def projects(result: ProjectList) -> Iterator[Line]:
    several = len({one.workspace for one in result.projects}) > 1
    yield from table(
        (
            accent(one.id),
            bold(one_line(one.name, 40)),
            counted(one.sessions, "session"),
            dotted(
                one.workspace * several,
                one.last_active and ago(one.last_active),
                ", ".join(one.machines),
                next(iter([*one.remotes, one.root, *one.folders]), "") or next(iter(one.folders), ""),
            ),
        )
        for one in result.projects
    )
    if not result.projects:
        yield "There are no projects yet. `peer index` finds those in which your agents have worked."


@view
def removed(result: ProjectRemoved) -> Iterator[Line]:
    yield f"{result.name} is off the list. Nothing was erased ({counted(result.sessions, 'session')})."
    yield dim(f"`peer forget --project {result.id}` erases its memory.")


@view
def workspace(result: WorkspaceInfo) -> Iterator[Line]:
    yield accent(result.id), "  ", bold(result.name), "  ", dim(one_line(", ".join(result.projects) or "no projects"))


@view
def workspaces(result: WorkspaceList) -> Iterator[Line]:
    for one in result.workspaces:
        yield from workspace(one)
