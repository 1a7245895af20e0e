"""Repairing a damaged log, from its own intact entries and from the copies that other machines send."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

import msgspec
from msgspec import structs

from crdt.audit import Audit, is_body_of
from crdt.entry import SIGNED_AS, Entry, Head, Header, Signed, SpaceId, parse
from crdt.replica import Replica
from crdt.transaction import Transaction


class Repairer:
    """Plans repairs and has them written. Its caller must hold the log's write lock throughout.

    What it cannot repair stays in `Store.damaged`, and every sync asks the other machine for copies of that.
    """

    def __init__(
        self, replica: Replica, now: Callable[[], int], write: Callable[[Transaction], Awaitable[object]]
    ) -> None:
        self._replica = replica
        self._store = replica.store
        self._now = now
        self._write = write

    async def repair(self, audit: Audit) -> None:
        """Correct the rows and heads that this log can correct alone, and list the other faults as damaged."""
        store = self._store
        rows = list(audit.misfiled.items())
        for hash_ in audit.corrupt_bodies:
            if not store.whole(hash_) and (row := store.entry_row(hash_)):
                rows.append((row.id, row.entry))  # rewriting the row marks its lost body as missing
        # A head that has gained a next entry since the audit is no longer a head.
        lost_heads = [(space, head) for space, head in audit.lost_heads if not store.has_next_entry(space, head)]

        transaction = self._transaction()
        transaction.rewrite_rows(rows)
        transaction.move_heads(lost_heads, audit.false_heads)
        store.damaged = set()
        await self._apply(transaction, list(audit.misfiled.values()))
        store.damaged |= audit.corrupt_headers
        store.damaged |= {hash_ for hash_ in audit.corrupt_bodies if store.whole(hash_)}

    async def restore(self, arrived: Iterable[Entry]) -> None:
        """Use those of the verified entries that are copies of damaged ones to rewrite their rows."""
        copies = {entry.hash: entry for entry in arrived if entry.hash in self._store.damaged}
        if not copies:
            return
        transaction = self._transaction()
        transaction.rewrite_rows((self._store.row_of(hash_), entry) for hash_, entry in copies.items())
        # An entry that was gone from the end of its chain becomes the head again.
        inserted = [entry for hash_, entry in copies.items() if not self._store.row_of(hash_)]
        followed = {entry.header.previous for entry in inserted}
        ends = [_position(entry) for entry in inserted if entry.hash not in followed]
        transaction.move_heads(
            [(space, head) for space, head in ends if not self._store.has_next_entry(space, head)],
            [(space, head) for space, heads in self._replica.heads.items() for head in heads if head.hash in followed],
        )
        await self._apply(transaction, list(copies.values()))

    async def close_gap(self, space: SpaceId, after: int) -> dict[bytes, bytes]:
        """Sign this device's entries after a sequence number anew, each following the one before it.

        No other machine accepts an entry behind a gap, so without this nothing written later would ever sync.
        Return the new hashes by the old ones.
        """
        chain = sorted(self._store.chain_headers(space, self._replica.me), key=_position)
        last = max((_position(entry)[1] for entry in chain if entry.header.sequence <= after), default=None)
        moved = [entry for entry in chain if entry.header.sequence > after]
        new_hashes: dict[bytes, bytes] = {}
        rows = []
        for entry in moved:
            replaces = tuple(new_hashes.get(hash_, hash_) for hash_ in entry.header.replaces)
            sequence = last.sequence + 1 if last else 1
            header = structs.replace(entry.header, sequence=sequence, previous=last and last.hash, replaces=replaces)
            encoded = msgspec.msgpack.encode(header)
            again = parse(Signed(encoded, self._replica.key.sign(SIGNED_AS, encoded)))
            rows.append((self._store.row_of(entry.hash), again))
            new_hashes[entry.hash] = again.hash
            last = _position(again)[1]
        signed = [entry for _, entry in rows]
        outdated = {*new_hashes, signed[0].header.previous}
        transaction = self._transaction()
        transaction.rewrite_rows(rows)
        transaction.move_heads(
            [_position(signed[-1])], [(space, head) for head in self._replica.heads[space] if head.hash in outdated]
        )
        await self._apply(transaction, signed)
        return new_hashes

    async def _apply(self, transaction: Transaction, repaired: Sequence[Entry]) -> None:
        """Write repaired rows, and bring bodies, erasures and the replica's memory into line with them."""
        await self._write(transaction)
        await self._drop_corrupt_bodies(repaired)
        self._store.drop_caches()
        self._replica.reload()
        await self._redo_erasures(repaired)

    async def _drop_corrupt_bodies(self, repaired: Sequence[Entry]) -> None:
        """Mark a corrupt body as missing when a good copy has arrived, and update what counts as damaged.

        Without a good copy the corrupt body stays: it may be the last one, and mostly readable.
        """
        corrupt = [entry for entry in repaired if self._has_corrupt_body(entry)]
        transaction = self._transaction()
        transaction.mark_missing(entry.hash for entry in corrupt if entry.signed.payload)
        still_corrupt = {entry.hash for entry in corrupt if not entry.signed.payload}
        self._store.damaged -= {entry.hash for entry in repaired} - still_corrupt
        self._note_gaps_before(repaired)
        await self._write(transaction)

    def _has_corrupt_body(self, entry: Entry) -> bool:
        stored = self._store.whole(entry.hash)
        return stored is not None and not is_body_of(entry, stored.signed.payload)

    def _note_gaps_before(self, repaired: Sequence[Entry]) -> None:
        """Count each absent predecessor as damaged, so that a gap in a chain is filled from its end backwards."""
        for entry in repaired:
            row = self._store.entry_row(entry.hash)
            previous = entry.header.previous
            if row and row.linked and previous and not self._store.row_of(previous):
                self._store.damaged.add(previous)

    async def _redo_erasures(self, repaired: Sequence[Entry]) -> None:
        """Apply every eraser again, and tell the log's listeners of the repaired entries.

        While their rows were unreadable, those entries could neither erase nor be erased.
        """
        transaction = self._transaction()
        transaction.apply_erasers(self._replica.erasers.by_subject)
        transaction.change.added += repaired
        transaction.change.rosters.update(self._replica.rosters)
        await self._write(transaction)

    def _transaction(self) -> Transaction:
        return Transaction(self._replica, self._now())


def own_gaps(replica: Replica) -> list[Header]:
    """Return the headers of this device's entries whose predecessors are gone, in the order of their chains."""
    entries = [entry for space in replica.heads for entry in replica.store.chain_headers(space, replica.me)]
    present = {None, *(entry.hash for entry in entries)}
    return [entry.header for entry in sorted(entries, key=_position) if entry.header.previous not in present]


def _position(entry: Entry) -> tuple[SpaceId, Head]:
    return entry.header.space, Head(entry.header.author, entry.header.sequence, entry.hash)
