"""Checking a stored log against its own hashes and signatures. It only reads; `crdt.repair` acts on the result."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from crdt.body import unpack
from crdt.entry import SALT_SIZE, Entry, Head, Signed, SpaceId, check_payload, digest, parse, verify
from crdt.errors import Malformed, is_damage
from crdt.roster import STATEMENTS
from crdt.schema import ERASED, HELD, MISSING
from crdt.store import Store
from crdt.transaction import columns

ROWS = """SELECT id, linked, state, payload, hash, space, author, sequence, clock, kind, subject, header, signature
          FROM entries LEFT JOIN payloads ON entry = id"""
TEXTS = "SELECT topic, key FROM local UNION ALL SELECT kind, NULL FROM entries"
HASHED = "SELECT hash, header, payload FROM entries LEFT JOIN payloads ON entry = id"


@dataclass
class Audit:
    """What a check of the log counted, and the faults that it found."""

    entries: int = 0
    bodies: int = 0
    chains: int = 0
    # Only another machine's copy repairs these.
    corrupt_headers: set[bytes] = field(default_factory=set)  # altered, wrongly signed, or gone from a chain
    corrupt_bodies: set[bytes] = field(default_factory=set)  # altered or gone
    # The log repairs these alone, from its intact entries.
    misfiled: dict[int, Entry] = field(default_factory=dict)  # by row id: intact entries whose other columns are wrong
    lost_heads: set[tuple[SpaceId, Head]] = field(default_factory=set)  # absent from the table of heads
    false_heads: set[tuple[SpaceId, Head]] = field(default_factory=set)  # in that table, but not the end of a chain

    @property
    def damaged(self) -> set[bytes]:
        """The hashes of the entries that only another machine's copy can repair."""
        return self.corrupt_headers | self.corrupt_bodies

    @property
    def faults(self) -> int:
        """The number of faults found. All wrong heads together count as one."""
        count = len(self.damaged) + len(self.misfiled)
        if self.lost_heads or self.false_heads:
            count += 1
        return count


def file_fault(path: Path) -> str:
    """Return the first thing that SQLite finds wrong with a log's file, or "" if there is none."""
    try:
        with closing(Store.open(path)) as store:
            (fault,) = store.db.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return str(error)
    return "" if fault == "ok" else " ".join(fault.replace("*** in database main ***", "").split())


def needs_salvage(path: Path, essential: Collection[str]) -> str:
    """Return a fault that only a new file mends, or "" if there is none. Signatures are not checked.

    A corrupt body counts if it cannot be read, or is of an `essential` kind.
    """
    if fault := file_fault(path):
        return fault
    try:
        with closing(Store.open(path)) as store:
            if not store.device():
                return "its key is lost"
            for hash_, header, payload in store.db.execute(HASHED):
                if not isinstance(header, bytes) or digest(header) != hash_:
                    return "an entry's header is corrupt"
                entry = parse(Signed(header, b""))
                is_corrupt = payload is not None and not is_body_of(entry, payload)
                if is_corrupt and (entry.header.kind in essential or not is_readable(payload)):
                    return "an entry's body is corrupt"
            store.db.execute(TEXTS).fetchall()  # raises unless they are UTF-8
    except (sqlite3.DatabaseError, Malformed) as error:
        if not (is_damage(error) or isinstance(error, Malformed)):
            raise
        return str(error)
    return ""


def examine(store: Store, audit: Audit) -> Iterator[None]:
    """Check every entry and fill in the audit, yielding once for each so that the caller can report progress.

    Nobody else may use the store meanwhile: it is kept in one read transaction, to see a single state of the log.
    """
    store.db.execute("BEGIN")
    intact: set[bytes] = set()
    positions: dict[bytes, tuple[SpaceId, Head]] = {}  # of the entries that belong in a chain
    predecessors: set[bytes] = set()
    for row_id, linked, state, payload, *stored in store.db.execute(ROWS):
        audit.entries += 1
        yield
        stored_hash, *_, stored_header, signature = stored
        entry = _verified(stored_header, signature)
        if not entry:
            if isinstance(stored_hash, bytes):
                audit.corrupt_headers.add(stored_hash)
            continue
        header = entry.header
        intact.add(entry.hash)
        loose = not linked and header.kind in STATEMENTS  # only a roster entry may be stored before its predecessor
        if not loose:
            positions[entry.hash] = header.space, Head(header.author, header.sequence, entry.hash)
            if header.previous:
                predecessors.add(header.previous)
        possible_states = (HELD, MISSING, ERASED) if payload is None else (HELD,)
        if tuple(stored) != columns(entry) or not (linked or loose) or state not in possible_states:
            audit.misfiled[row_id] = entry
        if payload is not None or state == HELD:
            audit.bodies += 1
            if not is_body_of(entry, payload):
                audit.corrupt_bodies.add(entry.hash)

    recorded_heads = {(space, head) for space, heads in store.heads().items() for head in heads}
    actual_heads = {positions[hash_] for hash_ in positions.keys() - predecessors}
    audit.chains = len({(space, head.author) for space, head in actual_heads})
    referenced = predecessors | {head.hash for _, head in recorded_heads}
    audit.corrupt_headers |= referenced - intact - {b""}
    if not audit.corrupt_headers:  # the entry before a gap would pass for a head
        audit.lost_heads = actual_heads - recorded_heads
        audit.false_heads = recorded_heads - actual_heads
    store.db.rollback()


def _verified(header: object, signature: object) -> Entry | None:
    """Return the entry if its signature holds. A damaged row's columns can be of any type."""
    if not isinstance(header, bytes) or not isinstance(signature, bytes):
        return None
    try:
        return verify(Signed(header, signature))
    except Malformed:
        return None


def is_body_of(entry: Entry, payload: object) -> bool:
    """Say whether a stored payload is the one that the entry's header names."""
    try:
        check_payload(entry.header, payload if isinstance(payload, bytes) else b"")
    except Malformed:
        return False
    return True


def is_readable(payload: object) -> bool:
    try:
        unpack(payload[SALT_SIZE:] if isinstance(payload, bytes) else b"", object)
    except Malformed:
        return False
    return True
