"""Helpers for work in the background: groups of tasks, delayed actions and slow imports."""

import asyncio
from collections.abc import Callable, Coroutine
from importlib import import_module
from typing import Any

Spawn = Callable[[Coroutine[Any, Any, object]], asyncio.Task[Any]]


class TaskSet:
    """Tasks that are cancelled together, including any that a connection starts while they are being cancelled."""

    def __init__(self, spawn: Spawn) -> None:
        self._spawn = spawn
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        task = self._spawn(work)
        self._running.add(task)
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
        self._seconds = seconds
        self._action = action
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self) -> None:
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._seconds, self._run)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _run(self) -> None:
        self._timer = None
        self._action()


async def import_in_thread(module: str) -> None:
    """Import a slow module without blocking the event loop. An import statement for it then costs nothing."""
    await asyncio.to_thread(import_module, module)
