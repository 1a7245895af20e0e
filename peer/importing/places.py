"""From the short label that another tool gives a project to a place, and to what the person has ruled about it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crdt.entry import LOCAL
from crdt.sessions import Place
from index.projects import Projects
from peer.capture.patterns import ProjectPatterns
from peer.capture.places import recent_place_of
from peer.capture.settings import CaptureSettings
from peer.machine import Machine
from peer.spaces.service import Spaces


class Placed(NamedTuple):
    place: Place
    excluded: bool = False
    local: bool = False  # whatever the rules say of `place`


def _dashed(text: str) -> str:
    return re.sub(r"(?:[^\w*?]|_)+", "-", f"-{text.lower()}-")


def folder_called(label: str, path: str) -> str:
    """Return the folder on the way to a file that a label stands for."""
    folders = reversed(PurePosixPath(path).parents) if path.startswith("/") and len(path) < 4096 else ()
    return next((str(folder) for folder in folders if _dashed(str(folder)).endswith(_dashed(label))), "")


def _may_cover(patterns: Iterable[str], label: str) -> bool:
    parts = (pattern.removesuffix(".git").split("/") for pattern in patterns)
    tails = (_dashed("/".join(part[start:])) for part in parts for start in range(len(part)))
    return any(fnmatchcase(_dashed(label), f"*{tail}*") for tail in tails if tail.strip("-*?"))


class Places:
    """Make it on the event loop; any thread may use it. `chosen` overrides every label."""

    def __init__(self, machine: Machine, projects: Projects, chosen: Place | None) -> None:
        self._projects, self._chosen = projects, chosen
        self._excluded = machine.settings(CaptureSettings).exclude
        self._exclusions = ProjectPatterns(self._excluded)
        self._local = [rule.label for rule in machine.service(Spaces).rules().values() if rule.space == LOCAL]
        self._placed: dict[tuple[str, str], Placed] = {}

    def at(self, place: Place) -> Placed:
        """What is excluded stays so under any other name."""
        excluded = bool(self._exclusions) and any(map(self._exclusions.cover, filter(None, (place, self._chosen))))
        return Placed(self._chosen or place, excluded)

    def labelled(self, label: str, folder: str = "") -> Placed:
        if (label, folder) not in self._placed:
            self._placed[label, folder] = self._find(label, folder)
        return self._placed[label, folder]

    def _find(self, label: str, folder: str) -> Placed:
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
        return Placed(place, excluded or _may_cover(self._excluded, label), _may_cover(self._local, label))
