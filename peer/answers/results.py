"""What the answers return."""

from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct

from crdt.sessions import Event
from index.answers import digest, fixes, insights, invocations, recurring
from index.answers.errors import without_location
from index.answers.records import Records
from index.answers.runs import Run
from index.signals.verdicts import mark
from index.sources import Source
from peer.line.events import Event as Message
from peer.net.contacts import PeerState
from peer.recall.results import Origin, Origins, event_name
from peer.times import moment

MAX_STEPS, MAX_COMMAND = 6, 1000


class Answer(Struct, kw_only=True):
    withheld: int = 0  # sessions that the trust policy kept it from looking at


class Visit(Origin):
    path: str
    action: str  # edited, read or mentioned
    edits: int
    event: str | None
    asked: str
    said: str


class Blame(Answer):
    path: str
    total: int
    sessions: list[Visit]


class File(Struct):
    path: str
    project: str | None
    edits: int
    sessions: int
    id: str  # of the session that says most about the topic


class Files(Answer):
    topic: str
    total: int
    files: list[File]


class Command(Origin):
    command: str
    folder: str | None
    event: str
    worked: int
    failed: int
    machines: list[str]  # on which it has worked


class How(Answer):
    what: str
    matched: str  # all, request, some or none
    commands: list[Command]


class Change(Struct, omit_defaults=True):
    kind: str  # command or edit
    command: str = ""
    path: str = ""
    removed: list[str] = []
    added: list[str] = []


class Fix(Origin):
    error: str
    message: str  # the error without its file and line
    event: str
    command: str  # that failed
    way: str | None  # changed, replaced or retried; nothing if it was not cleared
    summary: str
    explanation: str
    steps: list[Change]  # the fix; with no `way`, only what was done next
    passed: str | None  # the command that then worked


class Fixes(Answer):
    error: str
    exact: bool
    sessions: int  # that met it
    fixes: list[Fix]


class Friction(Fix):
    sessions: int
    times: int
    last: datetime


class Frictions(Answer):
    errors: list[Friction]


class Insight(Origin):
    verdict: str  # worked, failed or flaky
    text: str
    why: str
    event: str


class Insights(Answer):
    insights: list[Insight]


class Digest(Origin):
    task: str
    latest: str
    outcome: str
    open: list[str]
    files: list[str]
    markdown: str


class Work(Answer):
    sessions: list[Digest]


class Span(Origin):
    span: str
    path: str
    whole: bool  # the file as it was written, rather than what an edit replaced
    lines: int
    redacted: bool
    text: str


class Spans(Answer):
    path: str
    more: bool
    spans: list[Span]


class Restored(Span):
    written: str | None


class Document(Answer):
    markdown: str
    ids: list[str]  # of what it draws on


class Question(Origin):
    question: str
    answer: str
    sessions: int


class Today(Answer):
    name: str
    total: int  # sessions in all
    today: int
    sessions: list[Origin]  # today's, or else the latest
    peers: list[PeerState]
    messages: list[Message]
    more_messages: bool
    error: Friction | None
    question: Question | None


T = TypeVar("T", bound=Origin)
F = TypeVar("F", bound=Fix)


def _change(step: Event | Run) -> Change:
    if isinstance(step, Run):
        return Change("command", command=step.text[:MAX_COMMAND])
    removed, added = fixes.changed_lines(step)
    return Change("edit", path=step.path or "", removed=removed, added=added)


class Results(Origins):
    """Turns what the index found into results. Each carries the verdict on its session, if there is one."""

    def __init__(self, records: Records) -> None:
        super().__init__(records.index)
        self.records = records

    def __call__(self, shape: type[T], source: Source, /, **fields: Any) -> T:
        verdict = self.records.verdict(source)
        marks = dict.fromkeys([*([mark(verdict)] if verdict else []), *fields.pop("marks", ())])
        return super().__call__(shape, source, marks=marks, **fields)

    def fix(self, shape: type[F], failure: fixes.Failure, **fields: Any) -> F:
        remedy, run = failure.remedy, failure.run
        explanation, steps = (remedy.explanation, remedy.steps) if remedy else failure.aftermath
        return self(
            shape,
            failure.source,
            time=moment(run.event.time or failure.source.ended),
            error=failure.line,
            message=without_location(failure.line),
            event=event_name(run.event.id),
            command=run.text[:MAX_COMMAND],
            way=remedy.way.value if remedy else None,
            summary=fixes.summary(failure),
            explanation=explanation,
            steps=[_change(step) for step in steps[:MAX_STEPS]],
            passed=remedy.passed.text[:MAX_COMMAND] if remedy else None,
            **fields,
        )

    def friction(self, found: recurring.Friction) -> Friction:
        return self.fix(Friction, found.failure, sessions=found.sessions, times=found.times, last=moment(found.last))

    def question(self, found: recurring.Repeated) -> Question:
        return self(Question, found.source, question=found.question, answer=found.answer, sessions=found.sessions)

    def command(self, recipe: invocations.Recipe) -> Command:
        usage = recipe.usage
        return self(
            Command,
            recipe.source,
            time=moment(recipe.time),
            command=recipe.command,
            folder=recipe.folder or None,
            event=event_name(recipe.event),
            worked=usage.worked,
            failed=usage.failed,
            machines=list(dict.fromkeys(self.machines.name(device) for device, _ in usage.machines.most_common())),
        )

    def insight(self, found: insights.Insight) -> Insight:
        source, event = found.failure.source, found.failure.run.event
        time, name = moment(event.time or source.ended), event_name(event.id)
        return self(Insight, source, time=time, verdict=found.verdict, text=found.text, why=found.why, event=name)

    def digest(self, found: digest.Digest, marks: list[str] | None = None) -> Digest:
        return self(
            Digest,
            found.source,
            marks=marks or [],
            task=found.task,
            latest=found.latest,
            outcome=found.conclusion,
            open=found.open,
            files=found.files,
            markdown=digest.markdown(found),
        )
