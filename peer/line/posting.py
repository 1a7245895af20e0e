"""Sending a broadcast: from where, into which space, and once however often it is retried."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Struct

from crdt.body import pack
from crdt.entry import LOCAL, PERSONAL, Draft, SpaceId, derived_subject, new_subject
from crdt.errors import PeerError
from crdt.log import wall_ms
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import Place
from index.bodies import records_of
from index.reader import Index, printed_id
from peer.api.call import Call
from peer.api.operation import described
from peer.line.service import Line
from peer.recall.scopes import place_named
from peer.spaces.service import Spaces

Title = Annotated[str, described("a short heading", max_length=300)]
Key = Annotated[str, described("sending again with the same key adds nothing", max_length=300)]
Speaking = Annotated[str | None, described("the project spoken from or for; by default, this folder's")]
NOWHERE = Place()


class Sent(Struct):
    id: str
    project: str | None
    to: str | None
    task: str | None
    repeated: bool  # the key had been used for this message, so nothing was added


def is_project(index: Index, place: Place) -> bool:
    """Tell a project from a folder in which a person merely stands, such as their home."""
    if place.remote or place.root_commit or place.branch:
        return True
    return bool(place.root) and Path(place.root) != Path.home() and index.projects.of(place) is not None


def project_of(call: Call, index: Index, name: str | None) -> Place | None:
    """Return the project that is named, or else the one in which the caller is."""
    place = place_named(call, index, name)
    return place if name or is_project(index, place) else None


def _space(spaces: Spaces, origin: Place, spoken_from: Place, to: Place | None) -> SpaceId:
    """A message between two spaces names a project of each, so it is for neither team."""
    own = spaces.space_for(origin)
    if not to or own == LOCAL:
        return own
    target = spaces.space_for(to)
    return target if target in (own, LOCAL) or spoken_from == NOWHERE else PERSONAL


class _Route(NamedTuple):
    place: Place
    to: Place | None
    names: tuple[str | None, str | None]
    suggests: bool
    space: SpaceId
    redact: Callable[[str], str]


async def _route(call: Call, project: str | None, to: str | None) -> _Route:
    line = call.machine.service(Line)

    def find(index: Index) -> tuple[Place, _Route]:
        projects, origin = index.projects, place_named(call, index, project)
        place = origin if project or is_project(index, origin) else NOWHERE
        target = place_named(call, index, to) if to else None
        suggests = target is not None and projects.identity(target).isdisjoint(projects.identity(place))
        names = projects.name_of(place), projects.name_of(target or NOWHERE)
        return origin, _Route(place, target, names, suggests, LOCAL, line.redact)

    origin, route = await line.read(find)
    return route._replace(space=_space(call.machine.service(Spaces), origin, route.place, route.to))


async def send(call: Call, text: str, title: str, project: str | None, to: str | None, key: str) -> Sent:
    machine, speaker = call.machine, call.speaker
    line = machine.service(Line)
    await line.heard_from(call)
    route = await line.together(
        (type(call).__name__, call.face, call.cwd, project, to), lambda: _route(call, project, to)
    )
    message = Broadcast(route.redact(text), wall_ms(), route.place, route.to, speaker, title and route.redact(title))
    # A key is one sender's own: two agents may well both start counting at 1.
    sender = machine.replica.me.hex(), speaker.agent, speaker.session
    subject = derived_subject(BROADCAST, *sender, key) if key else new_subject()
    sent = Sent(printed_id(subject), *route.names, printed_id(subject) if route.suggests else None, False)
    draft = Draft(BROADCAST, subject, pack(message), route.space)
    sent.repeated = not await line.post(draft)
    if sent.repeated:
        entries, own = (entry for _, entry in records_of(machine.store, subject)), machine.replica.personal.authors
        stored = (entry for entry in entries if entry.header.kind == BROADCAST and entry.header.author in own)
        if (first := next(stored, None)) and not await line.read(partial(_alike, first.read(Broadcast), message)):
            raise PeerError(f"The key {key!r} was used for another message.", hint="Give each message its own key.")
    return sent


def _alike(one: Broadcast, other: Broadcast, index: Index) -> bool:
    """A retry may come from another checkout or branch of the same project."""

    def same(*places: Place | None) -> bool:
        first, second = (index.projects.identity(place or NOWHERE) for place in places)
        return first == second or not first.isdisjoint(second)

    words = (one.text, one.title) == (other.text, other.title)
    return words and same(one.place, other.place) and same(one.to, other.to)
