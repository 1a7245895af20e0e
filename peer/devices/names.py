"""Finding the machine that a person means."""

from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.replica import Replica
from peer.spaces.policy import keys_of_machine

ID_LENGTH, SHORTEST_ID = 12, 4


def printed_key(device: DeviceId) -> str:
    return device.hex()[:ID_LENGTH]


def name_of(replica: Replica, device: DeviceId) -> str:
    """A device whose card has not arrived goes by its id."""
    cards = (roster.cards.get(device) for roster in (replica.personal, *replica.rosters.values()))
    return next((card.name for card in cards if card), printed_key(device))


def names_of(replica: Replica) -> dict[DeviceId, str]:
    """Return every device that a roster knows."""
    return {key: name_of(replica, key) for roster in replica.rosters.values() for key in roster.authors}


def member_named(replica: Replica, name: str) -> DeviceId:
    """Return the latest key of the one machine with this name or id that is in some space."""
    names = names_of(replica)
    members = {key for roster in replica.rosters.values() for key in roster.members}

    def matching(keys: set[DeviceId]) -> set[DeviceId]:
        by_id = {key for key in keys if len(name) >= SHORTEST_ID and key.hex().startswith(name.lower())}
        return by_id if len(name) >= ID_LENGTH and by_id else {k for k in keys if names[k] == name} or by_id

    found = matching(members) or {key for key in members if names[key].casefold() == name.casefold()}
    if latest := [key for key in found if found <= keys_of_machine(replica, key)]:
        return latest[0]
    if found:
        ids = ", ".join(sorted(map(printed_key, found)))
        raise PeerError(f"{len(found)} machines are called {name}.", hint=f"Name one by its id: {ids}.")
    if matching(set(names)):
        raise PeerError(f"{name} has already been revoked, or has left.", hint="See `peer devices`.")
    known = ", ".join(sorted({names[key] for key in members}))
    raise PeerError(f"No machine is called {name}.", hint=f"Known machines: {known}.")
