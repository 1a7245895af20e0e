"""Ranks lower what a machine wrote after it was revoked."""

from index.reader.view import IndexView
from index.search.request import Hit, Request

WEIGHT = 0.5


def adjust(view: IndexView, request: Request, hits: list[Hit]) -> None:
    for hit in hits:
        if hit.source.after_revocation:
            hit.score *= WEIGHT
