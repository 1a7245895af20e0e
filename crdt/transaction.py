"""The rows that one batch of entries adds and erases."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from crdt.entry import Entry, Head, Header, SpaceId
from crdt.erasure import ERASERS, TOMBSTONE
from crdt.keys import DeviceKey
from crdt.replica import Replica
from crdt.roster import KIND_OF, STATEMENTS, Founding, Statement, read_statement, roster_of, space_id
from crdt.schema import ERASED, HELD, OWED
from crdt.sessions import CHUNK
from crdt.store import Holding

Local = Mapping[tuple[str, str], object]  # by topic and key; None deletes

DAY_MS = 86_400_000
BULK_SESSIONS = 50  # more than this in a day, by another device, is put in quarantine
QUARANTINE_MS = 7 * DAY_MS

_ID = "(SELECT id FROM entries WHERE hash = ?1)"
# In the order in which they run.
INSERT = """INSERT INTO entries (hash, space, author, sequence, clock, kind, subject, header, signature, linked, state)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
LINK = "UPDATE entries SET linked = 1 WHERE hash = ?"
ADD_HEAD = "INSERT OR REPLACE INTO heads VALUES (?, ?, ?, ?)"
DROP_HEAD = "DELETE FROM heads WHERE hash = ?"
FILL = f"INSERT INTO payloads (entry, payload) VALUES ({_ID}, ?2)"
QUARANTINE = f"INSERT OR REPLACE INTO quarantine SELECT entry, payload, ?2 FROM payloads WHERE entry = {_ID}"
RELEASE = f"DELETE FROM quarantine WHERE entry = {_ID}"
NOTE_ERASURE = f"INSERT INTO erasures (entry, ordered_elsewhere) VALUES ({_ID}, ?2)"
ERASE = f"DELETE FROM payloads WHERE entry = {_ID}"
SET_STATE = "UPDATE entries SET state = ?2 WHERE hash = ?1"
PUT_LOCAL = "INSERT OR REPLACE INTO local VALUES (?, ?, ?)"
DROP_LOCAL = "DELETE FROM local WHERE topic = ? AND key = ?"
MEND = """UPDATE entries SET hash = ?, space = ?, author = ?, sequence = ?, clock = ?, kind = ?, subject = ?,
          header = ?, signature = ? WHERE id = ?"""
RESTATE = f"""UPDATE entries SET state = CASE WHEN id IN (SELECT entry FROM payloads) THEN {HELD}
              WHEN state = {ERASED} THEN {ERASED} ELSE {OWED} END WHERE id = ?"""
DROP_STRAY = "DELETE FROM payloads WHERE entry NOT IN (SELECT id FROM entries)"
ORDER: tuple[str, ...] = DROP_STRAY, MEND, RESTATE, INSERT, LINK, ADD_HEAD, DROP_HEAD, FILL, QUARANTINE, RELEASE
ORDER += NOTE_ERASURE, ERASE, SET_STATE, PUT_LOCAL, DROP_LOCAL


@dataclass
class Change:
    """What a commit did."""

    own: bool = False  # written here, rather than received
    added: list[Entry] = field(default_factory=list)  # new headers, newly linked ones and new bodies
    erased: list[Entry] = field(default_factory=list)
    rosters: set[SpaceId] = field(default_factory=set)
    refused: list[str] = field(default_factory=list)  # one reason for each entry that was set aside

    def __bool__(self) -> bool:
        return bool(self.added or self.erased)


class Transaction:
    """Decides what verified entries do to a replica, and yields the statements that store it."""

    def __init__(self, replica: Replica, now: int, heir: DeviceKey | None = None) -> None:
        self.replica, self.store, self.now = replica, replica.store, now
        self.change = Change()
        self.key = heir or replica.key  # the replica keeps its own until the new one is on disk
        self.rosters = self.store.rosters(heir.device) if heir else dict(replica.rosters)
        self.rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._statements: dict[SpaceId, dict[bytes, tuple[Entry, Statement]]] = {}
        self._linked: dict[bytes, Header] = {}

    def add(self, entries: Iterable[Entry]) -> None:
        unique: dict[bytes, Entry] = {}
        for entry in entries:
            if entry.signed.payload is not None or entry.hash not in unique:
                unique[entry.hash] = entry
        batch = self._by_admitted_authors(sorted(unique.values(), key=lambda entry: entry.header.sequence))
        holdings = [self.store.holding(entry.hash) for entry in batch]
        kept = [(entry, holding) for entry, holding in zip(batch, holdings, strict=True) if self._place(entry, holding)]
        threatened = set()
        for entry, _ in kept:
            if entry.header.kind in ERASERS:
                self.replica.erasers.add(entry)
                threatened.add(entry.header.subject)
        for entry, holding in kept:
            self._put(entry, holding)
        # A new admin or successor makes earlier tombstones count.
        self.sweep(self.replica.erasers.by_subject if self.change.rosters else threatened)

    def keep(self, local: Local) -> None:
        for (topic, key), value in local.items():
            if value is None:
                self.rows[DROP_LOCAL].append((topic, key))
            else:
                self.rows[PUT_LOCAL].append((topic, key, msgspec.msgpack.encode(value)))

    def owe(self, hashes: Iterable[bytes]) -> None:
        """Count bodies as missing, so that they are fetched again."""
        for hash_ in hashes:
            if (holding := self.store.holding(hash_)) and holding.state != ERASED:
                self.rows[NOTE_ERASURE].append((hash_, None))  # so that the index drops what it made of it
                self.rows[ERASE].append((hash_,))
                self.rows[SET_STATE].append((hash_, OWED))
                self.change.erased.append(holding.entry)

    def reconsider(self) -> None:
        """Bring back, or owe again, whatever was erased by an authority that no longer counts."""
        kept = {entry.hash: entry for entry in self.store.quarantined()}
        for entry in self.store.erased():
            roster = self.rosters.get(entry.header.space)
            if roster and not self.replica.erasers.eraser_of(entry, roster):
                self.rows[SET_STATE].append((entry.hash, HELD if entry.hash in kept else OWED))
                if rescued := kept.get(entry.hash):
                    self.rows[FILL].append((entry.hash, rescued.signed.payload))
                    self.rows[RELEASE].append((entry.hash,))
                    self.change.added.append(rescued)

    def mend(self, rows: Iterable[tuple[int, Entry]]) -> None:
        """Write verified entries over the damaged rows with these ids. Under 0, one goes back into a chain's gap."""
        self.rows[DROP_STRAY] = [()]
        for id_, entry in rows:
            if id_:
                self.rows[MEND].append((*columns(entry), id_))
                self.rows[RESTATE].append((id_,))
                self.rows[LINK] += [(entry.hash,)] * (entry.header.kind not in STATEMENTS)
            else:
                self.rows[INSERT].append((*columns(entry), True, OWED))

    def move_heads(self, added: Collection[tuple[SpaceId, Head]], dropped: Iterable[tuple[SpaceId, Head]]) -> None:
        self.rows[ADD_HEAD] += [(head.hash, space, head.author, head.sequence) for space, head in added]
        gone = {head.hash for _, head in dropped} - {head.hash for _, head in added}
        self.rows[DROP_HEAD] += [(hash_,) for hash_ in gone]

    def release(self, hashes: Iterable[bytes]) -> None:
        self.rows[RELEASE] += [(hash_,) for hash_ in hashes]

    def statements(self) -> Iterator[tuple[str, list[tuple[object, ...]]]]:
        return ((statement, self.rows[statement]) for statement in ORDER if self.rows.get(statement))

    def publish(self) -> None:
        """Bring the replica's memory up to date, once the statements are on disk."""
        self.replica.key, self.replica.rosters = self.key, self.rosters
        for hash_, header in self._linked.items():
            heads = self.replica.heads.setdefault(header.space, set())
            heads.discard(Head(header.author, header.sequence - 1, header.previous or b""))
            heads.add(Head(header.author, header.sequence, hash_))

    def _by_admitted_authors(self, entries: list[Entry]) -> list[Entry]:
        """Return the entries of known authors, counting those whom the batch itself admits."""

        def known(entry: Entry) -> bool:
            roster = self.rosters.get(entry.header.space)
            return roster is not None and entry.header.author in roster.authors

        waiting = [entry for entry in entries if entry.header.kind in STATEMENTS and entry.signed.payload]
        while ready := [entry for entry in waiting if known(entry) or _founds(entry)]:
            waiting = [entry for entry in waiting if not (known(entry) or _founds(entry))]
            for space in {entry.header.space for entry in ready if self._learn(entry)}:
                self.rosters[space] = roster_of(space, self.key.device, self._statements[space].values())
                self.change.rosters.add(space)
        self.change.refused += ["An entry's author was never admitted." for entry in entries if not known(entry)]
        return [entry for entry in entries if known(entry)]

    def _learn(self, entry: Entry) -> bool:
        space = entry.header.space
        if space not in self._statements:
            self._statements[space] = {pair[0].hash: pair for pair in self.store.statements(space)}
        if entry.hash in self._statements[space] or not (statement := read_statement(entry)):
            return False
        self._statements[space][entry.hash] = entry, statement
        return True

    def _place(self, entry: Entry, holding: Holding | None) -> bool:
        """Link an entry to its chain. Only a roster entry may stand without its past, to introduce a device."""
        header = entry.header
        if holding and holding.linked:
            return True
        if header.previous is None or self._follows(header, header.previous):
            self._linked[entry.hash] = header
            self.rows[ADD_HEAD].append((entry.hash, header.space, header.author, header.sequence))
            self.rows[DROP_HEAD].append((header.previous,))
            return True
        return header.kind in STATEMENTS and entry.signed.payload is not None

    def _follows(self, header: Header, previous: bytes) -> bool:
        before = self._linked.get(previous)
        if before is None and (holding := self.store.holding(previous)) and holding.linked:
            before = holding.entry.header
        position = header.space, header.author, header.sequence - 1
        return before is not None and (before.space, before.author, before.sequence) == position

    def _put(self, entry: Entry, holding: Holding | None) -> None:
        header, signed, linked = entry.header, entry.signed, entry.hash in self._linked
        erased = self.replica.erasers.eraser_of(entry, self.rosters[header.space]) is not None
        fills = signed.payload is not None and not erased and (holding is None or holding.state == OWED)
        if fills:
            self.rows[FILL].append((entry.hash, signed.payload))
        if holding is None:
            state = ERASED if erased else HELD if fills else OWED
            self.rows[INSERT].append((*columns(entry), linked, state))
        else:
            if fills:
                self.rows[SET_STATE].append((entry.hash, HELD))
            if linked:
                self.rows[LINK].append((entry.hash,))
        if holding is None or fills or linked:
            self.change.added.append(entry)

    def sweep(self, subjects: Iterable[bytes]) -> None:
        """Erase the stored bodies that an eraser reaches."""
        bulk: list[Entry] = []
        for subject in subjects:
            for _, _, state, entry in self.store.holdings_of(subject):
                roster = self.rosters.get(entry.header.space)
                if state == ERASED or not roster or not (eraser := self.replica.erasers.eraser_of(entry, roster)):
                    continue
                self.rows[SET_STATE].append((entry.hash, ERASED))
                self.change.erased.append(entry)
                if state == HELD:
                    elsewhere = eraser.kind == TOMBSTONE and eraser.author != self.replica.me
                    counts = elsewhere and entry.header.kind == CHUNK
                    self.rows[NOTE_ERASURE].append((entry.hash, self.now if counts else None))
                    self.rows[ERASE].append((entry.hash,))
                    bulk += [entry] * counts
        if bulk:
            sessions = self.store.erased_from_elsewhere(since=self.now - DAY_MS) | {e.header.subject for e in bulk}
            if len(sessions) > BULK_SESSIONS:
                self.rows[QUARANTINE] += [(entry.hash, self.now + QUARANTINE_MS) for entry in bulk]


def columns(entry: Entry) -> tuple[object, ...]:
    """Return the start of an entry's row: all that follows from its signed bytes."""
    header, signed = entry.header, entry.signed
    position = header.space, header.author, header.sequence, header.clock
    return entry.hash, *position, header.kind, header.subject, signed.header, signed.signature


def _founds(entry: Entry) -> bool:
    statement = read_statement(entry) if entry.header.kind == KIND_OF[Founding] else None
    return isinstance(statement, Founding) and space_id(entry.header.author, statement.nonce) == entry.header.space
