import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, Project, Text, described, operation
from peer.indexing.service import Indexing
from peer.line import inbox as inboxes
from peer.line import task_operations as task_operations  # registers them
from peer.line.events import ENTRY_KINDS, Cursor, Event, Happening
from peer.line.feed import Audience, Feed
from peer.line.listening import Kinds, Workspace, audience_of, opening
from peer.line.posting import Key, Sent, Speaking, Title, project_of, send
from peer.line.service import Line
from peer.line.who import Who, live_agents
from peer.recall.scopes import Since, scope_of, visibility_of
from peer.times import parse_time

DEFAULT_WAIT = 300


class Inbox(Struct):
    messages: list[Event]
    more: bool  # further messages are unread


@operation("broadcast", Group.NOTES)
async def broadcast(
    call: Call,
    text: Text,
    *,
    project: Speaking = None,
    to: Annotated[str | None, described("another project, in which this becomes a suggested task")] = None,
    title: Title = "",
    key: Key = "",
) -> Sent:
    """Tell the agents of a project something, on every machine.

    A message sent from outside any project reaches every inbox.
    """
    if not text.strip():
        raise BadArguments("There is nothing to send.", hint='Give a message, as in `peer broadcast "main is red"`.')
    return await send(call, text.strip(), title.strip(), project, to, key)


@operation("inbox", Group.NOTES)
async def inbox(
    call: Call,
    *,
    project: Speaking = None,
    peek: Annotated[bool, described("mark nothing as read")] = False,
    all: Annotated[bool, described("the latest messages, read or not")] = False,
    wait: Annotated[bool, described("with nothing unread, wait for the next message")] = False,
    timeout: Annotated[float, described("seconds to wait at most", ge=0, le=86_400)] = DEFAULT_WAIT,
    limit: Limit = 50,
) -> Inbox:
    """Read the unread messages from or for a project.

    Each agent session reads for itself and never gets its own messages. Outside any project, all are shown.
    """
    if all:
        audience = await _audience(call, project)
        line = call.machine.service(Line)
        return Inbox(
            await line.read(lambda index: inboxes.history(index, audience, call.speaker.session, limit)), False
        )
    return await receive(call, project, timeout if wait else 0, lambda messages: messages[:limit], limit, peek=peek)


async def _audience(call: Call, project: str | None) -> Audience:
    place = await call.machine.service(Line).read(lambda index: project_of(call, index, project))
    return Audience(inboxes.KINDS, place, visibility=visibility_of(call))


async def receive(
    call: Call,
    project: str | None,
    seconds: float,
    choose: Callable[[list[Event]], list[Event]],
    limit: int = 0,
    *,
    peek: bool = False,
) -> Inbox:
    """Return the chosen ones of the unread messages, waiting some seconds for a first, and mark only those."""
    machine, line, session = call.machine, call.machine.service(Line), call.speaker.session
    audience, deadline = await _audience(call, project), asyncio.get_running_loop().time() + seconds
    kinds = {ENTRY_KINDS[kind] for kind in inboxes.KINDS}

    await line.heard_from(call)
    with (
        machine.changes(lambda change: any(entry.header.kind in kinds for entry in change.added)) as changed,
        line.presence.staying(call.speaker),
    ):
        while changed.is_set():
            changed.clear()
            async with line.reading:
                audience = replace(audience, visibility=visibility_of(call))  # it may have changed during the wait
                unread = await line.read(lambda index: inboxes.unread(index, audience, session, limit))  # noqa: B023
                shown = choose(unread.messages)
                if not peek:
                    await unread.mark(machine, shown)
            if shown or not seconds:
                return Inbox(shown, unread.more or len(shown) < len(unread.messages))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
    return Inbox([], False)


class Events(Struct):
    events: list[Event]
    cursor: str  # gives what comes after these, as `after`


@operation("line", Group.NOTES, Access.READ)
async def line(
    call: Call,
    *,
    project: Project = None,
    workspace: Workspace = None,
    kind: Kinds = None,
    since: Since = None,
    after: Annotated[str | None, described("the cursor of an earlier answer: only what has come since")] = None,
    follow: Annotated[bool, described("go on printing events as they happen, one JSON object each")] = False,
    limit: Annotated[int, described("how many past events", ge=0, le=100_000)] = 30,
) -> Events | None:
    """Show what is going on: messages, tasks, notes and agents' tool calls, from every machine.

    In a project this shows its whole workspace.
    """
    service, audience = call.machine.service(Line), await audience_of(call, project, workspace, kind)
    if after:
        past, cursor = list[Happening](), Cursor.parse(after, call.machine.store.last_arrival())
        if limit and not follow:
            past, cursor = await service.read(lambda index: Feed(index, audience).after(cursor, limit))
    else:
        past, cursor = await opening(call, audience, limit, parse_time(since) if since else 0)
    if not follow:
        return Events([one.event for one in past], str(cursor))
    if not call.machine.writable:
        raise PeerError("The line cannot be followed: the background peer cannot be reached from here.")
    for one in past:
        call.emit(one.event)
    async with aclosing(service.follow(call, audience, cursor)) as batches:
        async for batch in batches:
            for one in batch:
                call.emit(one.event)
    return None


@operation("who", Group.NOTES, Access.READ)
async def who(call: Call, *, project: Project = None) -> Who:
    """List the agents that are at work now, on every machine."""
    sightings = call.machine.service(Line).presence.sightings()
    return await call.machine.service(Indexing).read(
        lambda index: live_agents(index, scope_of(call, index, project), sightings)
    )
