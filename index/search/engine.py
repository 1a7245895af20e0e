"""A search from end to end: match by the strictest tier that finds anything, rank, apply signals, and choose texts."""

from collections.abc import Iterator
from dataclasses import replace

from tantivy import Query

from index.core.text import Snapshot, among, within
from index.projections.registry import SEARCHABLE
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import keywords, matching, page, symbol_search
from index.search.passage_order import order_passages
from index.search.query import Question, parse
from index.search.request import LEAST_CONFIDENCE, NEWER, Hit, Matches, Request, Results, Tier
from index.search.signals import revoked, uses, verdicts
from index.search.snippets import Needle, best_snippet, needles_of

SIGNALS = revoked.adjust, uses.adjust, verdicts.adjust  # verdicts come last, so that a correction stays on top
DOUBTFUL_WEIGHT = 0.3  # of the hits of a wording that is unlikely to be answered


def search(view: IndexView, request: Request) -> Results:
    """Return the sessions and notes that match a request, the best first, each with a snippet."""
    texts = Texts(view)
    found = [_match(texts, replace(request, text=wording)) for wording in request.wordings]
    return results_of(texts, request, found[0] if len(found) == 1 else _merged(found))


def _match(texts: Texts, request: Request) -> Matches:
    view = texts.view
    question = parse(request.text)
    snapshot = view.text.snapshot
    if not question.words:
        hits = symbol_search.scan(view, request) if question.text else []
        return Matches(hits, len(hits))

    filters = matching.filters_of(view, request)

    def count_withheld(query: Query) -> int:
        return len(snapshot.distinct(within(query, filters.withheld), "owner")) if filters.withheld else 0

    hits = []
    total = withheld = 0
    for tier, query in _keyword_queries(question, snapshot, filters.visible):
        withheld = withheld or count_withheld(query)
        hits, total = keywords.rank(view, snapshot, within(query, filters.visible), request.limit, tier, question)
        if hits:
            break
    by_keywords = Matches(hits, total, withheld=withheld)
    if not question.may_match_partly or (hits and not question.is_topic):
        return by_keywords

    from index.search import relevance  # brings numpy, which a few keywords do without

    with_phrases = _requiring_phrases(filters, question, snapshot)
    retriever = relevance.retriever_for(view, snapshot, with_phrases, question, request.now)
    is_literal = question.seeks_name or any(hit.tier is Tier.CLOSE for hit in hits)
    if hits and (is_literal or matching.stand_together(question, snapshot, filters.visible)):
        # Words that occur side by side are a message, for which the keywords' own order is best.
        is_message = matching.has_match(snapshot, within(matching.verbatim(question.terms), filters.visible))
        relevance.score_passages(retriever, hits, reorder=not is_message)
        return by_keywords
    matches = relevance.rank(retriever, request, texts)
    if hits and not matches.confident:  # the words lie scattered over some long output
        return replace(by_keywords, confidence=matches.confidence)
    return replace(matches, withheld=withheld or count_withheld(retriever.terms.any_term))


def _keyword_queries(question: Question, snapshot: Snapshot, filters: list[Query]) -> Iterator[tuple[Tier, Query]]:
    """Yield the queries to try before ranking by relevance, the strictest first."""
    if not question.is_sentence:
        yield Tier.FORMS, matching.every_word(question)
        yield Tier.CLOSE, matching.nearly_every_word(question, snapshot, filters)
    elif not question.text.endswith(("?", "？")):  # an error message is a sentence too
        yield Tier.FORMS, within(matching.every_word(question), [matching.verbatim(question.terms)])


def _requiring_phrases(filters: matching.Filters, question: Question, snapshot: Snapshot) -> matching.Filters:
    """Return filters that keep only the sources with the question's quoted phrases."""
    for word in question.words:
        if word.quoted:
            sources = snapshot.distinct(within(matching.as_typed(word), filters.visible), "source")
            # A title or a message is often misquoted, so a question does without a phrase that occurs nowhere.
            if sources or not question.is_sentence:
                filters = replace(filters, visible=[*filters.visible, among("source", sources)], sources=sources)
    return filters


def _merged(found: list[Matches]) -> Matches:
    """Join what several wordings found. A hit's score is the sum of its scores, each relative to its wording's best."""
    by_subject: dict[bytes, list[Hit]] = {}
    for matches in found:
        best = max((hit.score for hit in matches.hits), default=1)
        weight = 1 if matches.confident else DOUBTFUL_WEIGHT
        for hit in matches.hits:
            hit.score *= weight / best
            by_subject.setdefault(hit.source.subject, []).append(hit)
    hits = []
    for alike in by_subject.values():
        hit = max(alike, key=lambda one: one.score)
        hits.append(replace(hit, score=sum(one.score for one in alike), tier=Tier.RELEVANT))
    total = max(len(hits), *(matches.total for matches in found))
    confidence = max((matches.confidence for matches in found if matches.hits), default=0)
    return Matches(hits, total, confidence, max(matches.withheld for matches in found))


def results_of(texts: Texts, request: Request, matches: Matches) -> Results:
    """Apply the signals to scored hits, sort them, and give snippets to as many as the request wants."""
    hits = list(matches.hits)
    for hit in hits:
        hit.score *= SEARCHABLE.get(hit.source.kind, 1)
    for adjust in SIGNALS:
        adjust(texts.view, request, hits)
    total = matches.total + len(hits) - len(matches.hits)
    hits.sort(key=lambda hit: (hit.tier is not Tier.EXACT, -float(f"{hit.score:.4g}"), -hit.time, hit.source.subject))

    needles = needles_for(request)
    shown: list[Hit] = []
    for hit in hits:
        if len(shown) == request.limit:
            break
        if len(shown) < page.MAX_HITS:
            order_passages(texts, hit, request.text)
        if _add_snippet(hit, texts, needles):
            shown.append(hit)
        else:
            total -= 1
    for hit in shown:
        if NEWER in hit.marks and hit.source.ended <= shown[0].source.ended:  # signals have put another hit first
            hit.marks.remove(NEWER)
    tier = shown[0].tier if shown else Tier.NONE
    confidence = matches.confidence if shown else 0
    return Results(shown, total, tier, confidence >= LEAST_CONFIDENCE, confidence, total > len(shown), matches.withheld)


def needles_for(request: Request) -> list[Needle]:
    return needles_of(parse(" ".join(request.wordings)))


def _add_snippet(hit: Hit, texts: Texts, needles: list[Needle]) -> bool:
    """Fill in what a hit shows in short. Return False if it has no text, because it was erased a moment ago."""
    parts = [part for part in texts.parts(hit.source, hit.at) if part.text]
    if not parts:
        return False
    if hit.scored and (best := hit.scored[0]).at == hit.at and hit.tier is Tier.RELEVANT and not best.is_tool_call:
        parts = [parts[0]._replace(text=parts[0].text[best.start : best.end] or parts[0].text)]
    snippets = [(best_snippet(part.text, needles, close=hit.tier is Tier.CLOSE), part) for part in parts]
    snippet, part = max(snippets, key=lambda pair: pair[0].score)
    hit.snippet = snippet.text
    hit.highlights = snippet.highlights
    hit.matched = part.kind
    hit.event = part.event
    hit.time = hit.time or hit.source.ended
    return True
