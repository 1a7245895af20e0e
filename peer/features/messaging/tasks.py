"""Reading tasks.

A task that was added by hand is an item. One that a broadcast suggests is only that broadcast, until its first change
starts an item under the same subject.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from crdt.errors import PeerError
from crdt.items import ITEM
from crdt.messages import BROADCAST
from crdt.sessions import Place
from index.core.copies import rank
from index.core.formatting import one_line
from index.core.ids import printed_id
from index.core.scope import Scope
from index.core.sources import Source
from peer.features.messaging.events import field_of
from peer.features.messaging.task_state import TASK, Outcome, Status, TaskStep, task_state_of
from peer.memory.placement.audience import is_shared
from peer.memory.view import Memory, StoredBroadcast, StoredItem, View
from peer.runtime.call import Call
from peer.runtime.times import local_time

TASK_SOURCE = TASK.removeprefix(ITEM)  # the kind of a task's source


class StepInfo(Struct):
    """A claim, a note or a result."""

    agent: str | None
    session: str | None
    machine: str
    time: datetime
    text: str
    outcome: Outcome | None


class Task(Struct):
    id: str
    title: str
    text: str
    status: Status
    project: str | None
    origin: str | None  # the project whose broadcast suggested it
    agent: str | None
    machine: str
    time: datetime
    updated: datetime
    holder: StepInfo | None
    lost: list[StepInfo]  # claims that did not stand
    notes: list[StepInfo]
    results: list[StepInfo]


class StoredTask(NamedTuple):
    """A task as it began, and the fields of its item, which hold every change since."""

    source: Source
    title: str
    text: str
    place: Place
    origin: Place | None  # the project whose broadcast suggested it
    fields: Mapping[str, object]


def title_of(text: str) -> str:
    """Return a text's first line, shortened."""
    return one_line(text.strip().partition("\n")[0])


def stored_tasks(view: View, scope: Scope) -> Iterator[StoredTask]:
    """Yield the tasks for a scope's projects: those that were added by hand, and those that broadcasts suggest.

    A task with changes that the caller may not see is left out whole, or it would pass for unclaimed.
    """
    projects, own = view.projects, view.machines.own
    everywhere = replace(scope, projects=None)  # a broadcast's own place is where it is from, not what it is for
    wanted = None if scope.projects is None else {place for project in scope.projects for place in project.places}
    items: dict[bytes, list[StoredItem]] = {}
    for copy in view.item_copies(TASK, everywhere):
        items.setdefault(copy.source.subject, []).append(copy)
    withheld = view.withheld_copies(replace(everywhere, kinds=[TASK_SOURCE]))
    withheld_copies = {(copy.subject, copy.space) for copy in withheld}
    withheld_own = {copy.subject for copy in withheld if copy.author in own}

    starts: list[StoredBroadcast | StoredItem] = [*view.broadcasts(everywhere, addressed=True)]
    starts += [item for copies in items.values() for item in copies if item.text]
    starts.sort(key=lambda start: rank(start.source, own))
    best_starts = {start.source.subject: start for start in starts}
    for subject, start in best_starts.items():
        source = start.source
        target = source.place if isinstance(start, StoredItem) else start.target
        if wanted is not None and target and target not in wanted:
            continue
        if subject in withheld_own or (subject, source.space) in withheld_copies:
            continue
        beside = (
            item
            for item in items.get(subject, ())
            if item.source.space == source.space or not is_shared(item.source.space)
        )
        item = max(beside, key=lambda item: item.source.clock, default=None)
        if isinstance(start, StoredItem):
            place = field_of(start.fields, "place", Place)
            yield StoredTask(source, title_of(start.text), start.text, place, None, start.fields)
        elif item or projects.at(target) is not projects.at(source.place):
            message = start.message
            title = message.title or title_of(message.text)
            fields = item.fields if item else {}
            yield StoredTask(source, title, message.text, message.to or Place(), message.place, fields)


def task_of(view: View, stored: StoredTask) -> Task:
    """Return a task as it is now."""
    projects, machines = view.projects, view.machines
    source = stored.source
    state = task_state_of(stored.fields)

    def info_of(step: TaskStep) -> StepInfo:
        agent, session = step.speaker.agent or None, step.speaker.session or None
        return StepInfo(agent, session, machines.name(step.device), local_time(step.time), step.text, step.outcome)

    return Task(
        id=printed_id(source.subject),
        title=str(stored.fields.get("title") or stored.title),
        text=stored.text,
        status=state.status,
        project=projects.name_of(stored.place, source.author),
        origin=projects.name_of(stored.origin, source.author) if stored.origin else None,
        agent=source.agent or None,
        machine=machines.name(source.author),
        time=local_time(source.started),
        updated=local_time(state.last.time if state.last else source.started),
        holder=info_of(state.holder) if state.holder else None,
        lost=list(map(info_of, state.lost)),
        notes=list(map(info_of, state.notes)),
        results=list(map(info_of, state.results)),
    )


async def find_task(call: Call, id_: str) -> tuple[View, StoredTask]:
    """Return the task with an id, and the view in which it was found."""

    def find(view: View) -> tuple[View, StoredTask]:
        scope = Scope(kinds=[BROADCAST, TASK_SOURCE])
        subject = view.resolve(id_.partition(":")[0], scope).subject
        if stored := next(stored_tasks(view, replace(scope, subjects=[subject])), None):
            return view, stored
        if view.withheld_copies(Scope(subjects=[subject])):
            raise PeerError(f"The trust policy withholds the task {id_}: another machine has changed it.")
        raise PeerError(f"{id_} is a message, not a task.", hint="See `peer tasks`.")

    memory = Memory(call)
    try:
        return await memory.read(find)
    except PeerError:  # the id may come from an inbox, which can be ahead of the index
        await memory.caught_up()
        return await memory.read(find)
