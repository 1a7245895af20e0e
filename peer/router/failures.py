"""What went wrong in a command's output, and what its tests came to."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from index.answers.errors import COMPLAINT, VERDICT, multiline

MAX_CANDIDATES = 2000
_FAILED_TEST = (
    r"^(?:\[\S+\] )?[ \t]*(?:--- FAIL: |_{3,} \S.* _{3,}$|(?:FAIL|ERROR): \w+ \(|---- \S+ stdout ----|not ok \d"
    r"|[●✖✗✘] \S|FAIL +\S+ > |\d+\) \S.*[^.]$)"
)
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
    index, done, last = 0, 0, -1
    for match in islice(multiline(pattern).finditer(data), MAX_CANDIDATES):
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
    each stream: a failed test, a compiler's error, a crash, a verdict, any complaint. After exit status 0, a complaint
    or a warning is not enough.
    """
    data = text.encode()

    def found(pattern: str) -> list[int]:
        return [at for at in matching(pattern, data) if not _HARMLESS.match(lines[at][:400])]

    verdicts = found(VERDICT)
    if serious := [at for at in verdicts if not _WARNING.match(lines[at])]:
        verdicts = serious
    compiled = found(_COMPILER) if failed or verdicts else []
    if not (failed or serious or compiled):
        return []
    tests = found(_FAILED_TEST)
    kinds = [tests, compiled, found(_CRASH), verdicts, found(COMPLAINT) if failed else []]
    firsts = (next((at for at in kind if at >= start), None) for kind in kinds for start in (0, stderr_at))
    kept = {at for at in firsts if at is not None}
    if leading := next((kind for kind in kinds if kind), []):
        distinct = {lines[at].strip()[:200]: at for at in reversed(leading[: 10 * count])}
        kept.update(sorted(distinct.values())[:count], range(leading[0] + 1, min(leading[0] + 3, len(lines))))
    # A test's messages start with their place, and its assertions are among them with nothing to mark them.
    kept.update(found(_ASSERTION)[: count // 2 + 1])
    if tests:
        kept.update(_messages(lines, tests[0], found(_MESSAGE), count))
    # One that ends in a colon says the rest beneath.
    kept.update(below for at in list(kept) if lines[at].rstrip().endswith(":") for below in (at + 1, at + 2))
    return sorted(at for at in kept if at < len(lines) and not _HARMLESS.match(lines[at][:400]))


def _messages(lines: list[str], verdict: int, messages: list[int], count: int) -> list[int]:
    """Return a failed test's last messages: those under its verdict, or in a verbose run those since it began."""
    end = verdict + 1
    while end < len(lines) and not lines[end][:1].strip():
        end += 1
    if not (own := [at for at in messages if verdict < at < end]):
        name = lines[verdict].partition("FAIL: ")[2].partition(" ")[0]
        begun = (at for at in range(verdict) if lines[at].startswith("=== RUN") and lines[at].endswith(f" {name}"))
        start = next(begun, verdict)
        own = [at for at in messages if start < at < verdict]
    return own[-count:]
