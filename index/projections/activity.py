"""Counts of prompts, commands and edits for each quarter of an hour, which add up to days in any time zone."""

from collections import Counter, defaultdict

from crdt.sessions import COMMAND, EDIT, PROMPT, Chunk
from index.core.sources import SUBAGENT
from index.projections.projection import Batch, Projection

QUARTER_SECONDS = 900

SCHEMA = """
    CREATE TABLE activity (
        arrival INTEGER REFERENCES chunks ON DELETE CASCADE, quarter INTEGER,
        prompts INTEGER, commands INTEGER, edits INTEGER, PRIMARY KEY (arrival, quarter)
    ) WITHOUT ROWID;
"""


def apply_chunk(batch: Batch, _source: int, arrival: int, chunk: Chunk) -> None:
    is_subagent = chunk.parent and chunk.parent.relation == SUBAGENT
    kinds = (COMMAND, EDIT) if is_subagent else (PROMPT, COMMAND, EDIT)  # a subagent's prompts are not the person's
    events = {event.id: event for event in chunk.events if event.kind in kinds}
    counts = defaultdict[int, Counter[str]](Counter)
    for event in events.values():
        counts[event.time // (1000 * QUARTER_SECONDS)][event.kind] += 1
    rows = [(arrival, quarter, count[PROMPT], count[COMMAND], count[EDIT]) for quarter, count in counts.items()]
    batch.db.executemany("INSERT OR IGNORE INTO activity VALUES (?, ?, ?, ?, ?)", rows)


PROJECTION = Projection(SCHEMA, apply_chunk=apply_chunk)
