"""Counting the entries that two machines have yet to send each other."""

from collections.abc import Container, Iterable, Mapping

from msgspec import Struct

from crdt.entry import Head, SpaceId
from crdt.keys import DeviceId
from crdt.replica import Replica


class Progress(Struct, frozen=True):
    """How much of one space a machine holds."""

    reach: dict[DeviceId, int] = {}  # each author's highest sequence number
    owed: int = 0  # the number of missing bodies


class Backlog(Struct, frozen=True):
    """The number of entries that are waiting in each direction."""

    to_send: int
    to_receive: int


def reach(heads: Iterable[Head]) -> dict[DeviceId, int]:
    """Return each author's highest sequence number."""
    return {head.author: head.sequence for head in sorted(heads)}


def backlog(
    replica: Replica, device: DeviceId, known: Mapping[SpaceId, Progress], only: Container[SpaceId] | None = None
) -> Backlog:
    """Compare this log with what another machine held when it was last heard from."""
    to_send = to_receive = 0
    for space in replica.shared_with(device):
        if only is not None and space not in only:
            continue
        ours = Progress(reach(replica.heads.get(space, ())), replica.store.missing_count(space))
        theirs = known.get(space, Progress())
        to_send += _count_to_send(ours, theirs)
        to_receive += _count_to_send(theirs, ours)
    return Backlog(to_send, to_receive)


def _count_to_send(sender: Progress, receiver: Progress) -> int:
    """Count the entries that the sender has and the receiver lacks, plus the receiver's missing bodies."""
    unsent = sum(max(sequence - receiver.reach.get(author, 0), 0) for author, sequence in sender.reach.items())
    return unsent + receiver.owed
