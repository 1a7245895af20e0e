"""Chooses the part of the memory that an answer draws on: by default, the project that the caller is in."""

import os
from pathlib import Path
from typing import Annotated

from crdt.sessions import Place
from index.answers.files import WantedFile
from index.answers.records import Records
from index.core.scope import Scope
from peer.memory.places import place_of
from peer.memory.view import View
from peer.runtime.call import Call
from peer.runtime.operation import described

EVERY_PROJECT = "all"
Where = Annotated[str | None, described("a project's path, remote or short name, or `all`; by default, this folder's")]


def records_of(
    call: Call, view: View, project: str | None, machine: str | None = None, since: str | None = None
) -> Records:
    """Return the records that the flags choose. Without `project`, they are those of the caller's project.

    In the home folder, and in one where nothing was recorded, they are those of every project.
    """
    records = Records(view, view.scope(None if project == EVERY_PROJECT else project, None, machine, since))
    if project or not call.cwd or Path(call.cwd) == Path.home():
        return records
    here = view.projects.of(place_of(call.cwd))
    return records.within(projects=[here]) if here else records


def file_named(call: Call, view: View, path: str, project: str | None) -> tuple[Records, WantedFile]:
    """Return the records of a file's project, and its path as sessions record it.

    A path that leads to nothing on this machine is taken as the end of a longer one.
    """
    absolute = os.path.normpath(Path(call.cwd, os.path.expanduser(path)))  # noqa: PTH111 (never raises)
    if not project and call.cwd and "\0" not in absolute:
        is_local = path.startswith(("/", "~", "./", "../")) or os.path.lexists(absolute)
        if is_local and (in_project := _in_known_project(view, Path(absolute))):
            return in_project
    if path.startswith(("/", "~")):
        return records_of(call, view, project or EVERY_PROJECT), WantedFile(absolute)
    return records_of(call, view, project), WantedFile(os.path.normpath(path))


def _in_known_project(view: View, file: Path) -> tuple[Records, WantedFile] | None:
    place = place_of(os.path.realpath(file.parent))
    if not place.root:
        return None
    roots = [place]
    if not os.path.lexists(f"{place.root}/.git"):
        # Outside a checkout, sessions record paths from the folder in which they began, which may lie further up.
        roots += [Place(root=str(folder)) for folder in Path(place.root).parents]
    for root in roots:
        if Path(root.root) != Path.home() and (project := view.projects.of(root)):
            relative = Path(place.cwd, file.name).relative_to(root.root)
            return Records(view, Scope([project])), WantedFile(str(relative), exact=True)
    return None
