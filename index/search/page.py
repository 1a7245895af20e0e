"""Chooses the whole passages that the first hits show, so that together they fill one page."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from crdt.sessions import COMPACTION, PROMPT, REPLY
from index.core.formatting import without_blank_lines
from index.core.indexed_texts import CODES, DIALOGUE, KINDS
from index.extract import prose
from index.extract.passages import spans
from index.reader.texts import Texts
from index.search.request import Hit, ScoredPassage, ShownPassage, Tier
from index.search.snippets import Needle, best_snippet

PAGE_ROOM = 3650  # bytes, which leaves room for the frame in a page of 4,000
HIT_OVERHEAD = 190  # bytes for a hit's heading and title
PASSAGE_OVERHEAD = 20
REQUEST_WIDTH = 110
COMPARED_WIDTH = 40  # characters in which a title and a request that are cut differently still agree
REPEATED_WIDTH = 300
MAX_HITS = 3  # that get passages
FIRST_HIT_SHARE = 0.35  # of the page, which the first hit gets before any other gets a passage
MARGIN = 5.0  # in log odds; a passage that is further behind the best one is not worth its room
CLOSE_SCORE = 0.3  # of the first hit's; such a hit gets its leading passage before the first gets more
HIT_WEIGHT = 2.0  # turns the ratio of two hits' scores into log odds
CLOSING_PASSAGES = 2
CLOSING_ODDS = -2.5  # of the reply that closed the leading passage's exchange, if nothing else speaks for it
SHORTEST_SHOWN = 12  # characters
FENCE = "```"
CUT = "…"
NEXT_PROMPT = f"SELECT min(position) FROM passages WHERE source = ?1 AND position > ?2 AND kind = {CODES[PROMPT]}"
LAST_REPLIES = f"""SELECT at, start, end, kind, time, position, heading FROM passages
                   WHERE source = ?1 AND position > ?2 AND position < ifnull(({NEXT_PROMPT}), 1 << 62)
                   AND kind = {CODES[REPLY]} AND digest != 0 ORDER BY position DESC, start"""


class Option(NamedTuple):
    """A passage that may be shown."""

    odds: float
    hit: int  # its hit's place
    passage: ScoredPassage


def _adds_something(passage: ScoredPassage) -> bool:
    """Leave out narration, a mere "yes", and the scraps of a compaction's summary, which only retells the session."""
    return not passage.is_narration and passage.kind != COMPACTION and passage.end - passage.start >= SHORTEST_SHOWN


class Page:
    """Fills one page with passages. `needles` are the query's words, and `room` is in bytes."""

    def __init__(self, texts: Texts, needles: Sequence[Needle], room: int = PAGE_ROOM) -> None:
        self.texts = texts
        self.needles = needles
        self.room = room

    def fill(self, hits: Sequence[Hit]) -> None:
        """Give passages to the first hits. Each gets its leading one, and the likeliest others share what is left."""
        hits = hits[:MAX_HITS]
        if not hits:
            return
        leads = list(map(self._lead, hits))
        options = self._options(hits, leads)
        chosen = {0: [leads[0]]}
        left = self.room - self._overhead(hits[0], leads[0]) - self._size(hits[0], leads[0])
        taken = {self._opening(hits[0], leads[0])}  # people and agents repeat themselves
        for_others = self.room * (1 - FIRST_HIT_SHARE)
        rounds = [(for_others, option) for option in options if option.hit == 0]
        close = [number for number, hit in enumerate(hits) if hit.score >= CLOSE_SCORE * hits[0].score]
        rounds += [(0, Option(0, number, leads[number])) for number in close]
        rounds += [(0, option) for option in options]
        for kept_free, (_, number, passage) in rounds:
            if number > len(chosen):  # the hit before it has none, and would push it off the page
                continue
            hit = hits[number]
            wanted = [passage] if number in chosen else [leads[number], passage]
            by_text = {text: one for one in wanted if (text := self._opening(hit, one)) not in taken}
            size = sum(self._size(hit, one) for one in by_text.values())
            if number not in chosen:
                size += self._overhead(hit, leads[number])
            has_lead = number in chosen or any(one.order == leads[number].order for one in by_text.values())
            if has_lead and size <= left and left > kept_free:
                chosen.setdefault(number, []).extend(by_text.values())
                taken.update(by_text)
                left -= size
        for number, hit in enumerate(hits):
            hit.passages = self._shown(hit, chosen[number]) if number in chosen else []

    def _options(self, hits: Sequence[Hit], leads: list[ScoredPassage]) -> list[Option]:
        """Return the passages that are worth their room, the likeliest to hold the answer first."""
        options = [
            Option(passage.odds + HIT_WEIGHT * math.log(hit.score / hits[0].score), number, passage)
            for number, (hit, lead) in enumerate(zip(hits, leads, strict=True))
            for passage in (lead, *hit.scored, *self._outcome(hit, lead))
            if passage is lead or _adds_something(passage)
        ]
        options.sort(key=lambda option: -option.odds)
        return [option for option in options if option.odds >= options[0].odds - MARGIN]

    def _lead(self, hit: Hit) -> ScoredPassage:
        """Return the passage at which a hit stands. For words in a long text, it is the one that holds most of them."""
        if hit.scored and hit.scored[0].at == hit.at and hit.tier is Tier.RELEVANT:
            return hit.scored[0]
        text = self._whole_text(hit, hit.at)
        start, end = max(spans(text), key=lambda span: best_snippet(text[span[0] : span[1]], self.needles).score)
        for passage in hit.scored:
            if (passage.at, passage.start) == (hit.at, start):
                return passage
        query = "SELECT heading FROM passages WHERE source = ? AND position = ? AND start = ?"
        position = self.texts.position(hit.at)
        (heading,) = self.texts.view.db.execute(query, (hit.source.id, position, start)).fetchone() or (0,)
        return ScoredPassage(hit.at, start, end, hit.matched, hit.time, position, heading, odds=0)

    def _outcome(self, hit: Hit, lead: ScoredPassage) -> list[ScoredPassage]:
        """Return the start of the reply that closed a passage's exchange."""
        rows = self.texts.view.db.execute(LAST_REPLIES, (hit.source.id, lead.position)).fetchmany(CLOSING_PASSAGES)
        return [
            ScoredPassage(at, start, end, KINDS[kind], time, position, heading, CLOSING_ODDS - number)
            for number, (at, start, end, kind, time, position, heading) in enumerate(rows)
            if at == rows[0][0]
        ]

    def _whole_text(self, hit: Hit, at: int) -> str:
        """Return the text at a locator. Of a tool call and its output, that is the one which the hit matched."""
        parts = self.texts.parts(hit.source, at)
        matched = [part for part in parts if at == hit.at and part.kind == hit.matched]
        return next((part.text for part in matched or parts), "")

    def _text(self, hit: Hit, first: ScoredPassage, last: ScoredPassage) -> str:
        """Return the text from one passage to another of the same message, with `…` where the message goes on.

        A block of code that is cut gets its fence back, so that the text is still Markdown.
        """
        whole = self._whole_text(hit, first.at)
        lines = [whole[first.start : last.end].strip("\n").rstrip()]
        if first.kind in DIALOGUE and whole.count(FENCE, 0, first.start) % 2:
            lines.insert(0, FENCE)
        if first.kind in DIALOGUE and whole.count(FENCE, 0, last.end) % 2:
            lines.append(FENCE)
        before = [CUT] if whole[: first.start].strip() else []
        after = [CUT] if whole[last.end :].strip() else []
        return "\n\n".join([*before, "\n".join(lines), *after])

    def _opening(self, hit: Hit, passage: ScoredPassage) -> str:
        """Return the start of a passage, by which a repeat is known even if it ends otherwise."""
        return self._text(hit, passage, passage)[:REPEATED_WIDTH]

    def _size(self, hit: Hit, passage: ScoredPassage) -> int:
        """Return the bytes that a passage takes when it is printed, with its lines indented."""
        text = without_blank_lines(self._text(hit, passage, passage))
        return len(text.encode()) + 2 * text.count("\n") + PASSAGE_OVERHEAD

    def _request(self, hit: Hit, passage: ScoredPassage) -> str:
        """Return the start of the request that a reply answers, unless the title says the same."""
        if not passage.heading or passage.kind != REPLY:
            return ""
        request = prose.request(self.texts.message(hit.source, passage.heading), REQUEST_WIDTH)
        title = hit.source.title[:COMPARED_WIDTH]
        return "" if title and request.startswith(title) else request

    def _overhead(self, hit: Hit, lead: ScoredPassage) -> int:
        return HIT_OVERHEAD + len("\n".join([self._request(hit, lead), *hit.marks]).encode())

    def _shown(self, hit: Hit, passages: list[ScoredPassage]) -> list[ShownPassage]:
        """Put passages in the session's order, so that a correction is read last, and join those of one message."""
        lead = passages[0]
        shown: list[ShownPassage] = []
        for _, of_message in groupby(sorted(passages, key=lambda one: one.order), key=lambda one: one.at):
            runs: list[list[ScoredPassage]] = []
            for passage in of_message:
                if runs and runs[-1][-1].end == passage.start:
                    runs[-1].append(passage)
                else:
                    runs.append([passage])
            first = runs[0][0]
            text = "\n\n".join(self._text(hit, run[0], run[-1]) for run in runs).replace(f"{CUT}\n\n{CUT}", CUT)
            event = next((part.event for part in self.texts.parts(hit.source, first.at)), None)
            is_asked_too = any(passage.at == lead.heading for passage in passages)
            request = self._request(hit, lead) if first.at == lead.at and not is_asked_too else ""
            shown.append(ShownPassage(first.kind, text, event, request))
        return shown
