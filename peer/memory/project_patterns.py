"""Matching projects by folder, remote, short name or wildcard, for exclusions and space rules."""

import glob
import os
import re
import shlex
import unicodedata
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePosixPath

from crdt.errors import BadArguments
from crdt.sessions import Place
from index.core.remotes import normal_remote
from peer.memory.places import cache_period, canonical_remote

_HOME = re.compile(r"^(?:\$HOME|\$\{HOME\})(?=/|$)")
_RELATIVE = re.compile(r"\.\.?(?:/|$)")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_CONTENTS = re.compile(r"(?<=[^/])(?:/+\*+)+/*$")  # the `/*` or `/**` that stands for all that a folder holds
_WILDCARD = re.compile(r"[*?[]")


class ProjectPatterns:
    """Case is ignored, as it is by the usual file systems of macOS. A folder stands for all that it holds too."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._folders: set[str] = set()
        self._names: set[str] = set()
        for pattern in patterns:
            folders, names = _meanings(pattern, cache_period())
            self._folders |= folders
            self._names |= names

    def __bool__(self) -> bool:
        return bool(self._folders or self._names)

    def cover(self, place: Place) -> bool:
        """Say whether any of the patterns matches a place."""
        if not self:
            return False
        folders = _with_parents(_spellings(place.cwd, place.root, place.main_root))
        if any(_matches(folder, self._folders) for folder in folders):
            return True
        remotes = [remote for remote in (place.remote, place.remote_alias) if remote]
        # Without a repository to mark a project's top, any folder on the way may be it.
        is_repository = place.remote or place.root_commit or place.root != place.cwd
        tops = _spellings(place.root, place.main_root) if is_repository else folders
        names = [tail for path in (*tops, *remotes) for tail in _tails(path)] + _with_parents(remotes)
        return any(_matches(name, self._names) for name in names)


def is_folder_pattern(pattern: str) -> bool:
    """Say whether a pattern is a folder's whole path, in any of the spellings that are understood."""
    return any(map(_is_absolute, _readings(pattern)))


def why_unusable(pattern: str) -> str:
    """Return the reason why a stored pattern could never match, or nothing if it can."""
    text = _readings(pattern)[-1]
    if _RELATIVE.match(text):
        return f"{pattern} is relative to a folder that is not known. Write its whole path, or begin it with ~/"
    if text.startswith("$"):
        return f"{pattern} begins with a variable, and only $HOME is understood. Write the folder's whole path"
    if text.startswith("~"):
        return f"{pattern} begins with the home of a user who is not known. Write the folder's whole path"
    return ""


def resolved_pattern(pattern: str, cwd: str) -> str:
    """Return a pattern that a caller typed in `cwd`, with a relative folder made whole. Raise if it is unusable.

    The name of a checkout stays a name, so that it also matches the other clones.
    """
    text = _readings(pattern)[-1]
    if cwd and text and not _is_absolute(text):
        folder = os.path.normpath(Path(cwd, _CONTENTS.sub("", text)))
        is_plain_folder = os.path.isdir(folder) and not os.path.exists(Path(folder, ".git"))  # noqa: PTH110, PTH112 (never raise)
        if _RELATIVE.match(text) or is_plain_folder:
            return os.path.normpath(Path(cwd, text))
    if reason := why_unusable(pattern):
        raise BadArguments(f"{reason}.")
    return pattern


def _readings(pattern: str) -> list[str]:
    """Return a pattern as it is written and, if that differs, as a shell would read its quotes. Homes are expanded."""
    readings = [pattern.strip()]
    with suppress(ValueError):
        words = shlex.split(pattern)
        if len(words) == 1 and words != readings and not _DRIVE.match(pattern):
            readings += words
    return [os.path.expanduser(_HOME.sub("~", text.removeprefix("file://"))) for text in readings]  # noqa: PTH111 (never raises)


def _is_absolute(text: str) -> bool:
    return text.startswith("/") or bool(_DRIVE.match(text))


@lru_cache(maxsize=1024)
def _meanings(pattern: str, _period: int) -> tuple[set[str], set[str]]:
    """Return the wildcard patterns for folders, and those for names and remotes, that one pattern stands for."""
    folders: set[str] = set()
    names: set[str] = set()
    for text in filter(None, _readings(pattern.replace("\0", ""))):
        if _is_absolute(text):
            folders |= _folder_patterns(text)
        elif remotes := _remote_patterns(text):
            names |= remotes
        else:
            name = _folded(text).strip("/").removesuffix(".git")
            names |= {name, name.replace("[", "[[]")}
            # In a settings file, `clients/acme` may well mean a folder in the home.
            below_home = Path.home() / _CONTENTS.sub("", text)
            if "/" in text and os.path.isdir(below_home):  # noqa: PTH112 (never raises)
                folders |= _folder_patterns(str(below_home))
    return folders, names


def _remote_patterns(text: str) -> set[str]:
    url = text.replace("?", "\0")  # in a URL, this wildcard would begin the query
    return {remote.replace("\0", "?") for remote in (normal_remote(url), canonical_remote(url)) if remote}


def _folder_patterns(text: str) -> set[str]:
    if _DRIVE.match(text):
        return {_CONTENTS.sub("", _folded(text)).rstrip("/")}
    whole = Path(os.path.normpath(text))
    path = Path(_CONTENTS.sub("", str(whole)))
    # As far as the path exists, its characters mean themselves.
    existing = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    rest = str(path.relative_to(existing))
    patterns = set()
    for start in _spellings(str(existing)):
        for ending in rest, rest.replace("[", "[[]"):
            patterns.add(str(PurePosixPath(glob.escape(start), _folded(ending))))
    if _WILDCARD.search(str(whole.relative_to(existing))):  # what it matches may be a link to somewhere else
        matches = glob.glob(str(whole.relative_to(existing)), root_dir=existing)  # noqa: PTH207 (never raises)
        patterns |= {glob.escape(name) for match in matches for name in _spellings(str(existing / match))[1:]}
    return patterns


def _spellings(*folders: str) -> list[str]:
    """Return each folder as it is written and, if that differs, with its symbolic links followed."""
    paths = (path for folder in folders if folder for path in (folder, _real_path(folder, cache_period())))
    return [_folded(path) for path in dict.fromkeys(paths)]


@lru_cache(maxsize=1024)
def _real_path(folder: str, _period: int) -> str:
    return os.path.realpath(folder) if folder.startswith("/") and "\0" not in folder else folder


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower().replace("\\", "/")


def _matches(text: str, patterns: set[str]) -> bool:
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def _with_parents(paths: list[str]) -> list[str]:
    return list({str(folder) for path in map(PurePosixPath, paths) for folder in (path, *path.parents)})


def _tails(path: str) -> list[str]:
    """Return a path and its shorter endings: `a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
