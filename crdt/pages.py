"""Reading the rows of a damaged SQLite database page by page, as sqlite.org/fileformat2.html lays them out.

SQLite reaches a row only through the schema and its table's inner pages, and its own recovery code is not in Python's
`sqlite3`. No connection to the database may be open in this process: closing a file drops all of its locks.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PAGE_SIZE = 4096  # SQLite's default, which the log never changes
PAGE_SIZES = [1 << power for power in range(9, 17)]
MAGIC = b"SQLite format 3\0"
FILE_HEADER = 100
INDEX_INTERIOR, INDEX_LEAF, TABLE_LEAF = 2, 10, 13  # the first byte of each kind of page that holds rows
INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # by serial type
CONSTANTS = {0: None, 8: 0, 9: 1}  # likewise
FIRST_BLOB_TYPE = 12

WAL_HEADER, FRAME_HEADER = 32, 24
BIG_ENDIAN_WAL = bytes.fromhex("377f0683")


class Row(NamedTuple):
    """A row of a table, or a key of an index. A table without row ids is stored as an index."""

    id: int | None
    values: tuple[object, ...]
    is_current: bool  # false if it stands in an older version of its page


class _Frame(NamedTuple):
    """One version of a page in the WAL."""

    page: int
    offset: int  # of the page's content
    commits: bool
    is_intact: bool


def wal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def wal_is_damaged(path: Path) -> bool:
    """Say whether SQLite would silently drop a commit in a database's WAL, because something before it is broken."""
    if not wal_of(path).exists():
        return False
    frames = _frames(wal_of(path).read_bytes(), PAGE_SIZE)
    return not all(frame.is_intact for frame in frames)


def rows(path: Path) -> Iterator[Row]:
    """Yield every row that can still be read, whichever table it is in. The current ones come first."""
    with path.open("rb") as file:
        pages = _Pages(file.fileno(), wal_of(path))
        for number in sorted({*range(1, pages.count + 1), *pages.versions}):
            yield from pages.rows_in(number, pages.read(number), is_current=True)
        if not pages.is_wal_intact:  # rows may have moved from an older page into one that is broken
            for number, offsets in pages.versions.items():
                for content in pages.read_from_file(number), *map(pages.read_from_wal, offsets[:-1]):
                    yield from pages.rows_in(number, content, is_current=False)


def _frames(wal: bytes, page_size: int) -> list[_Frame]:
    """Return the WAL's frames up to its last commit. A broken header counts as a broken first frame."""
    offsets = range(WAL_HEADER, len(wal) - FRAME_HEADER - page_size + 1, FRAME_HEADER + page_size)
    if not offsets:
        return []
    order = ">" if wal.startswith(BIG_ENDIAN_WAL) else "<"
    frames = []
    salt = wal[16:24]
    previous = wal[24:WAL_HEADER]  # each checksum builds on the one before it, which is empty here if it is lost
    if not any(previous) or _checksum(order, bytes(8), wal[:24]) != previous:
        previous = b""
        frames.append(_Frame(0, 0, commits=False, is_intact=False))
        # Frames of earlier rounds lie behind those of this one, so the first salt that is repeated is this round's.
        salts = [wal[offset + 8 : offset + 16] for offset in offsets]
        counts = Counter(filter(any, salts))
        salt = next((salt for salt in salts if counts[salt] > 1), salt)
    for offset in offsets:
        page, size_after_commit, frame_salt, checksum = struct.unpack_from(">II8s8s", wal, offset)
        start = offset + FRAME_HEADER
        is_intact = frame_salt == salt and page > 0
        if is_intact and previous:
            covered = wal[offset : offset + 8] + wal[start : start + page_size]
            is_intact = _checksum(order, previous, covered) == checksum
        frames.append(_Frame(page, start, size_after_commit > 0, is_intact))
        previous = checksum if frame_salt == salt else b""
    while frames and not (frames[-1].commits and frames[-1].is_intact):
        frames.pop()
    return frames


def _checksum(order: str, previous: bytes, data: bytes) -> bytes:
    first, second = struct.unpack(">II", previous)
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return struct.pack(">II", first, second)


class _Pages:
    """The pages of a database, each in its latest version that is not broken."""

    def __init__(self, file: int, wal: Path) -> None:
        self._file = file
        self._wal = wal.read_bytes() if wal.exists() else b""
        self._size = PAGE_SIZE
        header = self.read_from_file(1)
        if header.startswith(MAGIC) and int.from_bytes(header[16:18]) in PAGE_SIZES:
            self._size = int.from_bytes(header[16:18])
        self.count = -(-os.fstat(file).st_size // self._size)
        frames = _frames(self._wal, self._size)
        self.is_wal_intact = all(frame.is_intact for frame in frames)
        self.versions: dict[int, list[int]] = {}  # each page's offsets in the WAL, the oldest first
        for frame in frames:
            if frame.is_intact:
                self.versions.setdefault(frame.page, []).append(frame.offset)

    def read(self, number: int) -> bytes:
        if number in self.versions:
            return self.read_from_wal(self.versions[number][-1])
        return self.read_from_file(number)

    def read_from_wal(self, offset: int) -> bytes:
        return self._wal[offset : offset + self._size]

    def read_from_file(self, number: int) -> bytes:
        """Return a page of the main file, with zeros for what the disk cannot give."""
        content = b""
        with suppress(OSError):
            content = os.pread(self._file, self._size, (number - 1) * self._size)
        return content.ljust(self._size, b"\0")

    def rows_in(self, number: int, page: bytes, *, is_current: bool) -> Iterator[Row]:
        header = FILE_HEADER if number == 1 else 0
        kind, _, cell_count = struct.unpack_from(">BHH", page, header)
        pointers_start = header + (12 if kind == INDEX_INTERIOR else 8)
        if kind not in (INDEX_INTERIOR, INDEX_LEAF, TABLE_LEAF) or pointers_start + 2 * cell_count > len(page):
            return
        for pointer in struct.unpack_from(f">{cell_count}H", page, pointers_start):
            with suppress(ValueError, IndexError):
                row_id, record = self._cell(page, kind, pointer)
                yield Row(row_id, _values(record), is_current)

    def _cell(self, page: bytes, kind: int, offset: int) -> tuple[int | None, bytes]:
        """Return a cell's row id if it has one, and its record together with the part on overflow pages."""
        if kind == INDEX_INTERIOR:
            offset += 4  # the number of a child page
        size, offset = _varint(page, offset)
        row_id = None
        most = (self._size - 12) * 64 // 255 - 23
        if kind == TABLE_LEAF:
            row_id, offset = _varint(page, offset)
            most = self._size - 35
        if size <= most:
            return row_id, page[offset : offset + size]
        least = (self._size - 12) * 32 // 255 - 23
        on_page = least + (size - least) % (self._size - 4)
        end = offset + (on_page if on_page <= most else least)
        record = bytearray(page[offset:end])
        following = int.from_bytes(page[end : end + 4])
        visited = {0}
        while len(record) < size:
            if following in visited:
                raise ValueError("The chain of overflow pages is broken.")
            visited.add(following)
            overflow = self.read(following)
            following = int.from_bytes(overflow[:4])
            record += overflow[4:]
        return row_id, bytes(record[:size])


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return a number of variable length, and the offset after it. None in the log needs all nine bytes."""
    number = 0
    for position in range(offset, offset + 8):
        number = number << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return number, position + 1
    raise ValueError("The number is too long.")


def _values(record: bytes) -> tuple[object, ...]:
    """Decode a record, and raise `ValueError` unless its values fill it exactly. The log has no floats."""
    header_end, offset = _varint(record, 0)
    start = header_end
    values: list[object] = []
    while offset < header_end:
        serial_type, offset = _varint(record, offset)
        if serial_type in CONSTANTS:
            values.append(CONSTANTS[serial_type])
        elif serial_type in INTEGER_SIZES:
            end = start + INTEGER_SIZES[serial_type]
            values.append(int.from_bytes(record[start:end], signed=True))
            start = end
        elif serial_type >= FIRST_BLOB_TYPE:
            length, is_text = divmod(serial_type - FIRST_BLOB_TYPE, 2)
            content = record[start : start + length]
            values.append(content.decode() if is_text else content)
            start += length
        else:
            raise ValueError("The log holds no value of this type.")
    if start != len(record):
        raise ValueError("The values do not fill the record.")
    return tuple(values)
