"""What a machine offers or asks for when it pairs."""

from crdt.entry import LOCAL, PERSONAL, SpaceId
from crdt.errors import BadArguments, PeerError
from crdt.keys import DeviceId
from crdt.roster import MAX_NAME
from index.core.machines import Machines
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine
from peer.sync.transport.messages import HandshakeRefused, PairingOffer, RefusalReason


def offer_for(machine: Machine, space_name: str | None) -> PairingOffer:
    """Return this machine's offer. An admin of the named space invites to it, and anyone else asks to be invited."""
    log = machine.log
    spaces = machine.service(Spaces)
    if space_name is None:
        return PairingOffer(log.name)
    if not 0 < len(space_name) <= MAX_NAME:
        raise BadArguments(f"A space's name has 1 to {MAX_NAME} characters.", hint="See `peer space`.")
    try:
        space = spaces.named(space_name)
    except PeerError:
        if any(spaces.name_of(joined).casefold() == space_name.casefold() for joined in log.shared_with(log.me)):
            raise  # several have that name
        return PairingOffer(log.name, None, space_name)
    if space in (PERSONAL, LOCAL):
        raise BadArguments(f"{space_name} is not a shared space.", hint="Leave --space out to share everything.")
    is_admin = log.me in log.rosters[space].admins
    return PairingOffer(log.name, space if is_admin else None, spaces.name_of(space))


def agreed_space(mine: PairingOffer, theirs: PairingOffer) -> SpaceId:
    """Return the space that two offers agree on, or refuse. A side that names a space never shares more than that."""
    spaces = {offer.space for offer in (mine, theirs) if offer.space}
    names = {offer.space_name.casefold() for offer in (mine, theirs) if offer.space_name}
    if len(spaces) > 1 or len(names) > 1 or (names and not spaces):
        raise HandshakeRefused(RefusalReason.OTHER_TERMS)
    return spaces.pop() if spaces else PERSONAL


def offer_in_reply(mine: PairingOffer, theirs: PairingOffer) -> PairingOffer:
    """Return the offer of the side that entered a code. An invitation outranks its own space of that name."""
    if mine.space and theirs.space and mine.space != theirs.space:
        return PairingOffer(mine.name, None, mine.space_name)
    return mine


def known_only_from_spaces(machines: Machines, device: DeviceId) -> bool:
    """Say whether a machine is or was a member of some space here, and was never one of this person's own."""
    keys = machines.keys_of(device)
    return not keys.isdisjoint(machines.names) and keys.isdisjoint(machines.own)


def check_first_contact(machines: Machines, device: DeviceId, dialler: PairingOffer) -> None:
    """Refuse to take a login for a first contact, and so share everything, with a machine that was given less."""
    if dialler.space_name is None and not dialler.everything and known_only_from_spaces(machines, device):
        raise HandshakeRefused(RefusalReason.NOT_NEW)
