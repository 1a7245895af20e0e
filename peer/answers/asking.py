"""Which part of the memory an answer is drawn from: by default, the project that the caller is in."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from crdt.errors import BadArguments
from index.answers.records import Records
from index.reader import Index
from peer.answers.results import Results
from peer.api.call import Call
from peer.api.operation import described
from peer.capture.places import place_of
from peer.indexing.service import Indexing
from peer.recall.scopes import scope_of

EVERY_PROJECT = "all"
Where = Annotated[str | None, described("a project's path, remote or short name, or `all`; by default, this folder's")]
T = TypeVar("T")


def required(text: str, example: str) -> str:
    if not text.strip():
        raise BadArguments("There is nothing to look for.", hint=f"Give some words, as in `peer {example}`.")
    return text.strip()


def records_of(
    call: Call, index: Index, project: str | None, machine: str | None = None, since: str | None = None
) -> Records:
    """Where nothing was recorded, and in the home folder, every project is meant."""
    records = Records(index, scope_of(call, index, None if project == EVERY_PROJECT else project, None, machine, since))
    if not project and call.cwd and Path(call.cwd) != Path.home() and (here := index.projects.of(place_of(call.cwd))):
        return records.within(projects=[here])
    return records


def file_named(call: Call, index: Index, path: str, project: str | None) -> tuple[Records, str]:
    """Return a file's project, and its path as sessions record it. A path that is not here is taken as an ending."""
    path = required(path, "blame src/app.py")
    whole = os.path.normpath(Path(call.cwd, os.path.expanduser(path)))  # noqa: PTH111 (never raises)
    place = place_of(os.path.realpath(os.path.dirname(whole)) if "\0" not in whole else "")  # noqa: PTH120
    known = None if project or not place.root else index.projects.of(place)
    if known and (path.startswith(("/", "~", ".")) or os.path.lexists(whole)):
        relative = Path(place.cwd, Path(whole).name).relative_to(place.root)
        return records_of(call, index, EVERY_PROJECT).within(projects=[known]), str(relative)
    if path.startswith(("/", "~")):
        return records_of(call, index, project or EVERY_PROJECT), whole
    return records_of(call, index, project), os.path.normpath(path)


async def answer(call: Call, work: Callable[[Index, Results], T]) -> T:
    return await call.machine.service(Indexing).read(
        lambda index: work(index, Results(records_of(call, index, EVERY_PROJECT)))
    )
