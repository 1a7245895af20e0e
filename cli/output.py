"""Helpers for printing results: the `@view` decorator, styled spans of text, and shared formatting."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar, get_type_hints

from index.core.formatting import counted as counted
from index.core.formatting import one_line as one_line

MINUTE, HOUR, DAY = 60, 3600, 86_400
COLUMN_GAP = 2


@dataclass(frozen=True, slots=True)
class Styled:
    text: str
    code: str  # the terminal's SGR parameters


Span = str | Styled
Line = Span | Sequence[Span]
View = Callable[[Any], Iterable[Line]]
V = TypeVar("V", bound=View)

registered_views: dict[type, View] = {}  # by the type of result; `cli.rendering` loads them


def view(function: V) -> V:
    """Register a function as the view of its one parameter's type. It yields the lines to print."""
    result_type = next(iter(get_type_hints(function).values()))
    registered_views[result_type] = function
    return function


def _style(code: str) -> Callable[[object], Styled]:
    return lambda text: Styled(str(text), code)


bold = _style("1")
dim = _style("2")
accent = _style("36")
good = _style("32")
warning = _style("33")
bad = _style("31")
highlight = _style("1;33")


def indented(text: str, by: str = "  ") -> str:
    return by + text.rstrip().replace("\n", f"\n{by}")


def ago(time: datetime) -> str:
    """Say how long ago something was. A time that is old, or from a clock that runs ahead, is shown as a date."""
    seconds = (datetime.now(time.tzinfo) - time).total_seconds()
    if not -5 * MINUTE < seconds < 14 * DAY:
        return f"{time:%Y-%m-%d}"
    for size, unit in (DAY, "d"), (HOUR, "h"), (MINUTE, "min"):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def dotted(*parts: object) -> Styled:
    """Join the details of a result with dots, leaving out the empty ones."""
    return dim(" · ".join(one_line(str(part), 200) for part in parts if part))


def table(rows: Iterable[Sequence[Span]], by: str = "") -> Iterator[Line]:
    """Yield rows as lines with their columns aligned, each indented with `by`."""
    rows = list(rows)
    widths = [max(map(_length, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        line: list[Span] = [by]
        for cell, width in zip(cells, widths, strict=False):
            line += [cell, " " * (width - _length(cell) + COLUMN_GAP)]
        yield [*line, last]


def _length(span: Span) -> int:
    return len(span if isinstance(span, str) else span.text)
