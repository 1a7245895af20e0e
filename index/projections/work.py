"""Work records: where in the log each file was touched, each invocation run, each error met, each question asked.

A row points at an event, and whatever is shown is read from there. `names` holds only the short keys to look up.
"""

from crdt.sessions import COMMAND, EDIT, OUTPUT, PROMPT, READ, USAGE, Chunk, Event
from index.core.bodies import OpenChunks
from index.core.sources import SUBAGENT
from index.extract import shell
from index.extract.event_reader import EventReader, EventRef
from index.extract.names import Kind, question_key
from index.extract.runs import Outcome, Run
from index.projections.projection import Batch, Projection

MAX_PATH = 400
EVENT_MASK = (1 << 31) - 1  # enough of an event's id to tell a fork's copy from a second run

# `state` is an invocation's outcome, or whether a file was edited. `second` is an edit's time, and otherwise 0.
# `strays` holds the results whose call is in another chunk, until they are matched with it.
SCHEMA = """
    CREATE TABLE names (id INTEGER PRIMARY KEY, key TEXT NOT NULL);
    CREATE TABLE work (
        arrival INTEGER REFERENCES chunks ON DELETE CASCADE, number INTEGER, name INTEGER, state INTEGER, event INTEGER,
        second INTEGER,
        PRIMARY KEY (arrival, number, name)
    ) WITHOUT ROWID;
    CREATE INDEX work_by_name ON work (name, state, second);
    CREATE TABLE strays (
        arrival INTEGER REFERENCES chunks ON DELETE CASCADE, number INTEGER, subject BLOB, PRIMARY KEY (arrival, number)
    ) WITHOUT ROWID;
"""
PRUNE = "DELETE FROM names WHERE NOT EXISTS (SELECT 1 FROM work WHERE name = names.id)"


class Rows:
    """Rows for `names` and `work`, collected so that they are written together."""

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self.work: list[tuple[int, int, int, int, int, int]] = []
        self.files: set[str] = set()

    def add(self, arrival: int, number: int, event: Event, kind: Kind, key: str, state: int = 0) -> None:
        name = kind.number(key)
        if kind is not Kind.QUESTION:
            self.names[name] = key
        second = event.time // 1000 if event.kind == EDIT else 0
        self.work.append((arrival, number, name, state, event.id & EVENT_MASK, second))

    def add_file(self, arrival: int, number: int, event: Event, path: str) -> None:
        """Record an edit of a file, or a read if it is the first use of that file among these rows."""
        edited = event.kind == EDIT
        if len(path) <= MAX_PATH and (edited or path not in self.files):
            self.files.add(path)
            self.add(arrival, number, event, Kind.FILE, path, edited)

    def add_run(self, arrival: int, number: int, run: Run) -> None:
        """Record a command's invocations, its errors and the files that it showed."""
        invocations = run.script.invocations
        outcome = run.outcome
        if outcome is Outcome.FAILED and len(invocations) > 1:
            outcome = Outcome.UNKNOWN  # any one of them may have failed
        for invocation in invocations:
            self.add(arrival, number, run.event, Kind.INVOCATION, invocation.key, int(outcome))
        for key in run.errors:
            self.add(arrival, number, run.event, Kind.ERROR, key)
        if run.outcome is Outcome.WORKED and not run.script.folder:
            for path in run.script.viewed:
                self.add_file(arrival, number, run.event, path)

    def write(self, batch: Batch) -> None:
        batch.db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", self.names.items())
        batch.db.executemany("INSERT OR IGNORE INTO work VALUES (?, ?, ?, ?, ?, ?)", self.work)


def apply_chunk(batch: Batch, source: int, arrival: int, chunk: Chunk) -> None:
    events = chunk.events
    rows = Rows()
    is_subagent = chunk.parent and chunk.parent.relation == SUBAGENT
    # The numbers of the results, by the id of their call. Those left at the end have no call in this chunk.
    results = {event.answers: number for number, event in enumerate(events) if event.answers is not None}
    for number, event in enumerate(events):
        if event.kind in (USAGE, OUTPUT):
            continue
        result = events[results.pop(event.id)] if event.id in results else None
        failed = result is not None and result.failed
        if event.kind == COMMAND:
            if not shell.only_looks(event.text) or failed:
                rows.add_run(arrival, number, Run(event, result))
        elif event.path and event.kind in (READ, EDIT):
            if not failed:
                rows.add_file(arrival, number, event, event.path)
        elif event.kind == PROMPT and not is_subagent and (key := question_key(event.text)):
            rows.add(arrival, number, event, Kind.QUESTION, key)
    rows.write(batch)
    (subject,) = batch.db.execute("SELECT subject FROM sources WHERE id = ?", (source,)).fetchone()
    strays = [(arrival, number, subject) for number in results.values()]
    batch.db.executemany("INSERT OR IGNORE INTO strays VALUES (?, ?, ?)", strays)
    batch.defer(_match_strays, subject)


def _match_strays(batch: Batch, subject: bytes) -> None:
    """Match results with their calls in earlier chunks, and correct those calls' rows.

    A result is left for later while any chunk before it is missing.
    """
    query = """SELECT arrival, number, position <= (
                   SELECT total(events) FROM chunks WHERE source = this.source AND position < this.position)
               FROM strays CROSS JOIN chunks AS this USING (arrival) WHERE subject = ? ORDER BY position, number"""
    reader = EventReader(OpenChunks(batch.db, batch.store))
    for arrival, number, has_earlier_chunks in batch.db.execute(query, (subject,)).fetchall():
        if not has_earlier_chunks:
            continue
        batch.db.execute("DELETE FROM strays WHERE arrival = ? AND number = ?", (arrival, number))
        result_at = EventRef(arrival, number)
        result = reader.event(result_at)
        call_at = reader.call_of(result_at)
        call = reader.event(call_at) if call_at else None
        if not (result and call_at and call):
            continue
        if call.kind == COMMAND or result.failed:
            batch.db.execute("DELETE FROM work WHERE arrival = ? AND number = ?", call_at)
        if call.kind == COMMAND:
            rows = Rows()
            rows.add_run(call_at.arrival, call_at.number, Run(call, result))
            rows.write(batch)


PROJECTION = Projection(SCHEMA, version=5, apply_chunk=apply_chunk, prune=PRUNE)
