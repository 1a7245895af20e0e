"""Ranking for a question, in three passes that each look more closely at fewer candidates."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from index.reader import Index
from index.search import weights
from index.search.candidates import Candidate, Evidence
from index.search.dates import dates_in
from index.search.matching import Filters
from index.search.query import Question, parse
from index.search.reading import Reader
from index.search.request import Hit, Request, Tier
from index.search.terms import terms_of
from index.search.texts import Texts
from index.text import Snapshot, within
from index.vectors.table import stored_model

if TYPE_CHECKING:
    from index.models.encoder import Encoder

CANDIDATES = 24
# How many go on to a pass, and how far behind the leader they may be, in log odds.
READ, READ_WITHIN = 10, 6.0
RERANKED, RERANKED_WITHIN = 5, 4.0
SHARPNESS = 0.4  # turns log odds into a score that signals can multiply


def evidence_for(index: Index, snapshot: Snapshot, filters: Filters, question: Question, now: int) -> Evidence:
    spans, rest = dates_in(question.text, now)
    undated = parse(rest) if spans else question
    question = undated if any(word.stems for word in undated.words) else question
    models, vector = index.models, None
    if models.enabled and stored_model(index.db)[0] == models.identity and (embedder := models.embedder):
        vector = embedder.embed([question.text], asking=True)[0]
    return Evidence(index, snapshot, filters, terms_of(question, snapshot, models.words), spans, vector)


def odds(candidate: Candidate, weighting: Mapping[str, float]) -> float:
    fitted = sum(weighting.get(name, 0) * value for name, value in candidate.features.items())
    return float(fitted + weights.NAMED * candidate.features["named"])


class Ranking:
    """Candidates in order, each with how far it is behind the leader."""

    def __init__(self, candidates: list[Candidate]) -> None:
        self.order = [(0.0, one) for one in candidates]
        self.weigh(len(candidates), weights.GLANCE)

    def contenders(self, count: int, reach: float) -> list[Candidate]:
        return [one for behind, one in self.order[:count] if behind <= reach]

    def weigh(self, count: int, weighting: Mapping[str, float]) -> None:
        """Reorder the first so many. The rest stay behind them."""
        first = [(odds(one, weighting), one) for _, one in self.order[:count]]
        first.sort(key=lambda pair: (-round(pair[0], 3), -pair[1].source.ended, pair[1].source.subject))
        ordered, rest = [(first[0][0] - value, one) for value, one in first], self.order[count:]
        gap = max(ordered[-1][0] + 0.01 - rest[0][0], 0) if rest and first else 0
        self.order = ordered + [(behind + gap, one) for behind, one in rest]


def rerank(reranker: "Encoder", question: str, candidates: list[Candidate]) -> None:
    for one, logit in zip(candidates, reranker.logits(question, [one.digest for one in candidates]), strict=True):
        one.features["reranker"], one.features["sure"] = logit, max(logit, 0)  # a yes tells more than a no


def ranked(evidence: Evidence, request: Request, texts: Texts) -> Ranking:
    ranking = Ranking(evidence.candidates(max(CANDIDATES, request.limit + 4)) if evidence.terms.all else [])
    models = evidence.index.models
    read = ranking.contenders(READ, READ_WITHIN)
    Reader(texts, request.text, evidence.terms, models.words).read(read)
    ranking.weigh(len(read), weights.READ)
    close = ranking.contenders(min(RERANKED, len(read)), RERANKED_WITHIN)
    if request.rerank and len(close) > 1 and all(one.digest for one in close) and (reranker := models.reranker):
        rerank(reranker, request.text, close)
        ranking.weigh(len(close), weights.RERANKED)
    return ranking


def hit_of(candidate: Candidate, score: float) -> Hit:
    return Hit(candidate.source, score, Tier.RELEVANT, candidate.at, candidate.times.get(candidate.at, 0))


def rank(evidence: Evidence, request: Request, texts: Texts) -> tuple[list[Hit], int]:
    """Return the leading hits, and how many sessions and notes hold a term or are close in meaning."""
    hits = [hit_of(one, math.exp(-SHARPNESS * behind)) for behind, one in ranked(evidence, request, texts).order]
    matching = evidence.snapshot.distinct(within(evidence.terms.matching, evidence.filters.visible), "owner")
    return hits, len({*matching, *(hit.source.owner for hit in hits)})
