"""Small values that linked machines show each other and never store, such as who is at work right now."""

from typing import Annotated

from msgspec import Meta, Struct

from crdt.entry import SpaceId

MAX_SIGNAL = 64 << 10
MAX_SIGNALS = 64  # that are kept from one link


class Signal(Struct, frozen=True):
    topic: Annotated[str, Meta(max_length=32)]
    space: SpaceId
    value: Annotated[bytes, Meta(max_length=MAX_SIGNAL)]


Signals = dict[tuple[str, SpaceId], Signal]  # the latest of each topic and space
