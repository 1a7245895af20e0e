"""Amounts, lists and long texts as they stand in a sentence."""

from collections.abc import Sequence


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def byte_size(size: int) -> str:
    return counted(size, "byte") if size < 1000 else f"{size / 1e3:.0f} kB" if size < 1e6 else f"{size / 1e6:.1f} MB"


def listing(names: Sequence[str], limit: int = 8) -> str:
    return ", ".join(names[:limit]) + f" and {len(names) - limit:,} more" * (len(names) > limit)


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def one_line(text: str, width: int = 100, *, at_word: bool = False) -> str:
    flat = " ".join(text[: 4 * width].split())
    if len(flat) <= width and len(text) <= 4 * width:
        return flat
    kept = flat[: width - 1]
    return (kept.rpartition(" ")[0] if at_word and " " in kept[width // 2 :] else kept) + "…"


def shortened(text: str, width: int) -> str:
    return one_line(text, width, at_word=True)
