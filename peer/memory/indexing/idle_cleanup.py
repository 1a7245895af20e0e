"""Giving memory back once a burst of work is over."""

import asyncio
from collections.abc import Callable

from index.models.library import Models
from peer.runtime.system import return_free_memory

CLEANUP_DELAY = 10.0  # seconds after work
RERANKER_IDLE = 180.0  # seconds without use, after which the reranker is unloaded


class IdleCleanup:
    """Returns free memory to the system and unloads an unused reranker. Once that is done, no timer is left running."""

    def __init__(self, models: Callable[[], Models]) -> None:
        self._models = models
        self._work_timer: asyncio.TimerHandle | None = None
        self._reranker_timer: asyncio.TimerHandle | None = None

    def after_work(self) -> None:
        """Schedule a cleanup, unless one is due soon already."""
        if not self._work_timer:
            self._work_timer = asyncio.get_running_loop().call_later(CLEANUP_DELAY, self._clean_up)

    def _clean_up(self) -> None:
        loop = asyncio.get_running_loop()
        self._work_timer = None
        if self._reranker_timer:
            self._reranker_timer.cancel()
        models = self._models()
        models.unload_reranker(unused_for=RERANKER_IDLE)
        self._reranker_timer = loop.call_later(RERANKER_IDLE, self._clean_up) if models.holds_reranker else None
        loop.run_in_executor(None, return_free_memory)
