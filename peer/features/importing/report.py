"""What an import did with each thing that it read."""

from collections import Counter
from enum import StrEnum

from msgspec import Struct

MAX_REASONS = 32


class Outcome(StrEnum):
    """Something that comes in several parts is reported under the first of these that applies to any part."""

    ADDED = "added"
    HELD = "held"
    FORGOTTEN = "forgotten"
    EXCLUDED = "excluded"


class Imported(Struct):
    """The counts are by kind, except for `skipped`, which is by reason."""

    path: str
    format: str
    added: dict[str, int]  # new or grown
    held: dict[str, int]  # here already
    forgotten: dict[str, int]
    excluded: dict[str, int]
    skipped: dict[str, int]
    redactions: int
    watched: bool = False


class Report:
    def __init__(self) -> None:
        self.redactions = 0
        self.done = self.total = 0  # how far the reading is, in any unit
        self.skipped: Counter[str] = Counter()
        self._outcomes: dict[Outcome, set[tuple[str, bytes]]] = {outcome: set() for outcome in Outcome}

    def record(self, outcome: Outcome, kind: str, subject: bytes) -> None:
        self._outcomes[outcome].add((kind, subject))

    def skip(self, reason: str, count: int = 1) -> None:
        if reason not in self.skipped and len(self.skipped) >= MAX_REASONS:
            reason = "other"
        self.skipped[reason] += count

    def result(self, path: str, format: str) -> Imported:
        counts = {}
        seen: set[tuple[str, bytes]] = set()
        for outcome, things in self._outcomes.items():
            counts[outcome.value] = dict(sorted(Counter(kind for kind, _ in things - seen).items()))
            seen |= things
        added, held, forgotten, excluded = counts.values()
        return Imported(path, format, added, held, forgotten, excluded, dict(self.skipped), self.redactions)
