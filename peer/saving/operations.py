"""Saving sessions to checkpoints, and curating them. Curation changes what is loaded, and erases nothing."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Struct

from crdt.errors import BadArguments, PeerError
from crdt.sessions import CHUNK
from index.reader import printed_id
from index.scope import Scope
from index.sources import Source
from peer.api.call import Call
from peer.api.operation import MAX_TEXT, Access, Group, Project, described, operation
from peer.capture.service import Capture
from peer.checkpoints.desk import Desk
from peer.checkpoints.dialogue import Exchange, curated_exchanges, markdown_of
from peer.checkpoints.operations import Name
from peer.checkpoints.records import DROP, HISTORY, REWRITE, Rewrite, SavedFields, members, parsed
from peer.indexing.service import Indexing
from peer.items import Fields
from peer.recall.results import Origin, Origins
from peer.recall.scopes import scope_of
from peer.saving import summaries
from peer.saving.writing import curate, save_unsaved, steps_of, undo_last
from peer.spaces.policy import keys_of_machine
from peer.times import moment
from peer.tokens import tokens_in

SessionId = Annotated[str, described("a session's id")]
ExchangeId = Annotated[str, described("an exchange's number or id, from `peer checkpoint show`")]
BACKFILL_BATCH = 50


def _wording(description: str) -> msgspec.Meta:
    return described(f"{description}; - reads standard input", max_length=MAX_TEXT, extra={"words": "text"})


class Curation(Struct):
    time: datetime
    what: str


class Curated(Origin):
    checkpoint: str | None
    skipped: bool
    summary: str | None
    tokens: int
    exchanges: list[Exchange]
    history: list[Curation]
    notice: str


class Summarisers(Struct):
    agents: list[str]


class Backfilled(Struct):
    checkpoint: str
    dry_run: bool
    sessions: list[Origin]


def _session(desk: Desk, id: str) -> Source:
    source = desk.index.resolve(id, Scope(visibility=desk.scope.visibility))
    if source.kind != CHUNK:
        raise PeerError(f"{printed_id(source.subject)} is a {source.kind}, not a session.")
    return source


def _running(desk: Desk) -> Source:
    """Return the caller's own session where its agent says which that is, else this machine's latest."""
    replica, speaker = desk.call.machine.replica, desk.call.speaker
    anywhere = desk.sessions(projects=None) if speaker.agent else []
    found = [one for one in anywhere if (one.agent, one.session) == (speaker.agent, speaker.session)]
    if speaker.agent and not found:  # the latest would be another's
        raise PeerError("This session is not in the memory yet.", hint="Save after a reply, or see `peer doctor`.")
    mine = keys_of_machine(replica, replica.me)
    if not (found := found or [one for one in desk.sessions() if one.author in mine]):
        raise PeerError("This project has no session on this machine.", hint="Name one from `peer sessions`.")
    return found[0]


def _curated(desk: Desk, session: Source, notice: str = "") -> Curated:
    item, saved = desk.board.curated.get(session.subject), desk.board.saved.get(session.subject)
    fields = (item and parsed(item.fields, SavedFields)) or SavedFields(session.subject)
    exchanges = curated_exchanges(desk.index, desk.scope, session.subject, item)
    return Origins(desk.index)(
        Curated,
        session,
        checkpoint=saved and saved.checkpoint.name,
        skipped=fields.skip,
        summary=fields.summary or None,
        tokens=tokens_in(fields.summary or markdown_of(exchanges)),
        exchanges=exchanges,
        history=[Curation(moment(step.time), step.what) for _, step in steps_of(item.fields if item else {})],
        notice=notice,
    )


async def _change(desk: Desk, session: Source, what: str, fields: Fields) -> Curated:
    changed = await curate(desk.call.machine, session.subject, session.space, desk.place, what, fields)
    return _curated(await desk.again(), session, what if changed else f"{what} already")


async def _desk_of(call: Call, id: str, project: str | None, *, settled: bool = True) -> tuple[Desk, Source]:
    """Without --project, a session that is not saved in the caller's project is looked for in its own."""
    desk = await Desk.open(call, project, settled=settled) if project or call.cwd else None
    if desk and (project or _session(desk, id).subject in desk.board.curated):
        return desk, _session(desk, id)
    index = await call.machine.service(Indexing).index()
    own = index.projects.at(index.resolve(id, scope_of(call, index)).place)
    desk = await Desk.open(call, own.id if own else None, settled=settled)
    return desk, _session(desk, id)


async def _saved(call: Call, id: str, project: str | None) -> tuple[Desk, Source]:
    desk, session = await _desk_of(call, id, project)
    if session.subject not in desk.board.saved:
        raise PeerError(f"{printed_id(session.subject)} is in no checkpoint.", hint=f"Run `peer save {id}` first.")
    return desk, session


@operation("save", Group.CHECKPOINTS)
async def save(
    call: Call,
    session: Annotated[str | None, described("a session's id; by default, the running one")] = None,
    *,
    to: Name | None = None,
    summary: Annotated[str | None, _wording("load this instead of the dialogue")] = None,
    project: Project = None,
) -> Curated:
    """Keep a session's dialogue in a checkpoint: the one that it is in, else the current one."""
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    desk = await Desk.open(call, project)
    if session and not desk.board.all:
        desk, _ = await _desk_of(call, session, project)
    source = _session(desk, session) if session else _running(desk)
    before = desk.board.saved.get(source.subject)
    target = before.checkpoint if before and not to else desk.board.named(to)
    summary = call.machine.service(Capture).redact((summary or "").strip()) or None
    where = {} if before and before.checkpoint is target else {"checkpoint": target.subjects[0]}
    return await _change(
        desk, source, f"Saved to {target.name}{' as a summary' * bool(summary)}", {**where, "summary": summary}
    )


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
) -> Curated:
    """Have your agent write a summary of a saved session, to load instead of its dialogue.

    The dialogue, as curated, goes to that agent's model and counts against your plan.
    """
    desk, source = await _saved(call, session, project)
    writers = summaries.writers_in(environment := summaries.own_environment())
    agent = agent or (source.agent if source.agent in writers else next(iter(writers), None))
    if agent not in writers:
        hint = f"Summaries are written by {', '.join(summaries.WRITERS)}. Or give your own to `peer save --summary`."
        raise PeerError(
            f"{agent} cannot write a summary here." if agent else "No agent that can write a summary is installed.",
            hint=hint,
        )
    if not (dialogue := markdown_of(_curated(desk, source).exchanges)):
        raise PeerError("The session has no dialogue to summarise.")
    call.say(f"Asking {agent}…")
    redact = call.machine.service(Capture).redact
    summary = await summaries.written_by(writers[agent], redact(dialogue), environment)
    return await _change(desk, source, f"Summarised by {agent}", {"summary": redact(summary)})


@operation("checkpoint backfill", Group.CHECKPOINTS)
async def backfill(
    call: Call, *, dry_run: Annotated[bool, described("only list them")] = False, project: Project = None
) -> Backfilled:
    """Save a project's past sessions that were never saved to the checkpoint `history`."""
    await call.machine.service(Capture).catch_up(call.progress, call.environment)
    desk = await Desk.open(call, project)
    unsaved, origins = [one for one in desk.sessions() if one.subject not in desk.board.curated], Origins(desk.index)
    if unsaved and not dry_run:
        subject = found.subjects[0] if (found := desk.board.exactly(HISTORY)) else await desk.create(HISTORY)
        for start in range(0, len(unsaved), BACKFILL_BATCH):
            batch = [(one.subject, one.space) for one in unsaved[start : start + BACKFILL_BATCH]]
            await save_unsaved(call.machine, batch, subject, desk.place)
        await desk.again()
    return Backfilled(HISTORY, dry_run, [origins(Origin, one) for one in unsaved])


@operation("checkpoint show", Group.CHECKPOINTS, Access.READ)
async def show(call: Call, session: SessionId, *, project: Project = None) -> Curated:
    """Print a saved session's numbered exchanges, and the history of its curation."""
    return _curated(*await _desk_of(call, session, project, settled=False))


@operation("checkpoint move", Group.CHECKPOINTS)
async def move(call: Call, session: SessionId, to: Name, *, project: Project = None) -> Curated:
    """Move a saved session to another checkpoint."""
    desk, source = await _saved(call, session, project)
    target = desk.board.named(to)
    return await _change(desk, source, f"Moved to {target.name}", {"checkpoint": target.subjects[0]})


@operation("checkpoint remove", Group.CHECKPOINTS)
async def remove(call: Call, session: SessionId, *, project: Project = None) -> Curated:
    """Take a session out of its checkpoint. It stays in the memory."""
    return await _change(*await _saved(call, session, project), "Taken out", {"checkpoint": None})


@operation("checkpoint skip", Group.CHECKPOINTS)
async def skip(call: Call, session: SessionId, *, project: Project = None) -> Curated:
    """Keep a saved session out of every load."""
    return await _change(*await _saved(call, session, project), "Skipped", {"skip": True})


@operation("checkpoint unskip", Group.CHECKPOINTS)
async def unskip(call: Call, session: SessionId, *, project: Project = None) -> Curated:
    """Load a skipped session again."""
    return await _change(*await _saved(call, session, project), "Unskipped", {"skip": None})


def _exchange(desk: Desk, session: Source, name: str) -> Exchange:
    exchanges = curated_exchanges(desk.index, desk.scope, session.subject, None)
    if not (found := [one for one in exchanges if name in (one.id, str(one.number))]):
        hint = f"`peer checkpoint show {printed_id(session.subject)}` lists them."
        raise PeerError(f"There is no exchange {name}: the session has {len(exchanges)}.", hint=hint)
    return found[0]


@operation("checkpoint drop", Group.CHECKPOINTS)
async def drop(
    call: Call,
    session: SessionId,
    exchange: ExchangeId,
    *,
    restore: Annotated[bool, described("load it again")] = False,
    project: Project = None,
) -> Curated:
    """Leave one exchange of a saved session out of loads."""
    desk, source = await _saved(call, session, project)
    found = _exchange(desk, source, exchange)
    what = f"{'Restored' if restore else 'Dropped'} exchange {found.number}"
    return await _change(desk, source, what, {f"{DROP}/{found.id}": not restore or None})


@operation("checkpoint rewrite", Group.CHECKPOINTS)
async def rewrite(
    call: Call,
    session: SessionId,
    exchange: ExchangeId,
    *,
    prompt: Annotated[str | None, _wording("what was asked")] = None,
    reply: Annotated[str | None, _wording("what was answered")] = None,
    project: Project = None,
) -> Curated:
    """Load other words for one exchange. Without either text, edit the reply in your editor."""
    desk, source = await _saved(call, session, project)
    found = _exchange(desk, source, exchange)
    earlier = members(desk.board.curated[source.subject].fields, REWRITE, Rewrite).get(found.id, Rewrite())
    if prompt is None and reply is None:
        if not call.interactive:
            raise BadArguments("Give --prompt, --reply or both.")
        reply = await call.edit(found.reply if earlier.reply is None else earlier.reply)
    given = {name: text.strip() for name, text in (("prompt", prompt), ("reply", reply)) if text is not None}
    fields = {f"{REWRITE}/{found.id}": msgspec.to_builtins(earlier) | given}
    return await _change(desk, source, f"Rewrote exchange {found.number}", fields)


@operation("checkpoint undo", Group.CHECKPOINTS)
async def undo(call: Call, session: SessionId | None = None, *, project: Project = None) -> Curated:
    """Undo the last save, move, skip, drop or rewrite: of one session, or of any in the project."""
    if session:
        desk, source = await _desk_of(call, session, project)
    else:
        desk = await Desk.open(call, project)
        times = [(step.time, key) for key, item in desk.board.curated.items() for _, step in steps_of(item.fields)]
        if not times:
            raise PeerError("There is nothing to undo.")
        source = _session(desk, max(times)[1].hex())
    step = await undo_last(call.machine, source.subject)
    return _curated(await desk.again(), source, f"Undid: {step.what}")
