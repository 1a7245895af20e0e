"""Which copy of a subject counts.

One subject can have several sources: two machines read the same transcript, `peer space assign --history` copies it
into another space, or a member of a space writes under a subject that they know.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import TypeVar

from crdt.entry import LOCAL, PERSONAL, SpaceId
from crdt.items import ITEM, Copy
from crdt.keys import DeviceId
from index.core.sources import Source, number_of

T = TypeVar("T")


def reach(space: SpaceId) -> int:
    """Order spaces by how many people they reach: local, then personal, then any shared one."""
    return {LOCAL: 0, PERSONAL: 1}.get(space, 2)


def rank(source: Source, own_devices: Container[DeviceId]) -> tuple[int, ...]:
    """Return a key that is highest for the copy that counts.

    Trust comes first, so that nobody can displace what one's own devices wrote. Then comes the original and fullest
    reading of a session or the latest state of an item, then the most widely shared copy, and then the earliest.
    """
    trust = not source.after_revocation, source.author in own_devices
    return *trust, not source.relayed, source.events, source.clock, reach(source.space), -source.started, source.id


def best_copies(copies: Sequence[T], source_of: Callable[[T], Source], own_devices: Container[DeviceId]) -> list[T]:
    """Keep the copy that counts of each subject and kind, and leave the order as it is."""
    best: dict[tuple[bytes, str], Source] = {}
    for source in map(source_of, copies):
        other = best.setdefault((source.subject, source.kind), source)
        if other is not source and rank(source, own_devices) > rank(other, own_devices):
            best[source.subject, source.kind] = source
    chosen = {source.id for source in best.values()}
    return [copy for copy in copies if source_of(copy).id in chosen]


def item_source(updates: Copy, earlier_authors: Iterable[DeviceId] = ()) -> Source:
    """Return what the headers of one copy's updates say about it. The updates are in the log's order."""
    first = updates[0].header
    editors = updates.authors.union(earlier_authors) - {first.author}
    return Source(
        id=number_of(first.subject, first.space),
        owner=number_of(first.subject),
        subject=first.subject,
        kind=first.kind.removeprefix(ITEM),
        space=first.space,
        author=first.author,
        editors=b"".join(sorted(editors)),
        clock=updates[-1].header.clock,
    )
