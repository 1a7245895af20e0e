"""Validating an item's Yjs updates (v1) before native code sees them.

pycrdt trusts its input: it allocates whatever count an update claims, and crashes on deep nesting or on a history
that contradicts itself. So it is given only what `edit_item` can write, and only once all that it builds on is there.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from crdt.errors import Malformed

STRING, VALUES = 4, 8
HAS_KEY, HAS_RIGHT, HAS_LEFT = 0x20, 0x40, 0x80
BYTES_VALUE, NAMED_PARENT = 116, 1
# Each tick of a writer's clock inserts one thing: a field's value, or a UTF-16 unit, which may be half of a character.
FIELD, WHOLE, FIRST_HALF, SECOND_HALF = b"fw12"
UNITS = bytes([WHOLE] * 0xD8 + [FIRST_HALF] * 4 + [SECOND_HALF] * 4 + [WHOLE] * 0x20)  # by a unit's high byte
TEXT_STARTS, TEXT_ENDS = bytes([WHOLE, FIRST_HALF]), bytes([WHOLE, SECOND_HALF])
DELETION_STARTS, DELETION_ENDS = TEXT_STARTS + bytes([FIELD]), TEXT_ENDS + bytes([FIELD])
EMPTY_LIST = b"\0"  # an update is a list of insertions and then a list of deletions
NIL = b"\xc0"  # in MessagePack
BLANK, WIDE_BLANK = "_", "\U0001d13d"  # these stand in for deleted characters of one and of two UTF-16 units

TickSet = dict[int, int]  # for each writer, a number whose bits are the ticks


class Need(NamedTuple):
    """A tick that an update refers to, and the kinds of content that the tick must hold."""

    writer: int
    clock: int
    kinds: bytes


class Content(NamedTuple):
    """What one insertion holds, and where that lies in the update, with its length in front."""

    first_byte: int
    end_byte: int
    clock: int
    text: str | None  # None for a field's value


class Outline:
    """The structure of one update: what it adds and what it depends on. An invalid update raises `Malformed`."""

    def __init__(self, change: bytes) -> None:
        self.writer: int | None = None  # None when it only deletes
        self.start = 0  # the writer's clock at the first insertion
        self.ticks = bytearray()  # the kind of content at each tick from there on
        self.needs: list[Need] = []  # the neighbours of its insertions that other updates wrote
        self.deleted_ends: list[Need] = []  # the two ends of each deleted range
        self.contents: list[Content] = []
        self.gaps: set[tuple[Need | None, Need | None]] = set()  # the left and right neighbours of each new text
        self._data = change
        self._at = 0
        try:
            self._read()
        except (IndexError, ValueError) as error:
            raise Malformed("An item's update is damaged.") from error

    def _read(self) -> None:
        writers = self._read_number()
        _require(writers <= 1)
        if writers:
            count = self._read_number()
            self.writer = self._read_number()
            self.start = self._read_number()
            _require(count > 0)
            for _ in range(count):
                self._read_insertion()
        self.insertions = self._data[: self._at]
        self.deletions = self._data[self._at :]
        for _ in range(self._read_number()):
            writer = self._read_number()
            for _ in range(self._read_number()):
                start = self._read_number()
                length = self._read_number()
                _require(length > 0 and start + length < 1 << 32)
                self.deleted_ends += (
                    Need(writer, start, DELETION_STARTS),
                    Need(writer, start + length - 1, DELETION_ENDS),
                )

    def _read_insertion(self) -> None:
        info = self._read_byte()
        is_field = info & ~HAS_LEFT == HAS_KEY | VALUES
        _require(is_field or info & ~(HAS_LEFT | HAS_RIGHT) == STRING)
        left = self._read_need(bytes([FIELD]) if is_field else TEXT_ENDS) if info & HAS_LEFT else None
        right = self._read_need(TEXT_STARTS) if info & HAS_RIGHT else None
        if not info & (HAS_LEFT | HAS_RIGHT):
            _require(self._read_number() == NAMED_PARENT)
            _require(self._read_bytes() == (b"fields" if is_field else b"text"))
            if is_field:
                self._read_bytes().decode()  # the field's name must be UTF-8
        if is_field:
            _require(self._read_number() == 1)  # the number of values
            _require(self._read_byte() == BYTES_VALUE)
        first_byte, clock = self._at, self.start + len(self.ticks)
        content = self._read_bytes()
        text = None if is_field else content.decode()
        self.contents.append(Content(first_byte, self._at, clock, text))
        if text is None:
            self.ticks.append(FIELD)
        else:
            _require(text != "")
            self.ticks += text.encode("utf-16-be")[::2].translate(UNITS)
            self.gaps.add((left, right))

    def _read_need(self, kinds: bytes) -> Need:
        """Check a reference to one of this update's own ticks at once, and note any other for `Ticks`."""
        need = Need(self._read_number(), self._read_number(), kinds)
        if need.writer == self.writer and need.clock >= self.start:
            _require(self.ticks[need.clock - self.start] in need.kinds)
        else:
            self.needs.append(need)
        return need

    def _read_byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _read_number(self) -> int:
        """Read a number of seven bits a byte, lowest first. Over 32 bits it is refused: pycrdt would misread it."""
        value = shift = 0
        while (byte := self._read_byte()) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
            _require(shift < 32)
        value |= byte << shift
        _require(value < 1 << 32)
        return value

    def _read_bytes(self) -> bytes:
        """Read a length, and then that many bytes."""
        size = self._read_number()
        self._at += size
        _require(self._at <= len(self._data))
        return self._data[self._at - size : self._at]


class Ticks:
    """What a document holds so far, by which it is known whether an update is safe to apply."""

    def __init__(self) -> None:
        self._kinds: dict[int | None, bytearray] = {}

    def count(self, writer: int | None) -> int:
        return len(self._kinds.get(writer, b""))

    def is_taken(self, outline: Outline) -> bool:
        """Say whether another update has claimed the first tick of this one. Of two such, the first counts."""
        return bool(outline.ticks) and outline.start < self.count(outline.writer)

    def can_insert(self, outline: Outline) -> bool:
        return outline.start == self.count(outline.writer) and all(map(self._holds, outline.needs))

    def insert(self, outline: Outline) -> None:
        self._kinds.setdefault(outline.writer, bytearray()).extend(outline.ticks)

    def deleted_by(self, outline: Outline) -> TickSet:
        """Return the present ticks that an update deletes. There are none if it would cut a character in half."""
        deleted: TickSet = {}
        for first, last in zip(outline.deleted_ends[::2], outline.deleted_ends[1::2], strict=True):
            count = self.count(first.writer)
            if any(end.clock < count and not self._holds(end) for end in (first, last)):
                return {}
            if first.clock < count:
                bits = (1 << min(last.clock + 1, count)) - (1 << first.clock)
                deleted[first.writer] = deleted.get(first.writer, 0) | bits
        return deleted

    def _holds(self, need: Need) -> bool:
        return need.clock < self.count(need.writer) and self._kinds[need.writer][need.clock] in need.kinds


def without(ticks: Mapping[int, int], others: Mapping[int, int]) -> TickSet:
    """Return the ticks of one set that are not in another."""
    return {writer: rest for writer, bits in ticks.items() if (rest := bits & ~others.get(writer, 0))}


def encoded_deletions(deleted: Mapping[int, int]) -> bytes:
    """Return the second half of an update, which deletes these ticks."""
    numbers = [len(deleted)]
    for writer, bits in deleted.items():
        ranges = list(_ranges(bits))
        numbers += writer, len(ranges), *(number for pair in ranges for number in pair)
    return b"".join(map(_encoded_number, numbers))


def _ranges(bits: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the length of each run of ones, the lowest first."""
    while bits:
        lowest = bits & -bits
        rest = bits & (bits + lowest)
        yield lowest.bit_length() - 1, (bits ^ rest).bit_count()
        bits = rest


def blanked(outline: Outline, deleted: Mapping[int, int]) -> bytes:
    """Return an update's insertions with blanks in place of the deleted content. They take the same ticks."""
    pieces: list[bytes] = []
    position = 0
    for content in outline.contents:
        bits = deleted.get(outline.writer or 0, 0) >> content.clock
        if content.text is not None or bits & 1:
            data = NIL if content.text is None else _blanked_text(content.text, bits).encode()
            pieces += outline.insertions[position : content.first_byte], _encoded_number(len(data)), data
            position = content.end_byte
    return b"".join([*pieces, outline.insertions[position:]])


def _blanked_text(text: str, bits: int) -> str:
    is_deleted = f"{bits & ((1 << 2 * len(text)) - 1):0{2 * len(text)}b}"[::-1]
    characters = []
    tick = 0
    for character in text:
        is_wide = character > "\uffff"
        blank = WIDE_BLANK if is_wide else BLANK
        characters.append(blank if is_deleted[tick] == "1" else character)
        tick += 2 if is_wide else 1
    return "".join(characters)


def _encoded_number(number: int) -> bytes:
    data = bytearray()
    while number > 0x7F:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
