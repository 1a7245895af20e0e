"""The command `tasks` and its subcommands."""

from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments
from index.core.ids import printed_id
from index.core.scope import Scope
from index.core.sources import believed_time
from peer.features.messaging.current_project import NOWHERE, ProjectOrCurrent, project_of
from peer.features.messaging.sending import Title
from peer.features.messaging.service import Messaging
from peer.features.messaging.task_changes import add_step
from peer.features.messaging.task_state import ENDED, TASK, Action, Outcome, Status
from peer.features.messaging.tasks import Task, find_task, stored_tasks, task_of, title_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import Memory, View
from peer.memory.writer import Writer
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Limit, Text, described, operation

Id = Annotated[str, described("the task's id")]
Note = Annotated[str, described("a note, which stays with the task", max_length=10_000)]
Force = Annotated[bool, described("even if someone else has claimed it")]
ACTION_FOR_STATUS: dict[Status, Action] = {
    "suggested": "release",
    "active": "claim",
    "paused": "paused",
    "completed": "completed",
    "closed": "closed",
}


class Tasks(Struct):
    total: int
    tasks: list[Task]


@operation("tasks", Group.NOTES, Access.READ, for_agents=True)
async def tasks(
    call: Call,
    *,
    project: ProjectOrCurrent = None,
    status: Annotated[Status | None, described("only those in this state")] = None,
    all: Annotated[bool, described("completed and closed ones too")] = False,
    limit: Limit = 50,
) -> Tasks:
    """List a project's open tasks, the newest first. Outside any project, list every project's."""

    def is_wanted(task: Task) -> bool:
        if status:
            return task.status == status
        return all or task.status not in ENDED

    def run(view: View) -> Tasks:
        scope = Scope()
        if place := project_of(view, project):
            known = view.projects.of(place)
            scope = Scope([known] if known else [])
        newest_first = sorted(stored_tasks(view, scope), key=lambda stored: -believed_time(stored.source.started))
        wanted = list(filter(is_wanted, (task_of(view, stored) for stored in newest_first)))
        return Tasks(len(wanted), wanted[:limit])

    return await Memory(call).read(run)


@operation("tasks add", Group.NOTES, for_agents=True)
async def add_task(call: Call, text: Text, *, project: ProjectOrCurrent = None, title: Title = "") -> Task:
    """Add a task to a project."""
    if not text.strip():
        raise BadArguments("The task has no text.")
    place = await call.machine.service(Messaging).read(call, lambda view: project_of(view, project))
    # The title is cut from the text only once secrets are out of it: half a secret would not be recognised.
    fields = {"title": title.strip() or title_of(Cleaner.of(call.machine)(text))}
    subject = await Writer(call.machine).create_item(TASK, text.strip(), fields, place or NOWHERE, call.speaker)
    return await show_task(call, printed_id(subject))


@operation("tasks show", Group.NOTES, Access.READ, for_agents=True)
async def show_task(call: Call, id: Id) -> Task:
    """Show a task, with its notes and the results that agents have shared."""
    return task_of(*await find_task(call, id))


@operation("tasks claim", Group.NOTES, for_agents=True)
async def claim_task(call: Call, id: Id, *, force: Force = False) -> Task:
    """Take a task. If two machines claim it while apart, the earlier claim wins, and the other is told."""
    return await add_step(call, id, "claim", force=force)


@operation("tasks update", Group.NOTES, for_agents=True)
async def update_task(
    call: Call,
    id: Id,
    *,
    status: Annotated[Status | None, described("its new state; `suggested` gives it up, or opens it again")] = None,
    note: Note = "",
    title: Title = "",
    force: Force = False,
) -> Task:
    """Change a task's state or title, or add a note to it."""
    if not (status or note.strip() or title.strip()):
        raise BadArguments("There is nothing to change.", hint="Give --status, --note or --title.")
    return await add_step(
        call, id, ACTION_FOR_STATUS[status] if status else "note", note, title=title.strip(), force=force
    )


@operation("tasks result", Group.NOTES, for_agents=True)
async def share_result(
    call: Call, id: Id, text: Text, *, outcome: Annotated[Outcome, described("how far it is")] = "completed"
) -> Task:
    """Tell the other agents on a task what you have done or tried, so that they do not repeat it."""
    if not text.strip():
        raise BadArguments("The result has no text.")
    return await add_step(call, id, "result", text, outcome=outcome)


@operation("tasks close", Group.NOTES, for_agents=True)
async def close_task(call: Call, id: Id, *, note: Note = "") -> Task:
    """Close a task. Its notes stay, and its shared results go."""
    return await add_step(call, id, "closed", note)
