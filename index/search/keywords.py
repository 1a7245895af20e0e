"""Ranking for a query whose words must all be in one passage."""

import math
from collections import Counter

from tantivy import Query

from crdt.sessions import CHUNK, COMPACTION, EDIT, READ
from index.passages import CODES
from index.reader import Index
from index.search.leaders import Match, leading, originals, sources_of
from index.search.matching import EXACT_SCORE
from index.search.query import Question
from index.search.request import Hit, Tier
from index.text import Snapshot

KIND_WEIGHTS = {CODES[COMPACTION]: 0.7, CODES[READ]: 0.6}
MENTION_WEIGHT = 0.1  # for each doubling of a session's matching passages
EDITED_WEIGHT = 2  # for a session that wrote an identifier, which many others only print or mention
SPARE_OWNERS = 20  # beyond the limit, since weights and signals reorder the leaders
REPEATS_SHOWN, REPEAT_WEIGHT = 2, 0.3


def _strength(match: Match) -> tuple[bool, float, int, int]:
    exact = match.score >= EXACT_SCORE
    score = (match.score - exact * EXACT_SCORE) * KIND_WEIGHTS.get(match.kind, 1)
    return exact, round(score, 2), match.time, match.key


def rank(
    index: Index, snapshot: Snapshot, query: Query, limit: int, loosest: Tier, question: Question
) -> tuple[list[Hit], int]:
    """Return a hit for each leading session or note, and how many match in all."""
    found, complete = leading(snapshot, query, limit + SPARE_OWNERS)
    sources = sources_of(index, {match.source for match in found})
    matches = sorted(originals(found, sources), key=_strength, reverse=True)
    mentions = Counter(match.owner for match in matches)
    editors = {match.owner for match in matches if match.kind == CODES[EDIT]}
    edited_weight = EDITED_WEIGHT if question.seeks_name else 1
    hits: dict[int, Hit] = {}
    repeats: Counter[tuple[float, int]] = Counter()
    for match in matches:
        if match.owner not in hits:
            exact, score, *_ = _strength(match)
            # Passages of one length and score are nearly always one text.
            repeats[score, match.length] += 1
            score *= REPEAT_WEIGHT if repeats[score, match.length] > REPEATS_SHOWN else 1
            score *= 1 + MENTION_WEIGHT * math.log2(mentions[match.owner])
            if match.owner in editors or sources[match.source].kind != CHUNK:  # a note keeps its lead
                score *= edited_weight
            hits[match.owner] = Hit(
                sources[match.source], score, Tier.EXACT if exact else loosest, match.at, match.time
            )
    copied = len({match.owner for match in found}) - len(hits)
    ranked = sorted(hits.values(), key=lambda hit: (hit.tier is not Tier.EXACT, -hit.score))
    kept = [hit for place, hit in enumerate(ranked) if place < limit + SPARE_OWNERS or hit.source.kind != CHUNK]
    return kept, len(hits) if complete else len(snapshot.distinct(query, "owner")) - copied
