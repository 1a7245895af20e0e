"""Reading bodies from the log. The index reads them only through here, so that scrubbed copies are unwrapped."""

import sqlite3
from collections.abc import Container, Iterable, Iterator

from msgspec import Raw, Struct

from crdt.body import decode
from crdt.entry import PERSONAL, Entry
from crdt.erasure import SCRUB
from crdt.errors import Malformed
from crdt.roster import roster_of
from crdt.scrubs import unwrap
from crdt.sessions import REWIND, Event
from crdt.store import Record, Store

MAX_OPEN_CHUNKS = 48


class _Events(Struct):
    events: list[Raw]


def opened(store: Store, record: Record) -> Record | None:
    """Return a record as it is, or for a scrubbed copy, the entry inside it under the copy's arrival number.

    Of several scrubbed copies of one entry only the latest counts, and the others give None. So does a scrub that
    holds no copy, and only erases.
    """
    if record.entry.header.kind != SCRUB:
        return record
    own_devices = roster_of(PERSONAL, store.device(), store.statements(PERSONAL)).ever_admins
    entry = unwrap(record.entry, own_devices)
    if entry.header.kind == SCRUB:
        return None
    for other in other_scrubs(store, record):
        is_later = (other.header.clock, other.hash) > (entry.header.clock, entry.hash)
        if is_later and (whole := store.whole(other.hash)):
            header = unwrap(whole, own_devices).header
            if (header.author, header.kind) == (entry.header.author, entry.header.kind):
                return None
    return Record(record.arrival, entry)


def other_scrubs(store: Store, record: Record) -> list[Entry]:
    """Return, without their bodies, the other scrubbed copies of the entry that this copy replaces."""
    header = record.entry.header
    scrubs = []
    for row in store.entry_rows_of(header.subject):
        other = row.entry.header
        replaces_same = other.space == header.space and other.replaces[:1] == header.replaces[:1]
        if other.kind == SCRUB and replaces_same and row.entry.hash != record.entry.hash:
            scrubs.append(row.entry)
    return scrubs


def record_at(store: Store, arrival: int) -> Record | None:
    record = store.record(arrival)
    return opened(store, record) if record else None


def records_of(store: Store, subject: bytes) -> list[Record]:
    return [unwrapped for record in store.records_of(subject) if (unwrapped := opened(store, record))]


def rewound_in(db: sqlite3.Connection, source: int) -> set[int]:
    """Return the ids of a source's events that were rewound."""
    return {id for (id,) in db.execute("SELECT event FROM rewound WHERE source = ? AND is_rewound", (source,))}


def without_rewound(events: Iterable[Event], rewound: Container[int]) -> list[Event]:
    """Replace each rewound event by an empty one of the kind `REWIND`, so that the others keep their numbers."""
    return [Event(event.id, REWIND, event.time) if event.id in rewound else event for event in events]


class Events:
    """A chunk's events, each decoded when it is asked for, as `without_rewound` gives them.

    There are none once the chunk is erased.
    """

    def __init__(self, db: sqlite3.Connection, store: Store, arrival: int) -> None:
        row = db.execute("SELECT source FROM chunks WHERE arrival = ?", (arrival,)).fetchone()
        self._rewound = rewound_in(db, row[0]) if row else set()
        self._decoded: dict[int, Event] = {}
        record = record_at(store, arrival)
        try:
            self._raw = record.entry.read(_Events).events if record else []
        except Malformed:
            self._raw = []

    def __len__(self) -> int:
        return len(self._raw)

    def __iter__(self) -> Iterator[Event]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Event:
        if number not in self._decoded:
            event = decode(bytes(self._raw[number]), Event)
            self._decoded[number] = without_rewound([event], self._rewound)[0] if self._rewound else event
        return self._decoded[number]


class OpenChunks:
    """The chunks that one piece of work has opened, kept so that each is decompressed only once."""

    def __init__(self, db: sqlite3.Connection, store: Store) -> None:
        self.db = db
        self.store = store
        self._by_arrival: dict[int, Events] = {}

    def events(self, arrival: int) -> Events:
        """Return the events of the chunk in this row of the log."""
        if arrival not in self._by_arrival:
            if len(self._by_arrival) >= MAX_OPEN_CHUNKS:
                del self._by_arrival[next(iter(self._by_arrival))]
            self._by_arrival[arrival] = Events(self.db, self.store, arrival)
        return self._by_arrival[arrival]
