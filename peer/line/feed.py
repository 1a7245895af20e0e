"""Reading the line. The index finds what it has reached, and the log's tail gives the rest.

So a message is heard as soon as it is stored, even while the index works through a first sync.
"""

import heapq
from collections import deque
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from itertools import chain

from msgspec import Struct

from crdt.assets import ASSET
from crdt.body import decode
from crdt.entry import Entry
from crdt.erasure import SCRUB
from crdt.errors import Malformed
from crdt.items import ITEM
from crdt.log import wall_ms
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK, Place
from crdt.store import marks
from index.bodies import record_at
from index.layout import Position
from index.reader import Index
from index.scope import EVERYTHING, Visibility
from peer.line.events import ENTRY_KINDS, Cursor, Happening, Narrator

TOOL_NEWS_MS = 3_600_000  # older tool calls are history being imported, not news
MAX_TAIL = 300  # of the entries not yet indexed, how many a look back reads

# By the start of an entry's kind: arrival and time of the rows that are about some places.
CANDIDATES = {
    BROADCAST: """SELECT arrival, ended FROM broadcasts CROSS JOIN sources ON source = id
                  WHERE (place IN ({places}) OR target IN ({places}) OR place + target = 0 OR {anywhere})""",
    CHUNK: """SELECT arrival, ifnull(ended, 0) AS ended FROM chunks
              WHERE (ifnull(place, 0) IN (0, {places}) OR {anywhere})""",
    ASSET: """SELECT arrival, ended FROM assets CROSS JOIN sources ON source = id
              WHERE (place IN (0, {places}) OR {anywhere})""",
    ITEM: """SELECT arrival, ended FROM items CROSS JOIN sources ON source = id
             WHERE (place IN (0, {places}) OR {anywhere}) AND items.kind = '{kind}'""",
}


@dataclass(frozen=True)
class Audience:
    """What someone listens to: one project, else one workspace, else everything. What has no project reaches all."""

    kinds: Collection[str] = tuple(ENTRY_KINDS)
    place: Place | None = None
    workspace: str | None = None
    visibility: Visibility = EVERYTHING.visibility
    local: Collection[bytes] | None = None  # of what this machine wrote, only these subjects


class _Timed(Struct, array_like=True, gc=False):
    id: int
    kind: str
    time: int


class _Times(Struct):
    """A chunk without its texts."""

    events: list[_Timed]


def _is_over(chunk: Entry, time: int) -> bool:
    written = chunk.header.clock >> 16
    return written < time or all(event.time < time for event in chunk.read(_Times).events)


class Feed:
    """The line as it stands at one moment."""

    def __init__(self, index: Index, audience: Audience) -> None:
        self.index, self.audience = index, audience
        self.indexed = decode(index.db.execute("SELECT value FROM position").fetchone()[0], Position).arrival
        self.end = index.store.last_arrival()
        self._narrator = Narrator(index, audience.visibility)
        self._projects, self.withheld = self._narrator.projects, self._narrator.withheld
        self._kinds = [ENTRY_KINDS[kind] for kind in dict.fromkeys(audience.kinds)]
        self._here: frozenset[Hashable] = self._projects.identity(audience.place or Place())

    def after(self, cursor: Cursor, limit: int) -> tuple[list[Happening], Cursor]:
        """Return the events of about `limit` more entries in order of arrival, and where to go on from."""
        found: list[Happening] = []
        start, news = cursor.arrival - bool(cursor.remaining), wall_ms() - TOOL_NEWS_MS
        arrivals = {arrival for arrival, _ in self._indexed(start, "arrival", limit, tools_since=news)}
        batch = [*sorted(arrivals), *self._tail(start, "ASC", limit)][:limit]
        for number, arrival in enumerate(batch, 1):
            happenings = self.at(arrival, tools_since=news)
            happenings = happenings[-cursor.remaining :] if arrival == cursor.arrival else happenings
            found += [one for one in happenings if one.event.kind != "tool" or one.time >= news]
            if len(found) >= limit or number == limit:
                return found, Cursor(arrival)
        return found, Cursor(max(self.end, cursor.arrival))

    def latest(self, limit: int, since: int = 0) -> list[Happening]:
        """Return the newest events by their own time, the oldest first."""
        found: dict[str, Happening] = {}
        newest: list[int] = []
        tail = [(arrival, 1 << 62) for arrival in self._tail(0, "DESC", limit + MAX_TAIL)]
        for arrival, ended in chain(tail, self._newest(limit, since)):
            if not limit or ended < since or (len(newest) == limit and ended < newest[0]):
                break
            for one in self.at(arrival, tools_since=newest[0] if len(newest) == limit else since):
                if one.time >= since and found.setdefault(f"{one.event.kind} {one.event.id}", one) is one:
                    (heapq.heappush if len(newest) < limit else heapq.heappushpop)(newest, one.time)
        return list(deque(sorted(found.values(), key=lambda one: (one.time, one.clock)), limit))

    def at(self, arrival: int, tools_since: int = 0) -> list[Happening]:
        """A session's chunk that ended before `tools_since` is passed over, so that no import holds up a message."""
        record = record_at(self.index.store, arrival)
        if not record or record.entry.header.kind not in self._kinds:
            return []
        header, local = record.entry.header, self.audience.local
        mine = self._narrator.machines.first_key(header.author) == self._projects.my_machine
        if mine and local is not None and header.subject not in local:
            return []
        try:
            if header.kind == CHUNK and tools_since and _is_over(record.entry, tools_since):
                return []
            found = self._narrator.happenings(record)
        except Malformed:  # the index counts these
            return []
        return found if found and self._hears(found[0]) else []

    def _hears(self, happening: Happening) -> bool:
        projects, author = self._projects, happening.author
        if happening.workspace:
            heard = projects.workspace_of(self.audience.place) if self.audience.place else self.audience.workspace
            return heard in (None, happening.workspace)
        places = [place for place in (happening.place, happening.to) if place and projects.identity(place, author)]
        if places and self.audience.place:
            return any(not self._here.isdisjoint(projects.identity(place, author)) for place in places)
        if places and self.audience.workspace:
            return any(projects.workspace_of(place, author) == self.audience.workspace for place in places)
        return True

    def _newest(self, limit: int, since: int) -> Iterator[tuple[int, int]]:
        """Yield the index's candidates. The first few mostly do, and cost far less to find than sorting all."""
        order, enough = "ended DESC, arrival DESC", 2 * limit + 50
        yield from (first := list(self._indexed(0, order, enough, since)))
        if len(first) == enough:
            yield from (row for row in self._indexed(0, order, -1, since) if row[::-1] < first[-1][::-1])

    def _indexed(self, after: int, order: str, limit: int = -1, tools_since: int = 0) -> Iterator[tuple[int, int]]:
        if after >= self.indexed:
            return iter(())
        place, workspace = self.audience.place, self.audience.workspace
        chosen = [
            project
            for project in self._projects.all
            if (project.id in self._here if place else project.workspace == workspace)
        ]
        places = ", ".join(str(number) for project in chosen for number in project.places) or "-1"
        anywhere = int(not place and not workspace)
        parts = [
            CANDIDATES[ITEM if kind.startswith(ITEM) else kind].format(places=places, anywhere=anywhere, kind=kind)
            + f" AND arrival > ?1 AND arrival <= ?2 AND ended >= {tools_since if kind == CHUNK else 0}"
            for kind in self._kinds
        ]
        query = f"{' UNION ALL '.join(parts)} ORDER BY {order} LIMIT ?3"
        return iter(self.index.db.execute(query, (after, self.indexed, limit)).fetchall())

    def _tail(self, after: int, order: str, limit: int) -> list[int]:
        kinds = [*self._kinds, SCRUB]
        query = f"""SELECT arrival FROM payloads CROSS JOIN entries ON entry = id
                    WHERE arrival > ? AND arrival <= ? AND kind IN ({marks(kinds)}) ORDER BY arrival {order}"""
        rows = self.index.store.db.execute(f"{query} LIMIT ?", (max(after, self.indexed), self.end, *kinds, limit))
        return [arrival for (arrival,) in rows]
