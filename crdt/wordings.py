"""Merging two edits of a text by whole words. Where both changed the same words, the text keeps both wordings.

A conflict stands in the text itself, as `{conflict: ⟦60⟧ or ⟦45⟧}`, so whatever shows or copies the text also has it.
"""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

_OPENING, _BETWEEN, _CLOSING = "{conflict: ⟦", "⟧ or ⟦", "⟧}"
CONFLICT = re.compile(r"\{conflict: ⟦[^⟦⟧]*(?:⟧ or ⟦[^⟦⟧]*)+⟧\}")
# Scripts that put no spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_WORD_PART = rf"""[^\s{_UNSPACED}\u3000-\u303f\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f.,;:!?"“”()\[\]{{}}]+"""
_KATAKANA_WORD = "[\u30a1-\u30ff]+"
# Punctuation inside a word belongs to it, as in 1.5 or db:5432.
_WORDS = re.compile(rf"{CONFLICT.pattern}|{_WORD_PART}(?:[.,:?]+{_WORD_PART})*|{_KATAKANA_WORD}|.", re.DOTALL)
_LINES = re.compile(rf"(?:{CONFLICT.pattern}|.)+\n?|\n")
MAX_DIFFED_WORDS = 20_000  # the diff is quadratic at worst


class Change(NamedTuple):
    """Replaces the characters of a text from `start` up to `end`."""

    start: int
    end: int
    replacement: str


class Overlap(NamedTuple):
    """A passage that both sides changed, in each of its three states."""

    base: str
    present: str
    edited: str
    untouched: str  # what the edit left as it was


def has_conflict(text: str) -> bool:
    return CONFLICT.search(text) is not None


def wordings_of(text: str) -> list[str]:
    """Return a text as it reads with the first wording of each conflict, with the second, and so on."""
    count = max((len(_wordings_in(conflict)) for conflict in CONFLICT.finditer(text)), default=1)
    return [_with_wording(text, number) for number in range(count)]


def _wordings_in(conflict: re.Match[str]) -> list[str]:
    return conflict[0].removeprefix(_OPENING).removesuffix(_CLOSING).split(_BETWEEN)


def _with_wording(text: str, number: int) -> str:
    """Choose one wording in each conflict. A conflict that has fewer gives its last."""
    return CONFLICT.sub(lambda conflict: _wordings_in(conflict)[: number + 1][-1], text)


def _conflict_of(wordings: list[str]) -> str:
    """Return the text that shows these wordings. A space that all of them have at an end stays outside."""
    wordings = list(dict.fromkeys(wordings))
    if len(wordings) == 1:
        return wordings[0]
    lead = " " if all(wording.startswith(" ") for wording in wordings) else ""
    wordings = [wording.removeprefix(lead) for wording in wordings]
    tail = " " if all(wording.endswith(" ") for wording in wordings) else ""
    inner = (wording.removesuffix(tail).replace("⟦", "[[").replace("⟧", "]]") for wording in wordings)
    return f"{lead}{_OPENING}{_BETWEEN.join(inner)}{_CLOSING}{tail}"


def keep_both(overlap: Overlap) -> str:
    """Settle nothing. In a conflict that is there already, the edit replaces only the wordings that it was made to."""
    standing = wordings_of(overlap.present)
    if len(standing) == 1:
        return _conflict_of(standing + wordings_of(overlap.edited))
    replaced = wordings_of(overlap.base)
    wordings = []
    for wording in standing:
        wordings += wordings_of(overlap.edited) if wording in replaced else [wording]
    return _conflict_of(wordings + wordings_of(overlap.edited))


def take_edit(overlap: Overlap) -> str:
    return overlap.edited


def take_typed_words(overlap: Overlap) -> str:
    """Take the edit's wording, unless that would bring along words which its writer only left standing."""
    brought_along = set(overlap.untouched.split()) - set(overlap.present.split())
    return overlap.present if brought_along else overlap.edited


def merged(base: str, present: str, edited: str, settle: Callable[[Overlap], str] = keep_both) -> str:
    """Return `present` with the edit that turned `base` into `edited`. `settle` decides where both changed `base`."""
    if present in (base, edited):
        return edited
    if edited == base:
        return present
    earlier, edit = changes(base, present), changes(base, edited)
    pieces: list[str] = []
    position = 0
    for passage in _passages(base, set(earlier), set(edit)):
        start, end = passage[0].start, max(change.end for change in passage)
        in_present = [change for change in passage if change in earlier]
        in_edit = [change for change in passage if change in edit]
        present_words, edited_words = _applied(base, start, end, in_present), _applied(base, start, end, in_edit)
        if not in_edit:
            words = present_words
        elif not in_present or present_words == edited_words:
            words = edited_words
        else:
            untouched = _applied(base, start, end, [change._replace(replacement=" ") for change in in_edit])
            words = settle(Overlap(base[start:end], present_words, edited_words, untouched))
        pieces += base[position:start], words
        position = end
    return "".join([*pieces, base[position:]])


def merged_without_base(present: str, other: str) -> str:
    """Return two texts that began apart as one, with a conflict wherever they differ."""
    conflicts = []
    for change in changes(present, other):
        overlap = Overlap("\0", present[change.start : change.end], change.replacement, "")
        conflicts.append(change._replace(replacement=keep_both(overlap)))
    return _applied(present, 0, len(present), conflicts)


def _applied(text: str, start: int, end: int, changed: list[Change]) -> str:
    """Return a part of a text with the changes that lie in it."""
    pieces: list[str] = []
    for change in changed:
        pieces += text[start : change.start], change.replacement
        start = change.end
    return "".join([*pieces, text[start:end]])


def _passages(base: str, one_side: set[Change], other_side: set[Change]) -> list[list[Change]]:
    """Group the changes of both sides by the words that they concern. Conflicts next to each other become one."""

    def is_disputed(passage: list[Change]) -> bool:
        return not one_side.issuperset(passage) and not other_side.issuperset(passage)

    groups: list[list[Change]] = []
    for change in sorted(one_side | other_side):
        if groups and _concern_same_words(base, max(groups[-1], key=lambda earlier: earlier.end), change):
            groups[-1].append(change)
        else:
            groups.append([change])
    passages = groups[:1]
    for group in groups[1:]:
        between = base[max(change.end for change in passages[-1]) : group[0].start]
        if not between.strip(" ") and is_disputed(passages[-1]) and is_disputed(group):
            passages[-1] += group
        else:
            passages.append(group)
    return passages


def _concern_same_words(base: str, first: Change, second: Change) -> bool:
    if second.start < first.end or first.start == second.end:
        return True
    if second.start > first.end:
        # Without spaces a word's ends are unknown, so changes that are one letter apart may be in one word.
        return _UNSPACED_LETTER.fullmatch(base, first.end, second.start) is not None
    left = first.replacement[-1:] or base[first.end - 1]
    right = second.replacement[:1] or base[second.start]
    return left.isalnum() and right.isalnum()


def changes(old: str, new: str) -> list[Change]:
    """Return the changes of whole words that turn one text into another, in order."""
    old_words, new_words = _WORDS.findall(old), _WORDS.findall(new)
    spans = _differing(old_words, new_words)
    if spans is None:
        old_words, new_words = _LINES.findall(old), _LINES.findall(new)
        spans = _differing(old_words, new_words) or [(0, len(old_words), 0, len(new_words))]
    offsets = [0, *accumulate(map(len, old_words))]
    return [
        Change(offsets[start], offsets[end], "".join(new_words[new_start:new_end]))
        for start, end, new_start, new_end in spans
    ]


Span = tuple[int, int, int, int]  # a start and an end in the old words, and those of their replacement in the new


def _differing(old: list[str], new: list[str]) -> list[Span] | None:
    """Return where two lists of words differ, or None if too much lies between the first and last difference."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    if old_middle and new_middle and len(old_middle) + len(new_middle) > MAX_DIFFED_WORDS:
        return None
    spans: list[Span] = []
    for action, start, end, new_start, new_end in SequenceMatcher(str.isspace, old_middle, new_middle).get_opcodes():
        if action != "equal":
            spans += _word_by_word(old, new, (head + start, head + end, head + new_start, head + new_end))
    limits = [span[0] - 1 for span in spans[1:]] + [len(old)]
    return [_moved_right(old, new, span, limit) for span, limit in zip(spans, limits, strict=False)]


def _common_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (was, now) in pairs if was != now), min(len(old), len(new)))


def _word_by_word(old: list[str], new: list[str], span: Span) -> Iterator[Span]:
    """Split the replacement of some words by as many others into one for each word."""
    start, end, new_start, new_end = span
    spaces = old[start + 1 : end : 2]
    if end - start != new_end - new_start or spaces != new[new_start + 1 : new_end : 2] or "".join(spaces).strip():
        yield span
        return
    for offset in range(0, end - start, 2):
        yield start + offset, start + offset + 1, new_start + offset, new_start + offset + 1


def _moved_right(old: list[str], new: list[str], span: Span, limit: int) -> Span:
    """Move an insertion or a deletion as far right as it means the same, so that equal edits give equal changes."""
    start, end, new_start, new_end = span
    while (start == end or new_start == new_end) and end < limit and new_end < len(new):
        first = new[new_start] if start == end else old[start]
        if first != old[end]:
            break
        start, end, new_start, new_end = start + 1, end + 1, new_start + 1, new_end + 1
    return start, end, new_start, new_end
