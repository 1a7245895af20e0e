"""What a search asks, and what it answers."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from index.scope import EVERYTHING, Scope
from index.sources import Source


class Tier(StrEnum):
    EXACT = "exact"  # every word as typed, in one passage
    FORMS = "forms"  # every word in some form
    CLOSE = "close"  # a word was spelt otherwise, or lay inside another
    RELEVANT = "relevant"  # some of the words, or the meaning
    NONE = "none"


@dataclass(frozen=True)
class Request:
    text: str
    now: int
    scope: Scope = EVERYTHING
    passages: Collection[str] | None = None  # kinds of passage
    limit: int = 10
    rerank: bool = True  # hooks have no time for it


@dataclass
class Hit:
    """A session or note, with the passage that stands for it."""

    source: Source
    score: float
    tier: Tier
    at: int
    time: int
    marks: list[str] = field(default_factory=list)
    matched: str = ""  # the kind of what is quoted
    event: int | None = None
    snippet: str = ""
    highlights: list[tuple[int, int]] = field(default_factory=list)


@dataclass
class Results:
    hits: list[Hit]
    total: int
    tier: Tier
    capped: bool = False  # there is more than `hits`
    withheld: int = 0  # matches that the asker may not see
