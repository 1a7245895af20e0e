"""The MCP tools `broadcast`, `inbox`, `line` and `task`."""

from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Struct, structs

from crdt.errors import BadArguments
from peer.features.messaging import operations, task_operations
from peer.features.messaging.formatting import format_message, format_task, messages_that_fit
from peer.features.messaging.operations import FeedPage
from peer.features.messaging.sending import Sent
from peer.features.messaging.service import Messaging
from peer.features.messaging.task_changes import add_step
from peer.features.messaging.task_state import Action
from peer.features.messaging.tasks import title_of
from peer.features.messaging.who import Who
from peer.features.projects import operations as project_operations
from peer.features.projects.operations import ProjectList
from peer.memory.places import place_of
from peer.runtime.call import Call
from peer.runtime.operation import Access, Text, described, tool
from peer.runtime.tokens import PAGE_TEXT_BYTES, clipped
from peer.runtime.untrusted import framed

MAX_WAIT = 50  # seconds; agents give up on a tool after a minute
MESSAGE_BYTES = 3000
LISTED_TASKS = 20
ACTION_FOR_VERB: dict[str, Action] = {
    "claim": "claim",
    "release": "release",
    "pause": "paused",
    "complete": "completed",
    "close": "closed",
}


class ToolText(Struct):
    """A tool's answer that is already text."""

    text: str


def with_session(call: Call, tool_name: str) -> Call:
    """Return a tool call with the session that really made it, and count that session as live."""
    messaging, place = call.machine.service(Messaging), place_of(call.cwd)
    speaker = messaging.sessions.identify(call.speaker, place, tool_name)
    messaging.presence.record(speaker, place)
    return replace(call, speaker=speaker)


@tool("broadcast")
async def broadcast(
    call: Call, text: Text, *, to: Annotated[str | None, described("other project, as a task")] = None
) -> Sent:
    """Message this project's agents on all machines."""
    return await operations.broadcast(with_session(call, "broadcast"), text, to=to)


@tool("inbox")
async def inbox(
    call: Call, *, wait: Annotated[float, described("seconds to block", ge=0)] = 0, peek: bool = False
) -> ToolText:
    """Read other agents' unread messages."""
    received = await operations.receive(
        with_session(call, "inbox"),
        None,
        min(wait, MAX_WAIT),
        lambda unread: messages_that_fit(unread, MESSAGE_BYTES, PAGE_TEXT_BYTES),
        peek=peek,
    )
    if not received.messages:
        return ToolText("No unread messages.")
    text = framed("\n".join(format_message(message, MESSAGE_BYTES) for message in received.messages))
    if received.more:
        text += "\nMore are unread: call again."
    return ToolText(text)


@tool("line", Access.READ)
async def line(call: Call, *, mode: Literal["events", "who", "projects"] = "events") -> FeedPage | Who | ProjectList:
    """What agents are doing now, on all machines."""
    if mode == "who":
        return await operations.who(call)
    if mode == "projects":
        return await project_operations.projects(call)
    page = await operations.line(call)
    assert page  # it is None only after following
    # The newest first and each in brief, since most callers read one page.
    return FeedPage([structs.replace(event, text=title_of(event.text)) for event in reversed(page.events)], page.cursor)


@tool("task")
async def task(
    call: Call,
    *,
    id: str = "",
    do: Literal["add", "claim", "result", "pause", "release", "complete", "close"] | None = None,
    text: Text = "",
) -> ToolText:
    """List tasks, or show or act on one by id."""
    call = with_session(call, "task")
    if do == "add":
        return ToolText(framed(format_task(await task_operations.add_task(call, text), whole=False)))
    if not id:
        if do:
            raise BadArguments("`id` must name the task.", hint="Call without arguments to list them.")
        open_tasks = (await task_operations.tasks(call, limit=LISTED_TASKS)).tasks
        listing = "\n".join(format_task(open_task, whole=False) for open_task in open_tasks)
        return ToolText(framed(clipped(listing, PAGE_TEXT_BYTES)) if open_tasks else "No open tasks.")
    if do == "result":
        result = await task_operations.share_result(call, id, text)
    elif do:
        result = await add_step(call, id, ACTION_FOR_VERB[do], text)
    elif text.strip():
        result = await add_step(call, id, "note", text)
    else:
        result = await task_operations.show_task(call, id)
    return ToolText(framed(clipped(format_task(result, whole=True), PAGE_TEXT_BYTES)))
