"""Looking up work records within a scope. Every answer goes through here, so none can show what is not visible."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

from crdt.sessions import CHUNK
from index.answers.names import Kind
from index.answers.walking import At, Walk
from index.passages import located
from index.projections.verdicts import ACCEPTED, Verdict, rulings
from index.reader import Index
from index.scope import Scope
from index.search import matching
from index.search.query import parse
from index.search.request import Request
from index.sources import SUBAGENT, Source, sources_where
from index.text import within

CHUNKS = "(SELECT arrival, source, position, ifnull(ended, 0) AS time FROM chunks)"
JOINED = f"work CROSS JOIN {CHUNKS} USING (arrival) CROSS JOIN sources ON source = sources.id"
SHORT_WORD = re.compile("[a-z0-9]{1,3}")
LISTED = "(SELECT value FROM json_each(?))"


class Trace(NamedTuple):
    """One work record."""

    name: int
    state: int
    event: int
    source: int
    time: int  # when its chunk ended
    arrival: int
    number: int

    @property
    def at(self) -> At:
        return At(self.arrival, self.number)


def listed(numbers: Iterable[int]) -> str:
    return json.dumps(list(numbers))


def thread_of(source: Source) -> tuple[str, str]:
    """Return what a session and its subagents have in common."""
    return source.agent, source.parent if source.relation == SUBAGENT else source.session


class Records:
    """Lives for one answer. With `redact`, events are redacted before anything cuts a secret in half."""

    def __init__(self, index: Index, scope: Scope, redact: Callable[[str], str] | None = None) -> None:
        self.index, self.scope, self.db = index, scope, index.db
        self.redact = redact or str
        self.walk = Walk(index.db, index.store, redact)
        self._sources: dict[int, Source] = {}

    @cached_property
    def condition(self) -> tuple[str, list[object]]:
        """SQL that chooses the visible `sources`."""
        condition, values = self.scope.condition()
        if self.scope.visibility.limited:
            # Nothing else decides whether a session is visible, so one of each sort is asked about.
            sorts = sources_where(self.db, f"kind = ? AND {condition} GROUP BY author, space, suspect", CHUNK, *values)
            for hidden in filterfalse(self.scope.visibility.allows, sorts):
                condition += " AND (author, space, suspect) != (?, ?, ?)"
                values += [hidden.author, hidden.space, hidden.suspect]
        return condition, values

    def within(self, **narrower: object) -> "Records":
        records = Records(self.index, replace(self.scope, **narrower), self.redact)  # type: ignore[arg-type]
        records.walk = self.walk
        return records

    def source(self, number: int) -> Source:
        """Return a source, or a blank one if it was erased since its record was read."""
        if number not in self._sources:
            found = sources_where(self.db, "id = ?", number)
            self._sources[number] = found[0] if found else Source(number, 0, b"", CHUNK, b"", b"")
        return self._sources[number]

    def verdict(self, source: Source) -> Verdict | None:
        ruling = rulings(self.index, [source.subject], self.scope.visibility).get(source.subject)
        return ruling.verdict if ruling else None

    def stands(self, source: Source) -> bool:
        """Whether nobody has marked a session or note as rejected, superseded or stale."""
        verdict = self.verdict(source)
        return not verdict or verdict.state == ACCEPTED

    def latest_sessions(self, limit: int, *, subagents: bool = False) -> list[Source]:
        condition, values = self._sessions(subagents)
        latest: dict[bytes, int] = {}
        query = f"SELECT subject, id FROM sources WHERE {condition} ORDER BY ended DESC, id"
        with closing(self.db.execute(query, values)) as rows:
            while len(latest) < limit and (row := rows.fetchone()):
                latest.setdefault(*row)
        return list(map(self.source, latest.values()))

    def session_count(self, *, subagents: bool = False) -> int:
        condition, values = self._sessions(subagents)
        query = f"SELECT count(DISTINCT subject) FROM sources WHERE {condition}"
        return int(self.db.execute(query, values).fetchone()[0])

    def _sessions(self, subagents: bool) -> tuple[str, list[object]]:
        condition, values = self.condition
        return f"kind = ? AND events AND (? OR relation != ?) AND {condition}", [CHUNK, subagents, SUBAGENT, *values]

    def passages(self, words: str, kinds: Sequence[str], limit: int) -> list[tuple[Source, At]]:
        """Return the best passages that have all the words. Unlike a search, this never settles for less."""
        question, snapshot = parse(words), self.index.text.snapshot
        if not question.words:
            return []
        filters = matching.filters_of(self.index, Request(words, 0, self.scope, kinds))
        found = [address for _, address in snapshot.best(within(matching.every_word(question), filters.visible), limit)]
        pairs = zip(snapshot.column("source", found), snapshot.column("at", found), strict=True)
        return [(self.source(source), At(*located(at))) for source, at in pairs]

    def names(self, kind: Kind, parts: Sequence[str]) -> dict[int, str]:
        """Return the keys that hold all the parts in any case, the short ones as words. Some may not be visible."""
        if any("\0" in part for part in parts):  # SQLite would end the pattern there
            return {}
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", part) + "%" for part in parts]
        tests = "".join(" AND key LIKE ? ESCAPE '\\'" for _ in parts)
        found = dict(self.db.execute(f"SELECT id, key FROM names WHERE {kind.holds('id')}{tests}", patterns))
        for part in filter(SHORT_WORD.fullmatch, parts):
            word = re.compile(rf"(?<![a-z0-9]){part}(?![a-z0-9])", re.I)
            found = {name: key for name, key in found.items() if word.search(key)}
        return found

    def keys(self, names: Iterable[int]) -> dict[int, str]:
        return dict(self.db.execute(f"SELECT id, key FROM names WHERE id IN {LISTED}", (listed(names),)))

    def traces(self, names: Iterable[int], state: int | None = None, limit: int = -1) -> list[Trace]:
        """Return the records with these names, the latest first."""
        narrower = "" if state is None else f" AND state = {state:d}"
        return self._traces(JOINED, f"name IN {LISTED}{narrower}", [listed(names)], limit)

    def traces_in(self, sources: Iterable[int], kind: Kind) -> list[Trace]:
        tables = f"sources CROSS JOIN {CHUNKS} ON source = sources.id CROSS JOIN work USING (arrival)"
        return self._traces(tables, f"sources.id IN {LISTED} AND {kind.holds('+name')}", [listed(sources)], -1)

    def latest(self, kind: Kind, limit: int) -> list[Trace]:
        return self._traces(JOINED, kind.holds("name"), [], limit)

    def _traces(self, tables: str, chosen: str, given: list[str], limit: int) -> list[Trace]:
        condition, values = self.condition
        query = f"""SELECT name, state, event, source, time, arrival, number FROM {tables}
                    WHERE {chosen} AND {condition}
                    ORDER BY time DESC, sources.parent != '', sources.subject, position DESC, number DESC LIMIT ?"""
        return list(map(Trace._make, self.db.execute(query, (*given, *values, limit))))

    def sessions_with(self, names: Iterable[int]) -> int:
        """Count the sessions with such records. Subagents count with their parent, and a fork's copies not at all."""
        condition, values = self.condition
        query = f"""SELECT count(DISTINCT thread) FROM (
                        SELECT iif(relation = ?, parent, session) AS thread, min(((parent != '') << 50) + started)
                        FROM {JOINED} WHERE name IN {LISTED} AND {condition} GROUP BY event)"""
        return int(self.db.execute(query, (SUBAGENT, listed(names), *values)).fetchone()[0])

    def originals(self, traces: Sequence[Trace]) -> list[Trace]:
        """Keep one of each record that a fork or a second machine has copied, in the session where it first stood."""
        first: dict[tuple[int, int], Trace] = {}
        for trace in traces:
            other = first.setdefault((trace.name, trace.event), trace)
            if other is not trace and self._seniority(trace) < self._seniority(other):
                first[trace.name, trace.event] = trace
        return [trace for trace in traces if first[trace.name, trace.event] is trace]

    def _seniority(self, trace: Trace) -> tuple[bool, int, int]:
        source = self.source(trace.source)
        return bool(source.parent), source.started, source.id
