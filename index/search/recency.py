"""For a question about how things are now, favours later work, since code changes and an old answer may be wrong."""

from collections.abc import Sequence

from index.core.sources import believed_time
from index.search.candidates import Candidate
from index.search.dates import DAY

# How far a later session may fall short of the first one, and still be about the same thing.
SIMILARITY_SHORTFALL = 0.25
CLOSEST = 1.2  # a higher similarity shows only that a passage repeats the question's words
WINDOW_SHORTFALL = 0.3
LATENESS_WEIGHT = 6.0  # in log odds, when choosing among such sessions


def _time(candidate: Candidate) -> int:
    return believed_time(candidate.source.ended)


def add_recency(candidates: Sequence[Candidate], emphasis: float) -> None:
    """Give each candidate its place in time among the others, from 0 to `emphasis`. Mere talk changes no code."""
    for place, candidate in enumerate(sorted(candidates, key=_time)):
        candidate.features["lateness"] = lateness = place / max(len(candidates) - 1, 1)
        candidate.features["recency"] = emphasis * lateness if candidate.source.worked else 0


def newer_on_subject(ranked: Sequence[Candidate]) -> Candidate | None:
    """Return the session that is likeliest to have changed what the first one says, if any came after it."""
    first = ranked[0].features
    later = [
        candidate
        for candidate in ranked[1:]
        if candidate.features["recency"]
        and _time(candidate) > _time(ranked[0]) + DAY
        and candidate.features["best_similarity"] >= min(first["best_similarity"], CLOSEST) - SIMILARITY_SHORTFALL
        and candidate.features["best_window"] >= first["best_window"] - WINDOW_SHORTFALL
    ]
    return max(
        later, key=lambda one: one.features["first_pass"] + LATENESS_WEIGHT * one.features["lateness"], default=None
    )
