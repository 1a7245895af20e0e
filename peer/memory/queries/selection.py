"""Reading all that is in a scope, an entry at a time, for `peer export` and `peer view`."""

from collections.abc import Iterator
from contextlib import suppress

from crdt.entry import PERSONAL, Entry
from crdt.erasure import PERMANENT, SCRUB
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.items import ITEM, Copy, copies_in
from crdt.quarantine import count_without_attached
from crdt.scrubs import can_hold_secrets, unwrap
from crdt.sessions import CHUNK, Chunk, standing
from crdt.store import placeholders
from index.core.bodies import record_at, records_of
from index.core.copies import item_source
from index.core.scope import EVERYTHING, Scope
from index.core.sources import Source
from peer.memory.placement.requests import SHARE
from peer.memory.placement.rules import RULES
from peer.memory.view import View


class Selection:
    """The visible memory in a scope, as it is stored: the caller has to clean it.

    Make it inside `Memory.read`. After that it reads only the log, so any thread may use it, and it outlasts a rebuild
    of the index.
    """

    def __init__(self, view: View, scope: Scope) -> None:
        self._view = view
        self.machines = view.machines
        self.withheld = view.withheld(scope)
        view.after_revocation.hashes()  # fills its cache now, since it reads through this thread's connection

        sources = view.sources(scope)
        item_ids = {source_id for (source_id,) in view.db.execute("SELECT source FROM items")}
        items = (source for source in sources if source.id in item_ids and source.subject != RULES)
        self.items = sorted(items, key=lambda source: (source.started, source.subject))
        self.sessions = [source for source in sources if source.kind == CHUNK]  # the latest first

        copies = view.copies(scope)
        self._session_copies: dict[bytes, list[Source]] = {}
        for source in sorted(copies, key=lambda source: (source.started, source.id)):
            if source.kind == CHUNK:
                self._session_copies.setdefault(source.subject, []).append(source)
        self._arrivals: dict[int, list[int]] = {}  # of each source's chunks
        for source_id, arrival in view.db.execute("SELECT source, arrival FROM chunks ORDER BY position, arrival"):
            self._arrivals.setdefault(source_id, []).append(arrival)
        self._subjects: set[bytes] | None = None  # None stands for all of them
        if scope != EVERYTHING:
            self._subjects = {subject for source in copies for subject in (source.subject, attached(source.subject))}

    def chunks(self, session: bytes) -> Iterator[tuple[Source, Entry, Chunk]]:
        """Yield the chunks of every visible copy of a session, since each copy may have events that the others lack."""
        for source in self._session_copies[session]:
            for arrival in self._arrivals.get(source.id, ()):
                if record := record_at(self._view.store, arrival):
                    yield source, record.entry, record.entry.read(Chunk)

    def updates(self, item: Source) -> list[Entry]:
        """Return the updates of one of `items`. There are none if it has since been erased, or become invisible."""
        copies = copies_in(entry for _, entry in records_of(self._view.store, item.subject))
        updates = copies.get(item.space, Copy())
        return updates if self._view.allows_entries(updates) else []

    def other_entries(self) -> Iterator[Entry]:
        """Yield what is neither a session nor an item, such as broadcasts and the bytes of assets."""
        left_out = CHUNK, *PERMANENT
        query = f"""SELECT arrival FROM entries JOIN payloads ON entry = id
                    WHERE kind NOT IN ({placeholders(left_out)}) AND kind NOT LIKE '{ITEM}%' ORDER BY clock"""
        for (arrival,) in self._view.store.db.execute(query, left_out).fetchall():
            record = record_at(self._view.store, arrival)
            if record and self._is_other_entry(record.entry):
                yield record.entry

    def _is_other_entry(self, unwrapped: Entry) -> bool:
        kind = unwrapped.header.kind
        is_other = kind not in (CHUNK, SCRUB, SHARE) and not kind.startswith(ITEM)
        return is_other and can_hold_secrets(kind) and self._includes(unwrapped)

    def quarantined_count(self) -> int:
        """Count the sessions, notes and the like that another device erased in bulk, and that can still be rescued."""
        return count_without_attached(self._view.store.quarantined_subjects())

    def quarantined_chunks(self) -> Iterator[tuple[Entry, Chunk]]:
        """Yield the visible chunks of those sessions."""
        own_devices = self.machines.rosters[PERSONAL].ever_admins
        for subject in self._view.store.quarantined_subjects():
            chunks = []
            entries: dict[int, Entry] = {}  # by the identity of the chunk
            for stored in self._view.store.quarantined_of(subject):
                entry = unwrap(stored, own_devices)
                if entry.header.kind == CHUNK and self._includes(entry):
                    with suppress(Malformed):
                        chunk = entry.read(Chunk)
                        chunks.append((entry.header.author, chunk))
                        entries[id(chunk)] = entry
            for chunk in standing(chunks):
                yield entries[id(chunk)], chunk

    def quarantined_items(self) -> Iterator[tuple[Source, list[Entry]]]:
        """Yield the fullest visible copy of each item among them, with its updates."""
        store = self._view.store
        for subject in store.quarantined_subjects():
            copies = filter(self._view.allows_entries, copies_in(store.quarantined_of(subject)).values())
            if updates := max(copies, key=len, default=None):
                updates.sort(key=lambda update: (update.header.clock, update.hash))
                after_revocation = any(map(self.is_after_revocation, updates))
                yield item_source(updates)._replace(after_revocation=after_revocation), updates

    def quarantined_entries(self) -> Iterator[Entry]:
        """Yield the visible entries among them that are neither sessions nor items."""
        own_devices = self.machines.rosters[PERSONAL].ever_admins
        for subject in self._view.store.quarantined_subjects():
            entries = (unwrap(entry, own_devices) for entry in self._view.store.quarantined_of(subject))
            yield from filter(self._is_other_entry, entries)

    def is_after_revocation(self, entry: Entry) -> bool:
        return entry in self._view.after_revocation

    def _includes(self, entry: Entry) -> bool:
        in_scope = self._subjects is None or entry.header.subject in self._subjects
        return in_scope and self._view.allows_entries([entry])
