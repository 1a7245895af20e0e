"""Reading the leading candidates sentence by sentence, since one telling sentence is lost in a passage's average."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from crdt.sessions import CHUNK, PROMPT
from index.models.static import Floats, unit
from index.models.words import Words
from index.passages import CODES, LAST_SAID, located
from index.search.candidates import Candidate
from index.search.terms import Terms
from index.search.texts import Texts
from index.words import STOP_WORDS, humps, stems, terms

PASSAGES, WITH_CONTEXT = 5, 2  # read in each candidate, and of those, read with their neighbours
WHOLE, SENTENCES, LONGEST = 900, 12, 400  # a longer passage is skimmed for so many sentences of at most this length
DIGEST = 600
NEARBY = 0.85  # what a term counts for in the next sentence
OPENING = 8  # events into a session at which a mention counts half
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+|(?<=[。！？])")
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|me)\b")
SECOND_PERSON = re.compile(r"(?<!can )(?<!ould )(?<!do )\b(?:you|our)\b", re.IGNORECASE)  # but for a polite request
DATED = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|just"
    r"|(?:last|next|this) (?:morning|night|week|weekend|month|year|\w+day))\b",
    re.IGNORECASE,
)
SETTLING = re.compile(
    r"\b(?:because|cause[sd]?|fix(?:ed)?|decided|instead|so that|turned out|solution)\b", re.IGNORECASE
)
UNSETTLED = re.compile(r"^(?:Now )?(?:I will|I'll|let me|let's)\b|\?$", re.IGNORECASE)


class Sentence(NamedTuple):
    at: int
    place: int  # neighbours differ by 1
    text: str
    own: bool  # the person's words


@dataclass
class Reader:
    texts: Texts
    question: str
    terms: Terms
    words: Words | None

    def read(self, candidates: list[Candidate]) -> None:
        """Add to each candidate's features, choose what to quote, and make its digest."""
        groups = [list(self._sentences(one)) for one in candidates]
        if not (sentences := [sentence for group in groups for sentence in group]):
            return
        stemmed = [stems(humps(sentence.text)) for sentence in sentences]
        matched, cosines = self._compare(sentences, stemmed)
        for one, group, end in zip(candidates, groups, accumulate(map(len, groups)), strict=True):
            if group:
                its = slice(end - len(group), end)
                self._judge(one, group, matched[its], cosines[its])
                one.features["pairs"] = self._pairs(stemmed[its])

    def _messages(self, one: Candidate) -> dict[int, tuple[str, bool]]:
        best = sorted(one.promise, key=lambda at: -one.promise[at])[:PASSAGES]
        if one.source.kind != CHUNK:
            return {at: (part.text, True) for at in best for part in self.texts.parts(one.source, at)}
        found = {}
        for rank, at in enumerate(best):
            arrival, number = located(at)
            events = self.texts.events(arrival)
            for step in (0, -1, 1) if rank < WITH_CONTEXT else (0,):
                if 0 <= number + step < len(events):
                    event = events[number + step]
                    if CODES.get(event.kind, LAST_SAID + 1) <= LAST_SAID and (not step or len(event.text) <= WHOLE):
                        found[at + step] = event.text, event.kind == PROMPT
        return found

    def _sentences(self, one: Candidate) -> Iterator[Sentence]:
        place, last = 0, 0
        for at, (text, own) in sorted(self._messages(one).items()):
            place += at != last + 1
            split = [sentence[:LONGEST] for sentence in SENTENCE_END.split(text) if len(sentence.strip()) > 1]
            for number in range(len(split)) if len(text) <= WHOLE else self._skim(split):
                yield Sentence(at, place + number, split[number], own)
            place, last = place + len(split), at

    def _skim(self, sentences: list[str]) -> list[int]:
        needles = [(term.stem.replace(" ", "").removesuffix("i"), term.weight) for term in self.terms.all]
        worth = [sum(weight for stem, weight in needles if stem in lower) for lower in map(str.lower, sentences)]
        around = [own + max(worth[max(at - 1, 0) : at + 2]) / 2 for at, own in enumerate(worth)]
        return sorted(sorted(range(len(sentences)), key=lambda at: -around[at])[:SENTENCES])

    def _compare(self, sentences: list[Sentence], stemmed: list[list[str]]) -> tuple[Floats, Floats]:
        """Return how nearly each sentence holds each term, and its cosine with the whole question."""
        needles = [f" {term.stem} " for term in self.terms.all]
        lines = (f" {' '.join(found)} " for found in stemmed)
        matched = np.array([[needle in line for needle in needles] for line in lines], np.float32)
        if not self.words or self.terms.vectors is None:
            return matched, np.zeros(len(sentences))
        told = [[word for word in terms(one.text) if word not in STOP_WORDS] or ["."] for one in sentences]
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(word, len(numbers)) for words in told for word in words]
        sums, lengths = self.words.sums(list(numbers)), [len(words) for words in told]
        closest = np.maximum.reduceat((unit(sums) @ self.terms.vectors.T)[rows], [0, *accumulate(lengths[:-1])])
        holds = np.zeros((len(sentences), len(numbers)), np.float32)
        holds[np.repeat(range(len(sentences)), lengths), rows] = 1
        return np.maximum(matched, closest), unit(holds @ sums) @ unit(self.terms.weights @ self.terms.vectors)

    def _judge(self, one: Candidate, sentences: list[Sentence], matched: Floats, cosines: Floats) -> None:
        weights, own = self.terms.weights, np.array([sentence.own for sentence in sentences])
        joined = np.diff([sentence.place for sentence in sentences], append=-1) == 1
        held = matched @ weights
        one.features["sentences"] = (
            np.maximum(matched, np.roll(matched, -1, axis=0) * joined[:, None]) @ weights
        ).max()
        one.features["breadth"] = matched.max(axis=0).mean()
        one.features["gist"] = np.sort(cosines)[-3:].mean()
        # What is told with its time is first-hand, and what comes up early is what the session was for.
        one.features["dated"] = (held * own * [bool(DATED.search(s.text)) for s in sentences]).max()
        one.features["early"] = (_nearby(sentences, matched) @ weights * _earliness(one, sentences)).max()
        # Someone who asks about themselves is answered by what they said of themselves.
        if FIRST_PERSON.search(self.question) and not SECOND_PERSON.search(self.question):
            one.features["personal"] = (held * own * [bool(FIRST_PERSON.search(s.text)) for s in sentences]).max()
        if not one.work or one.at != one.work.at:
            settles = [0.2 * (bool(SETTLING.search(s.text)) - bool(UNSETTLED.search(s.text))) for s in sentences]
            one.at = sentences[int((held + cosines / 2 + settles).argmax())].at
        promise = np.array([one.promise.get(sentence.at, 0.7) for sentence in sentences])
        one.digest = _digest(sentences, held + cosines + 0.25 * own + 0.3 * promise, matched * weights)

    def _pairs(self, stemmed: list[list[str]]) -> float:
        """Return the weight of the question's neighbouring terms that are neighbours here too."""
        weights = {term.stem: term.weight for term in self.terms.all}
        found = set(pairwise(stems(humps(self.question)))).intersection(
            pair for one in stemmed for pair in pairwise(one)
        )
        return sum(min(weights.get(first, 0), weights.get(second, 0)) for first, second in found)


def _nearby(sentences: list[Sentence], matched: Floats) -> Floats:
    """Let each sentence borrow the terms of those around it."""
    places = np.array([sentence.place for sentence in sentences])
    shares = NEARBY ** np.abs(places[:, None] - places)
    borrowed: Floats = (shares[:, :, None] * matched).max(axis=1)
    return borrowed


def _earliness(one: Candidate, sentences: list[Sentence]) -> list[float]:
    places = (located(sentence.at) for sentence in sentences)
    return [OPENING / (OPENING + one.offsets.get(arrival, math.inf) + event) for arrival, event in places]


def _digest(sentences: list[Sentence], worth: Floats, held: Floats) -> str:
    """Return the best sentences in order, favouring those that add a term or go on from one already taken."""
    taken, covered, room = list[int](), np.zeros(held.shape[1]), DIGEST
    while room > 60 and len(taken) < len(sentences):
        best = int((worth + (held - covered).clip(0).sum(axis=1)).argmax())
        if taken and len(sentences[best].text) > room + 40:
            break
        taken.append(best)
        covered, room, worth[best] = np.maximum(covered, held[best]), room - len(sentences[best].text), -np.inf
        for other in best - 1, best + 1:
            if 0 <= other < len(sentences) and abs(sentences[other].place - sentences[best].place) == 1:
                worth[other] += 0.3
    return " ".join(sentences[number].text for number in sorted(taken))
