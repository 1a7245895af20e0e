"""Reading the index, from any thread, and from any process even on a read-only home."""

import sqlite3
import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from crdt.keys import DeviceId
from crdt.roster import STATEMENTS
from crdt.sessions import CHUNK
from crdt.store import Store, connect_read_only, placeholders
from index.core.evidence import clues_in, evidence_in, evidence_state
from index.core.machines import Machines
from index.core.project_overrides import overrides_in, state_of, workspaces_in, written_by_others
from index.core.projects import Projects
from index.core.scope import all_among
from index.core.sources import SUBAGENT
from index.core.text import Text
from index.models.library import Models
from index.projections import layout
from index.projections.layout import Unusable

if TYPE_CHECKING:
    from index.vectors.hnsw import Graph

OPEN_ATTEMPTS = 3


class Counts(NamedTuple):
    sessions: int
    skipped: int  # bodies that could not be read


class Index:
    """The open files of one build. It applies no trust policy: read it through an `IndexView`."""

    def __init__(self, folder: Path, log: Path, text: Text, models: Models) -> None:
        self.folder, self.log, self.text, self.models = folder, log, text, models
        self.graph: Graph | None = None  # set by the writer once it holds every stored vector
        self._thread = threading.local()
        self._machines: tuple[object, Machines] | None = None
        self._projects: tuple[object, dict[frozenset[DeviceId] | None, Projects]] | None = None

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
            self._thread.db.create_function("all_among", 2, all_among, deterministic=True)
        return self._thread.db  # type: ignore[no-any-return]

    @property
    def store(self) -> Store:
        if not hasattr(self._thread, "store"):
            self._thread.store = Store.open(self.log)
        return self._thread.store  # type: ignore[no-any-return]

    @property
    def machines(self) -> Machines:
        query = (
            f"SELECT count(*), total(state) FROM entries INDEXED BY by_kind WHERE kind IN ({placeholders(STATEMENTS)})"
        )
        state = self.store.db.execute(query, tuple(STATEMENTS)).fetchone()
        if not self._machines or self._machines[0] != state:
            me = self.store.device()
            self._machines = state, Machines(me, self.store.rosters(me))
        return self._machines[1]

    def projects(self, authors: frozenset[DeviceId] | None) -> Projects:
        """Return the projects as the entries of these devices show them. None stands for every device."""
        machines = self.machines
        db = self.db
        state = machines, evidence_state(db), state_of(db)
        cached = self._projects
        if not cached or cached[0] != state:
            evidence = evidence_in(db, machines.own)
            every = Projects(
                evidence, machines.me, machines.first_key, overrides_in(db), workspaces_in(db), clues_in(db)
            )
            cached = self._projects = state, {None: every}
        by_authors = cached[1]
        if authors is not None and authors not in by_authors:
            hidden = written_by_others(db, authors)
            by_authors[authors] = by_authors[None].limited_to(lambda place: place.writer in authors, hidden)
        return by_authors[authors]

    def counts(self) -> Counts:
        sessions = "SELECT count(DISTINCT subject) FROM sources WHERE kind = ? AND relation != ?"
        skipped = "SELECT (SELECT count(*) FROM skipped) + (SELECT total(skipped) FROM items)"
        return Counts(
            sessions=self.db.execute(sessions, (CHUNK, SUBAGENT)).fetchone()[0],
            skipped=int(self.db.execute(skipped).fetchone()[0]),
        )
