"""Search for a query with no letter or digit, such as `=>`. The text index cannot help, so the log is read."""

from index.bodies import Events
from index.passages import locator, passages_of
from index.reader import Index
from index.search.request import Hit, Request, Tier
from index.search.texts import Texts


def scan(index: Index, request: Request) -> list[Hit]:
    """Return the latest matches, and one more than the limit if there is one."""
    wanted, hits, texts = request.text.strip(), dict[int, Hit](), Texts(index)
    for source in index.sources(request.scope):
        if len(hits) > request.limit:
            break
        query = "SELECT arrival FROM texts WHERE source = ?"
        for (arrival,) in index.db.execute(query, (source.id,)).fetchall():
            if source.events:
                passages = passages_of(list(Events(index.store, arrival)), arrival, 0)
                candidates = [(one.at, one.kind, one.time, one.text + one.output) for one in passages]
            else:
                parts = texts.parts(source, locator(arrival))
                candidates = [(locator(arrival), part.kind, source.ended, part.text) for part in parts]
            for at, kind, time, text in candidates:
                if wanted in text and (request.passages is None or kind in request.passages):
                    hits.setdefault(source.owner, Hit(source, 1, Tier.EXACT, at, time))
            if source.owner in hits:
                break
    return list(hits.values())
