"""The command that makes documents searchable."""

from typing import Annotated

from msgspec import Struct

from crdt.errors import PeerError
from peer.features.documents.service import Documents, Ingested
from peer.memory.capture_settings import is_excluded
from peer.memory.places import place_of
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.caller_files import as_caller
from peer.runtime.operation import Access, Group, described, operation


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
    from peer.features.documents.files import chosen_files

    if not call.path(project).is_dir():
        raise PeerError(f"{project} is not a folder.", hint="Run this in the project, or give --project its path.")
    files = call.file()
    place = place_of(str(call.path(project).resolve()))
    chosen = [file for path in paths for file in await as_caller(files, chosen_files, str(call.path(path)))]
    if paths and not chosen:
        raise PeerError(f"There is no Markdown or text file in {', '.join(paths)}.")
    if is_excluded(call.machine, place):
        raise PeerError(f"{place.root} is excluded from capture.", hint="See `peer config capture.exclude`.")
    ingested = await call.machine.service(Documents).refresh(place, files, chosen)
    await Memory(call).caught_up()
    return Ingestion(place.root, ingested)
