import asyncio
from typing import Annotated

from msgspec import Struct

from crdt.errors import PeerError
from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.capture.places import place_of
from peer.capture.service import Capture
from peer.documents.service import Documents, Ingested
from peer.indexing.service import Indexing


class Ingestion(Struct):
    project: str
    files: list[Ingested]

    @property
    def exit_code(self) -> int:
        return int(any(file.problem for file in self.files))


@operation("ingest", Group.NOTES, Access.ADMIN)
async def ingest(
    call: Call,
    paths: Annotated[tuple[str, ...], described("further documents, or folders of them")] = (),
    *,
    project: Annotated[str, described("the project's folder")] = ".",
) -> Ingestion:
    """Make a project's CLAUDE.md, AGENTS.md, skills and chosen documents searchable, by section.

    Chosen documents are read again when they change. Unchanged files are left alone.
    """
    from peer.documents.files import chosen_files

    if not call.path(project).is_dir():
        raise PeerError(f"{project} is not a folder.", hint="Run this in the project, or give --project its path.")
    place = place_of(str(call.path(project).resolve()))
    chosen = [file for path in paths for file in await asyncio.to_thread(chosen_files, call.path(path).resolve())]
    if paths and not chosen:
        raise PeerError(f"There is no Markdown or text file in {', '.join(paths)}.")
    if call.machine.service(Capture).excludes(place):
        raise PeerError(f"{place.root} is excluded from capture.", hint="See `peer config capture.exclude`.")
    files = await call.machine.service(Documents).refresh(place, chosen)
    await call.machine.service(Indexing).caught_up(call.progress)
    return Ingestion(place.root, files)
