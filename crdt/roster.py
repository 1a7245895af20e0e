"""Who belongs to a space: a pure function of its roster entries, whatever order they came in."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from crdt.body import decode, decompress
from crdt.entry import LOCAL, PERSONAL, Entry, Hash, Head, SpaceId, digest
from crdt.errors import Malformed
from crdt.keys import DeviceId

MAX_NAME = 64
MAX_STATEMENT = 1 << 20  # every roster entry is kept in memory
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]


class Card(Struct, frozen=True):
    """How a device is called and reached. Its latest one counts."""

    name: Name
    certificate: Annotated[bytes, Meta(max_length=2048)]
    sealing_key: Hash


class Founding(Struct, frozen=True):
    """Starts a shared space, whose id commits to its founder."""

    name: Name
    nonce: bytes


class Admission(Struct, frozen=True, omit_defaults=True):
    """Lets a device in. A successor is the author's own next key, and takes over the author's role."""

    device: Hash
    admin: bool = False
    successor: bool = False


class Revocation(Struct, frozen=True):
    """Puts a device out. Only the listed admissions and adoptions stay valid; what lies beyond `heads` is marked."""

    device: Hash
    heads: list[Head]
    admissions: list[Hash]


class Adoption(Struct, frozen=True):
    """Brings along the chains of a mesh that the author left, as content without authority."""

    heads: list[Head]


Statement = Card | Founding | Admission | Revocation | Adoption
STATEMENTS: dict[str, type[Statement]] = {
    "card": Card,
    "founding": Founding,
    "admission": Admission,
    "revocation": Revocation,
    "adoption": Adoption,
}
KIND_OF = {shape: kind for kind, shape in STATEMENTS.items()}
Admissions = dict[DeviceId, dict[bytes, Admission]]  # by author, then by entry hash


def space_id(founder: DeviceId, nonce: bytes) -> SpaceId:
    return digest(b"peer space\0" + founder + nonce)[:16]


@dataclass
class Roster:
    name: str = ""
    local: bool = False  # only this machine ever wrote here, under whichever key
    members: set[DeviceId] = field(default_factory=set)  # may link and be sealed to
    admins: set[DeviceId] = field(default_factory=set)
    # These two only ever grow, so that what is accepted and what is erased never depends on arrival order.
    authors: set[DeviceId] = field(default_factory=set)
    ever_admins: set[DeviceId] = field(default_factory=set)
    revoked: set[DeviceId] = field(default_factory=set)
    cuts: dict[DeviceId, list[list[Head]]] = field(default_factory=dict)  # an entry outside any of them is marked
    cards: dict[DeviceId, Card] = field(default_factory=dict)
    admissions: Admissions = field(default_factory=dict)
    adoptions: dict[DeviceId, dict[bytes, Adoption]] = field(default_factory=dict)

    def successors(self, device: DeviceId) -> set[DeviceId]:
        """Return a key and all the later keys of its machine, or of that machine's clones."""
        return _reach({device}, lambda key: (a.device for a in self.admissions.get(key, {}).values() if a.successor))

    def grants(self, device: DeviceId) -> list[bytes]:
        """Return the entries by which a device is known to have brought others in."""
        return sorted([*self.admissions.get(device, ()), *self.adoptions.get(device, ())])

    def may_erase(self, signer: DeviceId, author: DeviceId) -> bool:
        return self.local or signer in self.ever_admins or signer in self.successors(author)


def _reach(start: Iterable[DeviceId], neighbours: Callable[[DeviceId], Iterable[DeviceId]]) -> set[DeviceId]:
    found = set(start)
    waiting = list(found)
    while waiting:
        fresh = set(neighbours(waiting.pop())) - found
        found |= fresh
        waiting += fresh
    return found


def _personal(me: DeviceId, admissions: Admissions) -> tuple[set[DeviceId], set[DeviceId]]:
    admitted = {author: {a.device for a in own.values()} for author, own in admissions.items()}
    joined = _reach({me}, lambda one: (other for other in admitted.get(one, ()) if one in admitted.get(other, ())))
    return joined, joined


def _shared(founders: set[DeviceId], admissions: Admissions) -> tuple[set[DeviceId], set[DeviceId]]:
    def by(author: DeviceId) -> Iterable[Admission]:
        return admissions.get(author, {}).values()

    admins = _reach(founders, lambda admin: (a.device for a in by(admin) if a.admin or a.successor))
    return _reach(admins, lambda one: (a.device for a in by(one) if one in admins or a.successor)), admins


def read_statement(entry: Entry) -> Statement | None:
    with suppress(Malformed):
        return decode(decompress(entry.body, MAX_STATEMENT), STATEMENTS[entry.header.kind])
    return None


def roster_of(space: SpaceId, me: DeviceId, statements: Iterable[tuple[Entry, Statement]]) -> Roster:
    roster = Roster(local=space == LOCAL)
    ordered = sorted(statements, key=lambda pair: (pair[0].header.sequence, pair[0].hash))
    founders = set()
    for entry, statement in ordered:
        author = entry.header.author
        if isinstance(statement, Card):
            roster.cards[author] = statement
        elif isinstance(statement, Admission):
            roster.admissions.setdefault(author, {})[entry.hash] = statement
        elif isinstance(statement, Adoption):
            roster.adoptions.setdefault(author, {})[entry.hash] = statement
        elif isinstance(statement, Founding) and space_id(author, statement.nonce) == space:
            founders.add(author)
            roster.name = statement.name

    def joined(admissions: Admissions) -> tuple[set[DeviceId], set[DeviceId]]:
        return _personal(me, admissions) if space in (PERSONAL, LOCAL) else _shared(founders, admissions)

    roster.authors, roster.ever_admins = joined(roster.admissions)
    if space == PERSONAL:
        # A device's half of a mutual admission can only arrive once its entries are accepted.
        roster.authors = _reach({me}, lambda one: (a.device for a in roster.admissions.get(one, {}).values()))
    admitted = set(roster.authors)
    valid = dict(roster.admissions)
    void: set[bytes] = set()  # adoptions
    for entry, statement in ordered:
        signer = entry.header.author
        if isinstance(statement, Revocation) and roster.may_erase(signer, statement.device):
            device = statement.device
            roster.revoked.add(device)
            roster.cuts.setdefault(device, []).append(statement.heads)
            valid[device] = {key: a for key, a in valid.get(device, {}).items() if key in statement.admissions}
            void |= roster.adoptions.get(device, {}).keys() - statement.admissions
    within, admins = joined(valid)
    roster.members, roster.admins = within - roster.revoked, admins - roster.revoked
    adopted: dict[DeviceId, list[Head]] = {}
    for signer in sorted(roster.ever_admins):
        for hash_, adoption in roster.adoptions.get(signer, {}).items():
            for head in adoption.heads:
                adopted.setdefault(head.author, []).extend([head] if signer in admins and hash_ not in void else [])
    roster.authors |= adopted.keys()
    for device in roster.authors - within:
        roster.cuts.setdefault(device, []).append([] if device in admitted else adopted[device])
    return roster
