"""The passages that a text query scores highest, and the sessions and notes that they belong to."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tantivy import DocAddress, Query

from crdt.store import marks
from index.reader import Index
from index.sources import Source, sources_where
from index.text import Snapshot, among, without

PAGE = 200
MAX_PAGES = 8
MAX_VARIABLES = 30_000  # in one SQLite statement


class Match(NamedTuple):
    score: float
    at: int
    owner: int
    source: int
    kind: int
    key: int
    time: int
    position: int
    length: int


def matches_at(snapshot: Snapshot, scores: Iterable[float], addresses: list[DocAddress]) -> list[Match]:
    return list(map(Match, scores, *(snapshot.column(name, addresses) for name in Match._fields[1:])))


def leading(snapshot: Snapshot, query: Query, owners: int) -> tuple[list[Match], bool]:
    """Return the best passages of at least so many owners, and whether there is no other owner."""
    found: list[Match] = []
    seen: set[int] = set()
    for number in range(MAX_PAGES):
        size = max(PAGE, 4 * owners) << number
        hits = snapshot.best(without(query, among("owner", seen)) if seen else query, size)
        found += matches_at(snapshot, (score for score, _ in hits), [address for _, address in hits])
        seen = {match.owner for match in found}
        if len(hits) < size or len(seen) >= owners:
            return found, len(hits) < size
    return found, False


def sources_of(index: Index, numbers: Collection[int]) -> dict[int, Source]:
    listed, found = list(numbers), dict[int, Source]()
    for start in range(0, len(listed), MAX_VARIABLES):
        some = listed[start : start + MAX_VARIABLES]
        found |= {source.id: source for source in sources_where(index.db, f"id IN ({marks(some)})", *some)}
    return found


def originals(matches: Sequence[Match], sources: dict[int, Source]) -> list[Match]:
    """Keep one of each passage that a fork or a second machine has copied, in the session where it first stood."""

    if len({match.key for match in matches}) == len(matches):
        return [match for match in matches if match.source in sources]

    def seniority(match: Match) -> tuple[object, ...]:
        source = sources[match.source]
        return bool(source.parent), match.time, source.started, source.ended, source.id, match.position

    copies: dict[tuple[int, int], list[Match]] = {}
    for match in matches:
        if match.source in sources:
            copies.setdefault((match.key, match.kind), []).append(match)
    kept = []
    for group in copies.values():
        first, *others = sorted(group, key=seniority) if len(group) > 1 else group
        kept.append(first)
        # Where an agent gives no ids, sessions that merely begin alike share them too.
        kept += [
            match
            for match in others
            if match.owner != first.owner
            and not sources[match.source].parent
            and (match.time, sources[match.source].place) != (first.time, sources[first.source].place)
        ]
    return kept
