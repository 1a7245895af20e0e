"""What is left of a damaged log. Each row's shape shows its table, so a lost schema or inner page costs nothing."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct

from crdt import pages
from crdt.body import decode
from crdt.entry import SUBJECT_SIZE, Entry, Head, Signed, SpaceId, digest, parse, verify
from crdt.errors import Malformed
from crdt.keys import KEY_SIZE, DeviceId

HASH_SIZE = 32


class Trace(Struct, omit_defaults=True):
    """What is known of an entry without its header, from the log's indexes. An empty field is unknown."""

    hash: bytes = b""
    space: SpaceId = b""  # unknown if the author is
    author: DeviceId = b""
    sequence: int = 0
    kind: str = ""
    subject: bytes = b""


class Lost(Trace, omit_defaults=True):
    """An entry whose header or body the salvaged log lacks."""

    harmless: bool = False  # it had been erased, or its content stands in the log under a new header

    @classmethod
    def of(cls, entry: Entry) -> Self:
        header = entry.header
        return cls(entry.hash, header.space, header.author, header.sequence, header.kind, header.subject)


class FoundEntry(NamedTuple):
    row: int
    entry: Entry
    linked: bool
    state: object


class FoundBody(NamedTuple):
    arrival: int
    row: int
    payload: bytes


class Remains:
    """All the rows that can be read in a log's files, held in memory."""

    def __init__(self, path: Path) -> None:
        self.entries: dict[bytes, FoundEntry] = {}  # by hash
        self.bodies: dict[bytes, FoundBody] = {}  # by the payload's digest
        self.traces: defaultdict[int, Trace] = defaultdict(Trace)  # by row id
        self.heads: set[tuple[SpaceId, Head]] = set()
        self.erasures: dict[int, tuple[int, int | None]] = {}  # by number: the row id, and when it was ordered
        self.quarantine: dict[int, tuple[bytes, int]] = {}  # by row id: the payload, and when it expires
        self.local: dict[tuple[str, str], bytes] = {}
        self.counters: dict[str, int] = {}  # the last number that each table has given out
        subjects: dict[int, set[bytes]] = {}
        for row in pages.rows(path):
            match row:
                case None, (bytes(subject), int(row_id)), _ if len(subject) == SUBJECT_SIZE:
                    subjects.setdefault(row_id, set()).add(subject)
                case None, _, _:
                    self._add_key(row)
                case int(row_id), _, _:
                    self._add_row(row_id, row)
        for row_id, candidates in subjects.items():
            # A key of the index of unlinked entries has the same shape, with a space in place of the subject.
            self.traces[row_id].subject = min(candidates - {self.traces[row_id].space}, default=b"")

    def _add_row(self, row_id: int, row: pages.Row) -> None:
        match row.values:
            case None, hash_, _, _, _, _, _, _, bytes(header), bytes(signature), linked, state:
                with suppress(Malformed):
                    signed = Signed(header, signature)
                    entry = parse(signed) if digest(header) == hash_ else verify(signed)
                    self.entries.setdefault(entry.hash, FoundEntry(row_id, entry, bool(linked), state))
            case None, int(entry_row), bytes(payload):
                self.bodies.setdefault(digest(payload), FoundBody(row_id, entry_row, payload))
            case None, int(entry_row), (int() | None) as ordered_elsewhere:
                self.erasures.setdefault(row_id, (entry_row, ordered_elsewhere))
            case None, bytes(payload), int(until) if row.is_current:
                self.quarantine[row_id] = payload, until
            case str(table), int(last):
                self.counters[table] = max(last, self.counters.get(table, 0))

    def _add_key(self, row: pages.Row) -> None:
        match row.values:
            case str(topic), str(key), bytes(value) if row.is_current:
                with suppress(Malformed):
                    decode(value, object)
                    self.local[topic, key] = value
            case bytes(hash_), bytes(space), bytes(author), int(sequence) if row.is_current:
                self.heads.add((space, Head(author, sequence, hash_)))
            case bytes(space), bytes(author), int(sequence), int(row_id) if len(author) == KEY_SIZE:
                trace = self.traces[row_id]
                trace.space = space
                trace.author = author
                trace.sequence = sequence
            case str(kind), int(row_id):
                self.traces[row_id].kind = kind
            case bytes(hash_), int(row_id) if len(hash_) == HASH_SIZE:
                self.traces[row_id].hash = hash_
