"""The answer to a search: its hits, what a reader must know about them, and a page of whole passages."""

from index.answers.changes import mark_changed
from index.answers.reversals import mark_reversed
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import engine
from index.search.page import PAGE_ROOM, Page
from index.search.request import Request, Results, Tier


def recall(view: IndexView, request: Request) -> Results:
    """Search. If nothing is likely to answer the query, only the closest passage is shown whole."""
    texts = Texts(view)
    results = engine.search(view, request)
    page = Page(texts, engine.needles_for(request), PAGE_ROOM if results.confident else 0)
    page.fill(results.hits)
    # Looking for a reversal takes as long as a search for keywords, so only the hits that matter most get it.
    leading = results.hits[: 2 if results.tier is Tier.RELEVANT else 1]
    if results.confident and mark_reversed(texts, leading, " ".join(request.wordings)):
        page.fill(results.hits)  # the marks need room too
    mark_changed(view, [hit for hit in results.hits if hit.passages])
    return results
