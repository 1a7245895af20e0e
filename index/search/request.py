"""The request that a search takes, and the results that it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from index.core.indexed_texts import DIALOGUE
from index.core.scope import EVERYTHING, Scope
from index.core.sources import Source

MAX_QUERY = 10_000  # characters that are read of a query, which may be a pasted log
NEWER = "newer than the first hit"  # a mark
LEAST_CONFIDENCE = 0.25  # well under even odds, since doubt hides most of an answer


class Tier(StrEnum):
    """How closely a hit matches."""

    EXACT = "exact"  # every word as typed, in one text
    FORMS = "forms"  # every word in some form
    CLOSE = "close"  # a word was spelt otherwise, or lay inside another
    RELEVANT = "relevant"  # some of the words, or the meaning
    NONE = "none"


@dataclass(frozen=True)
class Request:
    text: str
    now: int
    scope: Scope = EVERYTHING
    parts: Collection[str] | None = None  # kinds of text, such as prompts
    limit: int = 10
    rerank: bool = True  # false for a caller that has no time for it
    also: Sequence[str] = ()  # other wordings of the same question

    @property
    def wordings(self) -> list[str]:
        return list(dict.fromkeys(wording[:MAX_QUERY] for wording in (self.text, *self.also)))


@dataclass
class ScoredPassage:
    """A passage that may answer a question. Its text is the characters from `start` to `end` of the message at `at`."""

    at: int
    start: int
    end: int
    kind: str
    time: int
    position: int
    heading: int  # the locator of its request, or 0
    odds: float  # the logarithm of its share of its session's odds
    is_narration: bool = False  # a reply that says little more than "Let me look"

    @property
    def is_tool_call(self) -> bool:
        return self.kind not in DIALOGUE

    @property
    def order(self) -> tuple[int, int]:
        return self.position, self.start


@dataclass
class ShownPassage:
    kind: str
    text: str
    event: int | None
    request: str = ""  # the start of the prompt that it answers, unless that is shown anyway


@dataclass
class Hit:
    """A session or note, with the passage that stands for it."""

    source: Source
    score: float
    tier: Tier
    at: int  # the locator of that passage's message
    time: int
    scored: list[ScoredPassage] = field(default_factory=list)  # if it was ranked by relevance
    marks: list[str] = field(default_factory=list)
    matched: str = ""  # the kind of event that the snippet is from
    event: int | None = None
    snippet: str = ""
    highlights: list[tuple[int, int]] = field(default_factory=list)
    passages: list[ShownPassage] = field(default_factory=list)  # in the session's order; only the first hits have any

    @property
    def shown_text(self) -> str:
        """The text that is shown of the message at `at`."""
        return next((passage.text for passage in self.passages if passage.event == self.event), self.snippet)


@dataclass
class Matches:
    """What one wording finds, before signals are applied and any text is read."""

    hits: list[Hit]
    total: int
    confidence: float = 1  # the estimated chance that one of the first hits answers it
    withheld: int = 0

    @property
    def confident(self) -> bool:
        return bool(self.hits) and self.confidence >= LEAST_CONFIDENCE


@dataclass
class Results:
    hits: list[Hit]
    total: int
    tier: Tier
    confident: bool  # whether a hit is likely to answer the query
    confidence: float
    capped: bool = False  # whether there are more matches than `hits`
    withheld: int = 0  # matches that the caller may not see
