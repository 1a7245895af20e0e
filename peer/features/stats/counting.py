"""Summing up sessions' activity by agent, machine, project and day."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date

from msgspec import structs

from crdt.items import NOTE
from crdt.sessions import CHUNK
from index.core.scope import Scope
from index.core.sources import SUBAGENT
from peer.features.stats.results import Activity, Recalls, Stats
from peer.memory.queries.activity import SessionDay, session_days
from peer.memory.view import View
from peer.runtime.times import local_time

NO_PROJECT = "(no project)"


def _summed(name: str, days: list[SessionDay]) -> Activity:
    sessions = {row.source.subject for row in days if row.source.relation != SUBAGENT}
    return Activity(
        name,
        len(sessions),
        sum(row.prompts for row in days),
        sum(row.commands for row in days),
        sum(row.edits for row in days),
    )


def _grouped(days: Iterable[SessionDay], name_of: Callable[[SessionDay], str]) -> list[Activity]:
    """Return the sums for each name, the busiest first."""
    groups: dict[str, list[SessionDay]] = {}
    for row in days:
        groups.setdefault(name_of(row), []).append(row)
    summed = (_summed(name, group) for name, group in groups.items())
    return sorted(summed, key=lambda activity: (-activity.sessions, -activity.prompts, activity.name))


def stats_of(view: View, scope: Scope, recalls: Recalls) -> Stats:
    days = session_days(view, scope)
    projects = view.projects
    machines = view.machines

    def project_label(row: SessionDay) -> str:
        project = projects.at(row.source.place)
        return project.label if project else NO_PROJECT

    project_ids = {project.label: project.id for project in projects.all}
    notes = {note.source.subject for note in view.items(NOTE, scope) if not note.fields.get("deleted")}
    total = _summed("", days)
    return Stats(
        total.sessions,
        total.prompts,
        total.commands,
        total.edits,
        notes=len(notes),
        since=first_day(scope.since) if scope.since else None,
        agents=_grouped(days, lambda row: row.source.agent),
        machines=_grouped(days, lambda row: machines.name(row.source.author)),
        projects=[structs.replace(row, id=project_ids.get(row.name)) for row in _grouped(days, project_label)],
        days=sorted(
            _grouped((row for row in days if row.day), lambda row: row.day), key=lambda activity: activity.name
        ),
        recalls=recalls,
        withheld=view.withheld(replace(scope, kinds=[CHUNK]), subagents=False),
    )


def first_day(since: int | None) -> date:
    return local_time(since or 0).date()
