"""Finding transcripts in the agents' stores, and the folders in which more may appear."""

import glob
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from crdt.errors import Malformed
from peer import agents
from peer.agents.kit.lines import SHAPE_ERRORS
from peer.agents.kit.transcript_format import TranscriptFormat

RECENT_SECONDS = 86_400
MAX_DEPTH = 12
ANY_DEPTH = "**"
STAMP_LENGTH = 4  # numbers for each file
SIZE, MODIFIED_TIME, MODE = 0, 1, 3  # positions in a stamp


class AgentStore(NamedTuple):
    """A folder in which an agent keeps its sessions."""

    agent: str
    folder: str


class TranscriptFile(Struct, frozen=True, dict=True):
    """A file in an agent's store that holds one or more sessions."""

    agent: str
    store: str
    number: int  # its format's position among the agent's formats
    path: str

    @cached_property
    def format(self) -> TranscriptFormat:
        return agents.load(self.agent).formats[self.number]

    @cached_property
    def key(self) -> str:
        """The id under which the file's state is kept. It survives a move if the format can name the file."""
        identity = self.format.identity
        name = identity(Path(self.path)) if identity else self.path
        return blake2b(f"{self.agent}\0{self.store}\0{name}".encode(), digest_size=10).hexdigest()

    def stamp(self) -> tuple[int, ...]:
        """Return the size, time, inode and mode of the file and of each companion, or nothing if the file is gone."""
        stamps = [_stamp(path) for path in self.format.files_of(Path(self.path))]
        if not any(stamps[0]):
            return ()
        return tuple(number for stamp in stamps for number in stamp)


class _PartialMatch(NamedTuple):
    """A format's glob pattern, matched as far as some folder."""

    store: AgentStore
    number: int
    rest: tuple[str, ...]  # the parts of the pattern that are still to match
    depth: int = 0  # below the store


class Scanner:
    """Walks the stores once. It keeps each folder's partial matches, to classify a changed path without a new walk."""

    def __init__(self, stores: Iterable[AgentStore], walk: bool = True) -> None:
        self.stores = list(dict.fromkeys(stores))
        self.files: dict[str, set[TranscriptFile]] = {}  # by their own paths and their companions'
        self.watched: set[str] = set()  # the folders in which a change is likely
        self.problems: dict[AgentStore, dict[str, str]] = {}  # the cause, by path
        self._matches: dict[str, set[_PartialMatch]] = {}
        if not walk:
            return
        for store in self.stores:
            top = Path(store.folder)
            # A store that does not exist yet is watched from its nearest parent that does.
            start = next(folder for folder in (top, *top.parents) if os.path.isdir(folder))  # noqa: PTH112
            self._walk(str(start), _initial_matches(store, top.relative_to(start).parts))

    def all_files(self) -> set[TranscriptFile]:
        return {file for group in self.files.values() for file in group}

    def files_at(self, path: Path) -> set[TranscriptFile]:
        """Return the transcripts at a path, one for each format that it matches. This needs no walk."""
        files: set[TranscriptFile] = set()
        for store in self.stores:
            if path.is_relative_to(store.folder):
                matches = _initial_matches(store, ())
                for name in path.relative_to(store.folder).parts:
                    matches = _advance(matches, name)
                files |= {TranscriptFile(*match.store, match.number, str(path)) for match in matches if not match.rest}
        return files

    def changed(self, path: str) -> set[TranscriptFile]:
        """Return the transcripts that a change at this path may affect."""
        files = set(self.files.get(path, ()))
        folder, name = os.path.split(path)
        if matches := self._matches.get(folder):
            files |= self._visit(path, _advance(matches, name), os.path.isdir(path))  # noqa: PTH112
        # A session that is resumed may write again into the folder that bears its name.
        if files:
            session_folder = str(Path(path).with_suffix(""))
            if session_folder in self._matches and session_folder not in self.watched:
                files |= self._walk(session_folder, self._matches[session_folder], recent=True)
        return files

    def rescan(self, folders: Iterable[str]) -> set[TranscriptFile]:
        """Return the transcripts in these folders, and in any subfolders that were not seen before."""
        return {file for folder in folders for file in self._walk(folder, self._matches[folder], deep=False)}

    def _visit(
        self, path: str, matches: set[_PartialMatch], is_folder: bool, recent: bool = False
    ) -> set[TranscriptFile]:
        if is_folder:
            advanced = {match for match in matches if match.rest and match.depth < MAX_DEPTH}
            return self._walk(path, advanced, recent) if advanced else set()
        complete = [match for match in matches if not match.rest]
        if complete and not _is_utf8(path):
            self._report(complete, path, "its name is not UTF-8")
            return set()
        files = {TranscriptFile(*match.store, match.number, path) for match in complete}
        for file in files:
            for own_path in file.format.files_of(Path(path)):
                self.files.setdefault(str(own_path), set()).add(file)
        return files

    def _walk(
        self, folder: str, matches: set[_PartialMatch], recent: bool = False, deep: bool = True
    ) -> set[TranscriptFile]:
        """Return the transcripts below a folder. With `recent`, its folders are watched however old they are."""
        self._matches.setdefault(folder, set()).update(matches)
        try:
            with os.scandir(folder) as listing:
                listed = [(entry, _advance(matches, entry.name)) for entry in listing]
        except FileNotFoundError:
            return set()
        except OSError as error:
            self._report([match for match in matches if match.depth >= 0], folder, error.strerror or "unreadable")
            return set()
        entries = [(entry, advanced) for entry, advanced in listed if advanced]
        paths = [folder, *(entry.path for entry, _ in entries)]
        if (recent or any(map(_is_shared, matches)) or any(map(_is_recent, paths))) and _is_utf8(folder):
            self.watched.add(folder)
        files: set[TranscriptFile] = set()
        for entry, advanced in entries:
            if deep or entry.path not in self._matches:
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                files |= self._visit(entry.path, advanced, is_folder, recent)
        return files

    def _report(self, matches: list[_PartialMatch], path: str, problem: str) -> None:
        for match in matches:
            self.problems.setdefault(match.store, {})[os.fsencode(path).decode(errors="replace")] = problem


def stores_here(remembered: Iterable[AgentStore], projects: Iterable[str]) -> list[AgentStore]:
    """Return every place where an agent may keep sessions, whether it exists yet or not."""
    remembered = list(remembered)
    projects = [project for project in projects if project.startswith("/")]
    stores = []
    for name in agents.names():
        outline = agents.outline(name)
        named = [Path(store.folder) for store in remembered if store.agent == name]
        folders = outline.home_stores() + named
        if outline.lists_stores and (named or outline.has_run()):
            folders += _stores_listed_in(name, folders)
        folders += outline.stores_in(projects)
        real = [os.path.realpath(folder) for folder in map(str, folders) if "\0" not in folder]
        stores += [AgentStore(name, folder) for folder in real if _is_utf8(folder)]
    return list(dict.fromkeys(stores))


def _stores_listed_in(agent: str, folders: list[Path]) -> list[Path]:
    """Return the further stores that an agent names in files of its own."""
    stores: list[Path] = []
    if listed_stores := agents.load(agent).listed_stores:
        for folder in folders:
            with suppress(OSError, Malformed, *SHAPE_ERRORS):  # one agent's damaged file must not hide the others
                stores += listed_stores(folder)
    return stores


def _initial_matches(store: AgentStore, missing: tuple[str, ...]) -> set[_PartialMatch]:
    """Return a store's patterns, each preceded by the folders on the way to the store that do not exist yet."""
    prefix = tuple(map(glob.escape, missing))
    patterns = enumerate(agents.outline(store.agent).patterns)
    return {_PartialMatch(store, number, (*prefix, *pattern.split("/")), -len(prefix)) for number, pattern in patterns}


def _advance(matches: set[_PartialMatch], name: str) -> set[_PartialMatch]:
    """Return the matches that accept a file's or folder's name, each moved past it."""
    advanced = set()
    for store, number, rest, depth in matches:
        if rest[:1] == (ANY_DEPTH,):
            advanced.add(_PartialMatch(store, number, rest, depth + 1))
            rest = rest[1:]
        if rest and fnmatchcase(name, rest[0]):
            advanced.add(_PartialMatch(store, number, rest[1:], depth + 1))
    return advanced


def _is_shared(match: _PartialMatch) -> bool:
    """Say whether the folder serves many sessions. Such a folder is always watched."""
    shared_depth = agents.outline(match.store.agent).shared_depths[match.number]
    return shared_depth is None or match.depth <= shared_depth


def _is_recent(path: str) -> bool:
    return _stamp(path)[MODIFIED_TIME] / 1e9 > time.time() - RECENT_SECONDS


def _is_utf8(path: str) -> bool:
    return path.isascii() or path.encode(errors="replace").decode() == path


def _stamp(path: Path | str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except PermissionError:
        return 0, 0, 0, 1
    except (OSError, ValueError):
        return (0,) * STAMP_LENGTH
    return status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode
