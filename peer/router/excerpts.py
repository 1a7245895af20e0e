"""A range of lines, or one symbol, out of a text."""

import re
from difflib import get_close_matches

from crdt.errors import BadArguments, PeerError
from peer.router.outline import symbols_in

INLINE_LINES = 120  # of a range that `peer read` is asked for


def lines_of(text: str) -> list[str]:
    """Split as editors and grep count: at line feeds alone."""
    return text.removesuffix("\n").split("\n") if text else []


def chosen(lines: list[str], path: str, span: str | None, symbol: str | None) -> list[range]:
    """Return the line numbers that `--lines` or `--symbol` means. Several symbols may share a name."""
    if span and symbol:
        raise BadArguments("Give --lines or --symbol, not both.")
    return _symbol(lines, path, symbol) if symbol else [_span(span or "", len(lines))]


def _span(span: str, count: int) -> range:
    found = re.fullmatch(r"([0-9]{1,9})(?:([-:,])([0-9]{1,9})?)?", span.strip())
    if not found or not 0 < int(found[1]) <= int(found[3] or found[1]):
        raise BadArguments(f"{span[:40]!r} is not a range of lines.", hint="Write it as 40-80, 40- or 40.")
    if (first := int(found[1])) > count:
        raise PeerError(f"There is no line {first:,}: the last is {count:,}.")
    return range(first, min(int(found[3] or (count if found[2] else first)), count) + 1)


def _symbol(lines: list[str], path: str, name: str) -> list[range]:
    symbols = symbols_in(lines, path)
    found = [one for one in symbols if one.name == name] or [one for one in symbols if one.name.endswith(f".{name}")]
    if not found:
        close = get_close_matches(name, [one.name for one in symbols], 8, 0.4)
        raise PeerError(f"No symbol is called {name}.", hint=f"Close: {', '.join(close)}." if close else "Use --lines.")
    return [range(one.first, one.last + 1) for one in found]


def numbered(lines: list[str], ranges: list[range]) -> str:
    return "".join(f"{number}\t{lines[number - 1]}\n" for numbers in ranges for number in numbers)


def inline(lines: list[str], ranges: list[range]) -> str:
    """Return the first lines of each range, and how to get the others."""
    return "".join(
        numbered(lines, [numbers[:INLINE_LINES]])
        + (f"Go on with --lines {numbers[INLINE_LINES]}-{numbers[-1]}\n" if len(numbers) > INLINE_LINES else "")
        for numbers in ranges
    )
