"""Machines as people know them: by name, whichever of their successive keys signed an entry."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Self

from crdt.entry import LOCAL, PERSONAL, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.replica import Replica
from crdt.roster import Roster, earlier_keys, later_keys
from index.core.ids import ID_LENGTH, SHORTEST_ID, printed_id


class AmbiguousMachine(PeerError):
    def __init__(self, name: str, keys: Collection[DeviceId]) -> None:
        ids = ", ".join(sorted(map(printed_id, keys)))
        super().__init__(f"{len(keys)} machines are called {name}.", hint=f"Name one by its id: {ids}.")


class AlreadyRevoked(PeerError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has already been revoked, or has left.", hint="See `peer devices`.")


class Machines:
    """Every machine that some roster knows, at one moment."""

    def __init__(self, me: DeviceId, rosters: Mapping[SpaceId, Roster]) -> None:
        self.me = me
        self.rosters = rosters

    @classmethod
    def of(cls, replica: Replica) -> Self:
        return cls(replica.me, replica.rosters)

    @cached_property
    def own(self) -> frozenset[DeviceId]:
        """The keys that this person's machines have or had."""
        return frozenset(self.rosters[PERSONAL].authors)

    @cached_property
    def members(self) -> frozenset[DeviceId]:
        """The keys that are still in some space."""
        return frozenset(key for roster in self.rosters.values() for key in roster.members)

    @cached_property
    def names(self) -> dict[DeviceId, str]:
        """Each key's name. One whose card has not arrived goes by its id."""
        names = {key: printed_id(key) for roster in self.rosters.values() for key in roster.authors}
        for roster in (*self.rosters.values(), self.rosters[PERSONAL]):  # the personal card wins
            names |= {key: card.name for key, card in roster.cards.items()}
        return names

    def is_in(self, space: SpaceId) -> bool:
        """Say whether this machine may write to a space."""
        return space == LOCAL or (space in self.rosters and self.me in self.rosters[space].members)

    def name(self, device: DeviceId) -> str:
        return self.names.get(device) or printed_id(device)

    @cached_property
    def predecessors(self) -> dict[DeviceId, DeviceId]:
        """Each key's predecessor on the same machine. For one's own keys, only what they wrote themselves shows it."""
        personal = self.rosters[PERSONAL]
        predecessors: dict[DeviceId, DeviceId] = {}
        for roster in self.rosters.values():
            predecessors |= {key: earlier for key, earlier in roster.predecessors.items() if key not in personal.cards}
        return predecessors | self._keys_left_behind() | personal.predecessors

    def _keys_left_behind(self) -> dict[DeviceId, DeviceId]:
        """Return the predecessors of the keys that `peer leave` made in version 0.1.0.

        Such a key's card does not name the old key, but its adoption does, among the other machines that it left.
        """
        personal = self.rosters[PERSONAL]
        predecessors = {}
        for key, adoptions in personal.adoptions.items():
            if key not in personal.cards or personal.cards[key].predecessor is not None:
                continue
            adopted = {head.author for adoption in adoptions.values() for head in adoption.heads}
            for earlier in sorted(adopted):
                if any(key in roster.claimed_successors(earlier) for roster in self.rosters.values()):
                    predecessors[key] = earlier
        return predecessors

    def keys_of(self, device: DeviceId) -> set[DeviceId]:
        """Return a key together with the earlier keys of the same machine."""
        return earlier_keys({device}, self.predecessors)

    def later_keys(self, device: DeviceId) -> set[DeviceId]:
        """Return the keys that a machine, or any copy of it, took after this one."""
        return later_keys({device}, self.predecessors) - {device}

    def first_key(self, device: DeviceId) -> DeviceId:
        """Return the key with which a machine began, which stands for all of its keys."""
        return self._first_keys.get(device, device)

    @cached_property
    def _first_keys(self) -> dict[DeviceId, DeviceId]:
        first_keys = set(self.predecessors.values()) - self.predecessors.keys()
        return {key: first for first in first_keys for key in self.later_keys(first)}

    def matching(self, name: str, among: Collection[DeviceId], shortest_id: int = SHORTEST_ID) -> set[DeviceId]:
        """Return the keys that a name means: as a printed id, a name, a name in any case, or an id's start."""
        by_id = {key for key in among if len(name) >= shortest_id and key.hex().startswith(name.lower())}
        if by_id and len(name) >= ID_LENGTH:
            return by_id
        exact = {key for key in among if self.name(key) == name}
        return exact or {key for key in among if self.name(key).casefold() == name.casefold()} or by_id

    def latest_key(self, keys: set[DeviceId]) -> DeviceId | None:
        """Return the newest of these keys, provided that they all belong to one machine."""
        return next((key for key in keys if keys <= self.keys_of(key)), None)

    def named(self, name: str) -> set[DeviceId]:
        """Return the keys of all the machines with this name or id."""
        if keys := self.matching(name, self.names):
            return keys
        raise self._unknown(name, self.names)

    def member_named(self, name: str) -> DeviceId:
        """Return the latest key of the one machine with this name or id that is still in some space."""
        keys = self.matching(name, self.members)
        if latest := self.latest_key(keys):
            return latest
        if keys:
            raise AmbiguousMachine(name, keys)
        if self.matching(name, self.names):
            raise AlreadyRevoked(name)
        raise self._unknown(name, self.members)

    def _unknown(self, name: str, known: Collection[DeviceId]) -> PeerError:
        names = ", ".join(sorted(set(map(self.name, known))))
        return PeerError(f"No machine is called {name}.", hint=f"Known machines: {names}.")
