"""The frames that two linked peers send each other. A frame carries entries or facts about them, never a command."""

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
    """The state of one space on the sender."""

    digest: bytes
    owed: Number  # how many bodies are missing


class State(_Frame, tag=1):
    """Sent on linking and after each change, for the spaces in which the sender counts the receiver a member."""

    spaces: dict[SpaceId, Summary]


class WantHeads(_Frame, tag=2):
    """Asks for the heads of a space's chains."""

    space: SpaceId
    proof: bool  # also asks for all roster entries, because the asker does not know the receiver as a member


class Heads(_Frame, tag=3):
    """Answers `WantHeads`. `roster` holds the unlinked roster entries, or all of them if a proof was asked for."""

    space: SpaceId
    digest: bytes
    heads: list[Head]
    roster: Annotated[list[Signed], Meta(max_length=MAX_ROSTER)]


class WantChain(_Frame, tag=4):
    """Asks for the entries of an author that come after a (sequence, hash) position."""

    space: SpaceId
    author: Hash
    after: tuple[Number, bytes]


class Chain(_Frame, tag=5):
    """Answers `WantChain` or `WantCopies` with one page of entries."""

    entries: Page
    more: bool


class WantBodies(_Frame, tag=6):
    """Asks for the bodies of entries whose headers the sender has."""

    hashes: Hashes


class Bodies(_Frame, tag=7):
    """Answers the first hashes asked for, in order. None stands for a body that the sender cannot give."""

    payloads: Annotated[list[bytes | None], Meta(max_length=PAGE_ENTRIES)]


class Push(_Frame, tag=8):
    """Carries the sender's own new entries, which the receiver has not asked for."""

    entries: Page


class Flush(_Frame, tag=9):
    """Asks to be told when the receiver has taken all that the sender's last state offers."""

    number: Number


class Flushed(_Frame, tag=10):
    """Answers the `Flush` of the same number."""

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
    """Take entries until a page is full. An iterator is left at the first entry that was not taken."""
    page = []
    room = PAGE_BYTES
    for entry in entries:
        page.append(entry)
        room -= size_of(entry)
        if room <= 0 or len(page) == PAGE_ENTRIES:
            break
    return page


def decode_frame(data: bytes) -> Frame:
    if len(data) > MAX_FRAME:
        raise Malformed(f"A frame holds at most {MAX_FRAME >> 20} MiB.")
    frame: Frame = decode(data, Frame)  # type: ignore[arg-type]
    return frame
