"""Comparing the index with the log that it was made from."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from crdt.items import ITEM
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK
from crdt.store import Store, connect_read_only
from index.core.text import among
from index.projections import layout
from index.reader.index import Index

FOOTER_END = 8  # a tantivy file ends with its footer, then these bytes: the footer's length and a magic number
BLOCK_BYTES = 1 << 20
FIRST_ARRIVALS = "SELECT subject, kind, min(arrival) FROM payloads JOIN entries ON entry = id GROUP BY subject, kind"


def index_faults(index: Index) -> list[str]:
    """Return a phrase for each thing that is wrong with the index."""
    try:
        with closing(connect_read_only(index.folder / layout.TABLES)) as db:
            db.execute("BEGIN")
            return [*_table_faults(db, index.store), *_text_faults(db, index)]
    except (sqlite3.Error, layout.Unusable, OSError, ValueError) as error:
        return [f"it cannot be read ({error})"]


def _table_faults(db: sqlite3.Connection, store: Store) -> Iterator[str]:
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        yield "its tables are damaged"
    position = layout.checked_position(db, store)
    in_log = set()
    expected = set()
    for subject, kind, first_arrival in store.db.execute(FIRST_ARRIVALS).fetchall():
        in_log.add(subject)
        if first_arrival <= position.arrival and (kind in (CHUNK, BROADCAST) or kind.startswith(ITEM)):
            expected.add(subject)
    being_erased = {erasure.entry.header.subject for erasure in store.erasures_after(position.erasure)}
    indexed = {subject for (subject,) in db.execute("SELECT subject FROM sources UNION SELECT subject FROM skipped")}
    if missing := expected - indexed - being_erased:
        yield f"it lacks {len(missing):,} of the log's sessions, notes and messages"
    if surplus := indexed - in_log - being_erased:
        yield f"it holds {len(surplus):,} that the log does not"


def _text_faults(db: sqlite3.Connection, index: Index) -> Iterator[str]:
    if not all(map(_matches_its_checksum, (index.folder / layout.TEXT).iterdir())):
        yield "a file of the text index is damaged"
        return  # a damaged file could crash the native code that searches it
    sources = [source for (source,) in db.execute("SELECT DISTINCT source FROM texts")]
    if missing := [source for source in sources if not index.text.snapshot.count(among("source", [source]))]:
        yield f"the words of {len(missing):,} are not in the text index"


def _matches_its_checksum(path: Path) -> bool:
    """Check a file of a committed segment against the checksum that tantivy wrote into it. Any other file passes."""
    with suppress(FileNotFoundError):  # its segment was merged away meanwhile
        segments = json.loads(path.with_name("meta.json").read_bytes())["segments"]
        if path.stem not in {segment["segment_id"].replace("-", "") for segment in segments}:
            return True
        with path.open("rb") as file:
            file.seek(-FOOTER_END, os.SEEK_END)
            footer_length = int.from_bytes(file.read(4), "little")
            content_length = file.seek(-FOOTER_END - footer_length, os.SEEK_END)
            footer = json.loads(file.read(footer_length))
            file.seek(0)
            checksum = 0
            while block := file.read(min(content_length - file.tell(), BLOCK_BYTES)):
                checksum = zlib.crc32(block, checksum)
        return bool(checksum == footer.get("crc"))
    return True
