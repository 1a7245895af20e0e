"""What an import did with each thing that it read."""

from collections import Counter
from enum import StrEnum

from msgspec import Struct

MAX_REASONS = 32


class Fate(StrEnum):
    """A thing that comes in several parts is reported under the first of these that any part met."""

    ADDED = "added"
    HELD = "held"
    FORGOTTEN = "forgotten"
    EXCLUDED = "excluded"


class Imported(Struct):
    """Each count is by kind, but `skipped`, which is by reason."""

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
        self._fates: dict[Fate, set[tuple[str, bytes]]] = {fate: set() for fate in Fate}

    def note(self, fate: Fate, kind: str, subject: bytes) -> None:
        self._fates[fate].add((kind, subject))

    def skip(self, reason: str, count: int = 1) -> None:
        self.skipped[reason if reason in self.skipped or len(self.skipped) < MAX_REASONS else "other"] += count

    def result(self, path: str, format: str) -> Imported:
        counts, seen = {}, set[tuple[str, bytes]]()
        for fate, things in self._fates.items():
            counts[fate.value] = dict(sorted(Counter(kind for kind, _ in things - seen).items()))
            seen |= things
        added, held, forgotten, excluded = counts.values()
        return Imported(path, format, added, held, forgotten, excluded, dict(self.skipped), self.redactions)
