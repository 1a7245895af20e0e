"""What the line tells a running agent by itself."""

import re
from functools import partial
from pathlib import Path

from crdt.log import wall_ms
from crdt.sessions import session_subject
from index.reader import Index
from index.scope import Scope
from peer.hooks.contributors import HookCall, Piece, Priority, contributor
from peer.hooks.moment import When
from peer.line import inbox
from peer.line.claims import progress_of
from peer.line.events import Event, Happening
from peer.line.feed import Audience, Feed
from peer.line.presence import LIVE_MS
from peer.line.service import Line
from peer.line.tasks import bases, task_of
from peer.line.telling import told
from peer.recall.scopes import visibility_of

AT_ONCE, MESSAGE_BYTES = 5, 600
OPEN_TASKS = 3
RECENT_CALLS = 500
OWN_TOOL = re.compile(r"peer[\W_]+(broadcast|inbox|task|asset)$", re.IGNORECASE)


@contributor(*When)
async def present(call: HookCall) -> None:
    line, moment = call.machine.service(Line), call.moment
    line.presence.saw(call.speaker, call.place, ended=moment.when is When.END and not moment.subagent)
    if moment.when is When.BEFORE_TOOL and moment.tool and (own := OWN_TOOL.search(moment.tool.name)):
        line.voices.expect(call.speaker, call.place, own[1])


@contributor(When.START, When.PROMPT, When.AFTER_TOOL, When.FAILURE)
async def unread(call: HookCall) -> list[Piece]:
    """A subagent is not told: its session would never hear the message."""
    machine, moment, line = call.machine, call.moment, call.machine.service(Line)
    if moment.subagent or (moment.tool and moment.tool.edits):
        return []
    session = moment.session or f"{call.speaker.agent} {call.cwd}"
    audience = Audience(inbox.KINDS, call.place, visibility=visibility_of(call))

    def look(index: Index) -> inbox.Unread:
        return inbox.unread(index, audience, session, backlog=AT_ONCE)

    async def mark(*messages: Event) -> inbox.Unread:
        async with line.reading:
            found = await line.read(look)
            await found.mark(machine, list(messages))
            return found

    return [
        Piece(
            key=f"message {message.id}",
            text=told(message, MESSAGE_BYTES),
            reason="an unread message",
            priority=Priority.MESSAGE,
            shown=partial(mark, message),
        )
        for message in (await mark()).messages[:AT_ONCE]
    ]


@contributor(When.START)
async def open_tasks(call: HookCall) -> list[Piece]:
    """A task waits for an agent however long ago it was suggested."""

    def find(index: Index, scope: Scope) -> list[Piece]:
        waiting = [basis for basis in bases(index, scope) if progress_of(basis.fields).status == "suggested"]
        newest = sorted(waiting, key=lambda basis: -basis.source.started)[:OPEN_TASKS]
        return [
            Piece(
                key=f"message {task.id}",  # so that it does not also come as a message
                text=task.title,
                reason="a task that nobody has claimed",
                priority=Priority.MESSAGE - 1,
                label=f"Suggested task{f' from {task.origin}' if task.origin else ''}",
                source=basis.source,
            )
            for basis, task in ((basis, task_of(index, basis)) for basis in newest)
        ]

    return [] if call.moment.subagent else await call.read(find)


@contributor(When.BEFORE_EDIT, When.AFTER_TOOL)
async def edited_by_another(call: HookCall) -> list[Piece]:
    """Warn before an edit, and after a read of the file. On this machine, only hooks and tools show who is live."""
    line, tool, root = call.machine.service(Line), call.moment.tool, call.place.root
    files = () if not tool else tool.edits if call.moment.when is When.BEFORE_EDIT else filter(None, [tool.reads])
    paths = {str(path.relative_to(root)) for path in map(Path, files) if path.is_relative_to(root)}
    if not paths:
        return []
    sightings = [seen for _, seen in line.presence.sightings()]
    others = [seen.speaker for seen in sightings if not seen.ended and seen.speaker.session != call.moment.session]
    local = {session_subject(one.agent, one.session) for one in others}
    audience = Audience(["tool"], call.place, visibility=visibility_of(call), local=local)
    recent = await line.read(lambda index: Feed(index, audience).latest(RECENT_CALLS, since=wall_ms() - LIVE_MS))
    ended = {seen.speaker.session for seen in sightings if seen.ended}
    latest = {
        (one.event.path, one.speaker.session): one
        for one in recent
        if one.event.action == "edit"
        and one.event.path in paths
        and one.place.root
        and one.speaker.session not in ended
    }
    return [_warning(one, (one.author, one.place.root) == (call.machine.replica.me, root)) for one in latest.values()]


def _warning(edit: Happening, same_checkout: bool) -> Piece:
    event, minutes = edit.event, max(wall_ms() - edit.time, 0) // 60_000
    branch = f" on branch {edit.place.branch}" if edit.place.branch else ""
    when = f"{minutes} min ago" if minutes else "just now"
    risk = "It shares this checkout" if same_checkout else "This checkout may lack that change"
    return Piece(
        key=f"edit {event.id}",
        text=f"{event.agent} on {event.machine} edited {event.path}{branch} {when}, and is still at work. "
        f"{risk}: `peer show {event.id}` shows the edit, and a broadcast reaches that agent.",
        reason="another live agent has just edited this file",
        priority=Priority.MESSAGE + 1,
        label="Concurrent edit",
    )
