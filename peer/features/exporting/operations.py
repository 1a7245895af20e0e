"""`peer export`."""

from collections.abc import Callable, Iterator
from datetime import date
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from index.core.formatting import counted
from peer.memory.view import Agent, MachineName, Memory, Since
from peer.runtime.call import Call
from peer.runtime.caller_files import STDIO, as_caller, kind_of, writing, writing_folder
from peer.runtime.operation import Access, Group, Project, Yes, described, operation
from peer.runtime.steps import in_steps

if TYPE_CHECKING:
    from peer.features.exporting.lines import Content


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
            yield f"Another machine erased {counted(self.hidden, 'record')} in bulk. --rescue includes them."
        if self.withheld:
            yield f"The trust policy withheld {self.withheld:,} more."
        yield from (f"Skipped {count:,}: {reason}" for reason, count in self.skipped.items())


ShowProgress = Callable[[], None]
STANDARD_OUTPUT = STDIO, "/dev/stdout"


async def _write_jsonl(call: Call, target: Path | str, lines: Iterator["Content"], show_progress: ShowProgress) -> None:
    from peer.features.exporting.lines import VERSION, Heading

    encoded = (msgspec.json.encode(line) + b"\n" for line in chain([Heading(VERSION)], lines))
    async with writing(call.file(), target) as write:
        async for step in in_steps(encoded):
            await write(b"".join(step))
            show_progress()


async def _write_markdown(call: Call, target: Path, lines: Iterator["Content"], show_progress: ShowProgress) -> None:
    from peer.features.exporting.markdown import MarkdownFolder

    async with writing_folder(call.file(), target) as append:
        async for step in in_steps(chain.from_iterable(map(MarkdownFolder().pieces, lines))):
            await append(list(step))
            show_progress()


async def _target(call: Call, path: str | None, format: str, yes: bool) -> Path | None:
    """Return the path to write, once it is safe to, or None for standard output."""
    if format == "jsonl" and call.piped and path in (None, *STANDARD_OUTPUT):
        return None
    if path in STANDARD_OUTPUT:
        raise BadArguments("Only JSONL goes to standard output, into a pipe or a file and without --json.")
    suffix = ".jsonl" if format == "jsonl" else ""
    target = call.output_path(path or f"peer-{date.today()}{suffix}")
    present = await as_caller(call.file(), kind_of, str(target))
    if format == "markdown":
        if present not in ("nothing", "empty folder"):
            raise PeerError(f"{target} is there already.", hint="Name a new or empty folder.")
    elif present != "nothing":
        if present != "file":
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
    rescue: Annotated[bool, described("include what another machine erased in bulk")] = False,
    yes: Yes = False,
) -> Exported | None:
    """Write all of the memory as plain JSONL or Markdown, redacted once more.

    Into a pipe, JSONL needs no file. The files are not encrypted, and `peer forget` does not reach them.
    """
    from peer.features.exporting.exporter import Exporter
    from peer.features.exporting.lines import SessionLine
    from peer.memory.queries.selection import Selection

    if rescue and (project or agent or machine or since):
        raise BadArguments("Hidden sessions cannot be narrowed down.", hint="Use --rescue without filters.")
    target = await _target(call, path, format, yes)
    memory = Memory(call)
    await memory.caught_up()
    selection = await memory.read(lambda view: Selection(view, view.scope(project, agent, machine, since)))
    exporter = Exporter(call.machine, selection)
    written: dict[str, set[object]] = {CHUNK: set()}  # ids by kind; one id may take several lines
    rescued: set[object] = set()

    def counted_lines() -> Iterator["Content"]:
        for line in exporter.lines(rescue=rescue):
            if isinstance(line, SessionLine):
                written[CHUNK].add((line.agent, line.session))
                if line.rescued:
                    rescued.add((line.agent, line.session))
            else:
                written.setdefault(line.kind, set()).add(line.id)
                if line.rescued:
                    rescued.add(line.id)
            yield line

    def show_progress() -> None:
        call.progress("Exporting", len(written[CHUNK]), len(selection.sessions))

    if target and format == "markdown":
        await _write_markdown(call, target, counted_lines(), show_progress)
    else:
        await _write_jsonl(call, target or STDIO, counted_lines(), show_progress)
    counts = {kind: len(ids) for kind, ids in written.items()}
    hidden = 0 if rescue else selection.quarantined_count()
    result = Exported(str(target), format, counts, len(rescued), hidden, selection.withheld, dict(exporter.skipped))
    if target:
        return result
    for warning in result.warnings():
        call.say(warning)
    return None
