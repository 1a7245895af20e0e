"""Ranking for a question, in two passes. The first scores passages, and the second asks the reranker about the best."""

import math

from index.core.text import Snapshot, within
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import weights
from index.search.candidates import Candidate, Retriever
from index.search.confidence import confidence
from index.search.dates import dates_in
from index.search.matching import Filters
from index.search.passage_scoring import PassageTable, in_order
from index.search.query import Question, parse
from index.search.recency import add_recency, newer_on_subject
from index.search.request import NEWER, Hit, Matches, Request, Tier
from index.search.sentence_scoring import SentenceScorer
from index.search.terms import terms_of
from index.vectors.table import stored_model

FIRST_PASS_SIZE = 12  # candidates from each way of finding them
SECOND_PASS_SIZE = 6
SECOND_PASS_MARGIN = 4.5  # how far a candidate may be behind the best one, in log odds
CLEAR_LEAD = 3.5  # the reranker hardly ever overturns so large a lead, and is not asked
NEWER_SCORE = 0.7
KEYWORD_SHARPNESS = 0.2  # as `weights.SHARPNESS`, but the keywords' own score counts too
EMBEDDED_WIDTH = 1000  # characters of a question


def retriever_for(
    view: IndexView, snapshot: Snapshot, filters: Filters, question: Question, now: int, width: int = EMBEDDED_WIDTH
) -> Retriever:
    """Work out a question's dates, terms and vector. Words that name a date are no terms, unless nothing else is."""
    time_ranges, rest = dates_in(question.text, now)
    if time_ranges:
        undated = parse(rest)
        if any(word.stems for word in undated.words):
            question = undated
    models = view.models
    has_vectors = models.enabled and stored_model(view.db)[0] == models.identity
    vector = models.question_vector(question.text[:width]) if has_vectors else None
    terms = terms_of(question, snapshot, models.words)
    concerns_now = 0 if time_ranges else question.concerns_now
    return Retriever(view, snapshot, filters, terms, time_ranges, vector, concerns_now)


def first_pass(retriever: Retriever, limit: int) -> PassageTable:
    count = max(FIRST_PASS_SIZE, limit + 2)
    candidates = retriever.candidates(count) if retriever.terms.all else []
    add_recency(candidates, retriever.concerns_now)
    return PassageTable(retriever, candidates)


def read_closely(retriever: Retriever, texts: Texts, question: str, candidates: list[Candidate]) -> bool:
    """Give candidates the features of the second pass. Return False if the models or their texts do not allow it."""
    models = retriever.view.models
    if not (reranker := models.reranker) or not (words := models.words):
        return False
    SentenceScorer(texts, retriever.terms, words).score(candidates)
    if not all(candidate.excerpt for candidate in candidates):
        return False
    logits = reranker.logits(question, [candidate.excerpt for candidate in candidates])
    for candidate, logit in zip(candidates, logits, strict=True):
        candidate.features["reranker"] = logit
    return True


def leading(ranked: list[Candidate]) -> list[Candidate]:
    """Return the candidates that may yet come first."""
    return [one for one in ranked[:SECOND_PASS_SIZE] if one.odds >= ranked[0].odds - SECOND_PASS_MARGIN]


def _second_pass(retriever: Retriever, texts: Texts, question: str, ranked: list[Candidate]) -> list[Candidate]:
    """Order the leading candidates anew, if they are close. The rest stay behind them."""
    close = leading(ranked)
    is_open = len(close) > 1 and close[0].odds - close[1].odds <= CLEAR_LEAD
    if not is_open or not read_closely(retriever, texts, question, close):
        return ranked
    last_odds = close[-1].odds
    for candidate in close:
        candidate.odds = weights.log_odds(candidate.features, weights.SECOND_PASS)
    shift = min(candidate.odds for candidate in close) - last_odds - 0.01
    for candidate in ranked[len(close) :]:
        candidate.odds += shift
    return in_order(close) + ranked[len(close) :]


def hit_of(candidate: Candidate, score: float) -> Hit:
    """Return a candidate's hit. It stands at the best passage, unless a tool call matches far better."""
    best = candidate.passages[0]
    hit = Hit(candidate.source, score, Tier.RELEVANT, best.at, best.time, candidate.passages)
    call = candidate.tool_call
    if call and call.score > 1.5 * candidate.features["best_window"]:
        hit.at, hit.time = call.at, call.time
    return hit


def score_passages(retriever: Retriever, hits: list[Hit], *, reorder: bool) -> None:
    """Give the best hits that keywords found their passages, as for a question. They may reorder those hits too."""
    candidates = [Candidate(hit.source) for hit in hits[:FIRST_PASS_SIZE]] if retriever.terms.all else []
    retriever.add_tool_calls(candidates)
    ranked = PassageTable(retriever, candidates).ranked(weights.FIRST_PASS)
    for hit, candidate in zip(hits, candidates, strict=False):
        hit.scored = candidate.passages
        if reorder and candidate.passages:
            hit.score *= math.exp(KEYWORD_SHARPNESS * min(candidate.odds - ranked[-1].odds, 100))


def rank(retriever: Retriever, request: Request, texts: Texts) -> Matches:
    """Return the best hits. Their total is that of the sessions and notes that hold a term or are close in meaning."""
    ranked = first_pass(retriever, request.limit).ranked(weights.FIRST_PASS)
    if not ranked:
        return Matches([], 0, confidence=0)
    if request.rerank:
        ranked = _second_pass(retriever, texts, request.text, ranked)
    hits = [hit_of(one, math.exp(weights.SHARPNESS * max(one.odds - ranked[0].odds, -100))) for one in ranked]
    if newer := newer_on_subject(ranked):
        hit = hits[ranked.index(newer)]
        hit.score = max((hits[0].score + hits[1].score) / 2, NEWER_SCORE)  # second place, with room on the page
        hit.marks.append(NEWER)
    with_term = retriever.snapshot.distinct(within(retriever.terms.any_term, retriever.filters.visible), "owner")
    total = len({*with_term, *(hit.source.owner for hit in hits)})
    return Matches(hits, total, confidence(retriever, ranked))
