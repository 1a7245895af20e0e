"""Reads an indexed text: a session's from the log, and that of a note, broadcast or asset from the tables."""

from typing import NamedTuple

import msgspec

from crdt.assets import ASSET
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import CHUNK
from index.core.indexed_texts import DIALOGUE, MAX_ANSWER_DISTANCE, located, text_of
from index.core.sources import Source
from index.reader.view import IndexView


class Part(NamedTuple):
    """A message, a tool call or its output, with the kind and id of the event that it is from."""

    kind: str
    text: str
    event: int | None = None


class Texts:
    """Reads indexed texts."""

    def __init__(self, view: IndexView) -> None:
        self.view = view

    def parts(self, source: Source, at: int) -> list[Part]:
        """Return a message, or a call and its output. Return nothing once the log has erased it."""
        arrival, number = located(at)
        if source.kind != CHUNK:
            return self.written(source, number) if self.view.store.record(arrival) else []
        events = self.view.open_chunks.events(arrival)
        if number >= len(events):
            return []
        event = events[number]
        parts = [Part(event.kind, text_of(event), event.id)]
        if event.kind not in DIALOGUE and event.answers is None:
            later = (events[after] for after in range(number + 1, min(number + 1 + MAX_ANSWER_DISTANCE, len(events))))
            if output := next((other for other in later if other.answers == event.id), None):
                parts.append(Part(output.kind, output.text, event.id))
        return parts

    def position(self, at: int) -> int:
        """Return how many events of its session, or parts of its asset, come before a text."""
        arrival, number = located(at)
        row = self.view.db.execute("SELECT position FROM chunks WHERE arrival = ?", (arrival,)).fetchone()
        return int(row[0] + number) if row else number

    def message(self, source: Source, at: int) -> str:
        """Return the text of a message or note, which is empty once the log has erased it."""
        return next((part.text for part in self.parts(source, at)), "")

    def written(self, source: Source, number: int | None = None) -> list[Part]:
        """Return the text of a note, broadcast or asset. Only an asset has several parts, and `number` chooses one."""
        if source.kind == ASSET:
            query = "SELECT number, text FROM asset_texts WHERE source = ? AND number BETWEEN ? AND ? ORDER BY number"
            first, last = (0, 1 << 62) if number is None else (number, number)
            rows = self.view.db.execute(query, (source.id, first, last))
            return [Part(ASSET, text, at << 32) for at, text in rows]  # an event is named by its high half
        if source.kind == BROADCAST:
            rows = self.view.db.execute("SELECT message FROM broadcasts WHERE source = ?", (source.id,))
            messages = [msgspec.msgpack.decode(message, type=Broadcast) for (message,) in rows]
            return [Part(source.kind, f"{message.title}\n{message.text}".strip()) for message in messages]
        rows = self.view.db.execute("SELECT text FROM items WHERE source = ?", (source.id,))
        return [Part(source.kind, text) for (text,) in rows]
