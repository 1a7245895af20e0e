"""What two linked peers say to each other. A frame carries entries or facts about them, never an operation."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from crdt.body import MAX_BODY, decode
from crdt.entry import Hash, Head, Number, Signed, SpaceId

PROTOCOL = 1
PAGE_BYTES = 1 << 20  # a page ends with the entry that passes this
PAGE_ENTRIES = 1024
MAX_FRAME = MAX_BODY + 2 * PAGE_BYTES


class _Frame(Struct, array_like=True):
    pass


class Summary(Struct, frozen=True, array_like=True):
    digest: bytes
    owed: Number


class State(_Frame, tag=1):
    """Sent on linking and after each change, for the spaces in which the sender counts the receiver a member."""

    spaces: dict[SpaceId, Summary]


class WantHeads(_Frame, tag=2):
    space: SpaceId
    proof: bool  # the asker has no roster for this space


class Heads(_Frame, tag=3):
    space: SpaceId
    digest: bytes
    heads: list[Head]
    roster: list[Signed]  # those that the heads do not lead to, or all of them when a proof was asked for


class WantChain(_Frame, tag=4):
    space: SpaceId
    author: Hash
    after: tuple[Number, bytes]


class Chain(_Frame, tag=5):
    entries: list[Signed]
    more: bool


class WantBodies(_Frame, tag=6):
    hashes: Annotated[list[Hash], Meta(max_length=PAGE_ENTRIES)]


class Bodies(_Frame, tag=7):
    """Answers the first hashes asked for, in order. None stands for a body that the sender cannot give."""

    payloads: list[bytes | None]


class Push(_Frame, tag=8):
    """The sender's own new entries, unasked."""

    entries: list[Signed]


class Flush(_Frame, tag=9):
    """Asks to be told when the receiver has taken all that the sender's last state offers."""

    number: Number


class Flushed(_Frame, tag=10):
    number: Number


Frame = State | WantHeads | Heads | WantChain | Chain | WantBodies | Bodies | Push | Flush | Flushed
encode_frame = msgspec.msgpack.Encoder().encode


def decode_frame(data: bytes) -> Frame:
    frame: Frame = decode(data, Frame)  # type: ignore[arg-type]
    return frame
