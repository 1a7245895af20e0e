"""Where on this machine a session goes on, and how that folder differs from the one in which it stopped."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from crdt.errors import PeerError
from crdt.sessions import EDIT, Event, Place
from index.reader import Index
from index.sources import Source
from index.wording import listing
from peer.capture.places import place_of

MAX_FILE = 4 << 20
TELLING_LINE = re.compile(r"[^\[\]…]{12,}")  # long enough to be particular, with no mark of redaction or clipping


def is_folder(path: str) -> bool:
    return path.startswith("/") and os.path.isdir(path)  # noqa: PTH112 (never raises)


def checkout_for(index: Index, source: Source, then: Place, cwd: str) -> Place:
    """Prefer the checkout that the caller is in, then the session's own, then any of its project's here."""
    if not then.root:  # as in an imported chat
        return place_of(cwd)
    projects = index.projects
    project, wanted = projects.at(source.place), projects.identity(then, source.author)
    mine = index.machines.first_key(source.author) == projects.my_machine
    known = [projects.root_here(project) or "", *project.folders] if project else []
    for folder in filter(is_folder, [cwd, *[then.root] * mine, *known]):
        if projects.identity(place := place_of(folder)) & wanted:
            inside = PurePosixPath(os.path.normpath(then.cwd))
            if inside.is_relative_to(then.root) and is_folder(same := f"{place.root}/{inside.relative_to(then.root)}"):
                return place_of(same)
            return place_of(place.root)
    name = project.name if project else "the session's project"
    hint = "Run this inside one, or name a folder with --folder."
    raise PeerError(f"This machine has no checkout of {name} that Peer knows of.", hint=hint)


def path_mapper(roots: Iterable[str], here: str) -> Callable[[str], str]:
    """Return a function that moves whole paths in a text from some folders to another."""
    old = sorted({root for root in roots if len(root) > 1}, key=len, reverse=True)
    if not old or old == [here]:
        return str
    # `here` too, so that it is left as it is where it lies inside an old folder.
    choices = "|".join(map(re.escape, sorted([*old, here], key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.~-])(?:{choices})(?![\w-]|\.\w)")
    return lambda text: pattern.sub(lambda _: here, text)


def _at(place: Place) -> str:
    return " ".join(
        filter(None, (place.commit and f"at commit {place.commit[:10]}", place.branch and f"on {place.branch}"))
    )


def differences(then: Place, here: Place, events: Sequence[Event]) -> Iterator[str]:
    """Yield what the person and the agent should know before they rely on the session's picture of the files."""
    commits, branches = {then.commit, here.commit} - {""}, {then.branch, here.branch} - {""}
    if len(commits) > 1 or len(branches) > 1:
        yield f"The session began {_at(then)}; this checkout is {_at(here)}."
    if missing := list(_missing_edits(Path(here.root), events)):
        yield f"This checkout does not show the session's last edits to {listing(missing, 3)}."


def _missing_edits(root: Path, events: Sequence[Event]) -> Iterator[str]:
    """Files do not travel with a session, so work that was never committed is still on the other machine."""
    last = {event.path: event for event in events if event.kind == EDIT and event.path and not event.failed}
    for name, edit in last.items():
        added = (line.strip() for line in edit.text.split("\n") if line.strip() not in (edit.old or ""))
        line = max(filter(TELLING_LINE.fullmatch, added), key=len, default="")
        if line and not name.startswith(("/", "~")) and ".." not in Path(name).parts and _lacks(root / name, line):
            yield name


def _lacks(path: Path, line: str) -> bool:
    try:
        return not path.is_file() or (path.stat().st_size < MAX_FILE and line.encode() not in path.read_bytes())
    except (OSError, ValueError):
        return False
