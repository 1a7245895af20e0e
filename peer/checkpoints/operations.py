"""Making, arranging and loading checkpoints."""

import asyncio
from itertools import count
from typing import Annotated

from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.items import member_fields
from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, Project, Query, described, operation
from peer.capture.service import Capture
from peer.checkpoints.board import folded
from peer.checkpoints.desk import Change, Desk, checked_leaf
from peer.checkpoints.packing import Load, described_session, pack, reached
from peer.checkpoints.records import CHECKPOINT, LINK, SAVED, TEMPLATE
from peer.checkpoints.results import Checkpoints, Exported, Match, Matches, Templates, listing, next_stage
from peer.checkpoints.settings import Budget, CheckpointSettings
from peer.checkpoints.templates import TEMPLATES
from peer.indexing.service import Indexing
from peer.recall.results import Origins

Name = Annotated[str, described("a checkpoint's name, the start of it, or its position", max_length=2000)]
NewName = Annotated[str, described("a name; PARENT.NAME or .NAME for a sub-checkpoint", max_length=2000)]


async def _done(desk: Desk, notice: str) -> Checkpoints:
    return listing(await desk.again(), notice)


@operation("checkpoint", Group.CHECKPOINTS, Access.READ)
async def checkpoint(call: Call, *, project: Project = None) -> Checkpoints:
    """Show a project's checkpoints as a tree. Each is a named group of sessions that an agent can load."""
    return listing(await Desk.open(call, project, settled=False))


operation("checkpoint list", Group.HIDDEN, Access.READ)(checkpoint)
operation("checkpoint status", Group.HIDDEN, Access.READ)(checkpoint)


async def _start(desk: Desk, name: str, stage: str | None = None) -> Checkpoints:
    await desk.go_to(await desk.create(name, stage))
    desk = await desk.again()
    return listing(desk, f"Created {desk.board.named(None).name}.")


@operation("checkpoint new", Group.CHECKPOINTS)
async def new(
    call: Call,
    name: NewName | None = None,
    *,
    at: Annotated[str | None, described("the stage of which it is a take")] = None,
    project: Project = None,
) -> Checkpoints:
    """Create a checkpoint and make it current. Without a name, it is the template's next stage."""
    desk = await Desk.open(call, project)
    if at and not name:
        return await take(call, at, project=project)
    if not (name := name or next_stage(desk)):
        cause = "Every stage has a checkpoint" if desk.board.stages else "This project has no template"
        raise BadArguments(f"{cause}, so a new one needs a name.", hint="Run `peer checkpoint new NAME`.")
    return await _start(desk, name, _stage(desk, at) if at else None)


def _stage(desk: Desk, name: str | None) -> str:
    planned = next((stage for stage in desk.board.stages if name and folded(stage) == folded(name)), None)
    return planned or desk.board.stage_of(desk.board.named(name))


@operation("checkpoint take", Group.CHECKPOINTS)
async def take(call: Call, stage: Name | None = None, *, project: Project = None) -> Checkpoints:
    """Start another, empty attempt at a stage: `design-2` beside `design`."""
    desk = await Desk.open(call, project)
    stage = _stage(desk, stage)
    names = (f"{stage}-{number}" if number > 1 else stage for number in count(1))
    return await _start(desk, next(name for name in names if not desk.board.exactly(name)), stage)


@operation("checkpoint rename", Group.CHECKPOINTS)
async def rename(call: Call, name: Name, new_name: NewName, *, project: Project = None) -> Checkpoints:
    """Rename a checkpoint, or move it under another. Its sessions, children and links go with it."""
    desk = await Desk.open(call, project)
    found = desk.board.named(name)
    fields = desk.position_for(new_name, found)
    await desk.write((CHECKPOINT, subject, fields) for subject in found.subjects)
    return await _done(desk, f"Renamed {found.name} to {new_name}.")


@operation("checkpoint delete", Group.CHECKPOINTS)
async def delete(
    call: Call,
    name: Name,
    *,
    force: Annotated[bool, described("even if it holds sessions or sub-checkpoints")] = False,
    project: Project = None,
) -> Checkpoints:
    """Delete a checkpoint. Its sessions stay in the memory, and keep their curation."""
    desk = await Desk.open(call, project)
    found = desk.board.named(name)
    if (found.saved or found.children) and not force:
        raise PeerError(f"{found.name} holds sessions or sub-checkpoints.", hint="Add --force to delete it anyway.")
    changes: list[Change] = []
    for one in found.tree():
        changes += [(CHECKPOINT, subject, {"deleted": True}) for subject in one.subjects]
        changes += [(SAVED, saved.item.source.subject, {"checkpoint": None}) for saved in one.saved]
    await desk.write(changes)
    return await _done(desk, f"Deleted {found.name}.")


@operation("checkpoint template", Group.CHECKPOINTS)
async def template(
    call: Call,
    name: Annotated[str | None, described("a ready-made template; without one, list them")] = None,
    *,
    stages: Annotated[str | None, described("your own stages, with commas between", max_length=10_000)] = None,
    project: Project = None,
) -> Checkpoints | Templates:
    """Give a project the stages that its unnamed checkpoints follow."""
    if not name and stages is None:
        return Templates(TEMPLATES)
    if stages is None and name not in TEMPLATES:
        raise PeerError(f"No template is called {name}.", hint=f"Templates: {', '.join(TEMPLATES)}.")
    desk = await Desk.open(call, project)
    listed = TEMPLATES[name or ""] if stages is None else [part.strip() for part in stages.split(",") if part.strip()]
    fields = {"name": name or "custom", "stages": list(dict.fromkeys(map(checked_leaf, listed))), "place": desk.place}
    subjects = [item.source.subject for item in desk.board.template_items] or [new_subject()]
    await desk.write((TEMPLATE, subject, fields) for subject in subjects)
    return await _done(desk, "")


@operation("goto", Group.CHECKPOINTS)
async def goto(call: Call, name: Name, *, project: Project = None) -> Checkpoints:
    """Make a checkpoint current, on this machine."""
    desk = await Desk.open(call, project)
    await desk.go_to((found := desk.board.named(name)).subjects[0])
    return await _done(desk, f"At {found.name}.")


async def _step(call: Call, project: str | None, by: int) -> Checkpoints:
    desk = await Desk.open(call, project)
    here = desk.board.named(None)
    if not 0 <= (position := desk.board.all.index(here) + by) < len(desk.board.all):
        raise PeerError(f"{here.name} is the {'first' if by < 0 else 'last'} checkpoint.")
    return await goto(call, desk.board.all[position].name, project=project)


@operation("back", Group.CHECKPOINTS)
async def back(call: Call, *, project: Project = None) -> Checkpoints:
    """Go to the checkpoint before the current one."""
    return await _step(call, project, -1)


@operation("forward", Group.CHECKPOINTS)
async def forward(call: Call, *, project: Project = None) -> Checkpoints:
    """Go to the checkpoint after the current one."""
    return await _step(call, project, 1)


@operation("link", Group.CHECKPOINTS)
async def link(call: Call, one: Name, other: Name, *, project: Project = None) -> Checkpoints:
    """Make two checkpoints load together."""
    desk = await Desk.open(call, project)
    first, second = desk.board.named(one), desk.board.named(other)
    if first is not second and second not in first.links:
        await desk.write([(CHECKPOINT, first.subjects[0], member_fields(LINK, [second.subjects[0].hex()]))])
    return await _done(desk, f"{first.name} and {second.name} load together.")


@operation("unlink", Group.CHECKPOINTS)
async def unlink(call: Call, one: Name, other: Name, *, project: Project = None) -> Checkpoints:
    """Remove the link between two checkpoints."""
    desk = await Desk.open(call, project)
    first, second = desk.board.named(one), desk.board.named(other)
    if second in first.links:
        await desk.write(
            (CHECKPOINT, subject, member_fields(LINK, (), [key.hex() for key in far.subjects]))
            for near, far in ((first, second), (second, first))
            for subject in near.subjects
        )
    return await _done(desk, f"{first.name} and {second.name} are not linked directly.")


@operation("load", Group.CHECKPOINTS, Access.READ)
async def load(
    call: Call,
    names: Annotated[tuple[str, ...], described("checkpoints; by default, the current one")] = (),
    *,
    budget: Budget | None = None,
    no_links: Annotated[bool, described("leave out linked checkpoints")] = False,
    tree: Annotated[bool, described("add every sub-checkpoint of those that are loaded")] = False,
    project: Project = None,
) -> Load:
    """Print the sessions of a checkpoint, its ancestors and its links, within a budget of tokens."""
    desk = await Desk.open(call, project, settled=False)
    members = reached(desk.board, map(desk.board.named, names or [""]), links=not no_links, tree=tree)
    tokens = budget or call.machine.settings(CheckpointSettings).budget
    return await call.machine.service(Indexing).read(lambda index: pack(index, desk.scope, members, tokens))


operation("checkpoint load", Group.HIDDEN, Access.READ)(load)
for alias in goto, link, unlink:
    operation(f"checkpoint {alias.__name__}", Group.HIDDEN)(alias)


@operation("checkpoint search", Group.CHECKPOINTS, Access.READ)
async def search(
    call: Call, query: Query, *, in_: Name | None = None, project: Project = None, limit: Limit = 10
) -> Matches:
    """Search the saved sessions as they are loaded, in all checkpoints or in one and its sub-checkpoints."""
    from peer.checkpoints.searching import matches

    desk = await Desk.open(call, project, settled=False)
    members, origins = list(desk.board.named(in_).tree()) if in_ else desk.board.all, Origins(desk.index)
    found = await call.machine.service(Indexing).read(lambda _: matches(desk, members, query, limit))
    return Matches([described_session(origins, Match, saved, snippet=snippet) for saved, snippet in found])


@operation("checkpoint export", Group.CHECKPOINTS, Access.ADMIN)
async def export(
    call: Call, folder: Annotated[str, described("where to write")], *, project: Project = None
) -> Exported:
    """Write the checkpoints as Markdown files, to read, compare and commit."""
    from peer.checkpoints.exporting import files_of, write_export

    desk, target = await Desk.open(call, project), call.path(folder)
    desk.board.named(None)  # there must be one
    redact = call.machine.service(Capture).redact
    files = await call.machine.service(Indexing).read(lambda _: files_of(desk, redact))
    await asyncio.to_thread(write_export, target, files)
    return Exported(str(target), sorted(files))
