import tempfile
from collections.abc import Callable, Iterator
from datetime import date
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from index.wording import counted
from peer.api.call import Call
from peer.api.caller_files import STDIO
from peer.api.caller_output import destination, written
from peer.api.operation import Access, Group, Project, Yes, described, operation
from peer.indexing.service import Indexing
from peer.recall.scopes import Agent, MachineName, Since, scope_of
from peer.steps import in_steps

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

    def warnings(self) -> Iterator[str]:
        if self.hidden:
            yield f"Another machine forgot {counted(self.hidden, 'session')} in bulk. --rescue includes them."
        if self.withheld:
            yield f"The trust policy withheld {self.withheld:,} more."
        yield from (f"Skipped {count:,}: {reason}" for reason, count in self.skipped.items())


Advance = Callable[[], None]
STANDARD_OUTPUT = STDIO, "/dev/stdout"


async def _jsonl(call: Call, target: Path | str, lines: Iterator["Content"], advance: Advance) -> None:
    from peer.exporting.lines import VERSION, Heading

    encoded = (msgspec.json.encode(line) + b"\n" for line in chain([Heading(VERSION)], lines))
    async with written(call, target) as write:
        async for step in in_steps(encoded):
            await write(b"".join(step))
            advance()


async def _markdown(target: Path, lines: Iterator["Content"], advance: Advance) -> None:
    from peer.exporting.markdown import Folder

    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".peer-") as aside:
            (folder := Path(aside, "export")).mkdir(0o700)
            async for _ in in_steps(map(Folder(folder).add, lines)):
                advance()
            folder.replace(target)
    except OSError as error:
        raise PeerError(f"{target} could not be written: {error.strerror}.") from error


async def _target(call: Call, path: str | None, format: str, yes: bool) -> Path | None:
    """None is standard output."""
    if format == "jsonl" and call.piped and path in (None, *STANDARD_OUTPUT):
        return None
    if path in STANDARD_OUTPUT:
        raise BadArguments("Only JSONL goes to standard output, into a pipe or a file and without --json.")
    target = destination(call, path or f"peer-{date.today()}{'.jsonl' * (format == 'jsonl')}")
    if format == "markdown":
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise PeerError(f"{target} is there already.", hint="Name a new or empty folder.")
    elif target.exists():
        if not target.is_file():
            raise PeerError(f"{target} is not a file.", hint="Name a file, such as memory.jsonl.")
        await call.confirm(f"Replace {target}?", yes=yes)
    return target


@operation("export", Group.UPKEEP, Access.ADMIN)
async def export(
    call: Call,
    path: Annotated[str | None, described("a file, - for standard output, or a new folder for Markdown")] = None,
    *,
    format: Annotated[Literal["jsonl", "markdown"], described("JSONL imports back; Markdown is to read")] = "jsonl",
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    since: Since = None,
    rescue: Annotated[bool, described("include the sessions that another machine forgot in bulk")] = False,
    yes: Yes = False,
) -> Exported | None:
    """Write all of the memory as plain JSONL or Markdown, redacted once more.

    Into a pipe, JSONL needs no file. The files are not encrypted, and `peer forget` does not reach them.
    """
    from peer.exporting.lines import SessionLine
    from peer.exporting.selection import selected

    if rescue and (project or agent or machine or since):
        raise BadArguments("Hidden sessions cannot be narrowed down.", hint="Use --rescue without filters.")
    target = await _target(call, path, format, yes)
    index = await call.machine.service(Indexing).caught_up(call.progress)
    names: dict[str, set[object]] = {CHUNK: set()}
    rescued: set[object] = set()
    async with selected(call, scope_of(call, index, project, agent, machine, since)) as selection:

        def lines() -> Iterator["Content"]:
            for line in selection.lines(rescue=rescue):
                if isinstance(line, SessionLine):
                    names[CHUNK].add(name := (line.agent, line.session))
                    rescued.update([name] * line.rescued)
                else:
                    names.setdefault(line.kind, set()).add(line.id)
                yield line

        def advance() -> None:
            call.progress("Exporting", len(names[CHUNK]), len(selection.sessions))

        if target and format == "markdown":
            await _markdown(target, lines(), advance)
        else:
            await _jsonl(call, target or STDIO, lines(), advance)
        counts = {kind: len(found) for kind, found in names.items()}
        hidden = 0 if rescue else len(selection.hidden())
    result = Exported(str(target), format, counts, len(rescued), hidden, selection.withheld, dict(selection.skipped))
    if target:
        return result
    for warning in result.warnings():
        call.say(warning)
    return None
