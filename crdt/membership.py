"""The entries that change who belongs to a space."""

import os
from collections.abc import Iterator

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, Entry, Head, SpaceId
from crdt.erasure import SCRUB
from crdt.keys import DeviceId, DeviceKey
from crdt.log import Log, card_of, statement_draft
from crdt.replica import Replica
from crdt.roster import Adoption, Founding, Revocation, space_id


def founding(replica: Replica, name: str) -> tuple[SpaceId, list[Draft]]:
    nonce = os.urandom(16)
    space = space_id(replica.me, nonce)
    card = replica.personal.cards[replica.me]
    return space, [statement_draft(Founding(name, nonce), space), statement_draft(card, space)]


def missing_cards(replica: Replica) -> list[Draft]:
    """Return this device's card for each of its spaces that has none, or an older one."""
    card = replica.personal.cards[replica.me]
    stale = (space for space in replica.shared_with(replica.me) if replica.rosters[space].cards.get(replica.me) != card)
    return [statement_draft(card, space) for space in stale]


def revocations(replica: Replica, device: DeviceId, space: SpaceId) -> list[Draft]:
    """Return what puts a machine out of a space, under its present key and its earlier ones."""
    roster = replica.rosters[space]
    keys = sorted(key for key in roster.members if device in roster.successors(key))
    return [
        statement_draft(Revocation(key, replica.heads_of(space, key), roster.grants(key)), space)
        for key in keys
        if roster.may_erase(replica.me, key)
    ]


def marked(replica: Replica) -> set[bytes]:
    """Return the entries that a revoked device wrote beyond its cut, and those of voided devices."""
    cuts = ((space, *cut) for space, roster in replica.rosters.items() for cut in roster.cuts.items())
    return {hash_ for cut in cuts for hash_ in replica.store.beyond(*cut)}


async def leave(log: Log) -> None:
    """Become a new device that keeps the personal entries as content, and none of their authors' authority."""
    heir, suspect, rescued = DeviceKey(), marked(log), log.store.quarantined_subjects()
    adoption = Adoption([head for author in sorted(log.personal.authors) for head in _tips(log, author, suspect)])
    # What was rightly forgotten stays so. What a suspect or a bulk tombstone took comes back.
    forgotten = log.erasers.by_subject.keys() - set(rescued)
    erasers = [entry for subject in sorted(forgotten) for entry in log.erasers.of(subject) if entry.hash not in suspect]
    first = [statement_draft(card_of(heir, log.name)), statement_draft(adoption), *_repeated(log, erasers)]
    await log.take_key(heir, first, [space for space in log.shared_with(log.me) if space != PERSONAL])


def _tips(replica: Replica, author: DeviceId, suspect: set[bytes]) -> list[Head]:
    chain = [entry for entry in replica.store.chain_headers(PERSONAL, author) if entry.hash not in suspect]
    passed = {entry.header.previous for entry in chain}
    tips = [Head(author, entry.header.sequence, entry.hash) for entry in chain if entry.hash not in passed]
    return tips or [Head(author, 0, b"")]


def _repeated(replica: Replica, erasers: list[Entry]) -> Iterator[Draft]:
    for entry in erasers:
        header = entry.header
        if header.space == PERSONAL and header.author in replica.personal.ever_admins:
            whole = replica.store.whole(entry.hash) if header.kind != SCRUB else None  # the copy itself is adopted
            body = whole.body if whole else pack(None)
            yield Draft(header.kind, header.subject, body, PERSONAL, header.generation, header.replaces)
