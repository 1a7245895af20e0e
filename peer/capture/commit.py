"""Writing what was read to the log: the chunks in their spaces, with the cursors and streams that follow them."""

from typing import NamedTuple

import msgspec

from crdt.entry import Draft
from crdt.forgotten_events import listing
from crdt.sessions import session_subject
from crdt.store import Store
from peer.agents.kit.cursor import Cursor
from peer.capture.discovery import TranscriptFile
from peer.capture.reading import UNSAVED, ReadResult
from peer.capture.recording import SessionUpdate
from peer.capture.state import CURSORS, FORGOTTEN, GENERATIONS, LAST_WRITES, PROJECTS, STREAMS, LastWrite, stream_key
from peer.memory.capture_settings import CaptureSettings
from peer.memory.placement.policy import Policy
from peer.memory.placement.sessions import SessionPlacer
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine

# The files to read again once all the others have been read. None is for that second reading.
#
# Where a turn goes depends on its session's parent and subagents, which are in other files. So the first reading of
# such a file only notes the projects that it touched, and stores nothing.
Postponed = set[TranscriptFile] | None


class _Kept(NamedTuple):
    """The result of reading a file, and those of its updates whose sessions are not forgotten."""

    file: TranscriptFile
    result: ReadResult
    updates: list[SessionUpdate]


class Commit:
    """All of it is written at once, so that nothing is stored twice after a crash."""

    def __init__(
        self, machine: Machine, postponed: Postponed, outdated: set[TranscriptFile], *, are_others_unread: bool
    ) -> None:
        """`outdated` gains the files whose readings were dropped, because a copy added to their session meanwhile."""
        self.projects: set[str] = set()
        self._machine = machine
        self._postponed = postponed
        self._outdated = outdated
        self._may_postpone = postponed is not None and are_others_unread
        self._drafts: list[Draft] = []
        self._written: list[_Kept] = []
        self._partly_excluded: set[str] = set()  # by file key
        self._generations: dict[str, dict[str, int]] = {}

    async def write(self, results: list[tuple[TranscriptFile, ReadResult]], known_projects: set[str]) -> None:
        machine = self._machine
        spaces = machine.service(Spaces)
        async with spaces.placing:
            kept = [_Kept(file, result, self._not_forgotten(file, result)) for file, result in self._current(results)]
            policy = spaces.policy()
            if policy.is_active:
                placer = await spaces.planning(lambda policy, store: self._place(kept, policy, store), policy)
            else:
                placer = self._place(kept, policy, machine.store)
            streams = self._streams()
            local = {
                **CURSORS.rows(machine.replica, self._cursors()),
                **STREAMS.rows(machine.replica, streams),
                **LAST_WRITES.rows(machine.replica, self._last_writes()),
                **GENERATIONS.rows(machine.replica, self._generations),
                **PROJECTS.rows(machine.replica, dict.fromkeys(self.projects - known_projects, True)),
                **spaces.unsaved_rows(placer),
            }
            await machine.log.append(self._drafts, local)
            await spaces.withdraw_narrowed(placer)

    def _current(self, results: list[tuple[TranscriptFile, ReadResult]]) -> list[tuple[TranscriptFile, ReadResult]]:
        """Return the results whose positions still hold. Of two files that add to a session at once, one must wait."""
        current = []
        writes: dict[str, LastWrite] = {}
        for file, result in results:
            for update in result.updates:
                subject = session_subject(file.agent, update.session).hex()
                last = writes.get(subject) or LAST_WRITES.get(self._machine, subject)
                if update.position is not None and last and last.file_key != result.key and last != update.follows:
                    self._outdated.add(file)
            if file not in self._outdated:
                current.append((file, result))
                writes |= _writes_of(file, result)
        return current

    def _last_writes(self) -> dict[str, LastWrite]:
        return {
            subject: write for file, result, _ in self._written for subject, write in _writes_of(file, result).items()
        }

    def _place(self, kept: list[_Kept], policy: Policy, store: Store) -> SessionPlacer:
        placer = SessionPlacer(policy, store)
        for read in kept:
            subjects = [session_subject(read.file.agent, update.session) for update in read.updates]
            updates = list(zip(subjects, read.updates, strict=True))
            if policy.is_active and self._is_postponed(placer, read.file, updates):
                continue
            self._written.append(read)
            for subject, update in updates:
                if update.bodies:
                    placed = placer.place(subject, update.bodies, update.within)
                    self._drafts += placed.drafts
                    if placed.left_out:
                        self._partly_excluded.add(read.result.key)
                    if update.place.root:
                        self.projects.add(update.place.root)
        return placer

    def _is_postponed(
        self, placer: SessionPlacer, file: TranscriptFile, updates: list[tuple[bytes, SessionUpdate]]
    ) -> bool:
        is_postponed = self._postponed is not None and file in self._postponed
        for subject, update in updates:
            if update.place.root:
                placer.note_place(subject, update.place)
            if update.bodies and (self._may_postpone or is_postponed):
                is_postponed |= placer.learn(subject, update.bodies, always=is_postponed)
        if is_postponed and self._postponed is not None:
            self._postponed.add(file)
        return is_postponed

    def _cursors(self) -> dict[str, Cursor | msgspec.Raw]:
        """Return the new cursors. One whose file had turns left out says so, for when the exclusions change."""
        cursors: dict[str, Cursor | msgspec.Raw] = {}
        settings = self._machine.settings(CaptureSettings)
        checksum = settings.exclusions_checksum
        for _, result, _ in self._written:
            if bytes(result.cursor) == UNSAVED:
                continue
            cursors[result.key] = result.cursor
            stored = CURSORS.get(self._machine, result.key) if settings.exclude else None
            if result.key in self._partly_excluded or (stored and stored.excluded_by == checksum):
                cursor = cursors[result.key] = msgspec.msgpack.decode(result.cursor, type=Cursor)
                cursor.excluded_by = checksum
        return cursors

    def _streams(self) -> dict[str, msgspec.Raw | None]:
        """Return the new streams, and note the generation in which each session was first read."""
        streams: dict[str, msgspec.Raw | None] = {}
        for file, result, _ in self._written:
            for update in result.updates:
                session, generation = self._generation_of(file.agent, update)
                if generation == FORGOTTEN and update.bodies:  # its new turns must not return in a fork either
                    self._drafts += listing(self._machine.store, session_subject(file.agent, session), update.bodies)
                streams[stream_key(result.key, update.session)] = None if generation == FORGOTTEN else update.stream
                generations = self._generations.get(result.key) or GENERATIONS.get(self._machine, result.key) or {}
                if update.bodies and session not in generations:
                    self._generations[result.key] = generations | {session: generation}
        return streams

    def _not_forgotten(self, file: TranscriptFile, result: ReadResult) -> list[SessionUpdate]:
        return [update for update in result.updates if self._generation_of(file.agent, update)[1] != FORGOTTEN]

    def _generation_of(self, agent: str, update: SessionUpdate) -> tuple[str, int]:
        """Return the session and its generation. For a subagent of a forgotten session, return that parent instead."""
        replica = self._machine.replica
        if update.started_by and replica.generation(session_subject(agent, update.started_by)) is None:
            return update.started_by, FORGOTTEN
        generation = replica.generation(session_subject(agent, update.session))
        return update.session, FORGOTTEN if generation is None else generation


def _writes_of(file: TranscriptFile, result: ReadResult) -> dict[str, LastWrite]:
    return {
        session_subject(file.agent, update.session).hex(): LastWrite(result.key, update.position)
        for update in result.updates
        if update.position is not None
    }
