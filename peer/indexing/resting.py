"""Giving memory back once a burst of work is over."""

import asyncio
from collections.abc import Callable

from index.models.library import Models
from peer.allocator import return_free_memory

SOON, LATER = 10.0, 180.0  # seconds


class Rest:
    """Sets no timer while nothing happens."""

    def __init__(self, models: Callable[[], Models]) -> None:
        self._models = models
        self._soon: asyncio.TimerHandle | None = None
        self._later: asyncio.TimerHandle | None = None

    def after_work(self) -> None:
        self._soon = self._soon or asyncio.get_running_loop().call_later(SOON, self._rest)

    def _rest(self) -> None:
        loop, self._soon = asyncio.get_running_loop(), None
        if self._later:
            self._later.cancel()
        models = self._models()
        models.unload_reranker(unused_for=LATER)
        self._later = loop.call_later(LATER, self._rest) if models.holds_reranker else None
        loop.run_in_executor(None, return_free_memory)
