"""Reading a session from the log around one event, without opening more chunks than it takes."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from msgspec import structs

from crdt.sessions import COMMAND, PROMPT, USAGE, Chunk, Event
from crdt.store import Store
from index.answers.runs import Run
from index.bodies import Events
from index.wording import one_line

MAX_TURN = 400  # events, in either direction
NEIGHBOURS = """SELECT other.arrival FROM chunks AS this JOIN chunks AS other USING (source)
                WHERE this.arrival = ? AND other.position {} this.position ORDER BY other.position {}"""


class At(NamedTuple):
    arrival: int
    number: int


def redacted(event: Event, redact: Callable[[str], str]) -> Event:
    text, path, old = (part and redact(part) for part in (event.text, event.path, event.old))
    return structs.replace(event, text=text, path=path, old=old)


def title_of(chunks: Sequence[Chunk], redact: Callable[[str], str]) -> str:
    """Return a session's title for use outside Peer. The index's own may be cut in the middle of a secret."""
    titles = (chunk.title for chunk in reversed(chunks))
    prompts = (event.text for chunk in chunks for event in chunk.events if event.kind == PROMPT)
    return one_line(redact(next(filter(None, chain(titles, prompts)), "")))


class Walk:
    """Lives for one answer. What the log has erased is simply not there."""

    def __init__(self, db: sqlite3.Connection, store: Store, redact: Callable[[str], str] | None = None) -> None:
        self.db, self.store, self.redact = db, store, redact
        self._opened: dict[int, Events | list[Event]] = {}

    def _events(self, arrival: int) -> Events | list[Event]:
        if arrival not in self._opened:
            if len(self._opened) >= 64:
                self._opened.clear()
            events = self._opened[arrival] = Events(self.store, arrival)
            if redact := self.redact:
                self._opened[arrival] = [redacted(one, redact) for one in events]
        return self._opened[arrival]

    def event(self, at: At) -> Event | None:
        events = self._events(at.arrival)
        return events[at.number] if at.number < len(events) else None

    def onward(self, at: At) -> Iterator[Event]:
        """Yield the event and those after it."""
        events = self._events(at.arrival)
        yield from map(events.__getitem__, range(at.number, len(events)))
        for (arrival,) in self.db.execute(NEIGHBOURS.format(">", "ASC"), (at.arrival,)).fetchall():
            yield from self._events(arrival)

    def backward(self, at: At) -> Iterator[tuple[At, Event]]:
        """Yield the events before one, the nearest first."""
        events = self._events(at.arrival)
        for number in reversed(range(min(at.number, len(events)))):
            yield At(at.arrival, number), events[number]
        for (arrival,) in self.db.execute(NEIGHBOURS.format("<", "DESC"), (at.arrival,)).fetchall():
            events = self._events(arrival)
            for number in reversed(range(len(events))):
                yield At(arrival, number), events[number]

    def call_of(self, at: At) -> At | None:
        """Return where the call is that an event answers; for any other event, its own place."""
        if not (event := self.event(at)) or event.answers is None:
            return at
        return next((place for place, call in islice(self.backward(at), MAX_TURN) if call.id == event.answers), None)

    def run(self, at: At) -> Run | None:
        events = islice(self.onward(at), MAX_TURN)
        if not (call := next(events, None)) or call.kind != COMMAND:
            return None
        return Run(call, next((event for event in events if event.answers == call.id), None))

    def ends(self, source: int) -> tuple[At, At] | None:
        """Return where a session starts, and the place just past its end."""
        query = "SELECT arrival, events FROM chunks WHERE source = ? AND events ORDER BY position"
        chunks = self.db.execute(query, (source,)).fetchall()
        return (At(chunks[0][0], 0), At(*chunks[-1])) if chunks else None

    def tail(self, source: int, limit: int | None) -> list[Event]:
        ends = self.ends(source)
        return [event for _, event in islice(self.backward(ends[1]), limit)][::-1] if ends else []

    def turn(self, at: At) -> list[Event]:
        """Return the events from the prompt before this one up to the next prompt."""
        later = islice(self.onward(at), MAX_TURN)
        if not (events := list(islice(later, 1))):
            return []
        for _, event in islice(self.backward(at), MAX_TURN):
            if events[-1].kind == PROMPT:
                break
            events.append(event)
        events.reverse()
        for event in later:
            if event.kind == PROMPT:
                break
            events.append(event)
        return events


def steps_of(events: Iterable[Event]) -> list[Event | Run]:
    """Return each step once: commands with their results, and none of the other calls that failed."""
    unique = {event.id: event for event in events if event.kind != USAGE}
    results = {event.answers: event for event in unique.values() if event.answers is not None}
    steps: list[Event | Run] = []
    for event in unique.values():
        result = results.get(event.id)
        if event.kind == COMMAND:
            steps.append(Run(event, result))
        elif event.answers is None and not (result and result.failed):
            steps.append(event)
    return steps
