"""Recognising a secret without keeping it: a keyed fingerprint, and a search for text that has it."""

import os
import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b, shake_128
from typing import Annotated, Protocol

from msgspec import Meta, Struct, msgpack

from crdt.entry import derived_subject, digest

FINGERPRINT = "fingerprint"
FINGERPRINTS = derived_subject(FINGERPRINT)
# Release 0.1.0 does not look under this subject. It would mask the names too.
SPARING_FINGERPRINTS = derived_subject(FINGERPRINT, "spares names")
MIN_SECRET, MAX_SECRET = 6, 16 << 10
MASK = b"*"

# The fields that say which agent, session, folder or repository something belongs to.
NAME_FIELDS = "agent", "session", "source", "store", "model", "root", "main_root", "cwd", "remote", "remote_alias"
_FIELD_KEYS = b"|".join(re.escape(msgpack.encode(field)) for field in NAME_FIELDS)
# In MessagePack, a name follows one of those keys. A project's member is an array of a device's key and its names.
_BEFORE_NAMES = re.compile(rb"(?P<key>%b)|[\x92-\x9f]\xc4\x20.{32}" % _FIELD_KEYS, re.DOTALL)
_STRING_HEADER = re.compile(rb"(?P<short>[\xa0-\xbf])|\xd9(?P<byte>.)|\xda(?P<word>..)", re.DOTALL)

Range = tuple[int, int]


class Finder(Protocol):
    """Anything that knows where secrets lie, as a fingerprint does."""

    def find(self, data: bytes) -> Iterable[Range]: ...


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """A keyed hash of a secret. `checksum` is a 16-bit rolling sum, which saves hashing every window of a text."""

    key: Annotated[bytes, Meta(min_length=32, max_length=32)]
    length: Annotated[int, Meta(ge=MIN_SECRET, le=MAX_SECRET)]
    checksum: Annotated[int, Meta(ge=0, lt=1 << 16)]
    digest: bytes
    time: int
    spares_names: bool = False  # the secret is also a name that Peer needs, so it stays in `NAME_FIELDS`

    @property
    def subject(self) -> bytes:
        return SPARING_FINGERPRINTS if self.spares_names else FINGERPRINTS

    def find(self, data: bytes) -> list[Range]:
        """Return the start and end of each occurrence of the secret that is to be masked."""
        occurrences = list(self._occurrences(data))
        if not (occurrences and self.spares_names):
            return occurrences
        names = list(_names_in(data))
        return [(start, end) for start, end in occurrences if not any(first <= start < last for first, last in names)]

    def _occurrences(self, data: bytes) -> Iterator[Range]:
        import numpy as np

        weights = np.frombuffer(_weights(self.key), "<u2")
        sums = np.zeros(len(data) + 1, np.uint16)
        np.cumsum(weights.take(np.frombuffer(data, np.uint8)), dtype=np.uint16, out=sums[1:])
        for start in np.flatnonzero(sums[self.length :] - sums[: -self.length] == self.checksum).tolist():
            if _digest(self.key, data[start : start + self.length]) == self.digest:
                yield start, start + self.length


def _names_in(data: bytes) -> Iterator[Range]:
    """Yield where names stand in MessagePack, also in MessagePack that lies inside other bytes. Text has none."""
    for before in _BEFORE_NAMES.finditer(data):
        position = before.end()
        while header := _STRING_HEADER.match(data, position):
            length = header["short"][0] & 0x1F if header["short"] else int.from_bytes(header["byte"] or header["word"])
            position = header.end() + length
            yield header.end(), position
            if before["key"]:
                break


def _weights(key: bytes) -> bytes:
    """Return what each byte value adds to the checksum, as 256 little-endian 16-bit numbers."""
    return shake_128(b"peer checksum\0" + key).digest(512)


def _digest(key: bytes, secret: bytes) -> bytes:
    return blake2b(secret, key=key, digest_size=16).digest()


def fingerprint_of(secret: bytes, time: int, *, spares_names: bool = False) -> Fingerprint:
    key = os.urandom(32)
    weights = _weights(key)
    checksum = sum(int.from_bytes(weights[2 * byte : 2 * byte + 2], "little") for byte in secret) % (1 << 16)
    return Fingerprint(key, len(secret), checksum, _digest(key, secret), time, spares_names)


def identity_of(fingerprints: Iterable[Fingerprint]) -> bytes:
    """Return a digest of these fingerprints, which changes whenever a secret is added."""
    return digest(b"".join(sorted(fingerprint.digest for fingerprint in fingerprints)))


def found_in(data: bytes, fingerprints: Iterable[Finder]) -> list[Range]:
    """Return the start and end of each occurrence of any of the secrets."""
    return [span for fingerprint in fingerprints for span in fingerprint.find(data)]


def masked(data: bytes, ranges: Iterable[Range]) -> bytes:
    """Return the data with each range overwritten by asterisks. Its length stays the same."""
    copy = bytearray(data)
    for start, end in ranges:
        copy[start:end] = MASK * len(copy[start:end])
    return bytes(copy)


def masked_text(text: str, fingerprints: Iterable[Finder]) -> str:
    data = text.encode(errors="surrogatepass")
    return masked(data, found_in(data, fingerprints)).decode(errors="replace")
