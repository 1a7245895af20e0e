"""Builds the results of the answers from what the index found."""

from typing import Any, TypeVar

from msgspec import structs

from crdt.sessions import Event
from index.answers import files, fixes, insights, invocations, recurring, summary
from index.answers.records import Records
from index.answers.remedies import Doubt, Failure
from index.core.ids import event_name
from index.core.sources import Source
from index.extract.edits import changed_lines
from index.extract.errors import without_location
from index.extract.runs import Run
from index.search.signals.verdicts import mark
from peer.features.answers.results import (
    BlamedSession,
    Fix,
    FixStep,
    Friction,
    Insight,
    RepeatedQuestion,
    ReplacedSpan,
    SummarisedSession,
    TouchedFile,
    WorkingCommand,
)
from peer.memory.results import Origin, Origins
from peer.runtime.times import local_time

MAX_STEPS = 6
MAX_COMMAND = 1000
PREVIEW = 200
T = TypeVar("T", bound=Origin)
F = TypeVar("F", bound=Fix)


def _fix_step(step: Event | Run) -> FixStep:
    if isinstance(step, Run):
        return FixStep("command", command=step.text[:MAX_COMMAND])
    removed, added = changed_lines(step)
    return FixStep("edit", path=step.path or "", removed=removed, added=added)


class ResultBuilder(Origins):
    """Turns what the index found into results. Each carries the verdict on its session, if there is one."""

    def __init__(self, records: Records) -> None:
        super().__init__(records.view)
        self.records = records

    def __call__(self, shape: type[T], source: Source, /, **fields: Any) -> T:
        verdict = self.records.verdict(source)
        marks = [mark(verdict)] if verdict else []
        marks += fields.pop("marks", ())
        return super().__call__(shape, source, marks=dict.fromkeys(marks), **fields)

    def fix(self, shape: type[F], failure: Failure, **fields: Any) -> F:
        remedy = failure.remedy
        run = failure.run
        explanation, steps = (remedy.explanation, remedy.steps) if remedy else failure.next_steps
        return self(
            shape,
            failure.source,
            time=local_time(run.event.time or failure.source.ended),
            error=failure.line,
            message=without_location(failure.line),
            event=event_name(run.event.id),
            command=run.text[:MAX_COMMAND],
            way=remedy.way.value if remedy else None,
            summary=fixes.describe_fix(failure),
            explanation=explanation,
            steps=[_fix_step(step) for step in steps[:MAX_STEPS]],
            passed=remedy.passed.text[:MAX_COMMAND] if remedy else None,
            suppression=bool(remedy and remedy.suppression),
            doubt=failure.ending.value if isinstance(failure.ending, Doubt) else None,
            **fields,
        )

    def friction(self, error: recurring.RecurringError) -> Friction:
        return self.fix(
            Friction, error.failure, sessions=error.sessions, times=error.times, last=local_time(error.last)
        )

    def question(self, asked: recurring.RecurringQuestion) -> RepeatedQuestion:
        return self(
            RepeatedQuestion, asked.source, question=asked.question, answer=asked.answer, sessions=asked.sessions
        )

    def command(self, recipe: invocations.Recipe) -> WorkingCommand:
        history = recipe.history
        return self(
            WorkingCommand,
            recipe.source,
            time=local_time(recipe.time),
            command=recipe.command,
            folder=recipe.folder or None,
            event=event_name(recipe.event),
            worked=history.worked,
            failed=history.failed,
            machines=list(dict.fromkeys(self.machines.name(device) for device, _ in history.machines.most_common())),
        )

    def insight(self, insight: insights.Insight) -> Insight:
        source = insight.failure.source
        event = insight.failure.run.event
        return self(
            Insight,
            source,
            time=local_time(event.time or source.ended),
            verdict=insight.verdict,
            text=insight.text,
            why=insight.why,
            event=event_name(event.id),
        )

    def session_summary(self, session: summary.SessionSummary, marks: list[str] | None = None) -> SummarisedSession:
        return self(
            SummarisedSession,
            session.source,
            marks=marks or [],
            task=session.task,
            latest=session.latest,
            outcome=session.conclusion,
            open=session.open,
            files=session.files,
            markdown=summary.markdown(session),
        )

    def blamed(self, session: files.FileSession) -> BlamedSession:
        return self(
            BlamedSession,
            session.source,
            time=local_time(session.time),
            path=session.path,
            action=session.action,
            edits=session.edits,
            event=None if session.event is None else event_name(session.event),
            asked=session.asked,
            said=session.said,
        )

    def file(self, file: files.TopicFile) -> TouchedFile:
        origin = self(Origin, file.source)
        return TouchedFile(file.path, origin.project, file.edits, file.sessions, origin.id)

    def span(self, source: Source, edit: Event) -> ReplacedSpan:
        text = edit.old or edit.text
        return self(
            ReplacedSpan,
            source,
            time=local_time(edit.time or source.ended),
            span=event_name(edit.id),
            path=edit.path,
            whole=not edit.old,
            lines=len(text.splitlines()),
            redacted="[REDACTED:" in text,
            text=text,
        )

    def span_preview(self, source: Source, edit: Event) -> ReplacedSpan:
        """Return a span for a list, with only the start of what the edit took away."""
        return structs.replace(self.span(source, edit), text=files.lost_by(edit)[:PREVIEW])
