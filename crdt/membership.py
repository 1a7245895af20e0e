"""The entries that change who belongs to a space."""

import os
from collections.abc import Collection, Iterator, Mapping

from msgspec import structs

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, Entry, Head, SpaceId
from crdt.erasure import SCRUB
from crdt.keys import DeviceId, DeviceKey
from crdt.log import Log, card_of, statement_draft
from crdt.replica import Replica
from crdt.roster import Admission, Adoption, Founding, Revocation, Roster, earlier_keys, space_id
from crdt.store import Store


def founding(replica: Replica, name: str) -> tuple[SpaceId, list[Draft]]:
    """Return the id of a new shared space, and the drafts that create it with this device as its founder."""
    nonce = os.urandom(16)
    space = space_id(replica.me, nonce)
    card = replica.personal.cards[replica.me]
    return space, [statement_draft(Founding(name, nonce), space), statement_draft(card, space)]


def missing_cards(replica: Replica) -> list[Draft]:
    """Return a draft of this device's card for each of its spaces that has none, or an older one."""
    card = replica.personal.cards[replica.me]
    stale = (space for space in replica.shared_with(replica.me) if replica.rosters[space].cards.get(replica.me) != card)
    return [statement_draft(card, space) for space in stale]


def renaming(replica: Replica, name: str) -> list[Draft]:
    """Return this device's card under a new name, for each of its spaces."""
    card = structs.replace(replica.personal.cards[replica.me], name=name)
    return [statement_draft(card, space) for space in {PERSONAL, *replica.shared_with(replica.me)}]


def admission(device: DeviceId, space: SpaceId, *, admin: bool = False) -> Draft:
    return statement_draft(Admission(device, admin), space)


def revocations(replica: Replica, device: DeviceId, space: SpaceId) -> list[Draft]:
    """Return the drafts that remove a machine from a space, for its present key and its earlier ones."""
    return revocations_of(replica, earlier_keys({device}, replica.rosters[space].predecessors), space)


def revocations_of(replica: Replica, keys: Collection[DeviceId], space: SpaceId) -> list[Draft]:
    """Return a revocation for each of these keys that is a member of the space, and that this machine may revoke."""
    roster = replica.rosters[space]
    return [
        statement_draft(Revocation(key, replica.heads_of(space, key), _grants_to_keep(replica, key, space)), space)
        for key in sorted(roster.members.intersection(keys))
        if roster.may_erase(replica.me, key)
    ]


def _grants_to_keep(replica: Replica, device: DeviceId, space: SpaceId) -> list[bytes]:
    """Return the hashes of the admissions and adoptions that stay valid when a device is revoked.

    A plain member may admit only its own next keys, so any other key that it called its successor goes with it.
    """
    roster = replica.rosters[space]
    if device in roster.admins:
        return roster.grants(device)
    next_keys = roster.successors(device) | {replica.me}
    admissions = roster.admissions.get(device, {})
    return sorted(hash_ for hash_, admission in admissions.items() if admission.device in next_keys)


class AfterRevocation:
    """The entries that a device wrote after it was revoked, and those of devices whose admission was voided.

    It reads a space's chains only when it is first asked about them, and does not notice later entries.
    """

    def __init__(self, store: Store, rosters: Mapping[SpaceId, Roster]) -> None:
        self._store = store
        self._rosters = rosters
        self._by_space: dict[SpaceId, set[bytes]] = {}

    def __contains__(self, entry: Entry) -> bool:
        """A masked copy counts as the entry that it replaces, whoever did the masking."""
        header = entry.header
        roster = self._rosters.get(header.space)
        if not roster or (header.author not in roster.cuts and not header.replaces):
            return False
        return not self._hashes_in(header.space).isdisjoint([entry.hash, *header.replaces[:1]])

    def hashes(self) -> set[bytes]:
        return {hash_ for space in self._rosters for hash_ in self._hashes_in(space)}

    def _hashes_in(self, space: SpaceId) -> set[bytes]:
        if space not in self._by_space:
            cuts = self._rosters[space].cuts.items()
            self._by_space[space] = {
                hash_ for author, heads in cuts for hash_ in self._store.after_cuts(space, author, heads)
            }
        return self._by_space[space]


def written_after_revocation(replica: Replica) -> set[bytes]:
    """Return the hashes of all the entries in `AfterRevocation`."""
    return AfterRevocation(replica.store, replica.rosters).hashes()


async def leave(log: Log) -> None:
    """Leave one's other devices by taking a new key. Their entries are kept, but they lose all authority here."""
    new_key = DeviceKey()
    after_revocation = written_after_revocation(log)
    heads = []
    for author in sorted(log.personal.authors):
        heads += _heads_without(log, author, after_revocation)
    # The new key signs the erasers again, so that what was forgotten stays so. It leaves out those that were written
    # after a revocation and those of a bulk erasure, so what they erased comes back.
    erasers = []
    for subject in sorted(log.erasers.by_subject.keys() - set(log.store.quarantined_subjects())):
        erasers += [entry for entry in log.erasers.of(subject) if entry.hash not in after_revocation]
    card = card_of(new_key, log.name, log.me)
    first = [statement_draft(card), statement_draft(Adoption(heads)), *_redraft(log, erasers)]
    # The new key does not admit the old one, so the succession gives the old one no say in the personal space.
    await log.take_key(new_key, first, sorted({PERSONAL, *log.shared_with(log.me)}))


def _heads_without(replica: Replica, author: DeviceId, excluded: set[bytes]) -> list[Head]:
    """Return the heads of an author's personal chain without the excluded entries, or an empty head if none is left."""
    chain = [entry for entry in replica.store.chain_headers(PERSONAL, author) if entry.hash not in excluded]
    predecessors = {entry.header.previous for entry in chain}
    heads = [Head(author, entry.header.sequence, entry.hash) for entry in chain if entry.hash not in predecessors]
    return heads or [Head(author, 0, b"")]


def _redraft(replica: Replica, erasers: list[Entry]) -> Iterator[Draft]:
    """Yield a draft that repeats each of the erasers that counts in the personal space."""
    for entry in erasers:
        header = entry.header
        if header.space == PERSONAL and header.author in replica.personal.ever_admins:
            # A scrub is repeated without its masked copy, because the original scrub is adopted and holds that.
            whole = replica.store.whole(entry.hash) if header.kind != SCRUB else None
            body = whole.body if whole else pack(None)
            yield Draft(header.kind, header.subject, body, PERSONAL, header.generation, header.replaces)
