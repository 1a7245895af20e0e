"""A range of lines, or one symbol, out of a text."""

import re
from difflib import get_close_matches

from crdt.errors import BadArguments, PeerError
from peer.features.digests.outline import symbols_in

INLINE_LINES = 120  # of a range that `peer read` is asked for


def lines_of(text: str) -> list[str]:
    """Split a text into lines as editors and grep count them: at line feeds alone."""
    return text.removesuffix("\n").split("\n") if text else []


def line_ranges(lines: list[str], path: str, span: str | None, symbol: str | None) -> list[range]:
    """Return the line numbers that `--lines` or `--symbol` means. Several symbols may share a name."""
    if span and symbol:
        raise BadArguments("Give --lines or --symbol, not both.")
    return _symbol(lines, path, symbol) if symbol else [_span(span or "", len(lines))]


def _span(span: str, count: int) -> range:
    match = re.fullmatch(r"(?P<first>[0-9]{1,9})(?:(?P<dash>[-:,])(?P<last>[0-9]{1,9})?)?", span.strip())
    if not match or not 0 < int(match["first"]) <= int(match["last"] or match["first"]):
        raise BadArguments(f"{span[:40]!r} is not a range of lines.", hint="Write it as 40-80, 40- or 40.")
    first = int(match["first"])
    if first > count:
        raise PeerError(f"There is no line {first:,}: the last is {count:,}.")
    last = int(match["last"] or count) if match["dash"] else first
    return range(first, min(last, count) + 1)


def _symbol(lines: list[str], path: str, name: str) -> list[range]:
    symbols = symbols_in(lines, path)
    named = [symbol for symbol in symbols if symbol.name == name]
    named = named or [symbol for symbol in symbols if symbol.name.endswith(f".{name}")]
    if not named:
        close = get_close_matches(name, [symbol.name for symbol in symbols], 8, 0.4)
        raise PeerError(f"No symbol is called {name}.", hint=f"Close: {', '.join(close)}." if close else "Use --lines.")
    return [range(symbol.first, symbol.last + 1) for symbol in named]


def numbered(lines: list[str], ranges: list[range]) -> str:
    return "".join(f"{number}\t{lines[number - 1]}\n" for numbers in ranges for number in numbers)


def numbered_up_to_limit(lines: list[str], ranges: list[range]) -> str:
    """Return the first lines of each range, and how to get the others."""
    text = ""
    for numbers in ranges:
        text += numbered(lines, [numbers[:INLINE_LINES]])
        if len(numbers) > INLINE_LINES:
            text += f"Go on with --lines {numbers[INLINE_LINES]}-{numbers[-1]}\n"
    return text
