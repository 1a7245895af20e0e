"""Formatting amounts, lists and long texts for use in a sentence."""

from collections.abc import Sequence
from datetime import UTC, datetime


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as `1 note` or `1,200 notes`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"


def byte_size(size: int) -> str:
    if size < 1000:
        return counted(size, "byte")
    if size < 1e6:
        return f"{size / 1e3:.0f} kB"
    return f"{size / 1e6:.1f} MB"


def local_day(time: int) -> str:
    return f"{datetime.fromtimestamp(time // 1000, UTC).astimezone():%Y-%m-%d}"


def listing(names: Sequence[str], limit: int = 8) -> str:
    """Return the first names with commas between them, and how many more there are."""
    shown = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{shown} and {len(names) - limit:,} more"
    return shown


def cut(text: str, width: int) -> str:
    """Return at most `width` characters, ending in an ellipsis if any were left out. Whitespace is kept."""
    return text if len(text) <= width else text[: width - 1] + "…"


def one_line(text: str, width: int = 100, *, at_word: bool = False) -> str:
    """Return a text as one line of at most `width` characters, ending in an ellipsis if any were left out.

    With `at_word`, it is cut between words unless that would lose more than half of it.
    """
    examined = 4 * width  # the text may be huge
    line = " ".join(text[:examined].split())
    if len(line) <= width and len(text) <= examined:
        return line
    kept = line[: width - 1]
    if at_word and " " in kept[width // 2 :]:
        kept = kept.rpartition(" ")[0]
    return kept + "…"


def shortened(text: str, width: int) -> str:
    """Return a text as one line, cut between words."""
    return one_line(text, width, at_word=True)


def without_blank_lines(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
