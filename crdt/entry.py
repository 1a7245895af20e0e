"""Entries, of which the log consists: a signed header that is kept forever, and a body that can be erased."""

import os
from hashlib import sha256
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from crdt.body import MAX_BODY, decode, unpack
from crdt.errors import Malformed
from crdt.keys import DeviceId, DeviceKey, is_signed

FORMAT = 1
PERSONAL = b""  # the space of one's own devices
LOCAL = b"local"  # never leaves this machine
SUBJECT_SIZE = SALT_SIZE = 16
MAX_HEADER = 16 << 10
MAX_NUMBER = 1 << 62
SIGNED_AS = b"peer entry"

SpaceId = bytes
Hash = Annotated[bytes, Meta(min_length=32, max_length=32)]
Number = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]
T = TypeVar("T")


class Header(Struct, frozen=True, array_like=True, gc=False):
    """The signed part of an entry. docs/protocol.md defines its fields."""

    format: int
    space: Annotated[SpaceId, Meta(max_length=16)]
    author: Hash
    sequence: Annotated[int, Meta(ge=1, le=MAX_NUMBER)]
    previous: Hash | None
    clock: Number
    kind: Annotated[str, Meta(min_length=1, max_length=64)]
    subject: Annotated[bytes, Meta(min_length=SUBJECT_SIZE, max_length=SUBJECT_SIZE)]
    generation: Number
    payload_hash: Hash
    replaces: tuple[Hash, ...] = ()  # what a scrub erases


class Signed(Struct, frozen=True, array_like=True, gc=False):
    """An entry as it travels. The payload is the salt and the body; it is left out when erased or sent later."""

    header: bytes
    signature: bytes
    payload: bytes | None = None


class Entry(Struct, frozen=True, gc=False):
    """An entry whose signature has been checked."""

    hash: bytes
    header: Header
    signed: Signed

    @property
    def body(self) -> bytes:
        if self.signed.payload is None:
            raise Malformed("The entry's body is not on this machine.")
        return self.signed.payload[SALT_SIZE:]

    def read(self, shape: type[T]) -> T:
        return unpack(self.body, shape)


class Draft(Struct, frozen=True):
    """An entry that has yet to be signed. Without a generation, it takes the subject's current one."""

    kind: str
    subject: bytes
    body: bytes
    space: SpaceId = PERSONAL
    generation: int | None = None
    replaces: tuple[bytes, ...] = ()


class Head(NamedTuple):
    """The last entry of an author's chain. A forked chain has several."""

    author: DeviceId
    sequence: Number
    hash: bytes


def new_subject() -> bytes:
    return os.urandom(SUBJECT_SIZE)


def derived_subject(*names: str) -> bytes:
    """Return a subject that every machine derives alike from these names, and that does not reveal them."""
    return digest("\0".join(names).encode())[:SUBJECT_SIZE]


def digest(data: bytes) -> bytes:
    return sha256(data).digest()


def next_clock(latest: int, wall_ms: int) -> int:
    """Return the next value of a hybrid logical clock, which follows wall time but always exceeds `latest`."""
    return min(max(latest + 1, wall_ms << 16), MAX_NUMBER)


def sign(key: DeviceKey, draft: Draft, generation: int, after: Head | None, clock: int) -> Entry:
    """Sign a draft, refusing here whatever another machine would refuse on arrival."""
    payload = os.urandom(SALT_SIZE) + draft.body
    header = Header(
        format=FORMAT,
        space=draft.space,
        author=key.device,
        sequence=after.sequence + 1 if after else 1,
        previous=after.hash if after else None,
        clock=clock,
        kind=draft.kind,
        subject=draft.subject,
        generation=generation,
        payload_hash=digest(payload),
        replaces=draft.replaces,
    )
    encoded = msgspec.msgpack.encode(header)
    return parse(Signed(encoded, key.sign(SIGNED_AS, encoded), payload))


def parse(signed: Signed) -> Entry:
    """Decode an entry and check everything about it except its signature."""
    if len(signed.header) > MAX_HEADER:
        raise Malformed(f"An entry's header holds at most {MAX_HEADER >> 10} KiB.")
    header = decode(signed.header, Header)
    if header.format != FORMAT:
        raise Malformed(f"An entry is in format {header.format}.", hint="Upgrade Peer on this machine.")
    if (header.sequence == 1) != (header.previous is None):
        raise Malformed("An entry's place in its chain is impossible.")
    if signed.payload is not None:
        check_payload(header, signed.payload)
    return Entry(digest(signed.header), header, signed)


def check_payload(header: Header, payload: bytes) -> None:
    if len(payload) > SALT_SIZE + MAX_BODY:
        raise Malformed(f"An entry's body holds at most {MAX_BODY >> 20} MiB once compressed.")
    if digest(payload) != header.payload_hash:
        raise Malformed("An entry's body does not match its header.")


def verify(signed: Signed) -> Entry:
    """Decode an entry and check everything about it, raising `Malformed` if anything is wrong."""
    entry = parse(signed)
    if not is_signed(entry.header.author, SIGNED_AS, signed.header, signed.signature):
        raise Malformed("An entry's signature is wrong.")
    return entry
