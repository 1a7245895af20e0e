"""Reads in English sentences what was brought in and what was undone, and tells whether the two are the same thing."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from index.core.formatting import shortened
from index.core.tokenizer import humps, stems
from index.extract import prose

QUOTE_WIDTH = 180
MAX_THING = 5  # stems; more than that is a clause
MAX_SCATTER = 2  # other stems between those of a thing
MAX_REACH = 4  # stems between a verb that introduces and its object

_REMOVED = "removed|deleted|dropped|replaced|reverted|undid|abandoned|scrapped|got rid of|rolled back"
_REMOVE = "remove|delete|drop|replace|revert|undo|abandon|scrap|get rid of|roll back|stop using|switch (?:away )?from"
_LEFT = "(?:switched|migrated)(?: back| away)? from|moved away from|stopped using|no longer uses?"
_RESTORED = "restored|re-added|reinstated|reintroduced|brought back"
_RESTORE = "restore|re-add|reinstate|reintroduce|bring back"
# The stems of these verbs, by which the text index finds the passages that are worth reading.
VERB_STEMS = sorted(
    set(stems(f"{_REMOVED} {_REMOVE} {_LEFT} {_RESTORED} instead")) - set(stems("get got use add back move"))
)
USUAL_VERB_STEMS = stems("remove replace delete drop")

# A verb counts only where it opens a clause, which rules out "if we removed", "not removed" and "the deleted files".
_CLAUSE = r"(?:^|[:;,] | [—–-] |(?<!\w)and )"
_FILLER = r"(?:(?:also|just|now|then|so|ok|please|let'?s|completely|successfully),? )*"
_WE = rf"{_FILLER}(?:(?:I|we)(?:'ve| have)? )?{_FILLER}"
_IN_ITS_PLACE = "(?P<successor>[^,:;]+?) instead of"
_DONE = re.compile(
    rf"{_CLAUSE}{_WE}(?P<verb>{_REMOVED}|{_LEFT}|{_RESTORED}|(?:switched to|now uses?) {_IN_ITS_PLACE}):?(?= )", re.I
)
_ORDERED = re.compile(rf"{_CLAUSE}{_FILLER}(?P<verb>{_REMOVE}|{_RESTORE}|switch to {_IN_ITS_PLACE}):?(?= )", re.I)
_PASSIVE = re.compile(
    rf"^(?P<subject>[^,:;]+?) (?:was|were|has been|have been|(?:is|are) now) (?P<verb>{_REMOVED}|{_RESTORED})\b", re.I
)
_ANY_VERB = re.compile(f"{_REMOVED}|{_REMOVE}|{_LEFT}|{_RESTORED}|{_RESTORE}|instead of", re.I)
# A sentence with one of these leaves the thing in place, or will put it back.
_NOT_FINAL = re.compile(
    r"\b(?:if|unless|temporarily|accidentally|by mistake|incorrectly|and (?:inlined|moved it))\b", re.I
)
_RESTORING = re.compile(f"{_RESTORED}|{_RESTORE}", re.I)
_REMOVING = re.compile(rf"\b(?:{_REMOVED}|{_REMOVE}|{_LEFT}|removing|replacing|instead of|rather than)\b", re.I)
_INTRODUCING = re.compile(
    r"\b(?:add(?:s|ed)?|creat(?:e|es|ed)|introduc(?:e|es|ed)|implement(?:s|ed)?|new|us(?:e|es|ing)|cho(?:o?se)|decided"
    r"|(?:went|go|replaced?\b.*?) with|(?:switch|mov|migrat)(?:e|ed)?\b.*? to|settled on|opted|keep|kept|plan:"
    r"|now \w+s|renders?|shows?|writes?|stor(?:e|es|ed)|built|set up|enabled?)(?!\w)",
    re.I,
)
# Before a verb, these make it a proposal or deny it.
_UNSETTLED = re.compile(
    r"\b(?:whether|when|could|would|should|might|may|maybe|perhaps|consider|option(?:al(?:ly)?)?|either|or"
    r"|recommend\w*|suggest\w*|not|never|\w+n't|later|eventually)\b",
    re.I,
)

_OPENING = re.compile(r"^#+ |(?:^|(?<=[.!?] ))let's ", re.I | re.M)
_CODE_SPAN = re.compile(r"`[^`]*`")
_THING_END = re.compile(
    r"(?:^| )(?:with|by|to|from|in|inside|on|at|for|of|as|since|because|so|that|which|but|and|entirely"
    r"|completely|altogether|again|too|instead|back|we|I|it)(?![\w-])|[,;:!](?: |$)|\.(?: |$)| [(—–→+-]|$",
    re.I,
)
_CLAUSE_END = re.compile(r"; | [—–-] ")
_NEXT_IN_LIST = re.compile(r"(?:,| and|, and) (?=`)")
_PLACE = re.compile(r" (?:from|in|inside|on|at|for|of) ", re.I)
_SUCCESSOR = re.compile(r" (?:with|by|to|→|in favou?r of) ", re.I)
# An identifier, a flag, or a path or the like in backticks.
_NAME = re.compile(r"\b[A-Za-z]\w*(?:[a-z][A-Z]|_[A-Za-z])\w*|--\w[\w-]+|(?<=`)\w[\w-]*(?:[./-][\w-]+)+(?=[`(])")
_PROPER_NAME = re.compile(r"^[A-Z][A-Za-z]+$")
_QUOTED_WORDS = re.compile(r'(?<!\S)[`"]([^`" ]+ [^`"]+)[`"]')
_MEMBER = re.compile(r"`\w+\.\w+(?:\(\)| =[^`]*)?`")
_SUBJECT = re.compile(r"(?:^|: | [—–-] )(?:The )?(?P<name>`[^`]+`)(?: \w+)? (?:[—–-] |[a-z]+s )(?!`)")
# To remove one of these is to tidy up, and leaves every decision standing.
_TIDYING = re.compile(
    r"\b(?:imports?|comments?|tests?|assertions?|duplicated?|variables?|references?|calls?|usages?|debug\w*|local"
    r"|stale|wrappers?|alias(?:es)?|param(?:eter)?s?|arguments?)\b|\bTest[A-Z]|\btest_",
    re.I,
)
_BESIDE_CODE = re.compile(r"(?<![a-z])(?:imports?|comments?|tests?|Test(?=[A-Z])|docs?|README)(?![a-z])")
# These say nothing of which thing is meant.
_VAGUE = frozenset(
    stems(
        """old unused dead redundant existing entire whole previous current obsolete legacy unnecessary single two three
        function method helper field flag struct class type constant component command option setting logic code line
        block section approach feature support change based"""
    )
)


class Undoing(NamedTuple):
    """A sentence that removes, replaces or restores one thing. Its parts are given as stems."""

    quote: str
    thing: list[str]
    names: list[str]  # the identifiers in the thing, as written
    place: list[str]  # where it was taken from, if the sentence says
    successor: list[str]  # what took its place
    restores: bool


class Statement:
    """A sentence that may have been overturned since."""

    def __init__(self, sentence: str) -> None:
        self.sentence = sentence

    @cached_property
    def introduced(self) -> list[list[str]]:
        """What it adds or chooses, and the name that it describes, as in "`merge_all()` joins the files"."""
        subject = _SUBJECT.search(self.sentence)
        described = [_telling_stems(subject["name"])] if subject and _NAME.search(subject["name"]) else []
        return described + self._objects(_INTRODUCING)

    @cached_property
    def removed(self) -> list[list[str]]:
        return self._objects(_REMOVING)

    def _objects(self, verbs: re.Pattern[str]) -> list[list[str]]:
        """Return the stems that follow each of some verbs, up to the next thing that is introduced or removed."""
        objects = []
        for verb in verbs.finditer(_masked(self.sentence)):
            rest = self.sentence[verb.end() :]
            masked = _masked(rest)
            end = _SUCCESSOR.search(masked) if verbs is _REMOVING else _REMOVING.search(masked)
            objects.append(_telling_stems(rest[: end.start() if end else None])[: MAX_REACH + MAX_THING])
        return objects


def _masked(text: str) -> str:
    """Blank out what is quoted as code, whose words are no part of the sentence."""
    return _CODE_SPAN.sub(lambda span: f"`{'x' * (len(span[0]) - 2)}`", text)


def _telling_stems(text: str) -> list[str]:
    return [stem for stem in stems(text) if stem not in _VAGUE]


def _sentences(text: str) -> Iterator[str]:
    """Yield the sentences that ask nothing. Headings and "let's" count, since plans and orders are made of them."""
    return (sentence for sentence in prose.sentences(_OPENING.sub("", text)) if "?" not in _masked(sentence))


class Account:
    """A text that tells what was done. `query` is what its reader wants to know."""

    def __init__(self, text: str, title: str = "", query: str = "") -> None:
        self.statements = [Statement(sentence) for sentence in _sentences(text)]
        self.stems = set(stems(f"{title} {text}"))
        wanted = set(stems(query))
        # "Is the retry limit fixed?" asks about `maxRetryLimit`.
        names = [name for name in set(_NAME.findall(text)) if len(wanted & set(_telling_stems(humps(name)))) > 1]
        self.asked = self.stems & wanted.union(stems(" ".join(names)))

    @property
    def objects(self) -> set[str]:
        """The stems of all that it introduces or removes."""
        return {stem for one in self.statements for words in (*one.introduced, *one.removed) for stem in words}

    def is_overturned_by(self, undoing: Undoing) -> bool:
        """Tell whether a sentence undoes what this text did. A mention is enough if the reader asked for its name."""
        thing = undoing.thing
        if not self.stems.issuperset(thing) or (undoing.place and self.stems.isdisjoint(undoing.place)):
            return False
        naming = [one for one in self.statements if all(name in one.sentence for name in undoing.names)]
        is_common_word = len(thing) == 1 and not undoing.names
        reach = 0 if is_common_word else MAX_REACH
        introduces = any(_holds(words, thing, reach) for one in naming for words in one.introduced)
        removes = any(_holds(words, thing, MAX_REACH) for one in self.statements for words in one.removed)
        if undoing.restores:
            return removes and not introduces
        if removes or (undoing.successor and self.stems.issuperset(undoing.successor)):
            return False  # both tell of the same change
        if not introduces and undoing.names and self.asked.issuperset(thing):
            return any(_holds(_telling_stems(one.sentence), thing, len(one.sentence)) for one in naming)
        return introduces


def _noun_phrase(text: str) -> tuple[str, str]:
    """Split a text after the noun phrase that opens it."""
    end = _THING_END.search(_masked(text))
    assert end
    return text[: end.start()], text[end.start() :]


def _phrase_after(found: re.Match[str] | None, text: str) -> str:
    return _noun_phrase(text[found.end() :])[0] if found else ""


def _quote(sentence: str, start: int) -> str:
    """Return a sentence, or if that is too long, its part from `start` on."""
    if start and len(sentence) > QUOTE_WIDTH:
        sentence = f"… {sentence[start:]}"
    return shortened(sentence.rstrip(":"), QUOTE_WIDTH)


def _undoings(quote: str, verb: str, told: str, successor: str = "") -> Iterator[Undoing]:
    """Yield an undoing for each of the things with which `told` begins."""
    thing, rest = _noun_phrase(told)
    things = [thing]
    while separator := _NEXT_IN_LIST.match(rest):
        thing, rest = _noun_phrase(rest[separator.end() :])
        things.append(thing)
    place = _phrase_after(_PLACE.match(rest), rest)
    clause = _CLAUSE_END.split(_masked(rest))[0]
    new = _telling_stems(successor or _phrase_after(_SUCCESSOR.search(clause), rest))
    if _TIDYING.search(_masked(things[-1])) or _BESIDE_CODE.search(place):
        return
    for thing in things:
        if _MEMBER.search(thing) and not new:
            continue  # to drop `os.chdir` is to drop one of its calls
        name = _NAME.search(thing)
        # Words before a name only describe it. Those after it may be what is meant, as in "the `max_age` warning".
        telling = _telling_stems(thing[name.start() :] if name else thing)
        names = _NAME.findall(thing) or _PROPER_NAME.findall(thing) or _QUOTED_WORDS.findall(thing)
        # One word is enough in "Replaced polling with events", but not in "Removed the check".
        is_specific = len(telling) > 1 or bool(names) or (bool(new) and thing.isalpha())
        if is_specific and len(telling) <= MAX_THING and not _TIDYING.search(thing) and not set(telling) <= set(new):
            yield Undoing(quote, telling, names, _telling_stems(place), new, bool(_RESTORING.fullmatch(verb)))


def undoings_in(text: str, *, may_order: bool) -> Iterator[Undoing]:
    """Yield what a text says was undone. A person's order counts too, but an agent's "Remove X" only proposes."""
    patterns = (_DONE, _PASSIVE, _ORDERED) if may_order else (_DONE, _PASSIVE)
    for sentence in _sentences(text):
        masked = _masked(sentence)
        if not _ANY_VERB.search(masked) or _NOT_FINAL.search(masked):
            continue
        for found in (found for pattern in patterns for found in pattern.finditer(masked)):
            if _UNSETTLED.search(masked[: found.end()]):
                continue
            parts = {name: sentence[slice(*found.span(name))] for name in found.groupdict()}
            told = parts.get("subject", "") + sentence[found.end() :]
            quote = _quote(sentence, 0 if "subject" in parts else found.start("verb"))
            yield from _undoings(quote, parts["verb"], told.lstrip(), parts.get("successor", ""))


def _holds(words: list[str], thing: list[str], reach: int) -> bool:
    """Tell whether a thing's stems stand close together among some words, after at most `reach` others."""
    width = len(thing) + MAX_SCATTER
    return any(
        word in thing and set(thing) <= set(words[start : start + width])
        for start, word in enumerate(words[: reach + 1])
    )
