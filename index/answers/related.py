"""Finds the earlier sessions and notes that bear on a prompt. Search always finds something, but this seldom does.

A session must be close to the prompt in meaning, or hold most of its distinctive words. It counts for more if it was
on the same branch, ended lately, or edited the files in hand.
"""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crdt.sessions import CHUNK, COMPACTION, PROMPT
from index.answers.changes import mark_changed
from index.answers.records import LISTED, Records, listed
from index.answers.reversals import mark_reversed
from index.core.scope import Scope
from index.core.sources import Source, believed_time
from index.extract.names import Kind
from index.extract.passages import PASSAGE_WIDTH
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import engine, matching, relevance, weights
from index.search.candidates import Candidate, Retriever, candidates_for
from index.search.dates import DAY
from index.search.injection_gate import WeightedPrompt, without_links
from index.search.page import Page
from index.search.passage_scoring import PassageTable
from index.search.query import parse
from index.search.request import Hit, Matches, Request

CANDIDATES = 6  # from each way of finding them
EMBEDDED_WIDTH = 400  # characters of the prompt; the hook has no time for more
THRESHOLDS = -0.75, -0.15  # the log odds that the first session needs, and the second
# A passage needs nothing else if it has this share of the distinctive words, and they weigh so many unique ones.
CLEAR_SHARE = 0.7
LATER_CLEAR_SHARE = 0.95  # a session's later prompts are mostly about what it has in hand already
CLEAR_WORDS = 2.4
BACKGROUND_PLACE = 7  # this candidate's similarity shows how close the memory comes to the prompt by chance
USUAL_BACKGROUND = 0.5
RECENT_DAYS = 1.5
OPENING_EVENTS = 3
NOTE_SIMILARITY = 0.9
ROOMS = 1300, 850  # bytes of passages for the first session, and for the second


class Situation(NamedTuple):
    """A prompt, and where it is sent."""

    prompt: str
    now: int
    scope: Scope  # the project, without the calling session
    branch: str = ""  # empty on a branch that all kinds of work share

    @property
    def request(self) -> Request:
        return Request(without_links(self.prompt), self.now, self.scope, limit=len(THRESHOLDS), rerank=False)


def _files(view: IndexView, sources: list[Source], *, edited: bool) -> list[tuple[int, int]]:
    """Return the source and the name of each file that some sessions touched, or only of those that they edited."""
    query = f"""SELECT DISTINCT source, name FROM chunks CROSS JOIN work USING (arrival)
                WHERE source IN {LISTED} AND state >= ? AND {Kind.FILE.holds("+name")}"""
    return view.db.execute(query, (listed(source.id for source in sources), edited)).fetchall()


def _shared_files(view: IndexView, own: list[Source], others: list[Source]) -> list[float]:
    """Score sessions by the files in hand that they edited, around 0. A file that many edited counts for less."""
    in_hand = {name for _, name in _files(view, own, edited=False)}
    edits = [edit for edit in _files(view, others, edited=True) if edit[1] in in_hand] if in_hand else []
    editors = Counter(name for _, name in edits)
    shares = defaultdict[int, float](float)
    for source, name in edits:
        shares[source] += 1 / editors[name]
    scores = [math.log1p(shares[source.id]) for source in others]
    return [score - sum(scores) / len(scores) for score in scores]


def _candidates(retriever: Retriever, situation: Situation) -> list[Candidate]:
    records = Records(retriever.view, situation.scope)
    sources = retriever.by_words(retriever.terms.scored_in_passages, CANDIDATES) + retriever.by_meaning(CANDIDATES)
    sources += records.latest_sessions(CANDIDATES // 3)
    if situation.branch:
        sources += records.within(branch=situation.branch).latest_sessions(CANDIDATES // 2)
    return list(candidates_for(sources).values())


def scored_candidates(view: IndexView, situation: Situation) -> list[Candidate]:
    """Return the sessions and notes that may bear on a prompt, each with the features of `weights.RELATED`."""
    request = situation.request
    snapshot = view.text.snapshot
    prompt = WeightedPrompt(snapshot, request.text)
    if len(prompt.weights) < 2:  # it only steers the work in hand
        return []
    filters = matching.filters_of(view, request)
    retriever = relevance.retriever_for(view, snapshot, filters, parse(request.text), request.now, EMBEDDED_WIDTH)
    table = PassageTable(retriever, _candidates(retriever, situation) if retriever.terms.all else [])
    candidates = table.ranked(weights.FIRST_PASS)
    if not candidates:
        return []
    _add_situation_features(view, situation, candidates)
    _add_word_features(table, prompt)
    similarities = sorted((candidate.features["best_similarity"] for candidate in candidates), reverse=True)
    background = similarities[BACKGROUND_PLACE] if len(similarities) > BACKGROUND_PLACE else USUAL_BACKGROUND
    for candidate in candidates:
        candidate.features |= {"bias": 1, "background": background, "has_vector": retriever.vector is not None}
    return candidates


def _add_word_features(table: PassageTable, prompt: WeightedPrompt) -> None:
    """Add how much of the prompt's distinctive words a candidate's best passage holds. Narration does not count."""
    terms = table.retriever.terms.all
    rarities = np.array([prompt.weight_of_term(term.stem) for term in terms])
    # In a script without spaces, a pair of characters that occurs nowhere mostly straddles two words.
    rarities[[" " in term.stem and not term.count for term in terms]] /= 3
    held = np.where(table.features["narration"], 0, table.held @ rarities)
    for candidate, weight in zip(table.candidates, table.best_of_each(held).tolist(), strict=True):
        candidate.features["rare_words"] = math.log1p(weight)
        share = candidate.features["share"] = weight / max(rarities.sum(), 1)
        least_share = CLEAR_SHARE if candidate.features["opening"] else LATER_CLEAR_SHARE
        candidate.features["clear"] = share >= least_share and weight >= CLEAR_WORDS * prompt.snapshot.rarity(1)


def _add_situation_features(view: IndexView, situation: Situation, candidates: list[Candidate]) -> None:
    session = situation.scope.without_session
    own = view.copies(Scope(kinds=[CHUNK], session=session)) if session else []
    shared_files = _shared_files(view, own, [candidate.source for candidate in candidates])
    for candidate, files in zip(candidates, shared_files, strict=True):
        source = candidate.source
        days = max(situation.now - believed_time(source.ended), 0) / DAY
        candidate.features |= {
            "same_branch": bool(situation.branch) and source.branch == situation.branch,
            "recent": math.exp(-days / RECENT_DAYS),
            "files": files,
            "opening": all(copy.events <= OPENING_EVENTS for copy in own),
        }


def _chosen_sessions(candidates: list[Candidate]) -> list[Hit]:
    sessions = [candidate for candidate in candidates if candidate.source.kind == CHUNK]
    for candidate in sessions:
        candidate.odds = weights.log_odds(candidate.features, weights.RELATED)
    sessions.sort(key=lambda candidate: -candidate.odds)
    likely = [one for one, least in zip(sessions, THRESHOLDS, strict=False) if one.odds >= least]
    chosen = [candidate for candidate in likely if candidate.features["has_vector"]]
    chosen = chosen or [candidate for candidate in sessions if candidate.features["clear"]][:1]
    return [relevance.hit_of(candidate, math.exp(weights.SHARPNESS * candidate.odds)) for candidate in chosen]


def _tells_something(hit: Hit) -> bool:
    """Say whether a session's passages are more than a short request that got no answer."""
    return any(passage.kind != PROMPT or len(passage.text) > PASSAGE_WIDTH // 2 for passage in hit.passages)


def related(view: IndexView, situation: Situation) -> list[Hit]:
    """Return the notes that are close to a prompt in meaning, and then the sessions that would help, with passages."""
    candidates = scored_candidates(view, situation)
    texts = Texts(view)
    request = situation.request
    notes = [
        relevance.hit_of(candidate, 1)
        for candidate in candidates
        if candidate.source.kind != CHUNK
        and candidate.features["has_vector"]
        and candidate.features["best_similarity"] >= NOTE_SIMILARITY
    ]
    sessions = _chosen_sessions(candidates)
    for hit in sessions:  # a part of a compaction's summary cannot be read by itself
        hit.scored = [passage for passage in hit.scored if not passage.is_narration and passage.kind != COMPACTION]
        hit.at = hit.scored[0].at if hit.scored else 0
    found = [*notes, *(hit for hit in sessions if hit.scored)]
    hits = engine.results_of(texts, replace(request, limit=len(found) + 1), Matches(found, len(found))).hits
    notes = [hit for hit in hits if hit.source.kind != CHUNK]
    sessions = [hit for hit in hits if hit.source.kind == CHUNK]
    for hit, room in zip(sessions, ROOMS, strict=False):
        Page(texts, engine.needles_for(request), room).fill([hit])
    sessions = list(filter(_tells_something, sessions))
    mark_reversed(texts, sessions, request.text)
    mark_changed(view, sessions)
    return notes + sessions
