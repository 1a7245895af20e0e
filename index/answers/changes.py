"""Whether a session's files have changed since. Finding no change proves nothing, so nothing is said then."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from index.answers.names import Kind
from index.answers.records import JOINED, Records
from index.reader import Index
from index.scope import Scope, Visibility
from index.search.request import Hit
from index.sources import Source

MAX_FILES, NAMED = 12, 2
GRACE_MS = 60_000  # formatters and commit hooks write just after a session's last event
EDITED = f"""SELECT name, key, event FROM chunks CROSS JOIN work USING (arrival) CROSS JOIN names ON name = names.id
             WHERE source = ? AND state AND {Kind.FILE.holds("+name")} AND key NOT LIKE '/%'"""


def _written_later(root: str, path: str, source: Source) -> bool:
    with suppress(OSError, ValueError):
        return os.stat(f"{root}/{path}").st_mtime * 1000 > source.ended + GRACE_MS  # noqa: PTH116 (speed)
    return False


def _changed(records: Records, source: Source, root: str) -> Iterator[str]:
    condition, values = records.condition
    later = f"SELECT event FROM {JOINED} WHERE name = ? AND state = 1 AND second > ? AND {condition}"
    edits = records.db.execute(EDITED, (source.id,)).fetchall()
    own = {event for _, _, event in edits}  # a fork repeats them
    for name, path in islice({name: path for name, path, _ in edits}.items(), MAX_FILES):
        events = records.db.execute(later, (name, source.ended // 1000, *values))
        edited = any(event not in own for (event,) in events)
        events.close()
        if edited or (root and _written_later(root, path, source)):
            yield path.rpartition("/")[2]


def mark_changed(index: Index, visibility: Visibility, hits: Sequence[Hit]) -> None:
    """Mark the hits that are shown. This is too slow for a signal, which sees every candidate."""
    by_project: dict[str, Records] = {}
    projects, machines = index.projects, index.machines
    for hit in hits:
        source = hit.source
        if not (source.events and source.ended and (project := projects.at(source.place))):
            continue
        if project.id not in by_project:
            by_project[project.id] = Records(index, Scope([project], visibility=visibility))
        here = machines.first_key(source.author) == machines.first_key(machines.me)
        root = next((one.root for one in project.evidence if here and one.id == source.place), "")
        names = list(islice(_changed(by_project[project.id], source, root), NAMED + 1))
        if names:
            hit.marks.append(f"files changed since: {', '.join(names[:NAMED])}{' and more' * (len(names) > NAMED)}")
