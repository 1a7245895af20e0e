from datetime import datetime
from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import Place
from index.reader import Index, StoredItem
from index.scope import Scope
from peer.api.call import Call
from peer.api.operation import Access, Group, Project, Text, described, operation
from peer.indexing.service import Indexing
from peer.intentions.triggers import ACTIVE, CANCELLED, INTENTION, action_and_trigger, trigger_of
from peer.items import create_item, write_item
from peer.recall.results import Origin, Origins
from peer.recall.scopes import place_named, scope_of
from peer.times import moment, parse_time


class Intention(Origin):
    action: str
    when: str | None
    due: datetime | None
    state: str


class Intentions(Struct):
    intentions: list[Intention]


def _described(index: Index, item: StoredItem) -> Intention:
    trigger = trigger_of(item.fields)
    due = moment(trigger.due) if trigger.due else None
    fields = {"action": item.text, "when": trigger.when or None, "due": due, "state": trigger.state}
    return Origins(index)(Intention, item.source, **fields)


async def _stored(call: Call, subject: bytes) -> Intention:
    index = await call.machine.service(Indexing).caught_up(call.progress)
    return _described(index, index.items(INTENTION, Scope(subjects=[subject]))[0])


async def _intend(call: Call, action: str, when: str, due: int, place: Place) -> bytes:
    """One that is already waiting stands: a prompt's hook and the agent may both store the same."""
    index = await call.machine.service(Indexing).index()
    for item in index.items(INTENTION):
        trigger = trigger_of(item.fields)
        same = (item.text.lower(), trigger.when.lower(), trigger.due) == (action.lower(), when.lower(), due)
        if same and trigger.state == ACTIVE and index.projects.at(item.source.place) == index.projects.of(place):
            return item.source.subject
    return await create_item(call.machine, INTENTION, action, {"when": when, "due": due}, place, call.speaker)


async def intend_as_worded(call: Call, text: str, place: Place) -> bytes | None:
    """Store the intention that a text states, if it does. `peer remember to X when Y` leaves out the first word."""
    worded = action_and_trigger(text) or action_and_trigger(f"remember {text}" if text.startswith("to ") else "")
    return await _intend(call, *worded, 0, place) if worded else None


@operation("intentions", Group.NOTES, Access.READ)
async def intentions(
    call: Call, *, project: Project = None, all: Annotated[bool, described("also the fired and cancelled")] = False
) -> Intentions:
    """List the reminders that wait for an agent. Each fires once."""

    def run(index: Index) -> Intentions:
        items = {item.source.subject: item for item in index.items(INTENTION, scope_of(call, index, project))}
        found = (_described(index, item) for item in items.values())
        return Intentions([one for one in found if all or one.state == ACTIVE])

    return await call.machine.service(Indexing).read(run)


operation("intentions list", Group.HIDDEN, Access.READ)(intentions)


@operation("intentions add", Group.NOTES)
async def add(
    call: Call,
    action: Text,
    *,
    when: Annotated[str, described("fire when these words come up in a prompt", max_length=500)] = "",
    due: Annotated[str | None, described("fire once this time has come: 2027-01-31T09:00, or 3d from now")] = None,
    project: Project = None,
    everywhere: Annotated[bool, described("in whichever project it comes up")] = False,
) -> Intention:
    """Store a reminder. `peer remember to X when Y` does the same."""
    if not action.strip() or not (when.strip() or due):
        raise BadArguments("An intention needs an action, and --when or --due.")
    place = Place() if everywhere else place_named(call, await call.machine.service(Indexing).index(), project)
    time = max(parse_time(due, ahead=True), 1) if due else 0
    return await _stored(call, await _intend(call, action.strip(), when.strip(), time, place))


@operation("intentions cancel", Group.NOTES)
async def cancel(call: Call, id: Annotated[str, described("an intention's id")]) -> Intention:
    """Cancel a reminder."""
    index = await call.machine.service(Indexing).caught_up(call.progress)
    source = index.resolve(id, scope_of(call, index))
    if not INTENTION.endswith(f".{source.kind}"):
        raise PeerError(f"{id} is a {source.kind}, not an intention.", hint="See `peer intentions`.")
    await write_item(call.machine, INTENTION, source.subject, fields={"state": CANCELLED})
    return await _stored(call, source.subject)
