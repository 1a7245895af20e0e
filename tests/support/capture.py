"""Capture in this process, without a log: an agent's store goes in, and sessions come out."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from crdt.body import unpack
from crdt.sessions import USAGE, Chunk, conversation, standing
from peer.agents.kit.cursor import Cursor, Stream
from peer.capture.finding import AgentStore, Survey
from peer.capture.reading import UNSAVED, Job, read_source
from peer.capture.settings import CaptureSettings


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
        """(kind, path or text) of each event but usage."""
        return [(event.kind, event.path or event.text) for event in self.events if event.kind != USAGE]


class Captured:
    """`store` is the agent's data folder, such as a scratch `.claude`. Call `read` again after changing its files."""

    def __init__(self, agent, store, **settings):
        self.store, self.settings = AgentStore(agent, str(store)), CaptureSettings(**settings)
        self.chunks, self.cursors, self._streams = [], {}, {}

    def read(self):
        for found in sorted(Survey([self.store]).everything(), key=lambda found: found.path):
            cursor = self.cursors.get(found.key) or Cursor(*self.store)
            for step in read_source(Job(found.key, found, cursor), self.settings, self._stream):
                if bytes(step.cursor) != UNSAVED:
                    self.cursors[step.key] = msgspec.msgpack.decode(step.cursor, type=Cursor)
                for part in step.parts:
                    self._streams[step.key, part.session] = bytes(part.stream)
                    self.chunks += [unpack(body, Chunk) for body in part.bodies]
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
        total = {}
        for cursor in self.cursors.values():
            total |= {reason: total.get(reason, 0) + count for reason, count in cursor.skipped.items()}
        return total

    @property
    def problems(self):
        return [cursor.problem for cursor in self.cursors.values() if cursor.problem]

    @property
    def redactions(self):
        return sum(cursor.redactions for cursor in self.cursors.values())

    @property
    def kept(self):
        """All bytes that capture keeps beside the log."""
        return b"".join([*self._streams.values(), *map(msgspec.msgpack.encode, self.cursors.values())])

    def _stream(self, key, session):
        stored = self._streams.get((key, session))
        return stored and msgspec.msgpack.decode(stored, type=Stream)


def captured(agent, store, **settings):
    return Captured(agent, store, **settings).read()


def _session(chunks):
    def last(field, default):
        return next(filter(None, (getattr(chunk, field) for chunk in reversed(chunks))), default)

    place = next((chunk.place for chunk in reversed(chunks) if chunk.place.root), chunks[0].place)
    events = conversation(chunks)
    return Session(chunks[0].session, events, place, last("parent", None), last("title", ""), last("model", ""))
