"""Counting what Peer is used for. The counts stay on this machine, and hold no text."""

import asyncio
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from crdt.clock import wall_ms
from index.search.signals.uses import Uses
from peer.memory.state import RECALL_COUNTS, USES
from peer.runtime.machine import Machine, Service

SAME_READING_MS = 2000  # reading the next page of an answer is not another use
SAVE_SECONDS = 2  # one write serves a burst of hooks


def note_use(machine: Machine, subject: bytes) -> None:
    """Count a reading of a session or note, which lifts it in later searches. Call this on the event loop."""
    uses = USES.get(machine, subject.hex()) or Uses()
    if machine.writable and not 0 <= wall_ms() - uses.last < SAME_READING_MS:
        USES.put_soon(machine, subject.hex(), Uses(uses.count + 1, wall_ms()))


class Served(StrEnum):
    INJECTED = "injected"  # by a hook, unasked
    ANSWERED = "answered"  # to a tool that reads


class Count(NamedTuple):
    times: int = 0
    tokens: int = 0


class RecallCounts(Service):
    """Counts, by day, how often memory reached an agent and how many tokens that took."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._unsaved: dict[str, Count] = {}
        self._saving: asyncio.Task[None] | None = None

    def add(self, how: Served, tokens: int) -> None:
        """Call this on the event loop."""
        if not self.machine.writable:
            return
        key = f"{date.today()} {how}"
        times_before, tokens_before = self._unsaved.get(key) or RECALL_COUNTS.get(self.machine, key) or Count()
        self._unsaved[key] = Count(times_before + 1, tokens_before + tokens)
        if not self._saving or self._saving.done():
            self._saving = self.machine.spawn(self._save_soon())

    def since(self, day: date, how: Served) -> Count:
        counts = RECALL_COUNTS.all(self.machine) | self._unsaved
        chosen = [Count(*count) for key, count in counts.items() if key >= str(day) and key.endswith(how)]
        return Count(sum(count.times for count in chosen), sum(count.tokens for count in chosen))

    async def close(self) -> None:
        await self._save()

    async def _save_soon(self) -> None:
        await asyncio.sleep(SAVE_SECONDS)
        await self._save()

    async def _save(self) -> None:
        while saving := dict(self._unsaved):  # more may be added during the write
            await RECALL_COUNTS.update(self.machine, saving)
            self._unsaved = {key: count for key, count in self._unsaved.items() if count != saving.get(key)}
