"""Reading and changing the checkpoints of one project."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from crdt.clock import wall_ms
from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.keys import DeviceId
from crdt.sessions import CHUNK, Place
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source
from peer.features.checkpoints.records import CHECKPOINT, SAVED, TEMPLATE
from peer.features.checkpoints.state import VISITS
from peer.features.checkpoints.tree import MAX_CANDIDATES, Checkpoint, CheckpointTree
from peer.memory.view import Memory, View
from peer.memory.writer import Fields, ItemChange, Writer
from peer.runtime.call import Call
from peer.runtime.untrusted import inert

MAX_NAME = 80
MAX_DEPTH = 16


def tree_in(view: View, scope: Scope) -> CheckpointTree:
    """Return the checkpoints of the projects in a scope."""
    scope = replace(scope, without_session=None)
    checkpoints = view.items(CHECKPOINT, scope)
    saved = view.items(SAVED, scope) if checkpoints else []
    subjects = [subject for item in saved if isinstance(subject := item.fields.get("session"), bytes)]
    sources = view.sources(Scope(kinds=[CHUNK], subjects=subjects)) if saved else []
    sessions = {source.subject: source for source in sources}
    return CheckpointTree(checkpoints, saved, view.items(TEMPLATE, scope), sessions, VISITS.all(view))


def checked_leaf(name: str) -> str:
    """Return a name if it can be the last part of a checkpoint's, and raise otherwise."""
    if not name.strip() or name != " ".join(inert(name).split()) or len(name) > MAX_NAME or "." in name:
        hint = f"A name is one line of up to {MAX_NAME} characters. A dot parts a sub-checkpoint from its parent."
        raise BadArguments(f"{name!r} cannot name a checkpoint.", hint=hint)
    return name


def _scope_of(view: View, place: Place) -> Scope:
    project = view.projects.of(place)
    return Scope(projects=[project] if project else [])


@dataclass
class CheckpointEditor:
    """A project's checkpoints as one caller saw them at one time. `reloaded` shows what was changed since."""

    call: Call
    view: View
    scope: Scope
    place: Place
    tree: CheckpointTree

    @classmethod
    async def open(cls, call: Call, project: str | None, *, catch_up: bool = True) -> "CheckpointEditor":
        """Read the named project, or the caller's. With `catch_up`, first wait until all of the log is indexed."""
        if catch_up:
            await Memory(call).caught_up()

        def read(view: View) -> CheckpointEditor:
            place = view.place_named(project)
            if not (place.root or place.remote or place.root_commit):
                raise BadArguments("Checkpoints belong to a project.", hint="Name one with --project.")
            scope = _scope_of(view, place)
            return cls(call, view, scope, place, tree_in(view, scope))

        return await Memory(call).read(read)

    async def reloaded(self) -> "CheckpointEditor":
        view = await Memory(self.call).caught_up()
        scope = _scope_of(view, self.place)
        return replace(self, view=view, scope=scope, tree=tree_in(view, scope))

    def sessions(self, **changes: Any) -> list[Source]:
        """Return the project's sessions, the latest first. `changes` replace fields of the scope."""
        sources = self.view.sources(replace(self.scope, kinds=[CHUNK], without_session=None, **changes))
        return [source for source in sources if source.relation != SUBAGENT and source.said]

    @property
    def this_machine(self) -> set[DeviceId]:
        """The keys that this machine has or had."""
        return self.view.machines.keys_of(self.view.machines.me)

    def change(self, kind: str, subject: bytes, fields: Fields) -> ItemChange:
        """Return a change to the fields of an item. A new item starts in the project's space."""
        return ItemChange(kind, subject, fields=fields, start_in=self.place)

    async def write(self, changes: Iterable[ItemChange]) -> None:
        await Writer(self.call.machine).write(*changes)

    async def go_to(self, subject: bytes) -> None:
        """Make a checkpoint current on this machine, even if the clock has been set back."""
        latest = max(VISITS.all(self.call.machine).values(), default=0)
        await VISITS.put(self.call.machine, subject.hex(), max(wall_ms(), latest + 1))

    def position_for(self, name: str, moving: Checkpoint | None = None) -> Fields:
        """Return the fields that give a checkpoint a name that is still free. `.child` goes under the current one."""
        parent_name, dot, leaf = name.strip().rpartition(".")
        parent = self._parent_named(parent_name, leaf) if dot else None
        checked_leaf(leaf)
        taken = self.tree.exactly(f"{parent.name}.{leaf}" if parent else leaf)
        if taken and taken is not moving:
            hint = f"Go there with `peer goto {taken.name}`, or try again with `peer checkpoint take {taken.name}`."
            raise PeerError(f"There is already a checkpoint called {taken.name}.", hint=hint)
        if parent and moving in parent.lineage():
            raise PeerError("A checkpoint cannot go under itself.")
        if parent and len(parent.lineage()) >= MAX_DEPTH:
            raise PeerError(f"Checkpoints nest at most {MAX_DEPTH} deep.")
        return {"name": leaf, "parent": parent.subjects[0] if parent else None}

    def _parent_named(self, name: str, leaf: str) -> Checkpoint:
        if not name:
            return self.tree.named(None)
        if parent := self.tree.exactly(name):
            return parent
        names = ", ".join(checkpoint.name for checkpoint in self.tree.all[:MAX_CANDIDATES])
        hint = f"A dot makes a sub-checkpoint. Checkpoints: {names}."
        raise PeerError(f"There is no checkpoint {name} to put {leaf} under.", hint=hint)

    async def create(self, name: str, stage: str | None = None) -> bytes:
        """Create a checkpoint, and return its subject."""
        subject = new_subject()
        fields = {**self.position_for(name), "stage": stage, "place": self.place}
        await self.write([self.change(CHECKPOINT, subject, fields)])
        return subject
