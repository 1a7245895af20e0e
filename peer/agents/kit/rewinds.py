"""Transcripts that only grow, but in which a later record can undo earlier ones (a rewind)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import BLOCK, LineReader, Lines, StartOver, open_lines, records
from peer.agents.kit.transcript import Transcript


class RewindingReader(LineReader):
    """A reader that looks ahead for rewinds before its first record. Subclasses implement `read_record`, not `feed`."""

    undone: set[str] | None = None
    searched: int = 0  # every rewind before this offset is reflected in `undone`
    number: int = 0  # of the current record, from 0

    rewind_marker = b""  # bytes that every rewinding record holds

    def find_undone(self, records: Iterable[Any]) -> set[str]:
        """Return a key for each record that a rewind undoes. The subclass chooses the keys, such as ids or numbers."""
        raise NotImplementedError

    def read_record(self, record: Any, undone: set[str], out: Transcript) -> None:
        """Write out a record's events, with `out.is_rewound` set if its key is in `undone`."""
        raise NotImplementedError

    def feed(self, record: Any, out: Transcript) -> None:
        if self.undone is None:
            self.undone = set()
            found, self.searched = _search(out.path, self.rewind_marker, 0)
            if found:
                self.undone = self.find_undone(reread(out.path, type(record)))
        try:
            self.read_record(record, self.undone, out)
        finally:
            self.number += 1


@dataclass(frozen=True)
class RewindingLines(Lines):
    """A JSON Lines format that is read again from its start whenever a new rewind appears."""

    reader: type[RewindingReader]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        if cursor.state:
            reader = msgspec.msgpack.decode(cursor.state, type=self.reader)
            found, reader.searched = _search(out.path, reader.rewind_marker, reader.searched)
            cursor.state = msgspec.msgpack.encode(reader)
            if found:
                cursor.start_over()
        yield from super().read(cursor, out)


class Link(NamedTuple):
    """A record's place in its transcript's tree."""

    id: str
    parent: str | None  # None for a root, and empty for a record that simply follows the one before
    is_prompt: bool


class BranchingReader(LineReader):
    """A reader of records that name their parents. A rewind leaves no record: the next prompt names an earlier parent.

    Only prompts make branches. Results of parallel calls and other records fork within a turn, and undo nothing.
    """

    undone: set[str] = set()
    last: str = ""  # the id of the latest record
    has_branched: bool = False  # whether a record since the latest prompt did not follow the one before it

    def links(self, path: Path) -> Iterable[Link]:
        """Read a whole file's links."""
        raise NotImplementedError

    def has_dead_branch(self, path: Path) -> bool:
        return bool(_off_last_branch(list(self.links(path))))

    def follow(self, link: Link, out: Transcript) -> None:
        """Set `out.is_rewound` for a record. Raise `StartOver` if the record rewinds others that were read before."""
        if out.session_id and link.parent != "" and link.parent != self.last:
            self.has_branched = True
        if link.is_prompt and self.has_branched:
            self.has_branched = False
            if link.id not in vars(self).get("looked_at", ()):
                self._look_ahead(out.path)
        self.pass_over(link.id, out)

    def pass_over(self, id: str, out: Transcript) -> None:
        """Set `out.is_rewound` for a record that cannot begin a branch."""
        self.last = id
        out.is_rewound = id in self.undone

    def _look_ahead(self, path: Path) -> None:
        links = list(self.links(path))
        undone = _off_last_branch(links)
        if undone != self.undone:
            raise StartOver(type(self)(undone=undone))
        vars(self)["looked_at"] = {link.id for link in links}


def _off_last_branch(links: list[Link]) -> set[str]:
    """Return the ids of the records in turns that do not lead to the last prompt."""
    turn_of: dict[str, str | None] = {}  # for each record, the id of its turn's prompt
    turn_before: dict[str, str | None] = {}  # for each prompt
    current = None
    is_linked = False  # whether any record so far has named a prompt as its parent
    for id, parent, is_prompt in links:
        if id in turn_of:
            continue
        begins_anew = parent is None and is_prompt and is_linked
        turn = None if begins_anew else turn_of.get(parent or "", current)
        is_linked = is_linked or parent in turn_before
        if is_prompt:
            turn_before[id] = turn
            turn = current = id
        turn_of[id] = turn
    live: set[str | None] = {None}
    while current:
        live.add(current)
        current = turn_before[current]
    return {id for id, turn in turn_of.items() if turn not in live}


def reread(path: Path, shape: Any, start: int = 0, stop: int | None = None) -> Iterator[Any]:
    """Yield records by their numbers. Readers use this to look back, since they keep no text between reads."""
    return islice(records(path, shape, cast(Transcript, _Uncounted())), start, stop)


class _Uncounted:
    """Stands in for a `Transcript` in `reread`, so that a bad line is not counted twice."""

    def skip(self, reason: str) -> None: ...


def _search(path: Path, marker: bytes, start: int) -> tuple[bool, int]:
    """Return whether the marker occurs at or after an offset, and where the last whole line ends."""
    found = False
    end = start
    before = b""  # the end of the previous block, since the marker may span two
    with open_lines(path) as file:
        position = file.seek(start) if file.seekable() else 0
        while position < start and (block := file.read(min(BLOCK, start - position))):
            position += len(block)
        while block := file.read(BLOCK):
            found = found or marker in block or marker in before + block[: len(marker)]
            before = block[-len(marker) :]
            last_newline = block.rfind(b"\n")
            if last_newline >= 0:
                end = position + last_newline + 1
            position += len(block)
    return found, end
