"""Capture in this process, without a log: an agent's store goes in, and sessions come out."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crdt.body import unpack
from crdt.entry import PERSONAL
from crdt.sessions import USAGE, Chunk, conversation, standing
from peer.agents.kit.cursor import Cursor, Stream
from peer.capture.discovery import AgentStore, Scanner
from peer.capture.reading import UNSAVED, ReadJob, read_transcript
from peer.capture.session_log import SessionLog
from peer.capture.stored_events import ChunkInSpace
from peer.memory.capture_settings import CaptureSettings


@dataclass
class Session:
    id: str
    events: list
    place: object
    parent: object
    title: str
    model: str

    def of(self, *kinds):
        return [event for event in self.events if event.kind in kinds]

    def texts(self, *kinds):
        return [event.text for event in self.of(*kinds)]

    @property
    def story(self):
        """The kind, and the path or text, of each event other than usage."""
        return [(event.kind, event.path or event.text) for event in self.events if event.kind != USAGE]


class _Log(SessionLog):
    def __init__(self, streams, chunks):
        self._streams = streams
        self._chunks = chunks

    def stream(self, file_key, session):
        stored = self._streams.get((file_key, session))
        return stored and msgspec.msgpack.decode(stored, type=Stream)

    def chunks(self, agent, session):
        return [ChunkInSpace(PERSONAL, chunk) for chunk in self._chunks if chunk.session == session]


class Captured:
    """`store` is the agent's data folder, such as a scratch `.claude`. Call `read` again after changing its files."""

    def __init__(self, agent, store, **settings):
        self.store = AgentStore(agent, str(store))
        self.settings = CaptureSettings(**settings)
        self.chunks = []
        self.cursors = {}
        self._streams = {}
        self._log = _Log(self._streams, self.chunks)

    def read(self):
        for file in sorted(Scanner([self.store]).all_files(), key=lambda file: file.path):
            cursor = self.cursors.get(file.key) or Cursor(*self.store)
            for result in read_transcript(ReadJob(file.key, file, cursor), self.settings, self._log):
                if bytes(result.cursor) != UNSAVED:
                    self.cursors[result.key] = msgspec.msgpack.decode(result.cursor, type=Cursor)
                for update in result.updates:
                    self._streams[result.key, update.session] = bytes(update.stream)
                    self.chunks += [unpack(body, Chunk) for body in update.bodies]
        return self

    def read_in_pieces(self, path, cuts):
        """Write a file anew, reading after each of the byte offsets and at its end."""
        content = Path(path).read_bytes()
        with Path(path).open("wb", buffering=0) as file:
            for cut in [*sorted(cuts), len(content)]:
                file.write(content[file.tell() : cut])
                self.read()
        return self

    @property
    def sessions(self):
        ids = dict.fromkeys(chunk.session for chunk in self.chunks)
        return {id: _session(standing((b"", chunk) for chunk in self.chunks if chunk.session == id)) for id in ids}

    @property
    def session(self):
        (only,) = self.sessions.values()
        return only

    @property
    def skipped(self):
        total = Counter()
        for cursor in self.cursors.values():
            total.update(cursor.skipped)
        return dict(total)

    @property
    def problems(self):
        return [cursor.problem for cursor in self.cursors.values() if cursor.problem]

    @property
    def redactions(self):
        return sum(cursor.redactions for cursor in self.cursors.values())

    @property
    def kept(self):
        """All the bytes that capture would keep as local state."""
        return b"".join([*self._streams.values(), *map(msgspec.msgpack.encode, self.cursors.values())])


def captured(agent, store, **settings):
    return Captured(agent, store, **settings).read()


def _session(chunks):
    def last(field, default):
        return next(filter(None, (getattr(chunk, field) for chunk in reversed(chunks))), default)

    place = next((chunk.place for chunk in reversed(chunks) if chunk.place.root), chunks[0].place)
    events = conversation(chunks)
    return Session(chunks[0].session, events, place, last("parent", None), last("title", ""), last("model", ""))
