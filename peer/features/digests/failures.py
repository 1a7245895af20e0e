"""Finding the errors and the test totals in a command's output."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from index.extract.error_formats import TASK
from index.extract.errors import COMPLAINT, FAILURE_REPORT, failed_test_pattern, multiline

MAX_CANDIDATES = 2000
_MARKED = rf"^{TASK}?[ \t]*[●✖✗✘] \S"  # a failure of any kind, such as a suite that did not start
_CRASH = (
    r"^(?:\[\S+\] )?(?:panic: |fatal error: |WARNING: DATA RACE|E   +\S|[\w.]*(?:Error|Exception)(?:: |$))"
    r"| panicked at |^[ \t]*\w+Error(?: \[\w+\])?: "
)
_COMPILER = r"(?:^|: |- )(?:fatal )?error(?:\[\w+\]| \w+\d)?: |undefined reference to"  # perhaps after many warnings
_MESSAGE = r"^(?:\[\S+\] )?[ \t]*\S+\.\w+:\d+:"
_ASSERTION = rf"{_MESSAGE}.*(?i:\b(?:expected|want|got|should|must|failed|mismatch|assert\w*)\b)"
_TOTALS = (
    r"^(?:\[\S+\] )?[= ]*(?:(?:Tests?:?|test result: \w+\.) +)?\d+ (?:passed|failed|passing|failing|examples?,)"
    r"|^Ran \d+ tests? in|^(?:OK|FAILED) \(\w+=|^[#ℹ] (?:pass|fail) \d+$|Tests run: \d+, Failures"
)
_GO = re.compile(r"^(?:\[\S+\] )?(?:(ok|FAIL) *\t\S|--- (PASS|FAIL|SKIP): )", re.M)
_HARMLESS = re.compile(r"\s*(?:\[\S+\] )?(?:[-=]{3} (?:PASS|RUN|CONT|PAUSE)|ok\s|PASS|[✓✔])|.* PASSED\b")
_WARNING = re.compile(r"\S+:\d+: (?:warning|note|\w+Warning):")


def matching(pattern: str, data: bytes) -> Iterator[int]:
    """Yield the index of each line that matches."""
    index = offset = 0
    last_index = -1
    for match in islice(multiline(pattern).finditer(data), MAX_CANDIDATES):
        index += data.count(b"\n", offset, match.start())
        offset = match.start()
        if index != last_index:
            yield index
            last_index = index


def test_totals(text: str, lines: list[str]) -> str:
    """Quote the runner's own totals. Go prints none, so its reports are counted."""
    if totals := list(matching(_TOTALS, text.encode())):
        return "; ".join(lines[index].strip(" =")[:120] for index in totals[-3:])
    reports = Counter(_GO.findall(text)) if "\t" in text or "--- " in text else Counter()
    names = {
        ("", "PASS"): "passed",
        ("", "FAIL"): "failed",
        ("", "SKIP"): "skipped",
        ("ok", ""): "ok packages",
        ("FAIL", ""): "failing packages",
    }
    return ", ".join(f"{reports[key]:,} {name}" for key, name in names.items() if reports[key])


def errors(text: str, lines: list[str], stderr_at: int, count: int, *, failed: bool) -> list[int]:
    """Return the indexes of the lines that report a failure.

    Tests log errors that they expect, so no one rule finds the first that matters. The first of each kind is kept, in
    each stream: a failed test, a compiler's error, a crash, a verdict, any complaint. After exit status 0, a complaint
    or a warning is not enough.
    """
    data = text.encode()

    def lines_matching(pattern: str) -> list[int]:
        return [index for index in matching(pattern, data) if not _HARMLESS.match(lines[index][:400])]

    reports = lines_matching(FAILURE_REPORT)
    if serious := [index for index in reports if not _WARNING.match(lines[index])]:
        reports = serious
    compiled = lines_matching(_COMPILER) if failed or reports else []
    if not (failed or serious or compiled):
        return []
    tests = lines_matching(failed_test_pattern(data)) or lines_matching(_MARKED)
    kinds = [tests, compiled, lines_matching(_CRASH), reports, lines_matching(COMPLAINT) if failed else []]
    kept: set[int] = set()
    for indexes in kinds:
        on_stderr = [index for index in indexes if index >= stderr_at]
        kept.update(indexes[:1], on_stderr[:1])
    if leading := next((kind for kind in kinds if kind), []):
        distinct = {lines[index].strip()[:200]: index for index in reversed(leading[: 10 * count])}
        kept.update(sorted(distinct.values())[:count], range(leading[0] + 1, min(leading[0] + 3, len(lines))))
    # A test's messages begin with a file and line. Only their wording shows which are failed assertions.
    kept.update(lines_matching(_ASSERTION)[: count // 2 + 1])
    if tests:
        kept.update(_messages(lines, tests[0], lines_matching(_MESSAGE), count))
    # A line that ends in a colon is continued below.
    kept.update(
        below for index in list(kept) if lines[index].rstrip().endswith(":") for below in (index + 1, index + 2)
    )
    return sorted(index for index in kept if index < len(lines) and not _HARMLESS.match(lines[index][:400]))


def _messages(lines: list[str], verdict: int, messages: list[int], count: int) -> list[int]:
    """Return a failed test's last messages: those under its verdict, or in a verbose run those since it began."""
    end = verdict + 1
    while end < len(lines) and not lines[end][:1].strip():
        end += 1
    own = [index for index in messages if verdict < index < end]
    if not own:
        name = lines[verdict].partition("FAIL: ")[2].partition(" ")[0]
        begun = (
            index
            for index in range(verdict)
            if lines[index].startswith("=== RUN") and lines[index].endswith(f" {name}")
        )
        start = next(begun, verdict)
        own = [index for index in messages if start < index < verdict]
    return own[-count:]
