"""A question's terms for ranking by relevance: what each counts for, and what else may stand in for it."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from tantivy import Query

from index.models.static import Floats, unit
from index.models.words import Words
from index.search.matching import allowed_edits, as_typed
from index.search.query import Question
from index.text import SAID, STEMS, WORK, Snapshot, any_of, boosted, flat, near, phrase
from index.words import STOP_WORDS, UNSPACED, humps, stems, terms

MAX_TERMS = 24  # the rarest of a long text
MAX_PAIRS, MAX_NAMES = 12, 4
SATURATED = 2.2  # BM25's limit for a term of weight 1
LEAST_COSINE, SURE_COSINE = 0.35, 0.55  # of a word that may stand in for another, and of one that is enough for a hit
MAX_PIECES = 3  # a word that the model must cut into more is unknown to it
MISSPELT = 0.4
USUAL_LENGTH = 12.0  # of a word's vector


@dataclass
class Term:
    word: str
    stem: str  # several, with spaces between, for characters that must stand side by side
    rarity: float
    weight: float = 0  # a question's weights sum to 1
    forms: list[Query] = field(default_factory=list)  # each scores between 0 and 1
    sure: list[Query] = field(default_factory=list)  # those that make a passage a match

    @property
    def query(self) -> Query:
        return Query.disjunction_max_query(self.forms)


@dataclass
class Terms:
    all: list[Term]
    work: Query  # for tool calls and their output; a passage with every word and pair scores near 1
    in_work: Query
    names: list[Query]
    vectors: Floats | None  # a unit vector for each term
    understood: bool  # the model knows some of the words

    @property
    def weights(self) -> Floats:
        return np.array([term.weight for term in self.all])

    @property
    def matching(self) -> Query:
        return any_of([*(form for term in self.all for form in term.sure), self.in_work])


def _scaled(snapshot: Snapshot, name: str, parts: list[str], top: float) -> Query:
    return boosted(phrase(name, parts), top / (SATURATED * snapshot.weight(name, parts)))


def _rarity(snapshot: Snapshot, count: int) -> float:
    return math.log(1 + (max(snapshot.said - count, 0) + 0.5) / (count + 0.5))


def _spaced_term(snapshot: Snapshot, word: str, stem: str) -> Term:
    count = snapshot.frequency(STEMS, stem)
    forms = [_scaled(snapshot, STEMS, [stem], 1)]
    if not count and (edits := allowed_edits(word)) and len(word) > 5 and not snapshot.frequency(WORK, word):
        forms.append(flat(near(SAID, word, edits), MISSPELT))
    return Term(word, stem, _rarity(snapshot, count), forms=forms, sure=forms.copy())


def _unspaced_term(snapshot: Snapshot, characters: str) -> Term:
    form = _scaled(snapshot, SAID, list(characters), 1)
    return Term(characters, " ".join(characters), _rarity(snapshot, snapshot.count(form)), forms=[form], sure=[form])


def _add_neighbours(snapshot: Snapshot, term: Term, neighbours: list[tuple[str, float]]) -> None:
    closest = {stem: cosine for word, cosine in sorted(neighbours, key=lambda pair: pair[1]) for stem in stems(word)}
    for stem, cosine in closest.items():
        if stem != term.stem and cosine >= LEAST_COSINE and (count := snapshot.frequency(STEMS, stem)):
            form = _scaled(snapshot, STEMS, [stem], cosine * min(_rarity(snapshot, count) / term.rarity, 1))
            term.forms.append(form)
            term.sure += [form] if cosine >= SURE_COSINE else []


def _work_query(snapshot: Snapshot, question: Question, singles: list[list[str]]) -> Query:
    pairs = [list(pair) for pair in dict.fromkeys(pairwise(question.terms)) if not STOP_WORDS.issuperset(pair)]
    weighted = [(parts, snapshot.weight(WORK, parts) / len(parts)) for parts in [*singles, *pairs[:MAX_PAIRS]]]
    total = sum(weight for _, weight in weighted)
    return any_of(_scaled(snapshot, WORK, parts, weight / total) for parts, weight in weighted)


def terms_of(question: Question, snapshot: Snapshot, words: Words | None) -> Terms:
    spaced = UNSPACED.sub(" ", question.text)
    spelt = {stem: word for word in reversed(terms(f"{spaced} {humps(spaced)}")) for stem in stems(word)}
    runs = UNSPACED.findall(question.text)
    pairs = dict.fromkeys(run[at : at + 2] for run in runs for at in range(max(len(run) - 1, 1)))
    found = [_spaced_term(snapshot, word, stem) for stem, word in list(reversed(spelt.items()))[: 8 * MAX_TERMS]]
    found += [_unspaced_term(snapshot, characters) for characters in list(pairs)[: 2 * MAX_TERMS]]
    found = sorted(found, key=lambda term: -term.rarity)[:MAX_TERMS]
    vectors, lengths, understood = None, [USUAL_LENGTH] * len(found), False
    if words and found:
        sums = words.sums([term.word for term in found])
        vectors = unit(sums)
        for number, (term, ids) in enumerate(zip(found, words.ids([term.word for term in found]), strict=True)):
            if len(ids) <= MAX_PIECES and term.word.isalpha() and term.word.isascii():
                lengths[number], understood = float(np.linalg.norm(sums[number])), True
                _add_neighbours(snapshot, term, words.neighbours(vectors[number]))
    total = sum(term.rarity * length for term, length in zip(found, lengths, strict=True))
    for term, length in zip(found, lengths, strict=True):
        term.weight = term.rarity * length / total
    singles = [term.stem.split() if " " in term.stem else [term.word] for term in found]
    in_work = any_of(phrase(WORK, parts) for parts in singles)
    work = _work_query(snapshot, question, singles) if found else in_work
    names = [as_typed(word) for word in question.words if word.name][:MAX_NAMES]
    return Terms(found, work, in_work, names, vectors, understood)
