"""Estimates whether the memory answers a question at all. Ranking alone always puts something first."""

import math

from index.search import weights
from index.search.candidates import Candidate, Retriever

LARGE_MEMORY = 2000  # passages; in so many, a word that occurs nowhere shows that its subject never came up
LEAST_BY_WORDS = 0.4  # a weaker match by words alone is mostly one common word, with no meaning to back it


def evidence_of(retriever: Retriever, ranked: list[Candidate]) -> dict[str, float]:
    """Return the features that tell whether any of the first candidates answers the question at all."""
    names = "best_similarity", "best_window", "mentioned", "work"
    evidence = {name: max(candidate.features.get(name, 0) for candidate in ranked[:3]) for name in names}
    terms = retriever.terms
    unknown = float(terms.weights @ [term.count == 0 for term in terms.all])
    size = min(retriever.snapshot.passage_count, LARGE_MEMORY)
    memory_size = math.log1p(size) / math.log(LARGE_MEMORY)
    return evidence | {"unknown": unknown * size / LARGE_MEMORY, "memory_size": memory_size, "bias": 1}


def confidence(retriever: Retriever, ranked: list[Candidate]) -> float:
    """Return the chance that one of the first candidates answers the question."""
    fitted = weights.CONFIDENCE if retriever.vector else weights.CONFIDENCE_BY_WORDS
    chance = 1 / (1 + math.exp(-weights.log_odds(evidence_of(retriever, ranked), fitted)))
    return chance if retriever.vector or chance >= LEAST_BY_WORDS else 0
