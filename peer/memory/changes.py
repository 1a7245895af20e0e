"""Hearing that memory has changed, for a reader that then reads it again."""

import asyncio
from collections.abc import AsyncGenerator

from crdt.transaction import Change
from peer.memory.indexing.service import Indexing
from peer.runtime.machine import Machine

ERASED = "erased"


async def changed_kinds(machine: Machine) -> AsyncGenerator[list[str], None]:
    """Yield the kinds of what has changed since the last time, once a read would show it.

    They are the kinds of the log's entries, `ERASED`, and whatever is passed to `Machine.announce`.
    """
    not_indexed: set[str] = set()
    readable: set[str] = set()
    due = asyncio.Event()

    def on_commit(change: Change) -> None:
        not_indexed.update(entry.header.kind for entry in change.added)
        if change.erased:
            not_indexed.add(ERASED)
        if not any(entry.signed.payload for entry in change.added):  # headers alone never move the index
            on_indexed()

    def on_indexed() -> None:
        readable.update(not_indexed)
        not_indexed.clear()
        due.set()

    def on_announced(kind: str) -> None:
        readable.add(kind)
        due.set()

    indexing = machine.service(Indexing)
    machine.log.listeners.append(on_commit)
    indexing.listeners.append(on_indexed)
    machine.watchers.append(on_announced)
    try:
        while await due.wait():
            kinds = sorted(readable)
            due.clear()
            readable.clear()
            yield kinds
    finally:
        machine.log.listeners.remove(on_commit)
        indexing.listeners.remove(on_indexed)
        machine.watchers.remove(on_announced)
