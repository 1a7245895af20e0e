"""How projects and workspaces are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, counted, dim, dotted, one_line, table, view
from peer.features.projects.operations import ProjectInfo, ProjectList, ProjectRemoved, WorkspaceInfo, WorkspaceList


@view
def project(result: ProjectInfo) -> Iterator[Line]:
    details = dotted(counted(result.sessions, "session"), result.workspace)
    yield accent(result.id), "  ", bold(result.name), "  ", details
    for place in *result.remotes, *result.folders:
        yield f"  {one_line(place, 200)}", dim("  (here)" if place == result.root else "")


def _whereabouts(info: ProjectInfo) -> str:
    """Return a project's remote, or else its folder, by which it can be told from others of the same name."""
    return next(filter(None, [*info.remotes, info.root, *info.folders]), "")


@view
def projects(result: ProjectList) -> Iterator[Line]:
    has_several_workspaces = len({info.workspace for info in result.projects}) > 1
    yield from table(
        (
            accent(info.id),
            bold(one_line(info.name, 40)),
            counted(info.sessions, "session"),
            dotted(
                info.workspace if has_several_workspaces else "",
                info.last_active and ago(info.last_active),
                ", ".join(info.machines),
                _whereabouts(info),
            ),
        )
        for info in result.projects
    )
    if not result.projects:
        yield "There are no projects yet. `peer index` finds those in which your agents have worked."
    if result.notice:
        yield result.notice
    for offer in result.offers:
        parts = counted(len(offer.projects), "project")
        yield f"{parts} with no checkout left may belong to {one_line(offer.name, 40)}. To merge: `{offer.command}`"


@view
def removed(result: ProjectRemoved) -> Iterator[Line]:
    yield f"{result.name} is off the list. Nothing was erased ({counted(result.sessions, 'session')})."
    yield dim(f"`peer forget --project {result.id}` erases its memory.")


@view
def workspace(result: WorkspaceInfo) -> Iterator[Line]:
    yield accent(result.id), "  ", bold(result.name), "  ", dim(one_line(", ".join(result.projects) or "no projects"))


@view
def workspaces(result: WorkspaceList) -> Iterator[Line]:
    for info in result.workspaces:
        yield from workspace(info)
