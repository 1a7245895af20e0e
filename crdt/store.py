"""Reading the log. Reads never wait for the writer, so they are plain calls; each thread opens its own store."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import msgspec

from crdt.assets import PIECE
from crdt.body import decode
from crdt.clock import LogClock, furthest_believed
from crdt.entry import LOCAL, PERSONAL, Entry, Head, Header, Signed, SpaceId, derived_subject, digest
from crdt.erasure import PERMANENT, SENT_WITH_HEADER, TOMBSTONE
from crdt.errors import Malformed
from crdt.items import ITEM, Copy, copies_in
from crdt.keys import DeviceId
from crdt.replay import LONG_HISTORY, MAX_COMPACTED
from crdt.roster import STATEMENTS, Roster, Statement, read_statement, roster_of
from crdt.schema import ERASED, HELD, MISSING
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
    """An entry whose body was erased, and its number in this machine's list of erasures."""

    number: int
    entry: Entry


class EntryRow(NamedTuple):
    """A row of the table `entries`. Its entry has no payload; `state` says whether one is held, missing or erased."""

    id: int
    linked: bool
    state: int
    entry: Entry


class History:
    """A subject's records up to an arrival number, and the copies of an item that they hold."""

    def __init__(self, erasure: int) -> None:
        self.erasure = erasure  # it is outdated once anything has been erased after this
        self.arrival = 0
        self.records: list[Record] = []
        self.arrivals: dict[bytes, int] = {}  # by an entry's hash
        self.copies: dict[SpaceId, Copy] = {}
        self.copy_arrivals: dict[SpaceId, int] = {}  # of each copy's newest update

    def add(self, newer: list[Record]) -> None:
        """Add records that are in the log's order."""
        if self.records and newer and _position(newer[0]) < _position(self.records[-1]):
            newer = sorted(self.records + newer, key=_position)
            self.records = []
            self.copies = {}
        self.records += newer
        self.copies = copies_in((entry for _, entry in newer), self.copies)
        for arrival, entry in newer:
            self.arrival = max(self.arrival, arrival)
            self.arrivals[entry.hash] = arrival
            header = entry.header
            if header.kind.startswith(ITEM) and header.generation == self.copies[header.space][0].header.generation:
                self.copy_arrivals[header.space] = max(self.copy_arrivals.get(header.space, 0), arrival)


def _position(record: Record) -> tuple[int, bytes]:
    return record.entry.header.clock, record.entry.hash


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


def placeholders(values: Collection[object]) -> str:
    """Return one SQL placeholder for each value, as in `?, ?, ?`."""
    return ", ".join("?" * len(values))


class Store:
    """The queries on one connection to the log's database."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.db = connection
        self.damaged: set[bytes] = set()  # hashes of the entries for which other machines are asked for a copy
        self._statements: dict[bytes, tuple[Entry, Statement]] = {}
        self._histories: dict[bytes, History] = {}  # the least recently used first

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(connect_read_only(path))

    def close(self) -> None:
        self.db.close()

    def _rows(self, query: str, *values: object) -> Iterator[tuple[Entry, list[Any]]]:
        """Yield each row's entry with its further columns. A row with a corrupt header is noted in `damaged`."""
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
        """Return the next records in order of arrival, about `max_bytes` of them, leaving out the kinds in `but`.

        At least one is returned if there is any, however large it is.
        """
        records = []
        condition = f"arrival > ? AND kind NOT IN ({placeholders(but)}) ORDER BY arrival"
        for record in self._records(condition, arrival, *but):
            records.append(record)
            max_bytes -= len(record.entry.signed.payload or b"") + len(record.entry.signed.header)
            if max_bytes <= 0:
                break
        return records

    def record(self, arrival: int) -> Record | None:
        return next(self._records("arrival = ?", arrival), None)

    def records_of(self, subject: bytes) -> list[Record]:
        if subject in self._histories:
            return self.history_of(subject).records.copy()
        return list(self._records("subject = ? ORDER BY clock, hash", subject))

    def history_of(self, subject: bytes) -> History:
        """Return what an item's subject holds, for reading at once. A long history is read from the disk only once."""
        erasure = self.last_erasure()
        history = self._histories.pop(subject, None)
        if history and history.erasure == erasure:
            history.add(
                list(self._records("arrival > ? AND +subject = ? ORDER BY clock, hash", history.arrival, subject))
            )
        else:
            history = History(erasure)
            history.add(self.records_of(subject))
        if history.copies and len(history.records) >= LONG_HISTORY:
            self._histories[subject] = history
        if len(self._histories) > MAX_COMPACTED:
            del self._histories[next(iter(self._histories))]
        return history

    def records_of_kind(self, kind: str, after: int = 0) -> list[Record]:
        """Return the bodies of a kind that arrived after a number, in the log's order."""
        return list(self._records("kind = ? AND +arrival > ? ORDER BY clock, hash", kind, after))

    def subjects_in(self, space: SpaceId) -> set[bytes]:
        query = f"SELECT DISTINCT subject FROM entries WHERE space = ? AND state = {HELD}"
        return {subject for (subject,) in self.db.execute(query, (space,))}

    def subjects_after(self, arrival: int) -> set[bytes]:
        query = "SELECT DISTINCT subject FROM payloads CROSS JOIN entries ON entry = id WHERE arrival > ?"
        return {subject for (subject,) in self.db.execute(query, (arrival,))}

    def has_kind(self, kind: str) -> bool:
        return bool(self._number("SELECT EXISTS (SELECT 1 FROM entries WHERE kind = ?)", kind))

    def arrivals_of_kinds(self, kinds: Collection[str]) -> tuple[int, int]:
        """Return how many bodies of these kinds are held, and the last one's arrival number."""
        query = f"""SELECT count(*), ifnull(max(arrival), 0) FROM entries CROSS JOIN payloads ON entry = id
                    WHERE kind IN ({placeholders(kinds)})"""
        count, last = self.db.execute(query, tuple(kinds)).fetchone()
        return count, last

    def last_arrival(self) -> int:
        return self._number("SELECT max(arrival) FROM payloads")

    def erasures_after(self, number: int) -> list[Erasure]:
        query = """SELECT hash, header, signature, NULL, number FROM erasures JOIN entries ON entry = id
                   WHERE number > ? ORDER BY number"""
        return [Erasure(erasure_number, entry) for entry, (erasure_number,) in self._rows(query, number)]

    def last_erasure(self) -> int:
        return self._number("SELECT max(number) FROM erasures")

    def erased_from_elsewhere(self, since: int) -> set[bytes]:
        """Return the subjects of which something was erased here since a time, on another device's word."""
        query = "SELECT subject FROM erasures JOIN entries ON entry = id WHERE ordered_elsewhere > ?"
        return {subject for (subject,) in self.db.execute(query, (since,))}

    def partly_forgotten(self) -> list[bytes]:
        """Return the subjects that have a personal tombstone, and entries in other spaces that are not erased."""
        query = f"""SELECT DISTINCT subject FROM entries INDEXED BY by_subject
                    WHERE subject IN (SELECT subject FROM entries INDEXED BY by_kind WHERE kind = ? AND space = ?)
                    AND state != {ERASED} AND space != ? AND kind NOT IN ({placeholders(PERMANENT)})"""
        return [subject for (subject,) in self.db.execute(query, (TOMBSTONE, PERSONAL, PERSONAL, *PERMANENT))]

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
        """Return the earliest time at which a quarantined body expires, or None if there is none."""
        return self._number("SELECT min(until) FROM quarantine") or None

    # Chains.

    def clock(self, now: int) -> LogClock:
        """Return the clock for the entries that follow those which are held."""
        limit = furthest_believed(now)
        highest = self._number("SELECT max(clock) FROM entries")
        if highest <= limit:
            return LogClock(highest)
        clock = LogClock(self._number("SELECT max(clock) FROM entries WHERE clock <= ?", limit))
        for kind, subject, ahead in self.db.execute(
            "SELECT kind, subject, clock FROM entries WHERE clock > ?", (limit,)
        ):
            clock.notice(kind, subject, ahead, now)
        return clock

    def entry_row(self, hash_: bytes) -> EntryRow | None:
        return next(self._entry_rows("hash = ?", hash_), None)

    def row_of(self, hash_: bytes) -> int:
        """Return the id of an entry's row, or 0 if there is none. Unlike `entry_row`, it also finds a damaged row."""
        return self._number("SELECT max(id) FROM entries WHERE hash = ?", hash_)

    def entry_rows_of(self, subject: bytes) -> list[EntryRow]:
        return list(self._entry_rows("subject = ?", subject))

    def newest_first(self, kind: str | None = None) -> Iterator[EntryRow]:
        return self._entry_rows("?1 IS NULL OR kind = ?1 ORDER BY id DESC", kind)

    def _entry_rows(self, condition: str, *values: object) -> Iterator[EntryRow]:
        query = f"SELECT hash, header, signature, NULL, id, linked, state FROM entries WHERE {condition}"
        return (EntryRow(id_, bool(linked), state, entry) for entry, (id_, linked, state) in self._rows(query, *values))

    def headers_of_kinds(self, kinds: Collection[str]) -> list[Entry]:
        return self._entries(f"{_HEADERS} WHERE kind IN ({placeholders(kinds)})", *kinds)

    def heads(self) -> dict[SpaceId, set[Head]]:
        by_space: dict[SpaceId, set[Head]] = {}
        for space, *head in self.db.execute("SELECT space, author, sequence, hash FROM heads"):
            by_space.setdefault(space, set()).add(Head(*head))
        return by_space

    def chain(self, space: SpaceId, author: DeviceId, after: tuple[int, bytes], limit: int) -> Iterator[Signed]:
        """Yield an author's linked entries, of every branch, in (sequence, hash) order.

        Only the kinds in `SENT_WITH_HEADER` come with their payloads.
        """
        query = f"""
            SELECT header, signature, CASE WHEN kind IN ({placeholders(SENT_WITH_HEADER)})
                THEN (SELECT payload FROM payloads WHERE entry = id) END
            FROM entries WHERE space = ? AND author = ? AND (sequence, hash) > (?, ?) AND linked
            ORDER BY sequence, hash LIMIT ?"""
        return (Signed(*row) for row in self.db.execute(query, (*SENT_WITH_HEADER, space, author, *after, limit)))

    def chain_headers(self, space: SpaceId, author: DeviceId) -> list[Entry]:
        return self._entries(f"{_HEADERS} WHERE space = ? AND author = ?", space, author)

    def has_next_entry(self, space: SpaceId, head: Head) -> bool:
        """Say whether a linked entry follows this one in its chain."""
        query = f"{_HEADERS} WHERE space = ? AND author = ? AND sequence = ? AND linked"
        candidates = self._entries(query, space, head.author, head.sequence + 1)
        return any(entry.header.previous == head.hash for entry in candidates)

    def unlinked(self, space: SpaceId) -> list[Entry]:
        """Return the roster entries that are stored although their predecessors have not arrived."""
        return [record.entry for record in self._records("space = ? AND NOT linked ORDER BY hash", space)]

    def whole(self, hash_: bytes) -> Entry | None:
        """Return an entry with its payload, or None unless both are held here."""
        return next((record.entry for record in self._records("hash = ?", hash_)), None)

    def missing_bodies(self, space: SpaceId) -> Iterator[bytes]:
        """Yield the hashes of missing bodies: notes and messages, then sessions, then files; the newest first."""
        query = f"""SELECT hash FROM entries INDEXED BY owed
                    WHERE state = {MISSING} AND space = ? AND kind {{}} ORDER BY clock DESC"""
        for kinds in f"NOT IN ('{CHUNK}', '{PIECE}')", f"= '{CHUNK}'", f"= '{PIECE}'":
            yield from (hash_ for (hash_,) in self.db.execute(query.format(kinds), (space,)))

    def missing_count(self, space: SpaceId) -> int:
        return self._number(f"SELECT count(*) FROM entries WHERE state = {MISSING} AND space = ?", space)

    def counts(self) -> dict[str, int]:
        """Return how many entries have a body that is held, missing (under the key "owed") and erased."""
        by_state = dict(self.db.execute("SELECT state, count(*) FROM entries GROUP BY state"))
        return {"held": by_state.get(HELD, 0), "owed": by_state.get(MISSING, 0), "erased": by_state.get(ERASED, 0)}

    def after_cuts(self, space: SpaceId, author: DeviceId, cuts: Iterable[list[Head]]) -> set[bytes]:
        """Return the hashes of the author's entries that come after at least one of the cuts.

        A cut is a list of heads. An entry comes after it unless it is one of those heads or an ancestor of one.
        """
        previous = {entry.hash: entry.header.previous for entry in self.chain_headers(space, author)}
        after: set[bytes] = set()
        for heads in cuts:
            unreached = dict(previous)
            for head in heads:
                hash_: bytes | None = head.hash
                while hash_:
                    hash_ = unreached.pop(hash_, None)
            after |= unreached.keys()
        return after

    # Membership and this machine's own state.

    def statements(self, space: SpaceId) -> list[tuple[Entry, Statement]]:
        """Return a space's readable roster entries, each with its decoded body."""
        query = f"SELECT hash FROM entries INDEXED BY by_kind WHERE kind IN ({placeholders(STATEMENTS)}) AND space = ?"
        hashes = [hash_ for (hash_,) in self.db.execute(query, (*STATEMENTS, space))]
        for hash_ in hashes:
            if hash_ in self._statements:
                continue
            entry = self.whole(hash_)
            if entry and (statement := read_statement(entry)):
                self._statements[hash_] = entry, statement
        return [self._statements[hash_] for hash_ in hashes if hash_ in self._statements]

    def statements_by_hash(self, space: SpaceId) -> dict[bytes, tuple[Entry, Statement]]:
        return {entry.hash: (entry, statement) for entry, statement in self.statements(space)}

    def drop_caches(self) -> None:
        self._statements.clear()
        self._histories.clear()

    def device(self) -> DeviceId:
        """Return this machine's device id, which is empty while the log is new."""
        return self.local(DEVICE, "id", bytes) or b""

    def rosters(self, me: DeviceId) -> dict[SpaceId, Roster]:
        query = f"SELECT DISTINCT space FROM entries INDEXED BY by_kind WHERE kind IN ({placeholders(STATEMENTS)})"
        spaces = {PERSONAL, LOCAL, *(space for (space,) in self.db.execute(query, tuple(STATEMENTS)))}
        return {space: roster_of(space, me, self.statements(space)) for space in sorted(spaces)}

    def local(self, topic: str, key: str, shape: type[T]) -> T | None:
        row = self.db.execute("SELECT value FROM local WHERE topic = ? AND key = ?", (topic, key)).fetchone()
        return decode(row[0], shape) if row else None

    def locals(self, topic: str, shape: type[T]) -> dict[str, T]:
        """Return a topic's values by key. An unreadable one is left out, so that its owner starts afresh."""
        values = {}
        for key, encoded in self.locals_encoded(topic).items():
            try:
                values[key] = decode(encoded, shape)
            except Malformed:
                continue
        return values

    def locals_encoded(self, topic: str) -> dict[str, bytes]:
        return dict(self.db.execute("SELECT key, value FROM local WHERE topic = ?", (topic,)))

    def local_topics(self) -> list[str]:
        return [topic for (topic,) in self.db.execute("SELECT DISTINCT topic FROM local")]
