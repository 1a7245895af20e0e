"""What a tool printed, and how a digest quotes it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from index.wording import counted, cut
from peer.router.excerpts import lines_of
from peer.router.settings import Depth

Tool = Literal["run", "read", "grep", "digest"]
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")


def plain(printed: str) -> str:
    """Return what a terminal was sent without its colours, and with each redrawn line on a line of its own."""
    return _ESCAPES.sub("", printed).replace("\r\n", "\n").replace("\r", "\n")


@dataclass
class Output:
    tool: Tool
    label: str  # the script, path or pattern
    text: str  # standard output, and then standard error
    stderr_at: int | None = None  # the number of lines before standard error
    status: int | None = None
    seconds: float | None = None
    stopped: str = ""  # why the command did not run to its end
    earlier: str | None = None  # a file's text when it was last read

    @cached_property
    def lines(self) -> list[str]:
        return lines_of(self.text)

    @property
    def extent(self) -> str:
        size = len(self.text) if self.text.isascii() else len(self.text.encode())
        shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} KB"
        return f"{counted(len(self.lines), 'line')}, {shown}"


class Room(NamedTuple):
    """How much a digest quotes."""

    ends: int  # lines of head or tail
    items: int  # errors, files or hits
    symbols: int
    width: int


ROOMS: dict[Depth, Room] = {
    "shallow": Room(1, 2, 15, 100),
    "normal": Room(3, 5, 50, 160),
    "deep": Room(12, 15, 200, 240),
}


def filled(lines: list[str], indexes: Iterable[int], count: int) -> list[int]:
    """Return the first few of some lines that are not blank."""
    found: list[int] = []
    for index in indexes:
        if len(found) == count:
            break
        if lines[index].strip():
            found.append(index)
    return found


def ends(lines: list[str], head: int, tail: int, within: range | None = None) -> list[int]:
    within = range(len(lines)) if within is None else within
    return sorted({*filled(lines, within, head), *filled(lines, reversed(within), tail)})


def quoted(lines: list[str], indexes: Iterable[int], width: int) -> list[str]:
    """The numbers are those that `peer expand --lines` takes."""
    return [f"{index + 1}: {cut(lines[index].strip(), width)}" for index in indexes]
