"""From the flags that narrow a question to the part of the index that it is about."""

from dataclasses import replace
from typing import Annotated

from crdt.entry import PERSONAL
from crdt.errors import PeerError
from crdt.sessions import Place
from index.projects import Project
from index.reader import Index
from index.scope import Scope, Visibility
from peer.api.call import Call
from peer.api.operation import described
from peer.capture.places import normal_remote, place_of
from peer.spaces.service import Spaces
from peer.times import parse_time

Agent = Annotated[str | None, described("only this agent's, such as claude or codex")]
MachineName = Annotated[str | None, described("only what this machine recorded")]
Since = Annotated[str | None, described("only from this time on: 2027-01-31, or an age such as 3d")]


def visibility_of(call: Call) -> Visibility:
    """Return whose memory this caller may be shown."""
    return call.machine.service(Spaces).visibility(call.face)


def _folder(call: Call, name: str) -> Place | None:
    try:
        return place_of(str(path.resolve())) if (path := call.path(name)).is_dir() else None
    except (OSError, ValueError, RuntimeError):
        return None


def _is_path(name: str) -> bool:
    return name.startswith(("/", ".", "~"))


def projects_named(call: Call, index: Index, name: str) -> list[Project]:
    """Return the projects that `--project` means: none for a folder in which nothing was recorded yet."""
    projects, folder = index.projects, _folder(call, name)
    known = projects.matching(normal_remote(name) or name)
    if folder and (here := projects.of(folder)) and (_is_path(name) or here in known or not known):
        return [here]
    if known or folder:
        return known
    return [projects.named(name)]


def place_named(call: Call, index: Index, name: str | None) -> Place:
    """Return the place under which to record something for `--project`, or else for the caller's folder."""
    if not name:
        return place_of(call.cwd) if call.cwd else Place()
    known = index.projects.matching(normal_remote(name) or name)
    if (folder := _folder(call, name)) and (_is_path(name) or not known or index.projects.of(folder) in known):
        return folder
    try:
        return index.projects.place_called(normal_remote(name) or name, index.machines.rosters[PERSONAL].authors)
    except PeerError:
        if known or not normal_remote(name):
            raise
        return Place(remote=normal_remote(name))


def scope_of(
    call: Call,
    index: Index,
    project: str | None = None,
    agent: str | None = None,
    machine: str | None = None,
    since: str | None = None,
) -> Scope:
    scope = Scope(agent=agent or None, since=parse_time(since) if since else None, visibility=visibility_of(call))
    if project:
        scope = replace(scope, projects=projects_named(call, index, project))
    return replace(scope, machines=index.machines.named(machine)) if machine else scope
