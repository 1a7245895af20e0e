"""Server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from peer.api.versioned import as_json

MEDIA_TYPE = "text/event-stream"
STALL_SECONDS = 15  # a client that takes nothing for this long is cut off
QUIET_SECONDS = 20
PIECE = 64 << 10


def frame(name: str, result: object, id_: str = "") -> bytes:
    """JSON holds no raw line break, so no text can end its event or start another."""
    return f"id: {id_}\n".encode() * bool(id_) + f"event: {name}\ndata: ".encode() + as_json(result) + b"\n"


class Stream:
    def __init__(self, request: web.Request) -> None:
        self.request = request
        self.response = web.StreamResponse(headers={"Content-Type": MEDIA_TYPE})
        self._sending = asyncio.Lock()

    async def send(self, data: bytes) -> None:
        async with self._sending:
            await self.response.prepare(self.request)
            for start in range(0, len(data), PIECE):
                try:
                    async with asyncio.timeout(STALL_SECONDS):
                        await self.response.write(data[start : start + PIECE])
                except TimeoutError:
                    self.cut_off()
                    raise ConnectionResetError from None

    def cut_off(self) -> None:
        if self.request.transport:
            self.request.transport.abort()

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(QUIET_SECONDS)
            if self.response.prepared:
                await self.send(b":\n\n")


@asynccontextmanager
async def alongside(*works: Coroutine[Any, Any, object]) -> AsyncIterator[list[asyncio.Task[Any]]]:
    """Run some work for as long as the block lasts."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
