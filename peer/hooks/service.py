"""Answering hooks: asking the contributors, and keeping track of what each session has been told."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from crdt.log import wall_ms
from crdt.messages import Speaker
from index.reader import printed_id
from index.wording import counted
from peer import agents
from peer.agents.kit.values import UNREADABLE, parse
from peer.api.call import Face
from peer.api.exchange import answer_on, request_on
from peer.capture.places import place_of
from peer.features import load_all
from peer.hooks.audit import Audit, Injection, Reason
from peer.hooks.composing import Composed, budget_of, compose
from peer.hooks.contributors import HookCall, Piece, Refusal, consult
from peer.hooks.moment import BEFORE_TOOLS, Answer, When
from peer.indexing.service import Indexing
from peer.machine import Machine, Service
from peer.settings import Section
from peer.stats.service import Served, Tally
from peer.tokens import tokens_in

if TYPE_CHECKING:
    from peer.agents.wiring import Dialect

logger = logging.getLogger(__name__)

SESSIONS, RUNS = "hooks.sessions", "hooks.runs"
KEPT_MS = 30 * 86_400_000
RUN_PRECISION_MS = 60_000
MAX_OPEN = 256  # sessions held in memory
SHARE = 0.8  # of the hook's time that contributors get
MAX_HELD = 8
MAX_SCAN = 4 << 20
SILENT = When.BEFORE_COMPACTION, When.STOP, When.END

Shown = Callable[[], Awaitable[None]]


class HookSettings(Section, frozen=True):
    """Memory that reaches agents by itself."""

    table: ClassVar[str] = "hooks"
    inject: bool = True  # false: no hook adds anything to any agent's context
    receipt: bool = True  # one line for the person, the first time in a session that something is injected


class Told(Struct):
    """What one session's context holds of Peer's."""

    time: int = 0
    keys: set[str] = set()
    owed: When | None = When.START
    receipt: bool = False
    commit: str = ""  # the checkout's, before the last compaction
    scanned: int | None = None  # bytes of the transcript, where only that tells of a compaction


class Hooks(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.audit = Audit(machine.folder)
        self._sessions: dict[str, Told] = {}
        self._held: dict[str, list[Piece]] = {}  # found at an event that cannot carry text
        self._runs: dict[tuple[str, str], int] = {}
        machine.streams["hook"] = self._serve

    async def run(self) -> None:
        sessions = self.machine.store.locals(SESSIONS, Told)
        if old := [name for name, told in sessions.items() if told.time < wall_ms() - KEPT_MS]:
            await self.machine.log.append(local={(SESSIONS, name): None for name in old})
        if sessions:
            await asyncio.to_thread(load_all, "hooks")

    async def purge(self) -> None:
        self._held.clear()
        self.audit.erase_texts()

    def last_runs(self, agent: str) -> dict[str, int]:
        """Return when each of an agent's hooks last ran, to the minute."""
        runs = self.machine.store.locals(RUNS, int)
        return {name.partition(" ")[2]: time for name, time in runs.items() if name.startswith(f"{agent} ")}

    def commit_before_compaction(self, call: HookCall) -> str:
        return self._session(call)[1].commit

    def note_commit(self, call: HookCall) -> None:
        self._session(call)[1].commit = call.place.commit

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        arguments, caller, payload, seconds = await request_on(reader)
        try:
            output, shown = await self._output(arguments, caller, payload, seconds)
        except (PeerError, *UNREADABLE) as error:
            logger.warning("peer hook %s: %s", " ".join(arguments), error)
            output, shown = b"", None
        await answer_on(writer, output)
        if output and shown and await reader.read(1):
            await shown()

    async def _output(
        self, arguments: list[str], caller: dict[str, Any], payload: bytes, seconds: float
    ) -> tuple[bytes, Shown | None]:
        deadline = asyncio.get_running_loop().time() + seconds * SHARE
        if not 1 <= len(arguments) <= 2 or arguments[-1].startswith("-"):
            raise PeerError("It takes an agent's name, and perhaps an event's.")
        agent = agents.load(arguments[0])
        if not (dialect := agent.wiring and agent.wiring.dialect):
            raise PeerError(f"{agent.title} has no hooks.")
        moment = dialect.moment(parse(payload, dict[str, Any]), event="".join(arguments[1:]), cwd=caller["cwd"])
        if not moment:
            return b"", None
        self._ran(agent.name, moment.event)
        speaker = Speaker(agent.name, moment.session)
        place = await asyncio.to_thread(place_of, moment.cwd)
        call = HookCall(self.machine, Face.HOOK, moment.cwd, caller["environment"], speaker, moment=moment, place=place)
        answer, shown = await self.answer(call, dialect, deadline)
        reply = dialect.reply(answer) if answer.context or answer.refusal else None
        return reply.encode() if isinstance(reply, str) else msgspec.json.encode(reply) if reply else b"", shown

    async def answer(self, call: HookCall, dialect: "Dialect", deadline: float) -> tuple[Answer, Shown | None]:
        """Return what to tell the agent, and what to call once it has been told."""
        moment, settings = call.moment, self.machine.settings(HookSettings)
        nothing = Answer(moment.event), None
        name, told = self._session(call)
        if moment.when in SILENT:
            consult(call)
            return nothing
        self._follow(name, told, call, dialect)
        speaks = settings.inject and moment.event in dialect.speaks
        owed = [told.owed] if told.owed and speaks else []
        moments = owed + ([] if moment.when in (When.START, When.AFTER_COMPACTION) else [moment.when])
        calls = [replace(call, moment=replace(moment, when=when), seen=told.keys) for when in moments]
        pieces, refusal, complete = await _gather(calls, deadline)
        if refusal and dialect.refuses and moment.when in BEFORE_TOOLS:
            return Answer(moment.event, refusal=refusal.reason), None
        pieces += self._held.pop(name, ())
        if not speaks:
            self._held[name] = pieces[:MAX_HELD] if settings.inject else []
            return nothing
        sourced = any(piece.source for piece in pieces)
        machines = (await self.machine.service(Indexing).index()).machines if sourced else None
        composed = compose(pieces, told.keys, machines, budget_of(moments), dialect.cap)
        settles = bool(owed) and complete  # else the next event asks again
        if not composed.text:
            if settles:
                told.owed = None
                self._save(name, told)
            return nothing
        receipt = _receipt(composed) if settings.receipt and not told.receipt and not moment.subagent else ""
        return Answer(moment.event, composed.text, receipt), self._promise(call, composed, settles=settles)

    def _follow(self, name: str, told: Told, call: HookCall, dialect: "Dialect") -> None:
        """Note what the session is owed, now that it has started or lost its context."""
        moment = call.moment
        if moment.when is When.AFTER_COMPACTION or _summarised(told, moment.transcript, dialect.summary):
            told.keys, told.owed = set(), When.AFTER_COMPACTION
            self._save(name, told)
        elif moment.when is When.START:  # a fork begins with its parent's context
            told.owed = None if moment.source == "fork" else told.owed or When.START
        elif dialect.summary and told.owed is not When.AFTER_COMPACTION:  # any moment may be the last before one
            told.commit = call.place.commit

    def _promise(self, call: HookCall, composed: Composed, *, settles: bool) -> Shown:
        async def shown() -> None:
            name, told = self._session(call)
            told.keys.update(piece.key for piece, _ in composed.pieces)
            told.receipt, told.owed = True, None if settles else told.owed
            self._save(name, told)
            reasons = [
                Reason(piece.reason, printed_id(piece.source.subject) if piece.source else "", size)
                for piece, size in composed.pieces
            ]
            speaker, text = call.speaker, composed.text
            when, size = call.moment.when.value, len(text.encode())
            self.audit.add(Injection(wall_ms(), speaker.agent, speaker.session, when, size, reasons, text))
            self.machine.service(Tally).add(Served.INJECTED, tokens_in(text))
            for piece, _ in composed.pieces:
                if piece.shown:
                    await piece.shown()

        return shown

    def _session(self, call: HookCall) -> tuple[str, Told]:
        """An agent that names no session gets one for each folder and day."""
        moment = call.moment
        session = moment.session or f"{call.cwd} {wall_ms() // 86_400_000}"
        name = f"{call.speaker.agent} {session} {moment.subagent}"[:500]
        told = self._sessions.pop(name, None) or self.machine.store.local(SESSIONS, name, Told)
        self._sessions[name] = told or Told(owed=None if moment.subagent else When.START)
        if len(self._sessions) > MAX_OPEN:
            del self._sessions[oldest := next(iter(self._sessions))]
            self._held.pop(oldest, None)
        return name, self._sessions[name]

    def _save(self, name: str, told: Told) -> None:
        told.time = wall_ms()
        self.machine.spawn(self.machine.log.append(local={(SESSIONS, name): told}))

    def _ran(self, agent: str, event: str) -> None:
        if abs((now := wall_ms()) - self._runs.get((agent, event), 0)) > RUN_PRECISION_MS:
            self._runs[agent, event] = now
            self.machine.spawn(self.machine.log.append(local={(RUNS, f"{agent} {event}"): now}))


async def _gather(calls: list[HookCall], deadline: float) -> tuple[list[Piece], Refusal | None, bool]:
    """Return what the contributors have by the deadline, and whether all of them were done."""
    tasks = [task for call in calls for task in consult(call)]
    if tasks:
        await asyncio.wait(tasks, timeout=deadline - asyncio.get_running_loop().time())
    given = [task.result() for task in tasks if task.done() and not task.cancelled() and not task.exception()]
    pieces = [piece for one in given if one and not isinstance(one, Refusal) for piece in one]
    return pieces, next((one for one in given if isinstance(one, Refusal)), None), all(task.done() for task in tasks)


def _summarised(told: Told, transcript: str, summary: bytes) -> bool:
    if not summary or not (path := Path(transcript)).is_file():
        return False
    with path.open("rb") as file:
        start, told.scanned = told.scanned, file.seek(0, os.SEEK_END)
        if start is None:
            return False
        file.seek(max(start, told.scanned - MAX_SCAN))
        return summary in file.read(MAX_SCAN)


def _receipt(composed: Composed) -> str:
    return f"Peer recalled {counted(len(composed.pieces), 'item')} for this session. `peer audit` shows what and why."
