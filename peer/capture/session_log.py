"""What a reading of a transcript looks up in the log and in capture's state."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from crdt.entry import PERSONAL
from crdt.errors import Malformed
from crdt.forgotten_events import ForgottenEvents
from crdt.keys import DeviceId
from crdt.roster import roster_of
from crdt.secrets import Fingerprint, masked_text
from crdt.sessions import CHUNK, Chunk, session_subject
from crdt.store import Store
from index.core.bodies import records_of
from peer.agents.kit.cursor import Stream
from peer.capture.state import LAST_WRITES, STREAMS, LastWrite, stream_key
from peer.capture.stored_events import ChunkInSpace

_FILE_KEY = re.compile(r"[0-9a-f]{20}")  # the source of a captured chunk, and not of an imported or relayed one


class SessionLog:
    """The sessions that are stored already. This base class has none, as for a transcript that is read by itself."""

    def stream(self, file_key: str, session: str) -> Stream | None:
        return None

    def last_write(self, agent: str, session: str) -> LastWrite | None:
        return None

    def chunks(self, agent: str, session: str) -> list[ChunkInSpace]:
        """Return the chunks of the fullest reading of a session that this machine has stored."""
        return []

    def chunks_of_other_machine(self, agent: str, session: str) -> list[ChunkInSpace]:
        """Return the same for the person's other machines."""
        return []

    def forgotten(self, agent: str, session: str, ids: Iterable[int]) -> set[int]:
        """Return those of a session's events that came from a session which is forgotten."""
        return set()


class StoredSessionLog(SessionLog):
    def __init__(self, store: Store, fingerprints: Sequence[Fingerprint]) -> None:
        self.forgotten_events = ForgottenEvents.of(store)
        self._store = store
        self._fingerprints = fingerprints
        self._me = store.device()

    def stream(self, file_key: str, session: str) -> Stream | None:
        key = stream_key(file_key, session)
        return STREAMS.get(self._store, key) or STREAMS.get(self._store, masked_text(key, self._fingerprints))

    def last_write(self, agent: str, session: str) -> LastWrite | None:
        return LAST_WRITES.get(self._store, session_subject(agent, session).hex())

    def chunks(self, agent: str, session: str) -> list[ChunkInSpace]:
        return self._fullest_reading(session_subject(agent, session), {self._me})

    def chunks_of_other_machine(self, agent: str, session: str) -> list[ChunkInSpace]:
        return self._fullest_reading(session_subject(agent, session), self._others) if self._others else []

    def forgotten(self, agent: str, session: str, ids: Iterable[int]) -> set[int]:
        return self.forgotten_events.among(session_subject(agent, session), ids) if self.forgotten_events else set()

    @cached_property
    def _others(self) -> set[DeviceId]:
        return set(roster_of(PERSONAL, self._me, self._store.statements(PERSONAL)).members) - {self._me}

    def _fullest_reading(self, subject: bytes, authors: set[DeviceId]) -> list[ChunkInSpace]:
        readings: dict[tuple[DeviceId, str], list[ChunkInSpace]] = {}
        for _, entry in records_of(self._store, subject):
            if entry.header.kind == CHUNK and entry.header.author in authors:
                with suppress(Malformed):
                    chunk = entry.read(Chunk)
                    if is_captured(chunk):
                        reading = readings.setdefault((entry.header.author, chunk.source), [])
                        reading.append(ChunkInSpace(entry.header.space, chunk))
        return max(map(_latest_revision, readings.values()), key=_length, default=[])


def is_captured(chunk: Chunk) -> bool:
    """Say whether a chunk's author read it from a transcript in an agent's store."""
    return bool(_FILE_KEY.fullmatch(chunk.source))


def _latest_revision(chunks: list[ChunkInSpace]) -> list[ChunkInSpace]:
    latest = max(chunk.revision for _, chunk in chunks)
    return [stored for stored in chunks if stored.chunk.revision == latest]


def _length(chunks: list[ChunkInSpace]) -> int:
    return max(chunk.position + len(chunk.events) for _, chunk in chunks)
