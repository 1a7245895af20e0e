"""The one way by which the index reads bodies from the log."""

from collections.abc import Iterator

from msgspec import Raw, Struct

from crdt.body import decode
from crdt.entry import PERSONAL, Entry
from crdt.erasure import SCRUB
from crdt.errors import Malformed
from crdt.roster import roster_of
from crdt.scrubs import unwrap
from crdt.sessions import Event
from crdt.store import Record, Store


class _Events(Struct):
    events: list[Raw]


def opened(store: Store, record: Record) -> Record | None:
    """Return the entry that a record stands for, under the record's own arrival number.

    Of several scrubbed copies of one entry, the last stands for it and the others for nothing.
    """
    if record.entry.header.kind != SCRUB:
        return record
    own_devices = roster_of(PERSONAL, store.device(), store.statements(PERSONAL)).ever_admins
    entry = unwrap(record.entry, own_devices)
    for other in copies(store, record):
        later = (other.header.clock, other.hash) > (entry.header.clock, entry.hash)
        if later and (whole := store.whole(other.hash)):
            header = unwrap(whole, own_devices).header
            if (header.author, header.kind) == (entry.header.author, entry.header.kind):
                return None
    return Record(record.arrival, entry)


def copies(store: Store, record: Record) -> list[Entry]:
    """Return the headers of the other scrubs of the entry that this one replaces."""
    header = record.entry.header
    return [
        other
        for other in (holding.entry for holding in store.holdings_of(header.subject))
        if (other.header.kind, other.header.space, other.header.replaces[:1])
        == (SCRUB, header.space, header.replaces[:1])
        and other.hash != record.entry.hash
    ]


def record_at(store: Store, arrival: int) -> Record | None:
    record = store.record(arrival)
    return opened(store, record) if record else None


def records_of(store: Store, subject: bytes) -> list[Record]:
    return [found for record in store.records_of(subject) if (found := opened(store, record))]


class Events:
    """A chunk's events, each decoded when it is asked for. There are none once the chunk is erased."""

    def __init__(self, store: Store, arrival: int) -> None:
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
        return decode(bytes(self._raw[number]), Event)
