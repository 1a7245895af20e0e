"""How far something may go."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from crdt.entry import LOCAL, PERSONAL, SpaceId


@dataclass(frozen=True)
class Audience:
    """The spaces that something is written to: one for its owner, and at most one that is shared with others.

    `a & b` is the narrowest of two audiences, for something that holds text from both.
    """

    private: SpaceId = PERSONAL  # or LOCAL
    shared: SpaceId | None = None
    excluded: bool = False  # capture leaves it out altogether
    in_doubt: bool = False  # it is local because Peer cannot tell whether a rule applies

    def __and__(self, other: "Audience") -> "Audience":
        return Audience(
            private=LOCAL if LOCAL in (self.private, other.private) else PERSONAL,
            shared=self.shared if self.shared == other.shared else None,
            excluded=self.excluded or other.excluded,
            in_doubt=self.in_doubt or other.in_doubt,
        )

    @property
    def spaces(self) -> list[SpaceId]:
        """Its spaces, the widest last."""
        return [self.private] if self.shared is None else [self.private, self.shared]

    @property
    def widest(self) -> SpaceId:
        return self.spaces[-1]

    def allows(self, space: SpaceId) -> bool:
        return space == LOCAL or space in self.spaces

    def limited_to(self, spaces: Collection[SpaceId]) -> "Audience":
        """Return the part of this audience that is among some spaces, such as those that an original is in."""
        return replace(
            self,
            private=self.private if PERSONAL in spaces else LOCAL,
            shared=self.shared if self.shared in spaces else None,
        )


OWN_MACHINES = Audience()
THIS_MACHINE = Audience(LOCAL)
IN_DOUBT = Audience(LOCAL, in_doubt=True)
EXCLUDED = Audience(LOCAL, excluded=True)


def is_shared(space: SpaceId) -> bool:
    return space not in (LOCAL, PERSONAL)
