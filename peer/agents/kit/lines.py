"""Files that grow by lines, plain or under zstd. Only new bytes are read, after a check of the earlier ones."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, cast
from zlib import crc32

import msgspec
import zstandard

from peer.agents.kit.agent import Source
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import UNREADABLE, decoder, mended

COMPRESSED = ".zst", ".zstd"
MAX_LINE = 64 << 20
BLOCK = 256 << 10
STEP = 8 << 20  # how much is read between two points at which an import can resume
CHECKED_WHOLE = 4 << 20
TAIL = 4 << 10
MISSHAPEN = (*UNREADABLE, AttributeError, LookupError, TypeError, ValueError, OverflowError)


class LineReader(msgspec.Struct, dict=True):
    """Turns records into events. Its fields are kept between readings, so they hold ids and flags, never text."""

    def feed(self, record: Any, out: Transcript) -> None:
        raise NotImplementedError

    def pause(self, out: Transcript) -> None:
        """Called when there are no more lines for now."""


@dataclass(frozen=True)
class Lines(Source):
    """JSON Lines, each decoded as `shape`. With the shape `str`, lines of text without their ends."""

    shape: Any
    reader: type[LineReader]

    appends: ClassVar[bool] = True

    def cost(self, size: int, cursor: Cursor) -> int:
        if cursor.path.endswith(COMPRESSED):
            return size * 8
        return size - cursor.offset if size > cursor.offset else size

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        with _resumed(out.path, cursor) as file:
            reader = msgspec.msgpack.decode(cursor.state, type=self.reader) if cursor.state else self.reader()
            if cursor.session:
                out.session(cursor.session)
            out.time, more = cursor.time, True
            while more:
                stop, more = cursor.offset + STEP, False
                for line in _lines(file, cursor, out, is_json=self.shape is not str):
                    for record in _decoded(line, self.shape, out):
                        try:
                            reader.feed(record, out)
                        except MISSHAPEN:
                            out.skip("record of an unexpected shape")
                    if more := cursor.offset >= stop:
                        break
                reader.pause(out)
                cursor.state, cursor.session, cursor.time = msgspec.msgpack.encode(reader), out.session_id, out.time
                if file.seekable():
                    cursor.tail = _tail(file, cursor.offset)
                yield


def records(path: Path, shape: Any, out: Transcript) -> Iterator[Any]:
    """Yield all of a file's records, for a reader that must replay them from the top."""
    with opened(path) as file:
        for line in _lines(file, Cursor("", ""), out, is_json=shape is not str):
            yield from _decoded(line, shape, out)


def opened(path: Path) -> BinaryIO:
    if path.suffix not in COMPRESSED:
        return path.open("rb", buffering=BLOCK)
    frames = zstandard.ZstdDecompressor().stream_reader(path.open("rb"), read_across_frames=True, closefd=True)
    return io.BufferedReader(cast(io.RawIOBase, frames), BLOCK)


def _resumed(path: Path, cursor: Cursor) -> BinaryIO:
    """Open a file at the cursor. If the bytes before it are no longer the same, start over."""
    status, file = path.stat(), opened(path)
    try:
        grown = status.st_ino == cursor.inode and status.st_size > max(cursor.stamp[:1] or (0,))
        if grown and cursor.offset > CHECKED_WHOLE and file.seekable():
            same = file.seek(cursor.offset) <= status.st_size and _tail(file, cursor.offset) == cursor.tail
        else:
            left, checksum = cursor.offset, 0
            while left and (block := file.read(min(left, BLOCK))):
                left, checksum = left - len(block), crc32(block, checksum)
            same = not left and checksum == cursor.checksum
    except BaseException:
        file.close()
        raise
    cursor.inode = status.st_ino
    if same:
        return file
    file.close()
    cursor.start_over()
    return opened(path)


def _tail(file: BinaryIO, offset: int) -> int:
    return crc32(os.pread(file.fileno(), min(offset, TAIL), max(offset - TAIL, 0)))


def _lines(file: BinaryIO, cursor: Cursor, out: Transcript, *, is_json: bool) -> Iterator[bytes]:
    """Yield whole lines and move the cursor past each. A line that is still being written is left for later."""
    while line := file.readline(MAX_LINE):
        length, checksum = len(line), crc32(line, cursor.checksum)
        if line[-1] != 10 and length == MAX_LINE:
            while not line.endswith(b"\n"):
                if not (line := file.readline(BLOCK)):
                    return
                length, checksum = length + len(line), crc32(line, checksum)
            out.skip(f"line over {MAX_LINE >> 20} MiB")
            line = b""
        elif line[-1] != 10 and not (is_json and _is_whole(line)):
            return
        cursor.offset += length
        cursor.checksum = checksum
        yield line


def _is_whole(line: bytes) -> bool:
    try:
        return line.rstrip().endswith(b"}") and bool(mended(line))
    except UNREADABLE:
        return False


def _decoded(line: bytes, shape: Any, out: Transcript) -> list[Any]:
    if shape is str:
        return [line.decode("utf-8-sig", errors="replace").removesuffix("\n").removesuffix("\r")]
    decode = decoder(shape)
    try:
        return [decode(line)]
    except UNREADABLE:
        pass
    try:
        return [decode(value) for value in mended(line)]
    except msgspec.ValidationError:
        out.skip("record of an unexpected shape")
    except UNREADABLE:
        out.skip("line that is not JSON")
    return []
