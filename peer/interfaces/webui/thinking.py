"""Reading a running session's thinking from its transcript, since thinking is never stored."""

from pathlib import Path

from crdt.sessions import OUTPUT, THINKING, USAGE, Event
from index.core.ids import event_name
from index.core.sources import Source
from peer.agents.kit.cursor import Cursor
from peer.capture.discovery import AgentStore, Scanner, TranscriptFile
from peer.capture.recording import Recording
from peer.capture.session_log import SessionLog
from peer.capture.state import cursor_of, file_keys_of
from peer.memory.capture_settings import CaptureSettings
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Step
from peer.memory.view import View
from peer.runtime.machine import Machine


class ThinkingReader(Recording):
    """Reads a transcript as capture does but stores nothing. It keeps one session's thinking, and where that stood."""

    def __init__(self, machine: Machine, file: TranscriptFile, session: str) -> None:
        super().__init__(
            file.key,
            file.format,
            Cursor(file.agent, file.store, file.path),
            machine.settings(CaptureSettings),
            SessionLog(),
        )
        self._machine = machine
        self._file = file
        self._wanted_session = session
        self._sequence: list[Step | str] = []  # the thinking, with the ids of the other events in between
        self._sequence_version: object = None  # the state of the file that the sequence was read from

    def thinking(self, text: str, id: str | None = None) -> None:
        if self._prepare_to_keep() and (text := self.clean(text).strip()):
            self._sequence.append(Step(THINKING, text))

    def add(self, event: Event, *, is_unique: bool = True) -> None:
        if self._prepare_to_keep() and event.kind not in (USAGE, OUTPUT):
            self._sequence.append(event_name(event.id))

    def _prepare_to_keep(self) -> bool:
        """Say whether the wanted session is being read. Empty the sequence if the file is being read anew."""
        if self.session_id != self._wanted_session or self._current.withheld:
            return False
        # A file that is not appended to gives the whole session at each reading.
        version = self._cursor.epoch if self._format.appends else self._cursor.stamp
        if version != self._sequence_version:
            self._sequence_version = version
            self._sequence = []
        return True

    def advance(self) -> bool:
        """Read what is new, and say whether the file had changed."""
        stamp = self._file.stamp()
        if stamp == self._cursor.stamp:
            return False
        self._cursor.stamp = stamp
        try:
            for _ in self._format.read(self._cursor, self):
                self.flush()
        except Exception:  # `peer sources` names the damage; the stored steps still show
            self.abandon()
        return True

    def merged_with(self, stored: list[Step]) -> list[Step]:
        """Return the stored steps, each after the thinking that led to it.

        Thinking that led to a withdrawn step is left out. Thinking whose step is not stored yet comes last.
        """
        clean = Cleaner.of(self._machine)  # a secret may have been forgotten since the file was read
        stored_ids = {step.id for step in stored}
        thinking_before: dict[str, list[Step]] = {}
        pending: list[Step] = []  # since the last event
        unplaced: list[Step] = []  # it led to events that are not stored
        for entry in self._sequence:
            if isinstance(entry, Step):
                pending.append(Step(THINKING, clean(entry.text)))
                continue
            if entry not in stored_ids:
                unplaced += pending
            else:
                unplaced = []
                if pending:
                    thinking_before[entry] = pending
            pending = []
        merged: list[Step] = []
        for step in stored:
            merged += [*thinking_before.pop(step.id, ()), step]
        return merged + unplaced + pending


def thinking_reader_for(machine: Machine, view: View, session: Source) -> ThinkingReader | None:
    """Return a reader of the session's transcript, if that lies on this machine."""
    for key in file_keys_of(view, session.subject, reversed(view.chunks(session.subject))):
        if cursor := cursor_of(view, key):
            scanner = Scanner([AgentStore(cursor.agent, cursor.store)], walk=False)
            for file in scanner.files_at(Path(cursor.path)):
                if file.key == key:
                    return ThinkingReader(machine, file, session.session)
    return None
