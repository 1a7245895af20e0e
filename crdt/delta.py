"""Choosing entries for a machine that cannot ask for them. Entries go by their row numbers in this log."""

from collections.abc import Iterable, Iterator

from crdt.entry import Head, Signed, SpaceId, digest
from crdt.frames import page_of
from crdt.replica import Replica
from crdt.schema import ERASED, HELD
from crdt.store import Store


def lacked(replica: Replica, space: SpaceId, theirs: Iterable[Head] = ()) -> set[int]:
    """Return the entries that a machine with these heads does not hold."""
    store, heads, rows = replica.store, set(theirs), set[int]()
    for author in {head.author for head in replica.heads.get(space, set()) - heads}:
        ours, known = replica.heads_of(space, author), [head for head in heads if head.author == author]
        unknown = [head for head in known if not store.row_of(head.hash)]
        if any(head.sequence > ours[-1].sequence for head in unknown):
            continue  # It is ahead. If on another branch, it sees that and sends the whole of its own first.
        if len(ours) == 1 and not unknown:
            query = "SELECT id FROM entries WHERE space = ? AND author = ? AND sequence > ? AND linked"
            last = max((head.sequence for head in known), default=0)
            rows.update(row for (row,) in store.db.execute(query, (space, author, last)))
        else:
            holdings = map(store.holding, store.beyond(space, author, [known]))
            rows.update(holding.id for holding in holdings if holding and holding.linked)
    return rows


def held(store: Store, space: SpaceId, hashes: Iterable[bytes]) -> set[int]:
    holdings = filter(None, map(store.holding, hashes))
    return {one.id for one in holdings if one.state == HELD and one.entry.header.space == space}


def erased(store: Store) -> set[int]:
    return {row for (row,) in store.db.execute(f"SELECT id FROM entries WHERE state = {ERASED}")}


def row_of(store: Store, signed: Signed) -> int:
    return store.row_of(digest(signed.header))


def pages(store: Store, rows: Iterable[int]) -> Iterator[list[Signed]]:
    """Yield whole entries, each after those before it in its chain. A page is read only when it is asked for."""

    def one(query: str, row: int) -> tuple[bytes, ...]:
        found: tuple[bytes, ...] = store.db.execute(f"SELECT {query} WHERE id = ?", (row,)).fetchall()[0]
        return found

    ordered = sorted(rows, key=lambda row: one("sequence FROM entries", row))
    whole = "header, signature, payload FROM entries LEFT JOIN payloads ON entry = id"
    entries = (Signed(*one(whole, row)) for row in ordered)
    while page := page_of(entries):
        yield page
