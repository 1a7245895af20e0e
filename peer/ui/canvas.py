"""Everything as one tree: workspace, project, session, task, result."""

from collections import Counter
from datetime import datetime
from typing import Literal

from msgspec import Struct

from crdt.sessions import CHUNK
from index.reader import Index, printed_id
from index.scope import Scope
from index.sources import SUBAGENT
from peer.api.call import Call
from peer.indexing.service import Indexing
from peer.line.task_operations import tasks
from peer.line.tasks import Task
from peer.projects.operations import ProjectInfo, projects
from peer.recall.scopes import visibility_of
from peer.times import moment

MAX_TASKS = 300
MAX_LABEL = 200


class Branch(Struct):
    id: str
    parent: str | None
    kind: Literal["workspace", "project", "session", "task", "result"]
    label: str
    target: str  # the id by which the other operations know it
    detail: str = ""
    agent: str | None = None
    time: datetime | None = None


class Canvas(Struct):
    branches: list[Branch]


async def canvas_of(call: Call, latest: int) -> Canvas:
    listed, work = (await projects(call)).projects, (await tasks(call, all=True, limit=MAX_TASKS)).tasks

    def grow(index: Index) -> Canvas:
        sessions = _sessions(index, Scope(kinds=[CHUNK], visibility=visibility_of(call)), listed, work, latest)
        homes = {one.name: f"project {one.id}" for one in listed}
        branches = [*_projects(listed), *sessions.values()]
        for task in work:
            holder = sessions.get(task.holder.session or "") if task.holder else None
            branches += _task(task, holder.id if holder else homes.get(task.project or ""))
        return Canvas(branches)

    return await call.machine.service(Indexing).read(grow)


def _projects(listed: list[ProjectInfo]) -> list[Branch]:
    names = dict.fromkeys(one.workspace for one in listed)
    branches = [Branch(f"workspace {name}", None, "workspace", name, name) for name in names]
    for one in listed:
        size = f"{one.sessions:,} session{'s' * (one.sessions != 1)}"
        branches.append(Branch(f"project {one.id}", f"workspace {one.workspace}", "project", one.name, one.id, size))
    return branches


def _sessions(
    index: Index, scope: Scope, listed: list[ProjectInfo], work: list[Task], latest: int
) -> dict[str, Branch]:
    """Return each project's latest sessions, and any that holds a task, by the agent's own id."""
    holders, shown = {task.holder.session for task in work if task.holder}, {one.id for one in listed}
    found, taken, known = dict[str, Branch](), Counter[str](), index.projects
    for source in index.sources(scope):
        project = known.at(source.place)
        if not project or project.id not in shown or source.relation == SUBAGENT or source.session in found:
            continue
        if taken[project.id] < latest or source.session in holders:
            taken[project.id] += 1
            id, parent = printed_id(source.subject), f"project {project.id}"
            facts = index.machines.name(source.author), source.agent, moment(source.ended)
            found[source.session] = Branch(f"session {id}", parent, "session", source.title or id, id, *facts)
    return found


def _task(task: Task, parent: str | None) -> list[Branch]:
    stem = Branch(f"task {task.id}", parent, "task", task.title, task.id, task.status, time=task.updated)
    return [stem] + [
        Branch(f"result {task.id} {number}", stem.id, "result", act.text[:MAX_LABEL], task.id, act.outcome or "")
        for number, act in enumerate(task.results)
    ]
