"""The digest of a command's output."""

import re
from collections import Counter

from index.core.formatting import counted, cut, listing
from index.extract.shell import MAX_SCRIPT, family_of, parse
from peer.features.digests import failures, issues, searches
from peer.features.digests.output import Limits, Output, head_and_tail, non_blank, quoted

ERROR_WIDTH = 400
_COMMIT = re.compile(r"^(?:[*|/\\ ]+ )?commit ([0-9a-f]{7})", re.M)
_SHORT_COMMIT = re.compile(r"^(?:[*|/\\ ]+ )?([0-9a-f]{7})[0-9a-f]{0,57} (.*)", re.M)
_SUBJECT = re.compile(r"^(?:[|/\\ ]* )?    (\S.*)", re.M)
_LISTERS = frozenset("ls find fd tree".split())
_LISTING = re.compile(r"git (?:ls-files|ls-tree)\b")
_GREP = re.compile(r"\b(?:grep|rg)\b")
_GIT_OPTIONS = re.compile(r"\bgit(?: +(?:-[cC] +\S+|--no-pager|-P))+")
_GIT_LOG = re.compile(r"\bgit\b[^|;&]* (?:log|reflog)\b")


def kind_of(output: Output) -> str:
    """Return the kind of a command's output: log (git's), diff, search, listing, text, tests or other."""
    script = parse(_GIT_OPTIONS.sub("git", output.label[:MAX_SCRIPT]))
    start = output.text[:20_000]
    programs = {program.rpartition("/")[2] for program in script.programs} - {"cd", "head", "tail", "sort"}
    if (
        _GIT_LOG.search(output.label[:1000])
        and not script.invocations
        and (_COMMIT.match(start) or _SHORT_COMMIT.match(start))
    ):
        return "log"
    if not script.invocations and re.search(r"^diff --git ", start, re.M):
        return "diff"
    only_searches = programs <= {"grep", "rg", "git"} and _GREP.search(output.label[:MAX_SCRIPT])  # git also runs hooks
    if programs and only_searches and searches.is_search(output):
        return "search"
    if (programs and programs <= _LISTERS) or _LISTING.match(family_of(output.label)):
        return "listing"
    if not script.invocations:
        return "text"
    return "tests" if failures.test_totals(output.text, output.lines) else "other"


def digest(output: Output, kind: str, limits: Limits) -> list[str]:
    stderr_at = output.stderr_start
    failed = bool(output.status)
    duration = "" if output.seconds is None else f"{output.seconds:.1f} s"
    ending = output.stopped
    if not ending and output.status is not None:
        ending = f"exit {output.status}"
    facts = _FACTS[kind](output, limits) if kind in _FACTS else []
    # A command that only prints files or history may quote errors without having any.
    may_have_errors = failed or kind in ("tests", "other")
    reported = issues.issues_in(output, among_tests=kind == "tests") if may_have_errors and kind != "search" else []
    lines = issues.blanked(output.lines, reported)
    text = "\n".join(lines) if reported else output.text
    errors = failures.errors(text, lines, stderr_at, limits.items, failed=failed) if may_have_errors else []
    if reported and kind != "tests":
        ends = _after_issues(lines, reported, stderr_at, limits)
    else:
        head = tail = 0
        if not facts or kind == "listing":
            head = 2 * limits.ends if kind == "text" else limits.ends
        if head or may_have_errors:
            tail = 2 * limits.ends if failed else limits.ends
        ends = head_and_tail(lines, head, tail, range(stderr_at))
        ends += head_and_tail(lines, limits.ends, limits.ends, range(stderr_at, len(lines)))
    stdout = [index for index in ends if index < stderr_at and index not in errors]
    stderr = [index for index in ends if index >= stderr_at and index not in errors]
    sections = {
        "Errors:": quoted(lines, non_blank(lines, errors, len(errors)), ERROR_WIDTH),
        "Output:": quoted(lines, stdout, limits.width),
        f"Stderr, from line {stderr_at + 1}:": quoted(lines, stderr, limits.width),
    }
    shown = [", ".join(filter(None, (ending, duration, output.extent))), *facts]
    shown += issues.listed(output.lines, reported, limits.issues, ERROR_WIDTH)
    for title, section in sections.items():
        if section:
            shown += [title, *section]
    return shown


def _after_issues(lines: list[str], reported: list[issues.Issue], stderr_at: int, limits: Limits) -> list[int]:
    """Return the last lines after a list of issues, which sum it up. Those before it only say what was started."""
    start = reported[-1].extent.stop
    is_on_stderr = start > stderr_at
    ends = head_and_tail(lines, 0, limits.ends, range(start, len(lines) if is_on_stderr else stderr_at))
    if all(issue.is_warning for issue in reported):  # the outcome may then stand in the other stream
        ends += head_and_tail(lines, 0, limits.ends, range(stderr_at) if is_on_stderr else range(stderr_at, len(lines)))
    return ends


def _log(output: Output, limits: Limits) -> list[str]:
    text = output.text
    if not _COMMIT.match(text):
        commits = _SHORT_COMMIT.findall(text)
        shown = [f"{id} {cut(subject, limits.width)}" for id, subject in commits[: 2 * limits.items]]
        return [f"{counted(len(commits), 'commit')}, from the top:", *shown]
    starts = list(_COMMIT.finditer(text))
    shown = []
    for number, start in enumerate(starts[: limits.ends], 1):
        end = starts[number].start() if number < len(starts) else len(text)
        subject = _SUBJECT.search(text, start.end(), end)
        shown.append(f"{start[1]} {cut(subject[1], 60) if subject else ''}")
    return [f"{counted(len(starts), 'commit')}, from the top:", *shown]


def _diff(output: Output, limits: Limits) -> list[str]:
    files: list[tuple[str, int, Counter[str]]] = []  # the path, its first line, and its lines by sign
    in_hunk = False
    for number, line in enumerate(output.lines, 1):
        if line.startswith("diff --git "):
            files.append((line.rpartition(" b/")[2], number, Counter()))
            in_hunk = False
        elif in_hunk and files:
            files[-1][2][line[:1]] += 1
        else:
            in_hunk = line.startswith("@@")
    added, removed = (sum(signs[sign] for _, _, signs in files) for sign in "+-")
    shown = [
        f"{number}: {cut(path, limits.width)} +{signs['+']} -{signs['-']}"
        for path, number, signs in files[: 4 * limits.items]
    ]
    if len(files) > len(shown):
        shown.append(f"and {len(files) - len(shown):,} more")
    return [f"{counted(len(files), 'file')} changed, +{added:,} -{removed:,}", *shown]


def _listing(output: Output, limits: Limits) -> list[str]:
    entries = [
        line for line in output.lines[: output.stderr_at] if line and not re.fullmatch(r"total \d+\w?|.*:", line)
    ]
    suffixes = Counter(match[0] for entry in entries if (match := re.search(r"(?<=\w)\.\w{1,8}$", entry[-10:])))
    kinds = listing([f"{count:,} {suffix}" for suffix, count in suffixes.most_common()], limits.items)
    return [f"{len(entries):,} entries: {kinds}" if kinds else f"{len(entries):,} entries"]


def _tests(output: Output, _: Limits) -> list[str]:
    return [f"Tests: {failures.test_totals(output.text, output.lines)}"]


_FACTS = {"log": _log, "diff": _diff, "listing": _listing, "tests": _tests, "search": searches.facts}
