"""What the recall operations return."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from index.reader import Index, printed_id
from index.sources import Source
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


class Hit(Origin):
    snippet: str
    highlights: list[tuple[int, int]]  # ranges of the snippet, in characters
    matched: str  # the kind of event quoted
    event: str | None
    tier: str
    marks: list[str]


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


def origins(index: Index, sources: list[Source], times: list[int] | None = None) -> list[Any]:
    """Return the fields of an `Origin` for each source."""
    projects, machines = index.projects, index.machines
    return [
        (
            *(printed_id(source.subject), source.kind, source.session or None, source.agent or None),
            project.name if (project := projects.at(source.place)) else None,
            *(machines.name(source.author), moment(times[number] if times else source.ended), source.title),
            *(source.branch or None, source.parent or None, source.relation or None, source.store or None),
        )
        for number, source in enumerate(sources)
    ]
