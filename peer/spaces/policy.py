"""The trust policy: whose memory may be shown to a person, given to an agent that asks, or injected unasked."""

from collections.abc import Iterable

from crdt.keys import DeviceId
from crdt.replica import Replica
from peer.settings import Section

ALL, OWN, THIS = "all", "own", "this"
SPACE = "space:"
SHORTEST_KEY = 12


class Trust(Section, frozen=True):
    """Whose memory may appear where: `all`, `own` (your devices), `this`, a machine's name or id, or `space:NAME`."""

    table = "trust"
    search: tuple[str, ...] = (ALL,)
    mcp: tuple[str, ...] = (ALL,)
    inject: tuple[str, ...] = (OWN,)


def keys_of_machine(replica: Replica, device: DeviceId) -> set[DeviceId]:
    """Return a machine's present key and its earlier ones."""
    rosters = replica.rosters.values()
    return {device, *(key for roster in rosters for key in roster.admissions if device in roster.successors(key))}


def authors_allowed(replica: Replica, origins: Iterable[str]) -> frozenset[DeviceId] | None:
    """Return None for everyone. What names nobody, or several machines, allows nobody."""
    return None if ALL in origins else frozenset(key for origin in origins for key in _named(replica, origin))


def _named(replica: Replica, origin: str) -> set[DeviceId]:
    rosters = replica.rosters.values()
    if origin == OWN:
        return replica.personal.authors
    if origin == THIS:
        return keys_of_machine(replica, replica.me)
    if origin.startswith(SPACE):
        spaces = [roster for roster in rosters if roster.name and roster.name == origin.removeprefix(SPACE)]
        return spaces[0].authors if len(spaces) == 1 else set()
    cards = [(key, card) for roster in rosters for key, card in roster.cards.items()]
    found = {key for key, _ in cards if len(origin) >= SHORTEST_KEY and key.hex().startswith(origin)}
    # Anyone can choose any name, so one's own devices come first and a name that two others share counts for neither.
    named = {key for key, card in cards if card.name == origin}
    found = found or named & replica.personal.authors or named
    machines = [keys for key in found if found <= (keys := keys_of_machine(replica, key))]
    return machines[0] if machines else found & replica.personal.authors
