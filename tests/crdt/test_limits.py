"""Data over a limit in docs/protocol.md is refused, both when written and on arrival, and in bounded memory."""

import os
import tracemalloc
from contextlib import contextmanager
from io import BytesIO

import pytest
import zstandard
from msgspec import msgpack, structs

from crdt import bundle
from crdt.body import MAX_BODY, MAX_CONTENT, decompress, pack
from crdt.entry import MAX_HEADER, PERSONAL, SIGNED_AS, Draft, Header, Signed, digest, new_subject
from crdt.errors import Malformed
from crdt.frames import MAX_FRAME, PAGE_BYTES, PAGE_ENTRIES, Push, decode_frame, encode_frame
from crdt.keys import DeviceKey
from tests.support.logs import paired, sync, texts, write


@contextmanager
def refused_in_little_memory(reason):
    tracemalloc.start()
    try:
        with pytest.raises(Malformed, match=reason):
            yield
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def signed_unchecked(log, body, more=(), **changes):
    """Return the log's next entry, as a writer that checks nothing would sign it."""
    (head,) = log.heads_of(PERSONAL, log.me)
    payload = bytes(16) + body
    header = Header(1, PERSONAL, log.me, head.sequence + 1, head.hash, 1, "text", new_subject(), 0, digest(payload))
    encoded = msgpack.encode([*structs.astuple(structs.replace(header, **changes)), *more])
    return Signed(encoded, log.key.sign(SIGNED_AS, encoded), payload)


@pytest.mark.parametrize(
    ("size", "changes", "reason"),
    [
        (MAX_BODY + 1, {}, "at most 4 MiB"),
        (1, {"replaces": (bytes(32),) * (MAX_HEADER // 32)}, "at most 16 KiB"),
        (1, {"kind": "k" * 65}, "length <= 64"),
        (1, {"subject": b"short"}, "length >= 16"),
    ],
)
async def test_what_would_be_set_aside_on_arrival_is_refused_when_written(size, changes, reason):
    writer, reader = await paired("writer", "reader")
    with pytest.raises(Malformed, match=reason):
        await writer.append([structs.replace(Draft("text", new_subject(), bytes(size)), **changes)])
    bad = signed_unchecked(writer, bytes(size), **changes)
    good = await write(writer, "the rest")
    (refusal,) = (await reader.accept([bad, good.signed])).refused
    assert reason in refusal
    assert texts(reader) == ["the rest"]


async def test_the_largest_entry_crosses_behind_a_full_page():
    writer, reader = await paired("writer", "reader")
    await writer.append([Draft("blob", new_subject(), os.urandom(size)) for size in (MAX_BODY, PAGE_BYTES - 1000)])
    frames = await sync(writer, reader)
    assert max(map(len, frames)) > MAX_BODY + PAGE_BYTES // 2
    assert writer.fingerprint() == reader.fingerprint()


def test_a_body_is_not_decompressed_past_the_limit_whatever_size_it_declares():
    content = bytes(MAX_CONTENT + 1)
    honest = zstandard.ZstdCompressor(write_content_size=True).compress(content)
    silent = zstandard.ZstdCompressor(write_content_size=False).compress(content)
    lying = honest.replace(len(content).to_bytes(4, "little"), (1000).to_bytes(4, "little"), 1)
    for body, reason in (honest, "at most 16 MiB"), (silent, "must declare"), (lying, "damaged"):
        with refused_in_little_memory(reason):
            decompress(body)
    with pytest.raises(Malformed, match="at most 16 MiB"):
        pack(content)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: bytes(MAX_FRAME + 1), "at most 6 MiB"),
        (lambda: encode_frame(Push([Signed(b"", b"")] * (PAGE_ENTRIES + 1))), "length <= 1024"),
        (lambda: b"\x92\x08\xdd\xff\xff\xff\xff", "Unreadable"),  # a page that claims four billion entries
        (lambda: b"\x94\x03\xc4\x00\xc4\x00\xdd\x0f\xff\xff\xff", "Unreadable"),  # a claim of 268 million heads
        (lambda: b"\x92\x01\xdf\x0f\xff\xff\xff", "Unreadable"),  # a claim of 268 million spaces
        (lambda: b"\x93\x09\x00" + b"\x91" * 100_000, "Unreadable"),  # deeply nested arrays
    ],
)
def test_a_frame_past_a_limit_is_refused(make, reason):
    frame = make()
    with refused_in_little_memory(reason):
        decode_frame(frame)


def test_a_bundles_record_past_the_limit_is_not_read():
    file = BytesIO(bundle.MAGIC + (bundle.MAX_RECORD + 1).to_bytes(4) + bytes(100))
    with refused_in_little_memory("at most 6 MiB"):
        list(bundle.parts(file.read, DeviceKey()))


async def test_a_later_versions_kinds_and_fields_are_passed_on_untouched_and_its_format_is_named():
    newer, relay, far = await paired("newer", "relay", "far")
    for log in relay, far, relay, far:
        await sync(newer, log)
    novel = signed_unchecked(newer, b"not even zstd", more=["a new field"], kind="hologram")
    change = await relay.accept([novel, signed_unchecked(newer, b"", format=2)])
    await sync(relay, far)
    assert far.store.whole(digest(novel.header)).signed == novel
    assert change.refused == ["An entry is in format 2."]
