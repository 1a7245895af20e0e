"""Finding the lines of an output that say what went wrong, and telling when two of them are the same error."""

import re
from functools import cache
from itertools import islice
from typing import Any

MAX_ERRORS, MAX_CANDIDATES, MAX_LINE, MAX_KEY = 4, 24, 400, 120
SHORT_OUTPUT = 3  # lines

# RE2, which passes over a long output at once. A verdict is believed even when the exit status was 0.
VERDICT = (
    r"^(?:\[\S+\] )?(?:--- FAIL|FAIL(?:ED)?\b|ERROR\b|error(?:\[\w+\])?:|fatal:|panic:|npm (?:ERR!|error)|CONFLICT \("
    r"|Traceback \(most|[\w.]*(?:Error|Exception): |\S+\.\w+:\d+:\d+: )|: error\b|\b[1-9]\d* failed|command not found"
)
COMPLAINT = (
    rf"{VERDICT}|^(?:\[\S+\] )?\S+\.\w+:\d+: |^E  +\S|\w(?:Error|Exception)\b[:)]|(?i:\b(?:error|fatal)\b ?[:\[]"
    r"|\b(?:cannot|can't|could not|couldn't|unable to|failed to|no such|not found|no matches found|permission denied"
    r"|connection refused|timed out|already in use|segmentation fault|unknown (?:flag|option|command)"
    r"|unrecognized|invalid option|is not recognized)\b)|\[rejected\]|\bE[A-Z]{4,}:"
)
_ESCAPES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(r"^(?:\[[\w:. -]+\] +|E {2,}|\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z? +)+")
_LOCATION = re.compile(r"^(?:\S+\.\w+(?::\d+)+:?|\S+\.\w+\(\d+,\d+\):|\(eval\):\d+:|\S*sh:(?: line)? ?\d*:?) +")
_FOLDERS = re.compile(r"(?<![\w.])(?:~|\.{0,2})/(?:[^\s/'\"]+/)+")
_VARYING = re.compile(
    r"\b(?:0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f-]{7,}|\d+\.\d+m?s|\d+m?s)\b|(?<=line )\d+|(?<=\w:)\d{1,3}\b"
)
_WORD = re.compile(r"\w+")
_PASSING = re.compile(r"(?i:warn(?:ing)?|hint|note|info|debug|ok|pass(?:ed)?)\b|[-=]{3} (?:PASS|RUN)|[✓+]|//")
_MISSING = re.compile(
    r"command not found: ([\w.+-]+)|([\w.+-]+): command not found(?!:)|sh: \d+: ([\w.+-]+): not found"
    r"|Unknown command: ([\w.+-]+)"
)
# A line of these words alone says that something failed, and not what.
_EMPTY_WORDS = frozenset(
    """error errors err fail failed failure failures fatal task command process exit exited status code with make npm
    build test tests passed skipped total in of the to a too many traceback most recent call last found warning
    warnings n elifecycle""".split()
)
_SUMMARY = re.compile(
    r"FAIL\t|\S+ : # |g?make(?:\[\d+\])?: \*\*\* \[|error: could not compile|.*complete log of this run"
)


@cache
def multiline(pattern: str) -> Any:
    import re2

    return re2.compile(f"(?m){pattern}".encode())


def _plain(output: str) -> bytes:
    return (_ESCAPES.sub("", output) if "\x1b" in output else output).replace("\r", "\n").encode(errors="replace")


def has_verdict(output: str) -> bool:
    return multiline(VERDICT).search(_plain(output)) is not None


def without_location(line: str) -> str:
    return _LOCATION.sub("", _PREFIX.sub("", line.strip()[:MAX_LINE]))


def error_key(line: str) -> str:
    """Return a line without what differs between two occurrences: place, folders, hashes and timings."""
    if "found" in line and (program := missing_program(line)):
        return f"command not found: {program}"
    line = without_location(line).lower()
    return " ".join(_VARYING.sub("N", _FOLDERS.sub("", line)).split())[:MAX_KEY]


def missing_program(line: str) -> str:
    found = _MISSING.search(line[:MAX_LINE])
    return found[found.lastindex or 0] if found else ""


def _tells(line: str, key: str) -> bool:
    words = [word for word in _WORD.findall(key.lower()) if not word.isdigit()]
    return len(words) > 1 and not (_EMPTY_WORDS.issuperset(words) or _SUMMARY.match(line) or _PASSING.match(line))


def errors_in(output: str, *, surely: bool = False) -> dict[str, str]:
    """Return an output's first errors by key. If it `surely` holds one and is short, its last line will do."""
    data, found = _plain(output), dict[str, str]()
    for match in islice(multiline(COMPLAINT).finditer(data), MAX_CANDIDATES):
        start, end = data.rfind(b"\n", 0, match.start()) + 1, data.find(b"\n", match.end())
        line = data[start : end if end >= 0 else None][:MAX_LINE].decode(errors="ignore")
        line = _PREFIX.sub("", line.strip())
        if _tells(line, key := error_key(line)):
            found.setdefault(key, line)
        if len(found) == MAX_ERRORS:
            break
    if not found and surely and 0 < len(lines := data.strip().splitlines()) <= SHORT_OUTPUT:
        line = lines[-1][:MAX_LINE].decode(errors="ignore").strip()
        return {key: line} if _tells(line, key := error_key(line)) else {}
    return found
