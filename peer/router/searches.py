"""The digest of a search through files."""

import re
from collections import Counter

from index.wording import counted, cut, listing
from peer.router.output import Output, Room, ends, quoted

_HIT = re.compile(r"(?:(?!\d+[-:])([^:\n]{1,400}?):)?\d+:")
_CONTEXT = re.compile(r"[^:]*?-\d+-")


def _hits(lines: list[str]) -> list[tuple[int, str]]:
    """Return each hit's index and file, which is empty when only one was searched."""
    found = ((index, _HIT.match(line)) for index, line in enumerate(lines))
    return [
        (index, hit[1] or "")
        for index, hit in found
        if hit and not (hit[1] and " " in hit[1] and _CONTEXT.match(hit[1]))
    ]


def is_search(output: Output) -> bool:
    return bool(_hits(output.lines[:50]))


def facts(output: Output, room: Room) -> list[str]:
    if not (hits := _hits(output.lines)):
        return quoted(output.lines, ends(output.lines, 2 * room.items, 1), room.width)
    files = Counter(path for _, path in hits if path)
    # One hit from each file says more than the first few, which tend to be in one.
    leading = {path: index for index, path in reversed(hits)}
    shown = list(dict.fromkeys([*sorted(leading.values()), *(index for index, _ in hits[: room.items])]))[: room.items]
    busiest = listing([f"{path} {count:,}" for path, count in files.most_common()], room.items)
    return [
        counted(len(hits), "hit") + (f" in {counted(len(files), 'file')}" if files else ""),
        *([f"Most in: {busiest}"] if len(files) > 1 else []),
        *(cut(" ".join(output.lines[index][:1000].split()), room.width) for index in sorted(shown)),
    ]


def digest(output: Output, _: str, room: Room) -> list[str]:
    problems = range(len(output.lines) if output.stderr_at is None else output.stderr_at, len(output.lines))
    stderr = quoted(output.lines, problems[: room.ends], room.width)
    return [", ".join(filter(None, (output.stopped, output.extent))), *facts(output, room), *stderr]
