"""Following one session as it grows."""

import asyncio
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from crdt.clock import wall_ms
from crdt.sessions import CHUNK
from crdt.transaction import Change
from index.core.sources import Source, believed_time
from peer.features.messaging.presence import LIVE_MS
from peer.features.recall.operations import steps_of
from peer.memory.results import Origin, Origins, Step
from peer.memory.uses import note_use
from peer.memory.view import Memory, View
from peer.runtime.call import Call

if TYPE_CHECKING:
    from peer.interfaces.webui.thinking import ThinkingReader

POLL_SECONDS = 0.3  # thinking adds nothing to the log, so only the transcript itself shows it


class Reading(Struct):
    """What the page shows of a session, or the part of that which has changed."""

    origin: Origin
    project: str | None  # its id, since two may share a name
    running: bool
    steps: list[Step]
    keep: int = 0  # how many of the steps sent so far stand before these


async def readings(call: Call, id: str) -> AsyncGenerator[Reading, None]:
    """Yield a session, note or message whole, and then each change to it. Raise once it has been forgotten."""
    memory = Memory(call)

    def read_stored(view: View) -> tuple[Source, Reading]:
        source = view.resolve(id)
        origin = Origins(view)(Origin, source)
        project = view.projects.at(source.place)
        return source, Reading(origin, project.id if project else None, _is_running(source), steps_of(view, source))

    def concerns_it(change: Change) -> bool:
        return bool(change.erased) or any(entry.header.subject == source.subject for entry in change.added)

    source = await memory.read(lambda view: view.resolve(id))
    note_use(call.machine, source.subject)
    thinking: ThinkingReader | None = None
    with call.machine.changes(concerns_it) as changed:
        # The index may be far behind the log, and a transcript is slow to read, so neither is waited for at first.
        source, sent = await memory.read(read_stored)
        yield sent
        while True:
            if changed.is_set():
                changed.clear()
                await memory.caught_up()
                source, stored = await memory.read(read_stored)
                if stored.running and not thinking:
                    thinking = await _thinking_reader(call, source)
                steps = thinking.merged_with(stored.steps) if thinking else stored.steps
            if thinking:
                has_grown = await asyncio.to_thread(thinking.advance)
                if has_grown:
                    steps = thinking.merged_with(stored.steps)
            latest = structs.replace(stored, running=_is_running(source), steps=steps)
            if latest != sent:
                keep = _common_prefix_length(sent.steps, steps)
                sent = latest
                yield structs.replace(latest, keep=keep, steps=steps[keep:])
            await asyncio.sleep(POLL_SECONDS)
            if not latest.running:
                await changed.wait()


def _is_running(source: Source) -> bool:
    return source.kind == CHUNK and wall_ms() - believed_time(source.ended) < LIVE_MS


async def _thinking_reader(call: Call, source: Source) -> "ThinkingReader | None":
    from peer.interfaces.webui.thinking import thinking_reader_for

    return await Memory(call).read(lambda view: thinking_reader_for(call.machine, view, source))


def _common_prefix_length(old: list[Step], new: list[Step]) -> int:
    for number, (old_step, new_step) in enumerate(zip(old, new, strict=False)):
        if old_step != new_step:
            return number
    return min(len(old), len(new))
