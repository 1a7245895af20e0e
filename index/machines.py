"""Machines as people know them: by name, whichever of their successive keys signed an entry."""

from collections.abc import Mapping

from crdt.entry import PERSONAL, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.roster import Roster


class Machines:
    def __init__(self, me: DeviceId, rosters: Mapping[SpaceId, Roster]) -> None:
        self.me, self.rosters = me, rosters
        self._names: dict[DeviceId, str] = {}
        self._first_keys: dict[DeviceId, DeviceId] = {}
        for space in sorted(rosters, key=lambda space: space == PERSONAL):
            roster = rosters[space]
            self._names |= {device: card.name for device, card in roster.cards.items()}
            for lineage, device in sorted((len(roster.successors(device)), device) for device in roster.authors):
                if lineage > 1:
                    self._first_keys |= dict.fromkeys(roster.successors(device), device)

    def name(self, device: DeviceId) -> str:
        return self._names.get(device) or device.hex()[:8]

    def first_key(self, device: DeviceId) -> DeviceId:
        return self._first_keys.get(device, device)

    def named(self, name: str) -> set[DeviceId]:
        """Return the keys of the machines with this name, or with a key that starts so."""
        found = {device for device, known in self._names.items() if known.lower() == name.lower()}
        found = found or {device for device in self._names if len(name) >= 4 and device.hex().startswith(name.lower())}
        if not found:
            known = ", ".join(sorted(set(self._names.values())))
            raise PeerError(f"No machine is called {name}.", hint=f"Known machines: {known}.")
        return found
