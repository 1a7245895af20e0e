"""Tells whether a later run repeats the one that failed, corrects it, or only leaves out the part that failed."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from index.extract import effects
from index.extract.errors import FAILED_TEST_KEY, ErrorKind
from index.extract.runs import Run
from index.extract.shell import Invocation
from index.extract.shell_wrappers import unquoted

LEAST_SIMILARITY = 0.7  # of a command to the one that it replaces
MAX_COMPARED = 300  # characters
MAX_DROPPED = 2  # words
EVERYTHING = frozenset([".", "./..."])
# These options change how a check reports, and not what it covers.
_REPORTING = re.compile(
    r"-(?:[qvxs]+|-|count=\d+)|--?(?:verbose|quiet|silent|no-header|(?:no-)?colou?r|(?:tb|reporter|timeout|maxfail)=.*)"
)
_SELECTING = frozenset(["-run", "-k", "-t", "--filter", "--grep", "--tests", "--testNamePattern", "-R"])
_SETTING = re.compile(r"\b[A-Z_]+=\S+")


def _selection(invocation: Invocation) -> tuple[set[str], set[str]]:
    """Return a command's options and settings, and then the files and the names of tests that it is limited to."""
    options = set(_SETTING.findall(invocation.text.partition(invocation.words[0])[0]))
    targets = set()
    for word in map(unquoted, invocation.arguments):
        option, _, value = word.partition("=")
        if option in _SELECTING:
            targets.add(value)
        elif not word.startswith("-"):
            targets.add(word)
        elif not _REPORTING.fullmatch(word):
            options.add(word)
    return options, targets - EVERYTHING - {""}


def _repeats(failed: Invocation, later: Invocation) -> bool:
    if failed.key == later.key:
        return True
    if not failed.check or failed.family != later.family:
        return False
    (options, targets), (later_options, later_targets) = _selection(failed), _selection(later)
    return options == later_options and later_targets in (set(), targets)


def _suspects(failed: Run, kind: ErrorKind) -> Sequence[Invocation]:
    """Return the commands of a script that may have printed an error of some kind."""
    invocations = failed.script.invocations
    checks = [invocation for invocation in invocations if invocation.check and not effects.rewrites(invocation)]
    if kind is ErrorKind.TEST:
        return [invocation for invocation in checks if invocation.check == "test"] or invocations
    if kind is ErrorKind.DIAGNOSTIC:
        return checks or invocations
    if "[rejected]" in " ".join(failed.errors):  # what was committed first need not be committed again
        return [invocation for invocation in invocations if invocation.family.startswith("git push")] or invocations
    return invocations


def _is_elsewhere(failed: Run, later: Run) -> bool:
    """Tell whether two scripts name different folders. One that names none may still be where the last one left."""
    first, second = (PurePosixPath(unquoted(run.script.folder)).name for run in (failed, later))
    return bool(first and second) and first != second


def covers(failed: Run, kind: ErrorKind, later: Sequence[Run]) -> bool:
    """Tell whether some runs do all that may have failed: the same commands, or the same checks of everything."""
    if not failed.script.invocations:
        return any(failed.event.text == run.event.text for run in later)
    if kind is not ErrorKind.OTHER:  # the same command in another package checks other code
        later = [run for run in later if not _is_elsewhere(failed, run)]
    again = [invocation for run in later for invocation in run.script.invocations]
    return all(any(_repeats(wanted, other) for other in again) for wanted in _suspects(failed, kind))


def singles_out(key: str, later: Run) -> bool:
    """Tell whether a run asks by name for the test that failed."""
    if not key.startswith(FAILED_TEST_KEY) or effects.bypasses(later.text):
        return False
    name = re.escape(key.removeprefix(FAILED_TEST_KEY))
    named = re.compile(rf"(?<!not )(?<!\w){name}(?!\w)", re.I)
    tests = (invocation for invocation in later.script.invocations if invocation.check == "test")
    return any(named.search(invocation.text.replace("::", ".")) for invocation in tests)


def mends(failed: Run, later: Run) -> bool:
    """Tell whether a run is the same linter, told to mend what it finds. It passes only if nothing is left."""
    families = tuple(invocation.family for invocation in failed.script.invocations if invocation.check)
    return any(
        effects.rewrites(each) and each.family.startswith(families) and not _selection(each)[1]
        for each in later.script.invocations
    )


def corrects(failed: Run, kind: ErrorKind, later: Run) -> bool:
    """Tell whether a later run is the failed one with its mistake corrected.

    A run of fewer or other targets only avoids the error, so it may drop just a word or two that the output names.
    For an error in the code or a test, only something put in front counts, such as a setting or `uv run`.
    """
    if len(failed.script.invocations) != len(later.script.invocations) or not failed.result:
        return False
    if failed.script.folder != later.script.folder:
        return False
    old, new = (run.text[:MAX_COMPARED].split() for run in (failed, later))
    if len(new) > len(old) and new[-len(old) :] == old:
        return True
    if kind is not ErrorKind.OTHER or old == new:
        return False
    dropped = [word for word in old if word not in new]
    was_refused = len(failed.result.text) <= MAX_COMPARED  # rather than run, which may echo the whole command
    complaint = failed.result.text if was_refused else " ".join(failed.errors.values())
    if len(dropped) > MAX_DROPPED or not all(word.strip("'\"-").partition("=")[0] in complaint for word in dropped):
        return False
    pairs = zip(failed.script.invocations, later.script.invocations, strict=True)
    if not dropped and any(first.check and _selection(first)[1] != _selection(second)[1] for first, second in pairs):
        return False
    return SequenceMatcher(None, " ".join(old), " ".join(new)).ratio() >= LEAST_SIMILARITY
