"""Capture's local state. It holds no conversation, but it does hold the names of folders and branches.

A forgotten secret is masked in those names too, and `peer.capture.unmasking` finds the real folders again.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from crdt.replica import Replica
from crdt.sessions import Chunk, session_subject
from peer.agents.kit.cursor import Cursor, Stream
from peer.capture.discovery import AgentStore
from peer.capture.unmasking import Unmasker, is_masked
from peer.memory.local_state import KEEP, MASK, DropKeys, HasStore, Topic

FORGOTTEN = -1  # stands for the generation of a session that was read while it was forgotten


class Reclaiming(Struct):
    subjects: list[bytes]  # the sessions that may still have needless readings
    due: int = 0  # when to go on, in Unix milliseconds


class LastWrite(NamedTuple):
    """The file from which a session was last added to, and the position that this reached."""

    file_key: str
    position: int


def stream_key(file_key: str, session: str) -> str:
    return f"{file_key} {session}"


def _streams_of_forgotten_sessions(replica: Replica) -> set[str]:
    unmasker = Unmasker(replica.fingerprints)
    agent_of = {file_key: unmasker.agent(cursor.agent) for file_key, cursor in CURSORS.all(replica).items()}
    forgotten = set()
    for key in STREAMS.all(replica):
        file_key, _, session = key.partition(" ")
        if replica.generation(session_subject(agent_of.get(file_key, ""), session)) is None:
            forgotten.add(key)
    return forgotten


# How far each file has been read, by its key. It outlives a forgotten session, so that the file is not read again.
CURSORS = Topic("capture.cursors", Cursor, on_forget=MASK)
# Each session's folder, branch, position and checksums, by `stream_key`.
STREAMS = Topic("capture.streams", Stream, on_forget=DropKeys(_streams_of_forgotten_sessions))
# By a session's subject. Several files may hold one session, and each must go on from where the others ended.
LAST_WRITES = Topic("capture.last_writes", LastWrite, on_forget=KEEP)
# The generation in which each session of a file was stored, by the file's key. It shows when one is allowed again.
GENERATIONS = Topic("capture.generations", dict[str, int], on_forget=MASK)
# The stores that only a caller's environment named, by agent and folder.
STORES = Topic("capture.stores", AgentStore, on_forget=MASK)
# The top folders of the projects that sessions ran in. Some agents keep their history there.
PROJECTS = Topic("capture.projects", bool, on_forget=MASK)
# Its one row is written when what release 0.1.0 stored has been upgraded.
RECLAIMING = Topic("capture.reclaiming", Reclaiming, on_forget=KEEP)


def file_keys_of(reader: HasStore, subject: bytes, chunks: Iterable[Chunk]) -> list[str]:
    """Return the keys of the files that a session was read from. A moved file has another key than its chunks name."""
    last_write = LAST_WRITES.get(reader, subject.hex())
    latest = [last_write.file_key] if last_write else []
    return list(dict.fromkeys([*latest, *(chunk.source for chunk in chunks)]))


def cursor_of(reader: HasStore, file_key: str) -> Cursor | None:
    """Return a file's cursor, with paths that can be opened even if a secret was masked in them."""
    cursor = CURSORS.get(reader, file_key)
    if cursor and is_masked(cursor.agent, cursor.store, cursor.path):
        return Unmasker(Replica(reader.store).fingerprints).cursor(cursor)
    return cursor
