"""Counting what Peer does for agents, by day. The counts stay on this machine, and hold no text."""

import asyncio
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from peer.machine import Machine, Service

TOPIC = "tally"
SAVE_SECONDS = 2  # one write for a burst of hooks


class Served(StrEnum):
    INJECTED = "injected"  # by a hook, unasked
    ANSWERED = "answered"  # to a reading tool


class Count(NamedTuple):
    times: int = 0
    tokens: int = 0


class Tally(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._unsaved: dict[str, Count] = {}
        self._saving: asyncio.Task[None] | None = None

    def add(self, what: Served, tokens: int) -> None:
        """Call on the event loop."""
        if self.machine.writable:
            key = f"{date.today()} {what}"
            count = self._unsaved.get(key) or self.machine.store.local(TOPIC, key, Count) or Count()
            self._unsaved[key] = Count(count.times + 1, count.tokens + tokens)
            if not self._saving or self._saving.done():
                self._saving = self.machine.spawn(self._save_soon())

    def since(self, day: date, what: Served) -> Count:
        counts = self.machine.store.locals(TOPIC, Count) | self._unsaved
        chosen = [count for key, count in counts.items() if key >= str(day) and key.endswith(what)]
        return Count(sum(one.times for one in chosen), sum(one.tokens for one in chosen))

    async def close(self) -> None:
        while saving := dict(self._unsaved):
            await self.machine.log.append(local={(TOPIC, key): count for key, count in saving.items()})
            self._unsaved = {key: count for key, count in self._unsaved.items() if count != saving.get(key)}

    async def _save_soon(self) -> None:
        await asyncio.sleep(SAVE_SECONDS)
        await self.close()
