import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from peer.api.call import Call
from peer.api.operation import Access, Group, Project, Yes, described, operation
from peer.indexing.service import Indexing
from peer.recall.scopes import Agent, MachineName, Since, scope_of

if TYPE_CHECKING:
    from peer.exporting.lines import Content


class Exported(Struct):
    path: str
    format: str
    counts: dict[str, int]  # by kind
    rescued: int
    hidden: int  # sessions that --rescue would add
    withheld: int  # by the trust policy
    skipped: dict[str, int]  # by reason


@contextmanager
def _jsonl(path: Path) -> Iterator[Callable[["Content"], object]]:
    from peer.exporting.lines import VERSION, Heading
    from peer.exporting.writing import replacing

    with replacing(path) as file:
        file.write(msgspec.json.encode(Heading(VERSION)) + b"\n")
        yield lambda line: file.write(msgspec.json.encode(line) + b"\n")


@contextmanager
def _markdown(path: Path) -> Iterator[Callable[["Content"], object]]:
    from peer.exporting.markdown import Folder
    from peer.exporting.writing import explained

    with explained(path), tempfile.TemporaryDirectory(dir=path.parent, prefix=".peer-") as aside:
        (folder := Path(aside, "export")).mkdir(0o700)
        yield Folder(folder).add
        folder.replace(path)


@operation("export", Group.UPKEEP, Access.ADMIN)
async def export(
    call: Call,
    path: Annotated[str | None, described("the file to write; for Markdown, a new folder")] = None,
    *,
    format: Annotated[Literal["jsonl", "markdown"], described("JSONL imports back; Markdown is to read")] = "jsonl",
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    since: Since = None,
    rescue: Annotated[bool, described("include the sessions that another machine forgot in bulk")] = False,
    yes: Yes = False,
) -> Exported:
    """Write all of the memory as plain JSONL or Markdown, redacted once more.

    The files are not encrypted, and `peer forget` does not reach them.
    """
    from peer.exporting.lines import SessionLine
    from peer.exporting.writing import destination, in_steps, selected

    if rescue and (project or agent or machine or since):
        raise BadArguments("Hidden sessions cannot be narrowed down.", hint="Use --rescue without filters.")
    target = destination(call, path or f"peer-{date.today()}{'.jsonl' * (format == 'jsonl')}")
    if format == "markdown":
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise PeerError(f"{target} is there already.", hint="Name a new or empty folder.")
    elif target.exists():
        if not target.is_file():
            raise PeerError(f"{target} is not a file.", hint="Name a file, such as memory.jsonl.")
        await call.confirm(f"Replace {target}?", yes=yes)
    index = await call.machine.service(Indexing).caught_up(call.progress)
    names: dict[str, set[object]] = {CHUNK: set()}
    rescued: set[object] = set()
    async with selected(call, scope_of(call, index, project, agent, machine, since)) as selection:

        def write() -> Iterator[None]:
            for line in selection.lines(rescue=rescue):
                add(line)
                if isinstance(line, SessionLine):
                    names[CHUNK].add(name := (line.agent, line.session))
                    rescued.update([name] * line.rescued)
                else:
                    names.setdefault(line.kind, set()).add(line.id)
                yield

        with (_jsonl if format == "jsonl" else _markdown)(target) as add:
            async for _ in in_steps(write()):
                call.progress("Exporting", len(names[CHUNK]), len(selection.sessions))
        counts = {kind: len(found) for kind, found in names.items()}
        hidden = 0 if rescue else len(selection.hidden())
    return Exported(str(target), format, counts, len(rescued), hidden, selection.withheld, dict(selection.skipped))
