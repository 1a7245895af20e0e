"""Vetting an item's Yjs updates (v1) before native code sees them.

pycrdt trusts its input: it allocates whatever count an update claims, and crashes on deep nesting or on a history
that contradicts itself. So it is given only what `edit_item` can write, and only once all that it builds on is there.
"""

from collections.abc import Iterator
from typing import NamedTuple

from crdt.errors import Malformed

STRING, VALUES = 4, 8
HAS_KEY, HAS_RIGHT, HAS_LEFT = 0x20, 0x40, 0x80
BYTES_VALUE, NAMED_PARENT = 116, 1
# What stands at each tick of a writer's clock: a field's value, or a UTF-16 unit, which may be half of a character.
FIELD, WHOLE, FIRST_HALF, SECOND_HALF = b"fw12"
UNITS = bytes([WHOLE] * 0xD8 + [FIRST_HALF] * 4 + [SECOND_HALF] * 4 + [WHOLE] * 0x20)  # by a unit's high byte
TEXT_STARTS, TEXT_ENDS = bytes([WHOLE, FIRST_HALF]), bytes([WHOLE, SECOND_HALF])
CUT_STARTS, CUT_ENDS = TEXT_STARTS + bytes([FIELD]), TEXT_ENDS + bytes([FIELD])
NOTHING = b"\0"  # an update is its insertions and then its deletions, and either may be this


class Need(NamedTuple):
    """An update refers to this tick, which must be one of these kinds."""

    writer: int
    clock: int
    kinds: bytes


class Outline:
    """What one update adds, and what it builds on."""

    def __init__(self, change: bytes) -> None:
        self.writer: int | None = None  # None when it only deletes
        self.start, self.ticks = 0, bytearray()
        self.needs: list[Need] = []
        self.cuts: list[Need] = []  # the two ends of each deleted range
        self._data, self._at = change, 0
        try:
            self._read()
        except (IndexError, ValueError) as error:
            raise Malformed("An item's update is damaged.") from error

    def _read(self) -> None:
        _require((writers := self._number()) <= 1)
        if writers:
            count, self.writer, self.start = self._number(), self._number(), self._number()
            _require(count > 0)
            for _ in range(count):
                self._insertion()
        self.insertions, self.deletions = self._data[: self._at], self._data[self._at :]
        for _ in range(self._number()):
            writer = self._number()
            for _ in range(self._number()):
                start, length = self._number(), self._number()
                _require(length > 0 and start + length < 1 << 32)
                self.cuts += Need(writer, start, CUT_STARTS), Need(writer, start + length - 1, CUT_ENDS)

    def _insertion(self) -> None:
        info = self._byte()
        is_field = info & ~HAS_LEFT == HAS_KEY | VALUES
        _require(is_field or info & ~(HAS_LEFT | HAS_RIGHT) == STRING)
        if info & HAS_LEFT:
            self._need(Need(self._number(), self._number(), bytes([FIELD]) if is_field else TEXT_ENDS))
        if info & HAS_RIGHT:
            self._need(Need(self._number(), self._number(), TEXT_STARTS))
        if not info & (HAS_LEFT | HAS_RIGHT):
            _require((self._number(), self._sized()) == (NAMED_PARENT, b"fields" if is_field else b"text"))
            if is_field:
                self._sized().decode()
        if is_field:
            _require((self._number(), self._byte()) == (1, BYTES_VALUE))
            self._sized()
            self.ticks.append(FIELD)
        else:
            _require(bool(text := self._sized().decode()))
            self.ticks += text.encode("utf-16-be")[::2].translate(UNITS)

    def _need(self, need: Need) -> None:
        if need.writer == self.writer and need.clock >= self.start:
            _require(self.ticks[need.clock - self.start] in need.kinds)
        else:
            self.needs.append(need)

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _number(self) -> int:
        """Seven bits a byte, the lowest first. Past 32 bits, pycrdt would read another value than this does."""
        value = shift = 0
        while (byte := self._byte()) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            _require(shift < 32)
        value |= byte << shift
        _require(value < 1 << 32)
        return value

    def _sized(self) -> bytes:
        size = self._number()
        self._at += size
        _require(self._at <= len(self._data))
        return self._data[self._at - size : self._at]


def applicable(outlines: list[Outline]) -> Iterator[bytes]:
    """Yield the insertions whose past is there, each after it, and then the deletions.

    Of two insertions that claim one tick, the first counts. Deleting what is not there holds nothing up.
    """
    known: dict[int | None, bytearray] = {}

    def is_met(need: Need, *, if_absent: bool = False) -> bool:
        ticks = known.get(need.writer, b"")
        return ticks[need.clock] in need.kinds if need.clock < len(ticks) else if_absent

    rest = [outline for outline in outlines if outline.ticks]
    while rest:
        waiting = []
        for outline in rest:
            ticks = known.setdefault(outline.writer, bytearray())
            if outline.start == len(ticks) and all(map(is_met, outline.needs)):
                ticks += outline.ticks
                yield outline.insertions + NOTHING
            else:
                waiting.append(outline)
        rest = waiting if len(waiting) < len(rest) else []
    for outline in outlines:
        if outline.cuts and all(is_met(cut, if_absent=True) for cut in outline.cuts):
            yield NOTHING + outline.deletions


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
