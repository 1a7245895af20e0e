"""The log's only writer. A call returns once what it wrote is on disk."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from pathlib import Path
from typing import Self

import aiosqlite
from msgspec import structs

from crdt.audit import Audit, is_body_of
from crdt.body import compress, decompress, pack
from crdt.entry import LOCAL, PERSONAL, Draft, Entry, Head, Signed, SpaceId, check_payload, next_clock, sign, verify
from crdt.erasure import SENT_WITH_HEADER
from crdt.errors import Malformed, PeerError
from crdt.items import ITEM
from crdt.keys import DeviceKey
from crdt.replica import Replica
from crdt.roster import KIND_OF, Admission, Card, Statement
from crdt.schema import MIGRATIONS
from crdt.secrets import FINGERPRINT, FINGERPRINTS, found_in, masked
from crdt.store import DEVICE, ROSTER_SUBJECT, Store
from crdt.transaction import Change, Local, Transaction

PRAGMAS = """
    PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 1048576;
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
"""


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def statement_draft(statement: Statement, space: SpaceId = PERSONAL) -> Draft:
    return Draft(KIND_OF[type(statement)], ROSTER_SUBJECT, pack(statement), space, generation=0)


def card_of(key: DeviceKey, name: str) -> Card:
    from crdt.certificate import certificate_of  # slow to import, and rarely needed

    return Card(name, certificate_of(key), key.sealing_key)


async def migrate(db: aiosqlite.Connection) -> None:
    ((version,),) = await db.execute_fetchall("PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise PeerError("This data folder was written by a newer Peer.", hint="Run `peer update`.")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        await db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")


class Log(Replica):
    def __init__(self, db: aiosqlite.Connection, store: Store, now: Callable[[], int] = wall_ms) -> None:
        super().__init__(store)
        self.db, self.now = db, now
        self.listeners: list[Callable[[Change], None]] = []  # called after each commit that changed something
        self._clock = int(store.db.execute("SELECT max(clock) FROM entries").fetchone()[0] or 0)
        self._lock = asyncio.Lock()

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
        if not self.store.device():
            await self.take_key(self.key, [statement_draft(card_of(self.key, name))])
        return self

    async def close(self) -> None:
        async with self._lock:
            self.store.close()
            await self.db.close()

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
        """Store what came from outside: whole entries, and bodies for known hashes. A bad one never stops the rest."""
        verified, refused = [], []
        arrivals: list[Signed | tuple[bytes, bytes]] = [*entries, *payloads]
        for arrived in arrivals:
            try:
                entry = self._completed(*arrived) if isinstance(arrived, tuple) else verify(arrived)
                if entry.header.space == LOCAL or (spaces is not None and entry.header.space not in spaces):
                    raise Malformed("An entry came from a machine outside its space.")
                verified.append(entry)
            except Malformed as error:
                refused.append(str(error))
        async with self._lock:
            unknown = [entry for entry in verified if not self.store.holding(entry.hash)]
            if copies := {entry.hash: entry for entry in verified if entry.hash in self.store.damaged}:
                mending = Transaction(self, self.now())
                mending.mend((self.store.row_of(hash_), entry) for hash_, entry in copies.items())
                await self._mend(mending, list(copies.values()))
            if any(entry.header.author == self.me and not self.store.row_of(entry.hash) for entry in unknown):
                await self._succeed()
            change = await self._commit(verified)
        change.refused += refused
        return change

    async def append_planned(self, plan: Callable[[], Sequence[Draft]]) -> list[Entry]:
        """Append drafts that depend on the log's present state, with no other write in between."""
        async with self._lock:
            entries = self._sign(self.key, plan())
            await self._commit(entries, own=True)
            return entries

    async def take_key(self, heir: DeviceKey, first: Sequence[Draft], spaces: Collection[SpaceId] = ()) -> None:
        """Become another device, which starts with the drafts and succeeds this one in the spaces."""
        async with self._lock:
            await self._switch(heir, first, spaces)

    async def succeed(self) -> None:
        """Go on under a new key, because a copy of this machine that holds the present one is being revoked."""
        async with self._lock:
            await self._succeed()

    async def amend(self, owed: Iterable[bytes] = (), released: Iterable[bytes] = ()) -> None:
        """Drop bodies so that they are fetched again, and drop others from quarantine."""
        async with self._lock:
            transaction = Transaction(self, self.now())
            transaction.owe(owed)
            transaction.release(released)
            await self._finish(transaction)

    async def repair(self, audit: Audit) -> None:
        """Put right what follows from sound entries, and have links ask for the rest."""
        async with self._lock:
            mending = Transaction(self, self.now())
            bodiless = (self.store.holding(hash_) for hash_ in audit.spoiled if not self.store.whole(hash_))
            mending.mend([*audit.misfiled.items(), *((one.id, one.entry) for one in bodiless if one)])
            # A head that has been built on since the audit is one no longer.
            lost = [(space, head) for space, head in audit.lost_heads if not self.store.is_passed(space, head)]
            mending.move_heads(lost, audit.false_heads)
            self.store.damaged = set()
            await self._mend(mending, list(audit.misfiled.values()))
            self.store.damaged |= audit.headers | {hash_ for hash_ in audit.spoiled if self.store.whole(hash_)}

    async def purge(self) -> bool:
        """Rewrite the files so that no erased byte stays in them. Return False when a reader kept the WAL alive."""
        async with self._lock:
            try:
                await self.db.execute("DELETE FROM quarantine WHERE until <= ?", (self.now(),))
                await self.db.commit()
                await self.db.execute("VACUUM")  # secure_delete misses the copies left when pages are rebalanced
                ((busy, _, _),) = await self.db.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error as error:
                await self.db.rollback()
                raise PeerError(f"The log could not be rewritten: {error}.", hint="Free some disk space.") from error
            return not busy

    def _completed(self, hash_: bytes, payload: bytes) -> Entry:
        if not (holding := self.store.holding(hash_)):
            raise Malformed("A body came without its header.")
        header, signed = holding.entry.header, holding.entry.signed
        check_payload(header, payload)
        return Entry(hash_, header, Signed(signed.header, signed.signature, payload))

    async def _mend(self, mending: Transaction, entries: Sequence[Entry]) -> None:
        """Store mended rows, and owe the bodies that are spoiled if the entries bring sound ones."""
        await self._finish(mending)
        store, catching_up = self.store, Transaction(self, self.now())
        held = [(entry, store.whole(entry.hash)) for entry in entries]
        spoiled = [entry for entry, whole in held if whole and not is_body_of(entry, whole.signed.payload)]
        catching_up.owe(entry.hash for entry in spoiled if entry.signed.payload)
        # A spoiled body may be the last copy, and mostly readable, so it stays until there is a better one.
        store.damaged -= {entry.hash for entry in entries} - {e.hash for e in spoiled if not e.signed.payload}
        pasts = (entry.header.previous for entry in entries if (one := store.holding(entry.hash)) and one.linked)
        store.damaged.update(hash_ for hash_ in pasts if hash_ and not store.row_of(hash_))
        await self._finish(catching_up)
        store.drop_caches()
        self.reload()
        # While they were unreadable, the rows could neither erase nor be erased.
        catching_up = Transaction(self, self.now())
        catching_up.sweep(self.erasers.by_subject)
        catching_up.change.added += entries
        catching_up.change.rosters.update(self.rosters)
        await self._finish(catching_up)

    async def _succeed(self) -> None:
        """Take a new key, because a clone or this machine's lost past has written with the present one."""
        heir = DeviceKey()
        first = [statement_draft(card_of(heir, self.name)), statement_draft(Admission(self.me))]
        await self._switch(heir, first, sorted({PERSONAL, *self.shared_with(self.me)}))

    async def _switch(self, heir: DeviceKey, first: Sequence[Draft], spaces: Collection[SpaceId]) -> None:
        handover = [statement_draft(Admission(heir.device, successor=True), space) for space in spaces]
        cards = [statement_draft(card_of(heir, self.name), space) for space in spaces if space != PERSONAL]
        entries = self._sign(self.key, handover) + self._sign(heir, [*first, *cards])
        await self._commit(entries, {(DEVICE, "seed"): heir.seed, (DEVICE, "id"): heir.device}, own=True, heir=heir)

    def _sign(self, key: DeviceKey, drafts: Iterable[Draft]) -> list[Entry]:
        entries = []
        tips: dict[SpaceId, Head] = {}
        for draft in drafts:
            generation = self.generation(draft.subject) if draft.generation is None else draft.generation
            if generation is not None:
                self._clock = next_clock(self._clock, self.now())
                after = tips.get(draft.space) or max(self.heads_of(draft.space, key.device), default=None)
                entry = sign(key, self._without_secrets(draft), generation, after, self._clock)
                tips[draft.space] = Head(key.device, entry.header.sequence, entry.hash)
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
        self, entries: list[Entry], local: Local | None = None, *, own: bool = False, heir: DeviceKey | None = None
    ) -> Change:
        transaction = Transaction(self, self.now(), heir)
        transaction.change.own = own
        try:
            transaction.add(entries)
            transaction.keep(local or {})
            if heir:
                transaction.reconsider()
            if own and transaction.change.refused:
                raise PeerError("This machine is not a member of that space.", hint="See `peer space`.")
        except BaseException:
            self.reload()
            raise
        return await self._finish(transaction)

    async def _finish(self, transaction: Transaction) -> Change:
        """Once started, a write is seen through, so that memory and disk never disagree."""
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
            raise PeerError(f"Nothing was written: {error}.", hint="Free some disk space, then try again.") from error
        transaction.publish()
        if change := transaction.change:
            self._clock = max([self._clock, *(entry.header.clock for entry in change.added)])
            if any(entry.header.subject == FINGERPRINTS for entry in change.added + change.erased):
                self.load_fingerprints()
            for listener in list(self.listeners):
                listener(change)
