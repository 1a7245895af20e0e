"""Finds what keeps coming back: errors that several sessions met, and questions that were asked more than once."""

from collections.abc import Iterator
from dataclasses import dataclass

from index.answers import fixes
from index.answers.records import JOINED, Records, WorkRecord
from index.answers.remedies import Failure
from index.core.formatting import shortened
from index.core.sources import Source
from index.extract import prose
from index.extract.names import Kind

FRICTION_SESSIONS = 3
MAX_RECORDS = 1000
TRIES = 6  # occurrences in which to look for a fix


@dataclass
class RecurringError:
    failure: Failure  # one that was cleared, if any was
    sessions: int
    times: int
    last: int


@dataclass
class RecurringQuestion:
    question: str
    answer: str  # the latest
    source: Source
    sessions: int


def _recurring(records: Records, kind: Kind, fewest: int) -> Iterator[tuple[list[WorkRecord], int]]:
    """For each name in at least `fewest` sessions, yield its records and the number of sessions, highest first."""
    condition, values = records.condition
    query = f"""SELECT name FROM {JOINED} WHERE {condition} AND name IN (
                    SELECT name FROM work WHERE {kind.holds("name")} GROUP BY name HAVING count(*) >= {fewest:d})
                GROUP BY name HAVING min(count(DISTINCT subject), count(DISTINCT event)) >= {fewest:d}
                ORDER BY min(count(DISTINCT subject), count(DISTINCT event)) DESC, max(time) DESC, name"""
    for (name,) in records.db.execute(query, values).fetchall():
        sessions = records.sessions_with([name])
        if sessions >= fewest:
            yield records.originals(records.named([name], limit=MAX_RECORDS)), sessions


def errors(records: Records, limit: int) -> list[RecurringError]:
    """Return the errors that several sessions met, the most widespread first."""
    recurring: list[RecurringError] = []
    seen_events: set[int] = set()
    for occurrences, sessions in _recurring(records, Kind.ERROR, FRICTION_SESSIONS):
        events = {record.event for record in occurrences}
        if events <= seen_events:  # another line of the same failures
            continue
        seen_events |= events
        if failures := fixes.best_failures(fixes.failures_of(records, occurrences, TRIES), 1):
            recurring.append(RecurringError(failures[0], sessions, len(occurrences), occurrences[0].time))
        if len(recurring) == limit:
            break
    return sorted(recurring, key=lambda error: -error.sessions)


def questions(records: Records) -> Iterator[RecurringQuestion]:
    """Yield the questions that several sessions asked, the most widespread first."""
    for askings, sessions in _recurring(records, Kind.QUESTION, 2):
        if turn := records.reader.turn(askings[0].at):
            question = shortened(turn[0].text, 200)
            answer = prose.gist(prose.closing_reply(turn))
            yield RecurringQuestion(question, answer, records.source(askings[0].source), sessions)
