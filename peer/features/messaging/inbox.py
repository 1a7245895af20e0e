"""Inboxes: the messages that an agent session has not read yet. What it has read is known only on its own machine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from crdt.clock import wall_ms
from crdt.sessions import CHUNK, Place
from index.core.machines import Machines
from index.core.scope import Scope
from index.core.sources import number_of
from peer.features.messaging.events import FeedCursor, FeedEvent, FeedItem
from peer.features.messaging.feed import Feed, FeedFilter, without_copies
from peer.features.messaging.state import INBOXES, InboxState
from peer.features.messaging.task_state import TaskState, TaskStep
from peer.memory.view import View
from peer.runtime.machine import Machine

KINDS = "broadcast", "task"
PERSON = ""  # the reader with no session: a person at a terminal, or a script
BACKLOG = 20  # how many messages a new session gets from before it began
BACKLOG_MS = 86_400_000  # and how old they may be
UNUSED_INBOX_MS = 90 * 86_400_000
MAX_FIRST_READ = 3000  # messages
WINDOW = 300  # messages may arrive out of order, and are sorted this many at a time


@dataclass
class Unread:
    """The next part of one session's inbox for one project."""

    session: str
    project: int
    stored: InboxState | None
    state: InboxState  # what is stored, with what this look has learned
    window: list[FeedItem]  # some of these may have been read
    end: int  # the arrival number that the window reaches
    more: bool  # the log goes on beyond the window

    @property
    def messages(self) -> list[FeedEvent]:
        """The unread messages, in the order in which they were written."""
        items = without_copies(sorted(self.window, key=lambda item: item.clock))
        return [item.event for item in items if item.event.id not in self.state.read]

    async def mark(self, machine: Machine, shown: list[FeedEvent]) -> None:
        """Remember that these messages were shown, and move the floor up to the first that is still unread."""
        state = self.state
        old_floor = state.floors.get(self.project, 0)
        if state == self.stored and old_floor and not self.window and self.end - old_floor < WINDOW:
            return  # a look that found nothing is seldom worth a write
        arrivals = {item.event.id: item.arrival for item in self.window}
        read = state.read | {message.id: arrivals.get(message.id, 0) for message in shown}
        waiting = {item.arrival for item in without_copies(self.window) if item.event.id not in read}
        finished = {item.arrival for item in self.window} - waiting
        floor = min((arrival - 1 for arrival in waiting if arrival > old_floor), default=self.end)
        last_read = set(list(read)[-WINDOW:])
        state = structs.replace(
            state,
            floors=state.floors | {self.project: floor},
            read={id_: arrival for id_, arrival in read.items() if arrival > floor or id_ in last_read},
            withheld=[arrival for arrival in state.withheld if arrival not in finished],
        )
        if state != self.stored:
            await INBOXES.put(machine, self.session, structs.replace(state, used=wall_ms()))


async def drop_unused_inboxes(machine: Machine) -> None:
    cutoff = wall_ms() - UNUSED_INBOX_MS
    unused = [session for session, state in INBOXES.all(machine).items() if session != PERSON and state.used < cutoff]
    await INBOXES.update(machine, dict.fromkeys(unused))


def history(view: View, feed_filter: FeedFilter, session: str, limit: int) -> list[FeedEvent]:
    """Return the latest messages, read or not."""
    feed = Feed(view, feed_filter)
    looked_at = limit
    while True:
        latest = feed.latest(looked_at)
        messages = _messages_for(session, latest, view.machines)
        if len(messages) >= limit or len(latest) < looked_at:
            return [message.event for message in messages[-limit:]]
        looked_at *= 4


def unread(view: View, feed_filter: FeedFilter, session: str, limit: int = 0, backlog: int = BACKLOG) -> Unread:
    """Look at a session's inbox without marking anything as read."""
    machines = view.machines
    feed = Feed(view, feed_filter)
    place = feed_filter.place or Place()
    project = number_of(place.root_commit or place.remote or place.main_root or place.root)
    stored = INBOXES.get(view, session)
    state = stored or _new_state(view, session)
    window: list[FeedItem] = []
    if project in state.floors or session == PERSON:
        cursor = FeedCursor(state.floors.get(project, 0))
        while cursor.arrival < feed.end and all(item.event.id in state.read for item in window):
            page, cursor = feed.after(cursor, max(limit, WINDOW))
            window += [item for item in _messages_for(session, page, machines) if item.time >= state.since]
    else:
        cursor = FeedCursor(feed.end)
        window, skipped = _first_window(feed, state, machines, session, backlog)
        state = structs.replace(state, read=skipped | state.read)
    if view.visibility.after_revocation:  # the caller is not a hook, so it may see what a hook could not
        window += _messages_for(session, [item for arrival in state.withheld for item in feed.at(arrival)], machines)
    state = structs.replace(state, withheld=sorted({*state.withheld, *feed.withheld})[-WINDOW:])
    window = [item for item in window if item.time >= state.since]
    return Unread(session, project, stored, state, window, cursor.arrival, more=cursor.arrival < feed.end)


def _new_state(view: View, session: str) -> InboxState:
    if session == PERSON:
        return InboxState(since=0, began=0)
    now = wall_ms()
    copies = view.copies(Scope(kinds=[CHUNK], session=session))
    began = min((source.started for source in copies if source.started), default=now)
    # A session that is resumed after a long time is as new as one that has just begun.
    return InboxState(since=now - BACKLOG_MS, began=max(began, now - BACKLOG_MS))


def _first_window(
    feed: Feed, state: InboxState, machines: Machines, session: str, backlog: int
) -> tuple[list[FeedItem], dict[str, int]]:
    """Return every message since the session began, and a few from before.

    Also return the arrival numbers, by id, of the older messages that arrived among these. They count as read.
    """
    during = feed.latest(MAX_FIRST_READ, since=state.began)
    latest = _messages_for(session, feed.latest(len(during) + 2 * backlog, since=state.since), machines)
    window = [item for item in latest if item.time < state.began][-backlog:]
    window += [item for item in latest if item.time >= state.began]
    chosen = {item.event.id for item in window}
    first_arrival = min((item.arrival for item in window), default=feed.end)
    arrived_later, _ = feed.after(FeedCursor(first_arrival), 2 * MAX_FIRST_READ)
    return window, {item.event.id: item.arrival for item in arrived_later if item.event.id not in chosen}


def _messages_for(session: str, items: list[FeedItem], machines: Machines) -> list[FeedItem]:
    """Return the broadcasts of other sessions, and notices about the tasks in which this session has a part."""
    messages = []
    for item in items:
        if item.task_state:
            notices = _task_notices(item.event, item.task_state, machines, session)
            messages += [replace(item, event=notice) for notice in notices]
        elif session == PERSON or item.speaker.session != session:
            messages.append(item)
    return messages


def _task_notices(task: FeedEvent, state: TaskState, machines: Machines, session: str) -> Iterator[FeedEvent]:
    """Yield a notice that the session's claim was lost, or else one for each result that another has shared."""
    reader = machines.first_key(machines.me), session

    def notice(about: TaskStep, by: TaskStep, action: str, text: str) -> FeedEvent:
        return structs.replace(
            task,
            id=f"{task.id}:{about.time}",
            action=action,
            text=text,
            agent=by.speaker.agent or None,
            session=by.speaker.session or None,
            machine=machines.name(by.device),
        )

    if claim := state.lost_by(reader):
        reason = f"{state.holder.actor_name(machines)} has it" if state.holder else f"it is {state.status}"
        yield notice(claim, state.holder or state.last or claim, "lost", f"Your claim was lost: {reason}.")
    elif any(step and step.actor == reader for step in (state.holder, *state.results)):
        for result in state.results:
            if result.actor != reader:
                yield notice(result, result, "result", f"Result ({result.outcome}): {result.text}")
