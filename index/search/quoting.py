"""Choosing the words of a passage to show, and what to highlight in them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from index.search.matching import allowed_edits
from index.search.query import Question
from index.words import STOP_WORDS, UNSPACED

WIDTH, LEAD = 280, 70
MAX_OCCURRENCES = 40  # of one needle in one passage
BLANKS = re.compile(r"\s+")
LETTERS = re.compile(r"[^\W_]+")
SENTENCE_END = re.compile(r"\n|[.!?] |[。！？]")


class Needle(NamedTuple):
    text: str
    word: int  # needles of one word count once
    weight: float
    whole: bool  # else it may be the start or inside of a word


class Quote(NamedTuple):
    score: float
    text: str
    highlights: list[tuple[int, int]]


def needles_of(question: Question) -> list[Needle]:
    if not question.words:
        return [Needle(question.text.lower(), 0, 1, False)]
    found: dict[str, Needle] = {}
    for number, word in enumerate(question.telling):
        typed = word.text.lower().strip(".,;:!?()'\"") or word.text.lower()
        forms = [term for term in (*word.terms, *word.parts) if term not in STOP_WORDS]
        forms += [stem.removesuffix("i") if len(stem) > 4 else stem for stem in word.stems]
        if word.unspaced:
            forms = [form for form in forms if not UNSPACED.search(form)]
            forms += [run[at : at + 2] for run in UNSPACED.findall(typed) for at in range(max(len(run) - 1, 1))]
        for text in dict.fromkeys([typed, *forms]):
            weight = 1.0 if text == typed else 0.7 / max(len(word.parts), 1)
            group = number if text == typed or len(word.parts) == 1 else hash(text)
            found.setdefault(text, Needle(text, group, weight, len(text) < 3 and text.isascii() and text.isalnum()))
    return list(found.values())


@lru_cache(maxsize=4096)
def _base(character: str) -> str:
    return unicodedata.normalize("NFKD", character)[0].lower()[0] if character.isalpha() else character


def _occurrences(lower: str, needles: Sequence[Needle]) -> list[tuple[int, int, Needle]]:
    found = []
    for needle in needles:
        start = -1
        for _ in range(MAX_OCCURRENCES):
            if (start := lower.find(needle.text, start + 1)) < 0:
                break
            end = start + len(needle.text)
            inside = start > 0 and lower[start - 1].isalnum() and needle.text[0].isascii() and needle.text[0].isalnum()
            if not (needle.whole and (inside or lower[end : end + 1].isalnum())):
                found.append((start, end, needle._replace(weight=needle.weight / 3) if inside else needle))
    return sorted(found)


def _misspellings(lower: str, needles: Sequence[Needle]) -> list[Needle]:
    from rapidfuzz import distance, process

    words = list(set(LETTERS.findall(lower)))
    return [
        needle._replace(text=match[0])
        for needle in needles
        if (edits := allowed_edits(needle.text))
        and (match := process.extractOne(needle.text, words, scorer=distance.OSA.distance, score_cutoff=edits))
    ]


def quote(text: str, needles: Sequence[Needle], *, close: bool = False) -> Quote:
    """Return the stretch that holds most of the needles, from the start of its sentence where that fits."""
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    needles = [*needles, *_misspellings(lower, needles)] if close else needles
    found = _occurrences(lower, needles)
    if not found and not lower.isascii():
        found = _occurrences("".join(map(_base, lower)), needles)
    best, first, last = 0.0, 0, 0
    for number, (start, _, _) in enumerate(found):
        weights: dict[int, float] = {}
        reach = start
        for _, end, needle in found[number : number + MAX_OCCURRENCES]:
            if end > start + WIDTH - LEAD // 2 and weights:
                break
            if needle.weight > weights.get(needle.word, 0):
                weights[needle.word], reach = needle.weight, max(reach, end)
        if (score := sum(weights.values()) - (reach - start) / (10 * WIDTH)) > best:
            best, first, last = score, start, reach
    start, end = _bounds(text, first, last)
    return Quote(best, *_flattened(text, start, end, found))


def _bounds(text: str, first: int, last: int) -> tuple[int, int]:
    if len(text) <= WIDTH:
        return 0, len(text)
    earliest = max(first - max(WIDTH - (last - first) - LEAD, 0), 0)
    starts = [match.end() for match in SENTENCE_END.finditer(text, earliest, first)]
    start = starts[-1] if starts else earliest and max(text.find(" ", max(first - LEAD, 0), first) + 1, first - LEAD)
    end = max(start + WIDTH, last)
    if end < len(text):
        stops = [match.end() for match in SENTENCE_END.finditer(text, last, end)]
        end = stops[-1] if stops else max(text.rfind(" ", last, end), last) if " " in text[last:end] else end
    return start, min(end, len(text))


def _flattened(
    text: str, start: int, end: int, found: list[tuple[int, int, Needle]]
) -> tuple[str, list[tuple[int, int]]]:
    opens = start == 0 or SENTENCE_END.search(text, max(start - 2, 0), start)
    closes = not text[end : end + WIDTH].strip() or SENTENCE_END.search(text, end - 2, end)
    shown, highlights, at = "" if opens else "…", list[tuple[int, int]](), start
    for low, high, needle in found:
        if not needle.whole and not UNSPACED.search(needle.text) and (rest := LETTERS.match(text, high, high + 6)):
            high = rest.end() if rest[0].islower() and needle.text[-1].isalpha() else high
        low, high = max(low, at), min(high, end)
        if low < high:
            gap = BLANKS.sub(" ", text[at:low])
            shown += gap if shown else gap.lstrip()
            begins = highlights.pop()[0] if highlights and low == at else len(shown)
            shown += BLANKS.sub(" ", text[low:high])
            highlights.append((begins, len(shown)))
            at = high
    rest_of_it = BLANKS.sub(" ", text[at:end]).rstrip()
    return shown + (rest_of_it if shown else rest_of_it.lstrip()) + ("" if closes else "…"), highlights
