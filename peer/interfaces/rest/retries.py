"""Idempotency keys: a write that is sent again is not done again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec

from crdt.clock import wall_ms
from crdt.entry import digest
from peer.interfaces.rest.replies import Refused
from peer.interfaces.rest.state import COMPLETED, CompletedRequest
from peer.runtime.machine import Machine

KEPT_MS = 7 * 86_400_000
MAX_ATTEMPTS = 1000  # held in memory with their answers


class _Attempt(NamedTuple):
    arguments_digest: bytes
    task: asyncio.Task[Any]  # its result is the answer, or the exception


class Retries:
    """Recognises a repeated request. It gets the first answer while this process holds that, and later a refusal."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._attempts: dict[str, _Attempt] = {}

    async def expire(self) -> None:
        oldest = wall_ms() - KEPT_MS
        expired = [key for key, request in COMPLETED.all(self._machine).items() if request.time < oldest]
        await COMPLETED.update(self._machine, dict.fromkeys(expired))

    def forget_answers(self) -> None:
        self._attempts = {key: attempt for key, attempt in self._attempts.items() if not attempt.task.done()}

    async def once(self, key_parts: list[str], arguments: object, work: Callable[[], Awaitable[object]]) -> object:
        """Do the work under a key, to its end even if the caller hangs up. Work that failed may be tried again."""
        key = digest(msgspec.json.encode(key_parts)).hex()
        arguments_digest = digest(msgspec.json.encode(arguments, order="sorted"))
        if key not in self._attempts:
            if completed := COMPLETED.get(self._machine, key):
                hint = f"Its id is {completed.id}." if completed.id else ""
                raise Refused(409, "That request was carried out earlier, so nothing was added.", hint=hint)
            self._make_room()
            self._attempts[key] = _Attempt(arguments_digest, self._machine.spawn(self._run(key, work)))
        attempt = self._attempts[key]
        if attempt.arguments_digest != arguments_digest:
            raise Refused(422, "That key was used for another request.", hint="Give each request its own key.")
        result = await asyncio.shield(attempt.task)
        if isinstance(result, Exception):
            raise result
        return result

    async def _run(self, key: str, work: Callable[[], Awaitable[object]]) -> object:
        try:
            result = await work()
        except Exception as error:  # returned, or the machine would log it as a background task's failure
            del self._attempts[key]
            return error
        await COMPLETED.put(self._machine, key, CompletedRequest(wall_ms(), str(getattr(result, "id", ""))))
        return result

    def _make_room(self) -> None:
        """Drop the oldest finished attempt if there are too many."""
        if len(self._attempts) < MAX_ATTEMPTS:
            return
        for key, attempt in self._attempts.items():
            if attempt.task.done():
                del self._attempts[key]
                return
