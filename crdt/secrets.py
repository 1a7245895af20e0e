"""Recognising a secret without keeping it: a keyed fingerprint, and a search for text that has it."""

import os
from collections.abc import Iterable, Iterator
from hashlib import blake2b, shake_128
from typing import Annotated

from msgspec import Meta, Struct

from crdt.entry import derived_subject, digest

FINGERPRINT = "fingerprint"
FINGERPRINTS = derived_subject(FINGERPRINT)
MIN_SECRET, MAX_SECRET = 6, 16 << 10
MASK = b"*"

Range = tuple[int, int]


class Fingerprint(Struct, frozen=True):
    """`checksum` is a 16-bit rolling sum that spares hashing every window of a text."""

    key: Annotated[bytes, Meta(min_length=32, max_length=32)]
    length: Annotated[int, Meta(ge=MIN_SECRET, le=MAX_SECRET)]
    checksum: Annotated[int, Meta(ge=0, lt=1 << 16)]
    digest: bytes
    time: int

    def find(self, data: bytes) -> Iterator[Range]:
        import numpy as np

        weights = np.frombuffer(_weights(self.key), "<u2")
        sums = np.zeros(len(data) + 1, np.uint16)
        np.cumsum(weights.take(np.frombuffer(data, np.uint8)), dtype=np.uint16, out=sums[1:])
        for start in np.flatnonzero(sums[self.length :] - sums[: -self.length] == self.checksum).tolist():
            if _digest(self.key, data[start : start + self.length]) == self.digest:
                yield start, start + self.length


def _weights(key: bytes) -> bytes:
    return shake_128(b"peer checksum\0" + key).digest(512)


def _digest(key: bytes, secret: bytes) -> bytes:
    return blake2b(secret, key=key, digest_size=16).digest()


def fingerprint_of(secret: bytes, time: int) -> Fingerprint:
    key = os.urandom(32)
    weights = _weights(key)
    checksum = sum(int.from_bytes(weights[2 * byte : 2 * byte + 2], "little") for byte in secret) % (1 << 16)
    return Fingerprint(key, len(secret), checksum, _digest(key, secret), time)


def identity_of(fingerprints: Iterable[Fingerprint]) -> bytes:
    """Return what changes whenever a secret is added."""
    return digest(b"".join(sorted(fingerprint.digest for fingerprint in fingerprints)))


def found_in(data: bytes, fingerprints: Iterable[Fingerprint]) -> list[Range]:
    return [found for fingerprint in fingerprints for found in fingerprint.find(data)]


def masked(data: bytes, ranges: Iterable[Range]) -> bytes:
    copy = bytearray(data)
    for start, end in ranges:
        copy[start:end] = MASK * len(copy[start:end])
    return bytes(copy)


def masked_text(text: str, fingerprints: Iterable[Fingerprint]) -> str:
    data = text.encode(errors="surrogatepass")
    return masked(data, found_in(data, fingerprints)).decode(errors="replace")
