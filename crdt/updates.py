"""Checking a Yjs update (v1) before native code reads it.

pycrdt allocates whatever count an update claims, and follows nesting to any depth: a few bytes can cost it a
gigabyte. Here every count must be borne out by the bytes, and only what an item is made of may appear.
"""

from crdt.errors import Malformed

COLLECTED, DELETED, BINARY, STRING, VALUES, GAP = 0, 1, 3, 4, 8, 10
HAS_KEY, HAS_RIGHT, HAS_LEFT, CONTENT = 0x20, 0x40, 0x80, 0x1F
BYTES_VALUE, NAMED_PARENT = 116, 1


def check_update(change: bytes) -> None:
    try:
        _Reader(change).update()
    except (IndexError, ValueError) as error:
        raise Malformed("An item's update is damaged.") from error


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def update(self) -> None:
        for _ in range(self.number()):  # writers
            count, _writer, _clock = self.number(), self.number(), self.number()
            for _ in range(count):
                self.struct()
        for _ in range(self.number()):  # writers, of what is deleted
            self.number()
            self.skip_numbers(2 * self.number())

    def struct(self) -> None:
        info = self.byte()
        if info in (COLLECTED, GAP):
            self.number()
            return
        self.skip_numbers(2 * (info & (HAS_LEFT | HAS_RIGHT)).bit_count())
        if not info & (HAS_LEFT | HAS_RIGHT):
            _require(self.number() == NAMED_PARENT)
            for _ in range(2 if info & HAS_KEY else 1):
                self.sized().decode()
        self.content(info & CONTENT)

    def content(self, kind: int) -> None:
        _require(kind in (DELETED, BINARY, STRING, VALUES))
        if kind == DELETED:
            self.number()
        elif kind == BINARY:
            self.sized()
        elif kind == STRING:
            self.sized().decode()
        else:
            for _ in range(self.number()):
                _require(self.byte() == BYTES_VALUE)
                self.sized()

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def number(self) -> int:
        """Seven bits a byte, the lowest first. Past 32 bits, pycrdt would read another value than this does."""
        value = shift = 0
        while (byte := self.byte()) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            _require(shift < 32)
        value |= byte << shift
        _require(value < 1 << 32)
        return value

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()

    def sized(self) -> bytes:
        size = self.number()
        self.at += size
        _require(self.at <= len(self.data))
        return self.data[self.at - size : self.at]


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
