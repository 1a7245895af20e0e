"""Tasks. A suggested one is a view of its broadcast; its first change starts an item under the same subject."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

import msgspec
from msgspec import Struct

from crdt.entry import PERSONAL, Draft
from crdt.errors import PeerError
from crdt.items import ITEM, read_item
from crdt.keys import DeviceId
from crdt.log import wall_ms
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import Place
from index.reader import Index, printed_id
from index.scope import Scope, Visibility
from index.sources import Source
from peer.api.call import Call
from peer.indexing.service import Indexing
from peer.items import copies_of, item_drafts
from peer.line.claims import ENDED, TASK, Action, Outcome, Progress, Status, Step, progress_of, step_field, steps_of
from peer.line.copies import by_subject
from peer.line.events import field_of
from peer.line.service import Line
from peer.recall.scopes import visibility_of
from peer.times import moment

MAX_TITLE = 100


class Act(Struct):
    """A claim, a note or the digest of a result."""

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
    holder: Act | None
    lost: list[Act]  # claims that did not stand
    notes: list[Act]
    results: list[Act]


class Basis(NamedTuple):
    """What a task was before anyone acted on it, and its item's fields, if it has any."""

    source: Source
    title: str
    text: str
    place: Place
    origin: Place | None
    fields: Mapping[str, object]


def title_of(text: str) -> str:
    line = " ".join(text.strip().partition("\n")[0][: 4 * MAX_TITLE].split())
    return line if len(line) <= MAX_TITLE else f"{line[: MAX_TITLE - 1]}…"


def bases(index: Index, scope: Scope) -> Iterator[Basis]:
    """Yield the tasks for some projects: those that were added by hand, and those that broadcasts suggest.

    One whose changes may not be shown is left out whole, or it would pass for unclaimed.
    """
    projects, allows = index.projects, scope.visibility.allows
    everywhere = replace(scope, projects=None, visibility=Visibility())
    wanted = None if scope.projects is None else {place for project in scope.projects for place in project.places}
    items = {(item.source.subject, item.source.space): item for item in index.items(TASK, everywhere)}
    condition, values = everywhere.condition()
    query = f"""SELECT target, message, sources.* FROM broadcasts CROSS JOIN sources ON source = id
                WHERE target AND {condition}"""
    found = [(Source(*columns), target, encoded) for target, encoded, *columns in index.db.execute(query, values)]
    found += [(item.source, item.source.place, None) for item in items.values() if item.text]
    for source, target, encoded in by_subject(index, found, itemgetter(0)).values():
        item = items.get((source.subject, source.space))
        if (wanted is not None and target and target not in wanted) or not allows(source):
            continue
        if item and not allows(item.source):
            continue
        if item and not encoded:
            place = field_of(item.fields, "place", Place)
            yield Basis(source, title_of(item.text), item.text, place, None, item.fields)
        elif item or projects.at(target) is not projects.at(source.place):
            message = msgspec.msgpack.decode(encoded, type=Broadcast)
            title, fields = message.title or title_of(message.text), item.fields if item else {}
            yield Basis(source, title, message.text, message.to or Place(), message.place, fields)


def task_of(index: Index, basis: Basis) -> Task:
    projects, machines, source, progress = index.projects, index.machines, basis.source, progress_of(basis.fields)

    def act(step: Step) -> Act:
        agent, session = step.speaker.agent or None, step.speaker.session or None
        return Act(agent, session, machines.name(step.device), moment(step.time), step.text, step.outcome)

    return Task(
        id=printed_id(source.subject),
        title=str(basis.fields.get("title") or basis.title),
        text=basis.text,
        status=progress.status,
        project=projects.name_of(basis.place, source.author),
        origin=projects.name_of(basis.origin, source.author) if basis.origin else None,
        agent=source.agent or None,
        machine=machines.name(source.author),
        time=moment(source.started),
        updated=moment(progress.last.time if progress.last else source.started),
        holder=act(progress.holder) if progress.holder else None,
        lost=list(map(act, progress.lost)),
        notes=list(map(act, progress.notes)),
        results=list(map(act, progress.results)),
    )


async def basis_named(call: Call, id_: str) -> tuple[Index, Basis]:
    def find(index: Index) -> tuple[Index, Basis]:
        scope = Scope(kinds=[BROADCAST, TASK.removeprefix(ITEM)], visibility=visibility_of(call))
        subject = index.resolve(id_.partition(":")[0], scope).subject
        if not (basis := next(bases(index, replace(scope, subjects=[subject])), None)):
            if any(bases(index, Scope(subjects=[subject]))):
                raise PeerError(f"The trust policy withholds the task {id_}: another machine has changed it.")
            raise PeerError(f"{id_} is a message, not a task.", hint="See `peer tasks`.")
        return index, basis

    indexing = call.machine.service(Indexing)
    try:
        return await indexing.read(find)
    except PeerError:  # an inbox may be ahead of the index
        await indexing.caught_up()
        return await indexing.read(find)


def portable(index: Index, place: Place, author: DeviceId) -> Place:
    """Return a place that means the same whichever machine writes it."""
    evidence = index.projects.evidence(place, author)
    if evidence.remote or evidence.root_commit or not evidence.root:
        return Place(remote=evidence.remote, root_commit=evidence.root_commit)
    return Place(f"{evidence.author.hex()}:{evidence.root}")


async def act_on(
    call: Call,
    id_: str,
    action: Action,
    text: str = "",
    *,
    outcome: Outcome | None = None,
    title: str = "",
    force: bool = False,
) -> Task:
    """Add a step, unless what this machine knows of the task forbids it."""
    machine, (index, basis) = call.machine, await basis_named(call, id_)
    await machine.service(Line).heard_from(call)
    subject, space, speaker = basis.source.subject, basis.source.space, call.speaker
    me, text = index.machines.first_key(machine.replica.me), machine.service(Line).redact(text.strip())

    def fields_now() -> Mapping[str, object]:
        return read_item(copies_of(machine.replica, subject).get(space, [])).fields

    def plan() -> list[Draft]:
        known = fields_now()
        progress = progress_of(known)
        holder = progress.holder
        taking = _check(progress, action, (me, speaker.session), force, lambda step: _name(index, step))
        time = max(wall_ms(), progress.last.time + 1 if progress.last else 0)
        takes, reopens = holder.time if holder and taking else 0, action == "release" and progress.status in ENDED
        step = Step(time, me, action, speaker, text, outcome, takes, reopens)
        fields: dict[str, object] = {step_field(): step} | ({"title": title} if title else {})
        if not known:
            fields = {"title": basis.title, "place": portable(index, basis.place, basis.source.author)} | fields
        if action == "closed":
            fields |= {name: None for name, one in steps_of(known).items() if one.action == "result"}
        # One's own machines that are not in a team keep the copy from before it was shared.
        spaces = {space, *copies_of(machine.replica, subject).keys() & {PERSONAL}}
        return [one for to in spaces for one in item_drafts(machine, TASK, subject, None, fields, space=to, alone=True)]

    await machine.log.append_planned(plan)
    return task_of(index, basis._replace(fields=fields_now()))


def _name(index: Index, step: Step) -> str:
    return f"{step.speaker.agent or 'someone'} on {index.machines.name(step.device)}"


def _check(
    progress: Progress, action: Action, actor: tuple[DeviceId, str], force: bool, name: Callable[[Step], str]
) -> bool:
    """Refuse a step that would not count. Return whether it takes the task from its holder."""
    status, holder = progress.status, progress.holder
    ended = status == "closed" or (status == "completed" and action in ("claim", "paused"))
    if ended and action not in ("note", "release"):
        raise PeerError(f"The task is {status}.", hint="`peer tasks update ID --status suggested` opens it again.")
    contested = action == "claim" or (action in ("paused", "release") and status in ("active", "paused"))
    if holder and holder.actor != actor and contested:
        if not force:
            raise PeerError(f"The task is claimed by {name(holder)}.", hint="Leave it to them, or add --force.")
        return True
    return False
