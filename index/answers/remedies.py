"""Decides what cleared one error: the same check failed and then passed, and what changed in between bears on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import takewhile

from crdt.sessions import EDIT, PROMPT, REPLY, Event
from index.answers import causes, reruns
from index.answers.causes import Changes, Link, Step
from index.core.sources import Source
from index.extract import effects, prose
from index.extract.errors import ErrorKind, Excerpt, errors_in, excerpts_in
from index.extract.runs import Outcome, Run

MAX_PROMPTS = 2  # after more, the work has moved on
NEXT_STEPS = 8  # that are looked at after an error that was never cleared
CORRECTED_WITHIN = 2  # runs
_DISMISSAL = re.compile(
    r"pre-?existing|already (?:fail|broke)|\bflak[ey]|transient|intermittent|\b(?:unrelated|not related) to\b"
    r"|not (?:caused by|from|due to) (?:my|our|this|these)\b",
    re.I,
)


class Way(StrEnum):
    CHANGED = "changed"  # the command passed after edits or other commands
    REPLACED = "replaced"  # a command much like it worked instead
    RETRIED = "retried"  # it passed with nothing done in between


class Doubt(StrEnum):
    """Why no fix is known."""

    NO_PASS = "no later run shows that the error was cleared"
    UNLINKED = "it passed later, but nothing shows that a change cured it"
    DESTRUCTIVE = "it passed after a destructive command, which Peer does not offer"


@dataclass
class Remedy:
    """What cleared an error, and the run that then passed."""

    way: Way
    passed: Run
    steps: list[Step] = field(default_factory=list)
    explanation: str = ""
    link: Link = Link.STRONG
    suppression: bool = False  # it only turns the check off


@dataclass
class Failure:
    """One error of one failed run, with the steps that followed it."""

    source: Source
    run: Run
    key: str
    later: Sequence[Step]

    @property
    def line(self) -> str:
        return self.run.errors[self.key]

    @cached_property
    def excerpt(self) -> Excerpt:
        output = self.run.result.text if self.run.result else ""
        return excerpts_in(output).get(self.key) or Excerpt(ErrorKind.OTHER, [self.line])

    @cached_property
    def ending(self) -> Remedy | Doubt:
        return _ending(self)

    @property
    def remedy(self) -> Remedy | None:
        return self.ending if isinstance(self.ending, Remedy) else None

    @property
    def next_steps(self) -> tuple[str, list[Step]]:
        """What was said and done next, for an error that has no remedy."""
        turn = list(takewhile(lambda step: isinstance(step, Run) or step.kind != PROMPT, self.later[:NEXT_STEPS]))
        return _explanation(turn), replace(self, later=turn).attempts[:2]

    @property
    def attempts(self) -> list[Step]:
        """What was tried against the error, whether or not it helped, without anything destructive."""
        return [step for step in self.changes_in(self.later).steps if not _is_destructive(step)]

    def changes_in(self, steps: Sequence[Step]) -> Changes:
        return causes.changes(self.run, self.key, self.excerpt, steps)

    def recurs_in(self, run: Run) -> bool:
        output = run.result.text if run.result else ""
        return self.line in output or (run.outcome is Outcome.FAILED and self.key in errors_in(output, limit=None))


def _is_destructive(step: Step) -> bool:
    return isinstance(step, Run) and effects.destroys(step.text)


def _replies(steps: Sequence[Step]) -> list[str]:
    return [step.text for step in steps if isinstance(step, Event) and step.kind == REPLY]


def _explanation(between: Sequence[Step]) -> str:
    """Return the agent's last sentence that gives a cause, since the earlier ones are often guesses."""
    sentences = prose.telling(reversed(_replies(between)), prose.EXPLAINING)
    return next((sentence for sentence in sentences if not effects.destroys(sentence)), "")


def _ending(failure: Failure) -> Remedy | Doubt:
    """Follow the steps after an error until its check passes, the error comes back, or the work moves on."""
    failed, kind = failure.run, failure.excerpt.kind
    prompts = runs = 0
    gone_at = None  # the first step that repeated the run without this error, though perhaps with others
    passes: list[Run] = []
    for number, step in enumerate(failure.later):
        if isinstance(step, Event):
            if step.kind == PROMPT:
                prompts += 1
            if prompts > MAX_PROMPTS:
                break
            continue
        if step.script.invocations:
            runs += 1
        repeats = reruns.covers(failed, kind, [step])
        if (repeats or step.outcome is Outcome.FAILED) and failure.recurs_in(step):
            break
        if repeats and gone_at is None and step.errors:
            gone_at = number
        if not step.surely_passed:
            continue
        passes.append(step)
        if reruns.covers(failed, kind, passes):
            return _judge_pass(failure, step, number, gone_at)
        if reruns.singles_out(failure.key, step) or (kind is ErrorKind.DIAGNOSTIC and reruns.mends(failed, step)):
            # A test may pass alone and still fail among the others, so this counts only after a change.
            ending = _judge_pass(failure, step, number, gone_at)
            if isinstance(ending, Remedy) and ending.way is Way.CHANGED and ending.link is Link.STRONG:
                return ending
        is_corrected = runs <= CORRECTED_WITHIN and reruns.corrects(failed, kind, step)
        if is_corrected and not failure.changes_in(failure.later[:number]).steps:
            return _replacement(failure, step, number)
    return Doubt.NO_PASS


def _replacement(failure: Failure, passed: Run, number: int) -> Remedy | Doubt:
    if _is_destructive(passed):
        return Doubt.DESTRUCTIVE
    bypasses = effects.bypasses(passed.text) - effects.bypasses(failure.run.text)
    return Remedy(Way.REPLACED, passed, explanation=_explanation(failure.later[:number]), suppression=bool(bypasses))


def _judge_pass(failure: Failure, passed: Run, number: int, gone_at: int | None) -> Remedy | Doubt:
    """Say why the check passed at a step. What its script does first counts too, as in `npm ci && npm test`."""
    failed = failure.run
    until_pass = failure.later[: number + 1]
    between = failure.later[: number if gone_at is None else gone_at]
    steps, link = max(failure.changes_in(between), failure.changes_in(until_pass), key=lambda changes: changes.link)
    runs = [step for step in until_pass if isinstance(step, Run)]
    new = [each for run in runs for each in run.script.invocations if each.key not in failed.keys]
    was_edited = link is Link.STRONG and any(isinstance(step, Event) for step in steps)
    if any(map(_is_destructive, steps)) or (not was_edited and any(effects.destroys(each.text) for each in new)):
        return Doubt.DESTRUCTIVE
    is_about_code = failed.checks or failure.excerpt.kind is not ErrorKind.OTHER
    if is_about_code and not was_edited and any(map(effects.swaps_code, new)):
        return Doubt.UNLINKED
    if not steps:
        return _judge_plain_rerun(failure, passed, number)

    is_dismissed = any(map(_DISMISSAL.search, _replies(between)))
    if link is Link.NONE or (is_dismissed and not was_edited):
        return Doubt.UNLINKED
    return Remedy(Way.CHANGED, passed, steps, _explanation(between), link, causes.silences(failure.key, steps))


def _judge_plain_rerun(failure: Failure, passed: Run, number: int) -> Remedy | Doubt:
    """Say why a run passed although nothing that bears on the error was changed."""
    failed = failure.run
    if failed.script.folder != passed.script.folder:
        is_right_folder = passed.script.folder and failure.excerpt.kind is ErrorKind.OTHER
        return _replacement(failure, passed, number) if is_right_folder else Doubt.UNLINKED
    is_same = failed.text == passed.text and set(failed.script.programs) <= set(passed.script.programs)
    has_edits = any(isinstance(step, Event) and step.kind == EDIT for step in failure.later[:number])
    return Remedy(Way.RETRIED, passed) if is_same and not has_edits else Doubt.UNLINKED
