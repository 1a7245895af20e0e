"""The index as one caller may see it. Search and answers read through this, so none of them can show too much."""

import re
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import copy
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from crdt.entry import Entry, SpaceId
from crdt.errors import Malformed, PeerError
from crdt.items import Copy, copies_in
from crdt.keys import DeviceId
from crdt.membership import AfterRevocation
from crdt.messages import Broadcast
from crdt.sessions import CHUNK, Chunk, standing
from crdt.store import Record, Store, placeholders
from index.core.bodies import OpenChunks, records_of
from index.core.copies import best_copies, rank
from index.core.ids import AROUND_ID, SHORTEST_ID, printed_id
from index.core.machines import Machines
from index.core.projects import Project, Projects
from index.core.scope import EVERYTHING, Condition, Scope, Visibility
from index.core.sources import SUBAGENT, Source, latest_first, sources_where
from index.projections.verdicts import Verdict
from index.reader.index import Index

if TYPE_CHECKING:
    from index.vectors.hnsw import Graph

MAX_ECHO = 80  # characters of a wrong id that an error repeats
MAX_CHOICES = 8


class StoredItem(NamedTuple):
    source: Source  # `started` and `ended` are when it was created and last changed
    arrival: int
    generation: int
    text: str
    fields: dict[str, Any]

    def members(self, name: str) -> list[str]:
        """Return a set that is stored as one field for each member, such as a note's tags."""
        return sorted(key.removeprefix(f"{name}/") for key in self.fields if key.startswith(f"{name}/"))


class StoredBroadcast(NamedTuple):
    source: Source
    arrival: int
    target: int  # the place that it is for, or 0
    message: Broadcast


class Ruling(NamedTuple):
    verdict: Verdict
    note: Source  # the note that carries it


class Activity(NamedTuple):
    place: int
    sessions: list[int]  # a number for each, without subagents
    latest: int


class WithheldCopy(NamedTuple):
    """Says that a copy exists, and nothing of what it holds."""

    subject: bytes
    space: SpaceId
    author: DeviceId


class IndexView:
    """Lives for one piece of work. Its methods give only what is visible, and one copy of each subject.

    `db` and `store` are for queries inside the `index` package, which must apply `condition` or `allows_entries`.
    """

    def __init__(self, index: Index, visibility: Visibility) -> None:
        self._index = index
        self.visibility = visibility
        self.text = index.text
        self.models = index.models

    def narrowed(self, visibility: Visibility) -> Self:
        """Return a view that shows only what both this one and another policy allow."""
        view = copy(self)
        view.visibility = self.visibility & visibility
        return view

    @property
    def db(self) -> sqlite3.Connection:
        return self._index.db

    @property
    def store(self) -> Store:
        return self._index.store

    @cached_property
    def open_chunks(self) -> OpenChunks:
        return OpenChunks(self.db, self.store)

    @property
    def graph(self) -> "Graph | None":
        return self._index.graph

    @property
    def machines(self) -> Machines:
        return self._index.machines

    @property
    def projects(self) -> Projects:
        return self._index.projects(self.visibility.authors)

    def condition(self, scope: Scope = EVERYTHING) -> Condition:
        """Return SQL that chooses the visible rows of `sources` in a scope."""
        return scope.condition() & self.visibility.condition()

    def copies(self, scope: Scope = EVERYTHING) -> list[Source]:
        """Return every copy of each session, item, broadcast and asset, the latest first."""
        condition, values = self.condition(scope)
        return sources_where(self.db, f"{condition} ORDER BY {latest_first()}, id", *values)

    def sources(self, scope: Scope = EVERYTHING) -> list[Source]:
        """Return each session, item, broadcast and asset once, the latest first."""
        return best_copies(self.copies(scope), lambda source: source, self.machines.own)

    def withheld(self, scope: Scope = EVERYTHING, *, subagents: bool = True) -> int:
        """Count the subjects in a scope of which no copy is visible."""
        if not self.visibility.limited:
            return 0
        counted = Condition("(? OR relation != ?)", [subagents, SUBAGENT])
        return self._count(scope.condition() & counted) - self._count(self.condition(scope) & counted)

    def withheld_copies(self, scope: Scope) -> list[WithheldCopy]:
        if not self.visibility.limited:
            return []
        visible = self.visibility.condition()
        condition = scope.condition() & Condition(f"NOT ({visible.sql})", visible.values)
        rows = self.db.execute(f"SELECT subject, space, author FROM sources WHERE {condition.sql}", condition.values)
        return list(map(WithheldCopy._make, rows))

    def _count(self, condition: Condition) -> int:
        query = f"SELECT count(DISTINCT subject) FROM sources WHERE {condition.sql}"
        return int(self.db.execute(query, condition.values).fetchone()[0])

    def activity(self) -> list[Activity]:
        """Sum up the sessions and notes of each place."""
        condition, values = self.condition(Scope(kinds=[CHUNK, "note"]))
        query = f"""SELECT place, json_group_array(owner) FILTER (WHERE kind = ? AND relation != ?), max(ended)
                    FROM sources WHERE {condition} GROUP BY place"""
        rows = self.db.execute(query, (CHUNK, SUBAGENT, *values))
        return [Activity(place, msgspec.json.decode(sessions), ended) for place, sessions, ended in rows]

    def agents(self) -> list[str]:
        """Return the names of the agents that have recorded anything."""
        condition, values = self.condition()
        query = f"SELECT DISTINCT agent FROM sources WHERE agent != '' AND {condition} ORDER BY agent"
        return [agent for (agent,) in self.db.execute(query, values)]

    def item_copies(self, kind: str, scope: Scope = EVERYTHING) -> list[StoredItem]:
        """Return every copy of the items of a kind, such as `item.note`, in the order of their creation."""
        condition, values = self.condition(scope)
        query = f"""SELECT arrival, generation, text, fields, sources.* FROM items JOIN sources ON source = id
                    WHERE items.kind = ? AND {condition} ORDER BY started, subject, id"""
        return [
            StoredItem(Source(*source), arrival, generation, text, msgspec.msgpack.decode(fields))
            for arrival, generation, text, fields, *source in self.db.execute(query, (kind, *values))
        ]

    def items(self, kind: str, scope: Scope = EVERYTHING) -> list[StoredItem]:
        """Return each item of a kind once, in the order of their creation."""
        return best_copies(self.item_copies(kind, scope), attrgetter("source"), self.machines.own)

    def broadcasts(
        self, scope: Scope = EVERYTHING, *, addressed: bool = False, involving: Collection[Project] | None = None
    ) -> list[StoredBroadcast]:
        """Return each broadcast once, in order of arrival.

        `addressed` keeps those that are for a project, and `involving` those that are from or for these projects.
        """
        condition = self.condition(scope)
        if addressed:
            condition &= Condition("target", [])
        if involving is not None:
            places: list[object] = [place for project in involving for place in project.places]
            listed = placeholders(places)
            condition &= Condition(f"(place IN ({listed}) OR target IN ({listed}))", places + places)
        query = f"""SELECT arrival, target, message, sources.* FROM broadcasts CROSS JOIN sources ON source = id
                    WHERE {condition.sql} ORDER BY arrival"""
        copies = [
            StoredBroadcast(Source(*source), arrival, target, msgspec.msgpack.decode(message, type=Broadcast))
            for arrival, target, message, *source in self.db.execute(query, condition.values)
        ]
        return best_copies(copies, attrgetter("source"), self.machines.own)

    def rulings(self, subjects: Collection[bytes] | None = None) -> dict[bytes, Ruling]:
        """Return the newest verdict on each of these sessions and notes, or on every one that has any."""
        condition = self.condition()
        if subjects is not None:
            condition &= Condition(f"about IN ({placeholders(subjects)})", list(subjects))
        query = f"SELECT about, verdict, sources.* FROM verdicts JOIN sources ON source = id WHERE {condition.sql}"
        judged = [
            (about, Ruling(msgspec.msgpack.decode(verdict, type=Verdict), Source(*source)))
            for about, verdict, *source in self.db.execute(query, condition.values)
        ]
        return dict(sorted(judged, key=lambda pair: (pair[1].verdict.time, pair[1].note.subject)))

    def chunks(self, subject: bytes) -> list[Chunk]:
        """Return a session's chunks from the log, in order and without those that a later reading replaced."""
        visible = {source.author for source in self.copies(Scope(subjects=[subject]))}
        chunks = []
        for _, entry in records_of(self.store, subject):
            if entry.header.kind == CHUNK and entry.header.author in visible and self.allows_entries([entry]):
                with suppress(Malformed):
                    chunks.append((entry.header.author, entry.read(Chunk)))
        return standing(chunks)

    def records_of(self, subject: bytes) -> list[Record]:
        """Return a subject's visible entries from the log, which may be ahead of the index."""
        return [record for record in records_of(self.store, subject) if self.allows_entries([record.entry])]

    def updates_of(self, subject: bytes, up_to: int | None = None) -> dict[SpaceId, Copy]:
        """Return an item's visible updates in each space. `up_to` is an arrival number, for the item as it was then."""
        if up_to is None and not self.visibility.limited:
            return self.store.history_of(subject).copies
        return copies_in(entry for arrival, entry in self.records_of(subject) if up_to is None or arrival <= up_to)

    @cached_property
    def after_revocation(self) -> AfterRevocation:
        return AfterRevocation(self.store, self.machines.rosters)

    def allows_entries(self, entries: Iterable[Entry]) -> bool:
        """Say whether the caller may see all of these entries of the log."""
        return not self.visibility.limited or all(
            self.visibility.allows([entry.header.author], after_revocation=entry in self.after_revocation)
            for entry in entries
        )

    def resolve(self, printed: str, scope: Scope = EVERYTHING) -> Source:
        """Return what an id names: one of Peer's or an agent's own session id, whole or shortened, as pasted."""
        name = printed.strip(AROUND_ID)
        for lookup in _lookups(name):
            condition = lookup & self.condition(scope)
            choices = self._choices(sources_where(self.db, condition.sql, *condition.values))
            if len(choices) == 1:
                return choices[0]
            if choices:
                listed = (f"{printed_id(choice.subject)} ({choice.title or choice.kind})" for choice in choices)
                hint = f"Choose one: {', '.join(list(listed)[:MAX_CHOICES])}."
                raise PeerError(f"{len(choices)} ids begin with {name}.", hint=hint)
        cause = f"Nothing has the id {name[:MAX_ECHO]}." if name else "The id is empty."
        raise PeerError(cause, hint="Take one from `peer search` or `peer sessions`.")

    def _choices(self, copies: list[Source]) -> list[Source]:
        """Return one source for each subject that an id may mean."""
        own = self.machines.own
        # A suggested task's item has no text, and shares its subject with the broadcast that does.
        ranked = sorted(best_copies(copies, lambda source: source, own), key=lambda one: (one.said > 0, rank(one, own)))
        by_subject = {source.subject: source for source in ranked}.values()
        # A subagent's id may begin with its parent's.
        sessions = {source.session for source in by_subject if source.kind == CHUNK}
        return [source for source in by_subject if source.relation != SUBAGENT or source.parent not in sessions]


def _lookups(name: str) -> list[Condition]:
    """Return the ways to read an id, the most exact first."""
    whole = Condition("kind = ? AND session = ?", [CHUNK, name])
    if len(name) < SHORTEST_ID:
        return [whole]
    sql = "(kind = ? AND session BETWEEN ? AND ?)"
    values: list[object] = [CHUNK, name, f"{name}\uffff"]
    if re.fullmatch("[0-9a-fA-F]{1,32}", name):
        sql += " OR subject BETWEEN ? AND ?"
        values += [bytes.fromhex(name.ljust(32, digit)) for digit in "0f"]
    return [whole, Condition(f"({sql})", values)]
