"""Making a sound log from the remains of a damaged one, and listing the entries that it lacks."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from crdt.audit import is_body_of, is_readable
from crdt.body import decode, pack
from crdt.clock import wall_ms
from crdt.entry import LOCAL, PERSONAL, SALT_SIZE, Draft, Entry, Head, SpaceId, next_clock, sign
from crdt.erasure import ERASERS, SCRUB, TOMBSTONE, Erasers
from crdt.errors import Malformed
from crdt.keys import DeviceId, DeviceKey
from crdt.log import card_of, statement_draft
from crdt.remains import FoundBody, FoundEntry, Lost, Remains
from crdt.roster import KIND_OF, STATEMENTS, Admission, Adoption, Card, Revocation, Roster, read_statement, roster_of
from crdt.schema import ERASED, HELD, MIGRATIONS, MISSING
from crdt.secrets import FINGERPRINT
from crdt.spare import Spare, is_key_of
from crdt.stand_ins import StandIns
from crdt.store import DEVICE, placeholders
from crdt.transaction import columns

CARD = KIND_OF[Card]
REVOCATION = KIND_OF[Revocation]
MAX_SEQUENCE = 10_000_000  # a higher one in the table of heads is itself damage
# Any of one's own devices may write these, and none may wait for the device that did.
URGENT = TOMBSTONE, FINGERPRINT, REVOCATION


class Salvaged(Struct):
    lost: list[Lost]
    has_new_key: bool
    had_spare: bool


def salvage(damaged: Path, target: Path, spare: Spare, name: str, essential: Collection[str]) -> Salvaged:
    """Write a new log at `target` from all that can be read of another. Row ids and arrival numbers stay the same.

    `name` is used if the machine's card is lost. A corrupt body is kept if it can be read and is not `essential`.
    """
    salvager = _Salvager(Remains(damaged), spare, essential)
    salvaged = salvager.mend(name)
    with closing(sqlite3.connect(target)) as db:
        db.executescript(f"PRAGMA secure_delete = ON; {';'.join(MIGRATIONS)}; PRAGMA user_version = {len(MIGRATIONS)}")
        salvager.write(db)
        db.commit()
    return salvaged


class _Salvager:
    """Joins headers, bodies and the spare copy again, and signs anew what this machine can."""

    def __init__(self, remains: Remains, spare: Spare, essential: Collection[str]) -> None:
        self.remains = remains
        self.found = remains.entries
        self.bodies: dict[bytes, FoundBody] = {}  # by the entry's hash
        row_ids = [*remains.traces, *(found.row for found in self.found.values())]
        row_ids += [body.row for body in remains.bodies.values()]
        arrivals = [remains.counters.get("payloads", 0), *(body.arrival for body in remains.bodies.values())]
        self._new_rows = count(max(row_ids, default=0) + 1)
        self._new_arrivals = count(max(arrivals) + 1)
        self._seed = self._local_value("seed")
        if not self._is_my_seed(self._seed):
            self._seed = b""
        self.had_spare = self._is_of_this_log(spare)
        self._add_spare(spare if self.had_spare else Spare())
        self._unclaimed = self._join_bodies(essential)
        self.key = DeviceKey(self._seed)
        self._clock = max((found.entry.header.clock for found in self.found.values()), default=0)
        self._ends: dict[SpaceId, Head] = {}  # of this key's chains

    def mend(self, name: str) -> Salvaged:
        lost_headers = self._lost_headers()
        lost_bodies = list(self._lost_bodies())
        # Without a revocation, the revoked machine would be let in again. A new key is paired with nobody.
        unreadable = [lost for row, lost in lost_headers.items() if row not in self._unclaimed or not lost.author]
        has_new_key = not self._seed or any(lost.kind == REVOCATION for lost in [*unreadable, *lost_bodies])
        name = self._my_name() or name
        if has_new_key:
            self.key = DeviceKey()
        self._ends = {space: head for space, head in sorted(self._heads()) if head.author == self.key.device}
        if has_new_key:
            self._start_with_new_key(name)
        self._sign_again(lost_headers)
        if self.key.device not in self._roster(PERSONAL).cards:
            self._append(statement_draft(card_of(self.key, name)))
        for lost in [*lost_headers.values(), *lost_bodies]:
            lost.harmless |= lost.kind == CARD and lost.author == self.key.device
        erased_rows = {row for row, _ in self.remains.erasures.values()}
        scrubbed = {hash_ for scrub in self._entries([SCRUB]) for hash_ in scrub.header.replaces}
        for row, lost in lost_headers.items():
            lost.harmless |= row in erased_rows or lost.hash in scrubbed
        return Salvaged([*lost_headers.values(), *lost_bodies], has_new_key, self.had_spare)

    # The key and the spare copy.

    def _local_value(self, key: str) -> bytes:
        with suppress(Malformed):
            return decode(self.remains.local.get((DEVICE, key), b""), bytes)
        return b""

    def _is_my_seed(self, seed: bytes) -> bool:
        return any(is_key_of(seed, device) for device in {self._local_value("id"), *self._authors()})

    def _authors(self) -> set[DeviceId]:
        authors = {found.entry.header.author for found in self.found.values()}
        return authors | {trace.author for trace in self.remains.traces.values() if trace.author}

    def _is_of_this_log(self, spare: Spare) -> bool:
        """Say whether a spare file belongs to this log, rather than to one that was here before."""
        authors = self._authors()
        return bool(spare.seed) and (spare.device in authors or spare.seed == self._seed or not authors)

    def _add_spare(self, spare: Spare) -> None:
        traces = self.remains.traces.items()
        by_hash = {trace.hash: row for row, trace in traces}
        by_position = {(trace.space, trace.author, trace.sequence): row for row, trace in traces if not trace.hash}
        by_subject = {(trace.kind, trace.subject): row for row, trace in traces if not (trace.hash or trace.author)}
        entries = spare.verified_entries()
        for entry in entries:
            if entry.hash not in self.found:
                header = entry.header
                row = (
                    by_hash.get(entry.hash)
                    or by_position.get((header.space, header.author, header.sequence))
                    or by_subject.pop((header.kind, header.subject), None)
                    or next(self._new_rows)
                )
                self.found[entry.hash] = FoundEntry(
                    row, entry, linked=True, state=HELD if entry.signed.payload else MISSING
                )
            if entry.signed.payload and entry.header.payload_hash not in self.remains.bodies:
                body = FoundBody(next(self._new_arrivals), self.found[entry.hash].row, entry.signed.payload)
                self.remains.bodies[entry.header.payload_hash] = body
        for topic, key, value in spare.local:
            self.remains.local.setdefault((topic, key), value)
        if not self._seed and not self._was_replaced(spare.device, {entry.hash for entry in entries}):
            self._seed = spare.seed

    def _was_replaced(self, device: DeviceId, in_spare: set[bytes]) -> bool:
        """Say whether the machine took another key after its spare file was written, as under an older Peer."""
        for found in self.found.values():
            header = found.entry.header
            body = self.remains.bodies.get(header.payload_hash)
            if header.kind in STATEMENTS and found.entry.hash not in in_spare and body:
                match read_statement(_with_payload(found.entry, body.payload)):
                    case Admission(successor=True) if header.author == device:
                        return True
                    case Adoption(heads) if any(head.author == device for head in heads):
                        return True
        return False

    def _my_name(self) -> str:
        card = self._roster(PERSONAL).cards.get(self.key.device)
        return card.name if card else ""

    def _start_with_new_key(self, name: str) -> None:
        """Keep the personal entries and what was forgotten under a new key, much as `peer leave` does."""
        cuts: defaultdict[DeviceId, list[Head]] = defaultdict(list)
        for entry in self._entries([REVOCATION]):
            if entry.header.space == PERSONAL and isinstance(revocation := read_statement(entry), Revocation):
                cuts[revocation.device] += revocation.heads or [Head(revocation.device, 0, b"")]
        heads = [head for space, head in self._chain_ends() if space == PERSONAL and head.author not in cuts]
        heads += [head for cut in cuts.values() for head in cut]
        erasers = [entry for entry in self._entries(ERASERS) if entry.header.space == PERSONAL]
        self._append(statement_draft(card_of(self.key, name)))
        self._append(statement_draft(Adoption(sorted(heads))))
        for entry in erasers:
            header = entry.header
            if header.author not in cuts or any(head.sequence >= header.sequence for head in cuts[header.author]):
                body = entry.body if entry.signed.payload and header.kind != SCRUB else pack(None)
                self._append(Draft(header.kind, header.subject, body, PERSONAL, header.generation, header.replaces))

    # What is there, and what is not.

    def _join_bodies(self, essential: Collection[str]) -> dict[int, FoundBody]:
        """Give each header its body. Return the readable bodies that have no header, by row id."""
        unclaimed = dict(self.remains.bodies)
        for hash_, found in self.found.items():
            if body := unclaimed.pop(found.entry.header.payload_hash, None):
                self.bodies[hash_] = body
        by_row = {body.row: body for body in unclaimed.values() if is_readable(body.payload)}
        for hash_, found in self.found.items():
            altered = by_row.pop(found.row, None)
            if altered and found.entry.header.kind not in essential:
                self.bodies.setdefault(hash_, altered)  # it may be the last copy, and mostly right
        return by_row

    def _entries(self, kinds: Collection[str]) -> Iterator[Entry]:
        for hash_, found in self.found.items():
            if found.entry.header.kind in kinds:
                yield _with_payload(found.entry, self.bodies[hash_].payload if hash_ in self.bodies else None)

    def _roster(self, space: SpaceId) -> Roster:
        entries = (entry for entry in self._entries(STATEMENTS) if entry.header.space == space)
        statements = [(entry, statement) for entry in entries if (statement := read_statement(entry))]
        return roster_of(space, self.key.device, statements)

    def _erased(self) -> set[bytes]:
        erasers = Erasers(self._entries(ERASERS))
        rosters = {space: self._roster(space) for space in {found.entry.header.space for found in self.found.values()}}
        erased = set()
        for hash_, found in self.found.items():
            is_marked = found.state == ERASED and hash_ not in self.bodies
            if is_marked or erasers.eraser_of(found.entry, rosters[found.entry.header.space]):
                erased.add(hash_)
        return erased

    def _lost_bodies(self) -> Iterator[Lost]:
        erased = self._erased()
        for hash_, found in self.found.items():
            body = self.bodies.get(hash_)
            is_sound = body and is_body_of(found.entry, body.payload)
            if not (is_sound or hash_ in erased or (found.state == MISSING and not body)):
                yield Lost.of(found.entry)

    def _lost_headers(self) -> dict[int, Lost]:
        """Return the entries whose headers are gone, by row id: those in the indexes, and any other gap in a chain."""
        rows = {found.row for found in self.found.values()}
        lost = {
            row: Lost(*structs.astuple(trace))
            for row, trace in sorted(self.remains.traces.items())
            if row not in rows and trace.hash not in self.found
        }
        positions: defaultdict[tuple[SpaceId, DeviceId], dict[int, bytes]] = defaultdict(dict)
        for space, head in self.remains.heads:
            if head.hash not in self.found and head.sequence < MAX_SEQUENCE:
                positions[space, head.author][head.sequence] = head.hash
        known = {(entry.space, entry.author, entry.sequence) for entry in lost.values()}
        for found in self.found.values():
            header = found.entry.header
            known.add((header.space, header.author, header.sequence))
            if found.linked and header.previous:
                positions[header.space, header.author][header.sequence - 1] = header.previous
        for entry in lost.values():
            entry.hash = entry.hash or positions.get((entry.space, entry.author), {}).get(entry.sequence, b"")
        unplaced = [entry for entry in lost.values() if not entry.author]
        for (space, author), hashes in positions.items():
            for sequence in range(1, max(hashes) + 1):
                if (space, author, sequence) in known:
                    continue
                if unplaced:  # the indexes gave this entry already, without its place
                    unplaced.pop()
                else:
                    lost[next(self._new_rows)] = Lost(hashes.get(sequence, b""), space, author, sequence)
        return lost

    def _chain_ends(self) -> set[tuple[SpaceId, Head]]:
        """Return the linked entries that no other follows. The entry before a gap is one of them."""
        linked = [found.entry for found in self.found.values() if found.linked]
        followed = {entry.header.previous for entry in linked}
        ends = (entry for entry in linked if entry.hash not in followed)
        return {(entry.header.space, Head(entry.header.author, entry.header.sequence, entry.hash)) for entry in ends}

    def _heads(self) -> set[tuple[SpaceId, Head]]:
        last_gaps: dict[tuple[SpaceId, DeviceId], int] = {}
        for found in self.found.values():
            header = found.entry.header
            if found.linked and header.previous and header.previous not in self.found:
                chain = header.space, header.author
                last_gaps[chain] = max(header.sequence, last_gaps.get(chain, 0))
        ends = self._chain_ends()
        last = {(space, head) for space, head in ends if head.sequence >= last_gaps.get((space, head.author), 0)}
        return last | (ends & self.remains.heads)

    # New entries.

    def _append(self, draft: Draft, clock: int = 0, arrival: int = 0) -> None:
        entry = sign(self.key, draft, draft.generation or 0, self._ends.get(draft.space), clock or self._next_clock())
        assert entry.signed.payload
        row = next(self._new_rows)
        self._ends[draft.space] = Head(self.key.device, entry.header.sequence, entry.hash)
        self.found[entry.hash] = FoundEntry(row, entry, linked=True, state=HELD)
        self.bodies[entry.hash] = FoundBody(arrival or next(self._new_arrivals), row, entry.signed.payload)

    def _next_clock(self) -> int:
        self._clock = next_clock(self._clock, wall_ms())
        return self._clock

    def _sign_again(self, lost_headers: dict[int, Lost]) -> None:
        """Give a new header to each body that has lost its own, unless only its author can. The old order is kept."""
        roster = self._roster(PERSONAL)
        is_alone = roster.members <= {self.key.device}
        revocations = map(read_statement, self._entries([REVOCATION]))
        revoked = {revocation.device for revocation in revocations if isinstance(revocation, Revocation)}
        headers = {found.row: found.entry.header for found in self.found.values()}
        stand_ins = StandIns()
        clock = 0
        for row in sorted({*headers, *lost_headers}):
            if header := headers.get(row):
                clock = header.clock
                stand_ins.note(header.kind, header.subject, header.generation)
                continue
            lost = lost_headers[row]
            if not (lost.author and lost.kind and lost.subject) or lost.author in revoked:
                continue
            may_stand_in = lost.kind in URGENT or (is_alone and lost.kind not in STATEMENTS)
            if lost.author == self.key.device or lost.space == LOCAL or (lost.space == PERSONAL and may_stand_in):
                body = self._unclaimed.get(row)
                if draft := stand_ins.draft_of(lost, body.payload[SALT_SIZE:] if body else None):
                    clock += 1
                    self._append(draft, clock, body.arrival if body else 0)
                    lost.harmless = True

    # The new log.

    def write(self, db: sqlite3.Connection) -> None:
        erased = self._erased()
        rows: dict[int, Entry] = {}
        arrivals = set()
        for hash_, found in sorted(self.found.items(), key=lambda item: item[1].row):
            row = next(self._new_rows) if found.row in rows else found.row
            rows[row] = found.entry
            state = ERASED if hash_ in erased else MISSING
            if state == MISSING and (body := self.bodies.get(hash_)):
                state = HELD
                arrival = next(self._new_arrivals) if body.arrival in arrivals else body.arrival
                arrivals.add(arrival)
                db.execute("INSERT INTO payloads VALUES (?, ?, ?)", (arrival, row, body.payload))
            values = row, *columns(found.entry), found.linked, state
            db.execute(f"INSERT INTO entries VALUES ({placeholders(values)})", values)
        db.executemany("INSERT INTO heads VALUES (?, ?, ?, ?)", _head_rows(self._heads()))
        for number, (row, ordered_elsewhere) in self.remains.erasures.items():
            if row in rows:
                db.execute("INSERT INTO erasures VALUES (?, ?, ?)", (number, row, ordered_elsewhere))
        for row, (payload, until) in self.remains.quarantine.items():
            if row in rows and is_body_of(rows[row], payload):
                db.execute("INSERT INTO quarantine VALUES (?, ?, ?)", (row, payload, until))
        identity = {(DEVICE, "seed"): self.key.seed, (DEVICE, "id"): self.key.device}
        local = self.remains.local | {key: msgspec.msgpack.encode(value) for key, value in identity.items()}
        db.executemany("INSERT INTO local VALUES (?, ?, ?)", ((*key, value) for key, value in local.items()))
        # Local state holds such numbers, so none may be given out twice.
        last_erasure = max([self.remains.counters.get("erasures", 0), *self.remains.erasures])
        db.execute("DELETE FROM sqlite_sequence")
        counters = ("payloads", next(self._new_arrivals)), ("erasures", last_erasure)
        db.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", counters)


def _head_rows(heads: Iterable[tuple[SpaceId, Head]]) -> list[tuple[object, ...]]:
    return [(head.hash, space, head.author, head.sequence) for space, head in heads]


def _with_payload(entry: Entry, payload: bytes | None) -> Entry:
    return structs.replace(entry, signed=structs.replace(entry.signed, payload=payload))
