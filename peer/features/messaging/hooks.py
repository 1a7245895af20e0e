"""What a running agent is told unasked: unread messages, unclaimed tasks, and other agents' edits to its file."""

import re
from functools import partial
from pathlib import Path

from crdt.clock import wall_ms
from crdt.sessions import EDIT, session_subject
from index.core.machines import Machines
from index.core.scope import Scope
from peer.agents.kit.hook_event import When
from peer.features.messaging import inbox
from peer.features.messaging.events import FeedEvent, FeedItem
from peer.features.messaging.feed import Feed, FeedFilter
from peer.features.messaging.formatting import format_message
from peer.features.messaging.presence import LIVE_MS
from peer.features.messaging.service import Messaging
from peer.features.messaging.task_state import task_state_of
from peer.features.messaging.tasks import StoredTask, stored_tasks, task_of
from peer.memory.contributors import HookCall, Piece, Priority, contributor
from peer.memory.view import View

MAX_MESSAGES = 5  # for each hook
MESSAGE_BYTES = 600
MAX_TASKS = 3
RECENT_CALLS = 500
OWN_TOOL = re.compile(r"peer[\W_]+(broadcast|inbox|task|asset)$", re.IGNORECASE)


@contributor(*When)
async def present(call: HookCall) -> None:
    """Count the session as live, and note when it is about to call one of Peer's own tools."""
    messaging, event = call.machine.service(Messaging), call.event
    messaging.presence.record(call.speaker, call.place, ended=event.when is When.END and not event.subagent)
    if event.when is When.BEFORE_TOOL and event.tool and (own_tool := OWN_TOOL.search(event.tool.name)):
        messaging.sessions.expect(call.speaker, call.place, own_tool[1])


@contributor(When.START, When.PROMPT, When.AFTER_TOOL, When.FAILURE)
async def unread(call: HookCall) -> list[Piece]:
    """Offer the next unread messages. A subagent gets none, since its parent session would then never see them."""
    messaging, event = call.machine.service(Messaging), call.event
    if event.subagent or (event.tool and event.tool.edits):
        return []
    session = event.session or f"{call.speaker.agent} {call.cwd}"
    feed_filter = FeedFilter(inbox.KINDS, call.place)

    async def read_and_mark(shown: list[FeedEvent]) -> list[FeedEvent]:
        async with messaging.inbox_lock:
            waiting = await messaging.read(call, lambda view: inbox.unread(view, feed_filter, session, 0, MAX_MESSAGES))
            await waiting.mark(call.machine, shown)
            return waiting.messages

    messages = await read_and_mark([])
    return [
        Piece(
            key=f"message {message.id}",
            text=format_message(message, MESSAGE_BYTES),
            reason="an unread message",
            quotes=message.id,
            priority=Priority.MESSAGE,
            shown=partial(read_and_mark, [message]),
        )
        for message in messages[:MAX_MESSAGES]
    ]


@contributor(When.START)
async def open_tasks(call: HookCall) -> list[Piece]:
    """Offer the newest tasks that nobody has claimed, however long ago they were suggested."""

    def find(view: View, scope: Scope) -> list[Piece]:
        unclaimed = [task for task in stored_tasks(view, scope) if task_state_of(task.fields).status == "suggested"]
        unclaimed.sort(key=lambda task: -task.source.started)
        return [_suggestion(view, task) for task in unclaimed[:MAX_TASKS]]

    return [] if call.event.subagent else await call.read(find)


def _suggestion(view: View, stored: StoredTask) -> Piece:
    task = task_of(view, stored)
    return Piece(
        key=f"message {task.id}",  # so that it does not also come as a message
        text=task.title,
        reason="a task that nobody has claimed",
        priority=Priority.MESSAGE - 1,
        label=f"Suggested task from {task.origin}" if task.origin else "Suggested task",
        source=stored.source,
    )


@contributor(When.BEFORE_EDIT, When.AFTER_TOOL)
async def edited_by_another(call: HookCall) -> list[Piece]:
    """Warn before an edit of a file, and after a read of it, if another live agent has just edited it."""
    paths = _paths_in_project(call)
    if not paths:
        return []
    messaging = call.machine.service(Messaging)
    sightings = [sighting for _, sighting in messaging.presence.sightings()]
    ended = {sighting.speaker.session for sighting in sightings if sighting.ended}
    # A session on this machine counts as live only if a hook or a tool call has shown it.
    live_others = {
        session_subject(sighting.speaker.agent, sighting.speaker.session)
        for sighting in sightings
        if not sighting.ended and sighting.speaker.session != call.event.session
    }
    feed_filter = FeedFilter(["tool"], call.place, local_subjects=live_others)
    recent = await messaging.read(call, lambda view: Feed(view, feed_filter).latest(RECENT_CALLS, wall_ms() - LIVE_MS))
    last_edits = {}
    for item in recent:
        is_edit = item.event.action == EDIT and item.event.path in paths
        if is_edit and item.place.root and item.speaker.session not in ended:
            last_edits[item.event.path, item.speaker.session] = item
    this_checkout = Machines.of(call.machine.replica).me, call.place.root
    return [_warning(edit, (edit.author, edit.place.root) == this_checkout) for edit in last_edits.values()]


def _paths_in_project(call: HookCall) -> set[str]:
    """Return the files that the agent is about to edit, or has just read, relative to the project's root."""
    tool, root = call.event.tool, call.place.root
    if not tool:
        return set()
    files = tool.edits if call.event.when is When.BEFORE_EDIT else filter(None, [tool.reads])
    return {str(path.relative_to(root)) for path in map(Path, files) if path.is_relative_to(root)}


def _warning(edit: FeedItem, same_checkout: bool) -> Piece:
    event = edit.event
    minutes = max(wall_ms() - edit.time, 0) // 60_000
    branch = f" on branch {edit.place.branch}" if edit.place.branch else ""
    when = f"{minutes} min ago" if minutes else "just now"
    risk = "It shares this checkout" if same_checkout else "This checkout may lack that change"
    return Piece(
        key=f"edit {event.id}",
        text=f"{event.agent} on {event.machine} edited {event.path}{branch} {when}, and is still at work. "
        f"{risk}: `peer show {event.id}` shows the edit, and a broadcast reaches that agent.",
        reason="another live agent has just edited this file",
        quotes=event.id,
        priority=Priority.MESSAGE + 1,
        label="Concurrent edit",
    )
