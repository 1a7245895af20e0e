"""The one way by which the index reads bodies from the log."""

from collections.abc import Iterator

from msgspec import Raw, Struct

from crdt.body import decode
from crdt.errors import Malformed
from crdt.sessions import Event
from crdt.store import Record, Store


class _Events(Struct):
    events: list[Raw]


def opened(store: Store, record: Record) -> Record | None:
    """Return the entry that a record stands for, under the record's own arrival number."""
    return record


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
