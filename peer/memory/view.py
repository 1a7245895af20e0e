"""Reading memory as one caller may see it.

def count(view: View) -> int:
    return len(view.items(NOTE, view.scope(project)))

notes = await Memory(call).read(count)
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Self, TypeVar

from crdt.errors import PeerError
from crdt.sessions import Place
from index.core.ids import printed_id
from index.core.projects import Project
from index.core.scope import Scope, Visibility
from index.core.sources import Source
from index.reader.index import Counts, Index
from index.reader.texts import Part, Texts
from index.reader.view import IndexView, StoredBroadcast, StoredItem
from peer.memory.indexing.service import Indexing
from peer.memory.places import canonical_remote, place_of
from peer.memory.trust import visibility_for
from peer.runtime.call import Call, Interface
from peer.runtime.machine import Machine
from peer.runtime.operation import described
from peer.runtime.times import parse_time

__all__ = ["Agent", "MachineName", "Memory", "OwnMemory", "Since", "StoredBroadcast", "StoredItem", "View"]

T = TypeVar("T")

# The flags that `View.scope` takes.
Agent = Annotated[str | None, described("only this agent's, such as claude or codex")]
MachineName = Annotated[str | None, described("only what this machine recorded")]
Since = Annotated[str | None, described("only from this time on: 2027-01-31, or an age such as 3d")]


class View(IndexView):
    """The index, limited to what a caller's trust allows. It reads names and paths as that caller means them."""

    def __init__(self, index: Index, visibility: Visibility, call: Call) -> None:
        super().__init__(index, visibility)
        self._call = call

    def also_for(self, interface: Interface) -> Self:
        """Return a view of what may also be passed on through another interface, as when a session goes to an agent."""
        return self.narrowed(visibility_for(self._call.machine, interface))

    def written_text(self, source: Source) -> list[Part]:
        """Return the text of a note, broadcast or asset. An asset's comes in several parts."""
        return Texts(self).written(source)

    def scope(
        self, project: str | None = None, agent: str | None = None, machine: str | None = None, since: str | None = None
    ) -> Scope:
        """Turn the flags that narrow a question into a scope."""
        scope = Scope(agent=agent or None, since=parse_time(since) if since else None)
        if project:
            scope = replace(scope, projects=self.projects_named(project))
        if machine:
            scope = replace(scope, machines=self.machines.named(machine))
        return scope

    def projects_named(self, name: str) -> list[Project]:
        """Return the projects that `--project` means: none for a folder in which nothing was recorded yet."""
        projects = self.projects
        folder = self._folder(name)
        matching = projects.matching(canonical_remote(name) or name)
        in_folder = projects.of(folder) if folder else None
        if in_folder and (_is_path(name) or in_folder in matching or not matching):
            return [in_folder]
        if matching or folder:
            return matching
        return [projects.named(name)]

    def place_named(self, name: str | None) -> Place:
        """Return the place under which to record something for `--project`, or else for the caller's folder."""
        if not name:
            return place_of(self._call.cwd) if self._call.cwd else Place()
        projects = self.projects
        remote = canonical_remote(name)
        folder = self._folder(name)
        matching = projects.matching(remote or name)
        if folder and (_is_path(name) or not matching or projects.of(folder) in matching):
            return folder
        if remote and not matching:
            return Place(remote=remote)
        return projects.place_called(remote or name, self.machines.own)

    def _folder(self, name: str) -> Place | None:
        try:
            path = self._call.path(name)
            return place_of(str(path.resolve())) if path.is_dir() else None
        except (OSError, ValueError, RuntimeError):
            return None


def _is_path(name: str) -> bool:
    return name.startswith(("/", ".", "~"))


class Memory:
    """Gives views for one call. Each view takes the trust policy as it is at that moment."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self._indexing = call.machine.service(Indexing)

    async def read(self, work: Callable[[View], T]) -> T:
        """Run something on a view, off the event loop. This is the usual way to read."""
        await self._indexing.complete(self.call.progress)
        return await self._indexing.read(lambda index: work(self._view_of(index)))

    async def view(self) -> View:
        """Return a view for quick look-ups on the event loop. It waits briefly for this machine's latest writes."""
        await self._indexing.complete(self.call.progress)
        return self._view_of(await self._indexing.index())

    async def view_now(self) -> View:
        """Return a view without waiting, for a reader that takes the newest entries from the log."""
        return self._view_of(await self._indexing.latest())

    async def caught_up(self) -> View:
        """Return a view once everything in the log is indexed, however long that takes."""
        return self._view_of(await self._indexing.caught_up(self.call.progress))

    async def after_writing(self, subject: bytes) -> View:
        """Return a view that shows a subject which was just written. Raise if the trust policy hides it."""
        view = await self.caught_up()
        if not view.copies(Scope(subjects=[subject])):
            hint = "Add `this` to the `trust` settings to see what this machine writes."
            raise PeerError(f"It is stored as {printed_id(subject)}, but the trust policy hides it.", hint=hint)
        return view

    async def wait_for_vectors(self) -> list[str]:
        """Wait until the caller's models are fetched and everything is embedded. Return a line for each problem."""
        await self._indexing.on_caller_environment(self.call.environment)
        return await self._indexing.embedded(self.call.progress)

    async def rebuild_index(self) -> None:
        """Build the index anew from the log. The old one answers meanwhile."""
        await self._indexing.rebuild(self.call.progress)

    async def counts(self) -> Counts:
        """Count what this machine has indexed. The numbers do not depend on trust."""
        return await self._indexing.read(Index.counts)

    def entry_counts(self) -> dict[str, int]:
        """Count the log's entries whose bodies are `held`, `owed` and `erased`. The numbers do not depend on trust."""
        return self.call.machine.store.counts()

    def fingerprint(self) -> str:
        """Return a digest of the log, which is equal on two machines that are in sync."""
        return self.call.machine.replica.fingerprint()

    def _view_of(self, index: Index) -> View:
        return View(index, visibility_for(self.call.machine, self.call.interface), self.call)


class OwnMemory(Memory):
    """For background work, which has no caller: what this person's own machines wrote, whatever the policy says."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(Call(machine))

    def _view_of(self, index: Index) -> View:
        return View(index, Visibility(index.machines.own), self.call)
