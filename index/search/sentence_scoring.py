"""Reads the best candidates sentence by sentence, since one good sentence is lost in a passage's average."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from crdt.sessions import CHUNK, PROMPT
from index.core.tokenizer import STOP_WORDS, inner_words, stems, terms
from index.models.static import Floats, unit
from index.models.words import Words
from index.reader.texts import Texts
from index.search.candidates import Candidate
from index.search.request import ScoredPassage
from index.search.terms import Terms

PASSAGES_READ = 5  # of each candidate
PROMPTS_READ = 3  # besides those, since what the person said is short and matters most
MAX_SENTENCE = 400  # characters
EXCERPT_WIDTH = 600
PERSON_BONUS = 0.5
NEIGHBOUR_BONUS = 0.3
PASSAGE_WEIGHT = 0.15  # of the log odds of a sentence's passage
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+|(?<=[。！？])")
DATED = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|just"
    r"|(?:last|next|this) (?:morning|night|week|weekend|month|year|\w+day))\b",
    re.IGNORECASE,
)


class Sentence(NamedTuple):
    passage: ScoredPassage
    position: int  # neighbours differ by 1
    text: str
    by_person: bool


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    return "".join(stems(word))


class SentenceScorer:
    """Reads candidates' passages from the log, and compares their sentences with one question."""

    def __init__(self, texts: Texts, question_terms: Terms, words: Words) -> None:
        self.texts = texts
        self.terms = question_terms
        self.words = words
        self.term_vectors = unit(words.sums([term.word for term in question_terms.all]))
        self.weights = question_terms.weights

    def score(self, candidates: list[Candidate]) -> None:
        """Add to the features of each candidate, and make its excerpt."""
        groups = [list(self._sentences(candidate)) for candidate in candidates]
        sentences = [sentence for group in groups for sentence in group]
        if not sentences:
            return
        matched, cosines = self._compare(sentences)
        for candidate, group, end in zip(candidates, groups, accumulate(map(len, groups)), strict=True):
            if group:
                rows = slice(end - len(group), end)
                self._add_features(candidate, group, matched[rows])
                candidate.excerpt = self._excerpt(group, matched[rows], cosines[rows])

    def _sentences(self, candidate: Candidate) -> Iterator[Sentence]:
        spoken = [passage for passage in candidate.passages if not passage.is_tool_call]
        prompts = [passage for passage in spoken[PASSAGES_READ:] if passage.kind == PROMPT]
        position = previous = 0
        for passage in sorted(spoken[:PASSAGES_READ] + prompts[:PROMPTS_READ], key=lambda passage: passage.order):
            if passage.position > previous + 1:  # leave a gap, so that sentences of distant passages are no neighbours
                position += 1
            previous = passage.position
            by_person = passage.kind == PROMPT or candidate.source.kind != CHUNK
            text = self.texts.message(candidate.source, passage.at)[passage.start : passage.end]
            for sentence in SENTENCE_END.split(text):
                if len(sentence.strip()) > 1:
                    position += 1
                    yield Sentence(passage, position, sentence[:MAX_SENTENCE], by_person)

    def _compare(self, sentences: list[Sentence]) -> tuple[Floats, Floats]:
        """Return how nearly each sentence holds each term, and each sentence's cosine with the whole question."""
        # Each distinct word is compared once. A sentence needs at least one, for `reduceat`.
        word_lists = [
            [word for word in terms(f"{sentence.text} {inner_words(sentence.text)}") if word not in STOP_WORDS] or ["a"]
            for sentence in sentences
        ]
        vocabulary: dict[str, int] = {}
        word_numbers = [vocabulary.setdefault(word, len(vocabulary)) for words in word_lists for word in words]
        firsts = [0, *accumulate(len(words) for words in word_lists[:-1])]
        word_vectors = self.words.sums(list(vocabulary))
        closeness = unit(word_vectors) @ self.term_vectors.T
        columns = {term.stem: column for column, term in enumerate(self.terms.all)}
        for row, word in enumerate(vocabulary):
            if (column := columns.get(_stem(word))) is not None:
                closeness[row, column] = 1
        matched = np.maximum.reduceat(closeness[word_numbers], firsts).clip(0)
        for column, term in enumerate(self.terms.all):
            if " " in term.stem:  # characters that stand side by side
                matched[[term.word in sentence.text for sentence in sentences], column] = 1
        sentence_vectors = unit(np.add.reduceat(word_vectors[word_numbers], firsts))
        return matched, sentence_vectors @ unit(self.weights @ self.term_vectors)

    def _add_features(self, candidate: Candidate, sentences: list[Sentence], matched: Floats) -> None:
        features = candidate.features
        has_next = np.diff([sentence.position for sentence in sentences], append=-1) == 1
        with_next = np.maximum(matched, np.where(has_next[:, None], np.roll(matched, -1, axis=0), 0)) @ self.weights
        features["sentences"] = float(with_next.max())
        # What is said with its time is first-hand.
        is_dated = [sentence.by_person and bool(DATED.search(sentence.text)) for sentence in sentences]
        features["dated"] = float(np.where(is_dated, matched @ self.weights, 0).max())

    def _excerpt(self, sentences: list[Sentence], matched: Floats, cosines: Floats) -> str:
        """Return the best sentences in order, favouring those that add a term or adjoin one already taken."""
        term_scores = matched * self.weights
        scores = term_scores.sum(axis=1) + cosines
        scores += [PERSON_BONUS if sentence.by_person else 0 for sentence in sentences]
        scores += [PASSAGE_WEIGHT * sentence.passage.odds for sentence in sentences]
        taken: list[int] = []
        covered = np.zeros(term_scores.shape[1])
        room = EXCERPT_WIDTH
        while room > 60 and len(taken) < len(sentences):
            best = int((scores + (term_scores - covered).clip(0).sum(axis=1)).argmax())
            if taken and len(sentences[best].text) > room + 40:
                break
            taken.append(best)
            covered = np.maximum(covered, term_scores[best])
            room -= len(sentences[best].text)
            scores[best] = -np.inf
            for other in best - 1, best + 1:
                if 0 <= other < len(sentences) and abs(sentences[other].position - sentences[best].position) == 1:
                    scores[other] += NEIGHBOUR_BONUS
        return " ".join(sentences[number].text for number in sorted(taken))
