"""Whether anything in the memory bears on a prompt. Search always finds something; this usually finds nothing."""

from dataclasses import replace

from index.reader import Index
from index.search import engine
from index.search.query import parse
from index.search.request import Hit, Request
from index.text import STEMS
from index.words import stems

THRESHOLD = 0.5


def pertinent(index: Index, request: Request) -> list[Hit]:
    """Return the hits worth an agent's attention unasked, the best first, with a `score` between 0.5 and 1."""
    wanted = {stem for word in parse(request.text).words for stem in word.stems}
    weights = {stem: index.text.snapshot.weight(STEMS, [stem]) for stem in wanted}
    if len(weights) < 2:
        return []
    hits = engine.search(index, replace(request, rerank=False)).hits
    for hit in hits:
        shared = wanted.intersection(stems(hit.snippet))
        hit.score = sum(map(weights.__getitem__, shared)) / sum(weights.values()) if len(shared) > 1 else 0
    return sorted((hit for hit in hits if hit.score >= THRESHOLD), key=lambda hit: -hit.score)
