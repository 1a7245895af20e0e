"""Search for a query with no letter or digit, such as `=>`. The text index cannot help, so the log is read."""

from collections.abc import Iterator

from index.core.bodies import Events
from index.core.indexed_texts import indexed_texts, locator
from index.core.sources import Source
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search.request import Hit, Request, Tier


def scan(view: IndexView, request: Request) -> list[Hit]:
    """Return the latest matches, and one more than the limit if there is one."""
    wanted = request.text.strip()
    texts = Texts(view)
    hits: dict[int, Hit] = {}
    for source in view.copies(request.scope):
        if len(hits) > request.limit:
            break
        if source.owner in hits:
            continue
        for at, kind, time, text in _texts_of(texts, source):
            if wanted in text and (request.parts is None or kind in request.parts):
                hits[source.owner] = Hit(source, 1, Tier.EXACT, at, time)
                break
    return list(hits.values())


def _texts_of(texts: Texts, source: Source) -> Iterator[tuple[int, str, int, str]]:
    """Yield the locator, kind, time and text of each indexed text of a source."""
    view = texts.view
    for (arrival,) in view.db.execute("SELECT arrival FROM texts WHERE source = ?", (source.id,)).fetchall():
        if source.events:
            for indexed in indexed_texts(list(Events(view.db, view.store, arrival)), arrival, 0):
                yield indexed.at, indexed.kind, indexed.time, indexed.text + indexed.output
        else:
            for part in texts.parts(source, locator(arrival)):
                yield locator(arrival), part.kind, source.ended, part.text
