"""Finds the few sessions and notes that may answer a question: by its words, meaning, identifiers and dates."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tantivy import Query

from index.core.sources import Source
from index.core.text import Snapshot, among, any_of, between, within
from index.models.similarity import QuestionVector
from index.projections.passages import HAS_DIGEST
from index.reader.view import IndexView
from index.search.dates import DAY, TimeRange
from index.search.matching import Filters
from index.search.request import ScoredPassage
from index.search.terms import Terms
from index.search.top_k import Match, originals, sources_of, top_matches
from index.vectors.nearest import nearest
from index.vectors.table import IN_LIST, json_list

NEAREST_PER_CANDIDATE = 5  # vectors that are fetched for each candidate that is wanted
LEAST_SIMILARITY = 0.45  # for a candidate that shares no word with the question
FADING_DAYS = 7  # people speak of things for some days after they happen


@dataclass(eq=False)
class Candidate:
    """A session or note that is being ranked."""

    source: Source
    features: dict[str, float] = field(default_factory=dict)  # `index.search.weights` explains them
    tool_call: Match | None = None  # the one that matches best
    passages: list[ScoredPassage] = field(default_factory=list)  # its best ones, the best first
    odds: float = 0  # the logarithm of the odds that it answers the question
    excerpt: str = ""  # what the reranker reads


@dataclass
class Retriever:
    """Finds the candidates for one question. An owner is the number of a session or note, shared by its copies."""

    view: IndexView
    snapshot: Snapshot
    filters: Filters
    terms: Terms
    time_ranges: list[TimeRange]  # those that the question names
    vector: QuestionVector | None
    concerns_now: int  # as for a `Question`

    def candidates(self, count: int) -> list[Candidate]:
        """Return up to `count` candidates each by words and by meaning, and a few from each other way."""
        in_passages = self.terms.scored_in_passages
        name_scores = self._name_scores()
        most_named = sorted(name_scores, key=lambda owner: (-name_scores[owner], owner))[: count // 2]
        sources = self.by_words(in_passages, count) + self.by_meaning(count)
        sources += self.by_words(self.terms.scored_in_work, count // 2)
        if most_named:
            sources += self.by_words(within(self.terms.any_term, [among("owner", most_named)]), len(most_named))
        if self.time_ranges:
            during = any_of(between("time", start, end + FADING_DAYS * DAY) for start, end in self.time_ranges)
            sources += self.by_words(within(self.terms.any_term, [during]), count)

        by_owner = candidates_for(sources)
        for owner, candidate in by_owner.items():
            candidate.features["named"] = name_scores.get(owner, 0)
        self.add_tool_calls(by_owner.values())
        return list(by_owner.values())

    def by_words(self, query: Query, count: int) -> list[Source]:
        matches, _ = top_matches(self.snapshot, within(query, self.filters.visible), count)
        return self._best_sources(matches, count)

    def by_meaning(self, count: int) -> list[Source]:
        if not self.vector:
            return []
        view = self.view
        near = nearest(view.db, view.graph, self.vector.values, NEAREST_PER_CANDIDATE * count, self.filters.sources)
        similarities = {found.digest: float(self.vector.similarity(found.cosine)) for found in near}
        close = (digest for digest, similarity in similarities.items() if similarity >= LEAST_SIMILARITY)
        query = f"""SELECT digest, at, owner, source, passages.kind, key, time, position, end - start, start
                    FROM passages CROSS JOIN sources ON source = id WHERE {HAS_DIGEST} {IN_LIST}"""
        rows = view.db.execute(query, (json_list(close),))
        # Cubed, so that one close passage counts for more than many middling ones.
        matches = [Match(similarities[digest] ** 3, *columns) for digest, *columns in rows]
        visible = None if self.filters.sources is None else set(self.filters.sources)
        allowed = [
            match
            for match in matches
            if (visible is None or match.source in visible) and self.filters.allows(match.kind, match.time)
        ]
        return self._best_sources(allowed, count)

    def _best_sources(self, matches: list[Match], count: int) -> list[Source]:
        """Rank the sources of some matches. Each further match of one source counts for a third of the one before."""
        sources = sources_of(self.view, {match.source for match in matches})
        totals = defaultdict[int, float](float)
        seen = Counter[int]()
        for match in sorted(originals(matches, sources), reverse=True):
            totals[match.source] += match.score / 3 ** min(seen[match.source], 20)
            seen[match.source] += 1
        ranked = sorted(totals, key=lambda number: (-round(totals[number], 4), -sources[number].ended, number))
        return [sources[number] for number in ranked[:count]]

    def _name_scores(self) -> dict[int, float]:
        """Score the owners that hold the question's identifiers. The fewer hold one, the more each of them gains."""
        scores = defaultdict[int, float](float)
        for name in self.terms.names:
            owners = self.snapshot.distinct(within(name, self.filters.visible), "owner")
            for owner in owners:
                scores[owner] += 1 / math.sqrt(len(owners)) / len(self.terms.names)
        return scores

    def add_tool_calls(self, candidates: Iterable[Candidate]) -> None:
        """Give the candidates whose tool calls match best their best one."""
        by_owner = {candidate.source.owner: candidate for candidate in candidates}
        sources = {candidate.source.id: candidate.source for candidate in by_owner.values()}
        query = within(self.terms.scored_in_work, [*self.filters.visible, among("source", sources)])
        matches, _ = top_matches(self.snapshot, query, len(sources) // 2)
        for match in sorted(originals(matches, sources)):
            candidate = by_owner[match.owner]
            candidate.tool_call = match
            candidate.features["work"] = match.score
            candidate.features["verbatim"] = match.score**2  # stray words of a long output tell little


def candidates_for(sources: Iterable[Source]) -> dict[int, Candidate]:
    """Return a candidate for each owner, with the first of its sources."""
    by_owner: dict[int, Candidate] = {}
    for source in sources:
        by_owner.setdefault(source.owner, Candidate(source))
    return by_owner
