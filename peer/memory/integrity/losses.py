"""Saying which sessions and notes a damaged log has lost, and noticing when they are back."""

import sqlite3
from collections.abc import Container, Iterable
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path

import msgspec
from msgspec import Struct

from crdt.entry import Entry
from crdt.erasure import ERASERS
from crdt.errors import Malformed
from crdt.items import ITEM
from crdt.remains import Lost
from crdt.replica import Replica
from crdt.schema import HELD, MISSING
from crdt.sessions import CHUNK, Chunk
from crdt.store import Record, Store, connect_read_only
from index.core.bodies import records_of
from index.core.ids import printed_id
from index.core.machines import Machines
from index.projections import layout
from peer import home
from peer.memory.integrity.state import Damage
from peer.memory.placement.rules import RULES

INDEXED = """SELECT subject, sources.kind, ifnull(items.text, title), events, parts.arrival FROM sources
             LEFT JOIN items ON items.source = id
             LEFT JOIN (SELECT source, arrival FROM items UNION SELECT source, arrival FROM chunks) AS parts
                 ON parts.source = id
             ORDER BY events"""


class Name(Struct):
    """What the index knew of a session or an item before the log was damaged."""

    kind: str
    title: str  # for a note or another item, all of its text
    events: int


Names = dict[str, Name]  # by subject in hex


class Loss(Struct):
    """A session, a note or the like, of which some entries are missing."""

    id: str  # empty for the entries of which nothing is known
    kind: str
    title: str  # as in `Name`; empty if the index did not have it, or if something has been forgotten since
    entries: int
    partly: bool  # other entries of it are still here


def add_lost_from_index(index: Path, store: Store, lost: list[Lost]) -> Names:
    """Add to a list what only the old index shows to be lost. Return the names that it has for all that is lost."""
    rows = []
    if folder := layout.current(index):
        with suppress(sqlite3.Error), closing(connect_read_only(folder / layout.TABLES)) as db:
            rows = db.execute(INDEXED).fetchall()
    nameless = [entry for entry in lost if not entry.subject and not entry.harmless]
    named = {entry.subject for entry in lost}
    erasers = Replica(store).erasers
    for subject, kind, _, _, arrival in rows:
        if subject in named or erasers.of(subject) or _is_held(store, subject, arrival):
            continue
        lost.append(Lost(kind=kind, subject=subject))
        if nameless:
            nameless.pop().harmless = True  # so that no entry is counted twice
    subjects = {entry.subject for entry in lost}
    return {subject.hex(): Name(*name) for subject, *name, _ in rows if subject in subjects}


def _is_held(store: Store, subject: bytes, arrival: int | None) -> bool:
    """Say whether the log has what the index had under an arrival number. Rules come back from the spare file."""
    if arrival is None or subject == RULES:
        return bool(store.records_of(subject))
    record = store.record(arrival)
    return record is not None and record.entry.header.subject == subject


def stored_names(folder: Path) -> Names:
    """Return the names that were written down beside the damaged logs."""
    names: Names = {}
    for path in sorted(folder.glob(f"{home.DAMAGED}*.json")):
        with suppress(OSError, msgspec.DecodeError):
            names |= msgspec.json.decode(path.read_bytes(), type=Names)
    return names


def losses_of(replica: Replica, lost: Iterable[Lost], names: Names) -> list[Loss]:
    """Group lost entries by what they were part of. What has been forgotten is no loss."""
    losses: dict[bytes, Loss] = {}
    for entry in lost:
        subject = entry.subject
        if entry.harmless or replica.generation(subject) is None:
            continue
        if subject not in losses:
            name = names.get(subject.hex()) or Name(entry.kind.removeprefix(ITEM), "", 0)
            partly = any(held.header.kind not in ERASERS for _, held in records_of(replica.store, subject))
            losses[subject] = Loss(printed_id(subject), name.kind, name.title, 0, partly)
        losses[subject].entries += 1
    return sorted(losses.values(), key=lambda loss: (loss.kind == CHUNK, loss.kind, loss.id))


def fetched(replica: Replica, damage: Damage, names: Names, corrupt: Container[bytes]) -> list[Lost]:
    """Return the lost entries that have come from another machine since the log was salvaged."""
    store = replica.store
    arrived = takewhile(lambda row: row.id > damage.row, store.newest_first())
    headers = (row.entry.header for row in arrived if row.state != MISSING and _is_older(row.entry, damage))
    positions = {(header.space, header.author, header.sequence) for header in headers}

    def is_back(entry: Lost) -> bool:
        if entry.hash:
            row = store.entry_row(entry.hash)
            return row is not None and row.state == HELD and entry.hash not in corrupt
        if entry.author:
            return (entry.space, entry.author, entry.sequence) in positions
        older, _ = _arrived_since(store, damage, entry.subject)
        return bool(older) and _is_whole(store, damage, names, entry.subject)

    return list(filter(is_back, damage.lost))


def read_again(replica: Replica, damage: Damage, names: Names) -> list[Lost]:
    """Return the lost entries of this machine's sessions that have since been read from their transcripts again."""
    machines = Machines.of(replica)
    others = machines.members - machines.keys_of(replica.me)
    store = replica.store

    def is_back(entry: Lost) -> bool:
        _, newer = _arrived_since(store, damage, entry.subject)
        has_grown = any(record.entry.header.author == replica.me and _positions_in([record]) for record in newer)
        return entry.author not in others and has_grown and _is_whole(store, damage, names, entry.subject)

    return list(filter(is_back, damage.lost))


def _arrived_since(store: Store, damage: Damage, subject: bytes) -> tuple[list[Record], list[Record]]:
    """Return a subject's records that came after the salvaging: those that were written before it, and the others."""
    records = [record for record in store.records_of(subject) if record.arrival > damage.arrival]
    older = [record for record in records if _is_older(record.entry, damage)]
    return older, [record for record in records if record not in older]


def _is_older(entry: Entry, damage: Damage) -> bool:
    return entry.header.clock < damage.clock


def _is_whole(store: Store, damage: Damage, names: Names, subject: bytes) -> bool:
    """Say whether a session has as many events as capture or the index knew of, or else no gap. An item counts too."""
    positions = _positions_in(records_of(store, subject))
    lengths = [damage.lengths[subject]] if subject in damage.lengths else []
    if name := names.get(subject.hex()):
        lengths.append(name.events)
    return len(positions) >= min(lengths, default=max(positions, default=-1) + 1)


def _positions_in(records: Iterable[Record]) -> set[int]:
    positions: set[int] = set()
    for _, entry in records:
        if entry.header.kind == CHUNK:
            with suppress(Malformed):
                chunk = entry.read(Chunk)
                positions.update(range(chunk.position, chunk.position + len(chunk.events)))
    return positions
