"""Reading the log. Reads never wait for the writer, so they are plain calls; each thread opens its own store."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from crdt.assets import PIECE
from crdt.body import decode
from crdt.entry import LOCAL, PERSONAL, Entry, Head, Header, Signed, SpaceId, derived_subject, digest
from crdt.erasure import SENT_WITH_HEADER
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.roster import STATEMENTS, Roster, Statement, read_statement, roster_of
from crdt.schema import ERASED, HELD, OWED
from crdt.sessions import CHUNK

ROSTER_SUBJECT = derived_subject("roster")
DEVICE = "device"  # the local topic that holds this machine's identity

T = TypeVar("T")
_HEADERS = "SELECT hash, header, signature, NULL FROM entries"
_WHOLE = "SELECT hash, header, signature, payload, arrival FROM entries JOIN payloads ON entry = id"
_header = msgspec.msgpack.Decoder(Header).decode


class Record(NamedTuple):
    """An entry with its body, and the local number under which the body arrived."""

    arrival: int
    entry: Entry


class Erasure(NamedTuple):
    number: int
    entry: Entry


class Holding(NamedTuple):
    id: int
    linked: bool
    state: int
    entry: Entry


def connect_read_only(path: Path) -> sqlite3.Connection:
    """Open a WAL database for reading, also on a read-only mount."""
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, check_same_thread=False)
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError:
        connection.close()
        if path.with_name(f"{path.name}-wal").exists():
            raise
        # With no WAL file nobody is writing, and SQLite cannot create one here.
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)
    return connection


def marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.db = connection
        self.damaged: set[bytes] = set()  # entries of which a sound copy is asked of other machines
        self._statements: dict[bytes, tuple[Entry, Statement]] = {}

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(connect_read_only(path))

    def close(self) -> None:
        self.db.close()

    def _rows(self, query: str, *values: object) -> Iterator[tuple[Entry, list[Any]]]:
        for hash_, header, signature, payload, *rest in self.db.execute(query, values):
            if isinstance(header, bytes) and digest(header) == hash_:
                yield Entry(hash_, _header(header), Signed(header, signature, payload)), rest
            else:
                self.damaged.add(hash_)

    def _entries(self, query: str, *values: object) -> list[Entry]:
        return [entry for entry, _ in self._rows(query, *values)]

    def _records(self, condition: str, *values: object) -> Iterator[Record]:
        return (Record(arrival, entry) for entry, (arrival,) in self._rows(f"{_WHOLE} WHERE {condition}", *values))

    def _number(self, query: str, *values: object) -> int:
        return int(self.db.execute(query, values).fetchone()[0] or 0)

    # What the index follows.

    def records_after(self, arrival: int, max_bytes: int, but: Collection[str] = ()) -> list[Record]:
        """Return the next bodies in order of arrival: at least one, and about `max_bytes` of them."""
        found = []
        for record in self._records(f"arrival > ? AND kind NOT IN ({marks(but)}) ORDER BY arrival", arrival, *but):
            found.append(record)
            max_bytes -= len(record.entry.signed.payload or b"") + len(record.entry.signed.header)
            if max_bytes <= 0:
                break
        return found

    def record(self, arrival: int) -> Record | None:
        return next(self._records("arrival = ?", arrival), None)

    def records_of(self, subject: bytes) -> list[Record]:
        return list(self._records("subject = ? ORDER BY clock, hash", subject))

    def records_of_kind(self, kind: str) -> list[Record]:
        return list(self._records("kind = ? ORDER BY clock, hash", kind))

    def last_arrival(self) -> int:
        return self._number("SELECT max(arrival) FROM payloads")

    def erasures_after(self, number: int) -> list[Erasure]:
        query = """SELECT hash, header, signature, NULL, number FROM erasures JOIN entries ON entry = id
                   WHERE number > ? ORDER BY number"""
        return [Erasure(found, entry) for entry, (found,) in self._rows(query, number)]

    def last_erasure(self) -> int:
        return self._number("SELECT max(number) FROM erasures")

    def erased_from_elsewhere(self, since: int) -> set[bytes]:
        query = "SELECT subject FROM erasures JOIN entries ON entry = id WHERE ordered_elsewhere > ?"
        return {subject for (subject,) in self.db.execute(query, (since,))}

    def erased(self) -> list[Entry]:
        return self._entries(f"{_HEADERS} WHERE state = {ERASED}")

    def quarantined(self) -> list[Entry]:
        return self._entries("SELECT hash, header, signature, payload FROM quarantine JOIN entries ON entry = id")

    def quarantined_subjects(self) -> list[bytes]:
        query = "SELECT subject FROM quarantine CROSS JOIN entries ON entry = id GROUP BY subject ORDER BY min(id)"
        return [subject for (subject,) in self.db.execute(query)]

    def quarantined_of(self, subject: bytes) -> list[Entry]:
        query = "SELECT hash, header, signature, payload FROM quarantine JOIN entries ON entry = id WHERE subject = ?"
        return self._entries(query, subject)

    def quarantine_ends(self) -> int | None:
        return self._number("SELECT min(until) FROM quarantine") or None

    # Chains.

    def holding(self, hash_: bytes) -> Holding | None:
        return next(self._holdings("hash = ?", hash_), None)

    def row_of(self, hash_: bytes) -> int:
        return self._number("SELECT max(id) FROM entries WHERE hash = ?", hash_)

    def holdings_of(self, subject: bytes) -> list[Holding]:
        return list(self._holdings("subject = ?", subject))

    def latest(self, limit: int, kind: str | None = None) -> list[Holding]:
        return list(self._holdings("?1 IS NULL OR kind = ?1 ORDER BY id DESC LIMIT ?2", kind, limit))

    def _holdings(self, condition: str, *values: object) -> Iterator[Holding]:
        query = f"SELECT hash, header, signature, NULL, id, linked, state FROM entries WHERE {condition}"
        return (Holding(id_, bool(linked), state, entry) for entry, (id_, linked, state) in self._rows(query, *values))

    def headers_of_kinds(self, kinds: Collection[str]) -> list[Entry]:
        return self._entries(f"{_HEADERS} WHERE kind IN ({marks(kinds)})", *kinds)

    def heads(self) -> dict[SpaceId, set[Head]]:
        found: dict[SpaceId, set[Head]] = {}
        for space, *head in self.db.execute("SELECT space, author, sequence, hash FROM heads"):
            found.setdefault(space, set()).add(Head(*head))
        return found

    def chain(self, space: SpaceId, author: DeviceId, after: tuple[int, bytes], limit: int) -> Iterator[Signed]:
        """Yield linked entries of every branch in (sequence, hash) order, with the bodies that must not lag."""
        query = f"""
            SELECT header, signature, CASE WHEN kind IN ({marks(SENT_WITH_HEADER)})
                THEN (SELECT payload FROM payloads WHERE entry = id) END
            FROM entries WHERE space = ? AND author = ? AND (sequence, hash) > (?, ?) AND linked
            ORDER BY sequence, hash LIMIT ?"""
        return (Signed(*row) for row in self.db.execute(query, (*SENT_WITH_HEADER, space, author, *after, limit)))

    def chain_headers(self, space: SpaceId, author: DeviceId) -> list[Entry]:
        return self._entries(f"{_HEADERS} WHERE space = ? AND author = ?", space, author)

    def is_passed(self, space: SpaceId, head: Head) -> bool:
        query = f"{_HEADERS} WHERE space = ? AND author = ? AND sequence = ? AND linked"
        return any(e.header.previous == head.hash for e in self._entries(query, space, head.author, head.sequence + 1))

    def unlinked(self, space: SpaceId) -> list[Entry]:
        return [record.entry for record in self._records("space = ? AND NOT linked ORDER BY hash", space)]

    def whole(self, hash_: bytes) -> Entry | None:
        return next((record.entry for record in self._records("hash = ?", hash_)), None)

    def owed(self, space: SpaceId) -> Iterator[bytes]:
        """Yield the hashes of missing bodies: notes and messages, then sessions, then files; the newest first."""
        query = f"""SELECT hash FROM entries INDEXED BY owed
                    WHERE state = {OWED} AND space = ? AND kind {{}} ORDER BY clock DESC"""
        for kinds in f"NOT IN ('{CHUNK}', '{PIECE}')", f"= '{CHUNK}'", f"= '{PIECE}'":
            yield from (hash_ for (hash_,) in self.db.execute(query.format(kinds), (space,)))

    def owed_count(self, space: SpaceId) -> int:
        return self._number(f"SELECT count(*) FROM entries WHERE state = {OWED} AND space = ?", space)

    def counts(self) -> dict[str, int]:
        found = dict(self.db.execute("SELECT state, count(*) FROM entries GROUP BY state"))
        return {name: found.get(state, 0) for name, state in (("held", HELD), ("owed", OWED), ("erased", ERASED))}

    def beyond(self, space: SpaceId, author: DeviceId, cuts: Iterable[list[Head]]) -> set[bytes]:
        """Return the author's entries that some cut leaves out, being no ancestor of its heads."""
        previous = {entry.hash: entry.header.previous for entry in self.chain_headers(space, author)}
        outside: set[bytes] = set()
        for heads in cuts:
            rest = dict(previous)
            for head in heads:
                link: bytes | None = head.hash
                while link:
                    link = rest.pop(link, None)
            outside |= rest.keys()
        return outside

    # Membership and this machine's own state.

    def statements(self, space: SpaceId) -> list[tuple[Entry, Statement]]:
        query = f"SELECT hash FROM entries INDEXED BY by_kind WHERE kind IN ({marks(STATEMENTS)}) AND space = ?"
        hashes = [hash_ for (hash_,) in self.db.execute(query, (*STATEMENTS, space))]
        for hash_ in hashes:
            if hash_ not in self._statements and (entry := self.whole(hash_)) and (statement := read_statement(entry)):
                self._statements[hash_] = entry, statement
        return [self._statements[hash_] for hash_ in hashes if hash_ in self._statements]

    def drop_caches(self) -> None:
        self._statements.clear()

    def device(self) -> DeviceId:
        return self.local(DEVICE, "id", bytes) or b""

    def rosters(self, me: DeviceId) -> dict[SpaceId, Roster]:
        query = f"SELECT DISTINCT space FROM entries INDEXED BY by_kind WHERE kind IN ({marks(STATEMENTS)})"
        spaces = {PERSONAL, LOCAL, *(space for (space,) in self.db.execute(query, tuple(STATEMENTS)))}
        return {space: roster_of(space, me, self.statements(space)) for space in sorted(spaces)}

    def local(self, topic: str, key: str, shape: type[T]) -> T | None:
        row = self.db.execute("SELECT value FROM local WHERE topic = ? AND key = ?", (topic, key)).fetchone()
        return decode(row[0], shape) if row else None

    def locals(self, topic: str, shape: type[T]) -> dict[str, T]:
        """Return a topic's values. One that cannot be read is as good as missing: its owner starts afresh."""
        found = {}
        for key, value in self.db.execute("SELECT key, value FROM local WHERE topic = ?", (topic,)):
            try:
                found[key] = decode(value, shape)
            except Malformed:
                continue
        return found
