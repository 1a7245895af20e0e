"""Counts of the tokens that digests saved, and what they say about depth. They hold no text."""

from collections.abc import Iterable
from typing import Self, get_args

from msgspec import Struct

from peer.features.digests.settings import Depth

DEPTHS: tuple[Depth, ...] = get_args(Depth)
DEEPER_ABOVE = 0.30  # the share of digests that were expanded
SHALLOWER_BELOW = 0.05
MIN_SAMPLES = 10


class Tally(Struct, kw_only=True):
    calls: int = 0
    digests: int = 0  # the other calls were answered with the output as it is
    expanded: int = 0  # digests that were expanded at least once
    raw_tokens: int = 0
    shown_tokens: int = 0
    expanded_tokens: int = 0
    saved_tokens: int = 0  # less what expanding cost, so it may be negative

    @classmethod
    def of_call(cls, raw_tokens: int, digest_tokens: int | None) -> Self:
        shown = raw_tokens if digest_tokens is None else digest_tokens
        digests = int(digest_tokens is not None)
        return cls(calls=1, digests=digests, raw_tokens=raw_tokens, shown_tokens=shown, saved_tokens=raw_tokens - shown)


def total(tallies: Iterable[Tally]) -> Tally:
    listed = list(tallies)
    return Tally(**{name: sum(getattr(tally, name) for tally in listed) for name in Tally.__struct_fields__})


def better_depth(tally: Tally, depth: Depth) -> Depth:
    """Return the depth to use next, given the tally of the digests that were made at this one."""
    if not tally.digests:
        return depth
    share = tally.expanded / tally.digests
    position = DEPTHS.index(depth)
    if share > DEEPER_ABOVE:
        return DEPTHS[min(position + 1, len(DEPTHS) - 1)]
    if share < SHALLOWER_BELOW and tally.digests >= MIN_SAMPLES:
        return DEPTHS[max(position - 1, 0)]
    return depth
