"""The log's only writer. A call returns once what it wrote is on disk."""

import asyncio
import sqlite3
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from pathlib import Path
from typing import Self

import aiosqlite
from msgspec import structs

from crdt.audit import Audit
from crdt.body import compress, decompress, pack
from crdt.clock import wall_ms
from crdt.entry import LOCAL, PERSONAL, Draft, Entry, Head, Signed, SpaceId, check_payload, sign, verify
from crdt.erasure import SENT_WITH_HEADER
from crdt.errors import Damaged, Malformed, PeerError, is_damage
from crdt.forgotten_events import listings_before
from crdt.items import ITEM
from crdt.keys import DeviceId, DeviceKey
from crdt.repair import Repairer
from crdt.replica import Replica
from crdt.roster import KIND_OF, Admission, Card, Statement
from crdt.schema import MIGRATIONS
from crdt.secrets import FINGERPRINT, found_in, masked
from crdt.store import DEVICE, ROSTER_SUBJECT, Store
from crdt.transaction import Change, Local, Transaction
from crdt.unused_bytes import Purger

PRAGMAS = """
    PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 1048576;
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
"""


def statement_draft(statement: Statement, space: SpaceId = PERSONAL) -> Draft:
    """Return the draft of a roster entry."""
    return Draft(KIND_OF[type(statement)], ROSTER_SUBJECT, pack(statement), space, generation=0)


def card_of(key: DeviceKey, name: str, predecessor: DeviceId = b"") -> Card:
    """Return the card by which a device introduces itself to the other members."""
    from crdt.certificate import certificate_of  # slow to import, and rarely needed

    return Card(name, certificate_of(key), key.sealing_key, predecessor)


async def migrate(db: aiosqlite.Connection) -> None:
    """Apply the migrations that this database has not had yet."""
    ((version,),) = await db.execute_fetchall("PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise PeerError("This data folder was written by a newer Peer.", hint="Run `peer update`.")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        await db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")


class Log(Replica):
    """A replica that can be written to. Writes take turns under one lock, and each commit is one SQLite transaction."""

    def __init__(self, db: aiosqlite.Connection, store: Store, now: Callable[[], int] = wall_ms) -> None:
        super().__init__(store)
        self.db = db
        self.now = now
        self.listeners: list[Callable[[Change], None]] = []  # called after each commit that changed something
        self._clock = store.clock(now())
        self._lock = asyncio.Lock()
        self._purger = Purger()

    @classmethod
    async def open(cls, path: Path, name: str) -> Self:
        """Open a log. A new one gets a key, and a card under the given name."""
        db = await aiosqlite.connect(path)
        try:
            await db.executescript(PRAGMAS)
            await migrate(db)
            return await cls(db, Store.open(path)).named(name)
        except BaseException:
            await db.close()
            raise

    async def named(self, name: str) -> Self:
        """Return this log, having given it its key and a card under this name if it is new."""
        if self.store.device() != self.me or self.me not in self.personal.cards:
            if self.store.device() or self.heads:
                raise Malformed("its key or its card is lost")
            await self.take_key(self.key, [statement_draft(card_of(self.key, name))])
        return self

    async def close(self) -> None:
        async with self._lock:
            self.store.close()
            await self.db.close()
            self._purger.close()

    async def append(self, drafts: Sequence[Draft] = (), local: Local | None = None) -> list[Entry]:
        """Sign and store drafts, together with local values. Drafts about a forgotten subject are dropped."""
        async with self._lock:
            entries = self._sign(self.key, drafts)
            await self._commit(entries, local, own=True)
            return entries

    async def accept(
        self,
        entries: Iterable[Signed] = (),
        payloads: Iterable[tuple[bytes, bytes]] = (),
        spaces: Container[SpaceId] | None = None,
    ) -> Change:
        """Store what came from another machine: entries, and (hash, payload) pairs for headers that are already here.

        Whatever is invalid, or outside `spaces` if they are given, is listed as refused and does not stop the rest.
        """
        verified = []
        refused = []
        arrivals: list[Signed | tuple[bytes, bytes]] = [*entries, *payloads]
        for arrived in arrivals:
            try:
                entry = self._with_payload(*arrived) if isinstance(arrived, tuple) else verify(arrived)
                if entry.header.space == LOCAL or (spaces is not None and entry.header.space not in spaces):
                    raise Malformed("An entry came from a machine outside its space.")
                verified.append(entry)
            except Malformed as error:
                refused.append(str(error))
        async with self._lock:
            # Looking an entry up also notices a damaged row, so this comes before the repair.
            unknown = [entry for entry in verified if not self.store.entry_row(entry.hash)]
            await self._repairer().restore(verified)
            # An unknown entry under this key was written by a clone, or before this machine was restored from a backup.
            if any(entry.header.author == self.me and not self.store.row_of(entry.hash) for entry in unknown):
                await self._rotate_key()
            if listings := listings_before(self, unknown):
                await self._commit(self._sign(self.key, listings), own=True)
            change = await self._commit(verified)
        change.refused += refused
        return change

    async def append_planned(self, plan: Callable[[], Sequence[Draft]]) -> list[Entry]:
        """Append drafts that depend on the log's present state, with no other write in between."""
        async with self._lock:
            entries = self._sign(self.key, plan())
            await self._commit(entries, own=True)
            return entries

    async def keep_planned(self, plan: Callable[[], Local]) -> None:
        """Store local values that depend on the present ones, with no other write in between."""
        async with self._lock:
            await self._commit([], plan(), own=True)

    async def take_key(self, new_key: DeviceKey, first: Sequence[Draft], spaces: Collection[SpaceId] = ()) -> None:
        """Switch to a new key, which first writes the drafts `first`, and succeeds the old key in `spaces`."""
        async with self._lock:
            await self._switch_key(new_key, first, spaces)

    async def rotate_key(self) -> None:
        """Switch to a new key that succeeds the present one in every space, as when a clone is being revoked."""
        async with self._lock:
            await self._rotate_key()

    async def drop_from_quarantine(self, hashes: Iterable[bytes]) -> None:
        """Delete the quarantined bodies of these entries for good."""
        async with self._lock:
            transaction = Transaction(self, self.now())
            transaction.drop_from_quarantine(hashes)
            await self._write_shielded(transaction)

    async def repair(self, audit: Audit) -> None:
        """Correct the faults that this log can correct alone. Later syncs ask other machines for the rest."""
        async with self._lock:
            await self._repairer().repair(audit)

    async def close_gap(self, space: SpaceId, after: int) -> dict[bytes, bytes]:
        """Sign this device's entries after a sequence number anew, to close a gap. Return their new hashes."""
        async with self._lock:
            return await self._repairer().close_gap(space, after)

    async def purge(self) -> bool:
        """Leave no erased byte in the log's files. Return False when a reader kept the WAL alive."""
        async with self._lock:
            try:
                await self.db.execute("DELETE FROM quarantine WHERE until <= ?", (self.now(),))
                await self.db.commit()
                ((path,),) = await self.db.execute_fetchall("SELECT file FROM pragma_database_list WHERE seq = 0")
                is_purged = await asyncio.to_thread(self._purger.purge, Path(path))
                await self.db.execute("PRAGMA shrink_memory")
            except (sqlite3.Error, OSError) as error:
                await self.db.rollback()
                if is_damage(error):
                    raise Damaged(f"The log could not be rewritten: {error}.") from error
                raise PeerError(f"The log could not be rewritten: {error}.", hint="Free some disk space.") from error
            return is_purged

    def _with_payload(self, hash_: bytes, payload: bytes) -> Entry:
        """Return the stored entry of this hash, joined with a payload that has been checked against its header."""
        row = self.store.entry_row(hash_)
        if not row:
            raise Malformed("A body came without its header.")
        check_payload(row.entry.header, payload)
        signed = row.entry.signed
        return Entry(hash_, row.entry.header, Signed(signed.header, signed.signature, payload))

    def _repairer(self) -> Repairer:
        return Repairer(self, self.now, self._write_shielded)

    async def _rotate_key(self) -> None:
        new_key = DeviceKey()
        first = [statement_draft(card_of(new_key, self.name, self.me)), statement_draft(Admission(self.me))]
        await self._switch_key(new_key, first, sorted({PERSONAL, *self.shared_with(self.me)}))

    async def _switch_key(self, new_key: DeviceKey, first: Sequence[Draft], spaces: Collection[SpaceId]) -> None:
        handover = [statement_draft(Admission(new_key.device, successor=True), space) for space in spaces]
        shared_spaces = [space for space in spaces if space != PERSONAL]
        cards = [statement_draft(card_of(new_key, self.name, self.me), space) for space in shared_spaces]
        entries = self._sign(self.key, handover) + self._sign(new_key, [*first, *cards])
        identity = {(DEVICE, "seed"): new_key.seed, (DEVICE, "id"): new_key.device}
        await self._commit(entries, identity, own=True, new_key=new_key)

    def _sign(self, key: DeviceKey, drafts: Iterable[Draft]) -> list[Entry]:
        """Sign drafts as the next entries of the key's chains, leaving out those about a forgotten subject."""
        entries = []
        new_heads: dict[SpaceId, Head] = {}
        for draft in drafts:
            generation = self.generation(draft.subject) if draft.generation is None else draft.generation
            if generation is None:
                continue
            clock = self._clock.next(draft.kind, draft.subject, self.now())
            after = new_heads.get(draft.space) or max(self.heads_of(draft.space, key.device), default=None)
            entry = sign(key, self._without_secrets(draft), generation, after, clock)
            new_heads[draft.space] = Head(key.device, entry.header.sequence, entry.hash)
            entries.append(entry)
        return entries

    def _without_secrets(self, draft: Draft) -> Draft:
        """Mask forgotten secrets. An item's update cannot be masked as bytes: its writer masks the text."""
        if not self.fingerprints or draft.kind in (*SENT_WITH_HEADER, FINGERPRINT) or draft.kind.startswith(ITEM):
            return draft
        content = decompress(draft.body)
        ranges = found_in(content, self.fingerprints)
        return structs.replace(draft, body=compress(masked(content, ranges))) if ranges else draft

    async def _commit(
        self, entries: list[Entry], local: Local | None = None, *, own: bool = False, new_key: DeviceKey | None = None
    ) -> Change:
        transaction = Transaction(self, self.now(), new_key)
        transaction.change.own = own
        try:
            transaction.add(entries)
            transaction.set_local(local or {})
            if new_key:
                transaction.undo_invalid_erasures()
            if own and transaction.change.refused:
                raise PeerError("This machine is not a member of that space.", hint="See `peer space`.")
        except BaseException:
            self.reload()  # the transaction may have added erasers to the replica's memory
            raise
        return await self._write_shielded(transaction)

    async def _write_shielded(self, transaction: Transaction) -> Change:
        """Write a transaction to its end even if the caller is cancelled, so that memory and disk never disagree."""
        writing = asyncio.ensure_future(self._write(transaction))
        try:
            await asyncio.shield(writing)
        finally:
            await asyncio.wait([writing])
        return transaction.change

    async def _write(self, transaction: Transaction) -> None:
        try:
            for statement, rows in transaction.statements():
                await self.db.executemany(statement, rows)
            await self.db.commit()
        except sqlite3.Error as error:
            await self.db.rollback()
            self.reload()
            if is_damage(error):
                raise Damaged(f"Nothing was written: {error}.") from error
            raise PeerError(f"Nothing was written: {error}.", hint="Free some disk space, then try again.") from error
        transaction.update_replica()
        if change := transaction.change:
            for entry in change.added:
                self._clock.notice(entry.header.kind, entry.header.subject, entry.header.clock, transaction.now)
            if any(entry.header.kind == FINGERPRINT for entry in change.added + change.erased):
                self.load_fingerprints()
            for listener in list(self.listeners):
                listener(change)
