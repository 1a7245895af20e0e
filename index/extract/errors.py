"""Finding the lines of an output that say what went wrong, and telling when two of them are the same error."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from itertools import islice, takewhile
from typing import Any, NamedTuple

from index.extract import error_formats as formats

MAX_ERRORS = 8
MAX_CANDIDATES = 60  # lines of each kind that are examined in one output
MAX_LINE = 400
MAX_KEY = 120
SHORT_OUTPUT = 3  # lines
TEST_REPORT = 40  # lines that may belong to a failed test
NEARBY = 12  # lines that may belong to any other error
FAILED_TEST_KEY = "failed test: "
NOT_FOUND_KEY = "command not found: "

# These patterns are for RE2, which searches a long output quickly.
# A verdict states outright that the command failed, and is believed even when the exit status was 0.
FAILURE_REPORT = (
    r"^(?:\[\S+\] )?(?:--- FAIL|FAIL(?:ED)?\b|ERROR\b|error(?:\[\w+\])?:|fatal:|panic:|npm (?:ERR!|error)|CONFLICT \("
    r"|Traceback \(most|[\w.]*(?:Error|Exception): |\S+\.\w+:\d+:\d+: )|: error\b|\b[1-9]\d* failed|command not found"
)
# A complaint is any line that may describe an error.
COMPLAINT = (
    rf"{FAILURE_REPORT}|^(?:\[\S+\] )?\S+\.\w+:\d+: |^E  +\S|\w(?:Error|Exception)\b[:)]|(?i:\b(?:error|fatal)\b ?[:\[]"
    r"|\b(?:cannot|can't|could not|couldn't|unable to|failed to|no such|not found|no matches found|permission denied"
    r"|connection refused|timed out|already in use|segmentation fault|unknown (?:flag|option|command)"
    r"|unrecognized|invalid option|is not recognized)\b)|\[rejected\]|\bE[A-Z]{4,}:"
)
_LINE_START = rf"^{formats.TASK}?[ \t]*"
_FAILED_TEST = rf"{_LINE_START}(?:{'|'.join(formats.FAILED_TESTS)})"
_DIAGNOSTIC = rf"{_LINE_START}(?:{'|'.join(formats.DIAGNOSTICS)})"
_EXCEPTION = rf"{_LINE_START}(?:{formats.EXCEPTION})"

_TASK = re.compile(f"^{formats.TASK}")
_TEST_NAME = re.compile("|".join([*formats.FAILED_TESTS, formats.NUMBERED_TEST]))
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(r"^(?:\[[\w:. -]+\] +|E {2,}|\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z? +)+")
_LOCATION = re.compile(
    r"^(?:vet: |e: |at )?(?:\S+\.\w+(?::\d+)+:?(?: -)?|\S+\.\w+\(\d+,\d+\):|\S+\.\w+:\[\d+,\d+\]|\d+:\d+"
    r"|\S+\.\w+(?= (?:format|organizeImports|assist/\S+)$)|\(eval\):\d+:|\S*sh:(?: line)? ?\d*:?) +"
)
_DECORATION = re.compile(r"(?: +FIXABLE)? *[━─]{3,}$|^\^-*\^? ")
_REFORMAT = re.compile(r"^(?:would reformat|diff in) ?:? \S.*")
_REJECTED_BRANCH = re.compile(r"(?<=rejected\]) +\S+ -> \S+")
_FOLDERS = re.compile(r"(?<![\w.])(?:~|\.{0,2})/(?:[^\s/'\"]+/)+")
_VARYING = re.compile(
    r"\b(?:0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f-]{7,}|\d+\.\d+m?s|\d+m?s)\b|(?<=line )\d+|(?<=\w:)\d{1,3}\b"
)
WORD = re.compile(r"\w+")
_HARMLESS = re.compile(
    r"(?i:warn(?:ing)?|hint|note|info|debug|ok|pass(?:ed)?)\b|[-=]{3} (?:PASS|RUN)|[✓✔+]|//|\(pass\)|\S+ \w+Warning: "
    r"|>? ?[\d ]+ [|│]"  # a line of source code, quoted with its number
    r"|(?:throw|raise|return|if|assert) .*[();{]|[\w.]+\([\"'].*\);?$"  # or without
)
_REMARK = re.compile(r"(?:warning|note|info|information)\b")
_ASSERTION = re.compile(r"assert|\bexpect\(|Expectation|ComparisonFailure", re.I)
_NOT_FOUND = re.compile(
    r"command not found: ([\w.+-]+)|([\w.+-]+): command not found(?!:)|sh: \d+: ([\w.+-]+): not found"
    r"|Unknown command: ([\w.+-]+)"
)
# A line of these words alone says that something failed, and not what.
_GENERIC_WORDS = frozenset(
    """error errors err fail failed failure failures fatal task command process exit exited status code with make npm
    build test tests passed skipped total in of the to a too many traceback most recent call last found warning
    warnings n elifecycle""".split()
)
_SUMMARY = re.compile(
    r"FAIL\t|FAIL +\S+$|\S+ : # |g?make(?:\[\d+\])?: \*\*\* \[|error: (?:could not compile|aborting due|expect\()"
    r"|.*(?:complete log of this run|(?:exited|failed|returned) with (?:exit )?(?:code|status)|[Rr]ecipe .* failed"
    r"|Lifecycle script|Execution failed for task|failed, to rerun pass|ld returned \d|failed to push some refs)"
    r"|npm (?:ERR!|error) +(?:syscall|path|errno|command|workspace|location|To see|npm run|enoent(?: This|$)"
    r"|code (?:ENOENT|ELIFECYCLE|\d))"
)


class ErrorKind(Enum):
    TEST = auto()  # a test that failed
    DIAGNOSTIC = auto()  # a compiler's or a linter's finding in a file
    OTHER = auto()


class Report(NamedTuple):
    """A line of an output that reports an error."""

    number: int  # of the line, from 0
    line: str
    key: str
    kind: ErrorKind


@cache
def multiline(pattern: str) -> Any:
    """Compile a pattern with RE2, to search bytes. `^` and `$` match on every line."""
    import re2

    return re2.compile(f"(?m){pattern}".encode())


def _plain_bytes(output: str) -> bytes:
    """Return an output without terminal escapes, and with a line for each state of a progress bar."""
    if "\x1b" in output:
        output = _ESCAPES.sub("", output)
    return output.replace("\r", "\n").encode(errors="replace")


def _has(pattern: str, data: bytes) -> bool:
    return multiline(pattern).search(data) is not None


def reports_failure(output: str) -> bool:
    """Tell whether an output states outright that its command failed. Tests that pass may log errors."""
    data = _plain_bytes(output)
    if not _has(f"{FAILURE_REPORT}|{_FAILED_TEST}|{_DIAGNOSTIC}|{formats.TESTS_FAILED}", data):
        return False
    if _has(f"{_FAILED_TEST}|{formats.TESTS_FAILED}", data) or _diagnostics(data):
        return True
    return _has(FAILURE_REPORT, data) and not _has(formats.TESTS_PASSED, data)


def reports_failed_tests(output: str) -> bool:
    """Tell whether a test runner's totals count a failure."""
    return _has(formats.TESTS_FAILED, _plain_bytes(output))


def reports_success(output: str) -> bool:
    """Tell whether an output has the words with which a check says that it passed."""
    return _has(formats.SUCCESS, _plain_bytes(output))


def ran_nothing(output: str) -> bool:
    """Tell whether a test runner says that it found no tests."""
    return _has(formats.NOTHING_RAN, _plain_bytes(output))


def without_location(line: str) -> str:
    """Return an error's line without the log prefix, file name and line number at its start."""
    return _LOCATION.sub("", _PREFIX.sub("", line.strip()[:MAX_LINE]))


def error_key(line: str) -> str:
    """Return a line without what differs between two occurrences of an error: location, folders, hashes and timings."""
    if "found" in line and (program := _missing_program(line)):
        return NOT_FOUND_KEY + program
    line = _REFORMAT.sub("would reformat a file", without_location(line).lower())
    line = _REJECTED_BRANCH.sub("", line)
    return " ".join(_VARYING.sub("N", _FOLDERS.sub("", line)).split())[:MAX_KEY]


def _missing_program(line: str) -> str:
    """Return the program that a shell says it cannot find, or "" for any other line."""
    match = _NOT_FOUND.search(line[:MAX_LINE])
    return match[match.lastindex or 0] if match else ""


def _is_informative(line: str, key: str) -> bool:
    """Tell whether a line says what went wrong, unlike a summary or a warning."""
    words = [word for word in WORD.findall(key.lower()) if not word.isdigit()]
    return len(words) > 1 and not (_GENERIC_WORDS.issuperset(words) or _SUMMARY.match(line) or _HARMLESS.match(line))


def _lines_matching(pattern: str, data: bytes) -> Iterator[tuple[int, str]]:
    """Yield the first lines that match, each with its number, and without the name of its task."""
    number = counted_to = 0
    for match in islice(multiline(pattern).finditer(data), MAX_CANDIDATES):
        start = data.rfind(b"\n", 0, match.start()) + 1
        end = data.find(b"\n", start)
        number += data.count(b"\n", counted_to, start)
        counted_to = start
        line = data[start : end if end >= 0 else None][:MAX_LINE].decode(errors="ignore")
        yield number, _DECORATION.sub("", _TASK.sub("", line).strip())


def failed_test_pattern(data: bytes) -> str:
    """Return the pattern for the lines of this output that name a failed test."""
    if _has(formats.NUMBERED_TOTALS, data):
        return f"{_FAILED_TEST}|{_LINE_START}{formats.NUMBERED_TEST}"
    return _FAILED_TEST


def _failed_tests(data: bytes) -> list[Report]:
    reports = []
    for number, line in _lines_matching(failed_test_pattern(data), data):
        if match := _TEST_NAME.match(line):
            name = match[match.lastindex or 0].strip().replace("::", ".").lower()
            # A long name ends in what tells it from its neighbours.
            key = FAILED_TEST_KEY + name[len(FAILED_TEST_KEY) - MAX_KEY :]
            reports.append(Report(number, line, key, ErrorKind.TEST))
    return reports


def _diagnostics(data: bytes) -> list[Report]:
    lines = _lines_matching(_DIAGNOSTIC, data)
    reports = (Report(number, line, error_key(line), ErrorKind.DIAGNOSTIC) for number, line in lines)
    return [report for report in reports if not (_REMARK.match(report.key) or _SUMMARY.match(report.line))]


def _complaints(pattern: str, data: bytes) -> list[Report]:
    lines = ((number, _PREFIX.sub("", line)) for number, line in _lines_matching(pattern, data))
    reports = (Report(number, line, error_key(line), ErrorKind.OTHER) for number, line in lines)
    return [report for report in reports if _is_informative(report.line, report.key)]


def _lines_about(report: Report, reports: list[Report], lines: list[str]) -> range:
    """Return the numbers of the lines that belong to a report. They end where another of its kind stands."""
    at = report.number
    reach = TEST_REPORT if report.kind is ErrorKind.TEST else NEARBY
    others = [other.number for other in reports if other.kind is report.kind]
    first = max([0, at - reach, *(number + 1 for number in others if number < at)])
    stop = min([len(lines), at + 1 + reach, *(number for number in others if number > at)])
    if report.line.startswith("--- FAIL"):  # Go indents a test's messages; with -v they come before its verdict
        below = len(list(takewhile(lambda line: line.startswith((" ", "\t", "panic: ")), lines[at + 1 : stop])))
        above = len(list(takewhile(lambda line: line.startswith((" ", "\t")), reversed(lines[first:at]))))
        return range(at, at + 1 + below) if below else range(at - above, at + 1)
    if report.line.startswith(("(fail)", "[  FAILED  ]", "Test Case", "Test case")):  # these come after the messages
        return range(max(first, at - NEARBY), at + 1)
    if report.kind is ErrorKind.OTHER:  # a traceback may stand on either side
        return range(first, stop)
    logs = (number for number in range(at, stop) if "-- Captured " in lines[number])  # pytest's heading
    return range(at, next(logs, stop))


def _text_lines(data: bytes) -> list[str]:
    return [_TASK.sub("", line[:MAX_LINE]) for line in data.decode(errors="ignore").split("\n")]


def _reports(data: bytes) -> list[Report]:
    """Return the reports of the most telling kind that an output has.

    Tests log errors that they expect. So in a test run, an exception counts only within a failed test's report.
    """
    if tests := _failed_tests(data):
        raised = [report for report in _complaints(_EXCEPTION, data) if not _ASSERTION.search(report.line)]
        lines = _text_lines(data) if raised else []
        spans = [_lines_about(test, tests, lines) for test in tests]
        causes = [report for report in raised if any(report.number in span for span in spans)]
        return sorted(tests + causes)
    if diagnostics := _diagnostics(data):
        return diagnostics
    if _has(formats.TESTS_FAILED, data):  # the tests' names were cut off, or none could be loaded
        return _complaints(_EXCEPTION + "|^(?:error|Error): Cannot find ", data)
    return _complaints(f"{COMPLAINT}|{_EXCEPTION}|undefined reference to", data)


def errors_in(output: str, *, known_failed: bool = False, limit: int | None = MAX_ERRORS) -> dict[str, str]:
    """Return the lines of an output's first errors, by their keys.

    `known_failed` says that the command is known to have failed. The last line of a short output is then taken for the
    error, if no line looks like one.
    """
    data = _plain_bytes(output)
    errors: dict[str, str] = {}
    for report in _reports(data):
        errors.setdefault(report.key, report.line)
    if known_failed and not errors:
        return _last_line_as_error(data)
    return dict(islice(errors.items(), limit))


def _last_line_as_error(data: bytes) -> dict[str, str]:
    lines = data.strip().splitlines()
    if not 0 < len(lines) <= SHORT_OUTPUT:
        return {}
    line = lines[-1][:MAX_LINE].decode(errors="ignore").strip()
    key = error_key(line)
    return {key: line} if _is_informative(line, key) else {}


class Excerpt(NamedTuple):
    """What an output says about one error."""

    kind: ErrorKind
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def excerpts_in(output: str) -> dict[str, Excerpt]:
    """Return the lines that belong to each error of an output, by the error's key."""
    data = _plain_bytes(output)
    reports, lines = _reports(data), _text_lines(data)
    excerpts: dict[str, Excerpt] = {}
    for report in reports:
        if report.key in excerpts and report.kind is not ErrorKind.TEST:  # only a test is reported in several places
            continue
        excerpt = excerpts.setdefault(report.key, Excerpt(report.kind, []))
        if report.kind is ErrorKind.DIAGNOSTIC and report.line.partition(":")[0].isdigit():  # its file is a heading
            headings = (line for line in reversed(lines[: report.number]) if line[:1].strip())
            excerpt.lines.extend(islice(headings, 1))
        excerpt.lines.extend(lines[number] for number in _lines_about(report, reports, lines))
    return excerpts
