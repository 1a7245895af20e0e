"""What capture keeps for itself in the log's local values. None of it is anything that was said."""

from typing import TypeVar

from crdt.errors import Malformed
from crdt.store import Store
from peer.agents.kit.cursor import Cursor, Stream

CURSORS = "capture.cursors"  # by source
STREAMS = "capture.streams"  # by source and session
GENERATIONS = "capture.generations"  # by source: the generation in which each of its sessions was stored
STORES = "capture.stores"  # by agent and folder: those that only a caller's environment named
PROJECTS = "capture.projects"  # by folder

FORGOTTEN = -1

T = TypeVar("T")


def stream_key(source: str, session: str) -> tuple[str, str]:
    return STREAMS, f"{source} {session}"


def stream_of(store: Store, source: str, session: str) -> Stream | None:
    return _value(store, *stream_key(source, session), Stream)


def cursor_of(store: Store, source: str) -> Cursor | None:
    return _value(store, CURSORS, source, Cursor)


def generations_of(store: Store, source: str) -> dict[str, int]:
    return _value(store, GENERATIONS, source, dict[str, int]) or {}


def _value(store: Store, topic: str, key: str, shape: type[T]) -> T | None:
    try:
        return store.local(topic, key, shape)
    except Malformed:  # as good as missing: the source is read afresh
        return None
