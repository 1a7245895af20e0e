"""Reading a session from the log around one event, opening only the chunks that are needed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from msgspec import structs

from crdt.sessions import COMMAND, PROMPT, REWIND, USAGE, Chunk, Event, conversation
from index.core.bodies import MAX_OPEN_CHUNKS, Events, OpenChunks
from index.core.formatting import one_line
from index.extract.runs import Run

MAX_TURN = 400  # events, in either direction
NEIGHBOURS = """SELECT other.arrival FROM chunks AS this JOIN chunks AS other USING (source)
                WHERE this.arrival = ? AND other.position {} this.position ORDER BY other.position {}"""


class EventRef(NamedTuple):
    """Where an event is in the log."""

    arrival: int  # the row of its chunk
    number: int  # its position in the chunk


def redacted(event: Event, redact: Callable[[str], str]) -> Event:
    """Return an event with `redact` applied to each of its texts."""
    text, path, old = (part and redact(part) for part in (event.text, event.path, event.old))
    return structs.replace(event, text=text, path=path, old=old)


def title_of(chunks: Sequence[Chunk], redact: Callable[[str], str]) -> str:
    """Return a session's title for use outside Peer. The index's own may be cut in the middle of a secret."""
    titles = (chunk.title for chunk in reversed(chunks))
    prompts = (event.text for event in conversation(chunks) if event.kind == PROMPT)
    return one_line(redact(next(filter(None, chain(titles, prompts)), "")))


class EventReader:
    """Reads events, and skips those that were erased. It caches chunks, so make a new one for each answer."""

    def __init__(self, chunks: OpenChunks, redact: Callable[[str], str] | None = None) -> None:
        self.chunks = chunks
        self.db = chunks.db
        self.redact = redact
        self._redacted: dict[int, list[Event]] = {}

    def _events(self, arrival: int) -> Events | list[Event]:
        if not self.redact:
            return self.chunks.events(arrival)
        if arrival not in self._redacted:
            if len(self._redacted) >= MAX_OPEN_CHUNKS:
                self._redacted.clear()
            self._redacted[arrival] = [redacted(event, self.redact) for event in self.chunks.events(arrival)]
        return self._redacted[arrival]

    def event(self, at: EventRef) -> Event | None:
        """Return the event at `at`, or None if it is gone."""
        events = self._events(at.arrival)
        return events[at.number] if at.number < len(events) else None

    def onward(self, at: EventRef) -> Iterator[Event]:
        """Yield the event at `at` and the rest of its session."""
        events = self._events(at.arrival)
        yield from map(events.__getitem__, range(at.number, len(events)))
        for (arrival,) in self.db.execute(NEIGHBOURS.format(">", "ASC"), (at.arrival,)).fetchall():
            yield from self._events(arrival)

    def backward(self, at: EventRef) -> Iterator[tuple[EventRef, Event]]:
        """Yield the events before `at` with their references, the nearest first."""
        events = self._events(at.arrival)
        for number in reversed(range(min(at.number, len(events)))):
            yield EventRef(at.arrival, number), events[number]
        for (arrival,) in self.db.execute(NEIGHBOURS.format("<", "DESC"), (at.arrival,)).fetchall():
            events = self._events(arrival)
            for number in reversed(range(len(events))):
                yield EventRef(arrival, number), events[number]

    def call_of(self, at: EventRef) -> EventRef | None:
        """Find the call whose result is at `at`. If that event is not a result, return `at` itself."""
        event = self.event(at)
        if not event or event.answers is None:
            return at
        return next((ref for ref, call in islice(self.backward(at), MAX_TURN) if call.id == event.answers), None)

    def run(self, at: EventRef) -> Run | None:
        """Return the command at `at` with its result, or None if that event is not a command."""
        events = islice(self.onward(at), MAX_TURN)
        call = next(events, None)
        if not call or call.kind != COMMAND:
            return None
        return Run(call, next((event for event in events if event.answers == call.id), None))

    def ends(self, source: int) -> tuple[EventRef, EventRef] | None:
        """Return references to a session's first event and to just past its last, or None if it has no events."""
        query = "SELECT arrival, events FROM chunks WHERE source = ? AND events ORDER BY position"
        chunks = self.db.execute(query, (source,)).fetchall()
        return (EventRef(chunks[0][0], 0), EventRef(*chunks[-1])) if chunks else None

    def tail(self, source: int, limit: int | None) -> list[Event]:
        """Return a session's last events in order: `limit` of them, or all if that is None."""
        ends = self.ends(source)
        if not ends:
            return []
        latest_first = (event for _, event in self.backward(ends[1]) if event.kind != REWIND)
        return list(islice(latest_first, limit))[::-1]

    def turn(self, at: EventRef) -> list[Event]:
        """Return the turn that holds the event at `at`: its prompt, and all that follows until the next prompt."""
        later = islice(self.onward(at), MAX_TURN)
        events = list(islice(later, 1))
        if not events:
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
    """Return what happened, each event once. Commands become runs; other results and failed calls are left out."""
    unique = {event.id: event for event in events if event.kind not in (USAGE, REWIND)}
    results = {event.answers: event for event in unique.values() if event.answers is not None}
    steps: list[Event | Run] = []
    for event in unique.values():
        result = results.get(event.id)
        if event.kind == COMMAND:
            steps.append(Run(event, result))
        elif event.answers is None and not (result and result.failed):
            steps.append(event)
    return steps
