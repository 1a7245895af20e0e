"""Writing to an audience, also from a machine that is not in its shared space.

Such a machine writes the private copy and a request. One of the person's machines that is in the space then makes the
shared copy: see `peer.memory.relay`.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from msgspec import Struct

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, Entry, SpaceId
from crdt.errors import Malformed

SHARE = "share"


class ShareRequest(Struct, frozen=True, omit_defaults=True):
    """Asks for a copy of its subject in a shared space, as far as the rules still allow one."""

    space: SpaceId
    positions: list[tuple[int, int]] = []  # of a session: the ranges of events to copy
    only_if_there: bool = False  # of an item that was edited: bring its copy up to date, but start none
    withdraws: bool = False  # take the copy back instead


Requested = list[tuple[Entry, ShareRequest]]  # in the order in which they were made


def request_draft(subject: bytes, private: SpaceId, request: ShareRequest) -> Draft:
    return Draft(SHARE, subject, pack(request), private)


def requests_in(entries: Iterable[Entry]) -> Iterator[tuple[Entry, ShareRequest]]:
    """Yield the requests that reach one's other machines, each with its entry."""
    for entry in entries:
        if (entry.header.kind, entry.header.space) == (SHARE, PERSONAL):
            with suppress(Malformed):
                yield entry, entry.read(ShareRequest)


def requested_positions(requests: Iterable[ShareRequest]) -> set[int]:
    """Return the positions that some requests, in their order, ask for and do not withdraw."""
    positions: set[int] = set()
    for request in requests:
        named = {position for span in request.positions for position in range(*span)}
        positions = positions - named if request.withdraws else positions | named
    return positions


def spans_of(positions: Iterable[int]) -> list[tuple[int, int]]:
    runs = (list(run) for _, run in groupby(enumerate(sorted(positions)), lambda pair: pair[1] - pair[0]))
    return [(run[0][1], run[-1][1] + 1) for run in runs]
