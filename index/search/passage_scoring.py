"""The first pass of ranking: every passage of the candidates is scored from the index alone.

A candidate's odds are the sum of its passages' odds, so one clear passage and many fair ones both count.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crdt.sessions import COMPACTION, PROMPT, REPLY
from index.core.indexed_texts import CODES, KINDS
from index.core.text import NO_PASSAGE, among, within
from index.models.static import Floats
from index.search import weights
from index.search.candidates import FADING_DAYS, Candidate, Retriever
from index.search.dates import DAY, TimeRange
from index.search.request import ScoredPassage
from index.search.top_k import Match, originals
from index.vectors.table import unpacked

COLUMNS = "position", "start", "end", "at", "key", "kind", "time", "heading", "digest"
ROW = np.dtype([(name, np.int64) for name in ("candidate", *COLUMNS)])
ROWS_OF_SOURCE = """SELECT ?, position, start, end, at, key, kind, passages.time, heading, digest, vector
                    FROM passages LEFT JOIN vectors USING (digest) WHERE source = ? ORDER BY position, start"""
NEIGHBOUR_WEIGHT = 0.7  # what a term counts for in the next passage
SHORT_SESSION = 2000  # characters
USUAL_SESSION = 10_000
OPENING_EVENTS = 8  # a mention so far into a session counts half
PASSAGES_KEPT = 12  # of each candidate


class PassageTable:
    """A row for each passage of the candidates, in their order, with its features.

    A candidate's best tool call has a row too, so that a session in which only that matches can be ranked.
    """

    def __init__(self, retriever: Retriever, candidates: Sequence[Candidate]) -> None:
        self.retriever = retriever
        rows, vectors = _load(retriever, candidates)
        kept = retriever.filters.allows(rows["kind"], rows["time"]) & ~_copies(rows, candidates)
        self.rows = rows[kept]
        present, self._starts, self.owners = np.unique(self.rows["candidate"], return_index=True, return_inverse=True)
        self.candidates = [candidates[number] for number in present.tolist()]
        self.features: dict[str, Floats] = {}
        if self.candidates:
            self._add_word_features()
            self._add_meaning_features([vectors[row] for row in np.flatnonzero(kept).tolist()])
            self._add_other_features()

    def best_of_each(self, values: Floats) -> Floats:
        """Return each candidate's highest value, given one for every row."""
        return np.maximum.reduceat(values, self._starts)

    def _held_terms(self) -> Floats:
        """Return for each row and term whether the passage holds the term."""
        snapshot, terms = self.retriever.snapshot, self.retriever.terms
        query = within(terms.as_bits, [among("source", (candidate.source.id for candidate in self.candidates))])
        hits = snapshot.best(query, 2 * len(self.rows))
        addresses = [address for _, address in hits]
        places = zip(snapshot.column("at", addresses), snapshot.column("start", addresses), strict=True)
        bits_by_place = dict(zip(places, (int(score) for score, _ in hits), strict=True))
        row_places = zip(self.rows["at"].tolist(), self.rows["start"].tolist(), strict=True)
        bits = np.array([bits_by_place.get(place, 0) for place in row_places])
        held: Floats = (bits[:, None] >> np.arange(len(terms.all)) & 1).astype(np.float32)
        return held

    def _add_word_features(self) -> None:
        term_weights = self.retriever.terms.weights
        self.held = held = self._held_terms()
        nearby = held.copy()
        for shift in -2, -1, 1, 2:
            share = np.where(np.roll(self.owners, shift) == self.owners, NEIGHBOUR_WEIGHT ** abs(shift), 0)
            np.maximum(nearby, np.roll(held, shift, axis=0) * share[:, None], out=nearby)
        self.features["words"] = held @ term_weights
        self.features["window"] = nearby @ term_weights

        counts = np.add.reduceat(held, self._starts)
        lengths = np.array([max(candidate.source.said, SHORT_SESSION) for candidate in self.candidates])
        relative_lengths = 0.25 + 0.75 * lengths / USUAL_SESSION  # as in BM25
        self._add_to_candidates("session", counts / (counts + 0.6 * relative_lengths[:, None]) @ term_weights)
        self._add_to_candidates("mentioned", (counts > 0) @ term_weights)
        self._add_to_candidates("best_window", self.best_of_each(self.features["window"]))
        self._add_to_candidates("length", np.log(lengths / SHORT_SESSION))

    def _add_meaning_features(self, vectors: list[bytes | None]) -> None:
        """Compare vectors. A passage that has none, or none yet, gets the similarity that its words suggest."""
        similarities = weights.USUAL_SIMILARITY + weights.SIMILARITY_OF_WORDS * self.features["window"]
        known = [row for row, vector in enumerate(vectors) if vector]
        if (question := self.retriever.vector) and known:
            cosines = unpacked([vector for vector in vectors if vector]) @ question.values
            similarities[known] = question.similarity(cosines)
        self.features["similarity"] = similarities
        is_prompt = self.rows["kind"] == CODES[PROMPT]
        begins = (is_prompt & (self.rows["start"] == 0)) | (np.diff(self.owners, prepend=-1) != 0)
        exchanges = np.cumsum(begins) - 1
        self.features["exchange"] = np.maximum.reduceat(similarities, np.flatnonzero(begins))[exchanges]

        shares = np.where(is_prompt, 1, 0.02)
        means = np.add.reduceat(shares * similarities, self._starts) / np.add.reduceat(shares, self._starts)
        self._add_to_candidates("topic", means)
        self._add_to_candidates("best_similarity", self.best_of_each(similarities))

    def _add_other_features(self) -> None:
        rows = self.rows
        self.features["narration"] = _floats((rows["kind"] == CODES[REPLY]) & (rows["digest"] == 0))
        self.features["summary"] = _floats(rows["kind"] == CODES[COMPACTION])
        self.features["early"] = OPENING_EVENTS / (OPENING_EVENTS + rows["position"])
        self.features["date"] = _timeliness(rows["time"], self.retriever.time_ranges)
        self._add_to_candidates("date", self.best_of_each(self.features["date"]))

    def _add_to_candidates(self, name: str, values: Floats) -> None:
        for candidate, value in zip(self.candidates, values.tolist(), strict=True):
            candidate.features[name] = value

    def column(self, name: str) -> Floats:
        """Return a feature for each row: the passage's own, or else its candidate's."""
        if name in self.features:
            return self.features[name]
        return np.array([candidate.features.get(name, 0) for candidate in self.candidates])[self.owners]

    def ranked(self, feature_weights: Mapping[str, float]) -> list[Candidate]:
        """Give the candidates their odds and their best passages, and return them with the best first."""
        if not self.candidates:
            return []
        odds = np.sum([weight * self.column(name) for name, weight in feature_weights.items()], axis=0)
        totals = np.logaddexp.reduceat(odds, self._starts).tolist()
        ends = [*self._starts[1:].tolist(), len(odds)]
        for candidate, total, start, end in zip(self.candidates, totals, self._starts.tolist(), ends, strict=True):
            candidate.odds = candidate.features["first_pass"] = total
            best = start + np.argsort(-odds[start:end], kind="stable")[:PASSAGES_KEPT]
            candidate.passages = self._passages(best, odds[best] - total)
        return in_order(self.candidates)

    def _passages(self, chosen: NDArray[np.intp], odds: Floats) -> list[ScoredPassage]:
        rows = self.rows[chosen][["at", "start", "end", "kind", "time", "position", "heading"]].tolist()
        narrations = self.features["narration"][chosen].tolist()
        return [
            ScoredPassage(at, start, end, KINDS[kind], time, position, heading, share, bool(narration))
            for (at, start, end, kind, time, position, heading), share, narration in zip(
                rows, odds.tolist(), narrations, strict=True
            )
        ]


def in_order(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Sort candidates by their odds, with ties broken alike on every machine."""
    return sorted(candidates, key=lambda one: (-round(one.odds, 3), -one.source.ended, one.source.subject))


def _floats(truths: NDArray[np.bool_]) -> Floats:
    return truths.astype(np.float32)


def _load(retriever: Retriever, candidates: Sequence[Candidate]) -> tuple[NDArray[Any], list[bytes | None]]:
    """Return the candidates' rows, and each row's stored vector."""
    rows = []
    for number, candidate in enumerate(candidates):
        if call := candidate.tool_call:
            span = NO_PASSAGE, NO_PASSAGE
            rows.append((number, call.position, *span, call.at, call.key, call.kind, call.time, 0, 0, None))
        rows += retriever.view.db.execute(ROWS_OF_SOURCE, (number, candidate.source.id))
    return np.array([row[:-1] for row in rows], ROW), [row[-1] for row in rows]


def _copies(rows: NDArray[Any], candidates: Sequence[Candidate]) -> NDArray[np.bool_]:
    """Say of each row whether it repeats a passage of another candidate, as a fork's first turns do."""
    _, groups, counts = np.unique(rows["key"] ^ rows["start"], return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[groups] > 1)
    matches = []
    for number, position, start, _, at, key, kind, time, _, _ in rows[repeated].tolist():
        source = candidates[number].source
        matches.append(Match(0, at, source.owner, source.id, kind, key, time, position, 0, start))
    kept = set(originals(matches, {candidate.source.id: candidate.source for candidate in candidates}))
    is_copy = np.zeros(len(rows), bool)
    is_copy[repeated] = [match not in kept for match in matches]
    return is_copy


def _timeliness(times: NDArray[np.int64], ranges: Sequence[TimeRange]) -> Floats:
    """Return 1 for a time within one of the ranges, fading to 0 outside. It fades faster before a range than after."""
    days_off = np.full(len(times), math.inf)
    for start, end in ranges:
        days_off = np.minimum(days_off, np.maximum(3 * (start - times), times - end).clip(0) / DAY)
    timeliness: Floats = np.exp(-days_off / FADING_DAYS)
    return timeliness
