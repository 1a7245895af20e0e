"""Following the gstack folders that were imported. Their files are only ever read."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from crdt.errors import PeerError
from crdt.secrets import masked_text
from crdt.sessions import Place
from peer.features.importing.gstack_folders import gstack_projects
from peer.features.importing.state import WATCHED, ProjectState, Watched
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call
from peer.runtime.machine import Machine, Service

if TYPE_CHECKING:
    from peer.features.importing.importer import Importer

POLL_SECONDS = 2


class Importing(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.lock = asyncio.Lock()  # two imports at once would each miss what the other adds
        self._watching = asyncio.Event()

    async def run(self) -> None:
        while True:
            self._watching.clear()
            if not WATCHED.all(self.machine):
                await self._watching.wait()
            await asyncio.sleep(POLL_SECONDS)
            async with self.lock:
                for folder, watched in WATCHED.all(self.machine).items():
                    await self._follow(Path(folder), watched)

    async def new_importer(self, call: Call, chosen: Place | None) -> "Importer":
        from peer.features.importing.importer import Importer

        return Importer(call, await UnrestrictedMemory(call).caught_up(), chosen)

    async def watch(self, folder: Path, importer: "Importer", chosen: Place | None) -> None:
        earlier = WATCHED.get(self.machine, str(folder)) or Watched()
        await self._import_projects(folder, Watched(chosen, earlier.projects), gstack_projects(folder), importer)
        self._watching.set()

    async def unwatch(self, folder: Path) -> None:
        watched = WATCHED.all(self.machine)
        if str(folder) not in watched:
            raise PeerError(f"{folder} is not watched.", hint=f"Watched: {', '.join(watched) or 'nothing'}.")
        await WATCHED.put(self.machine, str(folder), None)

    async def _follow(self, folder: Path, watched: Watched) -> None:
        stamps = await asyncio.to_thread(gstack_projects, folder)
        changed = {name: stamp for name, stamp in stamps.items() if stamp != self._state_of(watched, name).stamp}
        if changed:
            importer = await self.new_importer(Call(self.machine), watched.place)
            await self._import_projects(folder, watched, changed, importer)

    async def _import_projects(
        self, folder: Path, watched: Watched, stamps: dict[str, int], importer: "Importer"
    ) -> None:
        from peer.features.importing.gstack import GstackProject

        for name, stamp in stamps.items():
            project = GstackProject(Path(name), importer, self._state_of(watched, name).decisions)
            await importer.commit(project.plans())
            watched.projects[name] = ProjectState(stamp, project.decisions)
        await WATCHED.put(self.machine, str(folder), watched)

    def _state_of(self, watched: Watched, name: str) -> ProjectState:
        """Return what the last reading found. A name that holds a forgotten secret is stored masked."""
        state = watched.projects.get(name)
        return state or watched.projects.get(masked_text(name, Cleaner.of(self.machine).fingerprints)) or ProjectState()
