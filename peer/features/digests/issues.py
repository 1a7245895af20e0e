"""Finding the issues that a linter or compiler reports. They are known by their layout, whichever tool prints them."""

import re
from typing import NamedTuple

from peer.features.digests.failures import MAX_CANDIDATES, matching
from peer.features.digests.output import Output, quoted

MAX_EXCERPT = 40  # lines below an issue
MAX_CONTINUATION = 2  # lines of a message after its first
EXAMINED = 400  # characters of a line

# What a task runner or a build tool puts before a line: `[lint] `, `web:lint: ` or `e: `.
_TASK = r"(?:\[[^\]\s]+\] ?|[\w@/-]+(?::[a-z][\w-]*)+: |[ew]: )?"
_PATH = r"(?:[A-Za-z]:|file:)?[^\s:()\[\]]*\.[A-Za-z]\w*"
_SEVERITY = r"(?i:(?:fatal )?error|warning)\b"
# A place and then the message, as from gcc, Go, tsc, javac, mypy, pyright, Maven and MSBuild.
_ON_ONE_LINE = (
    rf"^{_TASK}{_PATH}(?::\d+:\d+:?|:\[\d+,\d+\]|\(\d+,\d+\):) +\S"
    rf"|^{_TASK} *{_PATH}(?::\d+|:\d+:\d+|\(\d+\)):?(?: -)? {_SEVERITY}"
)
_WITHOUT_COLUMN = rf"^{_TASK}{_PATH}:\d+(?:-\d+)?: \S"  # tests and searches print such lines too
_UNDER_FILE = rf"^{_TASK} +\d+:\d+ +(?:{_SEVERITY}|[✖⚠])"  # ESLint, stylelint, yamllint
_UNDER_MESSAGE = rf"^{_TASK} *(?:--> |[╭,┌][─-]\[? ?){_PATH}:\d+"  # rustc, Ruff, oxlint
_ABOVE_MESSAGE = rf"^{_TASK}(?:In \S+ line \d+:$| *(?:at )?{_PATH}(?::\d+:\d+)? .*━━━)"  # ShellCheck, Biome
_STRICT = "|".join([_ON_ONE_LINE, _UNDER_FILE, _UNDER_MESSAGE, _ABOVE_MESSAGE])

_PREFIX = re.compile(_TASK)
_IS_UNDER_FILE, _IS_UNDER_MESSAGE, _IS_ABOVE_MESSAGE = map(re.compile, [_UNDER_FILE, _UNDER_MESSAGE, _ABOVE_MESSAGE])
_MARKED_MESSAGE = re.compile(r"\s*(?:[×✖!⚠i] |\^[-^]+ SC\d)")
_POINTER = re.compile(r"[\s|│]*[\^~]+[\^~-]*(?:\s|$)")
_GUTTER = re.compile(r"[\s>]*\d*\s*[|│]")
_REMARK = re.compile(r"(?:^|\d:? |- )(?:note|help):|\d: in \S+$")
_WARNING = re.compile(r"(?i:\b(?:\w*warning|info|style)\b)|^w: |^\s*[!⚠i] ")
_ERROR = re.compile(r"\berror\b", re.IGNORECASE)
_SEARCH = re.compile(r"\b(?:grep|rg) +(?:-\S+ +)*-[A-Za-z]*n")


class Issue(NamedTuple):
    quoted: list[int]  # the indexes of the lines with its place and its message
    extent: range  # also those of its excerpt of the source
    is_warning: bool


def _bare(lines: list[str], index: int) -> str:
    """Return the start of a line without a task runner's prefix, or "" past the end."""
    return _PREFIX.sub("", lines[index][:EXAMINED], count=1) if index < len(lines) else ""


def _excerpt_end(lines: list[str], start: int, limit: int) -> int:
    """Return the index after the indented lines, and the source lines with their pointers, from `start` on."""
    end = start
    for index in range(start, min(limit, start + MAX_EXCERPT)):
        line = _bare(lines, index)
        if not line.strip():
            continue
        is_source = _GUTTER.match(line) or _POINTER.match(line) or _POINTER.match(_bare(lines, index + 1))
        if not (line[0].isspace() or is_source or _REMARK.search(line)):
            break
        end = index + 1
    return end


def _file_heading(lines: list[str], index: int) -> int:
    """Return the index of the nearest line above that is not indented."""
    while index and _bare(lines, index)[:1].isspace():
        index -= 1
    return index


def _issue_at(lines: list[str], index: int, limit: int, previous: Issue | None) -> Issue:
    """Return the issue whose place is on a line. The next one's is at `limit`."""
    line = lines[index][:EXAMINED]
    below = range(index + 1, _excerpt_end(lines, index + 1, limit))
    start = index
    if _IS_UNDER_FILE.match(line):
        follows_another = previous and previous.extent.stop == index
        heading = previous.quoted[0] if previous and follows_another else _file_heading(lines, index)
        start = index if follows_another else heading
        own = [heading, index]
    elif _IS_UNDER_MESSAGE.match(line):
        start = max(index - 1, 0)
        own = [start, index]
    elif _IS_ABOVE_MESSAGE.match(line):
        own = [index, *[at for at in below if _MARKED_MESSAGE.match(_bare(lines, at))][:1]]
    else:
        texts = [_bare(lines, at) for at in below]
        is_excerpt = any(_POINTER.match(text) or _GUTTER.match(text) or not text.strip() for text in texts)
        own = [index] if is_excerpt or len(below) > MAX_CONTINUATION else [index, *below]
    texts = [lines[at][:EXAMINED] for at in own]
    is_warning = any(map(_WARNING.search, texts)) and not any(map(_ERROR.search, texts))
    return Issue(own, range(start, below.stop), is_warning)


def issues_in(output: Output, *, among_tests: bool) -> list[Issue]:
    """Return an output's issues in order. Among tests, warnings do not count."""
    lines = output.lines
    is_strict = among_tests or _SEARCH.search(output.label[:1000])
    places = list(matching(_STRICT if is_strict else f"{_STRICT}|{_WITHOUT_COLUMN}", output.text.encode()))
    places = [index for index in places if not _REMARK.search(_bare(lines, index))]
    found: list[Issue] = []
    for index, following in zip(places, [*places[1:], len(lines)], strict=False):
        stream_end = output.stderr_start if index < output.stderr_start else len(lines)
        issue = _issue_at(lines, index, min(following, stream_end), found[-1] if found else None)
        if not _REMARK.match(_bare(lines, issue.quoted[0])):
            found.append(issue)
    return [issue for issue in found if not (among_tests and issue.is_warning)]


def blanked(lines: list[str], issues: list[Issue]) -> list[str]:
    """Return the lines with those of the issues made blank, so that the others keep their numbers."""
    taken = {index for issue in issues for index in issue.extent}
    return ["" if index in taken else line for index, line in enumerate(lines)] if taken else lines


def listed(lines: list[str], issues: list[Issue], room: int, width: int) -> list[str]:
    """Return a heading and the different issues that fit into `room` characters. Errors have the first claim."""
    distinct: dict[tuple[str, ...], Issue] = {}
    for issue in issues:
        distinct.setdefault(tuple(_bare(lines, index) for index in issue.quoted), issue)
    kept: set[int] = set()
    count = 0
    for issue in sorted(distinct.values(), key=lambda issue: issue.is_warning):
        room -= sum(map(len, quoted(lines, set(issue.quoted) - kept, width)))
        if room < 0:
            break
        kept.update(issue.quoted)
        count += 1
    if not count:
        return []
    of_all = "" if count == len(distinct) else f" of {len(distinct):,}"
    or_more = " or more" if len(issues) >= MAX_CANDIDATES else ""
    return [f"Issues, {count:,}{of_all}{or_more}:", *quoted(lines, sorted(kept), width)]
