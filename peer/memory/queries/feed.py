"""The log's entries in the order of their arrival, for the activity feed and for inboxes.

The index finds those that it has reached, and the end of the log gives the rest. So a message can be read as soon as it
is stored, even while the index works through a first sync.
"""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from crdt.assets import ASSET
from crdt.body import decode
from crdt.entry import MAX_NUMBER, Entry, Header
from crdt.erasure import REISSUES, SCRUB
from crdt.items import ITEM, Copy
from crdt.messages import BROADCAST
from crdt.schema import HELD
from crdt.sessions import CHUNK, Place
from crdt.store import Record, placeholders
from index.core.bodies import record_at, records_of
from index.core.copies import item_source, rank
from index.core.sources import Source
from index.projections.layout import Position
from peer.memory.placement.audience import is_shared
from peer.memory.view import View

MAX_UNINDEXED = 300  # of the entries that the index has not reached, how many more than asked for a look back reads
NO_LIMIT = -1  # in SQL

# For each kind of entry: the arrival number and time of the rows that are about some places, or about none.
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


class FeedEntry(NamedTuple):
    """An entry that the caller may see."""

    arrival: int
    entry: Entry
    updates: list[Entry]  # for an item, all the updates of the entry's copy
    after_revocation: bool
    rank: tuple[int, ...]  # among the copies of one subject, the highest counts


def last_arrival(view: View) -> int:
    return view.store.last_arrival()


class FeedEntries:
    """The entries of some kinds, up to the log's end at this moment.

    The searches give arrival numbers, and use the place or workspace only to leave out what cannot be about it.
    `at` gives the entry itself, if it is visible.
    """

    def __init__(self, view: View, kinds: Collection[str], place: Place | None, workspace: str | None) -> None:
        self._view = view
        self._kinds = kinds
        self._place = place
        self._workspace = workspace
        self._own_devices = view.machines.own
        self._has_shared_spaces = any(map(is_shared, view.machines.rosters))
        self._last_indexed = decode(view.db.execute("SELECT value FROM position").fetchone()[0], Position).arrival
        self.end = last_arrival(view)
        self.withheld: set[int] = set()  # the arrival numbers for which `at` found something that is not visible

    def arrivals_after(self, arrival: int, limit: int, chunks_since: int) -> list[int]:
        """Return the next arrival numbers, in order."""
        indexed = {number for number, _ in self._indexed(arrival, "arrival", limit, chunks_since)}
        return [*sorted(indexed), *self._unindexed(arrival, "ASC", limit)][:limit]

    def newest_first(self, wanted: int, chunks_since: int) -> Iterator[tuple[int, int]]:
        """Yield arrival numbers, each with a time that nothing in its entry or in the following ones is later than."""
        unindexed = [(arrival, MAX_NUMBER) for arrival in self._unindexed(0, "DESC", wanted + MAX_UNINDEXED)]
        return chain(unindexed, self._newest_indexed(wanted, chunks_since))

    def at(self, arrival: int) -> FeedEntry | None:
        """Return a visible entry of one of the kinds. Of an item's updates, only the latest of each copy is given."""
        record = record_at(self._view.store, arrival)
        if not record or record.entry.header.kind not in self._kinds:
            return None
        entry = record.entry
        if self._is_second_copy(record):
            return None
        updates: list[Record] = []
        quoted = [entry]
        if entry.header.kind.startswith(ITEM):
            updates = self._updates_of(entry.header)
            if not updates or arrival < max(update.arrival for update in updates):
                return None
            quoted += self._entries_quoted_by(entry.header)
        if not self._view.allows_entries(quoted):
            self.withheld.add(arrival)
            return None
        return self._ranked(record, [update.entry for update in updates])

    def _is_second_copy(self, record: Record) -> bool:
        """Say whether an entry repeats one in another space, as the shared copy of one's own does."""
        header = record.entry.header
        if not self._has_shared_spaces or header.author not in self._own_devices:
            return False
        rows = self._view.store.entry_rows_of(header.subject)
        twins = [
            row.entry
            for row in rows
            if row.state == HELD
            and row.entry.header.kind == header.kind
            and row.entry.header.author in self._own_devices
            and is_shared(row.entry.header.space) != is_shared(header.space)
        ]
        if header.kind == CHUNK:
            return is_shared(header.space) and bool(twins)
        if header.kind.startswith(ITEM):  # the shared copy is written last, and also has the teammates' changes
            return not is_shared(header.space) and any(twin.header.clock > header.clock for twin in twins)
        earlier = (
            other.entry.hash for other in self._view.store.records_of(header.subject) if other.arrival < record.arrival
        )
        return bool(twins) and not {twin.hash for twin in twins}.isdisjoint(earlier)

    def _ranked(self, record: Record, updates: list[Entry]) -> FeedEntry:
        header, revoked = record.entry.header, self._view.after_revocation
        after_revocation = record.entry in revoked
        if updates:
            source = item_source(Copy().followed_by(updates))._replace(
                after_revocation=any(update in revoked for update in updates)
            )
        else:
            source = Source(0, 0, header.subject, header.kind, header.space, header.author, started=header.clock)
            # A later chunk is a later reading of its session. Any other entry is written once, so the first counts.
            clock = header.clock if header.kind == CHUNK else 0
            source = source._replace(clock=clock, after_revocation=after_revocation)
        return FeedEntry(record.arrival, record.entry, updates, after_revocation, rank(source, self._own_devices))

    def _updates_of(self, item: Header) -> list[Record]:
        copy = item.kind, item.space, item.generation
        return [
            record
            for record in records_of(self._view.store, item.subject)
            if (record.entry.header.kind, record.entry.header.space, record.entry.header.generation) == copy
        ]

    def _entries_quoted_by(self, item: Header) -> list[Entry]:
        """Return an item's updates, also those from before a secret was masked, and the message that suggested it."""
        kinds = item.kind, BROADCAST
        earliest = item.generation & ~REISSUES
        entries = (row.entry for row in self._view.store.entry_rows_of(item.subject))
        return [
            entry
            for entry in entries
            if entry.header.kind in kinds and entry.header.space == item.space and entry.header.generation >= earliest
        ]

    def _newest_indexed(self, wanted: int, chunks_since: int) -> Iterator[tuple[int, int]]:
        """Yield the index's candidates. The first few are mostly enough, and cost far less than sorting all."""
        order = "ended DESC, arrival DESC"
        few = 2 * wanted + 50
        first_rows = self._indexed(0, order, few, chunks_since)
        yield from first_rows
        if len(first_rows) == few:
            reached_arrival, reached_time = first_rows[-1]
            for arrival, time in self._indexed(0, order, NO_LIMIT, chunks_since):
                if (time, arrival) < (reached_time, reached_arrival):
                    yield arrival, time

    def _indexed(self, after: int, order: str, limit: int, chunks_since: int) -> list[tuple[int, int]]:
        if after >= self._last_indexed:
            return []
        places = ", ".join(map(str, self._view.projects.places_of(self._place, self._workspace))) or "-1"
        anywhere = int(not self._place and not self._workspace)
        selects = []
        for kind in self._kinds:
            template = CANDIDATES[ITEM if kind.startswith(ITEM) else kind]
            select = template.format(places=places, anywhere=anywhere, kind=kind)
            since = chunks_since if kind == CHUNK else 0
            selects.append(f"{select} AND arrival > ?1 AND arrival <= ?2 AND ended >= {since}")
        query = f"{' UNION ALL '.join(selects)} ORDER BY {order} LIMIT ?3"
        return self._view.db.execute(query, (after, self._last_indexed, limit)).fetchall()

    def _unindexed(self, after: int, order: Literal["ASC", "DESC"], limit: int) -> list[int]:
        kinds = [*self._kinds, SCRUB]
        query = f"""SELECT arrival FROM payloads CROSS JOIN entries ON entry = id
                    WHERE arrival > ? AND arrival <= ? AND kind IN ({placeholders(kinds)})
                    ORDER BY arrival {order} LIMIT ?"""
        rows = self._view.store.db.execute(query, (max(after, self._last_indexed), self.end, *kinds, limit))
        return [arrival for (arrival,) in rows]
