"""Saving sessions to checkpoints, and curating them. Curation changes what is loaded, and erases nothing."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from index.core.ids import printed_id
from index.core.sources import Source
from peer.capture.service import Capture
from peer.features.checkpoints import summaries
from peer.features.checkpoints.curation import curate, save_unsaved, steps_of, undo_last
from peer.features.checkpoints.dialogue import NumberedExchange, curated_exchanges, markdown_of
from peer.features.checkpoints.editor import CheckpointEditor
from peer.features.checkpoints.operations import Name
from peer.features.checkpoints.records import DROP, HISTORY, REWRITE, Rewrite, SavedFields, members, parsed
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Origin, Origins
from peer.memory.view import Memory
from peer.memory.writer import Fields
from peer.runtime.call import Call
from peer.runtime.operation import MAX_TEXT, Access, Group, Project, described, operation
from peer.runtime.times import local_time
from peer.runtime.tokens import tokens_in

SessionId = Annotated[str, described("a session's id")]
ExchangeId = Annotated[str, described("an exchange's number or id, from `peer checkpoint show`")]
BACKFILL_BATCH = 50


def _text_option(description: str) -> msgspec.Meta:
    return described(f"{description}; - reads standard input", max_length=MAX_TEXT, extra={"words": "text"})


class HistoryEntry(Struct):
    time: datetime
    what: str


class CuratedSession(Origin):
    checkpoint: str | None
    skipped: bool
    summary: str | None
    tokens: int
    exchanges: list[NumberedExchange]
    history: list[HistoryEntry]
    notice: str


class Summarisers(Struct):
    agents: list[str]


class Backfilled(Struct):
    checkpoint: str
    dry_run: bool
    sessions: list[Origin]


def _session_named(editor: CheckpointEditor, id: str) -> Source:
    source = editor.view.resolve(id)
    if source.kind != CHUNK:
        raise PeerError(f"{printed_id(source.subject)} is a {source.kind}, not a session.")
    return source


def _running_session(editor: CheckpointEditor) -> Source:
    """Return the caller's own session where its agent says which that is, else this machine's latest."""
    speaker = editor.call.speaker
    if speaker.agent:
        for session in editor.sessions(projects=None, session=speaker.session):
            if session.agent == speaker.agent:
                return session
        # The latest session would be another's.
        raise PeerError("This session is not in the memory yet.", hint="Save after a reply, or see `peer doctor`.")
    if sessions := editor.sessions(machines=editor.this_machine):
        return sessions[0]
    raise PeerError("This project has no session on this machine.", hint="Name one from `peer sessions`.")


def _described(editor: CheckpointEditor, session: Source, notice: str = "") -> CuratedSession:
    item = editor.tree.curations.get(session.subject)
    saved = editor.tree.saved.get(session.subject)
    fields = (item and parsed(item.fields, SavedFields)) or SavedFields(session.subject)
    exchanges = curated_exchanges(editor.view, session.subject, item)
    return Origins(editor.view)(
        CuratedSession,
        session,
        checkpoint=saved.checkpoint.name if saved else None,
        skipped=fields.skip,
        summary=fields.summary or None,
        tokens=tokens_in(fields.summary or markdown_of(exchanges)),
        exchanges=exchanges,
        history=[HistoryEntry(local_time(step.time), step.what) for _, step in steps_of(item.fields if item else {})],
        notice=notice,
    )


async def _change(editor: CheckpointEditor, session: Source, description: str, fields: Fields) -> CuratedSession:
    changed = await curate(editor.call.machine, session, editor.place, description, fields)
    return _described(await editor.reloaded(), session, description if changed else f"{description} already")


async def _open_session(
    call: Call, id: str, project: str | None, *, catch_up: bool = True
) -> tuple[CheckpointEditor, Source]:
    """Return a session, and an editor for the project in which to curate it.

    That is the named project, or the caller's if the session was saved there, or else the session's own.
    """
    editor = await CheckpointEditor.open(call, project, catch_up=catch_up) if project or call.cwd else None
    if editor and (project or _session_named(editor, id).subject in editor.tree.curations):
        return editor, _session_named(editor, id)
    view = await Memory(call).view()
    own = view.projects.at(view.resolve(id).place)
    editor = await CheckpointEditor.open(call, own.id if own else None, catch_up=catch_up)
    return editor, _session_named(editor, id)


async def _open_saved_session(call: Call, id: str, project: str | None) -> tuple[CheckpointEditor, Source]:
    editor, session = await _open_session(call, id, project)
    if session.subject not in editor.tree.saved:
        raise PeerError(f"{printed_id(session.subject)} is in no checkpoint.", hint=f"Run `peer save {id}` first.")
    return editor, session


@operation("save", Group.CHECKPOINTS, for_agents=True)
async def save(
    call: Call,
    session: Annotated[str | None, described("a session's id; by default, the running one")] = None,
    *,
    to: Name | None = None,
    summary: Annotated[str | None, _text_option("load this instead of the dialogue")] = None,
    project: Project = None,
) -> CuratedSession:
    """Keep a session's dialogue in a checkpoint: its own, or the current one if it has none."""
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    editor = await CheckpointEditor.open(call, project)
    if session and not editor.tree.all:
        editor, _ = await _open_session(call, session, project)
    source = _session_named(editor, session) if session else _running_session(editor)
    before = editor.tree.saved.get(source.subject)
    target = before.checkpoint if before and not to else editor.tree.named(to)
    summary = (summary or "").strip() or None
    fields: dict[str, object] = {"summary": summary, "chosen": True}
    if not before or before.checkpoint is not target:
        fields["checkpoint"] = target.subjects[0]
    description = f"Saved to {target.name} as a summary" if summary else f"Saved to {target.name}"
    return await _change(editor, source, description, fields)


operation("checkpoint save", Group.HIDDEN)(save)


@operation("checkpoint summarisers", Group.HIDDEN, Access.ADMIN)
async def summarisers(call: Call) -> Summarisers:
    """List the installed agents that can write a summary."""
    return Summarisers(list(summaries.writers_in(summaries.own_environment())))


@operation("checkpoint summarise", Group.CHECKPOINTS, Access.ADMIN)
async def summarise(
    call: Call,
    session: SessionId,
    *,
    agent: Annotated[str | None, described("claude, codex or pi; by default, the session's own if it can")] = None,
    project: Project = None,
) -> CuratedSession:
    """Have your agent write a summary of a saved session, to load instead of its dialogue.

    The dialogue, as curated, goes to that agent's model and counts against your plan.
    """
    editor, source = await _open_saved_session(call, session, project)
    environment = summaries.own_environment()
    writers = summaries.writers_in(environment)
    agent = agent or (source.agent if source.agent in writers else next(iter(writers), None))
    if agent not in writers:
        hint = f"Summaries are written by {', '.join(summaries.WRITERS)}. Or give your own to `peer save --summary`."
        raise PeerError(
            f"{agent} cannot write a summary here." if agent else "No agent that can write a summary is installed.",
            hint=hint,
        )
    if not (dialogue := markdown_of(_described(editor, source).exchanges)):
        raise PeerError("The session has no dialogue to summarise.")
    call.say(f"Asking {agent}…")
    summary = await summaries.written_by(writers[agent], Cleaner.of(call.machine)(dialogue), environment)
    return await _change(editor, source, f"Summarised by {agent}", {"summary": summary})


@operation("checkpoint backfill", Group.CHECKPOINTS, for_agents=True)
async def backfill(
    call: Call, *, dry_run: Annotated[bool, described("only list them")] = False, project: Project = None
) -> Backfilled:
    """Save a project's past sessions that were never saved to the checkpoint `history`."""
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    editor = await CheckpointEditor.open(call, project)
    unsaved = [session for session in editor.sessions() if session.subject not in editor.tree.curations]
    origins = Origins(editor.view)
    if unsaved and not dry_run:
        history = editor.tree.exactly(HISTORY)
        subject = history.subjects[0] if history else await editor.create(HISTORY)
        for start in range(0, len(unsaved), BACKFILL_BATCH):
            batch = [session.subject for session in unsaved[start : start + BACKFILL_BATCH]]
            await save_unsaved(call.machine, batch, subject, editor.place)
        await Memory(call).caught_up()
    return Backfilled(HISTORY, dry_run, [origins(Origin, session) for session in unsaved])


@operation("checkpoint show", Group.CHECKPOINTS, Access.READ, for_agents=True)
async def show(call: Call, session: SessionId, *, project: Project = None) -> CuratedSession:
    """Print a saved session's numbered exchanges, and the history of its curation."""
    return _described(*await _open_session(call, session, project, catch_up=False))


@operation("checkpoint move", Group.CHECKPOINTS, for_agents=True)
async def move(call: Call, session: SessionId, to: Name, *, project: Project = None) -> CuratedSession:
    """Move a saved session to another checkpoint."""
    editor, source = await _open_saved_session(call, session, project)
    target = editor.tree.named(to)
    return await _change(editor, source, f"Moved to {target.name}", {"checkpoint": target.subjects[0]})


@operation("checkpoint remove", Group.CHECKPOINTS, for_agents=True)
async def remove(call: Call, session: SessionId, *, project: Project = None) -> CuratedSession:
    """Take a session out of its checkpoint. It stays in the memory."""
    return await _change(*await _open_saved_session(call, session, project), "Taken out", {"checkpoint": None})


@operation("checkpoint skip", Group.CHECKPOINTS, for_agents=True)
async def skip(call: Call, session: SessionId, *, project: Project = None) -> CuratedSession:
    """Keep a saved session out of every load."""
    return await _change(*await _open_saved_session(call, session, project), "Skipped", {"skip": True})


@operation("checkpoint unskip", Group.CHECKPOINTS, for_agents=True)
async def unskip(call: Call, session: SessionId, *, project: Project = None) -> CuratedSession:
    """Load a skipped session again."""
    return await _change(*await _open_saved_session(call, session, project), "Unskipped", {"skip": None})


def _exchange_named(editor: CheckpointEditor, session: Source, name: str) -> NumberedExchange:
    exchanges = curated_exchanges(editor.view, session.subject, None)
    for exchange in exchanges:
        if name in (exchange.id, str(exchange.number)):
            return exchange
    hint = f"`peer checkpoint show {printed_id(session.subject)}` lists them."
    raise PeerError(f"There is no exchange {name}: the session has {len(exchanges)}.", hint=hint)


@operation("checkpoint drop", Group.CHECKPOINTS, for_agents=True)
async def drop(
    call: Call,
    session: SessionId,
    exchange: ExchangeId,
    *,
    restore: Annotated[bool, described("load it again")] = False,
    project: Project = None,
) -> CuratedSession:
    """Leave one exchange of a saved session out of loads."""
    editor, source = await _open_saved_session(call, session, project)
    target = _exchange_named(editor, source, exchange)
    description = f"{'Restored' if restore else 'Dropped'} exchange {target.number}"
    return await _change(editor, source, description, {f"{DROP}/{target.id}": None if restore else True})


@operation("checkpoint rewrite", Group.CHECKPOINTS, for_agents=True)
async def rewrite(
    call: Call,
    session: SessionId,
    exchange: ExchangeId,
    *,
    prompt: Annotated[str | None, _text_option("what was asked")] = None,
    reply: Annotated[str | None, _text_option("what was answered")] = None,
    project: Project = None,
) -> CuratedSession:
    """Replace the text that is loaded for one exchange. Without either text, edit the reply in your editor."""
    editor, source = await _open_saved_session(call, session, project)
    target = _exchange_named(editor, source, exchange)
    earlier = members(editor.tree.curations[source.subject].fields, REWRITE, Rewrite).get(target.id, Rewrite())
    if prompt is None and reply is None:
        if not call.interactive:
            raise BadArguments("Give --prompt, --reply or both.")
        reply = await call.edit(target.reply if earlier.reply is None else earlier.reply)
    given = {name: text.strip() for name, text in (("prompt", prompt), ("reply", reply)) if text is not None}
    fields = {f"{REWRITE}/{target.id}": msgspec.to_builtins(earlier) | given}
    return await _change(editor, source, f"Rewrote exchange {target.number}", fields)


def _last_curated(editor: CheckpointEditor) -> Source:
    curations = editor.tree.curations.items()
    steps = [(step.time, subject) for subject, item in curations for _, step in steps_of(item.fields)]
    if not steps:
        raise PeerError("There is nothing to undo.")
    _, subject = max(steps)
    return _session_named(editor, subject.hex())


@operation("checkpoint undo", Group.CHECKPOINTS, for_agents=True)
async def undo(call: Call, session: SessionId | None = None, *, project: Project = None) -> CuratedSession:
    """Undo the last save, move, skip, drop or rewrite: of one session, or of any in the project."""
    if session:
        editor, source = await _open_session(call, session, project)
    else:
        editor = await CheckpointEditor.open(call, project)
        source = _last_curated(editor)
    step = await undo_last(call.machine, editor.view, source.subject)
    return _described(await editor.reloaded(), source, f"Undid: {step.what}")
