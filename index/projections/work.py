"""Work records: where in the log each file was touched, each invocation run, each error met, each question asked.

A row points at an event, and whatever is shown is read from there. `names` holds only the short keys to look up.
"""

from crdt.sessions import COMMAND, EDIT, OUTPUT, PROMPT, READ, USAGE, Chunk, Event
from index.answers import shell
from index.answers.names import Kind, question_key
from index.answers.runs import Outcome, Run
from index.answers.walking import At, Walk
from index.projection import Batch, Projection
from index.sources import SUBAGENT

MAX_PATH = 400
EVENT_MASK = (1 << 31) - 1  # enough of an event's id to tell a fork's copy from a second run

# `state` is an invocation's outcome, or whether a file was edited. `second` is when, for edits alone.
# `strays` are results whose call is not found yet.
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


class Rows:
    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self.work: list[tuple[int, int, int, int, int, int]] = []
        self.read: set[str] = set()

    def add(self, arrival: int, number: int, event: Event, kind: Kind, key: str, state: int = 0) -> None:
        name = kind.number(key)
        if kind is not Kind.QUESTION:
            self.names[name] = key
        second = event.time // 1000 if event.kind == EDIT else 0
        self.work.append((arrival, number, name, state, event.id & EVENT_MASK, second))

    def add_file(self, arrival: int, number: int, event: Event, path: str) -> None:
        edited = event.kind == EDIT
        if len(path) <= MAX_PATH and (edited or path not in self.read):
            self.read.add(path)
            self.add(arrival, number, event, Kind.FILE, path, edited)

    def add_run(self, arrival: int, number: int, run: Run) -> None:
        invocations = run.script.invocations
        outcome = Outcome.UNKNOWN if run.outcome is Outcome.FAILED and len(invocations) > 1 else run.outcome
        for invocation in invocations:
            self.add(arrival, number, run.event, Kind.INVOCATION, invocation.key, int(outcome))
        for key in run.errors:
            self.add(arrival, number, run.event, Kind.ERROR, key)
        for path in run.script.viewed if run.outcome is Outcome.WORKED and not run.script.folder else ():
            self.add_file(arrival, number, run.event, path)

    def write(self, batch: Batch) -> None:
        batch.db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", self.names.items())
        batch.db.executemany("INSERT OR IGNORE INTO work VALUES (?, ?, ?, ?, ?, ?)", self.work)


def apply_chunk(batch: Batch, source: int, arrival: int, chunk: Chunk) -> None:
    events, rows = chunk.events, Rows()
    typed = not (chunk.parent and chunk.parent.relation == SUBAGENT)
    results = {event.answers: number for number, event in enumerate(events) if event.answers is not None}
    for number, event in enumerate(events):
        if event.kind in (USAGE, OUTPUT):
            continue
        answered = results.pop(event.id, None)
        if event.kind == COMMAND:
            result = None if answered is None else events[answered]
            if not shell.only_looks(event.text) or (result and result.failed):
                rows.add_run(arrival, number, Run(event, result))
        elif event.path and event.kind in (READ, EDIT):
            if answered is None or not events[answered].failed:
                rows.add_file(arrival, number, event, event.path)
        elif event.kind == PROMPT and typed and (key := question_key(event.text)):
            rows.add(arrival, number, event, Kind.QUESTION, key)
    rows.write(batch)
    (subject,) = batch.db.execute("SELECT subject FROM sources WHERE id = ?", (source,)).fetchone()
    strays = [(arrival, number, subject) for number in results.values()]
    batch.db.executemany("INSERT OR IGNORE INTO strays VALUES (?, ?, ?)", strays)
    batch.defer(_find_calls, subject)


def _find_calls(batch: Batch, subject: bytes) -> None:
    """Give each result that came without its call to that call. It waits while an earlier chunk is missing."""
    query = """SELECT arrival, number, position <= (
                   SELECT total(events) FROM chunks WHERE source = this.source AND position < this.position)
               FROM strays CROSS JOIN chunks AS this USING (arrival) WHERE subject = ? ORDER BY position, number"""
    walk = Walk(batch.db, batch.store)
    for arrival, number, complete in batch.db.execute(query, (subject,)).fetchall():
        if not complete:
            continue
        batch.db.execute("DELETE FROM strays WHERE arrival = ? AND number = ?", (arrival, number))
        result, at = walk.event(At(arrival, number)), walk.call_of(At(arrival, number))
        if not (result and at and (call := walk.event(at))):
            continue
        if call.kind == COMMAND or result.failed:
            batch.db.execute("DELETE FROM work WHERE arrival = ? AND number = ?", at)
        if call.kind == COMMAND:
            rows = Rows()
            rows.add_run(at.arrival, at.number, Run(call, result))
            rows.write(batch)


PROJECTION = Projection(SCHEMA, apply_chunk=apply_chunk)
