"""Comparing the index with the log that it was made from."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from crdt.items import ITEM
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK
from crdt.store import connect_read_only
from index import layout
from index.reader import Index
from index.text import among

FOOTER_END = 8  # a tantivy file ends with its footer, the footer's length and a magic number
HELD = "SELECT subject, kind, min(arrival) FROM payloads JOIN entries ON entry = id GROUP BY subject, kind"


def index_faults(index: Index) -> list[str]:
    try:
        with closing(connect_read_only(index.folder / layout.TABLES)) as db:
            db.execute("BEGIN")
            return list(_faults(index, db))
    except (sqlite3.Error, layout.Unusable, OSError, ValueError) as error:
        return [f"it cannot be read ({error})"]


def _faults(index: Index, db: sqlite3.Connection) -> Iterator[str]:
    if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
        yield "its tables are damaged"
    position, store = layout.checked_position(db, index.store), index.store
    held = store.db.execute(HELD).fetchall()
    erasing = {erasure.entry.header.subject for erasure in store.erasures_after(position.erasure)}
    indexed = {subject for (subject,) in db.execute("SELECT subject FROM sources UNION SELECT subject FROM skipped")}
    due = {
        s
        for s, kind, first in held
        if first <= position.arrival and (kind in (CHUNK, BROADCAST) or kind.startswith(ITEM))
    }
    if lacking := due - indexed - erasing:
        yield f"it lacks {len(lacking):,} of the log's sessions, notes and messages"
    if surplus := indexed - {subject for subject, _, _ in held} - erasing:
        yield f"it holds {len(surplus):,} that the log does not"
    if not all(map(_is_sound, (index.folder / layout.TEXT).iterdir())):
        yield "a file of the text index is damaged"  # and is not for native code to read
        return
    sources = [source for (source,) in db.execute("SELECT DISTINCT source FROM texts")]
    if wordless := sum(not index.text.snapshot.count(among("source", [source])) for source in sources):
        yield f"the words of {wordless:,} are not in the text index"


def _is_sound(path: Path) -> bool:
    """Check a file of a committed segment against the checksum that tantivy wrote into it."""
    with suppress(FileNotFoundError):  # merged away meanwhile
        segments = json.loads(path.with_name("meta.json").read_bytes())["segments"]
        if path.stem not in {segment["segment_id"].replace("-", "") for segment in segments}:
            return True
        with path.open("rb") as file:
            file.seek(-FOOTER_END, 2)
            length = int.from_bytes(file.read(4), "little")
            size, checksum = file.seek(-FOOTER_END - length, 2), 0
            footer = json.loads(file.read(length))
            file.seek(0)
            while block := file.read(min(size - file.tell(), 1 << 20)):
                checksum = zlib.crc32(block, checksum)
        return bool(checksum == footer.get("crc"))
    return True
