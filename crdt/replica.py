"""What a log knows right now: its key, rosters, heads and erasers, kept in memory beside the store."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from crdt.entry import LOCAL, PERSONAL, Head, Signed, SpaceId, digest, verify
from crdt.erasure import ERASERS, Erasers
from crdt.errors import Malformed
from crdt.keys import DeviceId, DeviceKey
from crdt.roster import STATEMENTS, Roster, read_statement, roster_of
from crdt.secrets import FINGERPRINT, FINGERPRINTS, Fingerprint
from crdt.store import DEVICE, Store


class Replica:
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
        """Read the secrets that are kept out of this log. Only one's own devices can name one."""
        self.fingerprints: list[Fingerprint] = []
        for _, entry in self.store.records_of(FINGERPRINTS):
            with suppress(Malformed):
                if (entry.header.kind, entry.header.space) == (FINGERPRINT, PERSONAL):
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

    def shared_with(self, device: DeviceId) -> list[SpaceId]:
        """Return the spaces whose entries a device may be sent."""
        return sorted(space for space, roster in self.rosters.items() if space != LOCAL and device in roster.members)

    def proof(self, space: SpaceId) -> list[Signed]:
        """Return the entries from which any member can work out a space's roster."""
        return [entry.signed for entry, _ in self.store.statements(space)]

    def may_prove(self, device: DeviceId, space: SpaceId) -> bool:
        """One's own machines can bring this one into a space. Anyone may show an admission that is news here."""
        if space not in self.rosters:
            return device in self.personal.members
        return space != LOCAL and device not in self.rosters[space].revoked

    def is_proved(self, device: DeviceId, space: SpaceId, proof: Iterable[Signed]) -> bool:
        """Say whether a device would be a member with these roster entries. Until then, none of them is stored."""
        if not self.may_prove(device, space):
            return False
        statements = {pair[0].hash: pair for pair in self.store.statements(space)}
        for signed in proof:
            with suppress(Malformed):
                if digest(signed.header) not in statements:
                    entry = verify(signed)
                    wanted = entry.header.space == space and entry.header.kind in STATEMENTS
                    if wanted and (statement := read_statement(entry)):
                        statements[entry.hash] = entry, statement
        return device in roster_of(space, self.me, statements.values()).members

    def digest(self, space: SpaceId) -> bytes:
        """Equal on two machines when they hold the same headers in a space."""
        tips = sorted(head.hash for head in self.heads.get(space, ()))
        loose = [entry.hash for entry in self.store.unlinked(space)]
        return digest(b"".join([len(tips).to_bytes(4), *tips, *loose]))[:16]

    def fingerprint(self, spaces: Iterable[SpaceId] | None = None) -> str:
        """Equal on two machines when they hold the same headers and lack the same bodies."""
        shared = sorted(set(self.rosters if spaces is None else spaces) - {LOCAL})
        parts = [(space, self.digest(space), sorted(self.store.owed(space))) for space in shared]
        return digest(msgspec.msgpack.encode(parts))[:16].hex()
