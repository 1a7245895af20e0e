from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Struct

from crdt.errors import BadArguments
from peer.api.call import Call
from peer.api.operation import Text, described, tool
from peer.api.pages import ROOM, clipped
from peer.api.untrusted import framed
from peer.capture.places import place_of
from peer.line import operations, task_operations
from peer.line.posting import Sent
from peer.line.service import Line
from peer.line.tasks import act_on
from peer.line.telling import fitting, told, told_task

MAX_WAIT = 50  # agents give up on a tool after a minute
MESSAGE_BYTES = 3000
LISTED_TASKS = 20


class Told(Struct):
    text: str


def identified(call: Call, name: str) -> Call:
    line, place = call.machine.service(Line), place_of(call.cwd)
    speaker = line.voices.identify(call.speaker, place, name)
    line.presence.saw(speaker, place)
    return replace(call, speaker=speaker)


@tool("broadcast")
async def broadcast(
    call: Call, text: Text, *, to: Annotated[str | None, described("other project, as a task")] = None
) -> Sent:
    """Message this project's agents on all machines."""
    return await operations.broadcast(identified(call, "broadcast"), text, to=to)


@tool("inbox")
async def inbox(call: Call, *, wait: Annotated[float, described("seconds to block", ge=0)] = 0) -> Told:
    """Read other agents' unread messages."""
    found = await operations.receive(
        identified(call, "inbox"), None, min(wait, MAX_WAIT), lambda unread: fitting(unread, MESSAGE_BYTES, ROOM)
    )
    if not found.messages:
        return Told("No unread messages.")
    text = framed("\n".join(told(message, MESSAGE_BYTES) for message in found.messages))
    return Told(text + "\nMore are unread: call again." * found.more)


@tool("task")
async def task(
    call: Call,
    *,
    id: str = "",
    do: Literal["claim", "result", "pause", "release", "complete"] | None = None,
    text: Text = "",
) -> Told:
    """List tasks, or show or act on one by id."""
    call = identified(call, "task")
    if not id:
        if do:
            raise BadArguments("`id` must name the task.", hint="Call without arguments to list them.")
        found = (await task_operations.tasks(call, limit=LISTED_TASKS)).tasks
        listing = "\n".join(told_task(one, whole=False) for one in found)
        return Told(framed(clipped(listing, ROOM)) if found else "No open tasks.")
    if do == "result":
        one = await task_operations.share_result(call, id, text)
    elif do in ("claim", "release"):
        one = await act_on(call, id, do, text)
    elif do:
        one = await act_on(call, id, "paused" if do == "pause" else "completed", text)
    else:
        one = await (act_on(call, id, "note", text) if text.strip() else task_operations.show_task(call, id))
    return Told(framed(clipped(told_task(one, whole=True), ROOM)))
