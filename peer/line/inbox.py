"""Inboxes. What each agent session has read is this machine's own affair, and holds no text."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct, structs

from crdt.log import wall_ms
from crdt.sessions import CHUNK, Place
from index.machines import Machines
from index.reader import Index
from index.sources import number_of
from peer.line.claims import Progress, Step
from peer.line.events import Cursor, Event, Happening
from peer.line.feed import Audience, Feed
from peer.machine import Machine

TOPIC = "inbox"
KINDS = "broadcast", "task"
PERSON = ""  # the reader with no session: a person at a terminal, or a script
BACKLOG, BACKLOG_MS = 20, 86_400_000  # what a new session gets of the messages from before it began
KEPT_MS = 90 * 86_400_000
WINDOW = 300  # messages may arrive out of order, and are sorted this many at a time


class Reading(Struct):
    since: int  # nothing written before this is news, however late it arrives
    began: int
    used: int = 0
    floors: dict[int, int] = {}  # by project: the arrival number up to which all is read
    read: dict[str, int] = {}  # arrival numbers by id: those above a floor, and the latest others


@dataclass
class Unread:
    session: str
    reading: Reading
    project: int
    window: list[Happening]  # in order of arrival, read or not
    end: int  # the arrival number that the window reaches
    messages: list[Event]  # those that are unread, in the order written
    more: bool  # beyond the window
    stored: bool

    async def mark(self, machine: Machine, shown: list[Event]) -> None:
        """Remember what was shown. With nothing to remember, nothing is written."""
        if self.stored and not self.window and not shown:
            return
        ids = {message.id for message in shown}
        waiting = {message.id for message in self.messages} - ids
        floor = min((one.arrival - 1 for one in self.window if one.event.id in waiting), default=self.end)
        arrivals = {one.event.id: one.arrival for one in self.window}
        read = list((self.reading.read | {id_: arrivals.get(id_, 0) for id_ in ids}).items())
        kept = {id_: at for age, (id_, at) in enumerate(read, -len(read)) if at > floor or age >= -WINDOW}
        floors = self.reading.floors | {self.project: floor}
        if not self.stored or (floors, kept) != (self.reading.floors, self.reading.read):
            reading = structs.replace(self.reading, used=wall_ms(), floors=floors, read=kept)
            await machine.log.append(local={(TOPIC, self.session): reading})


def expired(machine: Machine) -> dict[tuple[str, str], None]:
    readings = machine.store.locals(TOPIC, Reading).items()
    return {(TOPIC, session): None for session, one in readings if session and one.used < wall_ms() - KEPT_MS}


def _new_reading(index: Index, session: str, backlog_ms: int) -> Reading:
    if session == PERSON:
        return Reading(0, 0)
    query = "SELECT min(started) FROM sources WHERE session = ? AND kind = ? AND started"
    began = index.db.execute(query, (session, CHUNK)).fetchone()[0] or wall_ms()
    # A session that is resumed after a long time is as new as one that has just begun.
    return Reading(wall_ms() - backlog_ms, max(began, wall_ms() - backlog_ms))


def _messages(happenings: list[Happening], machines: Machines, session: str) -> Iterator[Happening]:
    """Yield the broadcasts of others, and what bears on this reader's part in a task."""
    for one in happenings:
        if not one.progress:
            if session == PERSON or one.speaker.session != session:
                yield one
        else:
            yield from (one._replace(event=notice) for notice in _notices(one.event, one.progress, machines, session))


def _notices(task: Event, progress: Progress, machines: Machines, session: str) -> Iterator[Event]:
    reader, holder = (machines.first_key(machines.me), session), progress.holder

    def notice(about: Step, by: Step, action: str, text: str) -> Event:
        agent, machine = by.speaker.agent or None, machines.name(by.device)
        told = structs.replace(task, id=f"{task.id}:{about.time}", action=action, text=text)
        return structs.replace(told, agent=agent, session=by.speaker.session or None, machine=machine)

    if claim := progress.lost_by(reader):
        winner = holder or progress.last or claim
        fate = f"{winner.speaker.agent or 'someone'} on {machines.name(winner.device)} has it"
        yield notice(claim, winner, "lost", f"Your claim was lost: {fate if holder else f'it is {progress.status}'}.")
    elif any(step and step.actor == reader for step in (holder, *progress.results)):
        for result in progress.results:
            if result.actor != reader:
                yield notice(result, result, "result", f"Result ({result.outcome}): {result.text}")


def history(index: Index, audience: Audience, session: str, limit: int) -> list[Event]:
    """Return the latest messages, read or not."""
    machines, feed, looked_at = index.machines, Feed(index, audience), limit
    while True:
        latest = feed.latest(looked_at)
        messages = list(_messages(latest, machines, session))
        if len(messages) >= limit or len(latest) < looked_at:
            return [one.event for one in messages[-limit:]]
        looked_at *= 4


def unread(index: Index, audience: Audience, session: str, limit: int = 0, backlog: int = BACKLOG) -> Unread:
    machines, feed, place = index.machines, Feed(index, audience), audience.place or Place()
    stored = index.store.local(TOPIC, session, Reading)
    reading = stored or _new_reading(index, session, BACKLOG_MS)
    project = number_of(place.root_commit or place.remote or place.main_root or place.root)
    if project in reading.floors or session == PERSON:
        window: list[Happening] = []
        cursor = Cursor(reading.floors.get(project, 0))
        while cursor.arrival < feed.end and not any(one.event.id not in reading.read for one in window):
            found, cursor = feed.after(cursor, max(limit, WINDOW))
            window += [one for one in _messages(found, machines, session) if one.time >= reading.since]
        passed = cursor.arrival - reading.floors.get(project, 0) > WINDOW
    else:
        window, cursor, passed = _first_window(feed, reading, machines, session, backlog), Cursor(feed.end), True
        if window:
            skipped = {one.event.id: one.arrival for one in _passed_over(feed, window, machines, session)}
            reading = structs.replace(reading, read=reading.read | skipped)
    fresh = {one.event.id: one.event for one in sorted(window, key=lambda one: one.clock)}
    messages = [event for id_, event in fresh.items() if id_ not in reading.read]
    more = cursor.arrival < feed.end
    return Unread(session, reading, project, window, cursor.arrival, messages, more, bool(stored) and not passed)


def _first_window(feed: Feed, reading: Reading, machines: Machines, session: str, backlog: int) -> list[Happening]:
    """Return all since the session began, and a few messages from before."""
    during = list(_messages(feed.latest(10 * WINDOW, since=reading.began), machines, session))
    latest = _messages(feed.latest(len(during) + 2 * backlog, since=reading.since), machines, session)
    before = [one for one in latest if one.time < reading.began][-backlog:]
    return sorted([*before, *during], key=lambda one: one.arrival)


def _passed_over(feed: Feed, window: list[Happening], machines: Machines, session: str) -> list[Happening]:
    """Return the older messages that arrived among a first window's, which a later look would take for new."""
    chosen = {one.event.id for one in window}
    found, _ = feed.after(Cursor(window[0].arrival), 10 * WINDOW)
    return [one for one in _messages(found, machines, session) if one.event.id not in chosen]
