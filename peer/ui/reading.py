"""Following one session as it grows."""

import asyncio
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from crdt.log import wall_ms
from crdt.sessions import CHUNK
from crdt.transaction import Change
from index.reader import Index
from index.sources import Source
from peer.api.call import Call
from peer.indexing.service import Indexing
from peer.line.presence import LIVE_MS
from peer.notes.uses import note_use
from peer.recall.operations import steps_of
from peer.recall.results import Origin, Origins, Step
from peer.recall.scopes import scope_of

if TYPE_CHECKING:
    from peer.ui.thoughts import Thoughts

POLL_SECONDS = 0.3  # thinking adds nothing to the log, so only the transcript itself shows it


class Reading(Struct):
    origin: Origin
    project: str | None  # its id, since two may share a name
    running: bool
    steps: list[Step]
    keep: int = 0  # how many of the steps sent so far stand before these


async def readings(call: Call, id: str) -> AsyncGenerator[Reading, None]:
    """Yield the whole of it, and then what differs, until it is forgotten."""
    indexing = call.machine.service(Indexing)

    def look(index: Index) -> tuple[Source, Reading]:
        source = index.resolve(id, scope := scope_of(call, index))
        origin, project = Origins(index)(Origin, source), index.projects.at(source.place)
        return source, Reading(origin, project.id if project else None, _runs(source), steps_of(index, source, scope))

    def concerns_it(change: Change) -> bool:
        return bool(change.erased) or any(entry.header.subject == source.subject for entry in change.added)

    source = await indexing.read(lambda index: index.resolve(id, scope_of(call, index)))
    note_use(call.machine, source.subject)
    thoughts: Thoughts | None = None
    with call.machine.changes(concerns_it) as changed:
        # The index may be far behind the log, and a transcript is slow to read, so neither is waited for at first.
        source, sent = await indexing.read(look)
        yield sent
        while True:
            if changed.is_set():
                changed.clear()
                await indexing.caught_up()
                source, stored = await indexing.read(look)
                if stored.running and not thoughts:
                    thoughts = await _thoughts(call, source)
                steps = thoughts.among(stored.steps) if thoughts else stored.steps
            moved = await asyncio.to_thread(thoughts.advance) if thoughts else False
            if thoughts and moved:
                steps = thoughts.among(stored.steps)
            if (now := structs.replace(stored, running=_runs(source), steps=steps)) != sent:
                keep, sent = _in_common(sent.steps, steps), now
                yield structs.replace(now, keep=keep, steps=steps[keep:])
            await asyncio.sleep(POLL_SECONDS)
            if not now.running:
                await changed.wait()


def _runs(source: Source) -> bool:
    return source.kind == CHUNK and wall_ms() - source.ended < LIVE_MS


async def _thoughts(call: Call, source: Source) -> "Thoughts | None":
    from peer.ui.thoughts import thoughts_of

    return await call.machine.service(Indexing).read(lambda index: thoughts_of(call.machine, index, source))


def _in_common(old: list[Step], new: list[Step]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (one, other) in pairs if one != other), min(len(old), len(new)))
