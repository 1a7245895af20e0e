"""What keeps coming back: errors that several sessions met, and questions that were asked more than once."""

from collections.abc import Iterator
from dataclasses import dataclass

from index.answers import fixes, prose
from index.answers.fixes import Failure
from index.answers.names import Kind
from index.answers.records import JOINED, Records, Trace
from index.sources import Source
from index.wording import shortened

FRICTION_SESSIONS = 3
MAX_TRACES = 1000
TRIES = 6  # occurrences in which to look for a fix


@dataclass
class Friction:
    failure: Failure  # one that was cleared, if any was
    sessions: int
    times: int
    last: int


@dataclass
class Repeated:
    question: str
    answer: str  # the latest
    source: Source
    sessions: int


def _recurring(records: Records, kind: Kind, fewest: int) -> Iterator[tuple[list[Trace], int]]:
    """Yield the records of each name that so many sessions share, the most widespread first."""
    condition, values = records.condition
    query = f"""SELECT name FROM {JOINED} WHERE {condition} AND name IN (
                    SELECT name FROM work WHERE {kind.holds("name")} GROUP BY name HAVING count(*) >= {fewest:d})
                GROUP BY name HAVING min(count(DISTINCT subject), count(DISTINCT event)) >= {fewest:d}
                ORDER BY min(count(DISTINCT subject), count(DISTINCT event)) DESC, max(time) DESC, name"""
    for (name,) in records.db.execute(query, values).fetchall():
        if (sessions := records.sessions_with([name])) >= fewest:
            yield records.originals(records.traces([name], limit=MAX_TRACES)), sessions


def frictions(records: Records, limit: int) -> list[Friction]:
    found: list[Friction] = []
    told: set[int] = set()
    for traces, sessions in _recurring(records, Kind.ERROR, FRICTION_SESSIONS):
        events = {trace.event for trace in traces}
        if events <= told:  # another line of the same failures
            continue
        told |= events
        if failures := fixes.best_failures(fixes.failures_of(records, traces, TRIES), 1):
            found.append(Friction(failures[0], sessions, len(traces), traces[0].time))
        if len(found) == limit:
            break
    return sorted(found, key=lambda friction: -friction.sessions)


def repeated_questions(records: Records) -> Iterator[Repeated]:
    for traces, sessions in _recurring(records, Kind.QUESTION, 2):
        if turn := records.walk.turn(traces[0].at):
            question, answer = shortened(turn[0].text, 200), prose.gist(prose.closing_reply(turn))
            yield Repeated(question, answer, records.source(traces[0].source), sessions)
