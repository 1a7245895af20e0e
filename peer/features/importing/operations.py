"""`peer import`."""

import asyncio
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import Place
from peer.capture.service import Capture
from peer.features.importing.gstack_folders import gstack_projects
from peer.features.importing.report import Imported, Report
from peer.features.importing.service import Importing
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, described, operation

if TYPE_CHECKING:
    from peer.features.importing.importer import Importer

FIRST_LINES = 20  # looked at to tell a file's format


class Unwatched(Struct):
    path: str


def _format_of(path: Path) -> str:
    from peer.features.importing import deja, memoryhub, peer_export
    from peer.features.importing.files import decoded, lines_in

    if path.is_dir():
        if memoryhub.hub_at(path):
            return "memoryhub"
        if any(path.glob(deja.BATCHES)):
            return "deja"
        if gstack_projects(path):
            return "gstack"
        raise PeerError(
            f"{path} is no MemoryHub, deja or gstack folder.", hint="To import a transcript, name its file."
        )
    if not path.is_file():
        raise PeerError(f"{path} is not a file or folder." if path.exists() else f"{path} does not exist.")
    with path.open("rb") as file:
        for _, line in islice(lines_in(file, Report()), FIRST_LINES):
            if peer_export.is_export(line):
                return "peer"
            if decoded(line, deja.Record, Report()):
                return "deja"
    return "transcript"


async def _import_as(
    path: Path, format: str, importer: "Importer", chosen: Place | None, agent: str | None, unforget: bool
) -> str:
    """Import a path, and return the format to report. For a transcript, that is its agent."""
    from peer.features.importing import deja, memoryhub, peer_export, transcripts

    if format == "peer":
        if unforget:
            await importer.commit(peer_export.allowing_rescued(path))
        await importer.commit(peer_export.PeerExport(importer, unforget=unforget).plans(path))
    elif format == "deja":
        batches = sorted(filter(Path.is_file, path.glob(deja.BATCHES))) if path.is_dir() else [path]
        await importer.commit(deja.plans(batches, importer))
    elif format == "memoryhub":
        hub = await asyncio.to_thread(memoryhub.Hub, memoryhub.hub_at(path) or path, importer)
        await importer.commit(hub.plans())
    elif format == "gstack":
        await importer.machine.service(Importing).watch(path, importer, chosen)
    else:
        transcript = await asyncio.to_thread(transcripts.reader_of, path, agent, importer.view)
        await importer.commit(transcripts.plans(transcript, importer))
        return transcript.agent
    return format


@operation("import", Group.UPKEEP, Access.ADMIN)
async def import_(
    call: Call,
    path: Annotated[str, described("a folder or file")],
    *,
    agent: Annotated[str | None, described("the agent that wrote a transcript, if Peer cannot tell")] = None,
    project: Annotated[str | None, described("the project to put it in, if Peer cannot tell")] = None,
    unforget: Annotated[bool, described("bring back what is in a `peer export --rescue`")] = False,
    unwatch: Annotated[bool, described("stop following a gstack folder")] = False,
) -> Imported | Unwatched:
    """Import a MemoryHub, deja or gstack folder, one transcript, or a `peer export`.

    The format is detected. Nothing is added twice, and what was forgotten stays forgotten.
    """
    from peer.features.importing.access import callers_source, require_shared_contents

    if path in ("-", "/dev/stdin"):
        raise BadArguments("An import cannot read standard input.", hint="Save it as a file, and name that.")
    machine = call.machine
    source = call.path(path).resolve()
    importing = machine.service(Importing)
    async with importing.lock:
        if unwatch:
            await importing.unwatch(source)
            return Unwatched(str(source))
        files = call.file()
        try:
            async with callers_source(files, source) as readable:
                is_file = readable.is_file()
                format = "transcript" if agent and is_file else await asyncio.to_thread(_format_of, readable)
                if agent and format != "transcript":
                    raise BadArguments("--agent is for one transcript file.")
                if project and (format == "peer" or (format == "gstack" and len(gstack_projects(source)) > 1)):
                    raise BadArguments(f"{path} names its own projects.", hint="Leave out --project.")
                if not is_file:
                    await require_shared_contents(files, source, format)
                # First, so that what is on this disk is read from its own transcript.
                await machine.service(Capture).catch_up(call.progress, call.environment)
                chosen = (await Memory(call).caught_up()).place_named(project) if project else None
                importer = await importing.new_importer(call, chosen)
                format = await _import_as(readable, format, importer, chosen, agent, unforget)
        except OSError as error:
            raise PeerError(f"{error.filename or source} cannot be read: {error.strerror}.") from error
    await Memory(call).caught_up()
    result = importer.report.result(str(source), format)
    result.watched = format == "gstack"
    return result
