"""Chooses the earlier fixes that are sure enough to give to an agent unasked, and words them."""

import re
from pathlib import PurePosixPath

from crdt.sessions import Event
from index.answers import causes, fixes
from index.answers.records import Records
from index.answers.remedies import Failure, Remedy, Way
from index.core.formatting import shortened
from index.extract import shell
from index.extract.edits import changed_lines
from index.extract.errors import NOT_FOUND_KEY, ErrorKind, Excerpt, error_key, excerpts_in
from index.extract.names import Kind
from index.extract.runs import Outcome

FAILURES_READ = 8
QUOTED_LINES = 8  # that were removed, and as many that were added
_SYMPTOM = re.compile(r"expect|want|\bgot\b|received|actual|assert|error|exception|panic|should", re.I)
# The message says all that there is to know, or the cure depends on the code around it.
_PARTICULAR = re.compile(
    r"unused|not used|never (?:used|read)|syntax|expected|redeclared|already (?:declared|defined)|no new variables"
    r"|cannot use|assignable|incompatible|mismatch|arguments?\b|does not exist on|has no |possibly|duplicate"
)


def _symptoms(excerpt: Excerpt) -> list[str]:
    """Return the first lines of a failed test's report that say how it failed."""
    lines = (line for line in excerpt.lines if _SYMPTOM.search(line))
    return [error_key(line) for line in lines][:3]


def _sure_remedy(records: Records, failure: Failure) -> Remedy | None:
    remedy = failure.remedy if records.is_current(failure.source) else None
    if not remedy or remedy.way is Way.RETRIED or remedy.suppression or remedy.link is not causes.Link.STRONG:
        return None
    return remedy if len(remedy.steps) <= fixes.FEW_STEPS else None


def _applies(failure: Failure, remedy: Remedy, now: Excerpt | None, script: shell.Script) -> bool:
    """Tell whether an earlier remedy suits the same error as it stands now."""
    if now and now.kind is ErrorKind.TEST:  # a test can fail in many ways
        return bool(_symptoms(now)) and _symptoms(now) == _symptoms(failure.excerpt)
    if remedy.way is Way.REPLACED and script.invocations:
        families = {invocation.family for invocation in failure.run.script.invocations}
        return any(invocation.family in families for invocation in script.invocations)
    if failure.excerpt.kind is ErrorKind.DIAGNOSTIC and isinstance(edit := remedy.steps[0], Event):
        # An edit of other code helps only as an example of how this project meets a rule.
        if _PARTICULAR.search(failure.key) or causes.is_about_layout(failure.key):
            return False
        _, added = changed_lines(edit)
        return bool(edit.old and added and now and causes.resembles(edit, now))
    return True


def cure_for(records: Records, output: str, script: str) -> Failure | None:
    """Return an earlier failure with one of an output's errors, whose fix is sure and suits it."""
    errors = fixes.occurrences(records, output, loosely=False).records
    excerpts = excerpts_in(output) if errors else {}
    for failure in fixes.failures_of(records, errors, FAILURES_READ):
        remedy = _sure_remedy(records, failure)
        if remedy and _applies(failure, remedy, excerpts.get(failure.key), shell.parse(script)):
            return failure
    return None


def correction_of(records: Records, command: str) -> Failure | None:
    """Return a failure of a command that has never worked, after which a corrected one did."""
    name = Kind.INVOCATION.number(command)
    if "…" in command or records.named([name], Outcome.WORKED, limit=1):
        return None
    for failed in records.named([name], Outcome.FAILED, FAILURES_READ):
        errors = [error for error in records.in_sources([failed.source], Kind.ERROR) if error.at == failed.at]
        failure = next(fixes.failures_of(records, errors), None)
        if not failure or failure.key.startswith(NOT_FOUND_KEY):
            continue
        if (remedy := _sure_remedy(records, failure)) and remedy.way is Way.REPLACED:
            return failure
    return None


def key_of(failure: Failure) -> str:
    """Return the key of the advice about a failure. It is the same before the command runs and after it has failed."""
    return f"error {failure.key}"


def _diff(edit: Event) -> list[str]:
    removed, added = changed_lines(edit, QUOTED_LINES)
    heading = f"In {PurePosixPath(edit.path or '').name}:"
    return [heading, *(f"- {line}" for line in removed), *(f"+ {line}" for line in added)]


def account_of(failure: Failure) -> str:
    """Tell an error, and its fix with the lines that were changed."""
    lines = [f"This error was met before: {shortened(failure.line, 200)}"]
    if remedy := failure.remedy:
        if remedy.way is Way.REPLACED:
            lines.append(f"`{shortened(failure.run.text, 160)}` failed. It worked by {fixes.describe_fix(failure)}.")
        else:
            lines.append(f"It was cleared by {fixes.describe_steps(remedy.steps)}. Then the check passed.")
        lines.append(remedy.explanation)
        edits = [step for step in remedy.steps if isinstance(step, Event)]
        # Several edits for one diagnostic are the same change in several places.
        for edit in edits[:1] if failure.excerpt.kind is ErrorKind.DIAGNOSTIC else edits:
            lines += _diff(edit)
    return "\n".join(filter(None, lines))
