"""Which other projects a tool call enters, reads, edits or searches.

This errs towards finding too many: a word that merely looks like a path into a project counts as a visit to it.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

from msgspec import structs

from crdt.keys import DeviceId
from crdt.sessions import COMMAND, EDIT, OUTPUT, READ, TOOL, Event, Place
from peer.memory.placement.folders import is_incidental, is_repository, project_of
from peer.memory.placement.policy import Policy
from peer.memory.places import recent_place_of

MAX_FOLDERS = 16  # named by one command, from each of which its relative paths may start
MAX_OUTPUT_LINES = 2000

_QUOTED = re.compile(r""""([^"\n]{1,1024})"|'([^'\n]{1,1024})'""")
_WORD = re.compile(r"""(?:\\ |[^\s"'`;|&<>()=,:\\])+""")
_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_WILDCARD = re.compile(r"[*?[{]")
_SEARCH_COMMAND = re.compile(
    r"(?<![\w.-])(?:rg|ag|ack|find|fd|tree|tar|zip|rsync|[ef]?grep\b[^|;&\n]*\s(?:-\w*[rR]\w*|--recursive))\b"
    r"|(?<![\w.-])ls\s+-\w*R"
)
_SEARCH_TOOL = re.compile(r"\S*(?:grep|glob|search|find|list)", re.I)
_PATH_IN_OUTPUT = re.compile(r"^([^\s:][^:\n]{0,1024}/)", re.M)


class PathScanner:
    """Scans one session's events in order. For another machine's session, it can judge by the paths alone."""

    def __init__(self, policy: Policy, start: Place, author: DeviceId | None = None) -> None:
        self._policy = policy
        self._start = start  # the session's own project
        self._author = author
        self._is_here = author is None or author in policy.my_keys
        self._projects: dict[tuple[str, bool], Place | None] = {}
        self._names: dict[str, set[str]] = {}
        self._searches: dict[int, list[str]] = {}  # the folders of each search, by the call's id

    def entered(self, cwd: str, recorded: Place | None) -> set[Place]:
        """Return the other project that a working folder is in. `recorded` is what capture found there."""
        if recorded and is_repository(recorded) and not is_incidental(recorded.root, self._start.root):
            return {project_of(recorded)}
        return self._in_folders([cwd], must_exist=True)

    def touched(self, event: Event, cwd: str) -> set[Place]:
        if event.kind in (READ, EDIT) and event.path:
            path = self._whole(event.path, self._start.root)
            return self._in_folders([self._folder_of(path)], must_exist=True)
        if event.kind in (COMMAND, TOOL):
            return self._named_by(event, cwd)
        if event.kind == OUTPUT and (bases := self._searches.get(event.answers or 0)):
            hits = {match[1] for match in islice(_PATH_IN_OUTPUT.finditer(event.text), MAX_OUTPUT_LINES)}
            return self._in_folders([self._whole(hit, base) for hit in hits for base in bases])
        return set()

    def _named_by(self, call: Event, cwd: str) -> set[Place]:
        bases = [cwd]
        paths = []
        searched = []
        for word in dict.fromkeys(_words(call.text)):
            for base in [base for base in bases if self._may_be_path(word, base)]:
                fixed, *wildcard = _WILDCARD.split(self._whole(word, base), maxsplit=1)
                path = os.path.dirname(fixed) if wildcard else fixed  # noqa: PTH120 (never raises)
                paths.append(path)
                if self._is_folder(path) and path != "/":
                    if wildcard:
                        searched.append(path)
                    elif path not in bases and len(bases) < MAX_FOLDERS:
                        bases.append(path)  # as after `cd`, or with `git -C`
        if (_SEARCH_TOOL.match if call.kind == TOOL else _SEARCH_COMMAND.search)(call.text):
            searched += bases[1:] or bases
            self._searches[call.id] = bases
        places = self._in_folders([self._folder_of(path) for path in paths])
        if self._is_here:
            inside = (place for folder in searched for place in self._policy.folders.inside(folder))
            places.update(place for place in inside if is_repository(place) or self._policy.singles_out(place))
        return places

    def _may_be_path(self, word: str, base: str) -> bool:
        if word.startswith(("/", "~", "$")) and base != "":
            return word != "/" and not word.startswith("//") and (word[0] == "/" or bool(_HOME.match(word)))
        return "/" in word or word in ("..", "*") or word in self._names_in(base)

    def _names_in(self, folder: str) -> set[str]:
        if folder not in self._names:
            self._names[folder] = set()
            with suppress(OSError, ValueError):
                self._names[folder].update(os.listdir(folder) if self._is_here else ())  # noqa: PTH208 (names suffice)
        return self._names[folder]

    def _whole(self, path: str, base: str) -> str:
        home = str(Path.home()) if self._is_here else str(PurePosixPath(*PurePosixPath(self._start.root).parts[:3]))
        return os.path.normpath(PurePosixPath(base, _HOME.sub(lambda _: home, path).replace("\0", "")))

    def _is_folder(self, path: str) -> bool:
        return self._is_here and os.path.isdir(path)  # noqa: PTH112 (never raises)

    def _folder_of(self, path: str) -> str:
        """Return the folder that a file really lies in. What is not there may be a folder itself."""
        if not self._is_here:
            return path
        real = os.path.realpath(path)
        is_file = os.path.isfile(real) or (not self._is_folder(real) and "." in os.path.basename(real))  # noqa: PTH113, PTH119 (never raise)
        return os.path.dirname(real) if is_file else real  # noqa: PTH120 (never raises)

    def _in_folders(self, folders: list[str], *, must_exist: bool = False) -> set[Place]:
        """`must_exist` says that the folders were really there, so that one which is gone now raises doubt."""
        for folder in folders:
            if (folder, must_exist) not in self._projects:
                self._projects[folder, must_exist] = self._project_at(folder, must_exist)
        return {place for folder in folders if (place := self._projects[folder, must_exist])}

    def _project_at(self, folder: str, must_exist: bool) -> Place | None:
        """Return the project that a folder is in, unless that is the session's own, or the folder is in none."""
        if not folder.startswith("/"):
            return None
        policy = self._policy
        is_inside = self._is_in_start(folder)
        if self._is_here:
            place = recent_place_of(folder)
        else:
            place = structs.replace(self._start, cwd=folder) if is_inside else Place(folder, cwd=folder, missing=True)
        if is_repository(place) and place.root != self._start.root:
            if policy.singles_out(place) or not is_incidental(place.root, self._start.root):
                policy.folders.remember(place)
                return project_of(place) if not policy.singles_out(place) else _exactly(place)
            return None
        if policy.singles_out(place, self._author) and not policy.singles_out(self._start, self._author):
            return _exactly(place)  # a private folder may also lie inside a shared project
        if is_incidental(folder, self._start.root) or (is_repository(place) and not place.missing):
            return None
        known = policy.folders.holding(folder) if self._is_here else None
        if known:
            return None if known.place.root == self._start.root else known.place
        if is_inside:
            return None
        if place.missing:
            return _exactly(place) if must_exist or not self._is_here or self._is_among_projects(folder) else None
        # A plain folder may be a project that no session has begun in yet. One that holds this project is not.
        holds_start = any(PurePosixPath(path).is_relative_to(folder) for path in (self._start.root, Path.home()))
        return None if holds_start else _exactly(place)

    def _is_among_projects(self, folder: str) -> bool:
        """Say whether a path lies where a project may have been. Others, such as a URL's path, only look like one."""
        starts = PurePosixPath(self._start.root).parent, PurePosixPath(Path.home())
        return any(len(start.parts) > 1 and PurePosixPath(folder).is_relative_to(start) for start in starts)

    def _is_in_start(self, folder: str) -> bool:
        """The home folder is not a project, so what lies inside it is not part of it."""
        root = self._start.root
        return bool(root) and root != str(Path.home()) and PurePosixPath(folder).is_relative_to(root)


def _exactly(place: Place) -> Place:
    """Keep the working folder, which a rule or an exclusion may name."""
    return structs.replace(place, branch="", commit="")


def _words(text: str) -> Iterator[str]:
    text = text.replace("file://", " ")
    for match in _WORD.finditer(text):
        yield match[0].replace("\\ ", " ")
    for match in _QUOTED.finditer(text):
        if " " in (quoted := match[1] or match[2]) and "/" in quoted:
            yield quoted
