"""Who belongs to a space: a pure function of its roster entries, whatever order they came in."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta, Struct

from crdt.body import decode, decompress
from crdt.entry import LOCAL, PERSONAL, Entry, Hash, Head, Header, SpaceId, digest
from crdt.errors import Malformed
from crdt.keys import KEY_SIZE, DeviceId

MAX_NAME = 64
MAX_STATEMENT = 1 << 20  # every roster entry is kept in memory
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]


class Card(Struct, frozen=True, omit_defaults=True):
    """A device's name and public keys. The latest card that a device has written counts."""

    name: Name
    certificate: Annotated[bytes, Meta(max_length=2048)]
    sealing_key: Hash
    # The machine's key before this one, or empty if it had none. A key that version 0.1.0 made does not say.
    predecessor: Annotated[bytes, Meta(max_length=KEY_SIZE)] | None = None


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
    """Removes a device from a space.

    Its entries after `heads` count as written after revocation. Of its admissions and adoptions, only those whose
    hashes are in `admissions` stay valid.
    """

    device: Hash
    heads: list[Head]
    admissions: list[Hash]


class Adoption(Struct, frozen=True):
    """Keeps the chains of the devices that the author has left, up to `heads`. Their authors get no authority."""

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
Admitting = dict[DeviceId, list[tuple[Header, Admission]]]  # by the device that is admitted


def space_id(founder: DeviceId, nonce: bytes) -> SpaceId:
    return digest(b"peer space\0" + founder + nonce)[:16]


@dataclass
class Roster:
    """The membership of one space. docs/protocol.md gives the rules by which `roster_of` works it out."""

    name: str = ""
    local: bool = False  # only this machine ever wrote here, under whichever key
    founders: set[DeviceId] = field(default_factory=set)
    members: set[DeviceId] = field(default_factory=set)  # may link and be sealed to
    admins: set[DeviceId] = field(default_factory=set)
    # These two only ever grow, so that what is accepted and what is erased never depends on arrival order.
    authors: set[DeviceId] = field(default_factory=set)
    ever_admins: set[DeviceId] = field(default_factory=set)
    revoked: set[DeviceId] = field(default_factory=set)
    # Each cut is a list of heads. A device's entry that comes after any of its cuts counts as written after revocation.
    cuts: dict[DeviceId, list[list[Head]]] = field(default_factory=dict)
    cards: dict[DeviceId, Card] = field(default_factory=dict)
    admissions: Admissions = field(default_factory=dict)
    valid_admissions: Admissions = field(default_factory=dict)  # those that no revocation has made void
    adoptions: dict[DeviceId, dict[bytes, Adoption]] = field(default_factory=dict)
    # Each key's predecessor on the same machine, where both keys agree on it.
    predecessors: dict[DeviceId, DeviceId] = field(default_factory=dict)

    def successors(self, device: DeviceId) -> set[DeviceId]:
        """Return a key and all the later keys of its machine, or of that machine's clones."""
        return later_keys({device}, self.predecessors)

    def claimed_successors(self, device: DeviceId) -> list[DeviceId]:
        """Return the keys that a device calls its successors, whether or not they acknowledge it."""
        return [admission.device for admission in _made_by(device, self.admissions) if admission.successor]

    def grants(self, device: DeviceId) -> list[bytes]:
        """Return the hashes of the admissions and adoptions that a device has written."""
        return sorted([*self.admissions.get(device, ()), *self.adoptions.get(device, ())])

    def may_erase(self, signer: DeviceId, author: DeviceId) -> bool:
        """Say whether `signer` may erase the entries of `author`, and so also revoke it."""
        # The right is the author's to give, so its word alone counts here, unlike in `successors`.
        return self.local or signer in self.ever_admins or signer in _reachable({author}, self.claimed_successors)


def _reachable(start: Iterable[DeviceId], neighbours: Callable[[DeviceId], Iterable[DeviceId]]) -> set[DeviceId]:
    """Return the devices in `start`, and all that can be reached from them by following `neighbours`."""
    reached = set(start)
    waiting = list(reached)
    while waiting:
        new = set(neighbours(waiting.pop())) - reached
        reached |= new
        waiting += new
    return reached


def later_keys(keys: Iterable[DeviceId], predecessors: Mapping[DeviceId, DeviceId]) -> set[DeviceId]:
    """Return these keys and all that succeeded them."""
    return _reachable(keys, lambda key: [later for later, earlier in predecessors.items() if earlier == key])


def earlier_keys(keys: Iterable[DeviceId], predecessors: Mapping[DeviceId, DeviceId]) -> set[DeviceId]:
    """Return these keys and all that they succeeded."""
    return _reachable(keys, lambda key: [predecessors[key]] if key in predecessors else [])


def _made_by(author: DeviceId, admissions: Admissions) -> Iterable[Admission]:
    return admissions.get(author, {}).values()


def _admitted_by(author: DeviceId, admissions: Admissions) -> set[DeviceId]:
    return {admission.device for admission in _made_by(author, admissions)}


def _joined_personal(me: DeviceId, admissions: Admissions) -> tuple[set[DeviceId], set[DeviceId]]:
    """Return the devices that have joined the personal space, and its admins, which are the same devices.

    Two devices are joined when each has admitted the other.
    """
    admitted = {author: _admitted_by(author, admissions) for author in admissions}

    def mutually_admitted(device: DeviceId) -> list[DeviceId]:
        return [other for other in admitted.get(device, ()) if device in admitted.get(other, ())]

    joined = _reachable({me}, mutually_admitted)
    return joined, joined


def _joined_shared(founders: set[DeviceId], admissions: Admissions) -> tuple[set[DeviceId], set[DeviceId]]:
    """Return the devices that have joined a shared space, and its admins.

    An admin may admit anyone. Any other member may admit only its own successor.
    """

    def made_admins(admin: DeviceId) -> list[DeviceId]:
        made = _made_by(admin, admissions)
        return [admission.device for admission in made if admission.admin or admission.successor]

    admins = _reachable(founders, made_admins)

    def made_members(member: DeviceId) -> list[DeviceId]:
        made = _made_by(member, admissions)
        return [admission.device for admission in made if member in admins or admission.successor]

    return _reachable(admins, made_members), admins


def _joined(
    roster: Roster, space: SpaceId, me: DeviceId, admissions: Admissions
) -> tuple[set[DeviceId], set[DeviceId]]:
    """Return the devices that have joined a space by these admissions, and its admins."""
    if space in (PERSONAL, LOCAL):
        return _joined_personal(me, admissions)
    return _joined_shared(roster.founders, admissions)


def admitted_through(roster: Roster, space: SpaceId, me: DeviceId, keys: Collection[DeviceId]) -> set[DeviceId]:
    """Return the other members who are in a space only because these keys let them in, directly or through others."""
    by_others = {author: made for author, made in roster.valid_admissions.items() if author not in keys}
    joined, _ = _joined(roster, space, me, by_others)
    return roster.members - joined - set(keys)


def _predecessor(roster: Roster, first_card: Header, admitting: Admitting) -> DeviceId | None:
    """Return the key that a card's author succeeded: one that says so, and that the author acknowledges.

    Anyone can call any key their successor. Where the card does not say, the way that its key came in must show it.
    """
    device = first_card.author
    admissions = admitting.get(device, [])
    claimants = {header.author for header, admission in admissions if admission.successor} - {device}
    acknowledged = roster.cards[device].predecessor
    if acknowledged is not None:
        return acknowledged if acknowledged in claimants else None
    if first_card.space == PERSONAL:
        # A new key's second entry admits the old key. After a pairing, the other key admits it as a stranger.
        claimants -= {header.author for header, admission in admissions if not admission.successor}
        for claimant in sorted(claimants):
            if any((header.author, header.sequence) == (device, 2) for header, _ in admitting.get(claimant, [])):
                return claimant
        return None
    # A key writes its first card in answer to the admission that let it in, so that admission has a lower clock.
    earlier = [(header, admission) for header, admission in admissions if header.clock <= first_card.clock]
    if len(earlier) != 1 or device in roster.founders:
        return None
    header, admission = earlier[0]
    return header.author if admission.successor and header.author != device else None


def read_statement(entry: Entry) -> Statement | None:
    """Return the decoded body of a roster entry, or None if it is unreadable."""
    with suppress(Malformed):
        return decode(decompress(entry.body, MAX_STATEMENT), STATEMENTS[entry.header.kind])
    return None


def roster_of(space: SpaceId, me: DeviceId, statements: Iterable[tuple[Entry, Statement]]) -> Roster:
    """Work out a space's roster from its roster entries, as the device `me` sees it."""
    roster = Roster(local=space == LOCAL)
    first_cards: dict[DeviceId, Header] = {}
    admitting: Admitting = {}
    revocations = []
    for entry, statement in sorted(statements, key=lambda pair: (pair[0].header.sequence, pair[0].hash)):
        author = entry.header.author
        if isinstance(statement, Card):
            roster.cards[author] = statement
            first_cards.setdefault(author, entry.header)
        elif isinstance(statement, Admission):
            roster.admissions.setdefault(author, {})[entry.hash] = statement
            admitting.setdefault(statement.device, []).append((entry.header, statement))
        elif isinstance(statement, Adoption):
            roster.adoptions.setdefault(author, {})[entry.hash] = statement
        elif isinstance(statement, Revocation):
            revocations.append((author, statement))
        elif isinstance(statement, Founding) and space_id(author, statement.nonce) == space:
            roster.founders.add(author)
            roster.name = statement.name

    for device, first_card in first_cards.items():
        if predecessor := _predecessor(roster, first_card, admitting):
            roster.predecessors[device] = predecessor

    roster.authors, roster.ever_admins = _joined(roster, space, me, roster.admissions)
    if space == PERSONAL:
        # One admission is enough here: a device's half of a mutual one can only arrive once its entries are accepted.
        roster.authors = _reachable({me}, lambda device: _admitted_by(device, roster.admissions))
    admitted = set(roster.authors)

    roster.valid_admissions, void_adoptions = _apply_revocations(roster, revocations)
    joined, admins = _joined(roster, space, me, roster.valid_admissions)
    roster.members = joined - roster.revoked
    roster.admins = admins - roster.revoked

    adopted = _adopted_heads(roster, admins, void_adoptions)
    roster.authors |= adopted.keys()
    for device in roster.authors - joined:
        # An empty cut leaves out everything that the device wrote.
        roster.cuts.setdefault(device, []).append([] if device in admitted else adopted[device])
    return roster


def _apply_revocations(roster: Roster, revocations: list[tuple[DeviceId, Revocation]]) -> tuple[Admissions, set[bytes]]:
    """Enter in the roster each revocation whose signer has the right to it.

    Return the admissions that stay valid, and the hashes of the adoptions that become void.
    """
    valid_admissions = dict(roster.admissions)
    void_adoptions: set[bytes] = set()
    for signer, revocation in revocations:
        device = revocation.device
        if not roster.may_erase(signer, device):
            continue
        roster.revoked.add(device)
        roster.cuts.setdefault(device, []).append(revocation.heads)
        made = valid_admissions.get(device, {})
        valid_admissions[device] = {hash_: made[hash_] for hash_ in made if hash_ in revocation.admissions}
        void_adoptions |= roster.adoptions.get(device, {}).keys() - revocation.admissions
    return valid_admissions, void_adoptions


def _adopted_heads(roster: Roster, admins: set[DeviceId], void_adoptions: set[bytes]) -> dict[DeviceId, list[Head]]:
    """Return every adopted author, with the heads from those of its adoptions that are still valid."""
    adopted: dict[DeviceId, list[Head]] = {}
    for signer in sorted(roster.ever_admins):
        for hash_, adoption in roster.adoptions.get(signer, {}).items():
            is_valid = signer in admins and hash_ not in void_adoptions
            for head in adoption.heads:
                heads = adopted.setdefault(head.author, [])
                if is_valid:
                    heads.append(head)
    return adopted
