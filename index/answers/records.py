"""Looks up work records within a scope. Every answer goes through here, so none can show what is not visible.

A work record says that one event touched a file, ran a command, met an error or asked a question. The path, command,
error or question is its key, and the number that stands for the key is its name.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from crdt.sessions import CHUNK
from index.core.indexed_texts import located
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source, latest_first, sources_where
from index.core.text import within
from index.extract.event_reader import EventReader, EventRef
from index.extract.names import Kind
from index.projections.verdicts import ACCEPTED, Verdict
from index.reader.view import IndexView
from index.search import matching
from index.search.query import parse
from index.search.request import Request

CHUNKS = "(SELECT arrival, source, position, ifnull(ended, 0) AS time FROM chunks)"
JOINED = f"work CROSS JOIN {CHUNKS} USING (arrival) CROSS JOIN sources ON source = sources.id"
SHORT_WORD = re.compile("[a-z0-9]{1,3}")
LISTED = "(SELECT value FROM json_each(?))"


class WorkRecord(NamedTuple):
    """A row of the `work` table, with the source and time of its chunk."""

    name: int
    state: int  # for a file, whether it was edited; for a command, its `Outcome`
    event: int
    source: int
    time: int  # when its chunk ended
    arrival: int
    number: int

    @property
    def at(self) -> EventRef:
        return EventRef(self.arrival, self.number)


def listed(numbers: Iterable[int]) -> str:
    """Return the value to bind to `LISTED`."""
    return json.dumps(list(numbers))


def main_session_of(source: Source) -> tuple[str, str]:
    """Return the agent and id of a session, or for a subagent those of its parent."""
    return source.agent, source.parent if source.relation == SUBAGENT else source.session


class Records:
    """The visible work records in a scope. It caches what it reads, so make a new one for each answer.

    With `redact`, events are redacted before anything can cut a secret in half.
    """

    def __init__(self, view: IndexView, scope: Scope, redact: Callable[[str], str] | None = None) -> None:
        self.view = view
        self.scope = scope
        self.db = view.db
        self.redact = redact or str
        self.reader = EventReader(view.open_chunks, redact)
        self._sources: dict[int, Source] = {}

    @cached_property
    def condition(self) -> tuple[str, list[object]]:
        """SQL that chooses the visible `sources`."""
        return self.view.condition(self.scope)

    def within(self, **fields: object) -> "Records":
        """Return the records of a scope that differs from this one in some fields."""
        records = Records(self.view, replace(self.scope, **fields), self.redact)  # type: ignore[arg-type]
        records.reader = self.reader
        return records

    def source(self, number: int) -> Source:
        """Return a source, or a blank one if it was erased since its record was read."""
        if number not in self._sources:
            sources = sources_where(self.db, "id = ?", number)
            self._sources[number] = sources[0] if sources else Source(number, 0, b"", CHUNK, b"", b"")
        return self._sources[number]

    def verdict(self, source: Source) -> Verdict | None:
        ruling = self.view.rulings([source.subject]).get(source.subject)
        return ruling.verdict if ruling else None

    def is_current(self, source: Source) -> bool:
        """Say whether a session or note is not marked as rejected, superseded or stale."""
        verdict = self.verdict(source)
        return not verdict or verdict.state == ACCEPTED

    def latest_sessions(self, limit: int, *, subagents: bool = False) -> list[Source]:
        """Return each session once, the latest first."""
        condition, values = self._sessions(subagents)
        latest: set[bytes] = set()
        query = f"SELECT subject FROM sources WHERE {condition} ORDER BY {latest_first()}, id"
        with closing(self.db.execute(query, values)) as rows:
            while len(latest) < limit and (row := rows.fetchone()):
                latest.add(row[0])
        chosen = self.view.sources(replace(self.scope, kinds=[CHUNK], subjects=list(latest)))
        return [source for source in chosen if source.events]

    def session_count(self, *, subagents: bool = False) -> int:
        condition, values = self._sessions(subagents)
        query = f"SELECT count(DISTINCT subject) FROM sources WHERE {condition}"
        return int(self.db.execute(query, values).fetchone()[0])

    def _sessions(self, subagents: bool) -> tuple[str, list[object]]:
        condition, values = self.condition
        return f"kind = ? AND events AND (? OR relation != ?) AND {condition}", [CHUNK, subagents, SUBAGENT, *values]

    def passages(self, words: str, kinds: Sequence[str], limit: int) -> list[tuple[Source, EventRef]]:
        """Return the best passages that have all the words. Unlike a search, this never settles for less."""
        question = parse(words)
        snapshot = self.view.text.snapshot
        if not question.words:
            return []
        filters = matching.filters_of(self.view, Request(words, 0, self.scope, kinds))
        query = within(matching.every_word(question), filters.visible)
        addresses = [address for _, address in snapshot.best(query, limit)]
        pairs = zip(snapshot.column("source", addresses), snapshot.column("at", addresses), strict=True)
        return [(self.source(source), EventRef(*located(at))) for source, at in pairs]

    def names_with(self, kind: Kind, parts: Sequence[str]) -> dict[int, str]:
        """Return the names and keys that contain all the parts in any case, and the short parts as whole words.

        Some may belong only to records that are not visible.
        """
        keys = self.names_with_any(kind, [[part] for part in parts])
        for part in filter(SHORT_WORD.fullmatch, parts):
            word = re.compile(rf"(?<![a-z0-9]){part}(?![a-z0-9])", re.I)
            keys = {name: key for name, key in keys.items() if word.search(key)}
        return keys

    def names_with_any(self, kind: Kind, choices: Sequence[Sequence[str]]) -> dict[int, str]:
        """Return the names and keys that contain a part from each choice. Some may not be visible."""
        parts = [part for choice in choices for part in choice]
        if any("\0" in part for part in parts):  # SQLite would end the pattern there
            return {}
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", part) + "%" for part in parts]
        like = "key LIKE ? ESCAPE '\\'"
        tests = "".join(f" AND ({' OR '.join([like] * len(choice))})" for choice in choices)
        return dict(self.db.execute(f"SELECT id, key FROM names WHERE {kind.holds('id')}{tests}", patterns))

    def keys(self, names: Iterable[int]) -> dict[int, str]:
        """Return the key of each name."""
        return dict(self.db.execute(f"SELECT id, key FROM names WHERE id IN {LISTED}", (listed(names),)))

    def named(self, names: Iterable[int], state: int | None = None, limit: int = -1) -> list[WorkRecord]:
        """Return the records with these names, the latest first."""
        with_state = "" if state is None else f" AND state = {state:d}"
        return self._select(JOINED, f"name IN {LISTED}{with_state}", [listed(names)], limit)

    def in_sources(self, sources: Iterable[int], kind: Kind) -> list[WorkRecord]:
        """Return some sessions' records of one kind, the latest first."""
        tables = f"sources CROSS JOIN {CHUNKS} ON source = sources.id CROSS JOIN work USING (arrival)"
        return self._select(tables, f"sources.id IN {LISTED} AND {kind.holds('+name')}", [listed(sources)], -1)

    def latest(self, kind: Kind, limit: int) -> list[WorkRecord]:
        """Return the latest records of one kind."""
        return self._select(JOINED, kind.holds("name"), [], limit)

    def _select(self, tables: str, chosen: str, given: list[str], limit: int) -> list[WorkRecord]:
        condition, values = self.condition
        query = f"""SELECT name, state, event, source, time, arrival, number FROM {tables}
                    WHERE {chosen} AND {condition}
                    ORDER BY time DESC, sources.parent != '', sources.subject, position DESC, number DESC LIMIT ?"""
        return list(map(WorkRecord._make, self.db.execute(query, (*given, *values, limit))))

    def sessions_with(self, names: Iterable[int]) -> int:
        """Count the sessions with such records. Subagents count with their parent, and a fork's copies not at all."""
        condition, values = self.condition
        query = f"""SELECT count(DISTINCT main_session) FROM (
                        SELECT iif(relation = ?, parent, session) AS main_session, min(((parent != '') << 50) + started)
                        FROM {JOINED} WHERE name IN {LISTED} AND {condition} GROUP BY event)"""
        return int(self.db.execute(query, (SUBAGENT, listed(names), *values)).fetchone()[0])

    def originals(self, records: Sequence[WorkRecord]) -> list[WorkRecord]:
        """Keep one of each record that a fork or a second machine has copied, in the session where it first stood."""
        first: dict[tuple[int, int], WorkRecord] = {}
        for record in records:
            other = first.setdefault((record.name, record.event), record)
            if other is not record and self._seniority(record) < self._seniority(other):
                first[record.name, record.event] = record
        return [record for record in records if first[record.name, record.event] is record]

    def _seniority(self, record: WorkRecord) -> tuple[bool, int, int]:
        source = self.source(record.source)
        return bool(source.parent), source.started, source.id
