"""What cleared an error: what was done between a failure and the run of the same command that no longer had it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import StrEnum
from itertools import chain, islice
from pathlib import PurePosixPath

from crdt.sessions import EDIT, PROMPT, REPLY, Event
from index.answers import prose
from index.answers.errors import error_key, errors_in
from index.answers.names import WORD, Kind
from index.answers.records import Records, Trace, thread_of
from index.answers.runs import Outcome, Run
from index.answers.walking import steps_of
from index.sources import Source
from index.words import STOP_WORDS

WINDOW = 160  # events after a failure in which its fix must lie
MAX_PROMPTS = 2  # after more, the work has moved on
MAX_TRIED, MAX_TRACES, MAX_WORDS = 12, 2000, 24
ALIKE = 0.7
# Keeping a record of the work is no part of a fix.
BOOKKEEPING = "git add", "git commit", "git push", "gh pr", "gh api", "gh run"


class Way(StrEnum):
    CHANGED = "changed"  # the command passed after edits or other commands
    REPLACED = "replaced"  # a command much like it worked instead
    RETRIED = "retried"  # it passed with nothing done in between


@dataclass
class Remedy:
    way: Way
    passed: Run
    steps: list[Event | Run] = field(default_factory=list)
    explanation: str = ""
    direct: bool = True  # the very next run passed, with no other error to fix first


@dataclass
class Failure:
    source: Source
    run: Run
    key: str
    remedy: Remedy | None

    @property
    def line(self) -> str:
        return self.run.errors[self.key]


def _repeats(failed: Run, later: Run) -> bool:
    if failed.script.invocations:
        return failed.keys <= later.keys
    return failed.event.text == later.event.text


def _replaces(failed: Run, later: Run) -> bool:
    """A run of fewer or other targets avoids an error rather than clearing it, so only one word or flag may differ."""
    if len(failed.script.invocations) != len(later.script.invocations):
        return False
    old, new = failed.text[:300].split(), later.text[:300].split()
    gone = [word for word in old if word not in new]
    complaint = " ".join(failed.errors.values())
    blamed = all(word.strip("'\"-").partition("=")[0] in complaint for word in gone)
    return blamed and len(gone) <= 2 and SequenceMatcher(None, " ".join(old), " ".join(new)).ratio() >= ALIKE


def _changed_words(edit: Event) -> set[str]:
    return set(WORD.findall(" ".join(chain(*changed_lines(edit, 20))).lower()))


def changes(failed: Run, key: str, between: Sequence[Event | Run]) -> list[Event | Run]:
    """Return the steps that changed something; of edits to a file that the error names, only the likeliest."""
    edits = [step for step in between if isinstance(step, Event) and step.kind == EDIT]
    if named := [edit for edit in edits if f"{PurePosixPath(edit.path or '').name}:" in failed.errors[key]]:
        words = {word for word in WORD.findall(key) if len(word) > 3 and word not in STOP_WORDS}
        shared = [len(words & _changed_words(edit)) for edit in named]
        return [edit for edit, count in zip(named, shared, strict=True) if count == max(shared)]
    families = {invocation.family for invocation in failed.script.invocations}

    def matters(step: Event | Run) -> bool:
        if isinstance(step, Event):
            return step.kind == EDIT
        others = [one for one in step.script.invocations if one.family not in families]
        return step.outcome is Outcome.WORKED and any(not one.family.startswith(BOOKKEEPING) for one in others)

    return list(filter(matters, between))


def _explanation(between: Sequence[Event | Run]) -> str:
    replies = [step.text for step in between if isinstance(step, Event) and step.kind == REPLY]
    return next(prose.telling(replies, prose.EXPLAINING), "") or next(filter(None, map(prose.gist, replies[:1])), "")


def remedy_of(failed: Run, key: str, later: Sequence[Event | Run]) -> Remedy | None:
    """Return what cleared one error of a run, given the steps after it. Nothing, if it came back first."""
    prompts, runs, gone_at = 0, 0, None
    for number, step in enumerate(later):
        if isinstance(step, Event):
            if (prompts := prompts + (step.kind == PROMPT)) > MAX_PROMPTS:
                break
            continue
        runs += 1
        if key in step.errors:
            break
        if _repeats(failed, step) and step.outcome is not Outcome.UNKNOWN:
            gone_at = number if gone_at is None else gone_at
            if step.outcome is Outcome.WORKED:
                # What the passing script does first is part of the fix, as in `npm ci && npm test`.
                steps = changes(failed, key, later[:gone_at]) or changes(failed, key, later[: number + 1])
                way = Way.CHANGED if steps else Way.RETRIED if failed.text == step.text else Way.REPLACED
                if failed.script.folder != step.script.folder and not steps:
                    way = Way.REPLACED
                return Remedy(way, step, steps, _explanation(later[:gone_at]), gone_at == number)
        elif runs <= 2 and step.outcome is Outcome.WORKED and _replaces(failed, step):
            before = later[:number]
            if not changes(failed, key, before):
                return Remedy(Way.REPLACED, step, explanation=_explanation(before))
    return None


def failure_at(records: Records, trace: Trace) -> Failure | None:
    steps = steps_of(islice(records.walk.onward(trace.at), WINDOW))
    if steps and isinstance(run := steps[0], Run):
        for key in run.errors:
            if Kind.ERROR.number(key) == trace.name:
                return Failure(records.source(trace.source), run, key, remedy_of(run, key, steps[1:]))
    return None


def failures_of(records: Records, traces: Sequence[Trace], tries: int = MAX_TRIED) -> Iterator[Failure]:
    """Yield the last occurrence in each session, since that is the one that a fix follows."""
    last: dict[tuple[int, int], Trace] = {}
    for trace in traces:
        last.setdefault((trace.source, trace.name), trace)
    return filter(None, (failure_at(records, trace) for trace in islice(last.values(), tries)))


def occurrences(records: Records, error: str, *, loosely: bool = True) -> tuple[list[Trace], bool]:
    """Return where an error was met, and whether by its whole line rather than by its words."""
    keys = list(errors_in(error, surely=True)) or [error_key(line) for line in error.splitlines()[:MAX_WORDS]]
    names = [Kind.ERROR.number(key) for key in keys]
    if traces := records.traces(names, limit=MAX_TRACES):
        return sorted(records.originals(traces), key=lambda trace: names.index(trace.name)), True
    for key in filter(None, keys if loosely else ()):
        words = [word for word in WORD.findall(key) if word != "N"][:MAX_WORDS]
        for parts in [key], words:
            if parts and (traces := records.traces(records.names(Kind.ERROR, parts), limit=MAX_TRACES)):
                return records.originals(traces), False
    return [], False


def session_count(records: Records, traces: Sequence[Trace]) -> int:
    return len({thread_of(records.source(number)) for number in {trace.source for trace in traces}})


def best_failures(records: Records, traces: Sequence[Trace], limit: int, tries: int = MAX_TRIED) -> list[Failure]:
    """Return the latest occurrences that were cleared, each fix once; or else the latest that was not."""
    cleared: dict[object, Failure] = {}
    others = []
    for failure in failures_of(records, traces, max(tries, 2 * limit)):
        if failure.remedy and failure.remedy.way is not Way.RETRIED:
            cleared.setdefault((failure.remedy.passed.text, *(step.text for step in failure.remedy.steps)), failure)
        else:
            others.append(failure)
        if len(cleared) == limit:
            break
    return list(cleared.values()) or sorted(others, key=lambda failure: not failure.remedy)[:1]


def changed_lines(edit: Event, limit: int = 3) -> tuple[list[str], list[str]]:
    """Return the first lines that an edit removed and added, without those that it kept."""
    old, new = ([line.strip() for line in text.splitlines()] for text in (edit.old or "", edit.text))

    def only(lines: list[str], others: set[str]) -> list[str]:
        return [
            prose.shortened(line, 140) for line in islice((one for one in lines if one and one not in others), limit)
        ]

    return only(old, set(new)), only(new, set(old))


def summary(remedy: Remedy) -> str:
    """Say in one line what was done."""
    if remedy.way is Way.RETRIED:
        return "running it again unchanged"
    if remedy.way is Way.REPLACED:
        folder = remedy.passed.script.folder
        return f"running `{prose.shortened(remedy.passed.text, 160)}`{f' in {folder}' * bool(folder)} instead"
    return told(remedy.steps)


def told(steps: Sequence[Event | Run]) -> str:
    done = dict.fromkeys(
        f"running `{prose.shortened(step.text, 120)}`" if isinstance(step, Run) else f"editing {step.path}"
        for step in steps
    )
    return ", ".join(islice(done, 3)) + f" and {len(done) - 3} more" * (len(done) > 3)
