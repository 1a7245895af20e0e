"""Passages, the unit that is ranked and shown for a question: a short message, or a few paragraphs of a long one.

A passage is read in the context of its request, the latest prompt before it that says more than "yes, go on".
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from crdt.sessions import PROMPT, REPLY
from index.core.formatting import shortened
from index.core.indexed_texts import DIALOGUE, IndexedText
from index.extract import prose

PASSAGE_WIDTH = 700  # characters
HEADING_WIDTH = 120
SHORTEST_REQUEST = 30
FOLLOW_UP_WIDTH = 200  # a shorter prompt is likely to lean on the request before it
# Bytes that a text needs to be worth a vector. For a reply, narration such as "Let me look" does not count.
SHORTEST_EMBEDDED = 16
SHORTEST_REPLY = 30
SHORTEST_BESIDE_NARRATION = 80
INTERJECTION_WIDTH = 15  # such as "Perfect!", which is no narration
LONGEST_NARRATION = 400
# A longer message is a pasted log or file, and only its start and its end get vectors.
FIRST_EMBEDDED, LAST_EMBEDDED = 24, 4
# Where a text is best cut: before a heading, or else after a paragraph, a line, a sentence or a word.
BREAKS = [re.compile(pattern) for pattern in (r"\n\n(?=#)", r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"\s")]


class Heading(NamedTuple):
    """A request, as the passages that follow it know it."""

    at: int
    text: str


NO_HEADING = Heading(0, "")


class Passage(NamedTuple):
    message: IndexedText
    start: int
    end: int
    heading: Heading
    embedded: bool  # whether it is worth a vector

    @property
    def text(self) -> str:
        return self.message.text[self.start : self.end]


def spans(text: str, width: int = PASSAGE_WIDTH) -> Iterator[tuple[int, int]]:
    """Cut a text into spans of similar length, up to a fifth over `width`. Yield the start and end of each."""
    start = 0
    longest = width * 6 // 5
    while (left := len(text) - start) > longest:
        even = left // math.ceil(left / width)
        end = _break_near(text, start + even, start + even * 3 // 5, start + min(even * 4 // 3, longest))
        yield start, end
        start = end
    yield start, len(text)


def _break_near(text: str, ideal: int, earliest: int, latest: int) -> int:
    for pattern in BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, earliest, latest)]:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal


def heading_text(prompt: str) -> str:
    return shortened(prompt, HEADING_WIDTH)


def in_context(heading: str, text: str) -> str:
    """Return what a passage's vector is made from."""
    return f"{heading}\n{text.strip()}".lstrip()


def _size(text: str) -> int:
    """Return a text's bytes, which tell how much it says better than its characters do in Chinese or Japanese."""
    return len(text.encode())


def _has_substance(message: IndexedText) -> bool:
    length = _size(message.text)
    if message.kind != REPLY:
        return length >= SHORTEST_EMBEDDED
    if not SHORTEST_REPLY <= length < LONGEST_NARRATION:
        return length >= SHORTEST_REPLY
    sentences = list(prose.sentences(message.text))
    if message.text.rstrip().endswith(":"):  # its last sentence announces a tool call
        sentences = [sentence for sentence in sentences if not sentence.endswith(":")]
    stated = _size(" ".join(sentences))
    narrates = length - stated > INTERJECTION_WIDTH
    return stated >= (SHORTEST_BESIDE_NARRATION if narrates else SHORTEST_REPLY)


def cut_into_passages(message: IndexedText, heading: Heading) -> tuple[list[Passage], Heading]:
    """Return a text's passages, given the heading before it, and the heading after it. A tool call has no passages."""
    if message.kind not in DIALOGUE:
        return [], heading
    is_follow_up = message.kind == PROMPT and len(message.text) < FOLLOW_UP_WIDTH
    first_heading = heading if message.kind == REPLY or is_follow_up else NO_HEADING
    if message.kind == PROMPT and (len(message.text) >= SHORTEST_REQUEST or not heading.at):
        heading = Heading(message.at, heading_text(message.text))
    later_heading = heading if message.kind in (PROMPT, REPLY) else NO_HEADING
    has_substance = _has_substance(message)
    parts = list(spans(message.text))
    passages = []
    for number, (start, end) in enumerate(parts):
        embedded = has_substance and not FIRST_EMBEDDED <= number < len(parts) - LAST_EMBEDDED
        passages.append(Passage(message, start, end, later_heading if number else first_heading, embedded))
    return passages, heading
