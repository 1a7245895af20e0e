"""Drafting the entries that stand in for those whose headers are lost."""

from collections import defaultdict

from crdt.body import pack, unpack
from crdt.clock import wall_ms
from crdt.entry import Draft
from crdt.erasure import REISSUES, SCRUB, TOMBSTONE, UNFORGET, Tombstone
from crdt.errors import Malformed
from crdt.remains import Trace
from crdt.scrubs import Scrub


class StandIns:
    """Works out each lost entry's generation from the entries before it, which must be noted in the log's order."""

    def __init__(self) -> None:
        self._current: defaultdict[bytes, int] = defaultdict(int)  # by subject
        self._erased: defaultdict[bytes, int] = defaultdict(int)  # likewise, the highest of a tombstone

    def note(self, kind: str, subject: bytes, generation: int) -> None:
        highest = self._erased if kind == TOMBSTONE else self._current
        highest[subject] = max(generation, highest[subject])

    def draft_of(self, lost: Trace, body: bytes | None) -> Draft | None:
        """Return the draft that stands in for a lost entry. Only a tombstone can do without its body."""
        kind = lost.kind
        generation = self._current[lost.subject]
        try:
            if kind == TOMBSTONE:
                body = body or pack(Tombstone("entry", wall_ms()))
                if unpack(body, Tombstone).what != SCRUB:
                    generation |= REISSUES
            elif body is None:
                return None
            elif kind == UNFORGET:
                generation = self._erased[lost.subject] + 1
            elif kind == SCRUB:  # only its header said what it replaced, so the copy now stands by itself
                scrub = unpack(body, Scrub)
                kind = scrub.kind
                body = scrub.body
        except Malformed:
            return None
        self.note(kind, lost.subject, generation)
        return Draft(kind, lost.subject, body, lost.space, generation)
