"""Bundles: the file format in which entries travel without a live link.

A bundle is a stream of records of bounded size. They form sections, each encrypted for the members of one space.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from crdt.body import decode
from crdt.entry import Hash, Head, Number, Signed, SpaceId, digest
from crdt.errors import Malformed
from crdt.frames import MAX_FRAME, MAX_ROSTER, Page
from crdt.keys import KEY_SIZE, DeviceId, DeviceKey, decrypt, encrypt, is_signed, seal

MAGIC = b"PEERBNDL\x01"
SIGNED_AS = b"peer bundle"
MAX_RECORD = MAX_FRAME
MAX_RECIPIENTS = 1024
MAX_LISTED = 16_384


class Report(Struct, frozen=True):
    """What the sender holds of a space, so that others know what to put in the mailbox for it."""

    time: Number
    heads: Annotated[list[Head], Meta(max_length=MAX_LISTED)]
    owed: Annotated[list[Hash], Meta(max_length=MAX_LISTED)]  # the entries whose bodies it lacks
    done: Annotated[list[str], Meta(max_length=MAX_LISTED)]  # the mailbox's objects that it no longer needs


class Opening(Struct, frozen=True, tag=1):
    """A section's first part. Its roster introduces the sender, and the authors of what follows."""

    space: SpaceId
    recipients: Annotated[list[Hash], Meta(max_length=MAX_RECIPIENTS)]
    roster: Annotated[list[Signed], Meta(max_length=MAX_ROSTER)]
    report: Report | None = None


class Entries(Struct, frozen=True, tag=2):
    entries: Page


class Part(NamedTuple):
    """One decrypted and verified part of a section, together with the section's opening."""

    sender: DeviceId
    opening: Opening
    entries: list[Signed] | None  # None for the opening itself


class _Keys(Struct, array_like=True, tag=1):
    """Starts a section. It holds the section's secret key, sealed once for each recipient."""

    sealed: Annotated[list[bytes], Meta(max_length=MAX_RECIPIENTS)]


class _Sealed(Struct, array_like=True, tag=2):
    ciphertext: bytes


class _End(Struct, array_like=True, tag=3):
    pass


class _SignedContent(Struct, array_like=True):
    sender: Hash
    signature: bytes
    content: bytes


def _record(value: _Keys | _Sealed | _End) -> bytes:
    data = msgspec.msgpack.encode(value)
    if len(data) > MAX_RECORD:
        raise Malformed(f"A bundle's record holds at most {MAX_RECORD >> 20} MiB.")
    return len(data).to_bytes(4) + data


END = _record(_End())


def _signed_bytes(secret: bytes, number: int, content: bytes) -> bytes:
    """Return the bytes that a part's signature covers.

    Parts are signed because every recipient learns the section's key, and could otherwise write as the sender.
    """
    return digest(secret) + number.to_bytes(8) + digest(content)


def section(
    key: DeviceKey, sealing_keys: Iterable[bytes], opening: Opening, pages: Iterable[list[Signed]] = ()
) -> Iterator[bytes]:
    """Yield a section's records. A bundle is `MAGIC`, any number of sections, and `END`."""
    secret = os.urandom(KEY_SIZE)
    sealed = []
    for sealing_key in sealing_keys:
        with suppress(Malformed):  # one member's unusable card must not stop the rest
            sealed.append(seal(sealing_key, secret))
    yield _record(_Keys(sorted(sealed)))

    def part(number: int, value: Opening | Entries) -> bytes:
        content = msgspec.msgpack.encode(value)
        signed = _SignedContent(key.device, key.sign(SIGNED_AS, _signed_bytes(secret, number, content)), content)
        return _record(_Sealed(encrypt(secret, msgspec.msgpack.encode(signed), number.to_bytes(8))))

    yield part(0, opening)
    for number, page in enumerate(pages, 1):
        yield part(number, Entries(page))


def parts(read: Callable[[int], bytes], key: DeviceKey) -> Iterator[Part]:
    """Yield the parts of the sections that this key can open, keeping one record in memory at a time.

    A damaged record raises `Malformed` only after the parts before it have been yielded.
    """
    secret = None
    number = 0
    first = None
    for record in _records(read):
        if isinstance(record, _Keys):
            secret = _unseal_secret(record.sealed, key)
            number = 0
            first = None
        elif secret:
            sender, content = _open_part(secret, number, record.ciphertext)
            if isinstance(content, Opening) and not first:
                first = Part(sender, content, None)
                yield first
            elif isinstance(content, Entries) and first and sender == first.sender:
                yield Part(sender, first.opening, content.entries)
            else:
                raise Malformed("The bundle's parts are out of order.")
            number += 1


def _records(read: Callable[[int], bytes]) -> Iterator[_Keys | _Sealed]:
    def read_exactly(size: int) -> bytes:
        data = read(size)
        if len(data) < size:
            raise Malformed("The bundle is cut short.", hint="Wait until it is copied whole, or export it again.")
        return data

    magic = read(len(MAGIC))
    if magic != MAGIC:
        if len(magic) == len(MAGIC) and magic[:-1] == MAGIC[:-1]:
            raise Malformed(f"The bundle is in format {magic[-1]}.", hint="Upgrade Peer on this machine.")
        raise Malformed("This is not a bundle.", hint="`peer bundle export` writes one.")
    while (size := int.from_bytes(read_exactly(4))) <= MAX_RECORD:
        record: _Keys | _Sealed | _End = decode(read_exactly(size), _Keys | _Sealed | _End)  # type: ignore[arg-type]
        if isinstance(record, _End):
            return
        yield record
    raise Malformed(f"A bundle's record holds at most {MAX_RECORD >> 20} MiB.")


def _unseal_secret(sealed_secrets: list[bytes], key: DeviceKey) -> bytes | None:
    """Return the section's secret if this key is among its recipients. The list names nobody, so each is tried."""
    for sealed in sealed_secrets:
        with suppress(Malformed):
            secret = key.unseal(sealed)
            if len(secret) == KEY_SIZE:
                return secret
    return None


def _open_part(secret: bytes, number: int, ciphertext: bytes) -> tuple[DeviceId, Opening | Entries]:
    """Decrypt a part and check its signature. Return its sender and its content."""
    signed = decode(decrypt(secret, ciphertext, number.to_bytes(8)), _SignedContent)
    if not is_signed(signed.sender, SIGNED_AS, _signed_bytes(secret, number, signed.content), signed.signature):
        raise Malformed("A part of the bundle is not signed by its sender.")
    return signed.sender, decode(signed.content, Opening | Entries)  # type: ignore[arg-type]
