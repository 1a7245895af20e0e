"""Chooses the part of a passage that a hit shows, and what to highlight in it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from index.core.tokenizer import STOP_WORDS, UNSPACED, folded, terms
from index.search.matching import allowed_edits
from index.search.query import Question, character_pairs

WIDTH = 280
LEAD = 70  # characters shown before the first match
MAX_OCCURRENCES = 40  # of one needle in one passage
BLANKS = re.compile(r"\s+")
LETTERS = re.compile(r"[^\W_]+")
SENTENCE_END = re.compile(r"\n|[.!?] |[。！？]")


class Needle(NamedTuple):
    """A text to look for in a passage: one form of a word of the query."""

    text: str
    word: int  # needles of one word count once
    weight: float
    whole: bool  # whether it must be a whole word, and not the start or inside of one


class Snippet(NamedTuple):
    score: float
    text: str
    highlights: list[tuple[int, int]]


def needles_of(question: Question) -> list[Needle]:
    """Return each word of a query as typed, and with less weight its parts and stems."""
    if not question.words:
        return [Needle(question.text.lower(), 0, 1, False)]
    needles: dict[str, Needle] = {}
    for number, word in enumerate(question.key_words):
        typed = word.text.lower().strip(".,;:!?()'\"") or word.text.lower()
        forms = [term for term in (*word.terms, *word.parts) if term not in STOP_WORDS]
        forms += [stem.removesuffix("i") if len(stem) > 4 else stem for stem in word.stems]
        if word.unspaced:
            forms = [form for form in forms if not UNSPACED.search(form)]
            forms += character_pairs(folded(typed))
        for text in dict.fromkeys([typed, *forms]):
            weight = 1.0 if text == typed else 0.7 / max(len(word.parts), 1)
            group = number if text == typed or len(word.parts) == 1 else hash(text)
            whole = len(text) < 3 and text.isascii() and text.isalnum()
            needles.setdefault(text, Needle(text, group, weight, whole))
    return list(needles.values())


@lru_cache(maxsize=4096)
def _spelling(character: str) -> str:
    """Return a character as the index spells it, which is empty for a mark that it ignores."""
    return "".join(terms(character)) or folded(character)


def _occurrences(lower: str, needles: Sequence[Needle]) -> list[tuple[int, int, Needle]]:
    """Return the start and end of each needle in a text, in order. One inside a word weighs less."""
    occurrences = []
    for needle in needles:
        start = -1
        for _ in range(MAX_OCCURRENCES):
            start = lower.find(needle.text, start + 1)
            if start < 0:
                break
            end = start + len(needle.text)
            inside = start > 0 and lower[start - 1].isalnum() and needle.text[0].isascii() and needle.text[0].isalnum()
            if not (needle.whole and (inside or lower[end : end + 1].isalnum())):
                occurrences.append((start, end, needle._replace(weight=needle.weight / 3) if inside else needle))
    return sorted(occurrences)


def _occurrences_without_marks(lower: str, needles: Sequence[Needle]) -> list[tuple[int, int, Needle]]:
    """Find the needles in a text as the index spells it, and return their places in the text as it is."""
    spellings = list(map(_spelling, lower))
    places = [place for place, spelling in enumerate(spellings) for _ in spelling] + [len(lower)]
    found = _occurrences("".join(spellings), needles)
    return [(places[start], max(places[end], places[end - 1] + 1), needle) for start, end, needle in found]


def _misspellings(lower: str, needles: Sequence[Needle]) -> list[Needle]:
    """Return needles for the words of a text that are spelt nearly as the given needles are."""
    from rapidfuzz import distance, process

    words = list(set(LETTERS.findall(lower)))
    misspellings = []
    for needle in needles:
        edits = allowed_edits(needle.text)
        if edits and (
            match := process.extractOne(needle.text, words, scorer=distance.OSA.distance, score_cutoff=edits)
        ):
            misspellings.append(needle._replace(text=match[0]))
    return misspellings


def best_snippet(text: str, needles: Sequence[Needle], *, close: bool = False) -> Snippet:
    """Return the stretch of a text that holds most of the needles. With `close`, they may be spelt otherwise."""
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    if close:
        needles = [*needles, *_misspellings(lower, needles)]
    occurrences = _occurrences(lower, needles)
    if not occurrences and not lower.isascii():
        occurrences = _occurrences_without_marks(lower, needles)
    score, first, last = _best_stretch(occurrences)
    start, end = _bounds(text, first, last)
    return Snippet(score, *_render(text, start, end, occurrences))


def _best_stretch(occurrences: list[tuple[int, int, Needle]]) -> tuple[float, int, int]:
    """Return the score, start and end of the weightiest occurrences that fit in one snippet. The shorter wins a tie."""
    best = 0.0, 0, 0
    for number, (start, _, _) in enumerate(occurrences):
        weights: dict[int, float] = {}
        reach = start
        for _, end, needle in occurrences[number : number + MAX_OCCURRENCES]:
            if end > start + WIDTH - LEAD // 2 and weights:
                break
            if needle.weight > weights.get(needle.word, 0):
                weights[needle.word] = needle.weight
                reach = max(reach, end)
        score = sum(weights.values()) - (reach - start) / (10 * WIDTH)
        if score > best[0]:
            best = score, start, reach
    return best


def _bounds(text: str, first: int, last: int) -> tuple[int, int]:
    """Widen a stretch to a snippet, which begins and ends with a sentence where that fits, and else with a word."""
    if len(text) <= WIDTH:
        return 0, len(text)
    earliest = max(first - max(WIDTH - (last - first) - LEAD, 0), 0)
    if sentence_starts := [match.end() for match in SENTENCE_END.finditer(text, earliest, first)]:
        start = sentence_starts[-1]
    elif earliest == 0:
        start = 0
    else:
        start = max(text.find(" ", max(first - LEAD, 0), first) + 1, first - LEAD)

    end = max(start + WIDTH, last)
    if end >= len(text):
        return start, len(text)
    if sentence_ends := [match.end() for match in SENTENCE_END.finditer(text, last, end)]:
        return start, sentence_ends[-1]
    if " " in text[last:end]:
        return start, text.rfind(" ", last, end)
    return start, end


def _with_ending(text: str, end: int, needle: Needle) -> int:
    """Return where a highlight ends once it takes in the few letters that follow a stem."""
    if needle.whole or UNSPACED.search(needle.text) or not needle.text[-1].isalpha():
        return end
    ending = LETTERS.match(text, end, end + 6)
    return ending.end() if ending and ending[0].islower() else end


def _render(
    text: str, start: int, end: int, occurrences: list[tuple[int, int, Needle]]
) -> tuple[str, list[tuple[int, int]]]:
    """Return a stretch of text on one line, with `…` where a sentence is cut, and the highlights in that line."""
    starts_sentence = start == 0 or SENTENCE_END.search(text, max(start - 2, 0), start)
    ends_sentence = not text[end : end + WIDTH].strip() or SENTENCE_END.search(text, end - 2, end)
    shown = "" if starts_sentence else "…"
    highlights: list[tuple[int, int]] = []
    at = start
    for low, high, needle in occurrences:
        low = max(low, at)
        high = min(_with_ending(text, high, needle), end)
        if low < high:
            gap = BLANKS.sub(" ", text[at:low])
            shown += gap if shown else gap.lstrip()
            begins = highlights.pop()[0] if highlights and low == at else len(shown)  # adjoining ones are merged
            shown += BLANKS.sub(" ", text[low:high])
            highlights.append((begins, len(shown)))
            at = high
    rest = BLANKS.sub(" ", text[at:end]).rstrip()
    shown += rest if shown else rest.lstrip()
    if not ends_sentence:
        shown += "…"
    return shown, highlights
