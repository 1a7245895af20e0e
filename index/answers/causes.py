"""Picks, from what was done after an error, the changes that bear on it."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.sessions import EDIT, Event
from index.core.tokenizer import CAMEL_BOUNDARY, STOP_WORDS, stems
from index.extract import edits, effects
from index.extract.errors import FAILED_TEST_KEY, WORD, ErrorKind, Excerpt, without_location
from index.extract.runs import Outcome, Run

Step = Event | Run

MAX_READ = 4000  # characters of an edit or an excerpt
SHORTEST_QUOTE = 8  # characters of a line of code that is taken as quoted by an error
QUOTED = 10  # the weight of such a line, against 1 for each shared word
_PROSE_FILE = re.compile(r"\.(?:md|mdx|rst|adoc)$|(?:^|/)(?:README|CHANGELOG|LICENSE|NOTES)[^/]*$")
_LAYOUT = re.compile(r"format|fmt\b|goimports|import.*sort|sort.*import|organizeimports|prettier|code style|\[\*\]")
_TRANSIENT = re.compile(
    r"timed? ?out|deadline exceeded|connection reset|econnreset|temporar|try again|rate limit|\b(?:429|50[234])\b", re.I
)
_SUBJECT = re.compile(r"""[`'"‘](\w+)[`'"’]|\b(\w*(?:[a-z][A-Z]|_)\w+)|(?:undefined|method|reference):? (\w+)""")
# Any error and any code may have these words.
_COMMON = STOP_WORDS | frozenset(
    stems(
        """error err fail test expect got want assert return value type string int nil null none true false func
        function def const let var self new file line name use run found call exception src lib"""
    )
)


class Link(IntEnum):
    """What ties some changes to an error, besides their coming after it."""

    NONE = 0
    WEAK = 1  # they are in its file, or nothing else was done
    STRONG = 2  # they share its words or its code, or are of the sort that cures it


class Changes(NamedTuple):
    steps: list[Step]
    link: Link


def is_about_layout(key: str) -> bool:
    """Tell whether an error is of the sort that a formatter mends."""
    return _LAYOUT.search(key) is not None


def _words(text: str) -> set[str]:
    parts = stems(CAMEL_BOUNDARY.sub(" ", text[:MAX_READ]).replace("_", " "))
    return {part for part in parts if len(part) > 2 and not part.isdigit()} - _COMMON


def _subjects(line: str) -> set[str]:
    """Return the identifiers that a compiler's or a linter's message is about."""
    return {name for groups in _SUBJECT.findall(without_location(line)) for name in groups if name}


def _is_named(edit: Event, text: str) -> bool:
    name = re.escape(PurePosixPath(edit.path or "").name)
    return re.search(rf"(?<![\w.-]){name}(?!\w)", text) is not None


def _weight(edit: Event, words: set[str], excerpt: Excerpt) -> int:
    """Say how closely an edit matches an error: by changing a line that it quotes, or by sharing its words."""
    removed, added = edits.differences(edit)
    is_quoted = any(len(line) >= SHORTEST_QUOTE and line in excerpt.text for line in removed)
    return QUOTED * is_quoted + len(words & _words(" ".join(removed + added)))


def resembles(edit: Event, excerpt: Excerpt) -> bool:
    """Tell whether an edit of other code has anything in common with an error's message, or the code that it quotes."""
    return _weight(edit, _words(" ".join(map(without_location, excerpt.lines))), excerpt) > 0


def _likeliest(candidates: Sequence[Event], words: set[str], excerpt: Excerpt) -> tuple[list[Step], int]:
    weights = [_weight(edit, words, excerpt) for edit in candidates]
    best = max(weights, default=0)
    return [edit for edit, weight in zip(candidates, weights, strict=True) if weight == best], best


def _in_named_file(line: str, excerpt: Excerpt, edited: Sequence[Event]) -> Changes | None:
    """Return the likeliest changes to the file in which a compiler or a linter found an error."""
    location = "\n".join(excerpt.lines[:2])
    named = [hunk for edit in edited if _is_named(edit, location) for hunk in edits.hunks(edit)]
    if not named:
        return None
    words = _words(without_location(line))
    # A suppression stands above the line at fault, and names the rule.
    silencing = [hunk for hunk in named if edits.suppresses(hunk) and _weight(hunk, words, excerpt)]
    steps, weight = _likeliest(named, words, excerpt)
    if silencing and weight < QUOTED:
        steps, weight = _likeliest(silencing, words, excerpt)
    return Changes(steps, Link.STRONG if weight else Link.WEAK)


def _commands(failed: Run, kind: ErrorKind, between: Sequence[Step]) -> list[Run]:
    """Return the runs that may have changed something for the failed one."""
    families = {invocation.family for invocation in failed.script.invocations}
    is_about_git = any(family.startswith(("git ", "gh ")) for family in families)
    may_need_build = kind is ErrorKind.OTHER and not any(isinstance(step, Event) and step.old for step in between)

    def acts(run: Run) -> bool:
        for invocation in run.script.invocations:
            keeps_record = invocation.family.startswith(effects.BOOKKEEPING) and not is_about_git
            only_checks = invocation.check and not (invocation.check == "build" and may_need_build)
            if not (invocation.family in families or keeps_record or only_checks or effects.probes(invocation)):
                return True
        return False

    return [step for step in between if isinstance(step, Run) and step.outcome is Outcome.WORKED and acts(step)]


def _formatters(failed: Run, between: Sequence[Step]) -> list[Step]:
    """Return the last run of a formatter or of a linter that mends, unless the failed script ran it too."""
    runs = (step for step in reversed(between) if isinstance(step, Run) and step.outcome is not Outcome.UNKNOWN)
    for run in runs:
        if any(effects.rewrites(each) and each.key not in failed.keys for each in run.script.invocations):
            return [run]
    return []


def changes(failed: Run, key: str, excerpt: Excerpt, between: Sequence[Step]) -> Changes:
    """Return the steps that bear on an error. If nothing links any to it, return all that might have mattered."""
    line = failed.errors[key]
    edited = [step for step in between if isinstance(step, Event) and step.kind == EDIT]
    edited = [edit for edit in edited if not _PROSE_FILE.search(edit.path or "") or _is_named(edit, excerpt.text)]
    commands = _commands(failed, excerpt.kind, between)
    is_diagnostic = excerpt.kind is ErrorKind.DIAGNOSTIC
    if is_diagnostic:
        formatters = _formatters(failed, between)
        if formatters and is_about_layout(key):
            return Changes(formatters, Link.STRONG)
        if in_file := _in_named_file(line, excerpt, edited):
            return in_file
        if formatters and not (edited or commands):
            return Changes(formatters, Link.STRONG)

    is_test = excerpt.kind is ErrorKind.TEST
    words = _words(excerpt.text if is_test else without_location(line))
    least_shared = 2 if is_test else 1  # a test's report has many words
    is_transient = _TRANSIENT.search(line) is not None

    def is_linked(step: Step) -> bool:
        if isinstance(step, Run):
            # A command with a test's name in it is an attempt to understand the test.
            return not is_test and bool(words & _words(step.text))
        if is_diagnostic:  # an edit of another file must touch the very thing that the error names
            return not _subjects(line).isdisjoint(WORD.findall(" ".join(chain(*edits.differences(step)))))
        if _is_named(step, excerpt.text):
            return True
        in_name = words & _words(PurePosixPath(step.path or "").stem)
        return bool(in_name) or _weight(step, words, excerpt) >= least_shared

    candidates = [step for step in between if any(step is other for other in (*edited, *commands))]
    if linked := list(filter(is_linked, candidates)):
        return Changes(linked, Link.STRONG)
    if preparing := [run for run in commands if effects.prepares(run.script.invocations)]:
        return Changes([*preparing], Link.WEAK if edited or is_transient else Link.STRONG)
    if is_diagnostic:  # whatever was edited in other files was for something else
        return Changes([*commands], Link.NONE)
    stands_alone = len(candidates) == 1 and not (is_test or is_transient)
    return Changes(candidates, Link.WEAK if stands_alone else Link.NONE)


def silences(key: str, steps: Sequence[Step]) -> bool:
    """Tell whether some changes turn the check off, or delete the test that failed."""
    test = re.split("[./]", key.removeprefix(FAILED_TEST_KEY))[-1] if key.startswith(FAILED_TEST_KEY) else ""

    def deletes_test(edit: Event) -> bool:
        removed, added = edits.differences(edit)
        return bool(test) and not added and test in " ".join(removed).lower()

    return any(isinstance(step, Event) and (edits.suppresses(step) or deletes_test(step)) for step in steps)
