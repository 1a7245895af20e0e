"""What a tool printed, and how a digest quotes it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from index.core.formatting import counted, cut
from peer.features.digests.excerpts import lines_of
from peer.features.digests.settings import Depth

Tool = Literal["run", "read", "grep", "digest"]
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))")


def without_escapes(printed: str) -> str:
    """Return terminal output without its colours, and with each redrawn line on a line of its own."""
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
    def stderr_start(self) -> int:
        """The index of the first line of standard error, which is past the end if there is none."""
        return len(self.lines) if self.stderr_at is None else self.stderr_at

    @property
    def extent(self) -> str:
        size = len(self.text) if self.text.isascii() else len(self.text.encode())
        shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} KB"
        return f"{counted(len(self.lines), 'line')}, {shown}"


class Limits(NamedTuple):
    """How much a digest quotes."""

    ends: int  # lines of head or tail
    items: int  # errors, files or hits
    symbols: int
    width: int  # characters of a line
    issues: int  # characters of all the issues of a linter or compiler


LIMITS: dict[Depth, Limits] = {
    "shallow": Limits(1, 2, 15, 100, 1500),
    "normal": Limits(3, 5, 50, 160, 5000),
    "deep": Limits(12, 15, 200, 240, 15_000),
}


def non_blank(lines: list[str], indexes: Iterable[int], count: int) -> list[int]:
    """Return the first `count` of these indexes whose lines are not blank."""
    kept: list[int] = []
    for index in indexes:
        if len(kept) == count:
            break
        if lines[index].strip():
            kept.append(index)
    return kept


def head_and_tail(lines: list[str], head: int, tail: int, within: range | None = None) -> list[int]:
    """Return the indexes of the first and the last lines that are not blank."""
    within = range(len(lines)) if within is None else within
    return sorted({*non_blank(lines, within, head), *non_blank(lines, reversed(within), tail)})


def quoted(lines: list[str], indexes: Iterable[int], width: int) -> list[str]:
    """Return lines cut to a width, each after the number that `peer expand --lines` takes for it."""
    return [f"{index + 1}: {cut(lines[index].strip(), width)}" for index in indexes]
