"""In a project that has checkpoints, sessions are saved and loaded by themselves."""

from msgspec import structs

from crdt.forgetting import attached
from crdt.sessions import session_subject
from index.core.formatting import listing
from index.core.scope import Scope
from peer import agents
from peer.agents.kit.hook_event import When
from peer.features.checkpoints.curation import save_unsaved
from peer.features.checkpoints.editor import CheckpointEditor, tree_in
from peer.features.checkpoints.packing import Load, load_markdown, loaded_with, pack, saved_in
from peer.features.checkpoints.records import CHECKPOINT
from peer.features.checkpoints.settings import settings_for
from peer.features.checkpoints.tree import Checkpoint, SavedItem
from peer.memory.capture_settings import is_excluded
from peer.memory.composing import budget_of
from peer.memory.contributors import HookCall, Piece, Priority, contributor
from peer.memory.view import View
from peer.memory.writer import Writer

INDENT = "  "  # what `compose` puts before each line of a piece
FETCH = "Peer's `checkpoints` tool with mode `load`, or `peer load`, gives more.\n"


async def _editor_for(call: HookCall) -> CheckpointEditor | None:
    """Return an editor for the hook's project, or None if it never had a checkpoint."""

    def read(view: View, scope: Scope) -> CheckpointEditor | None:
        if not view.items(CHECKPOINT, scope):
            return None
        return CheckpointEditor(call, view, scope, call.place, tree_in(view, scope))

    return await call.read(read)


async def _save_to_current(editor: CheckpointEditor, sessions: list[bytes]) -> None:
    if editor.tree.current:
        await save_unsaved(editor.call.machine, sessions, editor.tree.current.subjects[0], editor.place)


@contributor(When.PROMPT, When.BEFORE_COMPACTION, When.STOP, When.END)
async def save_running(call: HookCall) -> None:
    """Save the calling session, once.

    A saved session points at the log and grows with it, so saving at the first prompt is enough if no end hook comes.
    """
    machine = call.machine
    writer = Writer(machine)
    subject = session_subject(call.speaker.agent, call.event.session)
    if not call.event.session or writer.copies_of(attached(subject)):
        return
    if not settings_for(machine.settings, call.speaker.agent).auto_save or is_excluded(machine, call.place):
        return
    if editor := await _editor_for(call):
        await _save_to_current(editor, [subject])


@contributor(When.START, When.AFTER_COMPACTION)
async def load_current(call: HookCall) -> list[Piece]:
    """Save the sessions that no hook saved, and offer those of the current checkpoint that bear on this branch."""
    if call.event.subagent:
        return []
    editor = await _editor_for(call)
    if not editor or not editor.tree.current:
        return []
    settings = settings_for(call.machine.settings, call.speaker.agent)
    if settings.auto_save and (missed := _missed_sessions(editor)):
        await _save_to_current(editor, missed)
        editor = await _editor_for(call) or editor
    if not settings.auto_load:
        return []
    current = editor.tree.named(None)
    checkpoints = loaded_with(editor.tree, [current])
    saved = saved_in(checkpoints)
    if relevant := _for_branch(saved, current, call.place.branch):
        wiring = agents.load(call.speaker.agent).wiring
        assert wiring and wiring.dialect
        room = wiring.dialect.max_context_bytes - budget_of([call.event.when, When.PROMPT])  # other pieces come first
        others = [item for item in relevant if item.session.session != call.event.session]
        text = await call.read(lambda view, _: _fitted_load(view, checkpoints, others, settings.start_budget, room))
    else:
        text = _named_only(current, saved)
    if not text:
        return []
    reason = "the current checkpoint"
    return [Piece(key="checkpoints", text=text, reason=reason, priority=Priority.BACKGROUND, requested=True)]


def _is_on(saved: SavedItem, branch: str) -> bool:
    """Say whether a session may have been on a branch. Agents record a detached head as the branch HEAD."""
    return not branch or saved.session.branch in (branch, "", "HEAD")


def _for_branch(saved: list[SavedItem], current: Checkpoint, branch: str) -> list[SavedItem]:
    """Return the sessions to load unasked on a branch.

    The chosen ones say which branches a checkpoint is about, since sessions on any branch are saved automatically.
    """
    here = [item for item in saved if _is_on(item, branch)]
    if any(item.is_chosen and not item.fields.skip for item in here):
        return [item for item in saved if item.is_chosen or _is_on(item, branch)]
    is_about_another = any(item.is_chosen and not item.fields.skip for item in current.saved)
    return [] if is_about_another else here


def _named_only(current: Checkpoint, saved: list[SavedItem]) -> str:
    """Return one line about a checkpoint of other branches, or "" if it has nothing to load."""
    wanted = [item for item in saved if not item.fields.skip]
    if not wanted:
        return ""
    chosen = [item for item in wanted if item.is_chosen]
    branches = sorted({item.session.branch for item in chosen or wanted})
    return f"Checkpoint {current.name} holds work from another branch ({listing(branches, 3)}). `peer load` prints it."


def _fitted_load(view: View, checkpoints: list[Checkpoint], saved: list[SavedItem], budget: int, room: int) -> str:
    """Return a load that fits into `room` bytes, lowering the budget of tokens until it does.

    The agent would otherwise cut off the end, where the newest session is.
    """
    while budget > 0:
        load = pack(view, checkpoints, saved, budget)
        if not load.sessions:
            break
        text = load_markdown(_cut_to_budget(load))
        if load.over_budget or load.omitted:
            text = FETCH + text
        size = len(text.encode()) + len(INDENT) * text.count("\n")
        if size <= room:
            return text
        budget = int(0.95 * min(budget, load.tokens) * room / size)
    return ""


def _missed_sessions(editor: CheckpointEditor) -> list[bytes]:
    """Return this machine's sessions since the first checkpoint that no hook saved, as when an agent has none."""
    since = min(checkpoint.created for checkpoint in editor.tree.all)
    missed = []
    for session in editor.sessions(since=since, machines=editor.this_machine):
        is_unsaved = session.started >= since and session.subject not in editor.tree.curations
        if is_unsaved and settings_for(editor.call.machine.settings, session.agent).auto_save:
            missed.append(session.subject)
    return missed


def _cut_to_budget(load: Load) -> Load:
    """Cut a session that is too long by itself. A summary keeps its start, and a dialogue its conclusions."""
    if not load.over_budget:
        return load
    (session,) = load.sessions
    kept = len(session.text) * load.budget // load.tokens
    text = session.text[:kept] + "…" if session.summarised else "…" + session.text[len(session.text) - kept :]
    return structs.replace(load, sessions=[structs.replace(session, text=text)])
