"""The digest of a command's output."""

import re
from collections import Counter

from index.answers.shell import MAX_SCRIPT, family_of, parse
from index.wording import counted, cut, listing
from peer.router import failures, searches
from peer.router.output import Output, Room, ends, filled, quoted

ERROR_WIDTH = 400
_COMMIT = re.compile(r"^(?:[*|/\\ ]+ )?commit ([0-9a-f]{7})", re.M)
_SHORT_COMMIT = re.compile(r"^(?:[*|/\\ ]+ )?([0-9a-f]{7})[0-9a-f]{0,57} (.*)", re.M)
_SUBJECT = re.compile(r"^(?:[|/\\ ]* )?    (\S.*)", re.M)
_LISTERS = frozenset("ls find fd tree".split())
_LISTING = re.compile(r"git (?:ls-files|ls-tree)\b")
_GIT_OPTIONS = re.compile(r"\bgit(?: +(?:-[cC] +\S+|--no-pager|-P))+")
_GIT_LOG = re.compile(r"\bgit\b[^|;&]* (?:log|reflog)\b")


def kind_of(output: Output) -> str:
    script, start = parse(_GIT_OPTIONS.sub("git", output.label[:MAX_SCRIPT])), output.text[:20_000]
    programs = {program.rpartition("/")[2] for program in script.programs} - {"cd", "head", "tail", "sort"}
    if (
        _GIT_LOG.search(output.label[:1000])
        and not script.invocations
        and (_COMMIT.match(start) or _SHORT_COMMIT.match(start))
    ):
        return "log"
    if not script.invocations and re.search(r"^diff --git ", start, re.M):
        return "diff"
    if programs and programs <= {"grep", "rg", "git"} and searches.is_search(output):
        return "search"
    if (programs and programs <= _LISTERS) or _LISTING.match(family_of(output.label)):
        return "listing"
    if not script.invocations:
        return "text"
    return "tests" if failures.test_totals(output.text, output.lines) else "other"


def digest(output: Output, kind: str, room: Room) -> list[str]:
    lines = output.lines
    stderr_at = len(lines) if output.stderr_at is None else output.stderr_at
    took = "" if output.seconds is None else f"{output.seconds:.1f} s"
    ending = output.stopped or ("" if output.status is None else f"exit {output.status}")
    facts = _FACTS[kind](output, room) if kind in _FACTS else []
    # What only prints files or history quotes errors without having any.
    telling = output.status or kind in ("tests", "other")
    errors = failures.errors(output.text, lines, stderr_at, room.items, failed=bool(output.status)) if telling else []
    head = 0 if facts and kind != "listing" else room.ends * (2 if kind == "text" else 1)
    tail = room.ends * (2 if output.status else 1) if head or telling else 0
    stdout = [at for at in ends(lines, head, tail, range(stderr_at)) if at not in errors]
    stderr = [at for at in ends(lines, room.ends, room.ends, range(stderr_at, len(lines))) if at not in errors]
    sections = {
        "Errors:": quoted(lines, filled(lines, errors, len(errors)), ERROR_WIDTH),
        "Output:": quoted(lines, stdout, room.width),
        f"Stderr, from line {stderr_at + 1}:": quoted(lines, stderr, room.width),
    }
    body = [line for title, section in sections.items() if section for line in (title, *section)]
    return [", ".join(filter(None, (ending, took, output.extent))), *facts, *body]


def _log(output: Output, room: Room) -> list[str]:
    text = output.text
    if not _COMMIT.match(text):
        commits = _SHORT_COMMIT.findall(text)
        shown = [f"{id} {cut(subject, room.width)}" for id, subject in commits[: 2 * room.items]]
        return [f"{counted(len(commits), 'commit')}, from the top:", *shown]
    starts = list(_COMMIT.finditer(text))
    shown = []
    for start, end in zip(
        starts[: room.ends], [*(one.start() for one in starts[1 : room.ends + 1]), len(text)], strict=False
    ):
        subject = _SUBJECT.search(text, start.end(), end)
        shown.append(f"{start[1]} {cut(subject[1], 60) if subject else ''}")
    return [f"{counted(len(starts), 'commit')}, from the top:", *shown]


def _diff(output: Output, room: Room) -> list[str]:
    files: list[tuple[str, int, Counter[str]]] = []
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
        f"{at}: {cut(path, room.width)} +{signs['+']} -{signs['-']}" for path, at, signs in files[: 4 * room.items]
    ]
    rest = [f"and {len(files) - len(shown):,} more"] * (len(files) > len(shown))
    return [f"{counted(len(files), 'file')} changed, +{added:,} -{removed:,}", *shown, *rest]


def _listing(output: Output, room: Room) -> list[str]:
    entries = [
        line for line in output.lines[: output.stderr_at] if line and not re.fullmatch(r"total \d+\w?|.*:", line)
    ]
    suffixes = Counter(found[0] for entry in entries if (found := re.search(r"(?<=\w)\.\w{1,8}$", entry[-10:])))
    kinds = listing([f"{count:,} {suffix}" for suffix, count in suffixes.most_common()], room.items)
    return [f"{len(entries):,} entries{': ' * bool(kinds)}{kinds}"]


def _tests(output: Output, _: Room) -> list[str]:
    return [f"Tests: {failures.test_totals(output.text, output.lines)}"]


_FACTS = {"log": _log, "diff": _diff, "listing": _listing, "tests": _tests, "search": searches.facts}
