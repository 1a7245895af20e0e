"""The text queries for each tier, and for a request's filters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tantivy import Occur, Query

from crdt.sessions import COMMAND, OUTPUT, TOOL
from index.passages import CODES
from index.reader import Index
from index.search.query import Question, Word
from index.search.request import Request
from index.sources import sources_where
from index.text import (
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

WORK_WEIGHT = 0.5  # what was said outranks what a tool printed
EXACT_SCORE = 1000.0  # above any sum of term scores
SHORTEST_PART, SHORTEST_MISSPELLING, TWICE_MISSPELT = 3, 4, 12


def verbatim(terms: Sequence[str]) -> Query:
    return any_of([phrase(SAID, terms), boosted(phrase(WORK, terms), WORK_WEIGHT)])


def as_typed(word: Word) -> Query:
    return verbatim([word.signed] if word.signed else word.terms)


def in_any_form(word: Word) -> Query:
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
    """A number or a hash that differs at all is another one."""
    if not term.isalpha() or len(term) < SHORTEST_MISSPELLING:
        return 0
    return 1 if len(term) < TWICE_MISSPELT else 2


def _inside(part: str) -> Query:
    return any_of([flat(containing(SAID, part), 4), flat(containing(WORK, part), 4 * WORK_WEIGHT)])


def misspelt(term: str) -> Query:
    edits = allowed_edits(term)
    return any_of([flat(near(SAID, term, edits), 2), flat(near(WORK, term, edits), 2 * WORK_WEIGHT)])


def _approximations(word: Word) -> Iterator[Query]:
    yield verbatim(word.terms)
    if word.unspaced or word.quoted:
        return
    if len(joined := "".join(word.terms)) >= SHORTEST_PART and joined.isalnum():
        yield _inside(joined)
        if allowed_edits(joined):
            yield misspelt(joined)


def known(snapshot: Snapshot, query: Query) -> bool:
    return bool(snapshot.best(query, 1))


def every_word(question: Question) -> Query:
    """Match every word in some form. Passages with the words as typed score above all others."""
    words = question.telling
    bonuses = [flat(all_of(map(as_typed, words)), EXACT_SCORE)]
    if len(question.words) > 1:
        bonuses.append(boosted(verbatim(question.terms), 2))
    required = [(Occur.Must, in_any_form(word)) for word in words]
    return Query.boolean_query([*required, *((Occur.Should, bonus) for bonus in bonuses)])


def nearly_every_word(question: Question, snapshot: Snapshot, filters: Sequence[Query]) -> Query:
    """Match the words that occur nowhere by their parts and spelling, or all of them run together."""
    words = question.telling
    forms = [in_any_form(word) for word in words]
    options = []
    missing = [not known(snapshot, within(form, filters)) for form in forms]
    if any(missing):
        pairs = zip(words, forms, missing, strict=True)
        options.append(all_of(any_of(_approximations(word)) if absent else form for word, form, absent in pairs))
    joined = "".join(term for word in words for term in word.terms)
    if 1 < len(words) <= 3 and joined.isascii() and joined.isalnum() and not any(word.quoted for word in words):
        options.append(_inside(joined))
    return any_of(options)


@dataclass
class Filters:
    visible: list[Query]
    hidden: list[Query] | None  # what the request would match but for its visibility
    sources: list[int] | None  # None for all
    by_passage: bool  # some passages of those sources are left out


def filters_of(index: Index, request: Request) -> Filters:
    scope, shared = request.scope, []
    if request.passages is not None:
        kinds = {*request.passages, *((COMMAND, TOOL) if OUTPUT in request.passages else ())}
        shared.append(among("kind", (CODES[kind] for kind in kinds)))
    if scope.since is not None:
        shared.append(without(between("time", 0), between("time", 1, scope.since - 1)))
    condition, values = scope.condition()
    if scope.visibility.limited:
        sources = sources_where(index.db, condition, *values)
        allowed = [source.id for source in sources if scope.visibility.allows(source)]
        hidden = {source.id for source in sources}.difference(allowed)
        withheld = [*shared, among("source", hidden)] if hidden else None
        return Filters([*shared, among("source", allowed)], withheld, allowed, bool(shared))
    if condition == "1":
        return Filters(shared, None, None, bool(shared))
    allowed = [number for (number,) in index.db.execute(f"SELECT id FROM sources WHERE {condition}", values)]
    return Filters([*shared, among("source", allowed)], None, allowed, bool(shared))
