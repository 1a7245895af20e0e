"""A question's terms for ranking by relevance, and what each counts for."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from tantivy import Query

from index.core.text import PASSAGE, WORK, Snapshot, any_of, boosted, flat, near, phrase
from index.core.tokenizer import STOP_WORDS, UNSPACED, folded, humps, stems, terms
from index.models.static import Floats
from index.models.words import Words
from index.search.matching import allowed_edits, as_typed
from index.search.query import Question, character_pairs

MAX_TERMS = 24  # the rarest of a long text; no more bits fit in a score, which `Terms.as_bits` needs
MAX_PAIRS = 12
MAX_NAMES = 4
SATURATED = 2.2  # BM25's limit for a term of weight 1
SHORTEST_MISSPELT = 6  # letters of a stem


@dataclass
class Term:
    word: str
    stem: str  # several, with spaces between, for characters that must stand side by side
    query: Query  # matches the passages that hold it
    count: int  # of those passages


@dataclass
class Terms:
    """The terms of one question, and the queries that are made from all of them."""

    all: list[Term]
    importances: Floats  # more for a rare term, and for a word that tells much
    scored_in_work: Query  # for tool calls and their output; one with every word and pair of words scores near 1
    any_in_work: Query  # matches a tool call with any term
    names: list[Query]  # one for each identifier

    @property
    def weights(self) -> Floats:
        """Each term's share of the question."""
        return self.importances / max(float(self.importances.sum()), 1e-9)

    @property
    def scored_in_passages(self) -> Query:
        """Match the passages with any term. A passage's score is the share of the question that it holds."""
        return any_of(flat(term.query, weight) for term, weight in zip(self.all, self.weights.tolist(), strict=True))

    @property
    def as_bits(self) -> Query:
        """Match the passages with any term. A score has one bit for each term, so one search tells which they hold."""
        return any_of(flat(term.query, 1 << number) for number, term in enumerate(self.all))

    @property
    def any_term(self) -> Query:
        return any_of([self.scored_in_passages, self.any_in_work])


def _spaced_term(snapshot: Snapshot, word: str, stem: str) -> Term:
    """Return the term for a word. A long word that occurs nowhere may be misspelt."""
    count = snapshot.frequency(PASSAGE, stem)
    if not count and len(stem) >= SHORTEST_MISSPELT and allowed_edits(stem) and not snapshot.frequency(WORK, word):
        query = near(PASSAGE, stem, allowed_edits(stem))
        return Term(word, stem, query, snapshot.count(query))
    return Term(word, stem, phrase(PASSAGE, [stem]), count)


def _unspaced_term(snapshot: Snapshot, characters: str) -> Term:
    """Return the term for one or two characters of a script that is written without spaces."""
    query = phrase(PASSAGE, list(characters))
    return Term(characters, " ".join(characters), query, snapshot.count(query))


def _rarest_terms(question: Question, snapshot: Snapshot) -> list[Term]:
    text = folded(question.text)
    spaced = UNSPACED.sub(" ", text)
    # Each stem keeps its first spelling in the question.
    spellings = {stem: word for word in reversed(terms(f"{spaced} {humps(spaced)}")) for stem in stems(word)}
    pairs = dict.fromkeys(character_pairs(text))
    every = [_spaced_term(snapshot, word, stem) for stem, word in list(reversed(spellings.items()))[: 8 * MAX_TERMS]]
    every += [_unspaced_term(snapshot, characters) for characters in list(pairs)[: 2 * MAX_TERMS]]
    return sorted(every, key=lambda term: term.count)[:MAX_TERMS]


def _work_query(snapshot: Snapshot, question: Question, singles: list[list[str]]) -> Query:
    pairs = [list(pair) for pair in dict.fromkeys(pairwise(question.terms)) if not STOP_WORDS.issuperset(pair)]
    phrases = [*singles, *pairs[:MAX_PAIRS]]
    total = sum(snapshot.weight(WORK, parts) / len(parts) for parts in phrases)
    return any_of(boosted(phrase(WORK, parts), 1 / (SATURATED * total * len(parts))) for parts in phrases)


def terms_of(question: Question, snapshot: Snapshot, words: Words | None) -> Terms:
    chosen = _rarest_terms(question, snapshot)
    importances: Floats = np.array([snapshot.rarity(term.count) for term in chosen])
    if words and chosen:
        importances *= words.informativeness([term.word for term in chosen])
    singles = [term.stem.split() if " " in term.stem else [term.word] for term in chosen]
    return Terms(
        chosen,
        importances,
        scored_in_work=_work_query(snapshot, question, singles),
        any_in_work=any_of(phrase(WORK, parts) for parts in singles),
        names=[as_typed(word) for word in question.words if word.is_name][:MAX_NAMES],
    )
