"""Ranking for a query whose words must all be in one message or tool call."""

import math
from collections import Counter
from typing import NamedTuple

from tantivy import Query

from crdt.sessions import CHUNK, COMPACTION, EDIT, READ
from index.core.indexed_texts import CODES
from index.core.text import Snapshot
from index.reader.view import IndexView
from index.search.matching import EXACT_SCORE
from index.search.query import Question
from index.search.request import Hit, Tier
from index.search.top_k import Match, originals, sources_of, top_matches

KIND_WEIGHTS = {CODES[COMPACTION]: 0.7, CODES[READ]: 0.6}
MENTION_WEIGHT = 0.1  # for each doubling of a session's matching texts
EDITED_WEIGHT = 2  # for a session that wrote an identifier, which many others only print or mention
SPARE_OWNERS = 20  # beyond the limit, since weights and signals change the order
REPEATS_SHOWN = 2  # sessions with the same text, before the others lose weight
REPEAT_WEIGHT = 0.3
LEAST_SCORE = 0.001  # a word that is in nearly every text scores 0, and scores are compared by their ratios


class _Strength(NamedTuple):
    """Orders matches. The time and the key break ties alike on every machine."""

    exact: bool
    score: float
    time: int
    key: int


def _strength(match: Match) -> _Strength:
    exact = match.score >= EXACT_SCORE
    score = match.score - EXACT_SCORE if exact else match.score
    return _Strength(exact, round(score * KIND_WEIGHTS.get(match.kind, 1), 2), match.time, match.key)


def rank(
    view: IndexView, snapshot: Snapshot, query: Query, limit: int, inexact_tier: Tier, question: Question
) -> tuple[list[Hit], int]:
    """Return a hit for each of the best sessions and notes, and how many match in all."""
    with_copies, complete = top_matches(snapshot, query, limit + SPARE_OWNERS)
    sources = sources_of(view, {match.source for match in with_copies})
    matches = sorted(originals(with_copies, sources), key=_strength, reverse=True)
    mentions = Counter(match.owner for match in matches)
    editors = {match.owner for match in matches if match.kind == CODES[EDIT]}
    edited_weight = EDITED_WEIGHT if question.seeks_name else 1
    hits: dict[int, Hit] = {}
    repeats: Counter[tuple[float, int]] = Counter()
    for match in matches:
        if match.owner in hits:
            continue
        source = sources[match.source]
        exact, score, _, _ = _strength(match)
        # Texts of one length and score are nearly always one text.
        repeats[score, match.length] += 1
        if repeats[score, match.length] > REPEATS_SHOWN:
            score *= REPEAT_WEIGHT
        score *= 1 + MENTION_WEIGHT * math.log2(mentions[match.owner])
        if match.owner in editors or source.kind != CHUNK:  # a note keeps its lead
            score *= edited_weight
        hits[match.owner] = Hit(
            source, max(score, LEAST_SCORE), Tier.EXACT if exact else inexact_tier, match.at, match.time
        )

    ranked = sorted(hits.values(), key=lambda hit: (hit.tier is not Tier.EXACT, -hit.score))
    kept = [hit for place, hit in enumerate(ranked) if place < limit + SPARE_OWNERS or hit.source.kind != CHUNK]
    if complete:
        return kept, len(hits)
    only_copies = len({match.owner for match in with_copies}) - len(hits)
    return kept, len(snapshot.distinct(query, "owner")) - only_copies
