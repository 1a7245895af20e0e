"""Marks a session whose files have changed since. Finding no change proves nothing, so nothing is said then."""

from contextlib import suppress
from pathlib import Path

from index.answers.names import Kind
from index.answers.prose import listing
from index.answers.records import JOINED, Records
from index.reader import Index
from index.scope import Scope
from index.search.request import Hit, Request
from index.sources import Source

MAX_FILES, NAMED = 12, 3
GRACE_MS = 60_000  # formatters and commit hooks write just after a session's last event
EDITED = f"""SELECT name, key, event FROM chunks CROSS JOIN work USING (arrival) CROSS JOIN names ON name = names.id
             WHERE source = ? AND state AND {Kind.FILE.holds("+name")} AND key NOT LIKE '/%'"""


def _edited_later(records: Records, source: Source, name: int, own_edits: set[int]) -> bool:
    condition, values = records.condition
    query = f"SELECT event FROM {JOINED} WHERE name = ? AND state = 1 AND began > ? AND {condition}"
    return any(event not in own_edits for (event,) in records.db.execute(query, (name, source.ended, *values)))


def _written_later(path: Path, source: Source) -> bool:
    with suppress(OSError, ValueError):
        return path.stat().st_mtime * 1000 > source.ended + GRACE_MS
    return False


def adjust(index: Index, request: Request, hits: list[Hit]) -> None:
    by_project: dict[str, Records] = {}
    projects, machines = index.projects, index.machines
    for hit in hits:
        source = hit.source
        if not (source.events and source.ended and (project := projects.at(source.place))):
            continue
        if project.id not in by_project:
            by_project[project.id] = Records(index, Scope([project], visibility=request.scope.visibility))
        edits = index.db.execute(EDITED, (source.id,)).fetchall()
        own_edits = {event for _, _, event in edits}  # a fork repeats them
        here = machines.first_key(source.author) == machines.first_key(machines.me)
        root = next((one.root for one in project.evidence if here and one.id == source.place), "")
        changed = [
            path
            for name, path in list({name: path for name, path, _ in edits}.items())[:MAX_FILES]
            if _edited_later(by_project[project.id], source, name, own_edits)
            or (root and _written_later(Path(root, path), source))
        ]
        if changed:
            hit.marks.append(f"Its files have changed since: {listing([Path(path).name for path in changed], NAMED)}")
