"""Following one session as it grows."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from crdt.log import wall_ms
from crdt.sessions import CHUNK
from crdt.transaction import Change
from index.sources import Source
from peer.api.call import Call
from peer.indexing.service import Indexing
from peer.line.presence import LIVE_MS
from peer.recall.operations import show
from peer.recall.results import Origin, Step
from peer.recall.scopes import scope_of

if TYPE_CHECKING:
    from peer.ui.thoughts import Thoughts

POLL_SECONDS = 0.3  # thinking adds nothing to the log, so only the transcript itself shows it


class Reading(Struct):
    origin: Origin
    project: str | None  # its id, since two may share a name
    running: bool
    keep: int  # how many of the steps sent so far still stand
    steps: list[Step]  # what follows those


async def readings(call: Call, id: str) -> AsyncGenerator[Reading, None]:
    indexing = call.machine.service(Indexing)

    async def resolved() -> Source:
        return await indexing.read(lambda index: index.resolve(id, scope_of(call, index)))

    def concerns_it(change: Change) -> bool:
        return bool(change.erased) or any(entry.header.subject == source.subject for entry in change.added)

    source, sent, last = await resolved(), list[Step](), None
    thoughts: Thoughts | None = None
    with call.machine.changes(concerns_it) as changed:
        while True:
            if fresh := changed.is_set():
                changed.clear()
                if last:
                    await indexing.caught_up()
                source, shown = await resolved(), await show(call, id)
                origin = Origin(*structs.astuple(shown)[: len(Origin.__struct_fields__)])
                project = (await indexing.index()).projects.at(source.place)
            running = source.kind == CHUNK and wall_ms() - source.ended < LIVE_MS
            if fresh and running and last and not thoughts:
                thoughts = await _thoughts(call, source)
            thought = await asyncio.to_thread(thoughts.advance) if thoughts else False
            if thought or fresh or last != (origin, running):
                steps = thoughts.among(shown.events) if thoughts else shown.events
                keep = _in_common(sent, steps)
                if steps != sent or last != (origin, running):
                    yield Reading(origin, project and project.id, running, keep, steps[keep:])
                if running and not last:  # the stored part is shown first, since reading a transcript takes longer
                    thoughts = await _thoughts(call, source)
                sent, last = steps, (origin, running)
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS if running else None):
                    await changed.wait()
            await asyncio.sleep(POLL_SECONDS / 3)


async def _thoughts(call: Call, source: Source) -> "Thoughts | None":
    from peer.ui.thoughts import thoughts_of

    return await call.machine.service(Indexing).read(lambda index: thoughts_of(call.machine, index, source))


def _in_common(old: list[Step], new: list[Step]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((number for number, (one, other) in pairs if one != other), min(len(old), len(new)))
