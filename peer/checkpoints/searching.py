"""Searching what checkpoints would load: summaries and rewrites count, and what was dropped does not."""

from dataclasses import replace

from crdt.log import wall_ms
from crdt.sessions import PROMPT, REPLY
from index.search import engine
from index.search.query import parse
from index.search.quoting import needles_of, quote
from index.search.request import Request, Tier
from peer.checkpoints.board import Checkpoint, Saved
from peer.checkpoints.desk import Desk
from peer.checkpoints.packing import text_of
from peer.checkpoints.records import REWRITE

SPARE = 10  # for sessions that match only in what was dropped


def matches(desk: Desk, checkpoints: list[Checkpoint], query: str, limit: int) -> list[tuple[Saved, str]]:
    saved = {one.session.subject: one for checkpoint in checkpoints for one in checkpoint.saved}
    scope = replace(desk.scope, projects=None, subjects=list(saved))
    hits = engine.search(desk.index, Request(query, wall_ms(), scope, [PROMPT, REPLY], limit + SPARE)).hits
    close = any(hit.tier is Tier.CLOSE for hit in hits)
    reworded = [subject for subject, one in saved.items() if one.fields.summary or one.item.members(REWRITE)]
    needles, found = needles_of(parse(query)), []
    for subject in dict.fromkeys([*(hit.source.subject for hit in hits), *reworded]):
        if subject in saved and (text := text_of(desk.index, scope, saved[subject])):
            best = quote(text, needles, close=close)
            if best.highlights:
                found.append((best.score, saved[subject], best.text))
    return [(one, snippet) for _, one, snippet in sorted(found, key=lambda match: -match[0])[:limit]]
