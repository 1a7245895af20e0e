"""How far a source has been read. It stays on this machine, and holds nothing of what was said."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from crdt.sessions import Parent, Place


class Call(Struct, array_like=True, gc=False):
    """A call that waits for its result."""

    events: list[int]  # a patch is one edit for each file
    kind: str
    own: bool = False  # its result is Peer's own text
    results: int = 0


class Stream(Struct, omit_defaults=True):
    """One session of one source."""

    epoch: int = 0  # the cursor's, when this was last started
    revision: int = 0
    position: int = 0
    place: Place | None = None
    cwd: str = ""
    parent: Parent | None = None
    model: str = ""
    described: int = 0  # a checksum of the title and parent last stored
    lineage: str = ""
    counts: dict[str, int] = {}  # events without an id of their own, by kind
    calls: dict[str, list[Call]] = {}
    digests: dict[int, int] = {}  # a checksum of each stored event, where the source is read whole every time


class Cursor(Struct, omit_defaults=True):
    agent: str
    store: str
    path: str = ""
    stamp: tuple[int, ...] = ()  # size, time, inode and mode of its files, once it is read to the end
    epoch: int = 0  # rises when reading starts over
    offset: int = 0
    checksum: int = 0  # of all bytes before the offset
    tail: int = 0  # of the last few
    inode: int = 0
    state: bytes = b""  # the reader's
    session: str = ""
    time: int = 0
    markers: dict[str, int] = {}  # in a database, a checksum of each session's change marker
    excluded_by: int = 0  # a checksum of the exclusions, if they withheld something
    skipped: dict[str, int] = {}  # by reason
    redactions: int = 0
    shares: dict[str, tuple[int, dict[str, int]]] = {}  # in a database, each session's part of those two counts
    problem: str = ""

    def start_over(self) -> None:
        self.epoch += 1
        self.offset = self.checksum = self.tail = self.time = self.excluded_by = self.redactions = 0
        self.state, self.session, self.stamp = b"", "", ()
        self.markers, self.skipped, self.shares = {}, {}, {}

    @contextmanager
    def recounting(self, session: str) -> Iterator[None]:
        """Let the counts of this reading of a session replace those of the last."""
        redactions, skipped = self.shares.pop(session, (0, {}))
        others = self.redactions - redactions, Counter(self.skipped) - Counter(skipped)
        self.redactions, self.skipped = 0, {}
        try:
            yield
        finally:
            if self.redactions or self.skipped:
                self.shares[session] = self.redactions, self.skipped
            self.redactions, self.skipped = self.redactions + others[0], dict(Counter(self.skipped) + others[1])
