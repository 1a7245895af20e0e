import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from msgspec import Struct

from crdt.errors import BadArguments
from index.reader import Index
from peer.api.call import Call
from peer.api.operation import Group, Limit, Text, described, operation
from peer.line import inbox as inboxes
from peer.line.events import ENTRY_KINDS, Event
from peer.line.feed import Audience
from peer.line.posting import Sent, project_of, send
from peer.line.service import Line
from peer.recall.scopes import visibility_of

Title = Annotated[str, described("a short heading", max_length=300)]
Key = Annotated[str | None, described("sending again with the same key adds nothing", max_length=300)]
Speaking = Annotated[str | None, described("the project spoken from or for; by default, this folder's")]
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
    key: Key = None,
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
        return Inbox(await line.read(lambda index: inboxes.history(index, audience, line.session(call), limit)), False)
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
    machine, line = call.machine, call.machine.service(Line)
    audience, deadline = await _audience(call, project), asyncio.get_running_loop().time() + seconds
    kinds = {ENTRY_KINDS[kind] for kind in inboxes.KINDS}

    def look(index: Index) -> inboxes.Unread:
        return inboxes.unread(index, audience, line.session(call), limit)

    with machine.changes(lambda change: any(entry.header.kind in kinds for entry in change.added)) as changed:
        while changed.is_set():
            changed.clear()
            async with line.reading:
                unread = await line.read(look)
                shown = choose(unread.messages)
                if not peek:
                    await unread.mark(machine, shown)
            if shown or not seconds:
                return Inbox(shown, unread.more or len(shown) < len(unread.messages))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
    return Inbox([], False)
