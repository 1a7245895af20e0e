"""Sending a broadcast: from which project, into which space, and only once however often it is retried."""

from typing import Annotated, NamedTuple

from msgspec import Struct

from crdt.clock import wall_ms
from crdt.entry import LOCAL, derived_subject, new_subject
from crdt.errors import PeerError
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import Place
from index.core.ids import printed_id
from index.core.machines import Machines
from peer.features.messaging.current_project import NOWHERE, is_project
from peer.features.messaging.service import Messaging
from peer.memory.placement.audience import Audience
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import OwnMemory, View
from peer.memory.writer import NewEntry, Writer
from peer.runtime.call import Call
from peer.runtime.operation import described

Title = Annotated[str, described("a short heading", max_length=300)]
Key = Annotated[str, described("sending again with the same key adds nothing", max_length=300)]


class Sent(Struct):
    id: str
    project: str | None
    to: str | None
    task: str | None
    repeated: bool  # the key had been used for this message, so nothing was added


class _Route(NamedTuple):
    folder: Place  # the project that is named, or the caller's folder
    origin: Place  # the same, or `NOWHERE` if that is no project
    target: Place | None
    origin_name: str | None
    target_name: str | None
    suggests_task: bool


async def send(call: Call, text: str, title: str, project: str | None, to: str | None, key: str) -> Sent:
    messaging = call.machine.service(Messaging)

    async def find_route() -> tuple[_Route, Audience]:
        route = await messaging.read(call, lambda view: _route(view, project, to))
        return route, _audience_for(Writer(call.machine), route)

    await messaging.record_presence(call)
    route, audience = await messaging.coalesced(
        (type(call).__name__, call.interface, call.cwd, project, to), find_route
    )
    message = Broadcast(text, wall_ms(), route.origin, route.target, call.speaker, title)
    subject = _subject_for(call, key) if key else new_subject()
    written = await messaging.write_once(NewEntry(BROADCAST, subject, message, audience))
    if not written and await _was_used_for_another(call, subject, message):
        raise PeerError(f"The key {key!r} was used for another message.", hint="Give each message its own key.")
    id_ = printed_id(subject)
    return Sent(id_, route.origin_name, route.target_name, id_ if route.suggests_task else None, repeated=not written)


def _route(view: View, project: str | None, to: str | None) -> _Route:
    projects = view.projects
    folder = view.place_named(project)
    origin = folder if project or is_project(view, folder) else NOWHERE
    target = view.place_named(to) if to else None
    suggests_task = target is not None and projects.identity(target).isdisjoint(projects.identity(origin))
    return _Route(folder, origin, target, projects.name_of(origin), projects.name_of(target or NOWHERE), suggests_task)


def _audience_for(writer: Writer, route: _Route) -> Audience:
    """Return a message's audience. From a folder that is no project and not local, it goes by its target."""
    from_folder = writer.audience_of(route.folder)
    if not route.target or (route.origin == NOWHERE and from_folder.widest == LOCAL):
        return from_folder
    return writer.audience_of_message(route.origin, route.target)


def _subject_for(call: Call, key: str) -> bytes:
    """Derive a subject from a key and its sender, since two agents may well both start counting at 1."""
    me = Machines.of(call.machine.replica).me
    return derived_subject(BROADCAST, me.hex(), call.speaker.agent, call.speaker.session, key)


async def _was_used_for_another(call: Call, subject: bytes, message: Broadcast) -> bool:
    """Say whether one's own first message under a subject differs from this one."""
    own = await OwnMemory(call.machine).view_now()
    first = next((entry for _, entry in own.records_of(subject) if entry.header.kind == BROADCAST), None)
    if not first:
        return False
    stored = first.read(Broadcast)
    cleaned = Cleaner.of(call.machine).values(message)  # as the first was before it was stored
    return not await call.machine.service(Messaging).read(call, lambda view: _is_retry(view, stored, cleaned))


def _is_retry(view: View, first: Broadcast, second: Broadcast) -> bool:
    """Say whether two messages have the same words and projects. The checkout or branch may differ."""

    def same_project(*places: Place | None) -> bool:
        earlier, later = (view.projects.identity(place or NOWHERE) for place in places)
        return earlier == later or not earlier.isdisjoint(later)

    same_words = (first.text, first.title) == (second.text, second.title)
    return same_words and same_project(first.place, second.place) and same_project(first.to, second.to)
