"""The project that a command is about: the one that it names, or else the one in which it is run."""

from pathlib import Path
from typing import Annotated

from crdt.errors import BadArguments
from crdt.sessions import Place
from peer.memory.view import View
from peer.runtime.operation import SESSION_PROJECT, described

ProjectOrCurrent = Annotated[str | None, described("the project; by default, this folder's"), SESSION_PROJECT]
NOWHERE = Place()


def is_project(view: View, place: Place) -> bool:
    """Say whether a place is a project, and not just a folder such as the person's home."""
    if place.remote or place.root_commit or place.branch:
        return True
    return bool(place.root) and Path(place.root) != Path.home() and view.projects.of(place) is not None


def project_of(view: View, name: str | None) -> Place | None:
    """Return the project that is named, or else the one in which the caller is."""
    place = view.place_named(name)
    return place if name or is_project(view, place) else None


def refuse_both(project: str | None, workspace: str | None) -> None:
    if project and workspace:
        raise BadArguments("A project and a workspace cannot both be given.")
