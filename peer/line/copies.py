"""One subject may have several sources: `space assign --history` copies it, and any member can write under it."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from crdt.entry import LOCAL, PERSONAL
from index.reader import Index
from index.sources import Source

T = TypeVar("T")


def by_subject(index: Index, found: Iterable[T], source_of: Callable[[T], Source]) -> dict[bytes, T]:
    """Return the one that stands for each subject: one's own, then the most widely shared, then the earliest."""
    own, best = index.machines.rosters[PERSONAL].authors, dict[bytes, T]()

    def rank(one: T) -> tuple[int, ...]:
        source = source_of(one)
        reach = {LOCAL: 0, PERSONAL: 1}.get(source.space, 2)
        return not source.suspect, source.author in own, reach, -source.started, source.id

    for one in found:
        subject = source_of(one).subject
        best[subject] = max(best[subject], one, key=rank) if subject in best else one
    return best
