"""Counts of what the router saved, and what they say about depth. They hold no text."""

from collections.abc import Iterable
from typing import Self, get_args

from msgspec import Struct, structs

from peer.router.settings import Depth

DEPTHS: tuple[Depth, ...] = get_args(Depth)
DEEPER_ABOVE, SHALLOWER_BELOW, MIN_SAMPLES = 0.30, 0.05, 10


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
    rows = [structs.astuple(one) for one in tallies]
    return Tally(**dict(zip(Tally.__struct_fields__, map(sum, zip(*rows, strict=True)), strict=False)))


def better_depth(tally: Tally, depth: Depth) -> Depth:
    """Judge a depth by the digests that were made at it."""
    if not tally.digests:
        return depth
    share = tally.expanded / tally.digests
    step = 1 if share > DEEPER_ABOVE else -1 if share < SHALLOWER_BELOW and tally.digests >= MIN_SAMPLES else 0
    return DEPTHS[min(max(DEPTHS.index(depth) + step, 0), len(DEPTHS) - 1)]
