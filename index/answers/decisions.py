"""Finds the decisions about files that were stated clearly enough to repeat to an agent that did not ask."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crdt.sessions import PROMPT, REPLY, Event
from index.answers.records import Records
from index.core.sources import Source
from index.extract import prose
from index.extract.names import Kind

EVENTS_READ = 150  # at the end of each session
MAX_TYPED = 1000  # characters; a longer prompt is a pasted plan or review, whose rules hold for its own task only
_FILE_NAME = re.compile(r"(?<![\w./:@~*<>-])(?:\./)?((?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z]\w{0,7})(?![\w/(*<])")
_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)+/")
_TENTATIVE = re.compile(
    r"\b(?:for now|temporar\w+|might|maybe|perhaps|probably|arguably|if you|not yet|haven't)\b", re.I
)


class Decision(NamedTuple):
    text: str
    source: Source


def file_names_in(text: str) -> list[str]:
    """Return the words of a text that look like a file's name or its relative path."""
    return [name for name in dict.fromkeys(_FILE_NAME.findall(text)) if not _HOST.match(name)]


def recorded_paths(records: Records, name: str) -> list[str]:
    """Return the project's files that sessions have touched, and whose paths end with a name."""
    similar = records.names_with(Kind.FILE, [name])
    ending = {number: path for number, path in similar.items() if f"/{path}".endswith(f"/{name}") and path[0] != "/"}
    return [path for number, path in ending.items() if records.named([number], limit=1)]


def standing_in(events: Sequence[Event]) -> Iterator[str]:
    """Yield the statements that settle something about a file for good, the latest first."""
    said = (
        event.text
        for event in reversed(events)
        if event.kind == REPLY or (event.kind == PROMPT and len(event.text) <= MAX_TYPED)
    )
    for statement in prose.telling(said, prose.STANDING):
        if file_names_in(statement) and not statement.endswith("?") and not _TENTATIVE.search(statement):
            yield statement


def standing_about(events: Sequence[Event], path: str) -> str:
    """Return the last such statement that names a file."""
    for statement in standing_in(events):
        if any(f"/{path}".endswith(f"/{name}") for name in file_names_in(statement)):
            return statement
    return ""


def latest_decisions(records: Records, sessions: Iterable[Source]) -> Iterator[Decision]:
    """Yield the last decision about each file in some sessions, which come the latest first."""
    settled: set[str] = set()
    for source in filter(records.is_current, sessions):
        for statement in standing_in(records.reader.tail(source.id, EVENTS_READ)):
            names = {name.rpartition("/")[2] for name in file_names_in(statement)}
            if settled.isdisjoint(names):
                yield Decision(statement, source)
            settled |= names
