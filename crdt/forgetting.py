"""The entries that forget a subject everywhere, and that allow it again."""

from contextlib import suppress

from msgspec import structs

from crdt.body import pack
from crdt.entry import MAX_NUMBER, PERSONAL, Draft, Entry, SpaceId, derived_subject
from crdt.erasure import PERMANENT, REISSUES, SCRUB, TOMBSTONE, UNFORGET, Tombstone
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.replica import Replica

ATTACHED = "attached"
# These agents give sessions no id and every tool makes up its own, so a session is recognised by its start time.
KNOWN_BY_BEGINNING = ("aider",)


def attached(subject: bytes) -> bytes:
    """Return the subject of what is forgotten together with this one, such as an asset's bytes.

    A session's curation is attached to the session in the same way.
    """
    return derived_subject(ATTACHED, subject.hex())


def tombstones(replica: Replica, subject: bytes, note: Tombstone) -> list[Draft]:
    """Return a tombstone for each space that holds the subject.

    The personal space always gets one, which stops one's own devices from capturing the subject again.
    """
    headers = [row.entry.header for row in replica.store.entry_rows_of(subject)]
    latest = max((header.generation for header in headers), default=0)
    generation = min(latest | REISSUES, MAX_NUMBER)
    spaces = {PERSONAL}
    spaces.update(header.space for header in headers if replica.me in replica.rosters[header.space].authors)
    return [tombstone_in(space, subject, note, generation) for space in sorted(spaces)]


def tombstone_in(space: SpaceId, subject: bytes, note: Tombstone, generation: int) -> Draft:
    if space != PERSONAL:
        note = structs.replace(note, kept=None)  # it may name sessions that the space knows nothing of
    return Draft(TOMBSTONE, subject, pack(note), space, generation)


def tombstones_with_attached(replica: Replica, subject: bytes, note: Tombstone) -> list[Draft]:
    """Return the tombstones for a subject and for what is attached to it.

    The latter go to all of the subject's spaces too, since another machine may have attached something there.
    """
    for_subject = tombstones(replica, subject, note)
    for_attached = tombstones(replica, attached(subject), Tombstone(ATTACHED, note.time, repeated=note.repeated))
    spaces = sorted({draft.space for draft in for_subject + for_attached})
    return for_subject + [structs.replace(for_attached[0], space=space) for space in spaces]


def own_tombstones(replica: Replica, subject: bytes) -> list[tuple[Entry, Tombstone]]:
    """Return the personal tombstones with which one's own devices have forgotten a subject."""
    own = []
    for eraser in replica.erasers.of(subject):
        header = eraser.header
        if (header.kind, header.space) != (TOMBSTONE, PERSONAL) or header.author not in replica.personal.ever_admins:
            continue
        with suppress(Malformed):
            note = (replica.store.whole(eraser.hash) or eraser).read(Tombstone)
            if note.what != SCRUB:
                own.append((eraser, note))
    return own


def project_subject(device: DeviceId, remote_or_folder: str) -> bytes:
    """Return the subject whose tombstone tells a device that the project with this remote or folder was forgotten."""
    return derived_subject("forgotten project", device.hex(), remote_or_folder)


def may_forget(replica: Replica, subject: bytes) -> bool:
    """Say whether this device's tombstones would erase all of a subject."""
    headers = (record.entry.header for record in replica.store.records_of(subject))
    return all(
        replica.rosters[header.space].may_erase(replica.me, header.author)
        for header in headers
        if header.kind not in PERMANENT
    )


def fresh_start(replica: Replica, subject: bytes) -> list[Draft]:
    """Return the draft that lets a forgotten subject be written again, in a generation after its tombstones."""
    erased = [entry.header.generation for entry in replica.erasers.of(subject) if entry.header.kind == TOMBSTONE]
    if not erased:
        return []
    return [Draft(UNFORGET, subject, pack(None), PERSONAL, max(erased) + 1)]


def beginning(agent: str, time: int) -> bytes:
    """Return the subject that identifies a session by its start time. It is forgotten together with the session."""
    return derived_subject("beginning", agent, str(time))
