"""A WebSocket over TLS on a connected socket, from either end. The one home of aiohttp in links."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from enum import StrEnum
from typing import Any, Self

import aiohttp
import msgspec
from aiohttp import WSMsgType, web
from aiohttp.client_proto import ResponseHandler

from crdt.certificate import device_of
from crdt.errors import Malformed, PeerError
from crdt.frames import MAX_FRAME
from crdt.keys import DeviceId
from peer.net.messages import M, Message, Refusal, Refused, read_message

MAX_GUEST_MESSAGE = 1 << 20
HANDSHAKE_SECONDS = 20
PARTING_SECONDS = 2

_unheard = logging.Logger(__name__, logging.CRITICAL)  # a stranger's bad requests must not fill the diagnostics


class Purpose(StrEnum):
    LINK = "/link"
    INTRODUCE = "/introduce"
    PAIR = "/pair"


class Broken(PeerError):
    """The connection failed, for a reason that may pass."""

    def __init__(self, message: str = "The other machine hung up.") -> None:
        super().__init__(message, hint="Check that Peer runs there; this machine keeps trying.")


def _abort(transport: asyncio.Transport) -> None:
    with suppress(AttributeError):  # raised by Debian 12's Python, 3.11.2, for a TLS transport that was closed twice
        transport.abort()


class _Watched(asyncio.Protocol):
    """Tells of bytes as they arrive, so that a message that crawls is not taken for silence."""

    def __init__(self, inner: Any, on_data: Callable[[], None]) -> None:
        self._inner, self._on_data = inner, on_data

    def data_received(self, data: bytes) -> None:
        self._on_data()
        self._inner.data_received(data)

    def eof_received(self) -> None:
        self._inner.eof_received()

    def connection_lost(self, error: Exception | None) -> None:
        self._inner.connection_lost(error)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()


class Channel:
    def __init__(
        self,
        websocket: web.WebSocketResponse | aiohttp.ClientWebSocketResponse,
        transport: asyncio.Transport,
        purpose: str,
        device: DeviceId | None,
    ) -> None:
        self._websocket, self._transport = websocket, transport
        self.purpose = purpose
        self.device = device  # as TLS proved it; None for a guest
        self.dialled = isinstance(websocket, aiohttp.ClientWebSocketResponse)
        self.cleanup = AsyncExitStack()
        self.cleanup.callback(_abort, transport)

    def watch(self, on_data: Callable[[], None]) -> None:
        if not self._transport.is_closing():
            self._transport.set_protocol(_Watched(self._transport.get_protocol(), on_data))

    async def send(self, message: Message) -> None:
        await self.write(msgspec.msgpack.encode(message))

    async def receive(self, shape: type[M]) -> M:
        return read_message(await self.read(), shape)

    async def swap(self, message: M) -> M:
        """Send a message, and return the other side's of the same type."""
        await self.send(message)
        return await self.receive(type(message))

    async def write(self, data: bytes) -> None:
        try:
            await self._websocket.send_bytes(data)
        except (OSError, aiohttp.ClientError) as error:
            raise Broken from error

    async def read(self) -> bytes:
        # Heartbeats are the link's own messages: answering a WebSocket ping would make reading wait for writing.
        message = await self._websocket.receive()
        if message.type is WSMsgType.BINARY:
            return bytes(message.data)
        if isinstance(message.data, aiohttp.WebSocketError):
            raise Malformed(f"The other machine sent an unusable message: {message.data}.")
        raise Broken

    @asynccontextmanager
    async def handshake(self, *, keep: bool = False) -> AsyncIterator[Self]:
        """Tell the other side of a refusal. Close afterwards, unless all went well and the channel is to be kept."""
        try:
            yield self
        except PeerError as error:
            await self._part(Refusal(error.reason) if isinstance(error, Refused) else None)
            raise
        except BaseException:
            await self.cleanup.aclose()
            raise
        if not keep:
            await self._part(None)

    async def _part(self, refusal: Refusal | None) -> None:
        async with self.cleanup:
            with suppress(PeerError, TimeoutError):
                async with asyncio.timeout(PARTING_SECONDS):
                    if refusal:
                        await self.send(refusal)
                    await self._websocket.close()


@asynccontextmanager
async def in_time(seconds: float = HANDSHAKE_SECONDS) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(seconds) as deadline:
            yield deadline
    except TimeoutError:
        raise Broken("The other machine did not answer in time.") from None


def _certified(transport: asyncio.BaseTransport) -> DeviceId | None:
    certificate = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
    return device_of(certificate) if certificate else None


class _Connected(aiohttp.BaseConnector):
    """Hands aiohttp the one connection, which may have come through SSH."""

    def __init__(self, connect: Callable[[Callable[[], ResponseHandler]], Awaitable[ResponseHandler]]) -> None:
        super().__init__(force_close=True)
        self._connect = connect

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        return await self._connect(self._factory)


async def dial(connection: socket.socket, context: ssl.SSLContext, purpose: Purpose) -> Channel:
    """Open a channel, which takes the socket over."""
    opened: list[tuple[asyncio.Transport, DeviceId | None]] = []

    async def connect(factory: Callable[[], ResponseHandler]) -> ResponseHandler:
        if opened:
            raise Broken  # aiohttp retries, and follows redirects
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.create_connection(factory, sock=connection, ssl=context, server_hostname="")
        failing.callback(_abort, transport)
        opened.append((transport, _certified(transport)))
        return protocol

    async with AsyncExitStack() as failing:
        session = aiohttp.ClientSession(connector=_Connected(connect), skip_auto_headers=["User-Agent"])
        await failing.enter_async_context(session)
        limit = MAX_FRAME if purpose is Purpose.LINK else MAX_GUEST_MESSAGE
        try:
            websocket = await session.ws_connect(f"ws://peer{purpose}", max_msg_size=limit, autoping=False)
        except (OSError, aiohttp.ClientError) as error:
            raise Broken("What answers there hung up, or is not Peer.") from error
        transport, device = opened[0]
        failing.push_async_callback(websocket.close)  # which frees aiohttp's side, and need not wait after the abort
        failing.callback(_abort, transport)
        channel = Channel(websocket, transport, purpose, device)
        channel.cleanup.push_async_exit(failing.pop_all())
        return channel


async def answer(connection: socket.socket, context: ssl.SSLContext) -> Channel:
    """Take a dialler's channel. The caller limits how long that may take."""
    loop = asyncio.get_running_loop()
    upgraded: asyncio.Future[tuple[web.WebSocketResponse, str] | None] = loop.create_future()
    released = asyncio.Event()

    async def upgrade(request: web.BaseRequest) -> web.StreamResponse:
        member = request.transport and _certified(request.transport)
        websocket = web.WebSocketResponse(
            max_msg_size=MAX_FRAME if member else MAX_GUEST_MESSAGE, autoping=False, compress=False
        )
        websocket.headers["Server"] = "peer"
        try:
            if websocket.can_prepare(request):
                await websocket.prepare(request)
        finally:
            if not upgraded.done():
                upgraded.set_result((websocket, request.path) if websocket.prepared else None)
        await released.wait()
        return websocket if websocket.prepared else web.Response(status=400)

    async with AsyncExitStack() as failing:
        failing.callback(released.set)
        server = web.Server(upgrade, access_log=None, logger=_unheard)
        try:
            transport, _ = await loop.connect_accepted_socket(server, connection, ssl=context)
        except OSError as error:
            raise Broken from error
        failing.callback(_abort, transport)
        device = None if transport.is_closing() else _certified(transport)
        if transport.is_closing() or not (request := await upgraded):
            raise Broken
        channel = Channel(request[0], transport, request[1], device)
        channel.cleanup.push_async_exit(failing.pop_all())
        return channel
