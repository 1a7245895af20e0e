"""Flagging the sources that hold something which a device wrote after it was revoked."""

import sqlite3
from collections.abc import Set

from crdt.entry import Header, SpaceId
from crdt.erasure import REISSUES, SCRUB
from crdt.items import ITEM
from crdt.keys import DeviceId
from crdt.membership import written_after_revocation
from crdt.replica import Replica
from crdt.roster import STATEMENTS
from crdt.sessions import CHUNK
from crdt.store import Store
from index.core.bodies import opened
from index.core.sources import sources_where


def _revoked_devices(replica: Replica) -> set[DeviceId]:
    return {device for roster in replica.rosters.values() for device in roster.cuts}


class RevocationFlags:
    """Keeps the column `sources.after_revocation` right. That is slow, so it is done only when a flag may change."""

    def __init__(self, db: sqlite3.Connection, store: Store) -> None:
        self._db = db
        self._store = store
        self._revoked = _revoked_devices(Replica(store))
        self._stale = False

    def notice(self, header: Header) -> None:
        """Note an entry that is about to be applied, or that was erased."""
        self._stale = self._stale or self._may_change_flags(header)

    def _may_change_flags(self, header: Header) -> bool:
        if header.kind in STATEMENTS:
            return True
        if not self._revoked:
            return False
        if header.author in self._revoked or header.generation & REISSUES:
            return True
        # Any entry about an item or a session can replace its source with a new row, which lacks the flag.
        return bool(sources_where(self._db, "subject = ? AND after_revocation", header.subject))

    def update(self) -> None:
        """Set all the flags anew, if an entry since the last update may have changed any."""
        if not self._stale:
            return
        self._stale = False
        replica = Replica(self._store)
        self._revoked = _revoked_devices(replica)
        late = written_after_revocation(replica)
        self._db.execute("UPDATE sources SET after_revocation = 0 WHERE after_revocation")
        subjects = {row.entry.header.subject for row in map(self._store.entry_row, late) if row}
        for subject in subjects:
            writers = self._writers(subject, late)
            for source in sources_where(self._db, "subject = ?", subject):
                spaces = {space for space, _ in writers} if source.kind == CHUNK else {source.space}
                if any((space, author) in writers for space in spaces for author in source.authors):
                    self._db.execute("UPDATE sources SET after_revocation = 1 WHERE id = ?", (source.id,))

    def _writers(self, subject: bytes, hashes: Set[bytes]) -> set[tuple[SpaceId, DeviceId]]:
        """Return the space and author of each of these entries whose content is still part of a subject."""
        writers = set()
        for row in self._store.entry_rows_of(subject):
            header = row.entry.header
            # An update to an item counts even once it is erased, since a reissue of the item keeps its content.
            if row.entry.hash in hashes and header.kind.startswith(ITEM):
                writers.add((header.space, header.author))
        for record in self._store.records_of(subject):
            header = record.entry.header
            original = header.replaces[:1] if header.kind == SCRUB else ()
            if not hashes.isdisjoint([record.entry.hash, *original]) and (unwrapped := opened(self._store, record)):
                writers.add((header.space, unwrapped.entry.header.author))
        return writers
