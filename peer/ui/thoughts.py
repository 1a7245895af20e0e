"""Thinking is never stored, so a running session's is read from its transcript, and redacted as all else is."""

from pathlib import Path

from crdt.secrets import masked_text
from crdt.sessions import OUTPUT, THINKING, USAGE, Event
from index.reader import Index
from index.sources import Source
from peer.agents.kit.cursor import Cursor
from peer.capture.finding import AgentStore, Found, Survey
from peer.capture.recording import Recording
from peer.capture.settings import CaptureSettings
from peer.capture.state import cursor_of
from peer.machine import Machine
from peer.recall.results import Step, event_name


class Thoughts(Recording):
    """Stores nothing. It keeps one session's thinking, and the names of the events around it."""

    def __init__(self, machine: Machine, found: Found, session: str) -> None:
        self.machine, self.found, self.wanted = machine, found, session
        self.cursor = Cursor(found.agent, found.store, found.path)
        super().__init__(found.key, found.source, self.cursor, machine.settings(CaptureSettings), lambda _: None)
        self.trail: list[Step | str] = []
        self._trail_of: object = None

    def thinking(self, text: str, id: str | None = None) -> None:
        if self._listening() and (text := self.clean(text).strip()):
            self.trail.append(Step(THINKING, text))

    def add(self, event: Event) -> None:
        if self._listening() and event.kind not in (USAGE, OUTPUT):
            self.trail.append(event_name(event.id))

    def _listening(self) -> bool:
        if self.session_id != self.wanted or self._current.withheld:
            return False
        # A source that is not appended to gives the whole session at each reading.
        reading = self.cursor.epoch if self.found.source.appends else self.cursor.stamp
        if reading != self._trail_of:
            self._trail_of, self.trail = reading, []
        return True

    def advance(self) -> bool:
        """Take in what is new, and say whether the file had changed."""
        if (stamp := self.found.stamp()) == self.cursor.stamp:
            return False
        self.cursor.stamp = stamp
        try:
            for _ in self.found.source.read(self.cursor, self):
                self.take()
        except Exception:  # `peer sources` names the damage; the stored steps still show
            self.abandon()
        return True

    def among(self, stored: list[Step]) -> list[Step]:
        """Put each thought before the step that followed it. One that led to a withdrawn step goes with it."""
        before: dict[str, list[Step]] = {}
        names, waiting, unplaced = {step.id for step in stored}, list[Step](), list[Step]()
        for mark in self.trail:
            if isinstance(mark, Step):
                waiting.append(Step(THINKING, masked_text(mark.text, self.machine.replica.fingerprints)))
            elif mark in names:
                before[mark], waiting, unplaced = waiting or before.get(mark, []), [], []
            else:
                unplaced, waiting = unplaced + waiting, []
        return [one for step in stored for one in (*before.pop(step.id, ()), step)] + unplaced + waiting


def thoughts_of(machine: Machine, index: Index, session: Source) -> Thoughts | None:
    """Return a reader of the session's transcript, if that lies on this machine."""
    for key in dict.fromkeys(chunk.source for chunk in reversed(index.chunks(session.subject))):
        if cursor := cursor_of(index.store, key):
            survey = Survey([AgentStore(cursor.agent, cursor.store)], walk=False)
            for found in survey.sources_at(Path(cursor.path)):
                if found.key == key:
                    return Thoughts(machine, found, session.session)
    return None
