"""Finding the place that another tool's short project label stands for, and whether it is excluded or local."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crdt.entry import LOCAL
from crdt.sessions import Place
from index.core.projects import Projects
from peer.memory.capture_settings import CaptureSettings
from peer.memory.places import recent_place_of
from peer.memory.project_patterns import ProjectPatterns
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine


class Placement(NamedTuple):
    place: Place
    excluded: bool = False
    local: bool = False  # it stays on this machine, whatever the rules say of `place`


def _dashed(text: str) -> str:
    """Return a name in lower case with dashes between and around its words, as other tools write labels."""
    return re.sub(r"(?:[^\w*?]|_)+", "-", f"-{text.lower()}-")


def folder_called(label: str, path: str) -> str:
    """Return the folder in a file's path that a label stands for, or "" if there is none."""
    folders = reversed(PurePosixPath(path).parents) if path.startswith("/") and len(path) < 4096 else ()
    return next((str(folder) for folder in folders if _dashed(str(folder)).endswith(_dashed(label))), "")


def _may_cover(patterns: Iterable[str], label: str) -> bool:
    """Say whether a label contains the last parts of any project pattern."""
    for pattern in patterns:
        parts = pattern.removesuffix(".git").split("/")
        for start in range(len(parts)):
            tail = _dashed("/".join(parts[start:]))
            if tail.strip("-*?") and fnmatchcase(_dashed(label), f"*{tail}*"):
                return True
    return False


class PlaceFinder:
    """Make it on the event loop; any thread may use it. `chosen` overrides every label."""

    def __init__(self, machine: Machine, projects: Projects, chosen: Place | None) -> None:
        self._projects = projects
        self._chosen = chosen
        self._excluded = machine.settings(CaptureSettings).exclude
        self._exclusions = ProjectPatterns(self._excluded)
        self._local = [rule.label for rule in machine.service(Spaces).rules().values() if rule.space == LOCAL]
        self._by_label: dict[tuple[str, str], Placement] = {}

    def at(self, place: Place) -> Placement:
        """Return where something from a place goes. It is excluded if either that place or the chosen one is."""
        excluded = bool(self._exclusions) and any(map(self._exclusions.cover, filter(None, (place, self._chosen))))
        return Placement(self._chosen or place, excluded)

    def labelled(self, label: str, folder: str = "") -> Placement:
        if (label, folder) not in self._by_label:
            self._by_label[label, folder] = self._find(label, folder)
        return self._by_label[label, folder]

    def _find(self, label: str, folder: str) -> Placement:
        if folder and "\0" not in folder and Path(folder).is_dir():
            return self.at(recent_place_of(folder))
        if not label.strip("-/ "):
            return self.at(Place())
        known = [
            project
            for project in self._projects.all
            if any(_dashed(name).endswith(_dashed(folder or label)) for name in (project.remote, *project.folders))
        ]
        if len(known) == 1:
            return self.at(self._projects.place(known[0]))
        # Too little is known to apply the rules exactly, so any that might mean this project counts.
        place, excluded, _ = self.at(Place(folder or label[:256], cwd=folder))
        return Placement(place, excluded or _may_cover(self._excluded, label), _may_cover(self._local, label))
