"""Long work, done a step at a time off the event loop, so that it can be interrupted."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import TypeVar

STEP_SECONDS = 0.1
T = TypeVar("T")


async def in_steps(work: Iterator[T], most: int | None = None) -> AsyncIterator[list[T]]:
    """Advance a slow iterator on a thread, and yield its items in batches of about `STEP_SECONDS` of work.

    A batch has at most `most` items. The iterator does not run while the caller handles a batch.
    """

    def next_batch() -> list[T]:
        batch = []
        deadline = time.monotonic() + STEP_SECONDS
        for item in islice(work, most):
            batch.append(item)
            if time.monotonic() > deadline:
                break
        return batch

    while True:
        step = asyncio.ensure_future(asyncio.to_thread(next_batch))
        try:
            batch = await asyncio.shield(step)
        finally:
            await asyncio.wait([step])  # after a cancellation, the caller will close what the thread is still using
        if not batch:
            return
        yield batch
