"""Writes files and databases into a folder that stands for an agent's store."""

import json
import sqlite3
from contextlib import closing


def lay_out(store, files):
    """Write each file from bytes, text, records (`.jsonl`), a value (`.json`), or a database's rows or SQL."""
    for name, content in files.items():
        path = store / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif is_database(name):
            path.unlink(missing_ok=True)
            with closing(sqlite3.connect(path)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                if isinstance(content, str):
                    db.executescript(content)
                else:
                    fill(db, content)
        elif isinstance(content, str):
            path.write_text(content)
        elif name.endswith(".jsonl"):
            path.write_text("".join(f"{json.dumps(record)}\n" for record in content))
        else:
            path.write_text(json.dumps(content, indent=1))
    return store


def is_database(name):
    return str(name).endswith((".db", ".sqlite", ".vscdb"))


def fill(db, tables):
    """Make tables from rows, each indexed by the columns that look like keys. Lists and objects become JSON."""
    for table, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows for column in row))
        db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        values = [[cell(row.get(column)) for column in columns] for row in rows]
        db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", values)
        for column in {"id", "key", "session_id", "message_id"}.intersection(columns):
            db.execute(f"CREATE INDEX {table}_{column} ON {table} ({column})")


def cell(value):
    return json.dumps(value) if type(value) in (dict, list) else value
