"""One project's board together with the means to change it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from crdt.entry import Draft, new_subject
from crdt.errors import BadArguments, PeerError
from crdt.log import wall_ms
from crdt.sessions import CHUNK, Place
from index.reader import Index
from index.scope import Scope
from index.sources import SUBAGENT, Source
from peer.api.call import Call
from peer.api.untrusted import inert
from peer.checkpoints.board import Board, Checkpoint
from peer.checkpoints.records import CHECKPOINT, SAVED, TEMPLATE
from peer.indexing.service import Indexing
from peer.items import Fields, item_drafts
from peer.recall.scopes import place_named, scope_of
from peer.spaces.service import Spaces

VISITS = "checkpoint visits"  # local: the current checkpoint is the one last gone to
MAX_NAME, MAX_DEPTH = 80, 16

Change = tuple[str, bytes, Fields]  # an item's kind, its subject, and its new fields


def board_in(index: Index, scope: Scope) -> Board:
    scope = replace(scope, without_session=None)
    checkpoints = index.items(CHECKPOINT, scope)
    saved = index.items(SAVED, scope) if checkpoints else []
    subjects = [subject for item in saved if isinstance(subject := item.fields.get("session"), bytes)]
    sources = index.sources(Scope(kinds=[CHUNK], subjects=subjects, visibility=scope.visibility)) if saved else []
    sessions = {source.subject: source for source in reversed(sources)}
    return Board(checkpoints, saved, index.items(TEMPLATE, scope), sessions, index.store.locals(VISITS, int))


def checked_leaf(name: str) -> str:
    if not name.strip() or name != " ".join(inert(name).split()) or len(name) > MAX_NAME or "." in name:
        hint = f"A name is one line of up to {MAX_NAME} characters. A dot parts a sub-checkpoint from its parent."
        raise BadArguments(f"{name!r} cannot name a checkpoint.", hint=hint)
    return name


@dataclass
class Desk:
    call: Call
    index: Index
    scope: Scope
    place: Place
    board: Board

    @classmethod
    async def open(cls, call: Call, project: str | None, *, settled: bool = True) -> "Desk":
        """Without `settled`, do not wait for an index that is far behind the log."""
        indexing = call.machine.service(Indexing)
        if settled:
            await indexing.caught_up(call.progress)

        def read(index: Index) -> Desk:
            place = place_named(call, index, project)
            if not (place.root or place.remote or place.root_commit):
                raise BadArguments("Checkpoints belong to a project.", hint="Name one with --project.")
            found = index.projects.of(place)
            scope = replace(scope_of(call, index), projects=[found] if found else [])
            return cls(call, index, scope, place, board_in(index, scope))

        return await indexing.read(read)

    async def again(self) -> "Desk":
        index = await self.call.machine.service(Indexing).caught_up()
        found = index.projects.of(self.place)
        scope = replace(self.scope, projects=[found] if found else [])
        return replace(self, index=index, scope=scope, board=board_in(index, scope))

    def sessions(self, **narrower: Any) -> list[Source]:
        """Return the project's sessions, the latest first."""
        sources = self.index.sources(replace(self.scope, kinds=[CHUNK], without_session=None, **narrower))
        return list({one.subject: one for one in sources[::-1] if one.relation != SUBAGENT and one.said}.values())[::-1]

    def drafts(self, changes: Iterable[Change]) -> list[Draft]:
        machine = self.call.machine
        space = machine.service(Spaces).space_for(self.place)
        return [
            draft for change in changes for draft in item_drafts(machine, *change[:2], None, change[2], space=space)
        ]

    async def write(self, changes: Iterable[Change]) -> None:
        await self.call.machine.log.append_planned(lambda: self.drafts(changes))

    async def go_to(self, subject: bytes) -> None:
        latest = max(self.call.machine.store.locals(VISITS, int).values(), default=0)
        await self.call.machine.log.append(local={(VISITS, subject.hex()): max(wall_ms(), latest + 1)})

    def position_for(self, name: str, moving: Checkpoint | None = None) -> Fields:
        """Return the fields that give a checkpoint a name that is still free. `.child` goes under the current one."""
        above, dot, leaf = name.strip().rpartition(".")
        parent = None
        if dot and not (parent := self.board.exactly(above) if above else self.board.named(None)):
            hint = f"A dot makes a sub-checkpoint. Checkpoints: {', '.join(one.name for one in self.board.all[:12])}."
            raise PeerError(f"There is no checkpoint {above} to put {leaf} under.", hint=hint)
        taken = self.board.exactly(f"{parent.name}.{checked_leaf(leaf)}" if parent else checked_leaf(leaf))
        if taken and taken is not moving:
            hint = f"Go there with `peer goto {taken.name}`, or try again with `peer checkpoint take {taken.name}`."
            raise PeerError(f"There is already a checkpoint called {taken.name}.", hint=hint)
        if parent and moving in parent.lineage():
            raise PeerError("A checkpoint cannot go under itself.")
        if parent and len(parent.lineage()) >= MAX_DEPTH:
            raise PeerError(f"Checkpoints nest at most {MAX_DEPTH} deep.")
        return {"name": leaf, "parent": parent and parent.subjects[0]}

    async def create(self, name: str, stage: str | None = None) -> bytes:
        subject, fields = new_subject(), {**self.position_for(name), "stage": stage, "place": self.place}
        await self.write([(CHECKPOINT, subject, fields)])
        return subject
