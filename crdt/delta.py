"""Choosing the entries to send to a machine that cannot ask for them, as through a bundle or a mailbox.

The functions here identify an entry by its row id in this machine's log.
"""

from collections.abc import Iterable, Iterator

from crdt.entry import Head, Signed, SpaceId, digest
from crdt.frames import page_of
from crdt.replica import Replica
from crdt.schema import ERASED, HELD
from crdt.store import Store


def lacked(replica: Replica, space: SpaceId, theirs: Iterable[Head] = ()) -> set[int]:
    """Return the row ids of the entries that a machine with these heads does not hold."""
    store = replica.store
    all_their_heads = set(theirs)
    row_ids: set[int] = set()
    for author in {head.author for head in replica.heads.get(space, set()) - all_their_heads}:
        our_heads = replica.heads_of(space, author)
        their_heads = [head for head in all_their_heads if head.author == author]
        unknown = [head for head in their_heads if not store.row_of(head.hash)]
        if any(head.sequence > our_heads[-1].sequence for head in unknown):
            # The other machine is ahead. If it is on another branch, it will notice and send that branch first.
            continue
        if len(our_heads) == 1 and not unknown:  # the chain has not forked
            query = "SELECT id FROM entries WHERE space = ? AND author = ? AND sequence > ? AND linked"
            their_last = max((head.sequence for head in their_heads), default=0)
            row_ids.update(row_id for (row_id,) in store.db.execute(query, (space, author, their_last)))
        else:
            rows = map(store.entry_row, store.after_cuts(space, author, [their_heads]))
            row_ids.update(row.id for row in rows if row and row.linked)
    return row_ids


def held(store: Store, space: SpaceId, hashes: Iterable[bytes]) -> set[int]:
    """Return the row ids of those entries that are in this space and whose bodies are held here."""
    rows = map(store.entry_row, hashes)
    return {row.id for row in rows if row and row.state == HELD and row.entry.header.space == space}


def erased(store: Store) -> set[int]:
    """Return the row ids of all erased entries."""
    return {row for (row,) in store.db.execute(f"SELECT id FROM entries WHERE state = {ERASED}")}


def row_of(store: Store, signed: Signed) -> int:
    """Return an entry's row id, or 0 if it is not stored."""
    return store.row_of(digest(signed.header))


def pages(store: Store, rows: Iterable[int]) -> Iterator[list[Signed]]:
    """Yield pages of entries with their bodies, each entry after its predecessors. Pages are read on demand."""

    def sequence_of(row_id: int) -> int:
        sequence: int = store.db.execute("SELECT sequence FROM entries WHERE id = ?", (row_id,)).fetchall()[0][0]
        return sequence

    def read(row_id: int) -> Signed:
        query = "SELECT header, signature, payload FROM entries LEFT JOIN payloads ON entry = id WHERE id = ?"
        return Signed(*store.db.execute(query, (row_id,)).fetchall()[0])

    entries = map(read, sorted(rows, key=sequence_of))
    while page := page_of(entries):
        yield page
