"""Encoding and decoding entry bodies, which are MessagePack compressed with zstd."""

import threading
from typing import TypeVar

import msgspec
import zstandard

from crdt.errors import Malformed

MAX_BODY = 4 << 20  # as stored and sent
MAX_CONTENT = 16 << 20  # once decompressed
LEVEL = 3

T = TypeVar("T")


class _Contexts(threading.local):
    """Each thread's zstd contexts. They are reused, because making one costs more than compressing a small body."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(LEVEL)
        self.decompressor = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(content: bytes) -> bytes:
    if len(content) > MAX_CONTENT:
        raise Malformed(f"An entry holds at most {MAX_CONTENT >> 20} MiB.")
    return _contexts.compressor.compress(content)


def decompress(body: bytes, limit: int = MAX_CONTENT) -> bytes:
    try:
        if not 0 <= zstandard.frame_content_size(body) <= limit:
            raise Malformed(f"An entry's body must declare a size of at most {limit >> 20} MiB.")
        return _contexts.decompressor.decompress(body)
    except zstandard.ZstdError as error:
        raise Malformed(f"An entry's body is damaged: {error}", hint="Run `peer verify`.") from error


def decode(data: bytes, shape: type[T]) -> T:
    """Parse untrusted MessagePack, raising `Malformed` unless it has the given shape."""
    try:
        return msgspec.msgpack.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed(f"Unreadable data: {error}") from error


def pack(value: object) -> bytes:
    return compress(msgspec.msgpack.encode(value))


def unpack(body: bytes, shape: type[T]) -> T:
    return decode(decompress(body), shape)
