"""Builds the text index's queries for each tier, and for a request's filters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tantivy import Occur, Query

from crdt.sessions import COMMAND, OUTPUT, TOOL
from index.core.indexed_texts import CODES
from index.core.scope import ALWAYS
from index.core.text import (
    SAID,
    STEMS,
    WORK,
    Snapshot,
    all_of,
    among,
    any_of,
    between,
    boosted,
    containing,
    flat,
    near,
    phrase,
    within,
    without,
)
from index.reader.view import IndexView
from index.search.query import Question, Word
from index.search.request import Request

WORK_WEIGHT = 0.5  # what was said outranks what a tool printed
EXACT_SCORE = 1000.0  # above any sum of term scores
CLOSE_TOGETHER = 40  # other words between those of a query
SHORTEST_PART = 3  # letters that are looked for inside other words
SHORTEST_MISSPELLING = 4
TWICE_MISSPELT = 12  # a word of so many letters may have two mistakes


def verbatim(terms: Sequence[str]) -> Query:
    """Match these terms side by side, in dialogue or in a tool call."""
    return any_of([phrase(SAID, terms), boosted(phrase(WORK, terms), WORK_WEIGHT)])


def as_typed(word: Word) -> Query:
    return verbatim([word.signed] if word.signed else word.terms)


def _in_any_form(word: Word) -> Query:
    """Match a word as typed, taken apart or stemmed. A phrase, or a name such as `C++`, matches only as typed."""
    forms = [as_typed(word)]
    if word.quoted or (word.signed and len(word.terms[0]) == 1):
        return forms[0]
    if word.signed or word.parts != word.terms:
        forms.append(verbatim(word.parts))
    if len(word.terms) == len(word.stems) == 1:
        forms.append(phrase(STEMS, word.stems))
        if word.stems != word.terms:
            forms.append(boosted(phrase(WORK, word.stems), WORK_WEIGHT))
    return Query.disjunction_max_query(forms)


def allowed_edits(term: str) -> int:
    """Return how many letters of a term may be wrong. A number or a hash that differs at all is another one."""
    if not term.isalpha() or len(term) < SHORTEST_MISSPELLING:
        return 0
    return 1 if len(term) < TWICE_MISSPELT else 2


def _inside(part: str) -> Query:
    """Match the words that contain `part`."""
    return any_of([flat(containing(SAID, part), 4), flat(containing(WORK, part), 4 * WORK_WEIGHT)])


def _misspelt(term: str) -> Query:
    edits = allowed_edits(term)
    return any_of([flat(near(SAID, term, edits), 2), flat(near(WORK, term, edits), 2 * WORK_WEIGHT)])


def _approximations(word: Word) -> Iterator[Query]:
    """Yield the queries to try for a word that occurs nowhere."""
    yield verbatim(word.terms)
    if word.unspaced or word.quoted:
        return
    joined = "".join(word.terms)
    if len(joined) >= SHORTEST_PART and joined.isalnum():
        yield _inside(joined)
        if allowed_edits(joined):
            yield _misspelt(joined)


def has_match(snapshot: Snapshot, query: Query) -> bool:
    return bool(snapshot.best(query, 1))


def every_word(question: Question) -> Query:
    """Match every word in some form. Texts with the words as typed score above all others."""
    words = question.key_words
    bonuses = [flat(all_of(map(as_typed, words)), EXACT_SCORE)]
    if len(question.words) > 1:
        bonuses.append(boosted(verbatim(question.terms), 2))
    required = [(Occur.Must, _in_any_form(word)) for word in words]
    return Query.boolean_query([*required, *((Occur.Should, bonus) for bonus in bonuses)])


def stand_together(question: Question, snapshot: Snapshot, filters: Sequence[Query]) -> bool:
    """Say whether a message holds every word, or a tool call holds them close to each other."""
    words = question.key_words
    in_message = all_of(phrase(STEMS, [stem]) for word in words for stem in word.stems)
    in_work = phrase(WORK, [term for word in words for term in word.terms], slop=CLOSE_TOGETHER)
    return has_match(snapshot, within(any_of([in_message, in_work]), filters))


def nearly_every_word(question: Question, snapshot: Snapshot, filters: Sequence[Query]) -> Query:
    """Match every word, letting one that occurs nowhere be misspelt or inside another. Or match them run together."""
    words = question.key_words
    forms = [_in_any_form(word) for word in words]
    options = []
    missing = [not has_match(snapshot, within(form, filters)) for form in forms]
    if any(missing):
        for number, word in enumerate(words):
            if missing[number]:
                forms[number] = any_of(_approximations(word))
        options.append(all_of(forms))
    joined = "".join(term for word in words for term in word.terms)
    if 1 < len(words) <= 3 and joined.isascii() and joined.isalnum() and not any(word.quoted for word in words):
        options.append(_inside(joined))
    return any_of(options)


@dataclass
class Filters:
    """What a request's scope and the caller's trust leave of the index."""

    visible: list[Query]
    withheld: list[Query] | None  # chooses what is in the scope but not visible, if anything is
    sources: list[int] | None  # the visible ones in the scope, or None for all
    kinds: list[int] | None  # the codes of the kinds of text that are wanted, or None for all
    since: int

    def allows(self, kinds: Any, times: Any) -> Any:
        """Say whether a text of a visible source is wanted. It takes a code and a time, or arrays of them."""
        allowed = (times == 0) | (times >= self.since)
        if self.kinds is None:
            return allowed
        return allowed & (sum(1 << code for code in self.kinds) >> kinds & 1 == 1)


def filters_of(view: IndexView, request: Request) -> Filters:
    scope = request.scope
    text_filters = []
    codes = None
    if request.parts is not None:
        kinds = set(request.parts)
        if OUTPUT in kinds:  # an output is indexed with its call
            kinds |= {COMMAND, TOOL}
        codes = [CODES[kind] for kind in kinds]
        text_filters.append(among("kind", codes))
    if scope.since is not None:
        text_filters.append(without(between("time", 0), between("time", 1, scope.since - 1)))
    condition, values = view.condition(scope)
    if condition == ALWAYS:
        return Filters(text_filters, None, None, codes, scope.since or 0)
    allowed = _source_ids(view, condition, values)
    hidden = set(_source_ids(view, *scope.condition())).difference(allowed) if view.visibility.limited else set()
    withheld = [*text_filters, among("source", hidden)] if hidden else None
    return Filters([*text_filters, among("source", allowed)], withheld, allowed, codes, scope.since or 0)


def _source_ids(view: IndexView, condition: str, values: list[object]) -> list[int]:
    return [number for (number,) in view.db.execute(f"SELECT id FROM sources WHERE {condition}", values)]
