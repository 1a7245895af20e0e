"""The entries that forget a subject everywhere, and that allow it again."""

from crdt.body import pack
from crdt.entry import MAX_NUMBER, PERSONAL, Draft, derived_subject
from crdt.erasure import PERMANENT, REISSUES, TOMBSTONE, UNFORGET, Tombstone
from crdt.replica import Replica

ATTACHED = "attached"
KNOWN_BY_BEGINNING = ("aider",)  # these agents give sessions no id, so every tool makes up its own


def attached(subject: bytes) -> bytes:
    """Return the subject of what is forgotten together with another: a session's curation, an asset's bytes."""
    return derived_subject(ATTACHED, subject.hex())


def tombstones(replica: Replica, subject: bytes, note: Tombstone) -> list[Draft]:
    """Return one for each space that holds the subject, and one that stops one's own devices capturing it again."""
    headers = [holding.entry.header for holding in replica.store.holdings_of(subject)]
    generation = min(max((header.generation for header in headers), default=0) | REISSUES, MAX_NUMBER)
    spaces = {PERSONAL, *(header.space for header in headers if replica.me in replica.rosters[header.space].authors)}
    return [Draft(TOMBSTONE, subject, pack(note), space, generation) for space in sorted(spaces)]


def tombstones_with_attached(replica: Replica, subject: bytes, note: Tombstone) -> list[Draft]:
    """Also reach what is attached, even if another machine has written it and this one has yet to hear."""
    own = tombstones(replica, subject, note)
    others = tombstones(replica, attached(subject), Tombstone(ATTACHED, note.time))
    spaces = sorted({draft.space for draft in own + others})
    return own + [Draft(TOMBSTONE, others[0].subject, others[0].body, space, others[0].generation) for space in spaces]


def may_forget(replica: Replica, subject: bytes) -> bool:
    """Say whether this device's tombstones would erase all of a subject."""
    headers = (record.entry.header for record in replica.store.records_of(subject))
    return all(
        replica.rosters[header.space].may_erase(replica.me, header.author)
        for header in headers
        if header.kind not in PERMANENT
    )


def fresh_start(replica: Replica, subject: bytes) -> list[Draft]:
    """Return what lets a forgotten subject be written again, in a generation that its tombstones do not reach."""
    buried = [entry.header.generation for entry in replica.erasers.of(subject) if entry.header.kind == TOMBSTONE]
    return [Draft(UNFORGET, subject, pack(None), PERSONAL, max(buried) + 1)] if buried else []


def beginning(agent: str, time: int) -> bytes:
    """Return the subject that is forgotten together with a session that has no id but when it began."""
    return derived_subject("beginning", agent, str(time))
