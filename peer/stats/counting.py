"""Summing up the index's activity."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from crdt.items import NOTE
from crdt.sessions import CHUNK
from index.projections.activity import QUARTER_SECONDS
from index.reader import Index
from index.scope import Scope, Visibility
from index.sources import SUBAGENT, Source
from peer.stats.results import Activity, Recalls, Stats
from peer.times import moment

NO_PROJECT = "(no project)"


class _Day(NamedTuple):
    """One session's work on one day. Events without a time have no day."""

    source: Source
    day: str
    prompts: int = 0
    commands: int = 0
    edits: int = 0


def _days(index: Index, sources: list[Source], since: int | None) -> list[_Day]:
    query = f"""SELECT source, ifnull(date(nullif(quarter, 0) * {QUARTER_SECONDS}, 'unixepoch', 'localtime'), ''),
                       sum(prompts), sum(commands), sum(edits)
                FROM activity CROSS JOIN chunks USING (arrival) WHERE quarter >= ? GROUP BY 1, 2"""
    by_id = {source.id: source for source in sources}
    rows = index.db.execute(query, ((since or 0) // (1000 * QUARTER_SECONDS),))
    days = [_Day(by_id[number], *rest) for number, *rest in rows if number in by_id]
    # Two machines may have read the same transcript, so only the fullest reading of each day counts.
    days.sort(key=lambda one: (sum(one[2:]), one.source.id))
    fullest = {(one.source.subject, one.day): one for one in days}
    counted = {subject for subject, _ in fullest}
    return [*fullest.values(), *(_Day(source, "") for source in sources if source.subject not in counted)]


def _summed(name: str, days: list[_Day]) -> Activity:
    sessions = {one.source.subject for one in days if one.source.relation != SUBAGENT}
    return Activity(
        name,
        len(sessions),
        sum(one.prompts for one in days),
        sum(one.commands for one in days),
        sum(one.edits for one in days),
    )


def _by(days: Iterable[_Day], name_of: Callable[[_Day], str]) -> list[Activity]:
    groups: dict[str, list[_Day]] = {}
    for one in days:
        groups.setdefault(name_of(one), []).append(one)
    summed = (_summed(name, group) for name, group in groups.items())
    return sorted(summed, key=lambda one: (-one.sessions, -one.prompts, one.name))


def stats_of(index: Index, scope: Scope, recalls: Recalls) -> Stats:
    held = index.sources(replace(scope, kinds=[CHUNK], visibility=Visibility()))
    sources = list(filter(scope.visibility.allows, held))
    withheld = {one.subject for one in held if one.relation != SUBAGENT} - {one.subject for one in sources}
    days, projects, machines = _days(index, sources, scope.since), index.projects, index.machines
    notes = {note.source.subject for note in index.items(NOTE, scope) if not note.fields.get("deleted")}
    total = _summed("", days)
    return Stats(
        total.sessions,
        total.prompts,
        total.commands,
        total.edits,
        notes=len(notes),
        since=first_day(scope.since) if scope.since else None,
        agents=_by(days, lambda one: one.source.agent),
        machines=_by(days, lambda one: machines.name(one.source.author)),
        projects=_by(days, lambda one: project.name if (project := projects.at(one.source.place)) else NO_PROJECT),
        days=sorted(_by((one for one in days if one.day), lambda one: one.day), key=lambda one: one.name),
        recalls=recalls,
        withheld=len(withheld),
    )


def first_day(since: int | None) -> date:
    return moment(since or 0).date()
