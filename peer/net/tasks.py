"""Background work."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

Spawn = Callable[[Coroutine[Any, Any, object]], asyncio.Task[Any]]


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
