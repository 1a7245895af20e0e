"""Ranks a little higher what is read again, and a little lower what is old and unread."""

from msgspec import Struct

from index.projections.verdicts import ACCEPTED
from index.reader.view import IndexView
from index.search.request import Hit, Request

TOPIC = "uses"  # local values, by subject: reading changes nothing that is synced
MAX_LIFT = 0.2
MAX_FADE = 0.05
HALF_LIFT_USES = 3
HALF_LIFE_MS = 180 * 86_400_000


class Uses(Struct, frozen=True):
    """How often a session or note was read on this machine, and when last."""

    count: int = 0
    last: int = 0


def weight(uses: Uses, written: int, now: int, *, lasting: bool) -> float:
    """Return the factor for a hit's score. A `lasting` hit does not fade with age."""
    unused_for = max(now - max(written, uses.last), 0)
    freshness = 1.0 if lasting else 0.5 ** (unused_for / HALF_LIFE_MS)
    return float(1 + MAX_LIFT * (1 - 0.5 ** (uses.count / HALF_LIFT_USES)) * freshness - MAX_FADE * (1 - freshness))


def adjust(view: IndexView, request: Request, hits: list[Hit]) -> None:
    rulings = view.rulings([hit.source.subject for hit in hits])
    for hit in hits:
        subject = hit.source.subject
        accepted = subject in rulings and rulings[subject].verdict.state == ACCEPTED
        uses = view.store.local(TOPIC, subject.hex(), Uses) or Uses()
        hit.score *= weight(uses, hit.source.ended, request.now, lasting=accepted)
