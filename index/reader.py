"""Reading the index, from any thread, and from any process even on a read-only home."""

import re
import sqlite3
import threading
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import msgspec

from crdt.errors import Malformed, PeerError
from crdt.messages import Broadcast
from crdt.roster import STATEMENTS
from crdt.sessions import CHUNK, Chunk, standing
from crdt.store import Store, connect_read_only, marks
from index import layout
from index.arrangements import arrangements_in, state_of, workspaces_in
from index.bodies import records_of
from index.layout import Unusable
from index.machines import Machines
from index.models.library import Models
from index.projects import Project, Projects, evidence_of
from index.scope import EVERYTHING, Scope
from index.sources import SUBAGENT, Source, sources_where
from index.text import Text

if TYPE_CHECKING:
    from index.vectors.hnsw import Graph

ID_LENGTH, SHORTEST_ID = 12, 4
AROUND_ID = "\"'`“”‘’[]()<>.,:;…#* \t\r\n"
OPEN_ATTEMPTS = 3
MAX_ECHO = 80


class StoredItem(NamedTuple):
    source: Source  # `started` and `ended` are when it was created and last changed
    arrival: int
    generation: int
    text: str
    fields: dict[str, Any]

    def members(self, name: str) -> list[str]:
        return sorted(key.removeprefix(f"{name}/") for key in self.fields if key.startswith(f"{name}/"))


class StoredBroadcast(NamedTuple):
    source: Source
    arrival: int
    target: int  # the place that it is for, or 0
    message: Broadcast


def printed_id(subject: bytes) -> str:
    return subject.hex()[:ID_LENGTH]


class Index:
    def __init__(self, folder: Path, log: Path, text: Text, models: Models) -> None:
        self.folder, self.log, self.text, self.models = folder, log, text, models
        self.graph: Graph | None = None  # set by the writer once it holds every stored vector
        self._thread = threading.local()
        self._machines: tuple[object, Machines] | None = None
        self._projects: tuple[object, Projects] | None = None

    @classmethod
    def open(cls, root: Path, log: Path, models: Models | None = None) -> Self:
        """Open the current build beside its writer, or without one."""
        for attempt in reversed(range(OPEN_ATTEMPTS)):
            if not (folder := layout.current(root)):
                raise Unusable("Nothing is indexed on this machine yet.")
            try:
                index = cls(folder, log, Text(folder / layout.TEXT, read_only=True), models or Models())
                layout.checked_position(index.db, index.store)
                return index
            except (OSError, ValueError, sqlite3.Error) as error:  # also when the writer has just replaced a file
                if not attempt:
                    raise Unusable(f"The index cannot be read: {error}.") from error
        raise AssertionError

    @property
    def db(self) -> sqlite3.Connection:
        if not hasattr(self._thread, "db"):
            self._thread.db = connect_read_only(self.folder / layout.TABLES)
        return self._thread.db  # type: ignore[no-any-return]

    @property
    def store(self) -> Store:
        if not hasattr(self._thread, "store"):
            self._thread.store = Store.open(self.log)
        return self._thread.store  # type: ignore[no-any-return]

    @property
    def machines(self) -> Machines:
        query = f"SELECT count(*), total(state) FROM entries INDEXED BY by_kind WHERE kind IN ({marks(STATEMENTS)})"
        state = self.store.db.execute(query, tuple(STATEMENTS)).fetchone()
        if not self._machines or self._machines[0] != state:
            me = self.store.device()
            self._machines = state, Machines(me, self.store.rosters(me))
        return self._machines[1]

    @property
    def projects(self) -> Projects:
        machines = self.machines
        state = machines, self.db.execute("SELECT count(*), sum(id >> 24) FROM places").fetchone(), state_of(self.db)
        if not self._projects or self._projects[0] != state:
            evidence = (evidence_of(*row) for row in self.db.execute("SELECT * FROM places"))
            self._projects = (
                state,
                Projects(evidence, machines.me, machines.first_key, arrangements_in(self.db), workspaces_in(self.db)),
            )
        return self._projects[1]

    def sources(self, scope: Scope = EVERYTHING) -> list[Source]:
        """Return the visible sources, the latest first."""
        condition, values = scope.condition()
        found = sources_where(self.db, f"{condition} ORDER BY ended DESC, id", *values)
        return list(filter(scope.visibility.allows, found))

    def session_count(self) -> int:
        query = "SELECT count(DISTINCT subject) FROM sources WHERE kind = ? AND relation != ?"
        return int(self.db.execute(query, (CHUNK, SUBAGENT)).fetchone()[0])

    def skipped_count(self) -> int:
        """Return how many bodies could not be read."""
        query = "SELECT (SELECT count(*) FROM skipped) + (SELECT total(skipped) FROM items)"
        return int(self.db.execute(query).fetchone()[0])

    def items(self, kind: str, scope: Scope = EVERYTHING, after: int = 0) -> list[StoredItem]:
        """Return the items of a kind, such as `item.note`, that changed after an arrival number; the oldest first."""
        condition, values = scope.condition()
        query = f"""SELECT arrival, generation, text, fields, sources.* FROM items JOIN sources ON source = id
                    WHERE items.kind = ? AND arrival > ? AND {condition} ORDER BY started, id"""
        found = (
            StoredItem(Source(*source), arrival, generation, text, msgspec.msgpack.decode(fields))
            for arrival, generation, text, fields, *source in self.db.execute(query, (kind, after, *values))
        )
        return [item for item in found if scope.visibility.allows(item.source)]

    def broadcasts(
        self, projects: Collection[Project] | None = None, after: int = 0, scope: Scope = EVERYTHING
    ) -> list[StoredBroadcast]:
        """Return the broadcasts from or for some projects, in order of arrival."""
        condition, values = scope.condition()
        if projects is not None:
            places = [place for project in projects for place in project.places]
            condition += f" AND (place IN ({marks(places)}) OR target IN ({marks(places)}))"
            values += places * 2
        query = f"""SELECT arrival, target, message, sources.* FROM broadcasts CROSS JOIN sources ON source = id
                    WHERE arrival > ? AND {condition} ORDER BY arrival"""
        found = (
            StoredBroadcast(Source(*source), arrival, target, msgspec.msgpack.decode(message, type=Broadcast))
            for arrival, target, message, *source in self.db.execute(query, (after, *values))
        )
        return [broadcast for broadcast in found if scope.visibility.allows(broadcast.source)]

    def chunks(self, subject: bytes, scope: Scope = EVERYTHING) -> list[Chunk]:
        """Return a session's standing chunks from the log, in order."""
        visible = {
            (source.space, source.author)
            for source in sources_where(self.db, "subject = ?", subject)
            if scope.visibility.allows(source)
        }
        found = []
        for _, entry in records_of(self.store, subject):
            if entry.header.kind == CHUNK and (entry.header.space, entry.header.author) in visible:
                try:
                    found.append((entry.header.author, entry.read(Chunk)))
                except Malformed:
                    continue
        return standing(found)

    def resolve(self, printed: str, scope: Scope = EVERYTHING) -> Source:
        """Return what an id names: one of Peer's or an agent's own session id, whole or shortened, as pasted."""
        name = printed.strip(AROUND_ID)
        lookups: list[tuple[str, list[object]]] = [("kind = ? AND session = ?", [CHUNK, name])]
        if len(name) >= SHORTEST_ID:
            condition, values = "(kind = ? AND session BETWEEN ? AND ?)", list[object]([CHUNK, name, f"{name}\uffff"])
            if re.fullmatch("[0-9a-fA-F]{1,32}", name):
                condition += " OR subject BETWEEN ? AND ?"
                values += [bytes.fromhex(name.ljust(32, digit)) for digit in "0f"]
            lookups.append((condition, values))
        narrowed, narrowing = scope.condition()
        for condition, values in lookups:
            found = sources_where(self.db, f"({condition}) AND {narrowed} ORDER BY events, id", *values, *narrowing)
            fullest = {source.subject: source for source in found if scope.visibility.allows(source)}
            # A subagent's id may begin with its parent's.
            sessions = {source.session for source in fullest.values() if source.kind == CHUNK}
            choices = [one for one in fullest.values() if one.relation != SUBAGENT or one.parent not in sessions]
            if len(choices) == 1:
                return choices[0]
            if choices:
                listed = ", ".join(f"{printed_id(one.subject)} ({one.title or one.kind})" for one in choices[:8])
                raise PeerError(f"{len(choices)} ids begin with {name}.", hint=f"Choose one: {listed}.")
        cause = f"Nothing has the id {name[:MAX_ECHO]}." if name else "The id is empty."
        raise PeerError(cause, hint="Take one from `peer search` or `peer sessions`.")
