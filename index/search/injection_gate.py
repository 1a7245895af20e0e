"""Decides whether a note or a section of a document bears on a prompt, by its words.

A prompt is mostly filler about the work in hand, such as "yes, commit and push", and any memory is full of the same.
So only its distinctive words count.
"""

import re
from dataclasses import replace
from functools import cache

from tantivy import Occur, Query

from index.core.text import PASSAGE, STEMS, Snapshot, flat, phrase, within
from index.core.tokenizer import inner_words, stems
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import engine, matching
from index.search.request import Hit, Matches, Request, Tier
from index.search.top_k import matches_at, sources_of

FILLER_WORDS = """yes yeah yep yup ok okay sure please thanks thank sorry hmm hm oh ah well right good great nice fine
    cool let lets go going ahead continue proceed try like want need think know see look take give get got make made
    keep put use say said tell show explain help sense mean seem sound maybe also still already actually really else
    something anything everything thing way one two first second next last new now current latest existing whole
    don didn doesn isn aren wasn won shouldn wouldn couldn haven hasn dont im done
    add fix change update remove implement create write run check review address apply start finish work
    test lint build commit push pull pr branch merge code file issue problem bug error fail pass comment
    option approach plan following step simple"""
_LINK = re.compile(r"https?://\S+")

LEAST_SHARE = 0.5  # of the prompt's weight, that a hit must hold
HEAVIEST_WORDS = 12  # a long prompt weighs no more than so many of its words
BEYOND_CHANCE = 0.75  # times the weight of a word that occurs once: less is shared by chance
MAX_TERMS = 32
MAX_READ = 8


@cache
def _filler_stems() -> frozenset[str]:
    return frozenset(stems(FILLER_WORDS))


def without_links(prompt: str) -> str:
    return _LINK.sub(" ", prompt)


def _distinctive_stems(text: str) -> set[str]:
    """Return a text's stems without filler, single letters and numbers under 100."""
    meaningful = set(stems(f"{text}\n{inner_words(text)}")) - _filler_stems()
    return {stem for stem in meaningful if not stem.isascii() or len(stem) >= (3 if stem.isdigit() else 2)}


class WeightedPrompt:
    """A prompt's distinctive stems, each weighted by how rare it is in the memory."""

    def __init__(self, snapshot: Snapshot, prompt: str) -> None:
        self.snapshot = snapshot
        self.weights = {stem: self._weight_of(stem) for stem in _distinctive_stems(prompt)}

    def _weight_of(self, stem: str) -> float:
        return self.snapshot.rarity(self.snapshot.frequency(PASSAGE, stem))

    def weight_of_term(self, term: str) -> float:
        """Return the weight of a stem, or the mean of several with spaces between. Filler has none."""
        parts = term.split()
        return sum(self.weights.get(stem, 0) for stem in parts) / len(parts)

    def share_in(self, text: str) -> float:
        """Return the share of the prompt that a text holds. A short text need only be mostly in the prompt."""
        text_stems = _distinctive_stems(text)
        shared = [self.weights[stem] for stem in text_stems & self.weights.keys()]
        if len(shared) < 2 or sum(shared) < BEYOND_CHANCE * self.snapshot.rarity(1):
            return 0
        total = sum(sorted(self.weights.values())[-HEAVIEST_WORDS:])
        if len(text_stems) <= MAX_TERMS:
            total = min(total, sum(map(self._weight_of, text_stems)))
        return min(sum(shared) / total, 1)


def items_to_inject(view: IndexView, request: Request) -> list[Hit]:
    """Return the items in a scope that are worth showing to an agent that did not ask for them, the best first."""
    request = replace(request, text=without_links(request.text))
    snapshot = view.text.snapshot
    prompt = WeightedPrompt(snapshot, request.text)
    known = {stem: weight for stem, weight in prompt.weights.items() if weight < snapshot.rarity(0)}
    if len(known) < 2 or not (filters := matching.filters_of(view, request)).sources:
        return []
    rarest = sorted(known, key=lambda stem: (-known[stem], stem))[:MAX_TERMS]
    query = Query.boolean_query([(Occur.Should, flat(phrase(STEMS, [stem]), known[stem])) for stem in rarest], 2)
    best = snapshot.best(within(query, filters.visible), MAX_READ)
    matches = matches_at(snapshot, (score for score, _ in best), [address for _, address in best])
    sources = sources_of(view, {match.source for match in matches})
    texts = Texts(view)
    hits: dict[int, Hit] = {}
    for match in matches:
        if (source := sources.get(match.source)) and (
            share := prompt.share_in(texts.message(source, match.at))
        ) >= LEAST_SHARE:
            hits.setdefault(match.owner, Hit(source, share, Tier.RELEVANT, match.at, match.time))
    return engine.results_of(texts, request, Matches(list(hits.values()), len(hits))).hits
