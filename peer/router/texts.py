"""The digests of a file, and of a subagent's report."""

import re
from bisect import bisect_right
from collections import Counter

from index.wording import counted, cut, listing
from peer.router.excerpts import lines_of
from peer.router.outline import CODE, PROSE, Symbol, symbols_in
from peer.router.output import Output, Room, ends, filled, quoted
from peer.router.rereads import CHANGED, UNCHANGED

_PLACE = re.compile(r"(?<![\w./-])[\w./-]{1,200}/[\w.-]{1,80}\.[A-Za-z]{1,5}\b|\b[\w-]{1,80}\.[A-Za-z]{1,5}(?=:\d)")
_CONCLUSION = re.compile(r"summary|conclusion|recommend|root cause|verdict|answer|findings|result", re.I)


def kind_of_file(output: Output) -> str:
    suffix = output.label.rpartition(".")[2].lower()
    return "code" if suffix in CODE else "prose" if suffix in PROSE else "other"


def _outline(title: str, symbols: list[Symbol], limit: int) -> list[str]:
    """When not all fit, the outermost are named."""
    outermost, reach = [], 0
    for one in symbols:
        if one.first > reach:
            outermost.append(one)
            reach = one.last
    shown = sorted(list(dict.fromkeys([*outermost, *symbols]))[:limit], key=lambda one: one.first)
    names = ", ".join(f"{cut(one.name, 80)} {one.first}-{one.last}" for one in shown)
    return [f"{title}: {names}" + f" and {len(symbols) - limit:,} more" * (len(symbols) > limit)] if symbols else []


def file_digest(output: Output, kind: str, room: Room) -> list[str]:
    lines, symbols = output.lines, symbols_in(output.lines, output.label)
    head = room.ends * (1 if symbols else 3)
    return [
        output.extent,
        *([] if output.earlier is None else [_delta(output, symbols, room)]),
        *_outline("Sections" if kind == "prose" else "Symbols", symbols, room.symbols),
        *quoted(lines, ends(lines, head, room.ends), room.width),
    ]


def _delta(output: Output, symbols: list[Symbol], room: Room) -> str:
    if output.earlier == output.text:
        return UNCHANGED
    unmatched, added = Counter(lines_of(output.earlier or "")), []
    for number, line in enumerate(output.lines, 1):
        if unmatched[line]:
            unmatched[line] -= 1
        else:
            added.append(number)
    if not added and not unmatched.total():
        return f"{CHANGED}, in the order or the ends of its lines."
    firsts = [one.first for one in symbols]
    above = (
        (number, bisect_right(firsts, number) - 1) for number in added if len(output.lines[number - 1].strip()) > 2
    )
    places = dict.fromkeys(
        symbols[at].name if at >= 0 and number <= symbols[at].last else f"line {number}" for number, at in above
    )
    where = f", in {listing(list(places), room.items)}" if places else ""
    return f"{CHANGED}: {counted(len(added), 'line')} new and {unmatched.total():,} gone{where}."


def report_digest(output: Output, _: str, room: Room) -> list[str]:
    lines, sections = output.lines, symbols_in(output.lines, ".md")
    paths = [path for path, _ in Counter(_PLACE.findall(output.text)).most_common()]
    concluding = [one for one in sections if _CONCLUSION.search(one.name)][-1:]
    conclusion = [at for one in concluding for at in filled(lines, range(one.first - 1, one.last), room.items)]
    return [
        output.extent,
        *_outline("Sections", sections, room.symbols // 3),
        *([f"Files: {listing(paths, room.items)}"] if paths else []),
        *quoted(lines, sorted({*ends(lines, room.ends, room.ends), *conclusion}), 2 * room.width),
    ]
