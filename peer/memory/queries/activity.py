"""How many prompts, commands and edits each session had on each day."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from crdt.sessions import CHUNK
from index.core.copies import best_copies
from index.core.scope import Scope
from index.core.sources import Source
from index.projections.activity import QUARTER_SECONDS
from peer.memory.view import View


class SessionDay(NamedTuple):
    source: Source
    day: str  # a local ISO date, or "" for events without a time
    prompts: int = 0
    commands: int = 0
    edits: int = 0


def session_days(view: View, scope: Scope) -> list[SessionDay]:
    """Return a row for each day of each visible session in a scope. A session with no activity gets one empty row."""
    scope = replace(scope, kinds=[CHUNK])
    copies = {source.id: source for source in view.copies(scope)}
    query = f"""SELECT source, ifnull(date(nullif(quarter, 0) * {QUARTER_SECONDS}, 'unixepoch', 'localtime'), ''),
                       sum(prompts), sum(commands), sum(edits)
                FROM activity CROSS JOIN chunks USING (arrival) WHERE quarter >= ? GROUP BY 1, 2"""
    first_quarter = (scope.since or 0) // (1000 * QUARTER_SECONDS)
    by_day: dict[str, list[SessionDay]] = {}
    for source_id, day, *counts in view.db.execute(query, (first_quarter,)):
        if source_id in copies:
            by_day.setdefault(day, []).append(SessionDay(copies[source_id], day, *counts))
    # The copy is chosen for each day, since a session that went on elsewhere has days that only one copy holds.
    own = view.machines.own
    rows = [row for same_day in by_day.values() for row in best_copies(same_day, attrgetter("source"), own)]
    active = {row.source.subject for row in rows}
    return rows + [SessionDay(source, "") for source in view.sources(scope) if source.subject not in active]
