"""Printing a result, as JSON or through its view. Whatever a view yields is made inert here, so none can forget."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, get_type_hints

from cli import views
from index.wording import counted as counted
from index.wording import one_line as one_line
from peer.api.untrusted import inert
from peer.api.versioned import as_json as as_json


@dataclass(frozen=True, slots=True)
class Styled:
    text: str
    code: str


Span = str | Styled
Line = Span | Sequence[Span]
View = TypeVar("View", bound=Callable[[Any], Iterable[Line]])
_views: dict[type, Callable[[Any], Iterable[Line]]] = {}


def _style(code: str) -> Callable[[object], Styled]:
    return lambda text: Styled(str(text), code)


bold, dim, accent, good, warning, bad, highlight = map(_style, ("1", "2", "36", "32", "33", "31", "1;33"))


def view(function: View) -> View:
    """Register how the type of the function's one parameter is printed."""
    _views[next(iter(get_type_hints(function).values()))] = function
    return function


@cache
def _load_views() -> None:
    for module in pkgutil.iter_modules(views.__path__):
        import_module(f"{views.__name__}.{module.name}")


def lines_of(result: object) -> Iterable[Line]:
    _load_views()
    return _views[type(result)](result)


def _spans(line: Line) -> Sequence[Span]:
    return [line] if isinstance(line, str | Styled) else line


def _painted(span: Span, colour: bool) -> str:
    if isinstance(span, str):
        return inert(span)
    return f"\x1b[{span.code}m{inert(span.text)}\x1b[0m" if colour and span.text else inert(span.text)


def as_text(result: object, *, colour: bool = False) -> str:
    return "".join("".join(_painted(span, colour) for span in _spans(line)) + "\n" for line in lines_of(result))


# What views share.


def indented(text: str, by: str = "  ") -> str:
    return by + text.rstrip().replace("\n", f"\n{by}")


def ago(time: datetime) -> str:
    """Say how long ago something was. A time from a clock that runs ahead is shown as a date."""
    seconds = (datetime.now(time.tzinfo) - time).total_seconds()
    if not -300 < seconds < 14 * 86_400:
        return f"{time:%Y-%m-%d}"
    units = ((86_400, "d"), (3600, "h"), (60, "min"))
    return next((f"{seconds // size:.0f} {unit} ago" for size, unit in units if seconds >= size), "just now")


def dotted(*parts: object) -> Styled:
    """Join the facts that stand beside a result, leaving out the empty ones."""
    return dim(" · ".join(one_line(str(part), 200) for part in parts if part))


def table(rows: Iterable[Sequence[Span]], by: str = "") -> Iterator[Line]:
    def length(span: Span) -> int:
        return len(span if isinstance(span, str) else span.text)

    listed = list(rows)
    widths = [max(map(length, column)) for column in zip(*listed, strict=True)]
    for *cells, last in listed:
        padded = ((cell, " " * (width - length(cell) + 2)) for cell, width in zip(cells, widths, strict=False))
        yield [by, *(span for pair in padded for span in pair), last]
