"""What a log knows right now: its key, rosters, heads and erasers, kept in memory beside the store."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from crdt.entry import LOCAL, PERSONAL, Head, Header, Signed, SpaceId, digest, verify
from crdt.erasure import ERASERS, Erasers
from crdt.errors import Malformed
from crdt.keys import DeviceId, DeviceKey
from crdt.roster import STATEMENTS, Roster, read_statement, roster_of
from crdt.secrets import FINGERPRINT, FINGERPRINTS, SPARING_FINGERPRINTS, Fingerprint
from crdt.store import DEVICE, Store


class Replica:
    """A read-only view of one machine's log. `crdt.log.Log` adds writing, and keeps these fields up to date."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.reload()

    def reload(self) -> None:
        self.key = DeviceKey(self.store.local(DEVICE, "seed", bytes))
        self.heads = self.store.heads()
        self.erasers = Erasers(self.store.headers_of_kinds(ERASERS))
        self.load_rosters()
        self.load_fingerprints()

    def load_fingerprints(self) -> None:
        """Load the fingerprints of forgotten secrets. Only those in the personal space count."""
        self.fingerprints: list[Fingerprint] = []
        for _, entry in self.store.records_of_kind(FINGERPRINT):
            with suppress(Malformed):
                if entry.header.subject in (FINGERPRINTS, SPARING_FINGERPRINTS) and entry.header.space == PERSONAL:
                    self.fingerprints.append(entry.read(Fingerprint))

    def load_rosters(self) -> None:
        self.rosters = self.store.rosters(self.me)

    @property
    def me(self) -> DeviceId:
        return self.key.device

    @property
    def personal(self) -> Roster:
        return self.rosters[PERSONAL]

    @property
    def name(self) -> str:
        return self.personal.cards[self.me].name

    def heads_of(self, space: SpaceId, author: DeviceId) -> list[Head]:
        return sorted(head for head in self.heads.get(space, ()) if head.author == author)

    def generation(self, subject: bytes) -> int | None:
        """Return the generation that new entries about a subject take, or None while it is forgotten."""
        return self.erasers.generation(subject, self.me, self.rosters)

    def may_erase(self, header: Header) -> bool:
        """Say whether this device can write a tombstone or scrub that erases an entry."""
        roster = self.rosters[header.space]
        return self.me in roster.authors and roster.may_erase(self.me, header.author)

    def shared_with(self, device: DeviceId) -> list[SpaceId]:
        """Return the spaces whose entries a device may be sent."""
        return sorted(space for space, roster in self.rosters.items() if space != LOCAL and device in roster.members)

    def proof(self, space: SpaceId) -> list[Signed]:
        """Return the entries from which any member can work out a space's roster."""
        return [entry.signed for entry, _ in self.store.statements(space)]

    def may_prove(self, device: DeviceId, space: SpaceId) -> bool:
        """Say whether a device may send roster entries to show that it is a member of a space.

        Only one's own devices may for a space that is unknown here. For a known one, any that is not revoked may.
        """
        if space not in self.rosters:
            return device in self.personal.members
        return space != LOCAL and device not in self.rosters[space].revoked

    def is_proved(self, device: DeviceId, space: SpaceId, proof: Iterable[Signed]) -> bool:
        """Say whether a device would be a member if these roster entries were added. It stores none of them."""
        if not self.may_prove(device, space):
            return False
        statements = self.store.statements_by_hash(space)
        for signed in proof:
            if digest(signed.header) in statements:
                continue
            with suppress(Malformed):
                entry = verify(signed)
                is_roster_entry = entry.header.space == space and entry.header.kind in STATEMENTS
                if is_roster_entry and (statement := read_statement(entry)):
                    statements[entry.hash] = entry, statement
        return device in roster_of(space, self.me, statements.values()).members

    def digest(self, space: SpaceId) -> bytes:
        """Return a digest that is equal on two machines when they hold the same headers in a space."""
        head_hashes = sorted(head.hash for head in self.heads.get(space, ()))
        unlinked_hashes = [entry.hash for entry in self.store.unlinked(space)]
        return digest(b"".join([len(head_hashes).to_bytes(4), *head_hashes, *unlinked_hashes]))[:16]

    def fingerprint(self, spaces: Iterable[SpaceId] | None = None) -> str:
        """Return a digest that is equal on two machines when they hold the same headers and lack the same bodies."""
        shared = sorted(set(self.rosters if spaces is None else spaces) - {LOCAL})
        parts = [(space, self.digest(space), sorted(self.store.missing_bodies(space))) for space in shared]
        return digest(msgspec.msgpack.encode(parts))[:16].hex()
