"""Checking a stored log against its own hashes and signatures. It only reads; `Log.repair` acts on the result."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from crdt.entry import Entry, Head, Signed, SpaceId, check_payload, verify
from crdt.errors import Malformed
from crdt.roster import STATEMENTS
from crdt.schema import ERASED, HELD, OWED
from crdt.store import Store
from crdt.transaction import columns

ROWS = """SELECT id, linked, state, payload, hash, space, author, sequence, clock, kind, subject, header, signature
          FROM entries LEFT JOIN payloads ON entry = id"""


@dataclass
class Audit:
    entries: int = 0
    bodies: int = 0
    chains: int = 0
    # Only another machine's copy repairs these.
    headers: set[bytes] = field(default_factory=set)  # altered, wrongly signed, or gone from a chain
    spoiled: set[bytes] = field(default_factory=set)  # bodies that are altered or gone
    # These follow from what is sound.
    misfiled: dict[int, Entry] = field(default_factory=dict)  # by row
    lost_heads: set[tuple[SpaceId, Head]] = field(default_factory=set)
    false_heads: set[tuple[SpaceId, Head]] = field(default_factory=set)

    @property
    def faults(self) -> int:
        return len(self.headers | self.spoiled) + len(self.misfiled) + bool(self.lost_heads or self.false_heads)


def file_faults(store: Store) -> list[str]:
    """Return what SQLite finds wrong with the file itself."""
    return [line for (line,) in store.db.execute("PRAGMA integrity_check(3)") if line != "ok"]


def examine(store: Store, audit: Audit) -> Iterator[None]:
    """Fill an audit, yielding after each entry. The store must be the caller's own: it is held at one moment."""
    store.db.execute("BEGIN")
    present, tips, passed = set[bytes](), dict[bytes, tuple[SpaceId, Head]](), set[bytes]()
    for row, linked, state, payload, *stored in store.db.execute(ROWS):
        audit.entries += 1
        yield
        hash_, *_, header, signature = stored
        if not (entry := _verified(header, signature)):
            audit.headers.update([hash_] if isinstance(hash_, bytes) else ())
            continue
        present.add(entry.hash)
        loose = not linked and entry.header.kind in STATEMENTS  # any other entry is stored only after its past
        if not loose:
            tips[entry.hash] = entry.header.space, Head(entry.header.author, entry.header.sequence, entry.hash)
            passed.add(entry.header.previous or b"")
        states = (HELD, OWED, ERASED) if payload is None else (HELD,)
        if tuple(stored) != columns(entry) or not (linked or loose) or state not in states:
            audit.misfiled[row] = entry
        if payload is not None or state == HELD:
            audit.bodies += 1
            audit.spoiled.update(() if is_body_of(entry, payload) else [entry.hash])
    recorded = {(space, head) for space, heads in store.heads().items() for head in heads}
    heads = {tips[hash_] for hash_ in tips.keys() - passed}
    audit.chains = len({(space, head.author) for space, head in heads})
    audit.headers |= (passed | {head.hash for _, head in recorded}) - present - {b""}
    if not audit.headers:
        audit.lost_heads, audit.false_heads = heads - recorded, recorded - heads
    store.db.rollback()


def _verified(header: object, signature: object) -> Entry | None:
    try:
        return verify(Signed(header, signature)) if isinstance(header, bytes) and isinstance(signature, bytes) else None
    except Malformed:
        return None


def is_body_of(entry: Entry, payload: object) -> bool:
    try:
        check_payload(entry.header, payload if isinstance(payload, bytes) else b"")
    except Malformed:
        return False
    return True
