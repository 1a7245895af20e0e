"""Reading a passage's text back: a session's from the log, a note's or broadcast's from the tables."""

from typing import NamedTuple

import msgspec

from crdt.assets import ASSET
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import CHUNK
from index.bodies import Events
from index.passages import CODES, LAST_SAID, MAX_ANSWER_DISTANCE, located, text_of
from index.reader import Index
from index.sources import Source


class Part(NamedTuple):
    kind: str
    text: str
    event: int | None = None


class Texts:
    """Lives for one search, and decompresses each chunk once."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._last: dict[int, Events] = {}

    def events(self, arrival: int) -> Events:
        if arrival not in self._last:
            if len(self._last) >= 48:
                del self._last[next(iter(self._last))]
            self._last[arrival] = Events(self.index.store, arrival)
        return self._last[arrival]

    def parts(self, source: Source, at: int) -> list[Part]:
        """Return a message, or a call and its output. Nothing, once the log has erased it."""
        arrival, number = located(at)
        if source.kind != CHUNK:
            return self.written(source, number) if self.index.store.record(arrival) else []
        events = self.events(arrival)
        if number >= len(events):
            return []
        event = events[number]
        parts = [Part(event.kind, text_of(event), event.id)]
        if CODES[event.kind] > LAST_SAID and event.answers is None:
            later = (events[after] for after in range(number + 1, min(number + 1 + MAX_ANSWER_DISTANCE, len(events))))
            if output := next((one for one in later if one.answers == event.id), None):
                parts.append(Part(output.kind, output.text, event.id))
        return parts

    def written(self, source: Source, number: int | None = None) -> list[Part]:
        """Only an asset has several parts, of which `number` chooses one."""
        if source.kind == ASSET:
            query = "SELECT number, text FROM asset_texts WHERE source = ? AND number BETWEEN ? AND ? ORDER BY number"
            rows = self.index.db.execute(query, (source.id, number or 0, 1 << 62 if number is None else number))
            return [Part(ASSET, text, at << 32) for at, text in rows]  # an event is named by its high half
        if source.kind == BROADCAST:
            rows = self.index.db.execute("SELECT message FROM broadcasts WHERE source = ?", (source.id,))
            messages = [msgspec.msgpack.decode(message, type=Broadcast) for (message,) in rows]
            return [Part(source.kind, f"{message.title}\n{message.text}".strip()) for message in messages]
        rows = self.index.db.execute("SELECT text FROM items WHERE source = ?", (source.id,))
        return [Part(source.kind, text) for (text,) in rows]
