from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments
from index.reader import Index, printed_id
from index.scope import Scope
from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, Text, described, operation
from peer.indexing.service import Indexing
from peer.items import create_item
from peer.line.claims import ENDED, TASK, Action, Outcome, Status
from peer.line.posting import NOWHERE, Speaking, Title, project_of
from peer.line.service import Line
from peer.line.tasks import Task, act_on, bases, basis_named, task_of, title_of
from peer.recall.scopes import visibility_of

Id = Annotated[str, described("the task's id")]
Note = Annotated[str, described("a note, which stays with the task", max_length=10_000)]
Force = Annotated[bool, described("even if someone else has claimed it")]
ACTIONS: dict[Status, Action] = {
    "suggested": "release",
    "active": "claim",
    "paused": "paused",
    "completed": "completed",
    "closed": "closed",
}


class Tasks(Struct):
    total: int
    tasks: list[Task]


@operation("tasks", Group.NOTES, Access.READ)
async def tasks(
    call: Call,
    *,
    project: Speaking = None,
    status: Annotated[Status | None, described("only those in this state")] = None,
    all: Annotated[bool, described("completed and closed ones too")] = False,
    limit: Limit = 50,
) -> Tasks:
    """List a project's open tasks, the newest first. Outside any project, list every project's."""

    def run(index: Index) -> Tasks:
        place = project_of(call, index, project)
        projects = [one for one in [index.projects.of(place)] if one] if place else None
        found = sorted(
            bases(index, Scope(projects, visibility=visibility_of(call))), key=lambda one: -one.source.started
        )
        listed = (task_of(index, basis) for basis in found)
        chosen = [one for one in listed if (one.status == status if status else all or one.status not in ENDED)]
        return Tasks(len(chosen), chosen[:limit])

    return await call.machine.service(Indexing).read(run)


@operation("tasks add", Group.NOTES)
async def add_task(call: Call, text: Text, *, project: Speaking = None, title: Title = "") -> Task:
    """Add a task to a project."""
    if not text.strip():
        raise BadArguments("The task has no text.")
    line = call.machine.service(Line)
    place = await line.read(lambda index: project_of(call, index, project))
    # The title is cut from the text only once secrets are out of it: half a secret would not be recognised.
    fields = {"title": title.strip() or title_of(line.redact(text))}
    subject = await create_item(call.machine, TASK, text.strip(), fields, place or NOWHERE, call.speaker)
    return await show_task(call, printed_id(subject))


@operation("tasks show", Group.NOTES, Access.READ)
async def show_task(call: Call, id: Id) -> Task:
    """Show a task, with its notes and the results that agents have shared."""
    return task_of(*await basis_named(call, id))


@operation("tasks claim", Group.NOTES)
async def claim_task(call: Call, id: Id, *, force: Force = False) -> Task:
    """Take a task. Of two claims made out of touch the earlier stands, and the other's inbox says so."""
    return await act_on(call, id, "claim", force=force)


@operation("tasks update", Group.NOTES)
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
    return await act_on(call, id, ACTIONS[status] if status else "note", note, title=title.strip(), force=force)


@operation("tasks result", Group.NOTES)
async def share_result(
    call: Call, id: Id, text: Text, *, outcome: Annotated[Outcome, described("how far it is")] = "completed"
) -> Task:
    """Tell the other agents on a task what you have done or tried, so that they do not repeat it."""
    if not text.strip():
        raise BadArguments("The result has no text.")
    return await act_on(call, id, "result", text, outcome=outcome)


@operation("tasks close", Group.NOTES)
async def close_task(call: Call, id: Id, *, note: Note = "") -> Task:
    """Close a task. Its notes stay, and its shared results go."""
    return await act_on(call, id, "closed", note)
