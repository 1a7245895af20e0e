"""Flagging the sources that hold an entry from beyond a revoked device's cut."""

import sqlite3

from crdt.entry import Header
from crdt.erasure import REISSUES, SCRUB
from crdt.items import ITEM
from crdt.keys import DeviceId
from crdt.membership import marked
from crdt.replica import Replica
from crdt.roster import STATEMENTS
from crdt.store import Store
from index.bodies import opened
from index.sources import sources_where

MARK = "written by a revoked machine"


class Suspects:
    def __init__(self, db: sqlite3.Connection, store: Store) -> None:
        self.db, self.store = db, store
        self._cut = self._cut_devices(Replica(store))
        self._stale = False

    @staticmethod
    def _cut_devices(replica: Replica) -> set[DeviceId]:
        return {device for roster in replica.rosters.values() for device in roster.cuts}

    def notice(self, header: Header) -> None:
        """Any entry about an item or a session can make its source anew, without the flag."""
        self._stale |= bool(self._cut and header.generation & REISSUES)
        self._stale |= header.kind in STATEMENTS or header.author in self._cut or self._flagged(header.subject)

    def _flagged(self, subject: bytes) -> bool:
        return bool(self._cut and sources_where(self.db, "subject = ? AND suspect", subject))

    def flag(self) -> None:
        if not self._stale:
            return
        replica = Replica(self.store)
        self._stale, self._cut = False, self._cut_devices(replica)
        hashes = marked(replica)
        self.db.execute("UPDATE sources SET suspect = 0 WHERE suspect")
        for subject in {held.entry.header.subject for held in map(self.store.holding, hashes) if held}:
            # An item's update lives on in a reissue, though it is erased itself.
            headers = (held.entry.header for held in self.store.holdings_of(subject) if held.entry.hash in hashes)
            written = {(header.space, header.author) for header in headers if header.kind.startswith(ITEM)}
            for record in self.store.records_of(subject):
                entry = record.entry
                copied = entry.header.replaces[:1] if entry.header.kind == SCRUB else ()
                if not hashes.isdisjoint([entry.hash, *copied]) and (found := opened(self.store, record)):
                    written.add((entry.header.space, found.entry.header.author))
            for source in sources_where(self.db, "subject = ?", subject):
                if any((source.space, author) in written for author in source.authors):
                    self.db.execute("UPDATE sources SET suspect = 1 WHERE id = ?", (source.id,))
