"""A search from end to end: the first tier that matches, ranked, adjusted by signals, cut and quoted."""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module

from tantivy import Query

from index import signals
from index.projection import searchable_items
from index.reader import Index
from index.search import keywords, matching, signs
from index.search.query import Question, parse
from index.search.quoting import needles_of, quote
from index.search.request import Hit, Request, Results, Tier
from index.search.texts import Texts
from index.text import Snapshot, within


def search(index: Index, request: Request) -> Results:
    question, snapshot, texts = parse(request.text), index.text.snapshot, Texts(index)
    if not question.words:
        hits = signs.scan(index, request) if question.text else []
        return finished(texts, request, question, hits, len(hits))
    filters = matching.filters_of(index, request)
    hits, total, withheld = [], 0, 0

    def hidden(query: Query) -> int:
        return len(snapshot.distinct(within(query, filters.hidden), "owner")) if filters.hidden else 0

    for tier, query in _tiers(question, snapshot, filters.visible):
        withheld = withheld or hidden(query)
        hits, total = keywords.rank(index, snapshot, within(query, filters.visible), request.limit, tier, question)
        if hits:
            break
    if not hits and question.loose:
        from index.search import relevance  # brings numpy, which keywords do without

        required = [matching.as_typed(word) for word in question.words if word.quoted]
        if question.asks:  # a title or a message is often quoted from memory
            required = [one for one in required if matching.known(snapshot, within(one, filters.visible))]
        filters = replace(filters, visible=filters.visible + required, by_passage=filters.by_passage or bool(required))
        evidence = relevance.evidence_for(index, snapshot, filters, question, request.now)
        hits, total = relevance.rank(evidence, request, texts)
        withheld = withheld or hidden(evidence.terms.matching)
    return replace(finished(texts, request, question, hits, total), withheld=withheld)


def _tiers(question: Question, snapshot: Snapshot, filters: list[Query]) -> Iterator[tuple[Tier, Query]]:
    if not question.asks:
        yield Tier.FORMS, matching.every_word(question)
        yield Tier.CLOSE, matching.nearly_every_word(question, snapshot, filters)
    elif not question.text.endswith(("?", "？")):  # an error message is a sentence too
        yield Tier.FORMS, within(matching.every_word(question), [matching.verbatim(question.terms)])


@cache
def _signals() -> list[Callable[[Index, Request, list[Hit]], None]]:
    names = sorted(module.name for module in pkgutil.iter_modules(signals.__path__))
    return [import_module(f"{signals.__name__}.{name}").adjust for name in names]


def finished(texts: Texts, request: Request, question: Question, hits: list[Hit], total: int) -> Results:
    before, index = len(hits), texts.index
    for hit in hits:
        hit.score *= searchable_items().get(hit.source.kind, 1)
    for adjust in _signals():
        adjust(index, request, hits)
    total += len(hits) - before
    hits.sort(key=lambda hit: (hit.tier is not Tier.EXACT, -float(f"{hit.score:.4g}"), -hit.time, hit.source.subject))
    needles, shown = needles_of(question), list[Hit]()
    for hit in hits:
        if len(shown) == request.limit:
            break
        parts = texts.parts(hit.source, hit.at)
        quotes = [(quote(part.text, needles, close=hit.tier is Tier.CLOSE), part) for part in parts if part.text]
        if quotes:
            (_, hit.snippet, hit.highlights), part = max(quotes, key=lambda pair: pair[0].score)
            hit.matched, hit.event, hit.time = part.kind, part.event, hit.time or hit.source.ended
            shown.append(hit)
        else:
            total -= 1  # erased a moment ago
    return Results(shown, total, shown[0].tier if shown else Tier.NONE, total > len(shown))
