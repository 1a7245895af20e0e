"""The saved progress of reading a transcript. It stays on this machine, and holds none of the transcript's text."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from crdt.sessions import Parent, Place


class Call(Struct, array_like=True, gc=False):
    """A tool call that is waiting for its result."""

    events: list[int]  # the ids of its events; a patch makes one for each file
    kind: str
    own: bool = False  # whether its result must not be stored, as when that is Peer's own text
    results: int = 0  # how many it has had
    evidence: int = 0  # how likely its result is to hold secrets
    is_mixed: bool = False  # its result holds Peer's own text among the output of other commands


class Stream(Struct, omit_defaults=True):
    """The progress of reading one session in one file."""

    epoch: int = 0  # the cursor's epoch when this session was last read from its start
    source: str = ""  # of its chunks, if that is not the file's key, as after a move
    revision: int = 0
    position: int = 0
    place: Place | None = None
    cwd: str = ""
    parent: Parent | None = None
    model: str = ""
    described: int = 0  # a checksum of the title and parent last stored
    lineage: str = ""  # the session that this one repeats, whose id goes into the ids of events
    counts: dict[str, int] = {}  # events without an id of their own, by kind
    calls: dict[str, list[Call]] = {}  # by the agent's id for the call
    digests: dict[int, int] = {}  # a checksum of each event last read, if the file is read whole every time
    lacks_events: bool = False  # the log holds events that the file has lost

    @property
    def began_as_copy(self) -> bool:
        """Whether `peer resume` or `peer handoff` wrote the start of this session."""
        return "copied until" in self.counts


class Cursor(Struct, omit_defaults=True):
    """The progress of reading one file."""

    agent: str
    store: str
    path: str = ""
    stamp: tuple[int, ...] = ()  # size, time, inode and mode of its files, once it is read to the end
    epoch: int = 0  # rises when reading starts over
    offset: int = 0
    checksum: int = 0  # of all bytes before the offset
    tail: int = 0  # a checksum of the last few bytes before the offset
    inode: int = 0
    state: bytes = b""  # the fields of the `LineReader`
    session: str = ""
    time: int = 0
    markers: dict[str, int] = {}  # in a database, a checksum of each session's change marker
    excluded_by: int = 0  # a checksum of the exclusions, if they withheld something
    skipped: dict[str, int] = {}  # by reason
    redactions: int = 0
    shares: dict[str, tuple[int, dict[str, int]]] = {}  # in a database, each session's part of the two counts above
    problem: str = ""

    def start_over(self) -> None:
        self.epoch += 1
        self.offset = self.checksum = self.tail = self.time = self.excluded_by = self.redactions = 0
        self.state = b""
        self.session = ""
        self.stamp = ()
        self.markers = {}
        self.skipped = {}
        self.shares = {}

    @contextmanager
    def recounting(self, session: str) -> Iterator[None]:
        """Replace a session's part of `redactions` and `skipped` with what is counted inside the block."""
        redactions, skipped = self.shares.pop(session, (0, {}))
        other_redactions = self.redactions - redactions
        other_skipped = Counter(self.skipped) - Counter(skipped)
        self.redactions = 0
        self.skipped = {}
        try:
            yield
        finally:
            if self.redactions or self.skipped:
                self.shares[session] = self.redactions, self.skipped
            self.redactions += other_redactions
            self.skipped = dict(Counter(self.skipped) + other_skipped)
