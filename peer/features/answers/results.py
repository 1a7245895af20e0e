"""The results of the answers. Their fields are the JSON that `--json` and REST give."""

from datetime import datetime

from msgspec import Struct

from peer.features.messaging.events import FeedEvent
from peer.memory.results import Origin
from peer.sync.peer_status import PeerState


class Answer(Struct, kw_only=True):
    withheld: int = 0  # sessions that the trust policy kept it from looking at


class BlamedSession(Origin):
    path: str
    action: str  # edited, read or mentioned
    edits: int
    event: str | None
    asked: str
    said: str


class Blame(Answer):
    path: str
    total: int
    sessions: list[BlamedSession]


class TouchedFile(Struct):
    path: str
    project: str | None
    edits: int
    sessions: int
    id: str  # of the session that says most about the topic


class Files(Answer):
    topic: str
    total: int
    files: list[TouchedFile]


class WorkingCommand(Origin):
    command: str
    folder: str | None
    event: str
    worked: int  # 0 if an agent only wrote it out for the person
    failed: int
    machines: list[str]  # on which it has worked


class How(Answer):
    what: str
    matched: str  # all, request, some or none
    commands: list[WorkingCommand]


class FixStep(Struct, omit_defaults=True):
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
    steps: list[FixStep]  # the fix; with no `way`, only what was done next
    passed: str | None  # the command that then worked
    suppression: bool  # it only turns the check off
    doubt: str | None  # with no `way`, why no fix is known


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


class SummarisedSession(Origin):
    task: str
    latest: str
    outcome: str
    open: list[str]
    files: list[str]
    markdown: str


class Work(Answer):
    sessions: list[SummarisedSession]


class ReplacedSpan(Origin):
    span: str
    path: str
    whole: bool  # the file as it was written, rather than what an edit replaced
    lines: int
    redacted: bool
    text: str


class Spans(Answer):
    path: str
    more: bool
    spans: list[ReplacedSpan]


class Restored(ReplacedSpan):
    written: str | None


class Markdown(Answer):
    markdown: str
    ids: list[str]  # of what it draws on


class RepeatedQuestion(Origin):
    question: str
    answer: str
    sessions: int


class Today(Answer):
    name: str
    total: int  # sessions in all
    today: int
    sessions: list[Origin]  # today's, or else the latest
    peers: list[PeerState]
    messages: list[FeedEvent]
    more_messages: bool
    error: Friction | None
    question: RepeatedQuestion | None
