"""Damaging the pages of a log, as a failing disk would."""

import sqlite3
from contextlib import closing

PAGE = 4096


def pages_by_kind(log):
    """Return the page numbers of a closed log by table or index and type, as in "payloads overflow"."""
    with closing(sqlite3.connect(f"file:{log}?immutable=1", uri=True)) as db:
        rows = db.execute("SELECT name || ' ' || pagetype, pageno FROM dbstat ORDER BY name, path").fetchall()
    kinds = {}
    for kind, number in rows:
        kinds.setdefault(kind.replace("sqlite_master", "sqlite_schema"), []).append(number)
    if free := set(range(1, log.stat().st_size // PAGE + 1)) - {number for _, number in rows}:
        trunk = int.from_bytes(log.read_bytes()[32:36])
        kinds |= {"free trunk": [trunk], "free leaf": sorted(free - {trunk}) or [trunk]}
    return kinds


def overwrite(log, number, content=bytes(PAGE)):
    with log.open("r+b") as file:
        file.seek((number - 1) * PAGE)
        file.write(content)


def page_holding(log, query):
    """Return the number of the table page that holds the one value which a query selects."""
    with closing(sqlite3.connect(f"file:{log}?immutable=1", uri=True)) as db:
        (value,) = db.execute(query).fetchone()
    content = log.read_bytes()
    used = [number for kind, numbers in pages_by_kind(log).items() if "free" not in kind for number in numbers]
    return next(number for number in used if value[:48] in content[(number - 1) * PAGE : number * PAGE])
