"""The page's map: one tree of workspaces, projects, sessions, tasks and results."""

from collections import Counter
from datetime import datetime
from typing import Literal

from msgspec import Struct

from crdt.sessions import CHUNK
from index.core.formatting import counted
from index.core.ids import printed_id
from index.core.scope import Scope
from index.core.sources import SUBAGENT
from peer.features.messaging.task_operations import tasks
from peer.features.messaging.tasks import Task
from peer.features.projects.operations import ProjectInfo, projects
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.times import local_time

MAX_TASKS = 300
MAX_LABEL = 200


class CanvasNode(Struct):
    id: str
    parent: str | None
    kind: Literal["workspace", "project", "session", "task", "result"]
    label: str
    target: str  # the id by which the other operations know it
    detail: str = ""
    agent: str | None = None
    time: datetime | None = None


class Canvas(Struct):
    branches: list[CanvasNode]


async def canvas_of(call: Call, sessions_per_project: int) -> Canvas:
    all_projects = (await projects(call)).projects
    all_tasks = (await tasks(call, all=True, limit=MAX_TASKS)).tasks
    sessions = await Memory(call).read(lambda view: _session_nodes(view, all_projects, all_tasks, sessions_per_project))
    project_node_ids = {project.name: f"project {project.id}" for project in all_projects}
    nodes = [*_project_nodes(all_projects), *sessions.values()]
    for task in all_tasks:
        holder = sessions.get(task.holder.session or "") if task.holder else None
        nodes += _task_nodes(task, parent=holder.id if holder else project_node_ids.get(task.project or ""))
    return Canvas(nodes)


def _project_nodes(all_projects: list[ProjectInfo]) -> list[CanvasNode]:
    """Return a node for each workspace, and then one for each project."""
    workspaces = dict.fromkeys(project.workspace for project in all_projects)
    nodes = [CanvasNode(f"workspace {name}", None, "workspace", name, name) for name in workspaces]
    for project in all_projects:
        parent = f"workspace {project.workspace}"
        size = counted(project.sessions, "session")
        nodes.append(CanvasNode(f"project {project.id}", parent, "project", project.label, project.id, size))
    return nodes


def _session_nodes(
    view: View, all_projects: list[ProjectInfo], all_tasks: list[Task], per_project: int
) -> dict[str, CanvasNode]:
    """Return each project's latest sessions, and any that holds a task, by the agent's own id."""
    holders = {task.holder.session for task in all_tasks if task.holder}
    project_ids = {project.id for project in all_projects}
    known_projects = view.projects
    nodes: dict[str, CanvasNode] = {}
    counts = Counter[str]()
    for source in view.sources(Scope(kinds=[CHUNK])):
        project = known_projects.at(source.place)
        if not project or project.id not in project_ids or source.relation == SUBAGENT or source.session in nodes:
            continue
        if counts[project.id] < per_project or source.session in holders:
            counts[project.id] += 1
            id = printed_id(source.subject)
            nodes[source.session] = CanvasNode(
                id=f"session {id}",
                parent=f"project {project.id}",
                kind="session",
                label=source.title or id,
                target=id,
                detail=view.machines.name(source.author),
                agent=source.agent,
                time=local_time(source.ended),
            )
    return nodes


def _task_nodes(task: Task, parent: str | None) -> list[CanvasNode]:
    """Return a task's node, and then one for each of its results."""
    task_node = CanvasNode(f"task {task.id}", parent, "task", task.title, task.id, task.status, time=task.updated)
    nodes = [task_node]
    for number, result in enumerate(task.results):
        label = result.text[:MAX_LABEL]
        nodes.append(
            CanvasNode(f"result {task.id} {number}", task_node.id, "result", label, task.id, result.outcome or "")
        )
    return nodes
