"""Cleaning the events that agents' readers produce, applying capture's settings, and packing them into chunks."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct, structs

from crdt.body import pack
from crdt.entry import SpaceId
from crdt.secrets import Fingerprint
from crdt.sessions import COMMAND, CUT, EDIT, OUTPUT, READ, USAGE, Chunk, Event, Move, Place
from peer.agents.kit.cursor import Cursor, Stream
from peer.agents.kit.own_text import without_frames
from peer.agents.kit.transcript import MAX_ID, TEXT_BYTES, Transcript
from peer.agents.kit.transcript_format import TranscriptFormat
from peer.capture.additions import Additions
from peer.capture.session_log import SessionLog
from peer.capture.state import LastWrite
from peer.capture.stored_events import Run
from peer.capture.unmasking import Unmasker, is_project_masked
from peer.memory.capture_settings import CaptureSettings
from peer.memory.placement.folders import is_repository
from peer.memory.places import recent_place_of, with_recorded_remote
from peer.memory.project_patterns import ProjectPatterns
from peer.memory.redaction.evidence import evidence_of
from peer.memory.redaction.redactor import redactor_for

CHUNK_CHARACTERS = 256 << 10
EVENT_OVERHEAD = 40
MAX_PATH = 4096
MAX_TITLE = 1024
MAX_REASON = 80  # characters in the reason for skipping a record
MAX_REASONS = 32
MARGIN = 16 << 10  # redacted beyond a cut, so that a secret across it is still seen whole
LIVE_MS = 600_000  # a session that began this recently is taken to be on the branch that is checked out now
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|\0")


class SessionUpdate(Struct):
    """What is new in one session: packed chunks, and its encoded stream as it stands after them."""

    session: str
    place: Place
    bodies: list[bytes]
    stream: msgspec.Raw
    started_by: str = ""  # the session whose subagent this is
    within: list[SpaceId] | None = None  # the only spaces that the chunks may go to, if they add to an earlier turn
    follows: LastWrite | None = None  # the write that the positions were counted from
    position: int | None = None  # the stream's, if this file is now the one that the session is read from


@dataclass
class _OpenSession:
    """What has been read of a session since the last flush."""

    stream: Stream
    events: list[Event] = field(default_factory=list)
    undone: set[int] = field(default_factory=set)  # the ids of those that were rewound
    folders: dict[int, str] = field(default_factory=dict)  # by event, where that is not the session's first folder
    title: str = ""
    withheld: bool = False  # the session is, for now, in an excluded project


class Recording(Transcript):
    """The transcript that readers write to during capture. `flush` returns what they wrote, ready for the log."""

    def __init__(
        self,
        key: str,
        format: TranscriptFormat,
        cursor: Cursor,
        settings: CaptureSettings,
        log: SessionLog,
        fingerprints: Sequence[Fingerprint] = (),
    ) -> None:
        self.path = Path(cursor.path)
        self.store = Path(cursor.store)
        self.time = 0
        # Something was read that no chunk holds, and that must be stored if the file grows: a title that came before
        # any event, or events that another machine has stored.
        self.must_read_again = False
        self._key = key
        self._format = format
        self._cursor = cursor
        self._settings = settings
        self._log = log
        self._exclusions = ProjectPatterns(settings.exclude)
        self._redactor = redactor_for(settings.redact)
        self._unmasker = Unmasker(fingerprints)
        self._streams: dict[str, Stream] = {}  # as of the last flush, which may not be committed yet
        self._open: dict[str, _OpenSession] = {}
        self._additions: dict[str, Additions] = {}
        self._held_back: dict[str, _OpenSession] = {}  # sessions that another machine has stored this far
        self._select_no_session()

    def session(self, id: str) -> None:
        if id == self.session_id:
            return
        id = id[:MAX_ID]
        if id not in self._open:
            self._open[id] = self._opened(id)
        self.session_id = id
        self._current = self._open[id]
        self.stream = self._current.stream

    def place(self, cwd: str | None, branch: str | None = "", commit: str | None = "", remote: str | None = "") -> None:
        stream = self.stream
        moved = cwd and cwd != stream.cwd
        if moved:
            stream.cwd = str(cwd)[:MAX_PATH]
            self._unmasker.restore_folders(stream)
        if not stream.cwd:
            return
        if not stream.place:
            # What is checked out now says nothing about an old session.
            on_disk = structs.replace(recent_place_of(stream.cwd), branch="", commit="")
            stream.place = self._stored_place(stream.cwd) or with_recorded_remote(on_disk, remote or "")
            self._unmasker.restore_folders(stream)
        if stream.cwd != stream.place.cwd and self._elsewhere(stream.cwd, stream.place):
            branch = commit = ""  # those of another project
        if branch and branch != stream.place.branch and branch != "HEAD":
            stream.place = structs.replace(stream.place, branch=self.clean(branch, MAX_ID))
        if commit:
            stream.place = structs.replace(stream.place, commit=self.clean(commit, MAX_ID))
        if moved:
            self._current.withheld = self._is_excluded(stream)

    def title(self, text: str | None) -> None:
        if text and not self._current.withheld:
            self._current.title = " ".join(self.clean(text, MAX_TITLE).split())

    def skip(self, reason: str) -> None:
        skipped = self._cursor.skipped
        reason = self._redactor.redact(reason[:MAX_PATH])[:MAX_REASON]
        if reason not in skipped and len(skipped) >= MAX_REASONS:
            reason = "other"
        skipped[reason] = skipped.get(reason, 0) + 1

    def allows_chats(self) -> bool:
        if not self._settings.chats:
            self._cursor.excluded_by = self._settings.exclusions_checksum
        return self._settings.chats

    def abandon(self) -> None:
        self._open = {}
        if not self._format.appends:  # a database holds many sessions, and each is read in one go
            self._additions = {}
            self._held_back = {}
        self._select_no_session()

    def clean(self, text: str, limit: int = TEXT_BYTES, evidence: int = 0) -> str:
        if not text:
            return ""
        text = without_frames(text)
        if len(text) > limit:
            text = _clipped(text, limit + 2 * MARGIN)
        if "\x1b" in text or "\0" in text:
            text = _TERMINAL_CODES.sub("", text)
        text, count = self._redactor.redacted(text, evidence)
        self._cursor.redactions += count
        return _clipped(text, limit)

    def evidence_of(self, kind: str, source: str) -> int:
        return evidence_of(kind, source)

    def relative(self, path: str) -> str:
        """Return a path from the project's root if it lies inside the project, and otherwise whole."""
        place = self.stream.place
        path = self.clean(path, MAX_PATH)
        if not place:
            return path
        if "\\" in place.root or place.root[1:2] == ":":  # written on Windows, in either case and with either slash
            root = place.root.replace("\\", "/").rstrip("/") + "/"
            given = path.replace("\\", "/")
            return given[len(root) :] if given[: len(root)].lower() == root.lower() else path
        whole = os.path.normpath(path if path.startswith(("/", "~")) else f"{self.stream.cwd}/{path}")
        return whole.removeprefix(f"{place.root}/")

    def add(self, event: Event, *, is_unique: bool = True) -> None:
        if not self.session_id:
            self.skip("event outside any session")
        else:
            if event.kind == OUTPUT and not self._settings.output:
                event.text = ""
            elif event.kind == EDIT and not self._settings.edits:
                event.text, event.old = "", None
            if stored := self._additions[self.session_id].stored:
                event.id = stored.id_for(event, is_unique=is_unique, has_fixed_time=self._format.appends)
            if self.stream.place and self.stream.cwd != self.stream.place.cwd:
                self._current.folders[event.id] = self.stream.cwd
            if self.is_rewound and event.kind != USAGE:
                self._current.undone.add(event.id)
            self._current.events.append(event)

    def flush(self) -> list[SessionUpdate]:
        """Return what was written since the last flush."""
        updates = [
            update for session, opened in self._open.items() if session for update in self._updates(session, opened)
        ]
        continuing = ""
        if self._format.appends:
            continuing = self.session_id
            self._streams |= {session: opened.stream for session, opened in self._open.items()}
        self.abandon()
        self.session(continuing)
        return updates

    def _call(self, id: str | None, kind: str, events: list[Event], own: bool = False) -> None:
        is_wanted = self._settings.files if kind in (READ, EDIT) else self._settings.commands or kind != COMMAND
        super()._call(id, kind, events if is_wanted else [], own)

    def _select_no_session(self) -> None:
        self._current = _OpenSession(Stream())
        self.session_id = ""
        self.stream = self._current.stream

    def _opened(self, session: str) -> _OpenSession:
        known = self._streams.get(session) or self._log.stream(self._key, session)
        stream = known or Stream(self._cursor.epoch)
        self._unmasker.restore_folders(stream)
        from_start = not known or stream.epoch != self._cursor.epoch
        is_first_time = session not in self._additions
        if is_first_time:
            self._additions[session] = Additions(self._cursor.agent, session, self._key, self._format, self._log)
        additions = self._additions[session]
        if from_start:
            stream.digests = {}
            self._held_back.pop(session, None)
        if from_start or not self._format.appends:
            self._start_over(stream)
            additions.compare_with_log(stream, from_start=from_start)
        elif is_first_time and (stream.lacks_events or additions.is_shared):
            additions.compare_with_log(stream, from_start=False)
        return self._held_back.pop(session, None) or _OpenSession(stream, withheld=self._is_excluded(stream))

    def _stored_place(self, cwd: str) -> Place | None:
        """Return the place that the session was stored with. Its folder may have gone since, as when a home moves."""
        additions = self._additions.get(self.session_id)
        chunks = additions.stored.chunks if additions else []
        return next((chunk.place for chunk in chunks if chunk.place.cwd == cwd), None)

    def _start_over(self, stream: Stream) -> None:
        """Prepare a stream for reading its session from the start."""
        stream.epoch = self._cursor.epoch
        stream.counts = {}
        stream.calls = {}
        stream.lineage = ""
        stream.cwd = stream.place.cwd if stream.place else ""

    def _is_excluded(self, stream: Stream) -> bool:
        if not self._exclusions or not stream.place:
            return False
        return self._check_exclusion(stream.place) or self._check_exclusion(recent_place_of(stream.cwd))

    def _check_exclusion(self, place: Place) -> bool:
        """Say whether a place is excluded. If it is, note in the cursor that something was withheld."""
        # No pattern matches a name that could not be unmasked, so what was excluded before is taken to be so still.
        excluded = self._exclusions.cover(place) or (bool(self._cursor.excluded_by) and is_project_masked(place))
        if excluded:
            self._cursor.excluded_by = self._settings.exclusions_checksum
        return excluded

    def _updates(self, session: str, opened: _OpenSession) -> list[SessionUpdate]:
        """Return an update for each run of new events, or one without chunks if there is none."""
        stream = opened.stream
        additions = self._additions[session]
        # Events may have been added before the reader named the place.
        if self._exclusions and stream.place and self._check_exclusion(stream.place):
            return [SessionUpdate(session, stream.place, [], _encoded(stream))]
        if additions.is_stored_elsewhere(opened.events):
            self._held_back[session] = opened
            self.must_read_again = True
            return [SessionUpdate(session, stream.place or Place(), [], _encoded(stream))]
        is_first = not stream.position
        runs = additions.runs(stream, opened.events, opened.undone)
        if stream.place and runs and is_first and abs(time.time() * 1000 - runs[0].events[0].time) < LIVE_MS:
            stream.place = _with_current_checkout(stream.place)
        described = crc32(repr((opened.title, stream.parent)).encode()) if opened.title else stream.described
        was_stored = additions.is_from_start and any(chunk.title == opened.title for chunk in additions.stored.chunks)
        if not runs and stream.position and described != stream.described and not was_stored:
            runs = [Run(stream.position)]
        if stream.position:
            stream.described = described
        elif opened.title:
            self.must_read_again = True
        started_by = stream.parent.session if stream.parent and stream.parent.relation == "subagent" else ""
        update = SessionUpdate(session, stream.place or Place(), [], _encoded(stream), started_by)
        update.follows = additions.last_write
        if runs or additions.is_shared:
            update.position = stream.position
        updates = [
            structs.replace(update, bodies=self._packed(session, opened, run), within=run.within) for run in runs
        ]
        return updates or [update]

    def _packed(self, session: str, opened: _OpenSession, run: Run) -> list[bytes]:
        bodies = []
        position = run.position
        for events in split_into_chunks(run.events):
            bodies.append(pack(self._chunk(session, opened, position, events)))
            position += len(events)
        self._additions[session].bodies += bodies
        return bodies

    def _chunk(self, session: str, opened: _OpenSession, position: int, events: list[Event]) -> Chunk:
        stream = opened.stream
        return Chunk(
            agent=self._cursor.agent,
            session=session,
            source=stream.source or self._key,
            revision=stream.revision,
            position=position,
            events=events,
            place=stream.place or Place(),
            parent=stream.parent,
            title=opened.title,
            model=stream.model,
            store=self._cursor.store,
            moves=list(self._moves(opened, events)) if opened.folders and stream.place else [],
        )

    def _moves(self, opened: _OpenSession, events: list[Event]) -> Iterator[Move]:
        start = opened.stream.place or Place()
        previous = start.cwd
        for number, event in enumerate(events):
            cwd = opened.folders.get(event.id, start.cwd)
            if cwd != previous:
                yield Move(number, cwd, self._elsewhere(cwd, start))
                previous = cwd

    def _elsewhere(self, cwd: str, start: Place) -> Place | None:
        """Return what lies in a folder, unless that is part of the session's own project."""
        place = recent_place_of(cwd)
        is_inside = (place.missing or not is_repository(place)) and Path(cwd).is_relative_to(start.root)
        if is_inside or (place.main_root or place.root) == (start.main_root or start.root):
            return None
        return structs.replace(place, branch="", commit="")


def _encoded(stream: Stream) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(stream))


def _with_current_checkout(place: Place) -> Place:
    """Fill in the branch and the commit that the transcript did not name from what is checked out now."""
    now = recent_place_of(place.cwd)
    return structs.replace(place, branch=place.branch or now.branch, commit=place.commit or now.commit)


def _clipped(text: str, limit: int) -> str:
    """Keep the head and the tail of a text that is longer than `limit` bytes."""
    if len(text) * 4 <= limit or (len(text) <= limit and len(text.encode(errors="replace")) <= limit):
        return text
    half = (limit - len(CUT.encode())) // 2
    head = text[:half].encode(errors="replace")[:half]
    tail = text[-half:].encode(errors="replace")[-half:]
    return head.decode(errors="ignore") + CUT + tail.decode(errors="ignore")


def split_into_chunks(events: list[Event]) -> Iterator[list[Event]]:
    """Yield the events of each chunk. A result stays with the call before it, as long as the chunk can hold it."""
    start = size = 0
    for number, event in enumerate(events):
        if size >= CHUNK_CHARACTERS * (2 if event.kind == OUTPUT else 1):
            yield events[start:number]
            start = number
            size = 0
        size += EVENT_OVERHEAD + len(event.text) + len(event.old or "") + len(event.path or "")
    yield events[start:]
