"""Sessions: a row for each chunk of a transcript's latest revision, with the totals in its row of `sources`.

One source gathers the turns from all the spaces that a machine has put them in.
"""

from msgspec import structs

from crdt.entry import MAX_NUMBER
from crdt.errors import Malformed
from crdt.roster import MAX_NAME
from crdt.sessions import CHUNK, PROMPT, RETOLD, Chunk, Parent, original_source
from crdt.store import Record, placeholders
from index.core.bodies import record_at, rewound_in, without_rewound
from index.core.copies import reach
from index.core.formatting import one_line
from index.core.indexed_texts import DIALOGUE, indexed_texts
from index.core.sources import LAST_TIME, Source, add_place, add_source, number_of, sources_where
from index.extract import prose
from index.extract.passages import NO_HEADING, Heading
from index.projections.projection import Batch, Projection, drop_sources

MAX_TITLE = 100

SCHEMA = """
    CREATE TABLE chunks (
        arrival INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        position INTEGER, events INTEGER, said INTEGER, worked INTEGER, started INTEGER, ended INTEGER,
        place INTEGER, branch TEXT, title TEXT, opening TEXT, parent TEXT, relation TEXT,
        heading_at INTEGER, heading TEXT
    );
    CREATE INDEX chunks_by_source ON chunks (source, position);
    CREATE TABLE rewound (
        source INTEGER REFERENCES sources ON DELETE CASCADE, event INTEGER, position INTEGER, is_rewound INTEGER,
        PRIMARY KEY (source, event)
    ) WITHOUT ROWID;
"""
# Chunks come in any order, and the rewind at the highest position decides.
MARK = """INSERT INTO rewound VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
          SET position = excluded.position, is_rewound = excluded.is_rewound WHERE excluded.position > position
"""


def _first_value(column: str, order: str) -> str:
    """Return SQL for the first value, in some order, that a source's chunks have in a column."""
    return f"(SELECT {column} FROM chunks WHERE source = sources.id AND {column} NOTNULL ORDER BY {order} LIMIT 1)"


FORWARDS = "position, events"
BACKWARDS = "position DESC, events DESC"
SUMMARISE = f"""
    UPDATE sources SET
        (events, said, worked, started, ended) = (
            SELECT sum(events), sum(said), sum(worked), ifnull(min(started), 0), ifnull(max(ended), 0)
            FROM chunks WHERE source = sources.id),
        place = ifnull({_first_value("place", FORWARDS)}, 0),
        branch = ifnull({_first_value("branch", BACKWARDS)}, ''),
        title = coalesce({_first_value("title", BACKWARDS)}, {_first_value("opening", FORWARDS)}, ''),
        parent = ifnull({_first_value("parent", FORWARDS)}, ''),
        relation = ifnull({_first_value("relation", FORWARDS)}, '')
    WHERE subject = ? AND kind = '{CHUNK}'
"""


def _summarise(batch: Batch, subject: bytes) -> None:
    batch.db.execute(SUMMARISE, (subject,))


def _source_for(batch: Batch, record: Record, chunk: Chunk) -> Source | None:
    """Return the source that a chunk belongs to, adding it if it is new. Return None if the chunk is superseded.

    A later revision of a transcript supersedes an earlier one. An agent's own transcript supersedes a retold one,
    which was imported from another tool's record of the session.
    """
    header = record.entry.header
    source_id = number_of(header.subject, header.author, chunk.source)
    known = sources_where(batch.db, "id = ?", source_id)
    if known and known[0].revision == chunk.revision:
        if reach(header.space) < reach(known[0].space):
            batch.db.execute("UPDATE sources SET space = ? WHERE id = ?", (header.space, source_id))
        return known[0]
    if known and known[0].revision > chunk.revision:
        return None
    copies = sources_where(batch.db, "subject = ? AND kind = ?", header.subject, CHUNK)
    copies = [copy for copy in copies if copy.author == header.author or copy.space == header.space]
    retold = [copy for copy in copies if copy.store.startswith(RETOLD)]
    if not chunk.store.startswith(RETOLD):
        drop_sources(batch, known + retold)
    elif len(retold) == len(copies):
        drop_sources(batch, known)
    else:
        return None
    source = Source(
        id=source_id,
        owner=number_of(header.subject),
        subject=header.subject,
        kind=CHUNK,
        space=header.space,
        author=header.author,
        agent=chunk.agent,
        session=chunk.session,
        store=chunk.store,
        revision=chunk.revision,
        relayed=original_source(chunk.source) != chunk.source,
        recorded_on=one_line(chunk.recorded_on, MAX_NAME),
    )
    add_source(batch.db, source)
    return source


def _checked_chunk(record: Record) -> Chunk:
    """Return a record's chunk, with impossible times set to 0. Raise `Malformed` for other impossible numbers."""
    chunk = record.entry.read(Chunk)
    if not (0 <= chunk.position <= MAX_NUMBER and 0 <= chunk.revision <= MAX_NUMBER):
        raise Malformed("A chunk's place in its session is impossible.")
    for event in chunk.events:
        if max(event.id, event.answers or 0) >= 1 << 63:
            raise Malformed("An event's id is out of range.")
        if event.rewind and any(id >= 1 << 63 for id in (*event.rewind.undone, *event.rewind.restored)):
            raise Malformed("A rewound event's id is out of range.")
        if not 0 <= event.time <= LAST_TIME:
            event.time = 0
    return chunk


def _is_indexed(batch: Batch, source: Source, chunk: Chunk) -> bool:
    """Say whether a chunk's events have come already, in a copy from another space."""
    end = chunk.position + len(chunk.events)
    query = """SELECT position, position + events FROM chunks
               WHERE source = ? AND position < ? AND position + events > ? ORDER BY position"""
    reached = chunk.position
    for start, stop in batch.db.execute(query, (source.id, end, chunk.position)):
        if start <= reached:
            reached = max(reached, stop)
    return bool(chunk.events) and reached >= end


def _opening(chunk: Chunk) -> str:
    """Return what a chunk's first task asks for, or else its first prompt. It stands in for a missing title."""
    prompts = [event for event in chunk.events if event.kind == PROMPT]
    if not prompts:
        return ""
    return prose.request(next(filter(prose.is_task, prompts), prompts[0]).text)


def apply(batch: Batch, record: Record) -> None:
    if record.entry.header.kind != CHUNK:
        return
    chunk = _checked_chunk(record)
    if source := _source_for(batch, record, chunk):
        _add_chunk(batch, record, source, chunk)


def _note_rewinds(batch: Batch, source: Source, chunk: Chunk) -> None:
    """Record what a chunk's rewinds undo. If that is in other chunks, have the session indexed again."""
    marks = []
    for position, event in enumerate(chunk.events, chunk.position):
        if event.rewind:
            marks += [(source.id, id, position, True) for id in event.rewind.undone]
            marks += [(source.id, id, position, False) for id in event.rewind.restored]
    if not marks:
        return
    changed = batch.db.executemany(MARK, marks).rowcount
    if changed and batch.db.execute("SELECT 1 FROM chunks WHERE source = ?", (source.id,)).fetchone():
        batch.defer(_index_again, source.subject)


def _index_again(batch: Batch, subject: bytes) -> None:
    """Index a session's chunks anew, in their order."""
    for source in sources_where(batch.db, "subject = ? AND kind = ?", subject, CHUNK):
        query = "SELECT arrival FROM chunks WHERE source = ? ORDER BY position, arrival"
        arrivals = batch.db.execute(query, (source.id,)).fetchall()
        marks = batch.db.execute("SELECT * FROM rewound WHERE source = ?", (source.id,)).fetchall()
        drop_sources(batch, [source])
        add_source(batch.db, source)
        batch.db.executemany(MARK, marks)
        for (arrival,) in arrivals:
            if record := record_at(batch.store, arrival):
                _add_chunk(batch, record, source, _checked_chunk(record))


def _heading_before(batch: Batch, source: Source, position: int) -> Heading:
    query = f"""SELECT heading_at, heading FROM chunks WHERE source = ? AND position < ? AND events
                ORDER BY {BACKWARDS} LIMIT 1"""
    return Heading._make(batch.db.execute(query, (source.id, position)).fetchone() or NO_HEADING)


def _has_events_after(batch: Batch, source: Source, position: int) -> bool:
    query = "SELECT 1 FROM chunks WHERE source = ? AND position > ? AND events"
    return batch.db.execute(query, (source.id, position)).fetchone() is not None


def _add_chunk(batch: Batch, record: Record, source: Source, chunk: Chunk) -> None:
    if _is_indexed(batch, source, chunk):
        if not chunk.title:
            return
        chunk.events = []
    _note_rewinds(batch, source, chunk)
    if rewound := rewound_in(batch.db, source.id):
        chunk = structs.replace(chunk, events=without_rewound(chunk.events, rewound))
    texts = list(indexed_texts(chunk.events, record.arrival, chunk.position))
    heading_before = _heading_before(batch, source, chunk.position)
    heading = batch.add_texts(source, texts, heading_before)
    if heading != heading_before and _has_events_after(batch, source, chunk.position):
        batch.defer(_index_again, source.subject)  # their passages were read without this request

    dialogue_length = sum(len(indexed.text) for indexed in texts if indexed.kind in DIALOGUE)
    total_length = sum(len(indexed.text) + len(indexed.output) for indexed in texts)
    times = [event.time for event in chunk.events if event.time]
    parent = chunk.parent or Parent("", "")
    row = {
        "arrival": record.arrival,
        "source": source.id,
        "position": chunk.position,
        "events": len(chunk.events),
        "said": dialogue_length,
        "worked": total_length - dialogue_length,
        "started": min(times, default=None),
        "ended": max(times, default=None),
        "place": add_place(batch.db, source.id, record.entry.header, chunk.place) or None,
        "branch": chunk.place.branch or None,
        "title": one_line(chunk.title.strip(), MAX_TITLE) or None,
        "opening": one_line(_opening(chunk), MAX_TITLE) or None,
        "parent": parent.session or None,
        "relation": parent.relation or None,
        "heading_at": heading.at,
        "heading": heading.text,
    }
    batch.db.execute(f"INSERT INTO chunks ({', '.join(row)}) VALUES ({placeholders(row)})", list(row.values()))
    batch.defer(_summarise, source.subject)
    for projection in batch.projections:
        if projection.apply_chunk:
            projection.apply_chunk(batch, source.id, record.arrival, chunk)


PROJECTION = Projection(SCHEMA, apply=apply)
