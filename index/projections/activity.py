"""Activity: how much was asked, run and edited, by the quarter of an hour, so that days fall right in every zone."""

from collections import Counter

from crdt.sessions import COMMAND, EDIT, PROMPT, Chunk
from index.projection import Batch, Projection
from index.sources import SUBAGENT

QUARTER_SECONDS = 900
COUNTED = PROMPT, COMMAND, EDIT

SCHEMA = """
    CREATE TABLE activity (
        arrival INTEGER REFERENCES chunks ON DELETE CASCADE, quarter INTEGER,
        prompts INTEGER, commands INTEGER, edits INTEGER, PRIMARY KEY (arrival, quarter)
    ) WITHOUT ROWID;
"""


def apply_chunk(batch: Batch, _source: int, arrival: int, chunk: Chunk) -> None:
    # A subagent's task is no prompt of the person's.
    kinds = COUNTED[1:] if chunk.parent and chunk.parent.relation == SUBAGENT else COUNTED
    events = {event.id: event for event in chunk.events if event.kind in kinds}
    counts = Counter((event.time // (1000 * QUARTER_SECONDS), event.kind) for event in events.values())
    rows = [(arrival, at, *(counts[at, kind] for kind in COUNTED)) for at in {at for at, _ in counts}]
    batch.db.executemany("INSERT OR IGNORE INTO activity VALUES (?, ?, ?, ?, ?)", rows)


PROJECTION = Projection(SCHEMA, apply_chunk=apply_chunk)
