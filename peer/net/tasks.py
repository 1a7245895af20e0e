"""Background work."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

Spawn = Callable[[Coroutine[Any, Any, object]], asyncio.Task[Any]]


class Tasks:
    """Work that a connection may start at any moment, even while the machine is closing."""

    def __init__(self, spawn: Spawn) -> None:
        self._spawn = spawn
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        self._running.add(task := self._spawn(work))
        task.add_done_callback(self._running.discard)
        return task

    async def cancel(self) -> None:
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)


class Throttled:
    """Runs an action once, a moment after the first of any number of calls."""

    def __init__(self, seconds: float, action: Callable[[], object]) -> None:
        self._seconds, self._action = seconds, action
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(self._seconds, self._run)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _run(self) -> None:
        self._timer = None
        self._action()
