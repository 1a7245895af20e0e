"""Marks each hit with its verdict, and ranks a corrected hit below its correction, which is added if it is missing."""

from index.core.formatting import local_day
from index.core.ids import printed_id
from index.core.indexed_texts import locator
from index.core.sources import Source
from index.projections.verdicts import ACCEPTED, Verdict
from index.reader.view import IndexView, Ruling
from index.search.request import Hit, Request, Tier

ACCEPTED_WEIGHT = 1.2
CORRECTED_WEIGHT = 0.5
MAX_CHAIN = 8  # a correction may itself be corrected
MAX_REASON = 200


def mark(verdict: Verdict) -> str:
    """Return a verdict as one line to show beside a session or note."""
    by = f" by {printed_id(verdict.by)}" if verdict.by else ""
    reason = f": {' '.join(verdict.reason.split())[:MAX_REASON]}" if verdict.reason else ""
    return f"{verdict.state}{by} on {local_day(verdict.time)}{reason}"


def adjust(view: IndexView, request: Request, hits: list[Hit]) -> None:
    by_subject = {hit.source.subject: hit for hit in hits}
    corrected: list[tuple[Hit, Hit]] = []
    unchecked = list(hits)
    for _ in range(MAX_CHAIN):
        if not unchecked:
            break
        rulings = view.rulings([hit.source.subject for hit in unchecked])
        judged = [(hit, rulings[hit.source.subject]) for hit in unchecked if hit.source.subject in rulings]
        unchecked = []
        for hit, ruling in judged:
            hit.marks.append(mark(ruling.verdict))
            for subject in _corrections_of(hit, ruling):
                if subject not in by_subject and (note := _note_hit(view, request, subject, hit)):
                    by_subject[subject] = note
                    unchecked.append(note)
                if subject in by_subject:
                    corrected.append((hit, by_subject[subject]))
            hit.score *= ACCEPTED_WEIGHT if ruling.verdict.state == ACCEPTED else CORRECTED_WEIGHT
        hits += unchecked
    for _ in range(MAX_CHAIN):
        for old, new in corrected:
            new.score = max(new.score, old.score * 1.05 + 0.002)  # scores are compared to three places
            if old.tier is Tier.EXACT:
                new.tier = Tier.EXACT


def _corrections_of(hit: Hit, ruling: Ruling) -> list[bytes]:
    """Return what must rank above a hit: its replacement, and the note that was made from it."""
    subjects = ruling.verdict.by, ruling.note.subject
    return [subject for subject in subjects if subject and subject != hit.source.subject]


def _note_hit(view: IndexView, request: Request, subject: bytes, beside: Hit) -> Hit | None:
    """Return a hit for a note, with the score of the hit beside it, if the note is within the request."""
    if request.parts is not None:
        return None
    condition, values = view.condition(request.scope)
    query = f"""SELECT arrival, sources.* FROM texts JOIN sources ON source = id
                WHERE kind != 'session' AND subject = ? AND {condition}"""
    for arrival, *row in view.db.execute(query, (subject, *values)):
        source = Source(*row)
        return Hit(source, beside.score, beside.tier, locator(arrival), source.ended)
    return None
