"""Marks a hit whose quoted code has changed since. Finding no change proves nothing, so nothing is said then."""

import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crdt.sessions import EDIT, Event
from index.answers.quoted_code import Quote, Shown
from index.answers.records import JOINED, Records
from index.core.formatting import listing
from index.core.indexed_texts import DIALOGUE, located
from index.core.scope import Scope
from index.extract.event_reader import EventRef
from index.extract.names import Kind
from index.reader.view import IndexView
from index.search.request import Hit

# These bound the work for one hit, since every search does it.
MAX_EDITS = 60
MAX_CHUNKS = 4
MAX_QUOTES = 40
MAX_FILES = 4
MAX_FILE_BYTES = 1_000_000
FILES_NAMED = 2

# A session's edits inside its checkout, the nearest to an event first.
OWN_EDITS = f"""SELECT arrival, number, position + number AS place FROM chunks
                CROSS JOIN work USING (arrival) CROSS JOIN names ON name = names.id
                WHERE source = ? AND state AND {Kind.FILE.holds("+name")} AND key NOT LIKE '/%'
                ORDER BY abs(place - ? - (SELECT position FROM chunks WHERE arrival = ?)) LIMIT {MAX_EDITS}"""


class FileNow(NamedTuple):
    text: str  # empty if the file was deleted
    modified: int


def _within_chunk_limit(wanted: Iterable[EventRef]) -> Iterator[EventRef]:
    """Yield references until one needs a chunk too many."""
    arrivals = set()
    for at in wanted:
        arrivals.add(at.arrival)
        if len(arrivals) > MAX_CHUNKS:
            return
        yield at


def _quotes(records: Records, hit: Hit) -> dict[Quote, int]:
    """Return the session's own code that a hit shows, each with the time when it was last written."""
    shown = Shown(hit.shown_text)
    if hit.matched != EDIT and not (hit.matched in DIALOGUE and shown.may_quote):
        return {}
    at = EventRef(*located(hit.at))
    rows = records.db.execute(OWN_EDITS, (hit.source.id, at.number, at.arrival))
    places = {EventRef(arrival, number): place for arrival, number, place in rows}
    if hit.matched == EDIT:
        edit = records.reader.event(at) if at in places else None  # a refused edit has no record
        return dict.fromkeys(shown.lines_of(edit), edit.time) if edit else {}
    quotes: dict[Quote, int] = {}
    for edit in filter(None, map(records.reader.event, sorted(_within_chunk_limit(places), key=places.__getitem__))):
        # What the session took out again, it may well name as removed.
        for quote in [quote for quote in quotes if quote.path == edit.path]:
            if quote.is_in(edit.old or "") and not quote.is_in(edit.text):
                del quotes[quote]
        quotes |= dict.fromkeys([*shown.lines_of(edit), *shown.names_of(edit)], edit.time)
    return quotes


def _file_now(root: str, path: str) -> FileNow | None:
    """Return a file of a checkout, or None if the checkout is not here or the file cannot be read."""
    if not root:
        return None
    file = Path(root, path)
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
            return None
        return FileNow(file.read_text(encoding="utf-8"), int(status.st_mtime * 1000))
    except FileNotFoundError:
        return FileNow("", 0) if Path(root).is_dir() else None
    except (OSError, ValueError):
        return None


def _edits_after(records: Records, path: str, time: int) -> Iterator[Event]:
    """Yield the last edits of a file in any visible session, the latest first."""
    condition, values = records.condition
    query = f"""SELECT arrival, number FROM {JOINED} WHERE name = ? AND state = 1 AND second > ? AND {condition}
                ORDER BY second DESC, number DESC LIMIT {MAX_EDITS}"""
    rows = records.db.execute(query, (Kind.FILE.number(path), time // 1000, *values)).fetchall()
    return filter(None, map(records.reader.event, _within_chunk_limit(map(EventRef._make, rows))))


def _has_changed(records: Records, root: str, path: str, quotes: dict[Quote, int]) -> bool:
    """Say whether any quote of one file is gone from the checkout, or was taken out by an edit that it lacks."""
    known_at = max(quotes.values())
    if file := _file_now(root, path):
        if not all(quote.is_in(file.text) for quote in quotes):
            return True
        known_at = max(known_at, file.modified)
    undecided = list(quotes)
    for edit in _edits_after(records, path, known_at):
        if any(quote.is_removed_by(edit) for quote in undecided):
            return True
        undecided = [quote for quote in undecided if not quote.is_in(edit.text)]
    return False


def _changed_files(records: Records, hit: Hit, root: str) -> list[str]:
    by_path: dict[str, dict[Quote, int]] = {}
    for quote, time in list(_quotes(records, hit).items())[:MAX_QUOTES]:
        by_path.setdefault(quote.path, {})[quote] = time
    changed = [path for path in list(by_path)[:MAX_FILES] if _has_changed(records, root, path, by_path[path])]
    return list(dict.fromkeys(path.rpartition("/")[2] for path in changed))


def mark_changed(view: IndexView, hits: Sequence[Hit]) -> None:
    """Mark the hits that are shown. This is too slow for a signal, which sees every candidate."""
    by_project: dict[str, Records] = {}
    projects = view.projects
    machines = view.machines
    for hit in hits:
        source = hit.source
        project = projects.at(source.place)
        if not (source.events and source.ended and project):
            continue
        if project.id not in by_project:
            by_project[project.id] = Records(view, Scope([project]))
        root = ""  # another checkout may not have received the code yet
        if machines.first_key(source.author) == machines.first_key(machines.me):
            root = next((place.root for place in project.evidence if place.id == source.place), "")
        if names := _changed_files(by_project[project.id], hit, root):
            hit.marks.append(f"files changed since: {listing(names, FILES_NAMED)}")
