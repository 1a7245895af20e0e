"""Transcripts that grow by lines, plain or compressed with zstd.

Only new bytes are parsed, once a checksum has shown that the earlier ones are unchanged.
"""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, cast
from zlib import crc32

import msgspec
import zstandard

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_format import TranscriptFormat
from peer.agents.kit.values import UNREADABLE, decoder, repaired_json

COMPRESSED = ".zst", ".zstd"
MAX_LINE = 64 << 20
BLOCK = 256 << 10
STEP = 8 << 20  # how much is read between two points at which an import can resume
CHECKED_WHOLE = 4 << 20  # past this offset, a file that has grown is checked only by the last `TAIL` bytes read
TAIL = 4 << 10
NEWLINE = ord("\n")
# What a reader may raise when a record does not have the shape that it expects.
SHAPE_ERRORS = (*UNREADABLE, AttributeError, LookupError, TypeError, ValueError, OverflowError)


class LineReader(msgspec.Struct, dict=True):
    """Turns a file's records into events.

    Its fields are saved in the cursor between reads, so they must hold only ids and flags, never text. What should not
    be saved goes into `vars(self)`.
    """

    def feed(self, record: Any, out: Transcript) -> None:
        raise NotImplementedError

    def flush(self, out: Transcript) -> None:
        """Write out anything that was held back. This is called before each save of the reader's fields."""


class StartOver(Exception):
    """Raised by a reader to have its file read again from the start, by the reader that it gives."""

    def __init__(self, reader: LineReader) -> None:
        self.reader = reader


@dataclass(frozen=True)
class Lines(TranscriptFormat):
    """A JSON Lines format, whose lines are decoded as `shape`. With the shape `str`, each line is plain text."""

    shape: Any
    reader: type[LineReader]

    appends: ClassVar[bool] = True

    def cost(self, size: int, cursor: Cursor) -> int:
        if cursor.path.endswith(COMPRESSED):
            return size * 8
        return size - cursor.offset if size > cursor.offset else size

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        while True:
            try:
                yield from self._read_from_cursor(cursor, out)
            except StartOver as request:
                out.abandon()
                cursor.start_over()
                cursor.state = msgspec.msgpack.encode(request.reader)
            else:
                return

    def _read_from_cursor(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        with _open_at_cursor(out.path, cursor) as file:
            reader = msgspec.msgpack.decode(cursor.state, type=self.reader) if cursor.state else self.reader()
            if cursor.session:
                out.session(cursor.session)
            out.time = cursor.time
            more = True
            while more:
                stop = cursor.offset + STEP
                more = False
                for line in _whole_lines(file, cursor, out, is_json=self.shape is not str):
                    for record in _decode_line(line, self.shape, out):
                        try:
                            reader.feed(record, out)
                        except SHAPE_ERRORS:
                            out.skip("record of an unexpected shape")
                    if cursor.offset >= stop:
                        more = True
                        break
                reader.flush(out)
                cursor.state = msgspec.msgpack.encode(reader)
                cursor.session = out.session_id
                cursor.time = out.time
                if file.seekable():
                    cursor.tail = _tail_checksum(file, cursor.offset)
                yield


def records(path: Path, shape: Any, out: Transcript) -> Iterator[Any]:
    """Yield all of a file's records, for a reader that must replay them from the top."""
    with open_lines(path) as file:
        for line in _whole_lines(file, Cursor("", ""), out, is_json=shape is not str):
            yield from _decode_line(line, shape, out)


def open_lines(path: Path) -> BinaryIO:
    if path.suffix not in COMPRESSED:
        return path.open("rb", buffering=BLOCK)
    frames = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True, closefd=True)
    return io.BufferedReader(cast(io.RawIOBase, frames), BLOCK)


def _open_at_cursor(path: Path, cursor: Cursor) -> BinaryIO:
    """Open a file at the cursor. If the bytes before it are no longer the same, start over."""
    status = path.stat()
    file = open_lines(path)
    try:
        last_size = cursor.stamp[0] if cursor.stamp else 0
        grown = status.st_ino == cursor.inode and status.st_size > last_size
        if grown and cursor.offset > CHECKED_WHOLE and file.seekable():
            unchanged = (
                file.seek(cursor.offset) <= status.st_size and _tail_checksum(file, cursor.offset) == cursor.tail
            )
        else:
            left = cursor.offset
            checksum = 0
            while left and (block := file.read(min(left, BLOCK))):
                left -= len(block)
                checksum = crc32(block, checksum)
            unchanged = not left and checksum == cursor.checksum
    except BaseException:
        file.close()
        raise
    cursor.inode = status.st_ino
    if unchanged:
        return file
    file.close()
    cursor.start_over()
    return open_lines(path)


def _tail_checksum(file: BinaryIO, offset: int) -> int:
    return crc32(os.pread(file.fileno(), min(offset, TAIL), max(offset - TAIL, 0)))


def _whole_lines(file: BinaryIO, cursor: Cursor, out: Transcript, *, is_json: bool) -> Iterator[bytes]:
    """Yield whole lines and move the cursor past each. A line that is still being written is left for later."""
    while line := file.readline(MAX_LINE):
        length = len(line)
        checksum = crc32(line, cursor.checksum)
        if line[-1] != NEWLINE and length == MAX_LINE:
            while not line.endswith(b"\n"):
                line = file.readline(BLOCK)
                if not line:
                    return
                length += len(line)
                checksum = crc32(line, checksum)
            out.skip(f"line over {MAX_LINE >> 20} MiB")
            line = b""
        elif line[-1] != NEWLINE and not (is_json and _is_complete_json(line)):
            return
        cursor.offset += length
        cursor.checksum = checksum
        yield line


def _is_complete_json(line: bytes) -> bool:
    try:
        return line.rstrip().endswith(b"}") and bool(repaired_json(line))
    except UNREADABLE:
        return False


def _decode_line(line: bytes, shape: Any, out: Transcript) -> list[Any]:
    """Return the records in a line. A damaged line may have none, or several that ran together."""
    if shape is str:
        return [line.decode("utf-8-sig", errors="replace").removesuffix("\n").removesuffix("\r")]
    decode = decoder(shape)
    try:
        return [decode(line)]
    except UNREADABLE:
        pass
    try:
        return [decode(value) for value in repaired_json(line)]
    except msgspec.ValidationError:
        out.skip("record of an unexpected shape")
    except UNREADABLE:
        out.skip("line that is not JSON")
    return []


@dataclass(frozen=True)
class FilteredLines(Lines):
    """A JSON Lines format whose pattern also matches files to ignore, such as backups and older versions."""

    should_read: Callable[[Path], bool]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        if self.should_read(out.path):
            yield from super().read(cursor, out)
