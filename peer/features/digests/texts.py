"""The digests of a file, and of a subagent's report."""

import re
from bisect import bisect_right
from collections import Counter

from index.core.formatting import counted, cut, listing
from peer.features.digests.excerpts import lines_of
from peer.features.digests.outline import CODE, PROSE, Symbol, symbols_in
from peer.features.digests.output import Limits, Output, head_and_tail, non_blank, quoted
from peer.features.digests.rereads import CHANGED, UNCHANGED

_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}/[\w.-]{1,80}\.[A-Za-z]{1,5}\b|\b[\w-]{1,80}\.[A-Za-z]{1,5}(?=:\d)")
_CONCLUSION = re.compile(r"summary|conclusion|recommend|root cause|verdict|answer|findings|result", re.I)


def kind_of_file(output: Output) -> str:
    suffix = output.label.rpartition(".")[2].lower()
    if suffix in CODE:
        return "code"
    return "prose" if suffix in PROSE else "other"


def _outline(title: str, symbols: list[Symbol], limit: int) -> list[str]:
    """Return a line that lists the symbols, if there are any. When not all fit, the outermost are preferred."""
    if not symbols:
        return []
    outermost: list[Symbol] = []
    for symbol in symbols:
        if not outermost or symbol.first > outermost[-1].last:
            outermost.append(symbol)
    shown = sorted(list(dict.fromkeys([*outermost, *symbols]))[:limit], key=lambda symbol: symbol.first)
    names = ", ".join(f"{cut(symbol.name, 80)} {symbol.first}-{symbol.last}" for symbol in shown)
    if len(symbols) > limit:
        names += f" and {len(symbols) - limit:,} more"
    return [f"{title}: {names}"]


def file_digest(output: Output, kind: str, limits: Limits) -> list[str]:
    lines = output.lines
    symbols = symbols_in(output.lines, output.label)
    head = limits.ends * (1 if symbols else 3)
    return [
        output.extent,
        *([] if output.earlier is None else [_changes(output, symbols, limits)]),
        *_outline("Sections" if kind == "prose" else "Symbols", symbols, limits.symbols),
        *quoted(lines, head_and_tail(lines, head, limits.ends), limits.width),
    ]


def _changes(output: Output, symbols: list[Symbol], limits: Limits) -> str:
    """Return a sentence on how a file has changed since it was last read."""
    if output.earlier == output.text:
        return UNCHANGED
    unmatched = Counter(lines_of(output.earlier or ""))
    added = []
    for number, line in enumerate(output.lines, 1):
        if unmatched[line]:
            unmatched[line] -= 1
        else:
            added.append(number)
    if not added and not unmatched.total():
        return f"{CHANGED}, in the order or the ends of its lines."
    starts = [symbol.first for symbol in symbols]
    places = []
    for number in added:
        if len(output.lines[number - 1].strip()) > 2:  # a lone bracket says nothing of where the change is
            position = bisect_right(starts, number) - 1
            is_inside = position >= 0 and number <= symbols[position].last
            places.append(symbols[position].name if is_inside else f"line {number}")
    where = f", in {listing(list(dict.fromkeys(places)), limits.items)}" if places else ""
    return f"{CHANGED}: {counted(len(added), 'line')} new and {unmatched.total():,} gone{where}."


def report_digest(output: Output, _: str, limits: Limits) -> list[str]:
    lines = output.lines
    sections = symbols_in(output.lines, ".md")
    paths = [path for path, _ in Counter(_PATH.findall(output.text)).most_common()]
    concluding = [section for section in sections if _CONCLUSION.search(section.name)][-1:]
    conclusion = [
        index
        for section in concluding
        for index in non_blank(lines, range(section.first - 1, section.last), limits.items)
    ]
    return [
        output.extent,
        *_outline("Sections", sections, limits.symbols // 3),
        *([f"Files: {listing(paths, limits.items)}"] if paths else []),
        *quoted(lines, sorted({*head_and_tail(lines, limits.ends, limits.ends), *conclusion}), 2 * limits.width),
    ]
