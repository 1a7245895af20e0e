"""Searching what checkpoints would load: summaries and rewrites count, and what was dropped does not."""

from crdt.clock import wall_ms
from crdt.sessions import PROMPT, REPLY
from index.core.scope import Scope
from index.search import engine
from index.search.query import parse
from index.search.request import Request, Tier
from index.search.snippets import best_snippet, needles_of
from peer.features.checkpoints.packing import text_of
from peer.features.checkpoints.records import REWRITE
from peer.features.checkpoints.tree import Checkpoint, SavedItem
from peer.memory.view import View

SPARE_HITS = 10  # asked for beyond the limit, since some sessions may match only in what was dropped


def matches(view: View, checkpoints: list[Checkpoint], query: str, limit: int) -> list[tuple[SavedItem, str]]:
    """Return the best matching sessions, each with a snippet."""
    by_subject = {saved.session.subject: saved for checkpoint in checkpoints for saved in checkpoint.saved}
    request = Request(query, wall_ms(), Scope(subjects=list(by_subject)), [PROMPT, REPLY], limit + SPARE_HITS)
    hits = engine.search(view, request).hits
    close = any(hit.tier is Tier.CLOSE for hit in hits)
    # Summaries and rewrites are not indexed, so every session that has one is read.
    reworded = [subject for subject, saved in by_subject.items() if saved.fields.summary or saved.item.members(REWRITE)]
    needles = needles_of(parse(query))
    quoted = []
    for subject in dict.fromkeys([*(hit.source.subject for hit in hits), *reworded]):
        saved = by_subject.get(subject)
        if saved and (text := text_of(view, saved)):
            snippet = best_snippet(text, needles, close=close)
            if snippet.highlights:
                quoted.append((saved, snippet))
    quoted.sort(key=lambda pair: -pair[1].score)
    return [(saved, snippet.text) for saved, snippet in quoted[:limit]]
