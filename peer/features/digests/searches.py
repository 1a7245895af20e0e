"""The digest of a search through files."""

import re
from collections import Counter

from index.core.formatting import counted, cut, listing
from peer.features.digests.output import Limits, Output, head_and_tail, quoted

_HIT = re.compile(r"(?:(?!\d+[-:])([^:\n]{1,400}?):)?\d+:")
_CONTEXT = re.compile(r"[^:]*?-\d+-")


def _hits(lines: list[str]) -> list[tuple[int, str]]:
    """Return each hit's index and file. The file is "" when only one was searched."""
    hits = []
    for index, line in enumerate(lines):
        if match := _HIT.match(line):
            path = match[1] or ""
            is_context_line = " " in path and _CONTEXT.match(path)
            if not is_context_line:
                hits.append((index, path))
    return hits


def is_search(output: Output) -> bool:
    return bool(_hits(output.lines[:50]))


def facts(output: Output, limits: Limits) -> list[str]:
    """Return the number of hits, the files with the most, and a few of the hits."""
    hits = _hits(output.lines)
    if not hits:
        return quoted(output.lines, head_and_tail(output.lines, 2 * limits.items, 1), limits.width)
    files = Counter(path for _, path in hits if path)
    summary = [counted(len(hits), "hit") + (f" in {counted(len(files), 'file')}" if files else "")]
    if len(files) > 1:
        busiest = listing([f"{path} {count:,}" for path, count in files.most_common()], limits.items)
        summary.append(f"Most in: {busiest}")
    # One hit from each file says more than the first few, which tend to be in one file.
    first_in_file = {path: index for index, path in reversed(hits)}
    candidates = sorted(first_in_file.values()) + [index for index, _ in hits[: limits.items]]
    shown = sorted(list(dict.fromkeys(candidates))[: limits.items])
    return summary + [cut(" ".join(output.lines[index][:1000].split()), limits.width) for index in shown]


def digest(output: Output, _: str, limits: Limits) -> list[str]:
    problems = range(output.stderr_start, len(output.lines))
    stderr = quoted(output.lines, problems[: limits.ends], limits.width)
    return [", ".join(filter(None, (output.stopped, output.extent))), *facts(output, limits), *stderr]
