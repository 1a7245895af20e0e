"""Which bodies must go: decided from headers alone, which are never erased."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from crdt.entry import Entry, Header, SpaceId
from crdt.keys import DeviceId
from crdt.roster import STATEMENTS, Roster

TOMBSTONE = "tombstone"
UNFORGET = "unforget"
SCRUB = "scrub"

# Scrubbing an item reissues it in the next generation. Forgetting names the last of these 2^16, to reach them all.
REISSUES = (1 << 16) - 1

ERASERS = frozenset({TOMBSTONE, UNFORGET, SCRUB})
PERMANENT = frozenset({TOMBSTONE, UNFORGET, *STATEMENTS})
SENT_WITH_HEADER = PERMANENT | {SCRUB}


class Tombstone(Struct, frozen=True, omit_defaults=True):
    """Kept forever, so it says what sort of thing went and nothing of its content."""

    what: str
    time: int
    agent: str = ""  # of a session, so that its own id can be matched to the subject


class Erasers:
    """The tombstones, scrubs and fresh starts in a log, by subject."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.by_subject: dict[bytes, dict[bytes, Entry]] = {}
        for entry in entries:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        self.by_subject.setdefault(entry.header.subject, {})[entry.hash] = entry

    def of(self, subject: bytes) -> Iterable[Entry]:
        return self.by_subject.get(subject, {}).values()

    def eraser_of(self, entry: Entry, roster: Roster) -> Header | None:
        """Return the tombstone or scrub that erases an entry, if there is one."""
        target = entry.header
        if target.kind in PERMANENT:
            return None
        for eraser in (found.header for found in self.of(target.subject) if found.header.space == target.space):
            buried = eraser.kind == TOMBSTONE and target.generation <= eraser.generation
            scrubbed = eraser.kind == SCRUB and entry.hash in eraser.replaces
            if (buried or scrubbed) and roster.may_erase(eraser.author, target.author):
                return eraser
        return None

    def generation(self, subject: bytes, me: DeviceId, rosters: Mapping[SpaceId, Roster]) -> int | None:
        """Return the generation in which this device may write about a subject, or None while it is forgotten."""
        binding = [
            header
            for header in (found.header for found in self.of(subject))
            if header.space in rosters and rosters[header.space].may_erase(header.author, me)
        ]
        current = max((header.generation for header in binding if header.kind == UNFORGET), default=0)
        buried = any(header.kind == TOMBSTONE and header.generation >= current for header in binding)
        return None if buried else current
