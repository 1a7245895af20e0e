"""Answering hooks: asking the contributors, and keeping track of what each session has been shown."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from crdt.clock import wall_ms
from crdt.errors import PeerError
from crdt.messages import Speaker
from index.core.formatting import counted
from index.core.ids import printed_id
from index.core.machines import Machines
from peer import agents, wire
from peer.agents.kit.hook_event import BEFORE_TOOLS, HookEvent, HookReply, When
from peer.agents.kit.values import UNREADABLE, parse
from peer.features.injection.audit import AuditFile, Injection, Reason
from peer.features.injection.state import AUDIT, RUNS, SESSIONS, InjectionState, hashed
from peer.memory.composing import Composed, budget_of, compose
from peer.memory.contributors import HookCall, Piece, Refusal, consult
from peer.memory.loaded_instructions import loaded_instructions
from peer.memory.places import place_of
from peer.memory.uses import RecallCounts, Served
from peer.runtime.call import Interface
from peer.runtime.machine import Machine, Service
from peer.runtime.registry import load
from peer.runtime.settings import Section
from peer.runtime.tokens import tokens_in

if TYPE_CHECKING:
    from peer.agents.wiring import Dialect

logger = logging.getLogger(__name__)

DAY_MS = 86_400_000
KEPT_MS = 30 * DAY_MS  # how long the state of an idle session is kept
RUN_PRECISION_MS = 60_000
MAX_CACHED_SESSIONS = 256
MAX_SESSION_NAME = 500
TIME_SHARE = 0.8  # of the hook's time that contributors get
MAX_DEFERRED = 8  # pieces for each session
MAX_SCAN = 4 << 20  # bytes of a transcript
SILENT_EVENTS = When.BEFORE_COMPACTION, When.STOP, When.END

OnDelivered = Callable[[], Awaitable[None]]


class HookSettings(Section, frozen=True):
    """Memory that reaches agents by itself."""

    table: ClassVar[str] = "hooks"
    inject: bool = True  # false: no hook adds anything to any agent's context
    receipt: bool = True  # one line for the person, the first time in a session that something is injected
    edit_reasons: bool = False  # before an edit, also give any reason for an earlier change, not only a decision


class Injector(Service):
    """Serves `peer hook`. A piece counts as shown only once that process has confirmed that it printed it."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.audit = AuditFile(AUDIT.path(machine))
        self._sessions: dict[str, InjectionState] = {}  # the most recently used last
        self._deferred: dict[str, list[Piece]] = {}  # found at an event that cannot carry text
        self._runs: dict[tuple[str, str], int] = {}
        machine.streams["hook"] = self._serve

    async def run(self) -> None:
        sessions = SESSIONS.all(self.machine)
        expired = [name for name, state in sessions.items() if state.time < wall_ms() - KEPT_MS]
        await SESSIONS.update(self.machine, dict.fromkeys(expired))
        if sessions:  # hooks are in use, and the first one should not wait for imports
            await asyncio.to_thread(load, "hooks")

    async def on_forgotten(self) -> None:
        self._deferred.clear()

    def last_runs(self, agent: str) -> dict[str, int]:
        """Return when each of an agent's hooks last ran, to the minute."""
        runs = RUNS.all(self.machine)
        return {name.partition(" ")[2]: time for name, time in runs.items() if name.startswith(f"{agent} ")}

    def state_of(self, call: HookCall) -> InjectionState:
        """Return the state of the calling session, from memory if it was used lately."""
        name = _session_name(call)
        state = self._sessions.pop(name, None) or self._stored_state(name, call.event)
        self._sessions[name] = state
        if len(self._sessions) > MAX_CACHED_SESSIONS:
            oldest = next(iter(self._sessions))
            del self._sessions[oldest]
            self._deferred.pop(oldest, None)
        return state

    def _stored_state(self, name: str, event: HookEvent) -> InjectionState:
        state = SESSIONS.get(self.machine, name) or InjectionState(owed=None if event.subagent else When.START)
        state.hash_plain_keys()
        return state

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        arguments, caller, payload, seconds = await wire.receive(reader)
        try:
            output, on_delivered = await self._output(arguments, caller, payload, seconds)
        except (PeerError, *UNREADABLE) as error:
            logger.warning("peer hook %s: %s", " ".join(arguments), error)
            await wire.send(writer, b"")
            return
        await wire.send(writer, output)
        if output and on_delivered and await reader.read(1):
            await on_delivered()

    async def _output(
        self, arguments: list[str], caller: dict[str, Any], payload: bytes, seconds: float
    ) -> tuple[bytes, OnDelivered | None]:
        """Return what `peer hook` is to print, and what to call once it has."""
        deadline = asyncio.get_running_loop().time() + seconds * TIME_SHARE
        if not 1 <= len(arguments) <= 2 or arguments[-1].startswith("-"):
            raise PeerError("It takes an agent's name, and perhaps an event's.")
        agent = agents.load(arguments[0])
        dialect = agent.wiring.dialect if agent.wiring else None
        if not dialect:
            raise PeerError(f"{agent.title} has no hooks.")
        event = dialect.parse_event(parse(payload, dict[str, Any]), event="".join(arguments[1:]), cwd=caller["cwd"])
        if not event:
            return b"", None
        self._record_run(agent.name, event.name)
        speaker = Speaker(agent.name, event.session)
        place = await asyncio.to_thread(place_of, event.cwd)
        call = HookCall(
            self.machine, Interface.HOOK, event.cwd, caller["environment"], speaker, event=event, place=place
        )
        answer, on_delivered = await self.answer(call, dialect, deadline)
        reply = dialect.reply(answer) if answer.context or answer.refusal else None
        if not reply:
            return b"", None
        return reply.encode() if isinstance(reply, str) else msgspec.json.encode(reply), on_delivered

    async def answer(self, call: HookCall, dialect: "Dialect", deadline: float) -> tuple[HookReply, OnDelivered | None]:
        """Return what to tell the agent, and what to call once it has been told."""
        event = call.event
        settings = self.machine.settings(HookSettings)
        nothing = HookReply(event.name), None
        if event.when in SILENT_EVENTS:
            consult(call)
            return nothing
        state = self.state_of(call)
        self._track_context(call, state, dialect)

        can_inject = settings.inject and event.name in dialect.context_events
        owed = [state.owed] if state.owed and can_inject else []
        answered = owed if event.when in (When.START, When.AFTER_COMPACTION) else [*owed, event.when]
        calls = [replace(call, event=replace(event, when=when), seen=state) for when in answered]
        pieces, refusal, all_done = await _gather(calls, deadline)
        if refusal and dialect.can_refuse and event.when in BEFORE_TOOLS:
            return HookReply(event.name, refusal=refusal.reason), None
        name = _session_name(call)
        pieces += self._deferred.pop(name, ())
        if not can_inject:
            if settings.inject:
                self._deferred[name] = pieces[:MAX_DEFERRED]
            return nothing

        pieces = await _without_loaded(call, pieces)
        machines = Machines.of(self.machine.replica)
        composed = compose(pieces, state, machines, budget_of(answered), dialect.max_context_bytes)
        clears_owed = bool(owed) and all_done  # otherwise the next event asks again
        if not composed.text:
            if clears_owed:
                state.owed = None
                self._save(call, state)
            return nothing
        receipt = _receipt(composed) if settings.receipt and not state.receipt and not event.subagent else ""
        on_delivered = partial(self._record_delivery, call, composed, clears_owed=clears_owed)
        return HookReply(event.name, composed.text, receipt), on_delivered

    def _track_context(self, call: HookCall, state: InjectionState, dialect: "Dialect") -> None:
        """Update what a session is owed when it has started, or has lost its context to compaction."""
        event = call.event
        marker = dialect.compaction_marker
        if event.when is When.AFTER_COMPACTION or _scan_for_compaction(state, event.transcript, marker):
            state.keys = set()
            state.owed = When.AFTER_COMPACTION
            self._save(call, state)
        elif event.when is When.START:
            if event.source == "fork":  # it begins with its parent's context
                state.owed = None
            elif not state.owed:
                state.owed = When.START
        elif marker and state.owed is not When.AFTER_COMPACTION:
            # This agent gives no warning, so any event may be the last before a compaction.
            state.commit = call.place.commit

    async def _record_delivery(self, call: HookCall, composed: Composed, *, clears_owed: bool) -> None:
        state = self.state_of(call)
        state.keys.update(hashed(piece.key) for piece, _ in composed.pieces)
        state.receipt = True
        if clears_owed:
            state.owed = None
        self._save(call, state)
        self.audit.add(_audit_record(call, composed))
        self.machine.service(RecallCounts).add(Served.INJECTED, tokens_in(composed.text))
        for piece, _ in composed.pieces:
            if piece.shown:
                await piece.shown()

    def _save(self, call: HookCall, state: InjectionState) -> None:
        state.time = wall_ms()
        SESSIONS.put_soon(self.machine, _session_name(call), state)

    def _record_run(self, agent: str, event: str) -> None:
        now = wall_ms()
        if abs(now - self._runs.get((agent, event), 0)) > RUN_PRECISION_MS:
            self._runs[agent, event] = now
            RUNS.put_soon(self.machine, f"{agent} {event}", now)


def _session_name(call: HookCall) -> str:
    """Return the key of a session's state. An agent that names no session gets one for each folder and day."""
    session = call.event.session or f"{hashed(call.cwd)} {wall_ms() // DAY_MS}"
    return f"{call.speaker.agent} {session} {call.event.subagent}"[:MAX_SESSION_NAME]


def _audit_record(call: HookCall, composed: Composed) -> Injection:
    reasons = [
        Reason(piece.reason, printed_id(piece.source.subject) if piece.source else piece.quotes, size)
        for piece, size in composed.pieces
    ]
    return Injection(
        time=wall_ms(),
        agent=call.speaker.agent,
        session=call.speaker.session,
        when=call.event.when.value,
        bytes=len(composed.text.encode()),
        reasons=reasons,
        text=composed.text,
    )


async def _gather(calls: list[HookCall], deadline: float) -> tuple[list[Piece], Refusal | None, bool]:
    """Return the pieces and the first refusal that are ready by the deadline, and whether every contributor was."""
    tasks = [task for call in calls for task in consult(call)]
    if tasks:
        await asyncio.wait(tasks, timeout=deadline - asyncio.get_running_loop().time())
    pieces: list[Piece] = []
    refusal = None
    for task in tasks:
        if not task.done() or task.cancelled() or task.exception():
            continue
        contribution = task.result()
        if isinstance(contribution, Refusal):
            refusal = refusal or contribution
        elif contribution:
            pieces += contribution
    return pieces, refusal, all(task.done() for task in tasks)


async def _without_loaded(call: HookCall, pieces: list[Piece]) -> list[Piece]:
    """Leave out what repeats the agent's own instruction files, unless it was sent to it or asked for."""
    if not pieces:
        return pieces
    loaded = await asyncio.to_thread(loaded_instructions, call)
    return [piece for piece in pieces if piece.shown or piece.requested or not loaded.repeat(piece.text)]


def _scan_for_compaction(state: InjectionState, transcript: str, marker: bytes) -> bool:
    """Say whether the agent's mark of a compaction was added to the transcript since the last scan."""
    if not marker or not Path(transcript).is_file():
        return False
    start = state.scanned
    with Path(transcript).open("rb") as file:
        state.scanned = file.seek(0, os.SEEK_END)
        if start is None:
            return False
        file.seek(max(start, state.scanned - MAX_SCAN))
        return marker in file.read(MAX_SCAN)


def _receipt(composed: Composed) -> str:
    return f"Peer recalled {counted(len(composed.pieces), 'item')} for this session. `peer audit` shows what and why."
