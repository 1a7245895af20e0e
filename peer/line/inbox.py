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
MAX_FIRST = 3000
WINDOW = 300  # messages may arrive out of order, and are sorted this many at a time


class Reading(Struct):
    since: int  # nothing written before this is news, however late it arrives
    began: int
    used: int = 0
    floors: dict[int, int] = {}  # by project: the arrival number up to which all is read
    read: dict[str, int] = {}  # arrival numbers by id: those above a floor, and the latest others
    withheld: list[int] = []  # the latest below a floor that a hook could not inject, but that an inbox may show


@dataclass
class Unread:
    session: str
    stored: Reading | None
    reading: Reading
    project: int
    window: list[Happening]  # read or not
    end: int  # the arrival number that the window reaches
    more: bool  # beyond the window

    @property
    def messages(self) -> list[Event]:
        """Return those that are unread, in the order written."""
        events = {one.event.id: one.event for one in sorted(self.window, key=lambda one: one.clock)}
        return [event for id_, event in events.items() if id_ not in self.reading.read]

    async def mark(self, machine: Machine, shown: list[Event]) -> None:
        """Remember what was shown. A look that found nothing is seldom worth a write."""
        reading, before = self.reading, self.reading.floors.get(self.project, 0)
        if reading == self.stored and before and not self.window and self.end - before < WINDOW:
            return
        arrivals = {one.event.id: one.arrival for one in self.window}
        read = reading.read | {message.id: arrivals.get(message.id, 0) for message in shown}
        waiting = {at for id_, at in arrivals.items() if id_ not in read}
        floor = min((at - 1 for at in waiting if at > before), default=self.end)
        done = set(arrivals.values()) - waiting
        reading = structs.replace(
            reading,
            floors=reading.floors | {self.project: floor},
            read={id_: at for age, (id_, at) in enumerate(read.items(), -len(read)) if at > floor or age >= -WINDOW},
            withheld=[at for at in reading.withheld if at not in done],
        )
        if reading != self.stored:
            await machine.log.append(local={(TOPIC, self.session): structs.replace(reading, used=wall_ms())})


def expired(machine: Machine) -> dict[tuple[str, str], None]:
    readings = machine.store.locals(TOPIC, Reading).items()
    return {(TOPIC, session): None for session, one in readings if session and one.used < wall_ms() - KEPT_MS}


def _new_reading(index: Index, session: str) -> Reading:
    if session == PERSON:
        return Reading(0, 0)
    query = "SELECT min(started) FROM sources WHERE session = ? AND kind = ? AND started"
    began = index.db.execute(query, (session, CHUNK)).fetchone()[0] or wall_ms()
    # A session that is resumed after a long time is as new as one that has just begun.
    return Reading(wall_ms() - BACKLOG_MS, max(began, wall_ms() - BACKLOG_MS))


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
    reading = stored or _new_reading(index, session)
    project = number_of(place.root_commit or place.remote or place.main_root or place.root)
    window: list[Happening] = []
    if project in reading.floors or session == PERSON:
        cursor = Cursor(reading.floors.get(project, 0))
        while cursor.arrival < feed.end and all(one.event.id in reading.read for one in window):
            found, cursor = feed.after(cursor, max(limit, WINDOW))
            window += [one for one in _messages(found, machines, session) if one.time >= reading.since]
    else:
        cursor, (window, passed_over) = Cursor(feed.end), _first_window(feed, reading, machines, session, backlog)
        reading = structs.replace(reading, read=passed_over | reading.read)
    if audience.visibility.suspects:  # not a hook
        window += _messages([one for arrival in reading.withheld for one in feed.at(arrival)], machines, session)
    reading = structs.replace(reading, withheld=sorted({*reading.withheld, *feed.withheld})[-WINDOW:])
    window = [one for one in window if one.time >= reading.since]
    return Unread(session, stored, reading, project, window, cursor.arrival, cursor.arrival < feed.end)


def _first_window(
    feed: Feed, reading: Reading, machines: Machines, session: str, backlog: int
) -> tuple[list[Happening], dict[str, int]]:
    """Return all since the session began and a few messages from before, and the others that arrived among those."""
    during = feed.latest(MAX_FIRST, since=reading.began)
    latest = list(_messages(feed.latest(len(during) + 2 * backlog, since=reading.since), machines, session))
    window = [one for one in latest if one.time < reading.began][-backlog:]
    window += [one for one in latest if one.time >= reading.began]
    chosen = {one.event.id for one in window}
    among, _ = feed.after(Cursor(min((one.arrival for one in window), default=feed.end)), 2 * MAX_FIRST)
    return window, {one.event.id: one.arrival for one in among if one.event.id not in chosen}
