"""A real log and its index in one process, with no background peer."""

import itertools

from crdt.body import pack
from crdt.entry import Draft, new_subject
from crdt.items import NOTE, edit_item
from crdt.log import Log
from crdt.sessions import CHUNK, Chunk, Event, Place, event_id, session_subject
from crdt.store import Store
from index.core.scope import UNRESTRICTED
from index.models.library import Models
from index.projections import layout
from index.projections.follower import Follower
from index.reader.index import Index
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.search import engine
from index.search.request import Request

NOW = 1_800_000_000_000
DAY = 86_400_000


def session(name, steps, *, time=NOW - DAY, project="shop", agent="claude", **chunk):
    """Return a session's draft. A step is a prompt's text, (kind, text), or ("command", script, output)."""
    events = []
    numbers = itertools.count()
    for step in steps:
        kind, text, *outputs = ("prompt", step) if isinstance(step, str) else step
        number = next(numbers)
        call = Event(event_id(f"{name}/{number}"), kind, time + 3000 * number, text)
        events.append(call)
        for output in outputs:
            events.append(Event(event_id(f"{name}/{next(numbers)}"), "output", call.time, output, call.id))
    fields = {"source": name, "revision": 0, "position": 0, "events": events, "place": Place(f"/src/{project}")}
    return Draft(CHUNK, session_subject(agent, name), pack(Chunk(agent, name, **fields | chunk)))


def note(text, *, time=NOW - DAY):
    return Draft(NOTE, new_subject(), edit_item([], time, text))


class IndexedLog:
    """A log whose index catches up after each `add`."""

    def __init__(self, folder, log, models):
        self.folder = folder
        self.log = log
        self.models = models
        self.follower = None
        self.build()

    @classmethod
    async def open(cls, folder, models=None):
        folder.mkdir(parents=True, exist_ok=True)
        return cls(folder, await Log.open(folder / "log.db", folder.name), models or Models())

    def build(self, folder=None):
        """Start an index anew, or go on with the one in a folder."""
        self._close_index()
        store = Store.open(self.folder / "log.db")
        self.follower = Follower(folder or layout.new_folder(self.folder / "index"), store)
        layout.switch(self.follower.folder)
        self.index = Index(self.follower.folder, self.folder / "log.db", self.follower.text, self.models)
        self.backfill = None
        self.catch_up()

    def catch_up(self):
        self.follower.catch_up()
        if self.models.enabled:
            from index.vectors.backfill import Backfill

            if not self.backfill:
                follower = self.follower
                self.backfill = Backfill(follower.db, follower.folder, self.models, lambda: Texts(self.view()).message)
            while self.backfill.step():
                pass
            self.index.graph = self.backfill.graph

    async def add(self, *drafts):
        entries = await self.log.append(drafts)
        self.catch_up()
        return entries

    def view(self, visibility=UNRESTRICTED):
        return IndexView(self.index, visibility)

    def search(self, text, visibility=UNRESTRICTED, **options):
        return engine.search(self.view(visibility), Request(text, **{"now": NOW, "rerank": False} | options))

    def found(self, text, **options):
        """Return the session id of each hit, which is empty for a note."""
        return [hit.source.session for hit in self.search(text, **options).hits]

    def _close_index(self):
        if self.follower:
            self.follower.close()
            self.follower.store.close()

    async def close(self):
        self._close_index()
        await self.log.close()
