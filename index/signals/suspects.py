from index.reader import Index
from index.search.request import Hit, Request

WEIGHT = 0.5


def adjust(index: Index, request: Request, hits: list[Hit]) -> None:
    for hit in hits:
        hit.score *= WEIGHT if hit.source.suspect else 1
