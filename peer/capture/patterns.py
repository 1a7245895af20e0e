"""Naming projects by folder, remote, short name or wildcard, as exclusions and space rules do."""

import os
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from crdt.sessions import Place
from peer.capture.places import normal_remote


class ProjectPatterns:
    """Case is ignored, as it is by the usual file systems of macOS."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._folders: set[str] = set()
        self._names: set[str] = set()
        for pattern in filter(None, map(str.strip, patterns)):
            if pattern.startswith(("/", "~")):
                folder = os.path.normpath(os.path.expanduser(pattern))  # noqa: PTH111 (never raises)
                self._folders |= {folder.lower(), os.path.realpath(folder).lower()}
            else:
                self._names.add(normal_remote(pattern) or pattern.lower().strip("/").removesuffix(".git"))

    def __bool__(self) -> bool:
        return bool(self._folders or self._names)

    def cover(self, place: Place) -> bool:
        folders = [folder.lower().replace("\\", "/") for folder in (place.cwd, place.root, place.main_root) if folder]
        # Without a repository to mark a project's top, any folder on the way may be it.
        is_repository = place.remote or place.root_commit or place.root != place.cwd
        tops = [place.root.lower(), place.main_root.lower()] if is_repository else _with_parents(folders)
        remotes = _with_parents([place.remote]) if place.remote else []
        return (
            any(_matches(folder, self._folders) for folder in _with_parents(folders))
            or any(_matches(tail, self._names) for name in (*tops, place.remote) for tail in _tails(name))
            or any(_matches(remote, self._names) for remote in remotes)
        )


def _matches(text: str, patterns: set[str]) -> bool:
    return text in patterns or any(fnmatchcase(text, pattern) for pattern in patterns)


def _with_parents(paths: list[str]) -> list[str]:
    return [str(one) for path in map(PurePosixPath, paths) for one in (path, *path.parents)]


def _tails(path: str) -> list[str]:
    parts = path.split("/") if path else []
    return ["/".join(parts[start:]) for start in range(len(parts))]
