"""The sessions and notes that may answer a question, with what the index alone says about each."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from tantivy import Query

from crdt.sessions import PROMPT
from index.models.static import Floats, unit
from index.passages import CODES, located
from index.reader import Index
from index.search.dates import DAY, Span
from index.search.leaders import Match, leading, matches_at, originals, sources_of
from index.search.matching import Filters
from index.search.terms import Terms
from index.sources import Source
from index.text import Snapshot, among, any_of, between, boosted, within
from index.vectors.nearest import nearest
from index.vectors.table import rows_of

PASSAGES = 1500  # of one term, among the candidates
NEAREST, LEAST_COSINE = 60, 0.3
NEIGHBOUR = 0.7  # what a term counts for in the next event
SHORT_SESSION = 2000  # characters
USUAL_SESSION = 10_000
FADING_DAYS = 7  # things are told after they happen


@dataclass
class Candidate:
    source: Source
    features: dict[str, float] = field(default_factory=dict)
    promise: dict[int, float] = field(default_factory=dict)  # how worth reading each passage of dialogue is
    times: dict[int, int] = field(default_factory=dict)
    offsets: dict[int, int] = field(default_factory=dict)  # where in the session each chunk with a term begins
    work: Match | None = None  # the best tool call
    at: int = 0  # the passage to quote
    digest: str = ""  # for the reranker


@dataclass
class Evidence:
    """What one question is matched against."""

    index: Index
    snapshot: Snapshot
    filters: Filters
    terms: Terms
    spans: list[Span]
    vector: Floats | None

    def candidates(self, count: int) -> list[Candidate]:
        owners, by_meaning = self._leaders(count)
        named = self._named()
        owners.update(sorted(named, key=lambda owner: (-named[owner], owner))[: count // 4])
        if not owners:
            return []
        chosen = [*self.filters.visible, among("owner", owners)]
        said, scores = self._said(chosen, PASSAGES * max(count // 20, 1))
        work, _ = leading(self.snapshot, within(self.terms.work, chosen), len(owners) // 2)
        sources = sources_of(self.index, {match.source for match in said + work} | by_meaning)
        found: dict[int, Candidate] = {}
        for match in sorted(originals(work, sources), reverse=True):
            if match.owner not in found:
                found[match.owner] = Candidate(sources[match.source], {"work": match.score}, work=match)
        self._weigh_words(found, sources, said, scores)
        copied = {match.owner for match in said + work} - found.keys()
        for source in sorted(sources[number] for number in by_meaning if number in sources):
            if source.owner not in copied:
                found.setdefault(source.owner, Candidate(source))
        if self.vector is not None:
            self._weigh_meaning(found, sources, self.vector)
        for one in found.values():
            one.features["length"] = math.log(max(one.source.said, SHORT_SESSION) / SHORT_SESSION)
            one.features["verbatim"] = one.features.get("work", 0) ** 2  # stray words of a long output tell little
            one.features["named"] = named.get(one.source.owner, 0)
            one.at = one.at or max(one.promise, key=one.promise.__getitem__, default=0)
            if one.work and (not one.at or one.features["work"] > 1.5 * one.features.get("covered", 0)):
                one.at, one.times[one.work.at] = one.work.at, one.work.time
            one.features["date"] = _timeliness(one.times.get(one.at) or one.source.ended, self.spans)
        return [one for one in found.values() if one.at]

    def _leaders(self, count: int) -> tuple[set[int], set[int]]:
        """Return the owners worth weighing, and the sources among them that are close in meaning."""
        said = any_of(boosted(form, term.weight) for term in self.terms.all for form in term.sure)
        searches: list[tuple[Query, list[Query], int]] = [(said, [], count), (self.terms.work, [], count // 3)]
        if self.spans:
            during = any_of(between("time", start, end + FADING_DAYS * DAY) for start, end in self.spans)
            searches.append((any_of([said, self.terms.in_work]), [during], count // 2))
        owners: set[int] = set()
        for query, narrowing, wanted in searches:
            matches, _ = leading(self.snapshot, within(query, self.filters.visible + narrowing), wanted)
            totals, seen = defaultdict[int, float](float), Counter[int]()
            for match in matches:
                totals[match.owner] += match.score / 3 ** min(seen[match.owner], 20)
                seen[match.owner] += 1
            owners.update(sorted(totals, key=lambda owner: (-round(totals[owner], 4), owner))[:wanted])
        if self.vector is None or not self.terms.understood or self.filters.by_passage:
            return owners, set()
        near = nearest(self.index, self.vector, max(NEAREST, count), self.filters.sources)
        close = list(dict.fromkeys(one.source for one in near if one.cosine >= LEAST_COSINE))[: count // 2]
        return owners | {source.owner for source in sources_of(self.index, close).values()}, set(close)

    def _named(self) -> dict[int, float]:
        """Return the owners that hold the question's identifiers. One that holds a name alone gains most."""
        found = defaultdict[int, float](float)
        for name in self.terms.names:
            owners = self.snapshot.distinct(within(name, self.filters.visible), "owner")
            for owner in owners:
                found[owner] += 1 / math.sqrt(len(owners)) / len(self.terms.names)
        return found

    def _said(self, filters: list[Query], limit: int) -> tuple[list[Match], Floats]:
        """Return the passages of dialogue that hold any term, and each one's score for each term."""
        found = [self.snapshot.best(within(term.query, filters), limit) for term in self.terms.all]
        addresses = [address for hits in found for _, address in hits]
        _, firsts, rows = np.unique(self.snapshot.column("at", addresses), return_index=True, return_inverse=True)
        scores = np.zeros((len(firsts), len(found)))
        columns = np.repeat(range(len(found)), [len(hits) for hits in found])
        scores[rows, columns] = [score for hits in found for score, _ in hits]
        totals = (scores @ self.terms.weights).tolist()
        return matches_at(self.snapshot, totals, [addresses[first] for first in firsts.tolist()]), scores

    def _weigh_words(
        self, found: dict[int, Candidate], sources: dict[int, Source], said: list[Match], scores: Floats
    ) -> None:
        rows = {match.at: row for row, match in enumerate(said)}
        kept = sorted(originals(said, sources), key=lambda match: (match.owner, match.source, match.position))
        if not kept:
            return
        scores, weights = scores[[rows[match.at] for match in kept]], self.terms.weights
        owners = np.array([match.owner for match in kept])
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        windows = _windows(scores, owners, np.array([match.position for match in kept])) @ weights
        best, sums = np.maximum.reduceat(windows, starts), np.add.reduceat(scores, starts)
        promise = ((windows + scores @ weights / 2) / windows.max()).tolist()
        for number, (start, end) in enumerate(zip(starts.tolist(), [*starts[1:].tolist(), len(kept)], strict=True)):
            matches, source = kept[start:end], sources[max(kept[start:end]).source]
            one = found.setdefault(source.owner, Candidate(source))
            one.source, usual = source, 0.25 + 0.75 * max(source.said, SHORT_SESSION) / USUAL_SESSION
            one.features["window"], one.features["covered"] = best[number] / best.max(), best[number]
            one.features["session"] = sums[number] / (sums[number] + 0.6 * usual) @ weights
            for match, value in zip(matches, promise[start:end], strict=True):
                one.promise[match.at], one.times[match.at] = value + 0.35 * (match.kind == CODES[PROMPT]), match.time
                arrival, event = located(match.at)
                one.offsets[arrival] = match.position - event

    def _weigh_meaning(self, found: dict[int, Candidate], sources: dict[int, Source], vector: Floats) -> None:
        for rows in rows_of(self.index.db, len(vector), [one.source.id for one in found.values()]):
            cosines = rows.vectors @ vector
            for number in np.unique(rows.source).tolist():
                one, its = found[sources[number].owner], np.flatnonzero(rows.source == number)
                topic = unit(np.sqrt(rows.own[its] + 1.0) @ rows.vectors[its]) @ vector
                for name, value in ("topic", topic), ("nearest", cosines[its].max()):
                    one.features[name] = max(one.features.get(name, -1), float(value))
                for row in () if self.filters.by_passage else its[np.argsort(-cosines[its])[:8]]:
                    at = int(rows.at[row])
                    one.promise[at] = one.promise.get(at, 0.35 * bool(rows.own[row])) + 0.8 * float(cosines[row])
        for name in "topic", "nearest":  # what has no vectors yet is taken to be ordinary
            known = [one.features[name] for one in found.values() if name in one.features]
            for one in found.values():
                one.features.setdefault(name, sum(known) / max(len(known), 1))


def _windows(scores: Floats, owners: Floats, positions: Floats) -> Floats:
    """Let each passage borrow the terms of those around it, as an answer does its question's."""
    windows = scores.copy()
    for shift in -2, -1, 1, 2:
        distances = np.abs(np.roll(positions, shift) - positions).clip(1, 100)
        share = (np.roll(owners, shift) == owners) * NEIGHBOUR**distances
        np.maximum(windows, np.roll(scores, shift, axis=0) * share[:, None], out=windows)
    return windows


def _timeliness(time: int, spans: Sequence[Span]) -> float:
    days = (max(3 * (start - time), time - end, 0) / DAY for start, end in spans)
    return math.exp(-min(days, default=math.inf) / FADING_DAYS)
