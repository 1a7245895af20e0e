"""The transcript that readers really write to. It cleans their text, and packs what is new into chunks."""

import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct, structs

from crdt.body import pack
from crdt.sessions import COMMAND, EDIT, OUTPUT, READ, Chunk, Event, Place
from peer.agents.kit.agent import Source
from peer.agents.kit.cursor import Cursor, Stream
from peer.agents.kit.own_text import without_frames
from peer.agents.kit.transcript import MAX_ID, TEXT_BYTES, Transcript
from peer.capture.patterns import ProjectPatterns
from peer.capture.places import normal_remote, recent_place_of
from peer.capture.redaction import redactor_for
from peer.capture.settings import CaptureSettings

CHUNK_CHARACTERS = 256 << 10
EVENT_OVERHEAD = 40
MAX_PATH, MAX_TITLE, MAX_REASON, MAX_REASONS = 4096, 1024, 80, 32
MARGIN = 16 << 10  # redacted beyond a cut, so that a secret across it is still seen whole
LIVE_MS = 600_000
CUT = "\n[… clipped …]\n"
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|\0")


class Part(Struct):
    """What one step read of one session: packed chunks, and the stream as it stands after them."""

    session: str
    place: Place
    bodies: list[bytes]
    stream: msgspec.Raw
    started_by: str = ""  # the session whose subagent this is


@dataclass
class _Open:
    stream: Stream
    events: list[Event] = field(default_factory=list)
    title: str = ""
    withheld: bool = False  # the session is, for now, in an excluded project


class Recording(Transcript):
    def __init__(
        self,
        key: str,
        source: Source,
        cursor: Cursor,
        settings: CaptureSettings,
        stored: Callable[[str], Stream | None],
    ) -> None:
        self.path, self.store = Path(cursor.path), Path(cursor.store)
        self.title_waits = False  # a title came before any event, and has nowhere to be stored yet
        self._key, self._source, self._cursor, self._settings, self._stored = key, source, cursor, settings, stored
        self._exclusions, self._redactor = ProjectPatterns(settings.exclude), redactor_for(settings.redact)
        self._streams: dict[str, Stream] = {}
        self._open: dict[str, _Open] = {}
        self.time = 0
        self._leave()

    def session(self, id: str) -> None:
        if id == self.session_id:
            return
        id = id[:MAX_ID]
        if id not in self._open:
            stream = self._streams.get(id) or self._stored(id) or Stream(self._cursor.epoch)
            if stream.epoch != self._cursor.epoch or not self._source.appends:
                self._start_over(stream)
            self._open[id] = _Open(stream, withheld=self._is_excluded(stream))
        self.session_id, self._current = id, self._open[id]
        self.stream = self._current.stream

    def place(self, cwd: str | None, branch: str | None = "", commit: str | None = "", remote: str | None = "") -> None:
        stream = self.stream
        moved = cwd and cwd != stream.cwd
        if moved:
            stream.cwd = str(cwd)[:MAX_PATH]
        if not stream.cwd:
            return
        if not stream.place:
            # What is checked out now says nothing about an old session.
            found = structs.replace(recent_place_of(stream.cwd), branch="", commit="")
            stream.place = structs.replace(found, remote=normal_remote(remote or "")[:MAX_PATH] or found.remote)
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
        skipped, reason = self._cursor.skipped, self._redactor.redact(reason[:MAX_PATH])[:MAX_REASON]
        if reason not in skipped and len(skipped) >= MAX_REASONS:
            reason = "other"
        skipped[reason] = skipped.get(reason, 0) + 1

    def allows_chats(self) -> bool:
        if not self._settings.chats:
            self._cursor.excluded_by = self._settings.withholding
        return self._settings.chats

    def abandon(self) -> None:
        self._open = {}
        self._leave()

    def clean(self, text: str, limit: int = TEXT_BYTES) -> str:
        if not text:
            return ""
        text = without_frames(text)
        if len(text) > limit:
            text = _clipped(text, limit + 2 * MARGIN)
        if "\x1b" in text or "\0" in text:
            text = _TERMINAL_CODES.sub("", text)
        text, count = self._redactor.redacted(text)
        self._cursor.redactions += count
        return _clipped(text, limit)

    def relative(self, path: str) -> str:
        place, path = self.stream.place, self.clean(path, MAX_PATH)
        if not place:
            return path
        if "\\" in place.root or place.root[1:2] == ":":  # written on Windows, in either case and with either slash
            root, given = (one.replace("\\", "/") for one in (place.root.rstrip("\\/") + "/", path))
            return given[len(root) :] if given[: len(root)].lower() == root.lower() else path
        whole = os.path.normpath(path if path.startswith(("/", "~")) else f"{self.stream.cwd}/{path}")
        return whole.removeprefix(f"{place.root}/")

    def excludes(self, path: str) -> bool:
        return bool(self._exclusions) and self._is_excluded_file(f"{self.relative(path)}/_")

    def add(self, event: Event) -> None:
        if not self.session_id:
            self.skip("event outside any session")
        elif not self._current.withheld:
            if event.kind == OUTPUT and not self._settings.output:
                event.text = ""
            elif event.kind == EDIT and not self._settings.edits:
                event.text, event.old = "", None
            self._current.events.append(event)

    def take(self) -> list[Part]:
        """Return what was written since the last time."""
        parts = [self._part(session, opened) for session, opened in self._open.items() if session]
        session, appends = self.session_id, self._source.appends
        if appends:
            self._streams |= {session: opened.stream for session, opened in self._open.items()}
        self.abandon()
        self.session(session if appends else "")
        return parts

    def _call(self, id: str | None, kind: str, events: list[Event], own: bool = False) -> None:
        if kind in (READ, EDIT):
            events = [event for event in events if self._settings.files and not self._is_excluded_file(event.path)]
        elif kind == COMMAND and not self._settings.commands:
            events = []
        super()._call(id, kind, [] if self._current.withheld else events, own)

    def _leave(self) -> None:
        self._current = _Open(Stream())
        self.session_id, self.stream = "", self._current.stream

    def _start_over(self, stream: Stream) -> None:
        if self._source.appends and self._source.rewinds and stream.position:
            stream.revision, stream.position, stream.described = stream.revision + 1, 0, 0
        stream.epoch, stream.counts, stream.calls, stream.lineage = self._cursor.epoch, {}, {}, ""
        stream.cwd = stream.place.cwd if stream.place else ""

    def _is_excluded(self, stream: Stream) -> bool:
        if not self._exclusions or not stream.place:
            return False
        return self._withholds(stream.place) or self._withholds(recent_place_of(stream.cwd))

    def _is_excluded_file(self, path: str | None) -> bool:
        if not self._exclusions or not path:
            return False
        root = self.stream.place.root if self.stream.place else "/"
        return self._withholds(recent_place_of(str(Path(root, os.path.expanduser(path)).parent)))  # noqa: PTH111 (never raises)

    def _withholds(self, place: Place) -> bool:
        if excluded := self._exclusions.cover(place):
            self._cursor.excluded_by = self._settings.withholding
        return excluded

    def _part(self, session: str, opened: _Open) -> Part:
        stream, events, bodies = opened.stream, opened.events, []
        if self._exclusions and stream.place and self._withholds(stream.place):  # some may precede the place
            return Part(session, Place(), [], msgspec.Raw(msgspec.msgpack.encode(stream)))
        if not (self._source.appends and self._source.rewinds):
            events = self._changed(stream, events)
        if stream.place and events and not stream.position and abs(time.time() * 1000 - events[0].time) < LIVE_MS:
            now, place = recent_place_of(stream.place.cwd), stream.place
            stream.place = structs.replace(place, branch=place.branch or now.branch, commit=place.commit or now.commit)
        described = crc32(repr((opened.title, stream.parent)).encode()) if opened.title else stream.described
        if events or (stream.position and described != stream.described):
            stream.described = described
            for run in runs(events):
                bodies.append(pack(self._chunk(session, opened, run)))
                stream.position += len(run)
        self.title_waits |= bool(opened.title and not stream.position)
        started_by = stream.parent.session if stream.parent and stream.parent.relation == "subagent" else ""
        return Part(session, stream.place or Place(), bodies, msgspec.Raw(msgspec.msgpack.encode(stream)), started_by)

    def _chunk(self, session: str, opened: _Open, events: list[Event]) -> Chunk:
        stream = opened.stream
        return Chunk(
            agent=self._cursor.agent,
            session=session,
            source=self._key,
            revision=stream.revision,
            position=stream.position,
            events=events,
            place=stream.place or Place(),
            parent=stream.parent,
            title=opened.title,
            model=stream.model,
            store=self._cursor.store,
        )

    def _changed(self, stream: Stream, events: list[Event]) -> list[Event]:
        """Return the events that differ from those stored; all of them, as a new revision, if some have gone."""
        latest = {event.id: event for event in events}
        # Some agents keep only one time for a whole file, and it moves with each save.
        digests = {id: crc32(msgspec.msgpack.encode(structs.replace(event, time=0))) for id, event in latest.items()}
        if digests and self._source.rewinds and not stream.digests.keys() <= digests.keys():
            stream.revision, stream.position, stream.digests = stream.revision + 1, 0, {}
        changed = [latest[id] for id, digest in digests.items() if stream.digests.get(id) != digest]
        stream.digests |= digests
        return changed


def _clipped(text: str, limit: int) -> str:
    """Keep the head and the tail of a text that is longer than `limit` bytes."""
    if len(text) * 4 <= limit or (len(text) <= limit and len(text.encode(errors="replace")) <= limit):
        return text
    half = (limit - len(CUT.encode())) // 2
    head, tail = text[:half].encode(errors="replace")[:half], text[-half:].encode(errors="replace")[-half:]
    return head.decode(errors="ignore") + CUT + tail.decode(errors="ignore")


def runs(events: list[Event]) -> Iterator[list[Event]]:
    """Cut events into chunks. A result stays with the call before it, as long as the chunk can hold it."""
    start = size = 0
    for number, event in enumerate(events):
        if size >= CHUNK_CHARACTERS * (2 if event.kind == OUTPUT else 1):
            yield events[start:number]
            start, size = number, 0
        size += EVENT_OVERHEAD + len(event.text) + len(event.old or "") + len(event.path or "")
    yield events[start:]
