import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import Place
from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.capture.service import Capture
from peer.importing.report import Imported, Report
from peer.importing.service import Importing, gstack_projects
from peer.indexing.service import Indexing
from peer.recall.scopes import place_named

if TYPE_CHECKING:
    from peer.importing.admitting import Admission

FIRST_LINES = 20  # looked at to tell a file's format


class Unwatched(Struct):
    path: str


def _format_of(path: Path) -> str:
    from itertools import islice

    from peer.importing import deja, memoryhub, own
    from peer.importing.files import decoded, lines_in

    if path.is_dir():
        found = memoryhub.hub_at(path) and "memoryhub", any(path.glob(deja.BATCHES)) and "deja"
        if name := next(filter(None, found), None) or (gstack_projects(path) and "gstack"):
            return name
        raise PeerError(
            f"{path} is no MemoryHub, deja or gstack folder.", hint="To import a transcript, name its file."
        )
    if not path.is_file():
        raise PeerError(f"{path} is not a file or folder." if path.exists() else f"{path} does not exist.")
    with path.open("rb") as file:
        for _, line in islice(lines_in(file, Report()), FIRST_LINES):
            if own.is_export(line):
                return "peer"
            if decoded(line, deja.Record, Report()):
                return "deja"
    return "transcript"


async def _take(
    path: Path, format: str, admission: "Admission", chosen: Place | None, agent: str | None, unforget: bool
) -> str:
    from peer.importing import deja, memoryhub, own, transcripts

    if format == "peer":
        await admission.take(own.OwnExport(admission, unforget=unforget).plans(path))
    elif format == "deja":
        batches = sorted(filter(Path.is_file, path.glob(deja.BATCHES))) if path.is_dir() else [path]
        await admission.take(deja.plans(batches, admission))
    elif format == "memoryhub":
        hub = await asyncio.to_thread(memoryhub.Hub, memoryhub.hub_at(path) or path, admission)
        await admission.take(hub.plans())
    elif format == "gstack":
        await admission.machine.service(Importing).watch(path, admission, chosen)
    else:
        found = await asyncio.to_thread(transcripts.reader_of, path, agent, admission.machine.log_path)
        await admission.take(transcripts.plans(found, admission))
        return found.agent
    return format


@operation("import", Group.UPKEEP, Access.ADMIN)
async def import_(
    call: Call,
    path: Annotated[str, described("a folder or file")],
    *,
    agent: Annotated[str | None, described("the agent that wrote a transcript, if Peer cannot tell")] = None,
    project: Annotated[str | None, described("the project to put it in, if Peer cannot tell")] = None,
    unforget: Annotated[bool, described("bring back the sessions in a `peer export --rescue`")] = False,
    unwatch: Annotated[bool, described("stop following a gstack folder")] = False,
) -> Imported | Unwatched:
    """Take in a MemoryHub, deja or gstack folder, one transcript, or a `peer export`.

    The format is detected. Nothing is added twice, and what was forgotten stays so.
    """
    if path in ("-", "/dev/stdin"):
        raise BadArguments("An import cannot read standard input.", hint="Save it as a file, and name that.")
    machine, source = call.machine, call.path(path).resolve()
    importing, indexing = machine.service(Importing), machine.service(Indexing)
    async with importing.working:
        if unwatch:
            await importing.unwatch(source)
            return Unwatched(str(source))
        try:
            format = "transcript" if agent and source.is_file() else await asyncio.to_thread(_format_of, source)
            if agent and format != "transcript":
                raise BadArguments("--agent is for one transcript file.")
            if project and (format == "peer" or (format == "gstack" and len(gstack_projects(source)) > 1)):
                raise BadArguments(f"{path} names its own projects.", hint="Leave out --project.")
            # First, so that what is on this disk is read from its own transcript.
            await machine.service(Capture).catch_up(call.progress, call.environment)
            chosen = place_named(call, await indexing.caught_up(call.progress), project) if project else None
            admission = await importing.admission(call, chosen)
            format = await _take(source, format, admission, chosen, agent, unforget)
        except OSError as error:
            raise PeerError(f"{error.filename or source} cannot be read: {error.strerror}.") from error
    await indexing.caught_up(call.progress)
    result = admission.report.result(str(source), format)
    result.watched = format == "gstack"
    return result
