"""Finds where an error was met before, ranks what cleared it, and puts that into words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from crdt.sessions import OUTPUT, Event
from index.answers.causes import Link
from index.answers.records import Records, WorkRecord
from index.answers.remedies import Failure, Remedy, Way
from index.core.formatting import listing, shortened
from index.extract.edits import changed_lines
from index.extract.errors import (
    MAX_ERRORS,
    MAX_LINE,
    WORD,
    ErrorKind,
    error_key,
    errors_in,
    excerpts_in,
    reports_failed_tests,
)
from index.extract.event_reader import steps_of
from index.extract.names import Kind
from index.extract.runs import Outcome, Run

WINDOW = 160  # events after a failure in which its fix must lie
FEW_STEPS = 3  # with more, nobody can tell which of them was the fix
MAX_TRIED = 12
MAX_RECORDS = 200
MAX_WORDS = 24
MAX_OUTPUTS_SEARCHED = 20


class Occurrences(NamedTuple):
    """Where an error was met."""

    records: list[WorkRecord]  # the latest
    names: list[int]
    exact: bool  # found by the error's whole line, rather than by its words


def failure_at(records: Records, record: WorkRecord) -> Failure | None:
    """Read the failure that an error's record points to. Return None if it is erased."""
    steps = steps_of(islice(records.reader.onward(record.at), WINDOW))
    if steps and isinstance(run := steps[0], Run):
        for key in run.errors:
            if Kind.ERROR.number(key) == record.name:
                return Failure(records.source(record.source), run, key, steps[1:])
    return None


def failures_of(records: Records, errors: Sequence[WorkRecord], tries: int = MAX_TRIED) -> Iterator[Failure]:
    """Yield the last occurrence in each session, since that is the one that a fix follows."""
    last: dict[tuple[int, int], WorkRecord] = {}
    for error in errors:
        last.setdefault((error.source, error.name), error)
    return filter(None, (failure_at(records, error) for error in islice(last.values(), tries)))


def occurrences(records: Records, error: str, *, loosely: bool = True) -> Occurrences:
    """Find where an error was met: by its whole line, or with `loosely` by a part of it and then by its words."""
    keys = list(errors_in(error, known_failed=True)) or [error_key(line) for line in error.splitlines()[:MAX_WORDS]]
    names = [Kind.ERROR.number(key) for key in keys]
    if met := records.named(names, limit=MAX_RECORDS):
        met = sorted(records.originals(met), key=lambda record: names.index(record.name))
        return Occurrences(met, names, exact=True)
    for key in filter(None, keys[:MAX_ERRORS] if loosely else ()):
        words = [word for word in WORD.findall(key) if word != "N"][:MAX_WORDS]
        for parts in filter(None, ([key], words)):
            names = list(records.names_with(Kind.ERROR, parts))
            if met := records.named(names, limit=MAX_RECORDS):
                return Occurrences(records.originals(met), names, exact=False)
    return Occurrences([], [], exact=False)


def _error_with(run: Run, words: set[str]) -> tuple[str, str] | None:
    """Return the key and line of the error that a line with these words belongs to.

    Beside failed tests or a compiler's errors, a line that belongs to none of them is only something that was logged.
    """
    output = run.result.text if run.result else ""

    def line_among(lines: Iterable[str]) -> str:
        return next((line for line in lines if words <= set(WORD.findall(line.lower()))), "").strip()[:MAX_LINE]

    excerpts = {key: excerpt for key, excerpt in excerpts_in(output).items() if excerpt.kind is not ErrorKind.OTHER}
    if excerpts:
        key = next((key for key, excerpt in excerpts.items() if line_among(excerpt.lines)), None)
        return (key, errors_in(output, limit=None)[key]) if key else None
    line = "" if reports_failed_tests(output) else line_among(output.splitlines())
    return (error_key(line), line) if line else None


def searched_failures(records: Records, error: str) -> Iterator[Failure]:
    """Yield failures whose output has the words on some line that was not taken for the error."""
    words = set(WORD.findall(error[:MAX_LINE].lower()))
    for source, output_at in records.passages(error[:MAX_LINE], [OUTPUT], MAX_OUTPUTS_SEARCHED):
        at = records.reader.call_of(output_at)
        run = records.reader.run(at) if at else None
        if at and run and run.outcome is Outcome.FAILED and (found := _error_with(run, words)):
            key, line = found
            run.errors[key] = line
            yield Failure(source, run, key, steps_of(islice(records.reader.onward(at), WINDOW))[1:])


def best_failures(failures: Iterable[Failure], limit: int) -> list[Failure]:
    """Return the occurrences that were cleared, each fix once and the surest first; or else one that was not."""
    cleared: dict[object, tuple[tuple[bool, ...], Failure]] = {}
    others = []
    for failure in failures:
        remedy = failure.remedy
        if not remedy or remedy.way is Way.RETRIED:
            others.append(failure)
            continue
        flaws = remedy.suppression, len(remedy.steps) > FEW_STEPS, remedy.link is not Link.STRONG
        cleared.setdefault((remedy.passed.text, *(step.text for step in remedy.steps)), (flaws, failure))
        if sum(not any(flaws) for flaws, _ in cleared.values()) == limit:
            break
    if cleared:
        return [failure for _, failure in sorted(cleared.values(), key=lambda pair: pair[0])][:limit]
    return sorted(others, key=lambda failure: not (failure.remedy or failure.next_steps[1]))[:1]


def describe_fix(failure: Failure) -> str:
    """Say in one line what cleared an error, if anything did."""
    remedy = failure.remedy
    if not remedy:
        return ""
    return _describe(remedy) + (", which only silences the check" if remedy.suppression else "")


def _describe(remedy: Remedy) -> str:
    if remedy.way is Way.RETRIED:
        return "running it again unchanged"
    if remedy.way is Way.REPLACED:
        folder = remedy.passed.script.folder
        where = f" in {folder}" if folder else ""
        return f"running `{shortened(remedy.passed.text, 160)}`{where} instead"
    edit = remedy.steps[0]
    if remedy.link is Link.STRONG and len(remedy.steps) == 1 and isinstance(edit, Event) and edit.old:
        removed, added = changed_lines(edit, 2)
        if len(added) == 1:
            return f"{describe_steps(remedy.steps)} to read `{added[0]}`"
        if len(removed) == 1 and not added:
            return f"{describe_steps(remedy.steps)} to drop `{removed[0]}`"
    return describe_steps(remedy.steps)


def describe_steps(steps: Sequence[Event | Run]) -> str:
    """Say in a phrase which commands were run and which files were edited."""
    commands = dict.fromkeys(f"`{shortened(step.text, 120)}`" for step in steps if isinstance(step, Run))
    paths = dict.fromkeys(step.path or "" for step in steps if isinstance(step, Event))
    done = {"running": list(commands), "editing": list(paths)}
    return " and ".join(f"{verb} {listing(what, 2)}" for verb, what in done.items() if what)
