"""What went wrong in a command's output, and what its tests came to."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from index.answers.errors import COMPLAINT, VERDICT, error_key

MAX_CANDIDATES = 2000
_FAILED_TEST = (
    r"^(?:\[\S+\] )?[ \t]*(?:--- FAIL: |_{3,} \S.* _{3,}$|(?:FAIL|ERROR): \w+ \(|---- \S+ stdout ----|not ok \d"
    r"|[●✖✗✘] \S|FAIL +\S+ > |\d+\) \S.*[^.]$)"
)
_CRASH = (
    r"^(?:\[\S+\] )?(?:panic: |fatal error: |WARNING: DATA RACE|E   +\S|[\w.]*(?:Error|Exception)(?:: |$))"
    r"| panicked at "
)
_TOTALS = (
    r"^(?:\[\S+\] )?[= ]*(?:(?:Tests?:?|test result: \w+\.) +)?\d+ (?:passed|failed|passing|failing|examples?,)"
    r"|^Ran \d+ tests? in|^(?:OK|FAILED) \(\w+=|^[#ℹ] (?:pass|fail) \d+$|Tests run: \d+, Failures"
)
_GO = re.compile(r"^(?:\[\S+\] )?(?:(ok|FAIL) *\t\S|--- (PASS|FAIL|SKIP): )", re.M)
_HARMLESS = re.compile(r"\s*(?:\[\S+\] )?(?:[-=]{3} (?:PASS|RUN|CONT|PAUSE)|ok\s|PASS|[✓✔])|.* PASSED\b")


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(f"(?m){pattern}".encode())


def matching(pattern: str, data: bytes) -> Iterator[int]:
    """Yield the index of each line that matches."""
    index, done, last = 0, 0, -1
    for match in islice(_compiled(pattern).finditer(data), MAX_CANDIDATES):
        index += data.count(b"\n", done, match.start())
        done = match.start()
        if index != last:
            yield (last := index)


def test_totals(text: str, lines: list[str]) -> str:
    """Quote the runner's own totals. Go prints none, so its verdicts are counted."""
    if found := list(matching(_TOTALS, text.encode())):
        return "; ".join(lines[index].strip(" =")[:120] for index in found[-3:])
    verdicts = Counter(_GO.findall(text)) if "\t" in text or "--- " in text else Counter()
    names = {
        ("", "PASS"): "passed",
        ("", "FAIL"): "failed",
        ("", "SKIP"): "skipped",
        ("ok", ""): "ok packages",
        ("FAIL", ""): "failing packages",
    }
    return ", ".join(f"{verdicts[key]:,} {name}" for key, name in names.items() if verdicts[key])


def errors(text: str, lines: list[str], stderr_at: int, count: int, *, failed: bool) -> list[int]:
    """Return the lines that tell of a failure.

    Tests log errors that they expect, so no one rule finds the first that matters. The first of each kind is kept, in
    each stream: a failed test, a crash, a verdict, any complaint. After exit status 0, a complaint is not enough.
    """
    data = text.encode()
    patterns = [_FAILED_TEST, _CRASH, VERDICT, COMPLAINT] if failed else [VERDICT]
    kinds = [[at for at in matching(one, data) if not _HARMLESS.match(lines[at][:400])] for one in patterns]
    firsts = {
        next((at for at in kind if at >= start), None) for kind in kinds for start in {0, min(stderr_at, len(lines))}
    }
    kept = {at for at in firsts if at is not None}
    leading = next((kind for kind in kinds if kind), [])
    kept.update(_explanation(lines, leading[0], count) if leading else ())
    distinct = {error_key(lines[at]) + lines[at].strip()[:60]: at for at in reversed(leading[: 10 * count])}
    return sorted(kept.union(sorted(distinct.values())[:count]))


def _explanation(lines: list[str], at: int, count: int) -> list[int]:
    """Return what follows an error's first line. Of a long indented report, the end holds the assertion."""
    indent, end = len(lines[at]) - len(lines[at].lstrip()), at + 1
    while end < min(len(lines), at + MAX_CANDIDATES) and not lines[end][: indent + 1].strip():
        end += 1
    report = [index for index in range(at + 1, end) if lines[index].strip()]
    return [*report[:count], *report[-2:]] or list(range(at + 1, min(at + 3, len(lines))))
