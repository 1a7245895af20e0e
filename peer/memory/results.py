"""Results that several features return: where something comes from, a hit, and the events of a session."""

from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct

from index.core.ids import event_name, printed_id
from index.core.sources import Source
from index.reader.view import IndexView
from index.search import request
from peer.runtime.times import local_time

CONFLICT_MARK = "conflict between edits: keep one wording with `peer notes choose {id} NUMBER`, or edit the note"
REVOKED_MARK = "written by a revoked machine"


class Origin(Struct):
    """A session, note or broadcast: what it is, and where it comes from."""

    id: str
    kind: str
    session: str | None
    agent: str | None
    project: str | None
    machine: str
    time: datetime
    title: str
    branch: str | None
    parent: str | None
    relation: str | None
    store: str | None  # the agent's data folder
    marks: list[str]  # what a reader must know before relying on it

    @property
    def where(self) -> str | None:
        return f"{self.project}@{self.branch}" if self.project and self.branch else self.project


T = TypeVar("T", bound=Origin)


class Passage(Struct):
    kind: str
    text: str
    event: str | None
    request: str | None  # the start of the prompt that it answers


class Hit(Origin):
    snippet: str
    highlights: list[tuple[int, int]]  # ranges of the snippet, in characters
    matched: str  # the kind of event quoted
    event: str | None
    tier: str
    score: float  # it means something only beside those of the same search's other hits
    passages: list[Passage]  # in the session's order; only the first hits have any


class Found(Struct):
    query: str
    total: int
    tier: str
    capped: bool
    withheld: int
    hits: list[Hit]
    confident: bool  # false when nothing found is likely to answer the query
    confidence: float  # the estimated chance that one of the first hits does


class Step(Struct, omit_defaults=True):
    kind: str
    text: str
    id: str = ""
    time: datetime | None = None
    exit: int | None = None
    failed: bool = False
    path: str | None = None
    old: str | None = None
    rewound: bool = False  # the person went back to before it, so it is left out of answers and resumes


class Shown(Origin):
    total: int
    offset: int
    events: list[Step]


class Session(Origin):
    started: datetime
    events: int


class Sessions(Struct):
    total: int
    sessions: list[Session]


class Indexed(Struct):
    sessions: int
    skipped: int  # entries of the log that could not be read
    seconds: float
    problems: list[str]


def _printed(event: int | None) -> str | None:
    return None if event is None else event_name(event)


class Origins:
    """Builds an `Origin`, or any result that extends it, from a source: `origins(Note, source, text=...)`."""

    def __init__(self, view: IndexView) -> None:
        self.projects, self.machines = view.projects, view.machines

    def __call__(self, shape: type[T], source: Source, /, **fields: Any) -> T:
        project = self.projects.at(source.place)
        marks = [REVOKED_MARK] if source.after_revocation else []
        if source.conflict:
            marks.append(CONFLICT_MARK.format(id=printed_id(source.subject)))
        machine = self.machines.name(source.author)
        if source.recorded_on:
            marks.append(f"published by {machine}")
        common: dict[str, Any] = {
            "id": printed_id(source.subject),
            "kind": source.kind,
            "session": source.session or None,
            "agent": source.agent or None,
            "project": project.name if project else None,
            "machine": source.recorded_on or machine,
            "time": local_time(source.ended),
            "title": source.title,
            "branch": source.branch or None,
            "parent": source.parent or None,
            "relation": source.relation or None,
            "store": source.store or None,
            "marks": [*marks, *fields.pop("marks", ())],
        }
        return shape(**common | fields)

    def hit(self, hit: request.Hit) -> Hit:
        return self(
            Hit,
            hit.source,
            time=local_time(hit.time),
            marks=hit.marks,
            snippet=hit.snippet,
            highlights=hit.highlights,
            matched=hit.matched,
            event=_printed(hit.event),
            tier=hit.tier,
            score=round(hit.score, 3),
            passages=[
                Passage(shown.kind, shown.text, _printed(shown.event), shown.request or None) for shown in hit.passages
            ],
        )
