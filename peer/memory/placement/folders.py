"""The project folders that this machine has seen, which keep a rule true after a folder is renamed or deleted."""

import glob
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from msgspec import structs

from crdt.sessions import Place
from peer.memory.placement.state import KnownFolder
from peer.memory.places import place_of

MAX_MATCHES = 200  # folders that one pattern names
# Programs, libraries and scratch files lie here, and a checkout among them is nobody's project.
SYSTEM_FOLDERS = "bin dev etc lib nix opt private proc sbin snap sys tmp usr var Applications Library System".split()


def is_repository(place: Place) -> bool:
    return bool(place.remote or place.root_commit or place.branch or place.created)


def project_of(place: Place) -> Place:
    """Return a place without what changes from day to day."""
    return structs.replace(place, branch="", commit="", cwd=place.root)


def is_incidental(path: str, beside: str) -> bool:
    """Say whether a path holds programs, settings or scratch files, to judge by where it lies.

    `beside` is a project's folder on the same machine. What lies next to it is as likely to be a project.
    """
    whole = PurePosixPath(path)
    for start in PurePosixPath(beside).parent, PurePosixPath(Path.home()):
        if len(start.parts) > 2 and whole.is_relative_to(start):
            return _has_hidden_part(whole.relative_to(start))
    return len(whole.parts) < 2 or whole.parts[1] in SYSTEM_FOLDERS or _has_hidden_part(whole)


def _has_hidden_part(path: PurePosixPath) -> bool:
    return any(part.startswith(".") for part in path.parts)


def folders_matching(pattern: str) -> list[str]:
    """Return the folders that a whole path, perhaps with wildcards, names now."""
    whole = os.path.normpath(os.path.expanduser(pattern.replace("${HOME}", "~").replace("$HOME", "~")))  # noqa: PTH111 (never raises)
    matches = [whole.rstrip("*/"), *islice(glob.iglob(whole), MAX_MATCHES)]  # noqa: PTH207 (never raises)
    return [path for path in dict.fromkeys(matches) if _exists(path)]


def _exists(folder: str) -> bool:
    return os.path.isdir(folder)  # noqa: PTH112 (never raises)


class KnownFolders:
    """By top folder. `unsaved` gathers the changes, for whoever next writes to the log."""

    def __init__(self, known: dict[str, KnownFolder]) -> None:
        self._known = known
        self.unsaved: dict[str, KnownFolder] = {}

    def set_named(self, folders: Iterable[str]) -> None:
        """Note the folders that rules and exclusions keep private, whether or not they still exist."""
        named = set(folders)
        for folder in filter(_exists, named):
            self.remember(place_of(folder))
        for root, known in list(self._known.items()):
            if root in named and not known.named:
                self._put(root, structs.replace(known, named=True))

    def remember(self, place: Place) -> None:
        if place.missing or not place.root.startswith("/"):
            return
        project = project_of(place)
        known = self._known.get(place.root)
        if not known:
            self._put(place.root, KnownFolder(project, in_doubt=not is_repository(project) and bool(self.lost())))
        elif known.place != project:
            remote_changed = known.place.remote != project.remote and known.place.root_commit == project.root_commit
            earlier = known.place if remote_changed else known.earlier
            self._put(place.root, structs.replace(known, place=project, earlier=earlier))

    def lost(self) -> list[Place]:
        """Return the private folders that are gone, and that no remote or commit would let Peer know again."""
        named = (known.place for known in list(self._known.values()) if known.named)
        return [place for place in named if not is_repository(place) and not _exists(place.root)]

    def holding(self, path: str) -> KnownFolder | None:
        """Return the innermost known project that a path lies in. The home folder is not a project."""
        whole = PurePosixPath(path)
        home = PurePosixPath(Path.home())
        folders = (folder for folder in (whole, *whole.parents) if not home.is_relative_to(folder))
        return next(filter(None, (self._known.get(str(folder)) for folder in folders)), None)

    def inside(self, folder: str) -> list[Place]:
        prefix = folder.rstrip("/") + "/"
        return [known.place for root, known in list(self._known.items()) if root.startswith(prefix)]

    def earlier_forms(self, place: Place) -> Iterator[Place]:
        """Yield what a checkout was before it was moved to another folder, or given another remote."""
        if not is_repository(place):
            return
        for root, known in list(self._known.items()):
            if root == place.root and known.earlier:
                yield known.earlier
            elif root != place.root and _is_same_repository(known.place, place) and not _exists(root):
                yield known.place

    def _put(self, root: str, known: KnownFolder) -> None:
        self._known[root] = self.unsaved[root] = known


def _is_same_repository(known: Place, place: Place) -> bool:
    if known.remote and place.remote:
        return known.remote == place.remote
    if known.root_commit:
        return known.root_commit == place.root_commit
    return bool(known.created) and (known.inode, known.created) == (place.inode, place.created)
