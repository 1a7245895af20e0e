"""Following the gstack folders that were imported. Their files are only ever read."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from msgspec import Struct

from crdt.errors import PeerError
from crdt.sessions import Place
from peer.api.call import Call
from peer.indexing.service import Indexing
from peer.machine import Machine, Service

if TYPE_CHECKING:
    from peer.importing.admitting import Admission

WATCHED = "importing.watched"  # local values, by folder
LOOK_SECONDS = 2
GSTACK_FILES = {
    "learnings": "learnings.jsonl",
    "decisions": "decisions*.jsonl",
    "reviews": "*-reviews.jsonl",
    "checkpoints": "checkpoints/*.md",
}


class Seen(Struct):
    stamp: int = 0
    decisions: set[bytes] = set()


class Watched(Struct):
    place: Place | None = None  # as chosen with --project
    projects: dict[str, Seen] = {}  # by folder


def _files(project: Path) -> list[Path]:
    return sorted(path for pattern in GSTACK_FILES.values() for path in project.glob(pattern))


def gstack_projects(folder: Path) -> dict[str, int]:
    """Return a checksum of the sizes and times in each project that a folder is or holds."""
    inner = folder / "projects" if (folder / "projects").is_dir() else folder
    stamps = {}
    for project in [folder] if _files(folder) else sorted(inner.glob("*/")):
        with suppress(OSError):  # a file was replaced just now
            if (files := [(path.name, path.stat()) for path in _files(project)]) and str(project).isprintable():
                stamps[str(project)] = crc32(repr([(n, s.st_size, s.st_mtime_ns) for n, s in files]).encode())
    return stamps


class Importing(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.working = asyncio.Lock()  # two imports at once would each miss what the other adds
        self._watching = asyncio.Event()

    def watched(self) -> dict[str, Watched]:
        return self.machine.store.locals(WATCHED, Watched)

    async def run(self) -> None:
        while True:
            self._watching.clear()
            if not self.watched():
                await self._watching.wait()
            await asyncio.sleep(LOOK_SECONDS)
            async with self.working:
                for folder, watched in self.watched().items():
                    await self._follow(Path(folder), watched)

    async def admission(self, call: Call, chosen: Place | None) -> "Admission":
        from peer.importing.admitting import Admission

        return Admission(call, await self.machine.service(Indexing).caught_up(call.progress), chosen)

    async def watch(self, folder: Path, admission: "Admission", chosen: Place | None) -> None:
        earlier = self.watched().get(str(folder)) or Watched()
        await self._take(folder, Watched(chosen, earlier.projects), gstack_projects(folder), admission)
        self._watching.set()

    async def unwatch(self, folder: Path) -> None:
        if str(folder) not in (watched := self.watched()):
            raise PeerError(f"{folder} is not watched.", hint=f"Watched: {', '.join(watched) or 'nothing'}.")
        await self.machine.log.append(local={(WATCHED, str(folder)): None})

    async def _follow(self, folder: Path, watched: Watched) -> None:
        stamps = await asyncio.to_thread(gstack_projects, folder)
        if changed := {name: now for name, now in stamps.items() if now != watched.projects.get(name, Seen()).stamp}:
            await self._take(folder, watched, changed, await self.admission(Call(self.machine), watched.place))

    async def _take(self, folder: Path, watched: Watched, stamps: dict[str, int], admission: "Admission") -> None:
        from peer.importing.gstack import Project

        for name, stamp in stamps.items():
            project = Project(Path(name), admission, watched.projects.get(name, Seen()).decisions)
            await admission.take(project.plans())
            watched.projects[name] = Seen(stamp, project.decisions)
        await self.machine.log.append(local={(WATCHED, str(folder)): watched})
