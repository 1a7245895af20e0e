"""Working out what one reading of a transcript adds to a session. A reading never takes anything away."""

from collections.abc import Sequence
from zlib import crc32

import msgspec
from msgspec import structs

from crdt.body import unpack
from crdt.sessions import PROMPT, USAGE, Chunk, Event
from peer.agents.kit.cursor import Stream
from peer.agents.kit.transcript_format import TranscriptFormat
from peer.agents.kit.whole_files import PreferredFile
from peer.capture.session_log import SessionLog
from peer.capture.stored_events import ChunkInSpace, Run, StoredEvents


class Additions:
    """Follows one session through one reading of its file, and keeps the stream's position up to date.

    While a transcript only grows, all that is read is new. In every other case it is compared with the log.
    """

    def __init__(self, agent: str, session: str, file_key: str, format: TranscriptFormat, log: SessionLog) -> None:
        self.last_write = log.last_write(agent, session)  # looked up first, so that a commit notices a later one
        self.stored = StoredEvents([])
        self.is_from_start = False
        self.bodies: list[bytes] = []  # packed in this reading, and perhaps not committed yet
        self._agent = agent
        self._session = session
        self._file_key = file_key
        self._format = format
        self._log = log
        self._elsewhere = StoredEvents([])
        self._is_compared = False

    @property
    def is_shared(self) -> bool:
        """Whether the session was last added to from another file, such as a copy of this one."""
        return bool(self.last_write and self.last_write.file_key != self._file_key)

    def compare_with_log(self, stream: Stream, *, from_start: bool) -> None:
        """Load what is stored, and let the stream go on from there. A moved file goes on with its earlier source."""
        chunks = self._log.chunks(self._agent, self._session)
        chunks += [ChunkInSpace(None, unpack(body, Chunk)) for body in self.bodies]
        self.stored = StoredEvents(chunks, has_forms=isinstance(self._format, PreferredFile))
        self.is_from_start = from_start
        self._is_compared = True
        if not chunks:
            self._elsewhere = StoredEvents(self._log.chunks_of_other_machine(self._agent, self._session))
            return
        first = chunks[0].chunk
        if (first.source, first.revision) != (stream.source or self._file_key, stream.revision):
            stream.source = first.source
            stream.revision = first.revision
            stream.position = 0
        stream.position = max(stream.position, self.stored.end)

    def is_stored_elsewhere(self, events: Sequence[Event]) -> bool:
        """Say whether another of the person's machines has stored all of these events, and this one has none."""
        if self._elsewhere and not all(map(self._elsewhere.has, events)):
            self._elsewhere = StoredEvents([])
        return bool(self._elsewhere)

    def runs(self, stream: Stream, events: list[Event], undone: set[int]) -> list[Run]:
        """Return the events to store, with their positions. `undone` are those that the reader knows to be rewound."""
        unchanged: set[int] = set()
        if not self._format.appends:
            events = list({event.id: event for event in events}.values())
            digests = {event.id: _digest(event) for event in events}
            unchanged = {id for id, digest in digests.items() if stream.digests.get(id) == digest}
            if self._format.rewinds:
                events = self._with_replaced_events_marked(events, list(stream.digests), unchanged)
            stream.digests = digests or stream.digests
        if undone or self.stored.rewound:
            events = self._with_rewinds_marked(events, undone)
        if self.stored or unchanged:
            ignored = unchanged | self._log.forgotten(self._agent, self._session, (event.id for event in events))
            runs = self.stored.runs(events, ignored, stream.position, fills_gaps=self.is_from_start)
        else:
            if self.is_from_start and not self.bodies:  # whatever was read before was left out
                stream.position = 0
            runs = [Run(stream.position, events)] if events else []
        stream.position = max([stream.position, *(run.position + len(run.events) for run in runs)])
        if self._is_compared and self._format.appends:
            stream.lacks_events = not self.stored.are_all_met
        return runs

    def _with_rewinds_marked(self, events: list[Event], undone: set[int]) -> list[Event]:
        """Put a mark after each stretch of newly rewound events, and one before a branch that is taken up again."""
        stored = self.stored
        restored = [event.id for event in events if event.id in stored.rewound and event.id not in undone]
        # An older copy of the transcript also has those events unmarked, but nothing new comes after them.
        first_new = next((event for event in events if event.id not in stored and event.id not in undone), None)
        marked: list[Event] = []
        stretch: dict[int, None] = {}
        for event in events:
            if event.id in undone:
                if event.id not in stored.rewound:
                    stretch[event.id] = None
            elif (stretch and event.kind != USAGE) or (restored and event is first_new):
                marked.append(stored.rewind_event(stretch, restored if event is first_new else (), event.time))
                stretch = {}
            marked.append(event)
        if stretch:
            marked.append(stored.rewind_event(stretch, (), events[-1].time))
        return marked

    def _with_replaced_events_marked(self, events: list[Event], before: list[int], unchanged: set[int]) -> list[Event]:
        """Mark what the agent has replaced in rewriting its file: its last turns, or drafts in the turn under way."""
        stored = self.stored
        new = [number for number, event in enumerate(events) if event.id not in stored]
        if not new:  # the file is the same, or an older copy
            return events
        gone = replaced_ids(before, events)
        last_turn = stored.last_turn()
        has_last_turn = any(event.kind == PROMPT and event.id in last_turn for event in events)
        if has_last_turn:
            if events[new[0]].kind == PROMPT:  # nothing stands in the place of what that turn has lost
                return events
            gone = sorted(last_turn.intersection(before).difference(event.id for event in events))
            stored.take_as_revised(event for event in events if event.id in last_turn and event.id not in unchanged)
        undone = [id for id in gone if id in stored and id not in stored.rewound]
        if not undone:
            return events
        at = new[0]
        return [*events[:at], stored.rewind_event(undone, (), events[at].time, of_drafts=has_last_turn), *events[at:]]


def replaced_ids(before: list[int], events: list[Event]) -> list[int]:
    """Return the ids at the end of an earlier reading that a later one has replaced by a new prompt.

    A transcript that is only shorter, or that has lost its beginning, was damaged or restored rather than rewound.
    """
    now = {event.id for event in events}
    earlier = set(before)
    if not before or before[0] not in now:
        return []
    if not any(event.kind == PROMPT and event.id not in earlier for event in events):
        return []
    numbered = {event.id for event in events if event.kind == USAGE}  # a new request may take an old one's number
    last_kept = max((number for number, id in enumerate(before) if id in now and id not in numbered), default=0)
    return [id for id in before[last_kept + 1 :] if id not in now]


def _digest(event: Event) -> int:
    # Some agents keep only one time for a whole file, and it moves with each save.
    return crc32(msgspec.msgpack.encode(structs.replace(event, time=0)))
