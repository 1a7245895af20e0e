"""Changing a task: checking a step against the task's present state, and writing it."""

from typing import Any

from crdt.clock import wall_ms
from crdt.errors import PeerError
from crdt.items import read_item
from crdt.keys import DeviceId
from crdt.sessions import PLACE_VERSION, Place
from index.core.machines import Machines
from peer.features.messaging.service import Messaging
from peer.features.messaging.task_state import (
    ENDED,
    TASK,
    Action,
    Actor,
    Outcome,
    TaskState,
    TaskStep,
    new_step_field,
    steps_of,
    task_state_of,
)
from peer.features.messaging.tasks import Task, find_task, task_of
from peer.memory.placement.audience import is_shared
from peer.memory.view import View
from peer.memory.writer import ItemChange, Writer
from peer.runtime.call import Call


async def add_step(
    call: Call,
    id_: str,
    action: Action,
    text: str = "",
    *,
    outcome: Outcome | None = None,
    title: str = "",
    force: bool = False,
) -> Task:
    """Add a step to a task, unless what this machine knows of the task forbids it. Return the task as it then is."""
    view, stored = await find_task(call, id_)
    await call.machine.service(Messaging).record_presence(call)
    subject, space = stored.source.subject, stored.source.space
    writer = Writer(call.machine)
    me = view.machines.first_key(view.machines.me)

    def latest_fields() -> dict[str, Any]:
        """Return the fields of the latest copy: the one beside the task's start, or one that is private."""
        copies = [
            updates
            for held_in, updates in writer.copies_of(subject).items()
            if held_in == space or not is_shared(held_in)
        ]
        return read_item(max(copies, key=lambda updates: updates[-1].header.clock, default=[])).fields

    def plan() -> list[ItemChange]:
        present_fields = latest_fields()
        state = task_state_of(present_fields)
        _refuse_if_ended(state, action)
        overridden = _claim_to_override(state, action, (me, call.speaker.session), view.machines, force=force)
        step = TaskStep(
            time=max(wall_ms(), state.last.time + 1 if state.last else 0),
            device=me,
            action=action,
            speaker=call.speaker,
            text=text.strip(),
            outcome=outcome,
            takes=overridden.time if overridden else 0,
            reopens=action == "release" and state.status in ENDED,
        )
        fields: dict[str, object] = {}
        if not present_fields:
            fields = {"place": _portable(view, stored.place, stored.source.author)}
        fields[new_step_field()] = step
        if title:
            fields["title"] = title
        if action == "closed":
            fields |= {name: None for name, earlier in steps_of(present_fields).items() if earlier.action == "result"}
        audience = writer.audience_for(subject)
        return [ItemChange(TASK, subject, None, fields, start_in=audience, defaults={"title": stored.title})]

    await writer.write_planned(plan)
    return task_of(view, stored._replace(fields=latest_fields()))


def _refuse_if_ended(state: TaskState, action: Action) -> None:
    if state.status == "closed":
        refused = action not in ("note", "release")
    else:
        refused = state.status == "completed" and action in ("claim", "paused")
    if refused:
        hint = "`peer tasks update ID --status suggested` opens it again."
        raise PeerError(f"The task is {state.status}.", hint=hint)


def _claim_to_override(
    state: TaskState, action: Action, actor: Actor, machines: Machines, *, force: bool
) -> TaskStep | None:
    """Return the claim of another that an action would override. Without `force`, refuse such an action."""
    holder = state.holder
    needs_claim = action == "claim" or (action in ("paused", "release") and state.status in ("active", "paused"))
    if not needs_claim or not holder or holder.actor == actor:
        return None
    if not force:
        hint = "Leave it to them, or add --force."
        raise PeerError(f"The task is claimed by {holder.actor_name(machines)}.", hint=hint)
    return holder


def _portable(view: View, place: Place, author: DeviceId) -> Place:
    """Return a place that means the same whichever machine writes it."""
    evidence = view.projects.evidence(place, author)
    if evidence.remote or evidence.root_commit or not evidence.root:
        return Place(remote=evidence.remote, root_commit=evidence.root_commit, version=evidence.version)
    return Place(f"{evidence.author.hex()}:{evidence.root}", version=PLACE_VERSION)
