"""What cleared an error: what was done between a failure and the run of the same command that no longer had it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import StrEnum
from functools import cached_property
from itertools import chain, islice, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.sessions import EDIT, OUTPUT, PROMPT, REPLY, Event
from index.answers import prose
from index.answers.errors import MAX_ERRORS, MAX_LINE, error_key, errors_in
from index.answers.names import WORD, Kind
from index.answers.records import Records, Trace
from index.answers.runs import Outcome, Run
from index.answers.walking import steps_of
from index.sources import Source
from index.wording import listing, shortened
from index.words import STOP_WORDS

WINDOW = 160  # events after a failure in which its fix must lie
MAX_PROMPTS = 2  # after more, the work has moved on
MAX_TRIED, MAX_TRACES, MAX_WORDS = 12, 200, 24
AFTERMATH = 8  # steps
FEW_STEPS = 3  # with more, nobody can tell which of them was the fix
SEARCHED = 20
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
    later: Sequence[Event | Run]

    @cached_property
    def remedy(self) -> Remedy | None:
        return remedy_of(self.run, self.key, self.later)

    @property
    def line(self) -> str:
        return self.run.errors[self.key]

    @property
    def aftermath(self) -> tuple[str, list[Event | Run]]:
        """What was said and done next, for an error that no later run shows to be cleared."""
        turn = list(takewhile(lambda step: isinstance(step, Run) or step.kind != PROMPT, self.later[:AFTERMATH]))
        done = [step for step in changes(self.run, self.key, turn) if not (isinstance(step, Run) and step.checks)][:2]
        return _explanation(turn[: turn.index(done[0])] if done else turn), done


class Occurrences(NamedTuple):
    traces: list[Trace]  # the latest
    names: list[int]
    exact: bool  # found by the error's whole line, rather than by its words


def _covered(failed: Run, later: Sequence[Run]) -> bool:
    """Whether these runs do all that the failed one did: the same commands, or the same checks of everything."""
    if not failed.script.invocations:
        return any(failed.event.text == run.event.text for run in later)
    again = [invocation for run in later for invocation in run.script.invocations]
    return all(
        any(one.key == other.key or (one.check and one.family == other.family and other.whole) for other in again)
        for one in failed.script.invocations
    )


def _replaces(failed: Run, later: Run) -> bool:
    """A run of fewer or other targets avoids an error rather than clearing it, so only one word or flag may differ."""
    if len(failed.script.invocations) != len(later.script.invocations):
        return False
    old, new = failed.text[:300].split(), later.text[:300].split()
    gone = [word for word in old if word not in new]
    complaint = " ".join(failed.errors.values())
    blamed = all(word.strip("'\"-").partition("=")[0] in complaint for word in gone)
    return blamed and len(gone) <= 2 and SequenceMatcher(None, " ".join(old), " ".join(new)).ratio() >= ALIKE


def _unaided(failed: Run, passed: Run) -> Way | None:
    """Say why a run passed with nothing done before it. The error may have come from a part that it left out."""
    if failed.script.folder != passed.script.folder or (failed.keys != passed.keys and _replaces(failed, passed)):
        return Way.REPLACED
    return (
        Way.RETRIED
        if failed.keys == passed.keys and set(failed.script.programs) <= set(passed.script.programs)
        else None
    )


def _shared_words(key: str, edit: Event) -> int:
    words = {word for word in WORD.findall(key) if len(word) > 3 and word not in STOP_WORDS}
    return len(words.intersection(WORD.findall(" ".join(chain(*changed_lines(edit, 20))).lower())))


def changes(failed: Run, key: str, between: Sequence[Event | Run]) -> list[Event | Run]:
    """Return the steps that changed something; of edits to a file that the error names, only the likeliest."""
    edits = [step for step in between if isinstance(step, Event) and step.kind == EDIT]
    if named := [edit for edit in edits if f"{PurePosixPath(edit.path or '').name}:" in failed.errors[key]]:
        shared = [_shared_words(key, edit) for edit in named]
        return [edit for edit, count in zip(named, shared, strict=True) if count == max(shared)]
    families = {invocation.family for invocation in failed.script.invocations}

    def matters(step: Event | Run) -> bool:
        if isinstance(step, Event):
            return step.kind == EDIT
        others = (one for one in step.script.invocations if one.family not in families)
        work = (one for one in others if not (one.family.startswith(BOOKKEEPING) or (edits and one.check)))
        return step.outcome is Outcome.WORKED and any(work)

    return list(filter(matters, between))


def _explanation(between: Sequence[Event | Run]) -> str:
    replies = [step.text for step in between if isinstance(step, Event) and step.kind == REPLY]
    return next(prose.telling(replies, prose.EXPLAINING), "") or next(filter(None, map(prose.gist, replies[:1])), "")


def remedy_of(failed: Run, key: str, later: Sequence[Event | Run]) -> Remedy | None:
    """Return what cleared one error of a run, given the steps after it. Nothing, if it came back first."""
    prompts, runs, gone_at, worked = 0, 0, None, list[Run]()
    for number, step in enumerate(later):
        if isinstance(step, Event):
            if (prompts := prompts + (step.kind == PROMPT)) > MAX_PROMPTS:
                break
            continue
        runs += 1
        if step.outcome is Outcome.FAILED:
            if key in step.errors or (step.result and failed.errors[key] in step.result.text):
                break
            gone_at = number if gone_at is None and _covered(failed, [step]) else gone_at
        elif step.outcome is Outcome.UNKNOWN:
            continue
        elif _covered(failed, worked := [*worked, step]):
            gone_at = number if gone_at is None else gone_at
            # What the passing script does first is part of the fix, as in `npm ci && npm test`.
            steps = changes(failed, key, later[:gone_at]) or changes(failed, key, later[: number + 1])
            way = Way.CHANGED if steps else _unaided(failed, step)
            return Remedy(way, step, steps, _explanation(later[:gone_at]), gone_at == number) if way else None
        elif runs <= 2 and _replaces(failed, step):
            before = later[:number]
            if not changes(failed, key, before):
                return Remedy(Way.REPLACED, step, explanation=_explanation(before))
    return None


def failure_at(records: Records, trace: Trace) -> Failure | None:
    steps = steps_of(islice(records.walk.onward(trace.at), WINDOW))
    if steps and isinstance(run := steps[0], Run):
        for key in run.errors:
            if Kind.ERROR.number(key) == trace.name:
                return Failure(records.source(trace.source), run, key, steps[1:])
    return None


def failures_of(records: Records, traces: Sequence[Trace], tries: int = MAX_TRIED) -> Iterator[Failure]:
    """Yield the last occurrence in each session, since that is the one that a fix follows."""
    last: dict[tuple[int, int], Trace] = {}
    for trace in traces:
        last.setdefault((trace.source, trace.name), trace)
    return filter(None, (failure_at(records, trace) for trace in islice(last.values(), tries)))


def occurrences(records: Records, error: str, *, loosely: bool = True) -> Occurrences:
    keys = list(errors_in(error, surely=True)) or [error_key(line) for line in error.splitlines()[:MAX_WORDS]]
    names = [Kind.ERROR.number(key) for key in keys]
    if traces := records.traces(names, limit=MAX_TRACES):
        traces = sorted(records.originals(traces), key=lambda trace: names.index(trace.name))
        return Occurrences(traces, names, exact=True)
    for key in filter(None, keys[:MAX_ERRORS] if loosely else ()):
        words = [word for word in WORD.findall(key) if word != "N"][:MAX_WORDS]
        for parts in filter(None, ([key], words)):
            names = list(records.names(Kind.ERROR, parts))
            if traces := records.traces(names, limit=MAX_TRACES):
                return Occurrences(records.originals(traces), names, exact=False)
    return Occurrences([], [], exact=False)


def searched_failures(records: Records, error: str) -> Iterator[Failure]:
    """Yield failures whose output has the words on some line that was not taken for the error."""
    words = set(WORD.findall(error[:MAX_LINE].lower()))
    for source, found in records.passages(error[:MAX_LINE], [OUTPUT], SEARCHED):
        at = records.walk.call_of(found)
        run = records.walk.run(at) if at else None
        if at and run and run.outcome is Outcome.FAILED and run.result:
            lines = (line for line in run.result.text.splitlines() if words <= set(WORD.findall(line.lower())))
            if line := next(lines, "").strip()[:MAX_LINE]:
                run.errors[error_key(line)] = line
                yield Failure(source, run, error_key(line), steps_of(islice(records.walk.onward(at), WINDOW))[1:])


def best_failures(failures: Iterable[Failure], limit: int) -> list[Failure]:
    """Return the occurrences that were cleared, each fix once and the clearest first; or else one that was not."""
    clear: dict[object, Failure] = {}
    tangled, others = [], []
    for failure in failures:
        if not (remedy := failure.remedy) or remedy.way is Way.RETRIED:
            others.append(failure)
        elif len(remedy.steps) > FEW_STEPS:
            tangled.append(failure)
        else:
            clear.setdefault((remedy.passed.text, *(step.text for step in remedy.steps)), failure)
        if len(clear) == limit:
            break
    others.sort(key=lambda failure: not (failure.remedy or failure.aftermath[1]))
    return [*clear.values(), *tangled][:limit] or others[:1]


def changed_lines(edit: Event, limit: int = 3) -> tuple[list[str], list[str]]:
    """Return the first lines that an edit removed and added, without those that it kept."""
    old, new = ([line.strip() for line in text.splitlines()] for text in (edit.old or "", edit.text))

    def only(lines: list[str], others: set[str]) -> list[str]:
        return [shortened(line, 140) for line in islice((one for one in lines if one and one not in others), limit)]

    return only(old, set(new)), only(new, set(old))


def summary(failure: Failure) -> str:
    """Say in one line what cleared an error, if anything did."""
    if not (remedy := failure.remedy):
        return ""
    if remedy.way is Way.RETRIED:
        return "running it again unchanged"
    if remedy.way is Way.REPLACED:
        folder = remedy.passed.script.folder
        return f"running `{shortened(remedy.passed.text, 160)}`{f' in {folder}' * bool(folder)} instead"
    if len(remedy.steps) == 1 and isinstance(edit := remedy.steps[0], Event) and edit.old:
        removed, added = changed_lines(edit, 2)
        its_own = len(failure.run.errors) == 1 or _shared_words(failure.key, edit)
        if its_own and (len(added) == 1 or (len(removed) == 1 and not added)):
            return f"{told(remedy.steps)} to {'read' if added else 'drop'} `{(added or removed)[0]}`"
    return told(remedy.steps)


def told(steps: Sequence[Event | Run]) -> str:
    commands = dict.fromkeys(f"`{shortened(step.text, 120)}`" for step in steps if isinstance(step, Run))
    paths = dict.fromkeys(step.path or "" for step in steps if isinstance(step, Event))
    done = {"running": list(commands), "editing": list(paths)}
    return " and ".join(f"{verb} {listing(what, 2)}" for verb, what in done.items() if what)
