"""The wall clock, in the unit that the log uses, and the clock that orders entries."""

import time

from crdt.entry import next_clock

DAY_MS = 86_400_000
# Decisions about projects are separate items, of which a later one overrides an earlier one.
ORDERED_TOGETHER = frozenset({"item.project"})


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def furthest_believed(now: int) -> int:
    """Return the highest clock of an entry that a machine with a fairly right time may have written by now."""
    return next_clock(0, now + DAY_MS)


class LogClock:
    """Gives each new entry a clock above those of the entries that are held.

    An entry that is dated far ahead counts only for its own subject, so that one wrong clock does not spread.
    """

    def __init__(self, latest: int) -> None:
        self._latest = latest
        self._ahead: dict[bytes | str, int] = {}  # the highest clock of each subject that has such an entry

    def notice(self, kind: str, subject: bytes, clock: int, now: int) -> None:
        if clock <= furthest_believed(now):
            self._latest = max(self._latest, clock)
        else:
            group = _group(kind, subject)
            self._ahead[group] = max(self._ahead.get(group, 0), clock)

    def next(self, kind: str, subject: bytes, now: int) -> int:
        self._latest = next_clock(self._latest, now)
        group = _group(kind, subject)
        if group not in self._ahead:
            return self._latest
        self._ahead[group] = max(self._latest, next_clock(self._ahead[group], now))
        return self._ahead[group]


def _group(kind: str, subject: bytes) -> bytes | str:
    return kind if kind in ORDERED_TOGETHER else subject
