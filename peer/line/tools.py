from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Struct, structs

from crdt.errors import BadArguments
from peer.api.call import Call
from peer.api.operation import Access, Text, described, tool
from peer.api.pages import ROOM, clipped
from peer.api.untrusted import framed
from peer.capture.places import place_of
from peer.line import operations, task_operations
from peer.line.claims import Action
from peer.line.operations import Events
from peer.line.posting import Sent
from peer.line.service import Line
from peer.line.tasks import act_on, title_of
from peer.line.telling import fitting, told, told_task
from peer.line.who import Who
from peer.projects import operations as arranging
from peer.projects.operations import ProjectList

MAX_WAIT = 50  # agents give up on a tool after a minute
MESSAGE_BYTES = 3000
LISTED_TASKS = 20
STEPS: dict[str, Action] = {"claim": "claim", "release": "release", "pause": "paused"}
STEPS |= {"complete": "completed", "close": "closed"}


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
async def inbox(
    call: Call, *, wait: Annotated[float, described("seconds to block", ge=0)] = 0, peek: bool = False
) -> Told:
    """Read other agents' unread messages."""
    found = await operations.receive(
        identified(call, "inbox"),
        None,
        min(wait, MAX_WAIT),
        lambda unread: fitting(unread, MESSAGE_BYTES, ROOM),
        peek=peek,
    )
    if not found.messages:
        return Told("No unread messages.")
    text = framed("\n".join(told(message, MESSAGE_BYTES) for message in found.messages))
    return Told(text + "\nMore are unread: call again." * found.more)


@tool("line", Access.READ)
async def line(call: Call, *, mode: Literal["events", "who", "projects"] = "events") -> Events | Who | ProjectList:
    """What agents are doing now, on all machines."""
    if mode != "events":
        return await (operations.who(call) if mode == "who" else arranging.projects(call))
    found = await operations.line(call)
    assert found
    # The newest first and each in brief, since most callers read one page.
    return Events([structs.replace(one, text=title_of(one.text)) for one in reversed(found.events)], found.cursor)


@tool("task")
async def task(
    call: Call,
    *,
    id: str = "",
    do: Literal["add", "claim", "result", "pause", "release", "complete", "close"] | None = None,
    text: Text = "",
) -> Told:
    """List tasks, or show or act on one by id."""
    call = identified(call, "task")
    if do == "add":
        return Told(framed(told_task(await task_operations.add_task(call, text), whole=False)))
    if not id:
        if do:
            raise BadArguments("`id` must name the task.", hint="Call without arguments to list them.")
        found = (await task_operations.tasks(call, limit=LISTED_TASKS)).tasks
        listing = "\n".join(told_task(one, whole=False) for one in found)
        return Told(framed(clipped(listing, ROOM)) if found else "No open tasks.")
    if do == "result":
        one = await task_operations.share_result(call, id, text)
    elif do:
        one = await act_on(call, id, STEPS[do], text)
    else:
        one = await (act_on(call, id, "note", text) if text.strip() else task_operations.show_task(call, id))
    return Told(framed(clipped(told_task(one, whole=True), ROOM)))
