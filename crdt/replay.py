"""Working out an item's state by replaying its updates in the log's order, which every machine does alike.

A long history is compacted: the state that it leads to is kept in memory, and only newer updates are replayed onto it.
"""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct

from crdt.document import EMPTY_UPDATE, Document
from crdt.entry import Entry
from crdt.errors import Malformed
from crdt.updates import Outline
from crdt.wordings import keep_both, merged, merged_without_base, take_edit

LONG_HISTORY = 16  # updates
MAX_COMPACTED = 32  # items
MAX_WORDINGS = 50


class Update(Struct, frozen=True, omit_defaults=True):
    """The body of an item's entry. `change` is a Yjs update. An item's start and release 0.1.0 write no more."""

    time: int
    change: bytes
    before: str | None = None  # the text that its writer saw, and
    after: str | None = None  # the text that it left; both are empty if it left the text alone
    depth: int = 0  # how many updates its writer had, which orders updates whose clocks are equal


class Step(NamedTuple):
    entry: Entry
    update: Update
    outline: Outline

    @property
    def order(self) -> tuple[int, int, bytes]:
        return self.entry.header.clock, self.update.depth, self.entry.hash


class Wording(NamedTuple):
    """An item's text as one writer left it, before it was merged with concurrent edits."""

    entry: Entry
    time: int
    text: str


class Replay:
    """The state of one copy of an item after some of its entries."""

    def __init__(self) -> None:
        self.hashes: list[bytes] = []  # of the entries, as they were given
        self.document = Document()
        self.text = ""
        self.created = 0
        self.updated = 0
        self.wordings: deque[Wording] = deque(maxlen=MAX_WORDINGS)
        self._unreadable = 0
        self._last: Step | None = None
        self._waiting: list[Step] = []  # these build on something that is absent
        self._earlier_texts: set[int] = set()  # their hashes
        self._unstored = EMPTY_UPDATE  # what `edit` has put into the document, and no entry has brought yet

    @property
    def count(self) -> int:
        return len(self.hashes)

    @property
    def skipped(self) -> int:
        return self._unreadable + self.document.failed

    def edit(self, writer: int, text: str | None, fields: Mapping[str, object]) -> bytes:
        """Return the Yjs update that brings the document to a text and some fields."""
        self._unstored = self.document.edit(writer, text, fields, traced=text is not None)
        return self._unstored

    def leads_to(self, entries: list[Entry]) -> bool:
        """Say whether going on from here gives the same state as replaying these entries from the start."""
        if self._waiting or not self._last or [entry.hash for entry in entries[: self.count]] != self.hashes:
            return False
        steps = _steps_of(entries[self.count :])
        if self._unstored != EMPTY_UPDATE and not (steps and steps[0].update.change == self._unstored):
            return False
        return not steps or steps[0].order > self._last.order

    def run(self, entries: Iterable[Entry]) -> None:
        """Replay further entries."""
        entries = list(entries)
        steps = _steps_of(entries)
        self.hashes += [entry.hash for entry in entries]
        self._unreadable += len(entries) - len(steps)
        self._unstored = EMPTY_UPDATE
        if steps:
            self.created = self.created if self._last else steps[0].update.time
            self.updated = steps[-1].update.time
            self._last = steps[-1]
        for step in self._when_ready(steps):
            self._apply(step)

    def _when_ready(self, steps: list[Step]) -> Iterator[Step]:
        """Yield the steps in order, but each only after those that insert what it refers to."""
        ticks = self.document.ticks
        coming = {step.outline.writer: 0 for step in steps}
        for _, _, outline in steps:
            coming[outline.writer] = max(coming[outline.writer], outline.start + len(outline.ticks))

        def deletes_too_early(outline: Outline) -> bool:
            ends = (end for end in outline.deleted_ends[1::2] if end.writer != outline.writer)
            return any(ticks.count(end.writer) <= end.clock < coming.get(end.writer, 0) for end in ends)

        for is_patient in True, False:
            while steps:
                self._waiting = []
                for step in steps:
                    if ticks.can_insert(step.outline) and not (is_patient and deletes_too_early(step.outline)):
                        yield step
                    elif not ticks.is_taken(step.outline):
                        self._waiting.append(step)
                if len(self._waiting) == len(steps):
                    break
                steps = self._waiting

    def _apply(self, step: Step) -> None:
        before, after, settle = step.update.before, step.update.after, keep_both
        if before == "" and after and self.text:
            # An import that has more than the updates which are here continues them.
            around = _texts_around(self.document, step.outline)
            before = self.text if around == (self.text, after) else ""
        elif before is not None and after is not None:
            self.document.apply(step.outline)
        elif seen := self.document.as_seen_by(step.outline):
            before, after = _texts_around(seen, step.outline)
            self.document.apply(step.outline)
        else:
            # Its writer saw both sides of any conflict, run together, so changing them settles it.
            before, after = _texts_around(self.document, step.outline)
            settle = take_edit
        if before == after:
            return
        if before or not self.text:
            self.text = merged(before, self.text, after, settle)
        elif hash(after) in self._earlier_texts:
            return  # the item was started a second time, as by an import
        else:
            self.text = merged_without_base(self.text, after)
        self._earlier_texts |= {hash(after), hash(self.text)}
        self.wordings.append(Wording(step.entry, step.update.time, after))


def _texts_around(document: Document, outline: Outline) -> tuple[str, str]:
    """Apply an update, and return the document's text before and after it."""
    before = document.text()
    document.apply(outline)
    return before, document.text()


def _steps_of(entries: list[Entry]) -> list[Step]:
    """Return the readable entries in the order in which they count."""
    steps = []
    for entry in entries:
        try:
            update = entry.read(Update)
            steps.append(Step(entry, update, Outline(update.change)))
        except Malformed:
            continue
    return sorted(steps, key=lambda step: step.order)


_compacted: list[Replay] = []  # the least recently used first
_lock = threading.Lock()


@contextmanager
def replayed(given: Iterable[Entry]) -> Iterator[Replay]:
    """Lend out the state after these entries. No other thread has it meanwhile."""
    entries = list(given)
    is_long = len(entries) >= LONG_HISTORY
    replay = _take_compacted(entries) if is_long else Replay()
    replay.run(entries[replay.count :])
    yield replay
    if is_long:
        with _lock:
            _compacted.append(replay)
            del _compacted[:-MAX_COMPACTED]


def drop_compacted() -> None:
    with _lock:
        _compacted.clear()


def _take_compacted(entries: list[Entry]) -> Replay:
    """Take out the kept state that is furthest along these entries, or else return a new one."""
    with _lock:
        same_start = [replay for replay in _compacted if replay.hashes[0] == entries[0].hash]
        for replay in sorted(same_start, key=lambda replay: -replay.count):
            if replay.leads_to(entries):
                _compacted.remove(replay)
                return replay
        for replay in same_start[:-2]:  # each may be large, and these have been overtaken
            _compacted.remove(replay)
    return Replay()
