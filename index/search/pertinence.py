"""Whether anything in the memory bears on a prompt. Search always finds something; this usually finds nothing.

A prompt is mostly talk about the work in hand, such as "yes, commit and push", and any history is full of the same. So
only its particular words count, and a few neighbouring sentences must hold most of them.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from operator import itemgetter

from tantivy import Occur, Query

from crdt.sessions import CHUNK, PROMPT
from index.answers import prose
from index.answers.walking import At, Walk
from index.passages import located
from index.reader import Index
from index.search import engine, matching
from index.search.leaders import Match, matches_at, originals, sources_of
from index.search.query import parse
from index.search.request import Hit, Request, Tier
from index.search.texts import Texts
from index.sources import Source
from index.text import STEMS, Snapshot, flat, phrase, within
from index.wording import shortened
from index.words import inner_words, stems

TALK = """yes yeah yep yup ok okay sure please thanks thank sorry hmm hm oh ah well right good great nice fine cool
    let lets go going ahead continue proceed try like want need think know see look take give get got make made keep
    put use say said tell show explain help sense mean seem sound maybe also still already actually really else
    something anything everything thing way one two first second next last new now current latest existing whole
    don didn doesn isn aren wasn won shouldn wouldn couldn haven hasn dont im done
    add fix change update remove implement create write run check review address apply start finish work
    test lint build commit push pull pr branch merge code file issue problem bug error fail pass comment
    option approach plan following step simple"""
_LINK = re.compile(r"https?://\S+")

COVERED = 0.5  # of the prompt's weight
HEAVIEST = 12  # a long prompt weighs no more than so many of its words
SURPRISE = 1.5  # times the weight of a word that occurs once: less is shared by chance
SMALLEST_MEMORY = 200  # passages; in fewer, a word's frequency says little
MAX_TERMS, CANDIDATES, READ = 32, 100, 8
WINDOW, QUOTED = 3, 420  # sentences, and characters


@cache
def _talk() -> frozenset[str]:
    return frozenset(stems(TALK))


def _stems(text: str) -> list[str]:
    return stems(f"{text}\n{inner_words(text)}")


def _particular(text: str) -> set[str]:
    found = set(_stems(text)) - _talk()
    return {stem for stem in found if not stem.isascii() or len(stem) > 1 + stem.isdigit()}


@dataclass
class _Asked:
    snapshot: Snapshot
    weights: dict[str, float]

    @classmethod
    def of(cls, snapshot: Snapshot, prompt: str) -> "_Asked":
        asked = cls(snapshot, {})
        asked.weights = {stem: asked.weight(snapshot.frequency(STEMS, stem)) for stem in _particular(prompt)}
        return asked

    def weight(self, passages: int) -> float:
        return math.log(max(self.snapshot.said, SMALLEST_MEMORY, passages) / (passages + 0.5))

    @cached_property
    def whole(self) -> float:
        return sum(sorted(self.weights.values())[-HEAVIEST:])

    def score(self, own: set[str], *, note: bool = False) -> float:
        """Return the share of the prompt that some words make up. A short note need only be mostly in the prompt."""
        shared, whole = [self.weights[stem] for stem in own & self.weights.keys()], self.whole
        if len(shared) < 2 or sum(shared) < SURPRISE * self.weight(1) * (COVERED if note else 1):
            return 0
        if note and len(own) <= MAX_TERMS:
            whole = min(whole, sum(self.weight(self.snapshot.frequency(STEMS, stem)) for stem in own))
        return min(sum(shared) / whole, 1)


def _windows(text: str, asked: _Asked) -> Iterator[tuple[float, str]]:
    """Yield each few sentences that begin with one of the prompt's words, with their score."""
    sentences = [sentence for sentence in prose.sentences(text) if len(sentence) <= QUOTED]
    words = [asked.weights.keys() & _stems(sentence) for sentence in sentences]
    for start in (number for number, shared in enumerate(words) if shared):
        taken = sentences[start : start + WINDOW]
        while sum(map(len, taken)) > QUOTED:
            taken.pop()
        if score := asked.score(set().union(*words[start : start + len(taken)])):
            yield score, " ".join(one if one[-1] in ".!?:;。！？" else f"{one};" for one in taken).rstrip(";")


def _candidates(index: Index, request: Request, asked: _Asked) -> list[tuple[Match, Source]]:
    """Return the passages that hold enough words somewhere, the shortest of equals first. Nothing is read yet."""
    snapshot, least = asked.snapshot, SURPRISE * asked.weight(1)
    known = {stem: weight for stem, weight in asked.weights.items() if weight < asked.weight(0)}
    if len(known) < 2 or sum(known.values()) < COVERED * least:
        return []
    rarest = sorted(known, key=lambda stem: (-known[stem], stem))[:MAX_TERMS]
    query = Query.boolean_query([(Occur.Should, flat(phrase(STEMS, [stem]), known[stem])) for stem in rarest], 2)
    found = snapshot.best(within(query, matching.filters_of(index, request).visible), CANDIDATES)
    found = [hit for hit in found if hit[0] >= COVERED * least]
    matches = matches_at(snapshot, (score for score, _ in found), [address for _, address in found])
    sources = sources_of(index, {match.source for match in matches})
    needed = max(least, COVERED * asked.whole)
    kept = [one for one in originals(matches, sources) if one.score >= needed or sources[one.source].kind != CHUNK]
    kept.sort(key=lambda one: (sources[one.source].kind == CHUNK, math.log(one.length + 1) - one.score, -one.time))
    return [(one, sources[one.source]) for one in kept[:READ]]


def _read(texts: Texts, asked: _Asked, match: Match, source: Source) -> tuple[float, str]:
    """Return a passage's score, and for a session what to quote. An earlier request is of use only with its answer."""
    if not (parts := texts.parts(source, match.at)):
        return 0, ""
    if source.kind != CHUNK:
        return asked.score(_particular(parts[0].text), note=True), ""
    score, quoted = max(_windows(parts[0].text, asked), key=itemgetter(0), default=(0, ""))
    if score >= COVERED and parts[0].kind == PROMPT:
        turn = Walk(texts.index.db, texts.index.store).turn(At(*located(match.at)))
        answer = prose.gist(prose.closing_reply(turn), QUOTED // 2)
        return score * bool(answer), f"“{shortened(quoted, QUOTED // 2)}” The answer: {answer}"
    return score, quoted


def pertinent(index: Index, request: Request) -> list[Hit]:
    """Return the hits worth an agent's attention unasked, the best first."""
    text = _LINK.sub(" ", request.text)
    asked, texts = _Asked.of(index.text.snapshot, text), Texts(index)
    best: dict[bytes, tuple[Hit, str]] = {}
    for match, source in _candidates(index, request, asked):
        score, quoted = _read(texts, asked, match, source)
        if score >= COVERED and (source.subject not in best or score > best[source.subject][0].score):
            best[source.subject] = Hit(source, score, Tier.RELEVANT, match.at, match.time), quoted
    if not best:
        return []
    hits = engine.finished(texts, replace(request, text=text), parse(text), [hit for hit, _ in best.values()], 0).hits
    for hit in hits:
        hit.snippet = best.get(hit.source.subject, (hit, ""))[1] or hit.snippet
    return hits
