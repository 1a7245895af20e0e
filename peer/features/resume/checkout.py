"""Where on this machine a session goes on, and how that folder differs from the one in which it stopped."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from crdt.errors import PeerError
from crdt.sessions import EDIT, Event, Place
from index.core.formatting import listing
from index.core.sources import Source
from peer.memory.places import place_of
from peer.memory.view import View

MAX_FILE = 4 << 20
DISTINCTIVE_LINE = re.compile(r"[^\[\]…]{12,}")  # long enough, and with no mark of redaction or clipping


def is_folder(path: str) -> bool:
    return path.startswith("/") and os.path.isdir(path)  # noqa: PTH112 (never raises)


def checkout_for(view: View, source: Source, original: Place, cwd: str) -> Place:
    """Return the place on this machine at which to continue a session that ran at `original`.

    The checkout that the caller is in comes first, then the session's own, then any other of its project.
    """
    if not original.root:  # as in an imported chat
        return place_of(cwd)
    projects = view.projects
    project = projects.at(source.place)
    wanted = projects.identity(original, source.author)
    folders = [cwd]
    if ran_here(view, source):
        folders.append(original.root)
    if project:
        folders += [projects.root_here(project) or "", *project.folders]
    for folder in filter(is_folder, folders):
        place = place_of(folder)
        if projects.identity(place) & wanted:
            return place_of(_same_subfolder(original, place.root))
    name = project.name if project else "the session's project"
    hint = "Run this inside one, or name a folder with --folder."
    raise PeerError(f"This machine has no checkout of {name} that Peer knows of.", hint=hint)


def ran_here(view: View, source: Source) -> bool:
    return view.machines.first_key(source.author) == view.projects.my_machine


def _same_subfolder(original: Place, root: str) -> str:
    """Return the folder under another root that matches the session's working folder, or that root if it has none."""
    cwd = PurePosixPath(os.path.normpath(original.cwd))
    if not cwd.is_relative_to(original.root):
        return root
    subfolder = f"{root}/{cwd.relative_to(original.root)}"
    return subfolder if is_folder(subfolder) else root


def path_mapper(roots: Iterable[str], here: str) -> Callable[[str], str]:
    """Return a function that moves whole paths in a text from some folders to another."""
    old = sorted({root for root in roots if len(root) > 1}, key=len, reverse=True)
    if not old or old == [here]:
        return str
    # The pattern matches `here` too, or a `here` that lies inside an old folder would be moved again.
    choices = "|".join(map(re.escape, sorted([*old, here], key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.~-])(?:{choices})(?![\w-]|\.\w)")
    return lambda text: pattern.sub(lambda _: here, text)


def _revision(place: Place) -> str:
    words = []
    if place.commit:
        words.append(f"at commit {place.commit[:10]}")
    if place.branch:
        words.append(f"on {place.branch}")
    return " ".join(words)


def differences(original: Place, here: Place, events: Sequence[Event]) -> Iterator[str]:
    """Yield a sentence for each way in which this checkout is not as the session left it."""
    commits = {original.commit, here.commit} - {""}
    branches = {original.branch, here.branch} - {""}
    if len(commits) > 1 or len(branches) > 1:
        yield f"The session began {_revision(original)}; this checkout is {_revision(here)}."
    if missing := list(_missing_edits(Path(here.root), events)):
        yield f"This checkout does not show the session's last edits to {listing(missing, 3)}."


def _missing_edits(root: Path, events: Sequence[Event]) -> Iterator[str]:
    """Yield the files that lack the longest line which the session's last edit added to them.

    Files do not travel with a session, so work that was never committed is still on the other machine.
    """
    last_edits = {event.path: event for event in events if event.kind == EDIT and event.path and not event.failed}
    for name, edit in last_edits.items():
        added = (line.strip() for line in edit.text.split("\n") if line.strip() not in (edit.old or ""))
        longest = max(filter(DISTINCTIVE_LINE.fullmatch, added), key=len, default="")
        inside_root = not name.startswith(("/", "~")) and ".." not in Path(name).parts
        if longest and inside_root and _lacks(root / name, longest):
            yield name


def _lacks(path: Path, line: str) -> bool:
    try:
        return not path.is_file() or (path.stat().st_size < MAX_FILE and line.encode() not in path.read_bytes())
    except (OSError, ValueError):
        return False
