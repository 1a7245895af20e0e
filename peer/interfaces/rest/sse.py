"""Sending server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from peer.runtime.operation import as_json

MEDIA_TYPE = "text/event-stream"
STALL_SECONDS = 15  # a client that takes nothing for this long is cut off
KEEP_ALIVE_SECONDS = 20
WRITE_BYTES = 64 << 10
RECONNECT_SOON = b"retry: 1000\n\n"  # asks a browser to reconnect one second after a break


def frame(name: str, result: object, id_: str = "") -> bytes:
    """Encode one event. JSON holds no raw line break, so no text can end its event or start another."""
    id_line = f"id: {id_}\n" if id_ else ""
    return f"{id_line}event: {name}\ndata: ".encode() + as_json(result) + b"\n"


class Stream:
    """A response that is sent bit by bit. Its headers go out with the first bytes."""

    def __init__(self, request: web.Request) -> None:
        self.request = request
        self.response = web.StreamResponse(headers={"Content-Type": MEDIA_TYPE})
        self._sending = asyncio.Lock()

    async def send(self, data: bytes) -> None:
        async with self._sending:
            await self.response.prepare(self.request)
            for start in range(0, len(data), WRITE_BYTES):
                try:
                    async with asyncio.timeout(STALL_SECONDS):
                        await self.response.write(data[start : start + WRITE_BYTES])
                except TimeoutError:
                    self.disconnect()
                    raise ConnectionResetError from None

    def disconnect(self) -> None:
        if self.request.transport:
            self.request.transport.abort()

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            if self.response.prepared:
                await self.send(b":\n\n")


@asynccontextmanager
async def in_background(*works: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run some work for as long as the block lasts."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
