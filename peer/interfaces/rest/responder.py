"""Answering a request for an operation, with one JSON object or with a stream of events."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from peer.interfaces.rest import sse
from peer.interfaces.rest.callers import RestCall
from peer.interfaces.rest.guard import is_page
from peer.interfaces.rest.replies import Nothing, failure_of, reply

MAX_UNSENT = 16 << 20  # bytes that may wait for a client that has stopped reading
PROGRESS_SECONDS = 0.1


class Responder:
    """Answers one request. It streams if the client asks for that, or once the operation emits a result."""

    def __init__(self, call: RestCall) -> None:
        self._stream_requested = sse.MEDIA_TYPE in call.request.headers.get("Accept", "")
        self._stream = sse.Stream(call.request)
        self._unsent = bytearray()
        self._has_unsent = asyncio.Event()
        self._sender: asyncio.Task[None] | None = None  # started by the first event
        self._ended = False
        self._next_progress = 0.0
        call.interactive = self._stream_requested and is_page(call.request)
        call.send_event = self._queue

    @property
    def _is_streaming(self) -> bool:
        return self._stream_requested or self._sender is not None

    async def respond(self, work: Callable[[], Awaitable[object]]) -> web.StreamResponse:
        try:
            try:
                result = await work()
                if not self._is_streaming:
                    return reply(result)
                if result is not None:
                    self._queue("result", result)
                self._queue("done", Nothing())
            except Exception as error:
                if not self._sender:  # nothing was sent, so the failure can still have its own status
                    raise
                self._queue("error", failure_of(error))
            self._ended = True
            assert self._sender
            await self._sender
            return self._stream.response
        finally:
            self._ended = True
            if self._sender:
                self._sender.cancel()

    def _queue(self, name: str, value: object) -> None:
        if self._ended or not (self._is_streaming or name == "result"):
            return
        if name == "progress":
            now = asyncio.get_running_loop().time()
            if now < self._next_progress:
                return
            self._next_progress = now + PROGRESS_SECONDS
        if len(self._unsent) > MAX_UNSENT:
            self._stream.disconnect()
            return
        self._unsent += sse.frame(name, value)
        self._has_unsent.set()
        if not self._sender:
            self._sender = asyncio.create_task(self._send_queued())

    async def _send_queued(self) -> None:
        async with sse.in_background(self._stream.keep_alive()):
            while self._unsent or not self._ended:
                await self._has_unsent.wait()
                self._has_unsent.clear()
                data = bytes(self._unsent)
                self._unsent.clear()
                await self._stream.send(data)
