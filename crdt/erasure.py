"""Deciding which bodies must be erased. The decision needs only headers, which are never erased."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from crdt.entry import Entry, Header, SpaceId
from crdt.keys import DeviceId
from crdt.roster import STATEMENTS, Roster

TOMBSTONE = "tombstone"
UNFORGET = "unforget"
SCRUB = "scrub"
EVENT_IDS = "forgotten.events"

# Scrubbing an item reissues it in the next generation. Forgetting sets these low 16 bits in its tombstone's generation,
# so that it also erases reissues that this machine has not seen yet.
REISSUES = (1 << 16) - 1

ERASERS = frozenset({TOMBSTONE, UNFORGET, SCRUB})
PERMANENT = frozenset({TOMBSTONE, UNFORGET, *STATEMENTS})  # the kinds that are never erased
SENT_WITH_HEADER = PERMANENT | {SCRUB}  # the kinds whose bodies are not fetched separately


class Tombstone(Struct, frozen=True, omit_defaults=True):
    """A tombstone's body. It is kept forever, so it names the sort of thing that was erased and none of its content."""

    what: str
    time: int
    agent: str = ""  # a session's agent, which is needed to derive the subject from the session's id
    # In a session's personal tombstone: the other sessions that held some of its events then, and may keep them.
    kept: tuple[bytes, ...] | None = None
    repeated: bool = False  # its signer only carries out what another tombstone asked for


class Erasers:
    """A log's tombstone, scrub and unforget entries, by subject."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.by_subject: dict[bytes, dict[bytes, Entry]] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.by_subject.setdefault(entry.header.subject, {})[entry.hash] = entry

    def of(self, subject: bytes) -> Iterable[Entry]:
        return self.by_subject.get(subject, {}).values()

    def erasers_of(self, entry: Entry, roster: Roster) -> Iterator[Entry]:
        """Yield the tombstones and scrubs that erase an entry. They may lack their payloads."""
        target = entry.header
        if target.kind in PERMANENT:
            return
        for candidate in self.of(target.subject):
            eraser = candidate.header
            if eraser.space != target.space:
                continue
            forgotten = eraser.kind == TOMBSTONE and target.generation <= eraser.generation
            scrubbed = eraser.kind == SCRUB and entry.hash in eraser.replaces
            if (forgotten or scrubbed) and roster.may_erase(eraser.author, target.author):
                yield candidate

    def eraser_of(self, entry: Entry, roster: Roster) -> Header | None:
        """Return the header of a tombstone or scrub that erases an entry, if there is one."""
        return next((eraser.header for eraser in self.erasers_of(entry, roster)), None)

    def generation(self, subject: bytes, me: DeviceId, rosters: Mapping[SpaceId, Roster]) -> int | None:
        """Return the generation in which this device may write about a subject, or None while it is forgotten."""
        binding = []  # the erasers whose signers may erase this device's entries
        for entry in self.of(subject):
            roster = rosters.get(entry.header.space)
            if roster and roster.may_erase(entry.header.author, me):
                binding.append(entry.header)
        current = max((header.generation for header in binding if header.kind == UNFORGET), default=0)
        forgotten = any(header.kind == TOMBSTONE and header.generation >= current for header in binding)
        return None if forgotten else current
