"""Sessions: a row for each chunk that still stands, summed up in its source."""

from crdt.entry import MAX_NUMBER
from crdt.errors import Malformed
from crdt.sessions import CHUNK, PROMPT, RETOLD, Chunk, Parent
from crdt.store import Record, marks
from index.answers import prose
from index.passages import CODES, LAST_SAID, passages_of
from index.projection import Batch, Projection, installed
from index.sources import LAST_TIME, Source, add_place, add_source, drop_sources, number_of, sources_where

MAX_TITLE = 100

SCHEMA = """
    CREATE TABLE chunks (
        arrival INTEGER PRIMARY KEY, source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        position INTEGER, events INTEGER, said INTEGER, worked INTEGER, started INTEGER, ended INTEGER,
        place INTEGER, branch TEXT, title TEXT, opening TEXT, parent TEXT, relation TEXT
    );
    CREATE INDEX chunks_by_source ON chunks (source, position);
"""


def _edge(column: str, order: str) -> str:
    return f"(SELECT {column} FROM chunks WHERE source = sources.id AND {column} NOTNULL ORDER BY {order} LIMIT 1)"


FIRST, LAST = "position, events", "position DESC, events DESC"
SUMMARISE = f"""
    UPDATE sources SET
        (events, said, worked, started, ended) = (
            SELECT sum(events), sum(said), sum(worked), ifnull(min(started), 0), ifnull(max(ended), 0)
            FROM chunks WHERE source = sources.id),
        place = ifnull({_edge("place", FIRST)}, 0),
        branch = ifnull({_edge("branch", LAST)}, ''),
        title = coalesce({_edge("title", LAST)}, {_edge("opening", FIRST)}, ''),
        parent = ifnull({_edge("parent", FIRST)}, ''),
        relation = ifnull({_edge("relation", FIRST)}, '')
    WHERE subject = ? AND kind = '{CHUNK}'
"""


def _summarise(batch: Batch, subject: bytes) -> None:
    batch.db.execute(SUMMARISE, (subject,))


def _line(text: str) -> str | None:
    return " ".join(text[: 4 * MAX_TITLE].split())[:MAX_TITLE] or None


def _standing_source(batch: Batch, record: Record, chunk: Chunk) -> Source | None:
    header = record.entry.header
    number = number_of(header.subject, header.space, header.author, chunk.source)
    known = sources_where(batch.db, "id = ?", number)
    if known and known[0].revision >= chunk.revision:
        return known[0] if known[0].revision == chunk.revision else None
    others = sources_where(batch.db, "subject = ? AND space = ? AND kind = ?", header.subject, header.space, CHUNK)
    retold = [one for one in others if one.store.startswith(RETOLD)]
    if chunk.store.startswith(RETOLD) and len(retold) < len(others):
        return None
    drop_sources(batch, known if chunk.store.startswith(RETOLD) else known + retold)
    source = Source(number, number_of(header.subject), header.subject, CHUNK, header.space, header.author)
    source = source._replace(agent=chunk.agent, session=chunk.session, store=chunk.store, revision=chunk.revision)
    add_source(batch.db, source)
    return source


def apply(batch: Batch, record: Record) -> None:
    if record.entry.header.kind != CHUNK:
        return
    chunk = record.entry.read(Chunk)
    if not (0 <= chunk.position <= MAX_NUMBER and 0 <= chunk.revision <= MAX_NUMBER):
        raise Malformed("A chunk's place in its session is impossible.")
    for event in chunk.events:
        if not 0 <= event.time <= LAST_TIME:
            event.time = 0
    if max((max(event.id, event.answers or 0) for event in chunk.events), default=0) >= 1 << 63:
        raise Malformed("An event's id is out of range.")
    if not (source := _standing_source(batch, record, chunk)):
        return
    passages = list(passages_of(chunk.events, record.arrival, chunk.position))
    batch.add_passages(source, passages)

    said = sum(len(passage.text) for passage in passages if CODES[passage.kind] <= LAST_SAID)
    worked = sum(len(passage.text) + len(passage.output) for passage in passages) - said
    times = [event.time for event in chunk.events if event.time]
    prompts = [event for event in chunk.events if event.kind == PROMPT]
    opening = next((prose.request(event.text) for event in [*filter(prose.is_task, prompts), *prompts]), "")
    parent = chunk.parent or Parent("", "")
    row = {
        "arrival": record.arrival,
        "source": source.id,
        "position": chunk.position,
        "events": len(chunk.events),
        "said": said,
        "worked": worked,
        "started": min(times, default=None),
        "ended": max(times, default=None),
        "place": add_place(batch.db, source.author, chunk.place) or None,
        "branch": chunk.place.branch or None,
        "title": _line(chunk.title),
        "opening": _line(opening),
        "parent": parent.session or None,
        "relation": parent.relation or None,
    }
    batch.db.execute(f"INSERT INTO chunks ({', '.join(row)}) VALUES ({marks(row)})", list(row.values()))
    batch.defer(_summarise, source.subject)
    for projection in installed():
        if projection.apply_chunk:
            projection.apply_chunk(batch, source.id, record.arrival, chunk)


PROJECTION = Projection(SCHEMA, apply=apply)
