"""In a project that has checkpoints, sessions are saved and loaded by themselves."""

from msgspec import structs

from crdt.entry import SpaceId
from crdt.forgetting import attached
from crdt.sessions import CHUNK, session_subject
from index.reader import Index
from index.scope import Scope
from peer import agents
from peer.capture.service import Capture
from peer.checkpoints.board import Checkpoint
from peer.checkpoints.desk import Desk, board_in
from peer.checkpoints.packing import Load, load_markdown, pack, reached
from peer.checkpoints.records import CHECKPOINT
from peer.checkpoints.settings import settings_for
from peer.hooks.composing import budget_of
from peer.hooks.contributors import HookCall, Piece, Priority, contributor
from peer.hooks.moment import When
from peer.items import copies_of
from peer.saving.writing import save_unsaved
from peer.spaces.policy import keys_of_machine
from peer.spaces.service import Spaces

INDENT = "  "  # that each line of a piece is given
FETCH = "Peer's `checkpoints` tool with mode `load`, or `peer load`, gives more.\n"


async def _desk(call: HookCall) -> Desk | None:
    return await call.read(
        lambda index, scope: (
            Desk(call, index, scope, call.place, board_in(index, scope)) if index.items(CHECKPOINT, scope) else None
        )
    )


async def _save(desk: Desk, sessions: list[tuple[bytes, SpaceId]]) -> None:
    if desk.board.current and sessions:
        await save_unsaved(desk.call.machine, sessions, desk.board.current.subjects[0], desk.place)


@contributor(When.PROMPT, When.BEFORE_COMPACTION, When.STOP, When.END)
async def save_running(call: HookCall) -> None:
    """A saved session points at the log and grows with it, so the first prompt's save outlasts a missing end hook."""
    machine, subject = call.machine, session_subject(call.speaker.agent, call.moment.session)
    if not call.moment.session or copies_of(machine.replica, attached(subject)):
        return
    wanted = settings_for(machine.settings, call.speaker.agent).auto_save and not machine.service(Capture).excludes(
        call.place
    )
    if wanted and (desk := await _desk(call)):
        headers = (holding.entry.header for holding in machine.store.holdings_of(subject))
        spaces = [one.space for one in headers if one.kind == CHUNK and one.author in machine.replica.personal.authors]
        await _save(desk, [(subject, spaces[-1] if spaces else machine.service(Spaces).space_for(call.place))])


@contributor(When.START, When.AFTER_COMPACTION)
async def load_current(call: HookCall) -> list[Piece]:
    settings = settings_for(call.machine.settings, call.speaker.agent)
    if call.moment.subagent or not (desk := await _desk(call)) or not desk.board.current:
        return []
    if settings.auto_save and (missed := _missed(desk)):
        await _save(desk, missed)
        desk = await _desk(call) or desk
    if not settings.auto_load:
        return []
    members = reached(desk.board, [desk.board.named(None)])
    wiring = agents.load(call.speaker.agent).wiring
    assert wiring and wiring.dialect
    room = wiring.dialect.cap - budget_of([call.moment.when, When.PROMPT])  # what else is said comes first
    text = await call.read(lambda index, scope: _fitted(index, scope, members, settings.start_budget, room))
    if not text:
        return []
    reason = "the current checkpoint"
    return [Piece(key="checkpoints", text=text, reason=reason, priority=Priority.BACKGROUND, requested=True)]


def _fitted(index: Index, scope: Scope, members: list[Checkpoint], budget: int, room: int) -> str:
    """An agent's cap is in bytes and cuts off the end, where the newest session is. So the budget gives way."""
    while budget > 0 and (load := pack(index, scope, members, budget)).sessions:
        text = FETCH * (load.over_budget or bool(load.omitted)) + load_markdown(_ending(load))
        if (size := len(text.encode()) + len(INDENT) * text.count("\n")) <= room:
            return text
        budget = int(0.95 * min(budget, load.tokens) * room / size)
    return ""


def _missed(desk: Desk) -> list[tuple[bytes, SpaceId]]:
    """Return this machine's sessions since the first checkpoint that no hook saved, as when an agent has none."""
    replica, since = desk.call.machine.replica, min(one.items[0].source.started for one in desk.board.all)
    mine = desk.sessions(since=since, machines=keys_of_machine(replica, replica.me))
    found = (one for one in mine if settings_for(desk.call.machine.settings, one.agent).auto_save)
    return [(one.subject, one.space) for one in found if one.started >= since and one.subject not in desk.board.curated]


def _ending(load: Load) -> Load:
    """Of a session that is too long by itself, keep the end, where its conclusions are."""
    if not load.over_budget:
        return load
    (session,) = load.sessions
    kept = len(session.text) * load.budget // load.tokens
    text = session.text[:kept] + "…" if session.summarised else "…" + session.text[len(session.text) - kept :]
    return structs.replace(load, sessions=[structs.replace(session, text=text)])
