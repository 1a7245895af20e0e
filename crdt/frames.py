"""What two linked peers say to each other. A frame carries entries or facts about them, never an operation."""

from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from crdt.body import MAX_BODY, decode
from crdt.entry import Hash, Head, Number, Signed, SpaceId
from crdt.errors import Malformed

PROTOCOL = 1
PAGE_BYTES = 1 << 20  # a page ends with the entry that passes this
PAGE_ENTRIES = 1024
MAX_FRAME = MAX_BODY + 2 * PAGE_BYTES
MAX_ROSTER = 16_384

Page = Annotated[list[Signed], Meta(max_length=PAGE_ENTRIES)]
Hashes = Annotated[list[Hash], Meta(max_length=PAGE_ENTRIES)]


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
    roster: Annotated[list[Signed], Meta(max_length=MAX_ROSTER)]  # those that no head leads to; all, as a proof


class WantChain(_Frame, tag=4):
    space: SpaceId
    author: Hash
    after: tuple[Number, bytes]


class Chain(_Frame, tag=5):
    entries: Page
    more: bool


class WantBodies(_Frame, tag=6):
    hashes: Hashes


class Bodies(_Frame, tag=7):
    """Answers the first hashes asked for, in order. None stands for a body that the sender cannot give."""

    payloads: Annotated[list[bytes | None], Meta(max_length=PAGE_ENTRIES)]


class Push(_Frame, tag=8):
    """The sender's own new entries, unasked."""

    entries: Page


class Flush(_Frame, tag=9):
    """Asks to be told when the receiver has taken all that the sender's last state offers."""

    number: Number


class Flushed(_Frame, tag=10):
    number: Number


class WantCopies(_Frame, tag=11):
    """Asks for whole entries that are damaged on the sender's disk. The answer is a `Chain`."""

    hashes: Hashes


Request = WantHeads | WantChain | WantBodies | WantCopies
Frame = Request | State | Heads | Chain | Bodies | Push | Flush | Flushed
encode_frame = msgspec.msgpack.Encoder().encode


def size_of(signed: Signed) -> int:
    return len(signed.header) + len(signed.signature) + len(signed.payload or b"")


def page_of(entries: Iterable[Signed]) -> list[Signed]:
    """Take as many entries as make a page."""
    page, room = [], PAGE_BYTES
    for entry in entries:
        page.append(entry)
        if (room := room - size_of(entry)) <= 0 or len(page) == PAGE_ENTRIES:
            break
    return page


def decode_frame(data: bytes) -> Frame:
    if len(data) > MAX_FRAME:
        raise Malformed(f"A frame holds at most {MAX_FRAME >> 20} MiB.")
    frame: Frame = decode(data, Frame)  # type: ignore[arg-type]
    return frame
