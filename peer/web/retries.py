"""Idempotency keys: a write that is sent again is not done again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct

from crdt.entry import digest
from crdt.log import wall_ms
from peer.machine import Machine
from peer.web.replies import Refused

TOPIC = "api retries"
KEPT_MS = 7 * 86_400_000
MAX_ANSWERS = 1000


class Done(Struct):
    """All that is kept on disk, since an answer may hold text that is later forgotten."""

    time: int
    id: str


class Retries:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._answers: dict[str, tuple[bytes, asyncio.Task[Any]]] = {}

    async def expire(self) -> None:
        done = self.machine.store.locals(TOPIC, Done)
        if old := {(TOPIC, key): None for key, one in done.items() if one.time < wall_ms() - KEPT_MS}:
            await self.machine.log.append(local=old)

    def forget_answers(self) -> None:
        self._answers = {key: known for key, known in self._answers.items() if not known[1].done()}

    async def once(self, names: list[str], arguments: object, work: Callable[[], Awaitable[object]]) -> object:
        """Do the work under a key, to its end even if the caller hangs up. Work that failed may be tried again."""
        key, asked = digest(msgspec.json.encode(names)).hex(), digest(msgspec.json.encode(arguments, order="sorted"))

        async def run() -> object:
            try:
                result = await work()
            except Exception as error:
                del self._answers[key]
                return error
            await self.machine.log.append(local={(TOPIC, key): Done(wall_ms(), str(getattr(result, "id", "")))})
            return result

        if key not in self._answers:
            if done := self.machine.store.local(TOPIC, key, Done):
                hint = f"Its id is {done.id}." if done.id else ""
                raise Refused(409, "That request was carried out earlier, so nothing was added.", hint=hint)
            if len(self._answers) >= MAX_ANSWERS:
                self._answers.pop(next((old for old, (_, task) in self._answers.items() if task.done()), ""), None)
            self._answers[key] = asked, self.machine.spawn(run())
        first, task = self._answers[key]
        if first != asked:
            raise Refused(422, "That key was used for another request.", hint="Give each request its own key.")
        if isinstance(result := await asyncio.shield(task), Exception):
            raise result
        return result
