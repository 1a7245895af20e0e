"""Memory that is read again rises, and memory that nobody reads fades, both within a bound."""

from msgspec import Struct

from index.projections.verdicts import ACCEPTED, rulings
from index.reader import Index
from index.search.request import Hit, Request

TOPIC = "uses"  # local values, by subject: reading changes nothing that is synced
MAX_LIFT, MAX_FADE = 0.2, 0.05
HALF_LIFT_USES = 3
HALF_LIFE_MS = 180 * 86_400_000


class Uses(Struct, frozen=True):
    count: int = 0
    last: int = 0


def weight(uses: Uses, written: int, now: int, *, lasting: bool) -> float:
    freshness = 1.0 if lasting else 0.5 ** (max(now - max(written, uses.last), 0) / HALF_LIFE_MS)
    return float(1 + MAX_LIFT * (1 - 0.5 ** (uses.count / HALF_LIFT_USES)) * freshness - MAX_FADE * (1 - freshness))


def adjust(index: Index, request: Request, hits: list[Hit]) -> None:
    found = rulings(index, [hit.source.subject for hit in hits], request.scope.visibility)
    for hit in hits:
        subject = hit.source.subject
        accepted = subject in found and found[subject].verdict.state == ACCEPTED
        uses = index.store.local(TOPIC, subject.hex(), Uses) or Uses()
        hit.score *= weight(uses, hit.source.ended, request.now, lasting=accepted)
