"""Which part of the memory an answer is drawn from: by default, the project that the caller is in."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from crdt.errors import BadArguments
from crdt.sessions import Place
from index.answers.files import Wanted
from index.answers.records import Records
from index.reader import Index
from index.scope import Visibility
from peer.answers.results import Answer, Results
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


def file_named(call: Call, index: Index, path: str, project: str | None) -> tuple[Records, Wanted]:
    """Return a file's project, and its path as sessions record it. A path that is not here is taken as an ending."""
    path = required(path, "blame src/app.py")
    whole = os.path.normpath(Path(call.cwd, os.path.expanduser(path)))  # noqa: PTH111 (never raises)
    here = call.cwd and "\0" not in whole and (path.startswith(("/", "~", "./", "../")) or os.path.lexists(whole))
    place = place_of(os.path.realpath(Path(whole).parent)) if here and not project else Place()
    # Outside a checkout, sessions record paths from the folder in which they began, which may lie further up.
    roots = (place, *(Place(root=str(folder)) for folder in Path(place.root).parents)) if place.root else ()
    for root in roots[: 1 if os.path.lexists(f"{place.root}/.git") else None]:
        if Path(root.root) != Path.home() and (known := index.projects.of(root)):
            relative = Path(place.cwd, Path(whole).name).relative_to(root.root)
            return records_of(call, index, EVERY_PROJECT).within(projects=[known]), Wanted(str(relative), exact=True)
    if path.startswith(("/", "~")):
        return records_of(call, index, project or EVERY_PROJECT), Wanted(whole)
    return records_of(call, index, project), Wanted(os.path.normpath(path))


async def answer(call: Call, work: Callable[[Index, Results], T]) -> T:
    def run(index: Index) -> T:
        records = records_of(call, index, EVERY_PROJECT)
        result = work(index, Results(records))
        if isinstance(result, Answer) and records.scope.visibility.limited:
            result.withheld = records.within(visibility=Visibility()).session_count() - records.session_count()
        return result

    return await call.machine.service(Indexing).read(run)
