"""Says what worked and what failed. Insights are made when asked for and never stored, so none can be doubled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from index.answers import fixes
from index.answers.records import Records, WorkRecord
from index.answers.remedies import Failure, Way
from index.core.formatting import shortened
from index.extract import prose
from index.extract.errors import without_location
from index.extract.event_reader import EventRef, steps_of
from index.extract.runs import Run

TRIES_EACH = 2  # errors that are read for each insight wanted
WORKED = "worked"
FAILED = "failed"
FLAKY = "flaky"


@dataclass
class Insight:
    verdict: str
    text: str
    why: str
    failure: Failure
    minor: bool = False  # a slip that one edit mended, or an error that nobody took up


def _tried_in_vain(records: Records, failure: Failure, errors: Sequence[WorkRecord]) -> str:
    """Say what was done after the error's last occurrence but one, which therefore did not clear it."""
    if len(errors) < 2:
        return ""
    steps = steps_of(islice(records.reader.onward(errors[1].at), fixes.WINDOW))
    between = list(takewhile(lambda step: not (isinstance(step, Run) and step.event.id == failure.run.event.id), steps))
    if len(between) == len(steps):  # the last occurrence is too far off
        return ""
    first = steps[0]
    if not isinstance(first, Run) or failure.key not in first.errors:
        return ""
    return fixes.describe_steps(Failure(failure.source, first, failure.key, between[1:]).attempts)


def _insight(records: Records, errors: Sequence[WorkRecord], recurs: bool) -> Insight | None:
    """Return the insight from one error's occurrences in one session, which come the latest first."""
    failure = fixes.failure_at(records, errors[0])
    if not failure:
        return None
    remedy = failure.remedy
    in_vain = _tried_in_vain(records, failure, errors)
    error = shortened(without_location(failure.line), 160)
    met = f"`{shortened(failure.run.text, 100)}` failed with “{error}”"
    if not remedy:
        ending = f", also after {in_vain}" if in_vain else ", and no later run shows that it was cleared"
        return Insight(FAILED, f"{met}{ending}.", "", failure, minor=not in_vain)
    if remedy.way is Way.RETRIED:
        return Insight(FLAKY, f"{met}, then passed unchanged.", "", failure)
    why = remedy.explanation if prose.EXPLAINING.search(remedy.explanation) else ""
    needed_command = remedy.way is Way.REPLACED or any(isinstance(step, Run) for step in remedy.steps)
    done = fixes.describe_fix(failure)
    tried = f" It had not helped to try {in_vain}." if in_vain and not done.startswith(in_vain) else ""
    return Insight(
        WORKED,
        f"{met}. It was cleared by {done}.{tried}",
        why,
        failure,
        minor=not (why or needed_command or recurs or in_vain),
    )


def _insights(records: Records, errors: Sequence[WorkRecord], tries: int) -> Iterator[Insight]:
    """Yield at most one insight for each error and for each failed run, reading no more than `tries` failures."""
    by_name: dict[int, dict[int, list[WorkRecord]]] = {}
    for error in errors:
        by_name.setdefault(error.name, {}).setdefault(error.source, []).append(error)
    tried: set[EventRef] = set()
    for by_source in by_name.values():
        for occurrences in by_source.values():
            if len(tried) == tries:
                return
            if occurrences[0].at in tried:
                continue
            tried.add(occurrences[0].at)
            if insight := _insight(records, occurrences, recurs=len(by_source) > 1):
                yield insight
                break


def insights(records: Records, errors: Sequence[WorkRecord], limit: int) -> list[Insight]:
    """Return one insight for each of the latest of these errors, the minor ones last."""
    major: list[Insight] = []
    minor: list[Insight] = []
    for insight in _insights(records, records.originals(errors), TRIES_EACH * limit):
        if insight.minor:
            minor.append(insight)
        else:
            major.append(insight)
        if len(major) == limit:
            break
    minor.sort(key=lambda insight: insight.verdict != WORKED)
    return [*major, *minor][:limit]
