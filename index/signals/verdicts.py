"""What was corrected carries its mark and ranks below its correction, which joins the hits if it is not among them."""

from datetime import UTC, datetime

from index.passages import locator
from index.projections.verdicts import ACCEPTED, Ruling, Verdict, rulings
from index.reader import Index, printed_id
from index.search.request import Hit, Request, Tier
from index.sources import Source

ACCEPTED_WEIGHT, CORRECTED_WEIGHT = 1.2, 0.5
MAX_CORRECTIONS = 8  # of corrections
MAX_REASON = 200


def mark(verdict: Verdict) -> str:
    by = f" by {printed_id(verdict.by)}" if verdict.by else ""
    reason = f": {' '.join(verdict.reason.split())[:MAX_REASON]}" if verdict.reason else ""
    return f"{verdict.state}{by} on {datetime.fromtimestamp(verdict.time // 1000, UTC).astimezone():%Y-%m-%d}{reason}"


def adjust(index: Index, request: Request, hits: list[Hit]) -> None:
    by_subject = {hit.source.subject: hit for hit in hits}
    corrected: list[tuple[Hit, Hit]] = []
    waiting = list(hits)
    for _ in range(MAX_CORRECTIONS):
        if not waiting:
            break
        found = rulings(index, [hit.source.subject for hit in waiting], request.scope.visibility)
        judged, waiting = [(hit, found[hit.source.subject]) for hit in waiting if hit.source.subject in found], []
        for hit, ruling in judged:
            hit.marks.append(mark(ruling.verdict))
            for subject in _leaders(hit, ruling):
                if subject not in by_subject and (note := _note_hit(index, request, subject, hit)):
                    by_subject[subject] = note
                    waiting.append(note)
                if subject in by_subject:
                    corrected.append((hit, by_subject[subject]))
            hit.score *= ACCEPTED_WEIGHT if ruling.verdict.state == ACCEPTED else CORRECTED_WEIGHT
        hits += waiting
    for _ in range(MAX_CORRECTIONS):
        for old, new in corrected:
            new.score = max(new.score, old.score * 1.05 + 0.002)  # scores are compared to three places
            new.tier = Tier.EXACT if old.tier is Tier.EXACT else new.tier


def _leaders(hit: Hit, ruling: Ruling) -> list[bytes]:
    """Return what must rank above a hit: its replacement, and the note that was made from it."""
    return [one for one in (ruling.verdict.by, ruling.note.subject) if one and one != hit.source.subject]


def _note_hit(index: Index, request: Request, subject: bytes, beside: Hit) -> Hit | None:
    scope = request.scope
    if request.passages is not None:
        return None
    condition, values = scope.condition()
    query = f"""SELECT arrival, sources.* FROM texts JOIN sources ON source = id
                WHERE kind != 'session' AND subject = ? AND {condition}"""
    for arrival, *row in index.db.execute(query, (subject, *values)):
        if scope.visibility.allows(source := Source(*row)):
            return Hit(source, beside.score, beside.tier, locator(arrival), source.ended)
    return None
