"""Purging an SQLite file in place."""

import random
import re
import sqlite3
from contextlib import closing

import pytest

from crdt.unused_bytes import Purger


@pytest.mark.parametrize("layout", ["", "WITHOUT ROWID"])
def test_no_copy_of_a_deleted_row_stays_and_every_other_row_does(tmp_path, layout):
    path = tmp_path / "rows.db"
    rng = random.Random(1)
    rows = {}
    stale_copies = 0
    with closing(Purger()) as purger, closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
        db.execute(f"CREATE TABLE rows (id INTEGER PRIMARY KEY, text TEXT) {layout}")
        deleted = []

        def in_file():
            return set(map(int, set(re.findall(rb"<(\d{9})>", path.read_bytes())))) & set(deleted)

        for _ in range(6):
            for number in rng.sample(range(10**8, 10**9), 1500):
                rows[number] = f"<{number}>" * rng.choice([1, 3, 9, 27, 27, 27, 500])
                db.execute("INSERT INTO rows VALUES (?, ?)", (number, rows[number]))
            for number in rng.sample(sorted(rows), 200):
                db.execute("DELETE FROM rows WHERE id = ?", (number,))
                deleted.append(number)
                del rows[number]
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            stale_copies += len(in_file())
            pages = db.execute("PRAGMA page_count").fetchall()

            assert purger.purge(path)
            db.execute("PRAGMA shrink_memory")

            assert in_file() == set()
            assert db.execute("PRAGMA page_count").fetchall() == pages, "the file was rewritten"
        assert stale_copies, "`secure_delete` alone would have done"
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert dict(db.execute("SELECT * FROM rows")) == rows

        db.execute("DELETE FROM rows")
        db.commit()
        assert purger.purge(path)
        assert path.stat().st_size < 20_000
