"""Working out which rows a batch of entries adds, changes and erases. `crdt.log` runs the resulting SQL."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from crdt.clock import DAY_MS
from crdt.entry import Entry, Head, Header, SpaceId
from crdt.erasure import ERASERS, TOMBSTONE
from crdt.keys import DeviceKey
from crdt.quarantine import QUARANTINE_MS, counts_towards_bulk, erased_in_bulk, is_repeated
from crdt.replica import Replica
from crdt.roster import KIND_OF, STATEMENTS, Founding, Statement, read_statement, roster_of, space_id
from crdt.schema import ERASED, HELD, MISSING
from crdt.store import EntryRow

Local = Mapping[tuple[str, str], object]  # by topic and key; None deletes

_ID = "(SELECT id FROM entries WHERE hash = ?1)"
INSERT = """INSERT INTO entries (hash, space, author, sequence, clock, kind, subject, header, signature, linked, state)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
LINK = "UPDATE entries SET linked = 1 WHERE hash = ?"
ADD_HEAD = "INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?)"
DROP_HEAD = "DELETE FROM heads WHERE hash = ?"
ADD_PAYLOAD = f"INSERT INTO payloads (entry, payload) VALUES ({_ID}, ?2)"
QUARANTINE = f"INSERT OR REPLACE INTO quarantine SELECT entry, payload, ?2 FROM payloads WHERE entry = {_ID}"
DROP_QUARANTINED = f"DELETE FROM quarantine WHERE entry = {_ID}"
RECORD_ERASURE = f"INSERT INTO erasures (entry, ordered_elsewhere) VALUES ({_ID}, ?2)"
DROP_PAYLOAD = f"DELETE FROM payloads WHERE entry = {_ID}"
SET_STATE = "UPDATE entries SET state = ?2 WHERE hash = ?1"
PUT_LOCAL = "INSERT OR REPLACE INTO local VALUES (?, ?, ?)"
DROP_LOCAL = "DELETE FROM local WHERE topic = ? AND key = ?"
REWRITE_ROW = """UPDATE entries SET hash = ?, space = ?, author = ?, sequence = ?, clock = ?, kind = ?, subject = ?,
          header = ?, signature = ? WHERE id = ?"""
RECOMPUTE_STATE = f"""UPDATE entries SET state = CASE WHEN id IN (SELECT entry FROM payloads) THEN {HELD}
              WHEN state = {ERASED} THEN {ERASED} ELSE {MISSING} END WHERE id = ?"""
DROP_ORPHAN_PAYLOADS = "DELETE FROM payloads WHERE entry NOT IN (SELECT id FROM entries)"
# The order in which a transaction's statements run.
ORDER = (
    DROP_ORPHAN_PAYLOADS,
    REWRITE_ROW,
    RECOMPUTE_STATE,
    INSERT,
    LINK,
    ADD_HEAD,
    DROP_HEAD,
    ADD_PAYLOAD,
    QUARANTINE,
    DROP_QUARANTINED,
    RECORD_ERASURE,
    DROP_PAYLOAD,
    SET_STATE,
    PUT_LOCAL,
    DROP_LOCAL,
)


@dataclass
class Change:
    """What a commit did."""

    own: bool = False  # written here, rather than received
    added: list[Entry] = field(default_factory=list)  # new headers, newly linked ones and new bodies
    erased: list[Entry] = field(default_factory=list)
    rosters: set[SpaceId] = field(default_factory=set)  # the spaces whose roster changed
    refused: list[str] = field(default_factory=list)  # one reason for each entry that was refused

    def __bool__(self) -> bool:
        return bool(self.added or self.erased)


class Transaction:
    """Decides what verified entries do to a replica, and yields the statements that store it."""

    def __init__(self, replica: Replica, now: int, new_key: DeviceKey | None = None) -> None:
        self.replica = replica
        self.store = replica.store
        self.now = now
        self.change = Change()
        self.key = new_key or replica.key  # the replica keeps its own until the new one is on disk
        self.rosters = self.store.rosters(new_key.device) if new_key else dict(replica.rosters)
        self.rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)  # the parameters for each SQL statement
        self._statements: dict[SpaceId, dict[bytes, tuple[Entry, Statement]]] = {}
        self._linked: dict[bytes, Header] = {}  # the entries that this transaction links to their chains
        self._new_erasers: dict[bytes, Entry] = {}  # with their payloads, which the store cannot give yet

    def add(self, entries: Iterable[Entry]) -> None:
        """Store verified entries, in whatever order they came, and erase what their tombstones and scrubs cover."""
        unique: dict[bytes, Entry] = {}
        for entry in entries:
            if entry.signed.payload is not None or entry.hash not in unique:
                unique[entry.hash] = entry
        batch = self._by_admitted_authors(sorted(unique.values(), key=lambda entry: entry.header.sequence))
        storable = []
        for entry in batch:
            row = self.store.entry_row(entry.hash)
            if self._link(entry, row):
                storable.append((entry, row))
        # Erasers come first, so that a body which arrives together with its tombstone is never stored.
        subjects_with_erasers = set()
        for entry, row in storable:
            if entry.header.kind in ERASERS:
                if row is None:
                    self._new_erasers[entry.hash] = entry
                self.replica.erasers.add(entry)
                subjects_with_erasers.add(entry.header.subject)
        for entry, row in storable:
            self._put(entry, row)
        # A new admin or successor can make any earlier tombstone count.
        self.apply_erasers(self.replica.erasers.by_subject if self.change.rosters else subjects_with_erasers)

    def set_local(self, local: Local) -> None:
        for (topic, key), value in local.items():
            if value is None:
                self.rows[DROP_LOCAL].append((topic, key))
            else:
                self.rows[PUT_LOCAL].append((topic, key, msgspec.msgpack.encode(value)))

    def mark_missing(self, hashes: Iterable[bytes]) -> None:
        """Delete these entries' bodies and mark them as missing, so that they are fetched again."""
        for hash_ in hashes:
            if (row := self.store.entry_row(hash_)) and row.state != ERASED:
                self.rows[RECORD_ERASURE].append((hash_, None))  # so that the index drops what it derived from the body
                self.rows[DROP_PAYLOAD].append((hash_,))
                self.rows[SET_STATE].append((hash_, MISSING))
                self.change.erased.append(row.entry)

    def undo_invalid_erasures(self) -> None:
        """Undo each erasure whose signer no longer has the right to it.

        The body comes back from quarantine if it is there, and is marked as missing otherwise.
        """
        quarantined = {entry.hash: entry for entry in self.store.quarantined()}
        for entry in self.store.erased():
            roster = self.rosters.get(entry.header.space)
            if not roster or self.replica.erasers.eraser_of(entry, roster):
                continue
            if restored := quarantined.get(entry.hash):
                self.rows[SET_STATE].append((entry.hash, HELD))
                self.rows[ADD_PAYLOAD].append((entry.hash, restored.signed.payload))
                self.rows[DROP_QUARANTINED].append((entry.hash,))
                self.change.added.append(restored)
            else:
                self.rows[SET_STATE].append((entry.hash, MISSING))

    def rewrite_rows(self, rows: Iterable[tuple[int, Entry]]) -> None:
        """Write verified entries over the damaged rows of these ids. Id 0 means that the entry is absent: insert it."""
        self.rows[DROP_ORPHAN_PAYLOADS] = [()]
        for row_id, entry in rows:
            if row_id:
                self.rows[REWRITE_ROW].append((*columns(entry), row_id))
                self.rows[RECOMPUTE_STATE].append((row_id,))
                if entry.header.kind not in STATEMENTS:  # only a roster entry may be unlinked
                    self.rows[LINK].append((entry.hash,))
            else:
                self.rows[INSERT].append((*columns(entry), True, MISSING))

    def move_heads(self, added: Collection[tuple[SpaceId, Head]], dropped: Iterable[tuple[SpaceId, Head]]) -> None:
        self.rows[ADD_HEAD] += [(head.hash, space, head.author, head.sequence) for space, head in added]
        gone = {head.hash for _, head in dropped} - {head.hash for _, head in added}
        self.rows[DROP_HEAD] += [(hash_,) for hash_ in gone]

    def drop_from_quarantine(self, hashes: Iterable[bytes]) -> None:
        self.rows[DROP_QUARANTINED] += [(hash_,) for hash_ in hashes]

    def statements(self) -> Iterator[tuple[str, list[tuple[object, ...]]]]:
        """Yield each SQL statement that is needed, in running order, with its rows of parameters."""
        return ((statement, self.rows[statement]) for statement in ORDER if self.rows.get(statement))

    def update_replica(self) -> None:
        """Bring the replica's memory up to date, once the statements are on disk."""
        self.replica.key = self.key
        self.replica.rosters = self.rosters
        for hash_, header in self._linked.items():
            heads = self.replica.heads.setdefault(header.space, set())
            heads.discard(Head(header.author, header.sequence - 1, header.previous or b""))
            heads.add(Head(header.author, header.sequence, hash_))

    def _by_admitted_authors(self, entries: list[Entry]) -> list[Entry]:
        """Return the entries of admitted authors, counting those whom the batch itself admits."""

        def is_admitted(entry: Entry) -> bool:
            roster = self.rosters.get(entry.header.space)
            return roster is not None and entry.header.author in roster.authors

        waiting = [entry for entry in entries if entry.header.kind in STATEMENTS and entry.signed.payload]
        while ready := [entry for entry in waiting if is_admitted(entry) or _is_founding(entry)]:
            waiting = [entry for entry in waiting if not (is_admitted(entry) or _is_founding(entry))]
            changed_spaces = set()
            for entry in ready:
                if self._add_statement(entry):
                    changed_spaces.add(entry.header.space)
            for space in changed_spaces:
                self.rosters[space] = roster_of(space, self.key.device, self._statements[space].values())
                self.change.rosters.add(space)
        self.change.refused += ["An entry's author was never admitted." for entry in entries if not is_admitted(entry)]
        return [entry for entry in entries if is_admitted(entry)]

    def _add_statement(self, entry: Entry) -> bool:
        """Add a roster entry to those of its space. Return False if it is known already or unreadable."""
        space = entry.header.space
        if space not in self._statements:
            self._statements[space] = self.store.statements_by_hash(space)
        if entry.hash in self._statements[space]:
            return False
        statement = read_statement(entry)
        if not statement:
            return False
        self._statements[space][entry.hash] = entry, statement
        return True

    def _link(self, entry: Entry, row: EntryRow | None) -> bool:
        """Link an entry to its chain if its predecessor is linked, and say whether the entry may be stored.

        Only a roster entry may be stored unlinked, because it may be needed to introduce a device.
        """
        header = entry.header
        if row and row.linked:
            return True
        if header.previous is None or self._follows(header, header.previous):
            self._linked[entry.hash] = header
            self.rows[ADD_HEAD].append((entry.hash, header.space, header.author, header.sequence))
            self.rows[DROP_HEAD].append((header.previous,))
            return True
        return header.kind in STATEMENTS and entry.signed.payload is not None

    def _follows(self, header: Header, previous: bytes) -> bool:
        """Say whether the entry `previous` is linked, and comes directly before this header in the same chain."""
        before = self._linked.get(previous)
        if before is None:
            row = self.store.entry_row(previous)
            if not row or not row.linked:
                return False
            before = row.entry.header
        return (before.space, before.author, before.sequence) == (header.space, header.author, header.sequence - 1)

    def _put(self, entry: Entry, row: EntryRow | None) -> None:
        """Insert an entry, or add to its stored row a body or a link that the row lacked."""
        payload = entry.signed.payload
        links = entry.hash in self._linked
        erased = self.replica.erasers.eraser_of(entry, self.rosters[entry.header.space]) is not None
        adds_body = payload is not None and not erased and (row is None or row.state == MISSING)
        if adds_body:
            self.rows[ADD_PAYLOAD].append((entry.hash, payload))
        if row is None:
            if erased:
                state = ERASED
            elif adds_body:
                state = HELD
            else:
                state = MISSING
            self.rows[INSERT].append((*columns(entry), links, state))
        else:
            if adds_body:
                self.rows[SET_STATE].append((entry.hash, HELD))
            if links:
                self.rows[LINK].append((entry.hash,))
        if row is None or adds_body or links:
            self.change.added.append(entry)

    def apply_erasers(self, subjects: Iterable[bytes]) -> None:
        """Erase these subjects' stored bodies wherever a tombstone or scrub covers them."""
        counted: list[tuple[Entry, int]] = []  # what counts towards the quarantine, each with its state until now
        for subject in subjects:
            quarantined = self._quarantined_of(subject)
            for _, _, state, entry in self.store.entry_rows_of(subject):
                erasers = self._erasers_that_act(entry, state, is_quarantined=entry.hash in quarantined)
                if not erasers:
                    continue
                self.rows[SET_STATE].append((entry.hash, ERASED))
                self.change.erased.append(entry)
                if state == MISSING:
                    continue
                self.rows[DROP_PAYLOAD].append((entry.hash,))
                if all(counts_towards_bulk(eraser, entry, self.replica.me, self.store) for eraser in erasers):
                    self.rows[RECORD_ERASURE].append((entry.hash, self.now))
                    counted.append((entry, state))
                else:
                    self.rows[RECORD_ERASURE].append((entry.hash, None))
                    self.rows[DROP_QUARANTINED].append((entry.hash,))
        if counted:
            self._quarantine_if_bulk(counted)

    def _quarantined_of(self, subject: bytes) -> set[bytes]:
        return {entry.hash for entry in self.store.quarantined_of(subject)} if self._new_erasers else set()

    def _erasers_that_act(self, entry: Entry, state: int, *, is_quarantined: bool) -> list[Entry]:
        """Return the erasers that take an entry's body away now, with their payloads.

        A body in quarantine goes when somebody forgets its subject anew.
        """
        roster = self.rosters.get(entry.header.space)
        if not roster or (state == ERASED and not is_quarantined):
            return []
        erasers = list(self.replica.erasers.erasers_of(entry, roster))
        if state == ERASED:
            new = (self._new_erasers[eraser.hash] for eraser in erasers if eraser.hash in self._new_erasers)
            return [eraser for eraser in new if eraser.header.kind == TOMBSTONE and not is_repeated(eraser)]
        return [self._new_erasers.get(eraser.hash) or self.store.whole(eraser.hash) or eraser for eraser in erasers]

    def _quarantine_if_bulk(self, erased: list[tuple[Entry, int]]) -> None:
        """Keep the bodies for a while if other devices erased much in a day: one of them may be stolen."""
        subjects = self.store.erased_from_elsewhere(since=self.now - DAY_MS)
        subjects.update(entry.header.subject for entry, _ in erased)
        bulk = erased_in_bulk(subjects, self.replica.erasers)
        for entry, state in erased:
            if entry.header.subject not in bulk:
                self.rows[DROP_QUARANTINED].append((entry.hash,))
            elif state == HELD:
                self.rows[QUARANTINE].append((entry.hash, self.now + QUARANTINE_MS))


def columns(entry: Entry) -> tuple[object, ...]:
    """Return the first columns of an entry's row, which are those that its signed bytes determine."""
    header = entry.header
    position = header.space, header.author, header.sequence, header.clock
    return entry.hash, *position, header.kind, header.subject, entry.signed.header, entry.signed.signature


def _is_founding(entry: Entry) -> bool:
    """Say whether an entry is its space's founding, which is accepted from an author that nobody admitted."""
    if entry.header.kind != KIND_OF[Founding]:
        return False
    statement = read_statement(entry)
    return isinstance(statement, Founding) and space_id(entry.header.author, statement.nonce) == entry.header.space
