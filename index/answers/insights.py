"""What worked and what failed, by rule. Insights are derived when asked for, so no machine can double one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from index.answers import fixes, prose
from index.answers.errors import without_location
from index.answers.fixes import Failure, Way
from index.answers.records import Records, Trace
from index.answers.runs import Run
from index.answers.walking import steps_of
from index.wording import shortened

TRIES_EACH = 2
WORKED, FAILED, FLAKY = "worked", "failed", "flaky"


@dataclass
class Insight:
    verdict: str
    text: str
    why: str
    failure: Failure
    slight: bool = False  # a slip that one edit mended, or an error that nobody took up


def _in_vain(records: Records, failure: Failure, traces: Sequence[Trace]) -> str:
    """Say what was done after the error's last occurrence but one, which therefore did not clear it."""
    if len(traces) < 2:
        return ""
    steps = steps_of(islice(records.walk.onward(traces[1].at), fixes.WINDOW))
    between = list(takewhile(lambda step: not (isinstance(step, Run) and step.event.id == failure.run.event.id), steps))
    if len(between) == len(steps) or not isinstance(first := steps[0], Run) or failure.key not in first.errors:
        return ""
    return fixes.told(fixes.changes(first, failure.key, between[1:]))


def _insight(records: Records, traces: Sequence[Trace], recurs: bool) -> Insight | None:
    if not (failure := fixes.failure_at(records, traces[0])):
        return None
    remedy, in_vain = failure.remedy, _in_vain(records, failure, traces)
    error = shortened(without_location(failure.line), 160)
    met = f"`{shortened(failure.run.text, 100)}` failed with “{error}”"
    if not remedy:
        ending = f", also after {in_vain}" if in_vain else ", and no later run shows that it was cleared"
        return Insight(FAILED, f"{met}{ending}.", "", failure, slight=not in_vain)
    if remedy.way is Way.RETRIED:
        return Insight(FLAKY, f"{met}, then passed unchanged.", "", failure)
    why = remedy.explanation if prose.EXPLAINING.search(remedy.explanation) else ""
    commands = remedy.way is Way.REPLACED or any(isinstance(step, Run) for step in remedy.steps)
    done = fixes.summary(failure)
    tried = f" It had not helped to try {in_vain}." if in_vain and not done.startswith(in_vain) else ""
    return Insight(
        WORKED,
        f"{met}. It was cleared by {done}.{tried}",
        why,
        failure,
        slight=not (why or commands or recurs or in_vain),
    )


def _insights(records: Records, traces: Sequence[Trace], tries: int) -> Iterator[Insight]:
    by_name: dict[int, dict[int, list[Trace]]] = {}
    for trace in traces:
        by_name.setdefault(trace.name, {}).setdefault(trace.source, []).append(trace)
    groups = ((own, len(sessions) > 1) for sessions in by_name.values() for own in sessions.values())
    runs, names = set(), set()
    for own, recurs in islice(
        (one for one in groups if one[0][0].at not in runs and one[0][0].name not in names), tries
    ):
        runs.add(own[0].at)
        if insight := _insight(records, own, recurs):
            names.add(own[0].name)
            yield insight


def insights(records: Records, traces: Sequence[Trace], limit: int) -> list[Insight]:
    """Return one insight for each of the latest of these errors, the slight ones last."""
    weighty: list[Insight] = []
    slight: list[Insight] = []
    for insight in _insights(records, records.originals(traces), TRIES_EACH * limit):
        (slight if insight.slight else weighty).append(insight)
        if len(weighty) == limit:
            break
    slight.sort(key=lambda insight: insight.verdict != WORKED)
    return [*weighty, *slight][:limit]
