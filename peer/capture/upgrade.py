"""Bringing what release 0.1.0 captured up to date: its superseded readings, and the rewinds that it did not mark."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from crdt.clock import DAY_MS
from crdt.entry import LOCAL, Draft, SpaceId
from crdt.quarantine import BULK_SUBJECTS
from crdt.sessions import session_subject
from crdt.store import Store
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import Lines
from peer.agents.kit.rewinds import BranchingReader
from peer.capture.discovery import AgentStore, Scanner
from peer.capture.old_readings import joining_drafts, reclaiming_drafts
from peer.capture.session_log import is_captured
from peer.capture.state import CURSORS, LAST_WRITES, RECLAIMING, STREAMS, LastWrite, Reclaiming, cursor_of
from peer.memory.placement.policy import Policy
from peer.memory.placement.stored import Reading, readings_of
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine

RECLAIMED_IN_A_DAY = BULK_SUBJECTS // 2  # more could look like a thief's mass erasure to the other machines


@dataclass
class _Survey:
    # The sessions with several readings, each with whether its agent rewinds by rewriting the file.
    sessions: dict[bytes, bool] = field(default_factory=dict)
    to_read_again: dict[str, Cursor] = field(default_factory=dict)  # by file key


async def upgrade(machine: Machine) -> None:
    """Join each session's readings, unless that is done. No transcript may be read meanwhile."""
    if RECLAIMING.get(machine, ""):
        return
    spaces = machine.service(Spaces)
    survey = _Survey()
    if cursors := {key: cursor for key in CURSORS.all(machine) if (cursor := cursor_of(machine, key))}:
        survey = await spaces.planning(lambda _, store: _survey(store, cursors), spaces.policy())
    for subject, marks_rewinds in survey.sessions.items():
        await _join(machine, subject, marks_rewinds)
    local = {
        **CURSORS.rows(machine.replica, survey.to_read_again),
        **RECLAIMING.rows(machine.replica, {"": Reclaiming(list(survey.sessions))}),
    }
    await machine.log.append(local=local)


async def reclaim(machine: Machine) -> None:
    """Erase the needless readings of some more sessions, if that is due."""
    state = RECLAIMING.get(machine, "")
    now = machine.log.now()
    if not state or not state.subjects or now < state.due:
        return

    def plan(policy: Policy, store: Store) -> list[Draft]:
        drafts = []
        for subject in state.subjects[:RECLAIMED_IN_A_DAY]:
            if readings := _own_readings(policy, store, subject):
                drafts += reclaiming_drafts(readings, _writable(policy, readings))
        return drafts

    spaces = machine.service(Spaces)
    async with spaces.placing:
        drafts = await spaces.planning(plan, spaces.policy())
        left = Reclaiming(state.subjects[RECLAIMED_IN_A_DAY:], now + DAY_MS)
        await machine.log.append(drafts, RECLAIMING.rows(machine.replica, {"": left}))


async def _join(machine: Machine, subject: bytes, marks_rewinds: bool) -> None:
    def plan(policy: Policy, store: Store) -> list[Draft]:
        readings = _own_readings(policy, store, subject)
        if not readings:
            return []
        return joining_drafts(subject, readings, _writable(policy, readings), marks_rewinds=marks_rewinds)

    spaces = machine.service(Spaces)
    async with spaces.placing:
        drafts = await spaces.planning(plan, spaces.policy())
        # No file has this key, so each of the session's files goes on from what the log holds.
        await machine.log.append(drafts, LAST_WRITES.rows(machine.replica, {subject.hex(): LastWrite("", 0)}))


def _survey(store: Store, cursors: dict[str, Cursor]) -> _Survey:
    survey = _Survey()
    seen = set()
    for key, stream in STREAMS.all(store).items():
        file_key, _, session = key.partition(" ")
        if cursor := cursors.get(file_key):
            subject = session_subject(cursor.agent, session)
            if stream.revision or subject in seen:
                survey.sessions[subject] = bool(stream.revision and stream.digests)
            if stream.revision and not stream.digests:  # the transcript says which of the turns were rolled back
                survey.to_read_again[file_key] = cursor
            seen.add(subject)
    survey.to_read_again |= {key: cursor for key, cursor in cursors.items() if _has_dead_branch(cursor)}
    for cursor in survey.to_read_again.values():
        cursor.start_over()
    return survey


def _has_dead_branch(cursor: Cursor) -> bool:
    with suppress(Exception):  # capture reports a file that cannot be read
        path = Path(cursor.path)
        for file in Scanner([AgentStore(cursor.agent, cursor.store)], walk=False).files_at(path):
            if isinstance(file.format, Lines) and issubclass(file.format.reader, BranchingReader):
                return file.format.reader().has_dead_branch(path)
    return False


def _own_readings(policy: Policy, store: Store, subject: bytes) -> list[Reading]:
    """Return the readings of a session that this machine captured under its present key, the earliest first."""
    readings = [
        reading
        for reading in readings_of(store, policy.machines, subject)
        if all(held.entry.header.author == policy.machines.me and is_captured(held.chunk) for held in reading.stored)
    ]
    if all(reading.is_superseded for reading in readings):
        return []
    return sorted(readings, key=lambda reading: min(held.entry.header.clock for held in reading.stored))


def _writable(policy: Policy, readings: list[Reading]) -> set[SpaceId]:
    spaces = {held.space for reading in readings for held in reading.stored}
    return {space for space in spaces if space == LOCAL or policy.machines.is_in(space)}
