"""What the recall operations return."""

from datetime import datetime
from typing import Any, TypeVar

from msgspec import Struct

from index.reader import Index, printed_id
from index.search import request
from index.sources import Source
from index.suspects import MARK
from peer.times import moment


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


class Hit(Origin):
    snippet: str
    highlights: list[tuple[int, int]]  # ranges of the snippet, in characters
    matched: str  # the kind of event quoted
    event: str | None
    tier: str


class Found(Struct):
    query: str
    total: int
    tier: str
    capped: bool
    withheld: int
    hits: list[Hit]


class Step(Struct, omit_defaults=True):
    kind: str
    text: str
    id: str = ""
    time: datetime | None = None
    exit: int | None = None
    failed: bool = False
    path: str | None = None
    old: str | None = None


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


def event_name(number: int) -> str:
    return f"{number % (1 << 64):016x}"[:8]


class Origins:
    """Makes results that begin with an `Origin`."""

    def __init__(self, index: Index) -> None:
        self.projects, self.machines = index.projects, index.machines

    def __call__(self, shape: type[T], source: Source, /, **fields: Any) -> T:
        project = self.projects.at(source.place)
        common: dict[str, Any] = {
            "id": printed_id(source.subject),
            "kind": source.kind,
            "session": source.session or None,
            "agent": source.agent or None,
            "project": project.name if project else None,
            "machine": self.machines.name(source.author),
            "time": moment(source.ended),
            "title": source.title,
            "branch": source.branch or None,
            "parent": source.parent or None,
            "relation": source.relation or None,
            "store": source.store or None,
            "marks": [*([MARK] if source.suspect else []), *fields.pop("marks", ())],
        }
        return shape(**common | fields)

    def hit(self, hit: request.Hit) -> Hit:
        return self(
            Hit,
            hit.source,
            time=moment(hit.time),
            marks=hit.marks,
            snippet=hit.snippet,
            highlights=hit.highlights,
            matched=hit.matched,
            event=None if hit.event is None else event_name(hit.event),
            tier=hit.tier,
        )
