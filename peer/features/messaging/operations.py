"""The commands `broadcast`, `inbox`, `line` and `who`."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from peer.features.messaging import inbox as inboxes
from peer.features.messaging.current_project import ProjectOrCurrent, project_of
from peer.features.messaging.events import ENTRY_KINDS, FeedEvent, FeedItem
from peer.features.messaging.feed import Feed, FeedFilter
from peer.features.messaging.filters import Kinds, Workspace, backfill, feed_filter_for, parse_cursor
from peer.features.messaging.sending import Key, Sent, Title, send
from peer.features.messaging.service import Messaging
from peer.features.messaging.who import Who, live_agents
from peer.memory.view import Memory, Since
from peer.runtime.call import Call
from peer.runtime.operation import (
    IDEMPOTENCY_KEY,
    SESSION_PROJECT,
    Access,
    Group,
    Limit,
    Project,
    Text,
    described,
    operation,
)
from peer.runtime.times import parse_time

DEFAULT_WAIT = 300  # seconds


class Inbox(Struct):
    messages: list[FeedEvent]
    more: bool  # further messages are unread


@operation("broadcast", Group.NOTES, for_agents=True)
async def broadcast(
    call: Call,
    text: Text,
    *,
    project: ProjectOrCurrent = None,
    to: Annotated[str | None, described("another project, in which this becomes a suggested task")] = None,
    title: Title = "",
    key: Annotated[Key, IDEMPOTENCY_KEY] = "",
) -> Sent:
    """Send a message to a project's agents, on every machine.

    A message sent from outside any project reaches every inbox.
    """
    if not text.strip():
        raise BadArguments("There is nothing to send.", hint='Give a message, as in `peer broadcast "main is red"`.')
    return await send(call, text.strip(), title.strip(), project, to, key)


@operation("inbox", Group.NOTES, for_agents=True)
async def inbox(
    call: Call,
    *,
    project: ProjectOrCurrent = None,
    peek: Annotated[bool, described("mark nothing as read")] = False,
    all: Annotated[bool, described("the latest messages, read or not")] = False,
    wait: Annotated[bool, described("with nothing unread, wait for the next message")] = False,
    timeout: Annotated[float, described("seconds to wait at most", ge=0, le=86_400)] = DEFAULT_WAIT,
    limit: Limit = 50,
) -> Inbox:
    """Read the unread messages from or for a project.

    Each agent session reads for itself and never gets its own messages. Outside any project, all are shown.
    """
    if not all:
        return await receive(call, project, timeout if wait else 0, lambda messages: messages[:limit], limit, peek=peek)
    feed_filter = await _inbox_filter(call, project)
    messaging, session = call.machine.service(Messaging), call.speaker.session
    messages = await messaging.read(call, lambda view: inboxes.history(view, feed_filter, session, limit))
    return Inbox(messages, more=False)


async def _inbox_filter(call: Call, project: str | None) -> FeedFilter:
    place = await call.machine.service(Messaging).read(call, lambda view: project_of(view, project))
    return FeedFilter(inboxes.KINDS, place)


async def receive(
    call: Call,
    project: str | None,
    seconds: float,
    choose: Callable[[list[FeedEvent]], list[FeedEvent]],
    limit: int = 0,
    *,
    peek: bool = False,
) -> Inbox:
    """Return the unread messages that `choose` picks, and mark only those. With none, wait some seconds for one."""
    machine, session = call.machine, call.speaker.session
    messaging = machine.service(Messaging)
    feed_filter = await _inbox_filter(call, project)
    deadline = asyncio.get_running_loop().time() + seconds
    kinds = {ENTRY_KINDS[kind] for kind in inboxes.KINDS}

    await messaging.record_presence(call)
    with (
        machine.changes(lambda change: any(entry.header.kind in kinds for entry in change.added)) as changed,
        messaging.presence.keep_live(call.speaker),
    ):
        while changed.is_set():
            changed.clear()
            async with messaging.inbox_lock:
                unread = await messaging.read(call, lambda view: inboxes.unread(view, feed_filter, session, limit))
                messages = unread.messages
                shown = choose(messages)
                if not peek:
                    await unread.mark(machine, shown)
            if shown or not seconds:
                return Inbox(shown, more=unread.more or len(shown) < len(messages))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
    return Inbox([], more=False)


class FeedPage(Struct):
    events: list[FeedEvent]
    cursor: str  # given as `after`, it returns what comes after these


@operation("line", Group.NOTES, Access.READ, for_agents=True)
async def line(
    call: Call,
    *,
    project: Annotated[Project, SESSION_PROJECT] = None,
    workspace: Workspace = None,
    kind: Kinds = None,
    since: Since = None,
    after: Annotated[str | None, described("the cursor of an earlier answer: only what has come since")] = None,
    follow: Annotated[bool, described("go on printing events as they happen, one JSON object each")] = False,
    limit: Annotated[int, described("how many past events", ge=0, le=100_000)] = 30,
) -> FeedPage | None:
    """Show what is going on: messages, tasks, notes and agents' tool calls, from every machine.

    In a project this shows its whole workspace.
    """
    messaging = call.machine.service(Messaging)
    feed_filter = await feed_filter_for(call, project, workspace, kind)
    past: list[FeedItem] = []
    if after:
        cursor = await parse_cursor(call, after)
        if limit and not follow:
            past, cursor = await messaging.read(call, lambda view: Feed(view, feed_filter).after(cursor, limit))
    else:
        past, cursor = await backfill(call, feed_filter, limit, parse_time(since) if since else 0)
    if not follow:
        return FeedPage([item.event for item in past], str(cursor))
    if not call.machine.writable:
        raise PeerError("The activity feed cannot be followed: the background peer cannot be reached from here.")
    for item in past:
        call.emit(item.event)
    async with aclosing(messaging.follow(call, feed_filter, cursor)) as batches:
        async for batch in batches:
            for item in batch:
                call.emit(item.event)
    return None


@operation("who", Group.NOTES, Access.READ, for_agents=True)
async def who(call: Call, *, project: Project = None) -> Who:
    """List the agents that are at work now, on every machine."""
    sightings = call.machine.service(Messaging).presence.sightings()
    return await Memory(call).read(lambda view: live_agents(view, view.scope(project), sightings))
