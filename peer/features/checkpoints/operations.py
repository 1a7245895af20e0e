"""Making, arranging and loading checkpoints."""

from itertools import count
from typing import Annotated

from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.items import member_fields
from peer.features.checkpoints.editor import CheckpointEditor, checked_leaf
from peer.features.checkpoints.packing import Load, described_session, loaded_with, pack, saved_in
from peer.features.checkpoints.records import CHECKPOINT, LINK, SAVED, TEMPLATE
from peer.features.checkpoints.results import (
    CheckpointHit,
    CheckpointHits,
    Checkpoints,
    ExportedCheckpoints,
    Templates,
    listing,
)
from peer.features.checkpoints.settings import Budget, CheckpointSettings
from peer.features.checkpoints.templates import TEMPLATES
from peer.features.checkpoints.tree import folded
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Origins
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.caller_files import as_caller
from peer.runtime.operation import Access, Group, Limit, Project, Query, described, operation

Name = Annotated[str, described("a checkpoint's name, the start of it, or its position", max_length=2000)]
NewName = Annotated[str, described("a name; PARENT.NAME or .NAME for a sub-checkpoint", max_length=2000)]


async def _listing_after(editor: CheckpointEditor, notice: str) -> Checkpoints:
    return listing(await editor.reloaded(), notice)


@operation("checkpoint", Group.CHECKPOINTS, Access.READ, for_agents=True)
async def checkpoint(call: Call, *, project: Project = None) -> Checkpoints:
    """Show a project's checkpoints as a tree. Each is a named group of sessions that an agent can load."""
    return listing(await CheckpointEditor.open(call, project, catch_up=False))


operation("checkpoint list", Group.HIDDEN, Access.READ)(checkpoint)
operation("checkpoint status", Group.HIDDEN, Access.READ)(checkpoint)


async def _create_and_go(editor: CheckpointEditor, name: str, stage: str | None = None) -> Checkpoints:
    await editor.go_to(await editor.create(name, stage))
    editor = await editor.reloaded()
    return listing(editor, f"Created {editor.tree.named(None).name}.")


@operation("checkpoint new", Group.CHECKPOINTS, for_agents=True)
async def new(
    call: Call,
    name: NewName | None = None,
    *,
    at: Annotated[str | None, described("the stage to attempt again")] = None,
    project: Project = None,
) -> Checkpoints:
    """Create a checkpoint and make it current. Without a name, it is the template's next stage."""
    editor = await CheckpointEditor.open(call, project)
    if at and not name:
        return await take(call, at, project=project)
    name = name or editor.tree.next_stage
    if not name:
        cause = "Every stage has a checkpoint" if editor.tree.stages else "This project has no template"
        raise BadArguments(f"{cause}, so a new one needs a name.", hint="Run `peer checkpoint new NAME`.")
    return await _create_and_go(editor, name, _stage_named(editor, at) if at else None)


def _stage_named(editor: CheckpointEditor, name: str | None) -> str:
    """Return the template's stage with this name, or else the stage of the checkpoint that it names."""
    planned = next((stage for stage in editor.tree.stages if name and folded(stage) == folded(name)), None)
    return planned or editor.tree.stage_of(editor.tree.named(name))


@operation("checkpoint take", Group.CHECKPOINTS, for_agents=True)
async def take(call: Call, stage: Name | None = None, *, project: Project = None) -> Checkpoints:
    """Start another, empty attempt at a stage: `design-2` beside `design`."""
    editor = await CheckpointEditor.open(call, project)
    stage = _stage_named(editor, stage)
    names = (f"{stage}-{number}" if number > 1 else stage for number in count(1))
    return await _create_and_go(editor, next(name for name in names if not editor.tree.exactly(name)), stage)


@operation("checkpoint rename", Group.CHECKPOINTS, for_agents=True)
async def rename(call: Call, name: Name, new_name: NewName, *, project: Project = None) -> Checkpoints:
    """Rename a checkpoint, or move it under another. Its sessions, children and links go with it."""
    editor = await CheckpointEditor.open(call, project)
    target = editor.tree.named(name)
    fields = editor.position_for(new_name, target)
    await editor.write(editor.change(CHECKPOINT, subject, fields) for subject in target.subjects)
    return await _listing_after(editor, f"Renamed {target.name} to {new_name}.")


@operation("checkpoint delete", Group.CHECKPOINTS, for_agents=True)
async def delete(
    call: Call,
    name: Name,
    *,
    force: Annotated[bool, described("even if it holds sessions or sub-checkpoints")] = False,
    project: Project = None,
) -> Checkpoints:
    """Delete a checkpoint. Its sessions stay in the memory, and keep their curation."""
    editor = await CheckpointEditor.open(call, project)
    target = editor.tree.named(name)
    if (target.saved or target.children) and not force:
        raise PeerError(f"{target.name} holds sessions or sub-checkpoints.", hint="Add --force to delete it anyway.")
    changes = []
    for deleted in target.subtree():
        changes += [editor.change(CHECKPOINT, subject, {"deleted": True}) for subject in deleted.subjects]
        changes += [editor.change(SAVED, saved.item.source.subject, {"checkpoint": None}) for saved in deleted.saved]
    await editor.write(changes)
    return await _listing_after(editor, f"Deleted {target.name}.")


@operation("checkpoint template", Group.CHECKPOINTS, for_agents=True)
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
    editor = await CheckpointEditor.open(call, project)
    listed = TEMPLATES[name or ""] if stages is None else [part.strip() for part in stages.split(",") if part.strip()]
    fields = {"name": name or "custom", "stages": list(dict.fromkeys(map(checked_leaf, listed))), "place": editor.place}
    subjects = [item.source.subject for item in editor.tree.template_items] or [new_subject()]
    await editor.write(editor.change(TEMPLATE, subject, fields) for subject in subjects)
    return await _listing_after(editor, "")


@operation("goto", Group.CHECKPOINTS, for_agents=True)
async def goto(call: Call, name: Name, *, project: Project = None) -> Checkpoints:
    """Make a checkpoint current, on this machine."""
    editor = await CheckpointEditor.open(call, project)
    target = editor.tree.named(name)
    await editor.go_to(target.subjects[0])
    return await _listing_after(editor, f"At {target.name}.")


async def _move_by(call: Call, project: str | None, by: int) -> Checkpoints:
    editor = await CheckpointEditor.open(call, project)
    here = editor.tree.named(None)
    position = editor.tree.all.index(here) + by
    if not 0 <= position < len(editor.tree.all):
        raise PeerError(f"{here.name} is the {'first' if by < 0 else 'last'} checkpoint.")
    return await goto(call, editor.tree.all[position].name, project=project)


@operation("back", Group.CHECKPOINTS, for_agents=True)
async def back(call: Call, *, project: Project = None) -> Checkpoints:
    """Go to the checkpoint before the current one."""
    return await _move_by(call, project, -1)


@operation("forward", Group.CHECKPOINTS, for_agents=True)
async def forward(call: Call, *, project: Project = None) -> Checkpoints:
    """Go to the checkpoint after the current one."""
    return await _move_by(call, project, 1)


@operation("link", Group.CHECKPOINTS, for_agents=True)
async def link(call: Call, one: Name, other: Name, *, project: Project = None) -> Checkpoints:
    """Make two checkpoints load together."""
    editor = await CheckpointEditor.open(call, project)
    first = editor.tree.named(one)
    second = editor.tree.named(other)
    if first is not second and second not in first.links:
        fields = member_fields(LINK, added=[second.subjects[0].hex()])
        await editor.write([editor.change(CHECKPOINT, first.subjects[0], fields)])
    return await _listing_after(editor, f"{first.name} and {second.name} load together.")


@operation("unlink", Group.CHECKPOINTS, for_agents=True)
async def unlink(call: Call, one: Name, other: Name, *, project: Project = None) -> Checkpoints:
    """Remove the link between two checkpoints."""
    editor = await CheckpointEditor.open(call, project)
    first = editor.tree.named(one)
    second = editor.tree.named(other)
    if second in first.links:
        changes = []
        for holder, linked in (first, second), (second, first):  # either may hold the link
            fields = member_fields(LINK, added=(), removed=[subject.hex() for subject in linked.subjects])
            changes += [editor.change(CHECKPOINT, subject, fields) for subject in holder.subjects]
        await editor.write(changes)
    return await _listing_after(editor, f"{first.name} and {second.name} are not linked directly.")


@operation("load", Group.CHECKPOINTS, Access.READ, for_agents=True)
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
    editor = await CheckpointEditor.open(call, project, catch_up=False)
    named = map(editor.tree.named, names or [""])
    checkpoints = loaded_with(editor.tree, named, links=not no_links, children=tree)
    tokens = budget or call.machine.settings(CheckpointSettings).budget
    return await Memory(call).read(lambda view: pack(view, checkpoints, saved_in(checkpoints), tokens))


operation("checkpoint load", Group.HIDDEN, Access.READ)(load)
for alias in goto, link, unlink:
    operation(f"checkpoint {alias.__name__}", Group.HIDDEN)(alias)


@operation("checkpoint search", Group.CHECKPOINTS, Access.READ, for_agents=True)
async def search(
    call: Call, query: Query, *, in_: Name | None = None, project: Project = None, limit: Limit = 10
) -> CheckpointHits:
    """Search the saved sessions as they are loaded, in all checkpoints or in one and its sub-checkpoints."""
    from peer.features.checkpoints.searching import matches

    editor = await CheckpointEditor.open(call, project, catch_up=False)
    checkpoints = list(editor.tree.named(in_).subtree()) if in_ else editor.tree.all
    hits = await Memory(call).read(lambda view: matches(view, checkpoints, query, limit))
    origins = Origins(editor.view)
    return CheckpointHits(
        [described_session(origins, CheckpointHit, saved, snippet=snippet) for saved, snippet in hits]
    )


@operation("checkpoint export", Group.CHECKPOINTS, Access.ADMIN)
async def export(
    call: Call, folder: Annotated[str, described("where to write")], *, project: Project = None
) -> ExportedCheckpoints:
    """Write the checkpoints as Markdown files, to read, compare and commit."""
    from peer.features.checkpoints.export_folder import write_export
    from peer.features.checkpoints.exporting import files_of

    editor = await CheckpointEditor.open(call, project)
    folder_path = call.path(folder)
    editor.tree.named(None)  # raises if the project has none
    clean = Cleaner.of(call.machine)
    files = await Memory(call).read(lambda view: files_of(view, editor.tree, clean))
    await as_caller(call.file(), write_export, str(folder_path), files)
    return ExportedCheckpoints(str(folder_path), sorted(files))
