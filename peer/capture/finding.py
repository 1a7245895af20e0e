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
from peer.agents.kit.agent import Source
from peer.agents.kit.lines import MISSHAPEN

RECENT_SECONDS = 86_400
MAX_DEPTH = 12
ANY_DEPTH = "**"
STAMP = 4  # numbers for each file


class AgentStore(NamedTuple):
    agent: str
    folder: str


class Found(Struct, frozen=True, dict=True):
    agent: str
    store: str
    number: int  # of the agent's source
    path: str

    @cached_property
    def source(self) -> Source:
        return agents.load(self.agent).sources[self.number]

    @cached_property
    def key(self) -> str:
        identity = self.source.identity
        name = identity(Path(self.path)) if identity else self.path
        return blake2b(f"{self.agent}\0{self.store}\0{name}".encode(), digest_size=10).hexdigest()

    def stamp(self) -> tuple[int, ...]:
        """Return the size, time, inode and mode of each of its files; nothing when it is gone."""
        stamps = [_stamp(path) for path in self.source.files_of(Path(self.path))]
        return tuple(number for stamp in stamps for number in stamp) if any(stamps[0]) else ()


class _Trail(NamedTuple):
    """A source's pattern, followed part of the way."""

    store: AgentStore
    number: int
    rest: tuple[str, ...]
    depth: int = 0  # below the store


class Survey:
    """One walk through the stores. It remembers its way, so that it can tell what a changed path means."""

    def __init__(self, stores: Iterable[AgentStore], walk: bool = True) -> None:
        self.stores = list(dict.fromkeys(stores))
        self.files: dict[str, set[Found]] = {}  # by their own paths and their companions'
        self.watched: set[str] = set()
        self.problems: dict[AgentStore, dict[str, str]] = {}
        self._trails: dict[str, set[_Trail]] = {}
        for store in self.stores if walk else ():
            top = Path(store.folder)
            start = next(folder for folder in (top, *top.parents) if os.path.isdir(folder))  # noqa: PTH112
            self._walk(str(start), _trails_of(store, top.relative_to(start).parts))

    def everything(self) -> set[Found]:
        return {found for group in self.files.values() for found in group}

    def sources_at(self, path: Path) -> set[Found]:
        """Return what one file is, without a walk."""
        found: set[Found] = set()
        for store in self.stores:
            if path.is_relative_to(store.folder):
                trails = _trails_of(store, ())
                for name in path.relative_to(store.folder).parts:
                    trails = _after(trails, name)
                found |= {Found(*trail.store, trail.number, str(path)) for trail in trails if not trail.rest}
        return found

    def changed(self, path: str) -> set[Found]:
        """Return the sources that a change at this path may affect."""
        found = set(self.files.get(path, ()))
        folder, name = os.path.split(path)
        if trails := self._trails.get(folder):
            found |= self._visit(path, _after(trails, name), os.path.isdir(path))  # noqa: PTH112
        # A session that is resumed may write again into the folder that bears its name.
        if found and (own := str(Path(path).with_suffix(""))) in self._trails and own not in self.watched:
            found |= self._walk(own, self._trails[own], recent=True)
        return found

    def again(self, folders: Iterable[str]) -> set[Found]:
        return {found for folder in folders for found in self._walk(folder, self._trails[folder], deep=False)}

    def _visit(self, path: str, trails: set[_Trail], is_folder: bool, recent: bool = False) -> set[Found]:
        if is_folder:
            onward = {trail for trail in trails if trail.rest and trail.depth < MAX_DEPTH}
            return self._walk(path, onward, recent) if onward else set()
        ended = [trail for trail in trails if not trail.rest]
        if ended and not _is_text(path):
            self._report(ended, path, "its name is not UTF-8")
            return set()
        found = {Found(*trail.store, trail.number, path) for trail in ended}
        for one in found:
            for file in one.source.files_of(Path(path)):
                self.files.setdefault(str(file), set()).add(one)
        return found

    def _walk(self, folder: str, trails: set[_Trail], recent: bool = False, deep: bool = True) -> set[Found]:
        self._trails.setdefault(folder, set()).update(trails)
        try:
            with os.scandir(folder) as listing:
                entries = [(entry, after) for entry in listing if (after := _after(trails, entry.name))]
        except FileNotFoundError:
            return set()
        except OSError as error:
            self._report([trail for trail in trails if trail.depth >= 0], folder, error.strerror or "unreadable")
            return set()
        paths = [folder, *(entry.path for entry, _ in entries)]
        if (recent or any(map(_is_shared, trails)) or any(map(_is_recent, paths))) and _is_text(folder):
            self.watched.add(folder)
        found: set[Found] = set()
        for entry, after in entries:
            if deep or entry.path not in self._trails:
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
                found |= self._visit(entry.path, after, is_folder, recent)
        return found

    def _report(self, trails: list[_Trail], path: str, problem: str) -> None:
        for trail in trails:
            self.problems.setdefault(trail.store, {})[os.fsencode(path).decode(errors="replace")] = problem


def stores_here(remembered: Iterable[AgentStore], projects: Iterable[str]) -> list[AgentStore]:
    """Return every place where an agent may keep sessions, whether it exists yet or not."""
    known, projects = list(remembered), [project for project in projects if project.startswith("/")]
    stores = []
    for name in agents.names():
        outline, named = agents.outline(name), [Path(store.folder) for store in known if store.agent == name]
        folders = outline.home_stores() + named
        if outline.lists_stores and (named or outline.has_run()) and (listed := agents.load(name).listed_stores):
            for folder in list(folders):
                with suppress(OSError, Malformed, *MISSHAPEN):  # one agent's damaged file must not hide the others
                    folders += listed(folder)
        folders += outline.stores_in(projects)
        real = [os.path.realpath(folder) for folder in map(str, folders) if "\0" not in folder]
        stores += [AgentStore(name, folder) for folder in real if _is_text(folder)]
    return list(dict.fromkeys(stores))


def _trails_of(store: AgentStore, missing: tuple[str, ...]) -> set[_Trail]:
    lead = tuple(map(glob.escape, missing))
    patterns = enumerate(agents.outline(store.agent).patterns)
    return {_Trail(store, number, (*lead, *pattern.split("/")), -len(lead)) for number, pattern in patterns}


def _after(trails: set[_Trail], name: str) -> set[_Trail]:
    """Return the trails that lead on through a name."""
    onward = set()
    for store, number, rest, depth in trails:
        if rest[:1] == (ANY_DEPTH,):
            onward.add(_Trail(store, number, rest, depth + 1))
            rest = rest[1:]
        if rest and fnmatchcase(name, rest[0]):
            onward.add(_Trail(store, number, rest[1:], depth + 1))
    return onward


def _is_shared(trail: _Trail) -> bool:
    shared_depth = agents.outline(trail.store.agent).shared_depths[trail.number]
    return shared_depth is None or trail.depth <= shared_depth


def _is_recent(path: str) -> bool:
    return _stamp(path)[1] / 1e9 > time.time() - RECENT_SECONDS


def _is_text(path: str) -> bool:
    return path.isascii() or path.encode(errors="replace").decode() == path


def _stamp(path: Path | str) -> tuple[int, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except PermissionError:
        return 0, 0, 0, 1
    except (OSError, ValueError):
        return (0,) * STAMP
    return status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode
