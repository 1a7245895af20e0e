"""The texts or passages that a query scores highest, and the sessions and notes that they belong to."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from tantivy import DocAddress, Query

from crdt.store import placeholders
from index.core.sources import Source, sources_where
from index.core.text import Snapshot, among, without
from index.reader.view import IndexView

PAGE = 200
MAX_PAGES = 8
MAX_VARIABLES = 30_000  # in one SQLite statement


class Match(NamedTuple):
    """A document's score, followed by its columns in the text index, which have these names."""

    score: float
    at: int
    owner: int
    source: int
    kind: int
    key: int
    time: int
    position: int
    length: int
    start: int


def matches_at(snapshot: Snapshot, scores: Iterable[float], addresses: list[DocAddress]) -> list[Match]:
    return list(map(Match, scores, *(snapshot.column(name, addresses) for name in Match._fields[1:])))


def top_matches(snapshot: Snapshot, query: Query, owners: int) -> tuple[list[Match], bool]:
    """Return the best matches of at least so many sessions and notes, and whether those are all that match."""
    matches: list[Match] = []
    seen: set[int] = set()
    for page in range(MAX_PAGES):
        size = max(PAGE, 4 * owners) << page
        hits = snapshot.best(without(query, among("owner", seen)) if seen else query, size)
        matches += matches_at(snapshot, (score for score, _ in hits), [address for _, address in hits])
        seen = {match.owner for match in matches}
        if len(hits) < size or len(seen) >= owners:
            return matches, len(hits) < size
    return matches, False


def sources_of(view: IndexView, numbers: Collection[int]) -> dict[int, Source]:
    """Return the sources with these ids, which must come from a query that was filtered for visibility."""
    listed = list(numbers)
    sources: dict[int, Source] = {}
    for start in range(0, len(listed), MAX_VARIABLES):
        batch = listed[start : start + MAX_VARIABLES]
        sources |= {source.id: source for source in sources_where(view.db, f"id IN ({placeholders(batch)})", *batch)}
    return sources


def originals(matches: Sequence[Match], sources: dict[int, Source]) -> list[Match]:
    """Keep one of each text that a fork or a second machine has copied, in the session where it first stood."""
    if len({(match.key, match.start) for match in matches}) == len(matches):
        return [match for match in matches if match.source in sources]

    def seniority(match: Match) -> tuple[object, ...]:
        source = sources[match.source]
        return bool(source.parent), match.time, source.started, source.ended, source.id, match.position

    copies: dict[tuple[int, int, int], list[Match]] = {}
    for match in matches:
        if match.source in sources:
            copies.setdefault((match.key, match.kind, match.start), []).append(match)
    kept = []
    for group in copies.values():
        first, *others = sorted(group, key=seniority) if len(group) > 1 else group
        kept.append(first)
        for match in others:
            # Where an agent gives its events no ids, separate sessions that begin alike share keys too.
            source = sources[match.source]
            same_time_and_place = match.time == first.time and source.place == sources[first.source].place
            if match.owner != first.owner and not source.parent and not same_time_and_place:
                kept.append(match)
    return kept
