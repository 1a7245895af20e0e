"""What two logs owe each other."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct

from crdt.entry import Head, SpaceId
from crdt.keys import DeviceId
from crdt.replica import Replica


class Progress(Struct, frozen=True):
    """How far a machine is in one space: each author's last sequence number, and the bodies it still lacks."""

    reach: dict[DeviceId, int] = {}
    owed: int = 0


class Backlog(Struct, frozen=True):
    """In entries."""

    to_send: int
    to_receive: int


def reach(heads: Iterable[Head]) -> dict[DeviceId, int]:
    return {head.author: head.sequence for head in sorted(heads)}


def backlog(
    replica: Replica, device: DeviceId, known: Mapping[SpaceId, Progress], only: Container[SpaceId] | None = None
) -> Backlog:
    """Compare this log with what another machine held when it was last heard from."""
    to_send = to_receive = 0
    for space in (space for space in replica.shared_with(device) if only is None or space in only):
        ours = Progress(reach(replica.heads.get(space, ())), replica.store.owed_count(space))
        theirs = known.get(space, Progress())
        to_send += _ahead(ours, theirs)
        to_receive += _ahead(theirs, ours)
    return Backlog(to_send, to_receive)


def _ahead(one: Progress, other: Progress) -> int:
    return other.owed + sum(max(sequence - other.reach.get(author, 0), 0) for author, sequence in one.reach.items())
