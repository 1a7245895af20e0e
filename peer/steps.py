"""Long work, done a step at a time off the event loop, so that it can be interrupted."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import TypeVar

STEP_SECONDS = 0.1
T = TypeVar("T")


async def in_steps(work: Iterator[T], most: int | None = None) -> AsyncIterator[list[T]]:
    """Yield what slow work has given in each short while. None of it runs while the caller has the turn."""

    def step() -> list[T]:
        given, until = [], time.monotonic() + STEP_SECONDS
        for one in islice(work, most):
            given.append(one)
            if time.monotonic() > until:
                break
        return given

    while True:
        running = asyncio.ensure_future(asyncio.to_thread(step))
        try:
            given = await asyncio.shield(running)
        finally:
            await asyncio.wait([running])  # the caller is about to close what the thread uses
        if not given:
            return
        yield given
