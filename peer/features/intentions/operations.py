"""Storing, listing and cancelling reminders."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.items import ITEM
from crdt.sessions import Place
from index.core.scope import Scope
from peer.features.intentions.triggers import ACTIVE, CANCELLED, INTENTION, action_and_trigger, trigger_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Origin, Origins
from peer.memory.view import Memory, StoredItem, View
from peer.memory.writer import ItemChange, Writer
from peer.runtime.call import Call, Interface
from peer.runtime.operation import SESSION_PROJECT, Access, Group, Project, Text, described, operation
from peer.runtime.times import local_time, parse_time


class Intention(Origin):
    action: str
    when: str | None
    due: datetime | None
    state: str


class Intentions(Struct):
    intentions: list[Intention]


def _described(view: View, item: StoredItem) -> Intention:
    trigger = trigger_of(item.fields)
    due = local_time(trigger.due) if trigger.due else None
    fields = {"action": item.text, "when": trigger.when or None, "due": due, "state": trigger.state}
    return Origins(view)(Intention, item.source, **fields)


async def _read_back(call: Call, subject: bytes) -> Intention:
    view = await Memory(call).after_writing(subject)
    return _described(view, view.items(INTENTION, Scope(subjects=[subject]))[0])


async def _store(call: Call, action: str, when: str, due: int, place: Place) -> bytes:
    """Store an intention unless the same one is waiting, since a prompt's hook and the agent may both store it."""
    clean = Cleaner.of(call.machine)
    wording = clean(action).lower(), clean(when).lower(), due
    # Only one that will fire here can take the place of the new one.
    view = (await Memory(call).view()).also_for(Interface.HOOK)
    project = view.projects.of(place)
    for item in view.items(INTENTION, Scope(machines=view.machines.own)):
        trigger = trigger_of(item.fields)
        is_same = (item.text.lower(), trigger.when.lower(), trigger.due) == wording
        if is_same and trigger.state == ACTIVE and view.projects.at(item.source.place) == project:
            return item.source.subject
    return await Writer(call.machine).create_item(INTENTION, action, {"when": when, "due": due}, place, call.speaker)


async def store_if_intention(call: Call, text: str, place: Place) -> bytes | None:
    """Store the intention that a text states, and return its subject. Return None if it states none."""
    if text.startswith("to "):  # from `peer remember to X when Y`
        text = f"remember {text}"
    if not (wording := action_and_trigger(text)):
        return None
    action, when = wording
    return await _store(call, action, when, 0, place)


@operation("intentions", Group.NOTES, Access.READ, for_agents=True)
async def intentions(
    call: Call,
    *,
    project: Annotated[Project, SESSION_PROJECT] = None,
    all: Annotated[bool, described("also the fired and cancelled")] = False,
) -> Intentions:
    """List the reminders that wait for an agent. Each fires once."""

    def read(view: View) -> Intentions:
        listed = (_described(view, item) for item in view.items(INTENTION, view.scope(project)))
        return Intentions([intention for intention in listed if all or intention.state == ACTIVE])

    return await Memory(call).read(read)


operation("intentions list", Group.HIDDEN, Access.READ)(intentions)


@operation("intentions add", Group.NOTES, for_agents=True)
async def add(
    call: Call,
    action: Text,
    *,
    when: Annotated[str, described("fire when these words come up in a prompt", max_length=500)] = "",
    due: Annotated[str | None, described("fire once this time has come: 2027-01-31T09:00, or 3d from now")] = None,
    project: Annotated[Project, SESSION_PROJECT] = None,
    everywhere: Annotated[bool, described("in whichever project it comes up")] = False,
) -> Intention:
    """Store a reminder. `peer remember to X when Y` does the same."""
    if not action.strip() or not (when.strip() or due):
        raise BadArguments("An intention needs an action, and --when or --due.")
    place = Place() if everywhere else (await Memory(call).view()).place_named(project)
    time = max(parse_time(due, ahead=True), 1) if due else 0
    subject = await _store(call, action.strip(), when.strip(), time, place)
    return await _read_back(call, subject)


@operation("intentions cancel", Group.NOTES, for_agents=True)
async def cancel(call: Call, id: Annotated[str, described("an intention's id")]) -> Intention:
    """Cancel a reminder."""
    view = await Memory(call).caught_up()
    source = view.resolve(id)
    if ITEM + source.kind != INTENTION:
        raise PeerError(f"{id} is a {source.kind}, not an intention.", hint="See `peer intentions`.")
    await Writer(call.machine).write(ItemChange(INTENTION, source.subject, fields={"state": CANCELLED}))
    return await _read_back(call, source.subject)
