"""A channel is a WebSocket over TLS on a connected socket. This is the only module of sync that uses aiohttp."""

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
from peer.sync.transport.errors import ConnectionBroken
from peer.sync.transport.messages import HandshakeMessage, HandshakeRefused, M, RefusalMessage, read_message

MAX_GUEST_MESSAGE = 1 << 20
HANDSHAKE_SECONDS = 20
CLOSE_SECONDS = 2

_silent_logger = logging.Logger(__name__, logging.CRITICAL)  # a stranger's bad requests must not fill the diagnostics


class Purpose(StrEnum):
    """What a channel is opened for. It is sent as the path of the WebSocket request."""

    LINK = "/link"
    INTRODUCE = "/introduce"
    PAIR = "/pair"


def _abort(transport: asyncio.Transport) -> None:
    with suppress(AttributeError):  # raised by Debian 12's Python, 3.11.2, for a TLS transport that was closed twice
        transport.abort()


class _ObservedProtocol(asyncio.Protocol):
    """Wraps a protocol and reports bytes as they arrive, so that a slow message is not taken for silence."""

    def __init__(self, inner: Any, on_data: Callable[[], None]) -> None:
        self._inner = inner
        self._on_data = on_data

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
        self._websocket = websocket
        self._transport = transport
        self.purpose = purpose
        self.device = device  # as TLS proved it; None for a guest
        self.dialled = isinstance(websocket, aiohttp.ClientWebSocketResponse)
        self.cleanup = AsyncExitStack()
        self.cleanup.callback(_abort, transport)

    def watch(self, on_data: Callable[[], None]) -> None:
        """Call `on_data` whenever bytes arrive, even if they are only part of a message."""
        if not self._transport.is_closing():
            self._transport.set_protocol(_ObservedProtocol(self._transport.get_protocol(), on_data))

    async def send(self, message: HandshakeMessage) -> None:
        await self.write(msgspec.msgpack.encode(message))

    async def receive(self, shape: type[M]) -> M:
        return read_message(await self.read(), shape)

    async def send_and_receive(self, message: M) -> M:
        """Send a message, and return the other side's of the same type."""
        await self.send(message)
        return await self.receive(type(message))

    async def write(self, data: bytes) -> None:
        try:
            await self._websocket.send_bytes(data)
        except (OSError, aiohttp.ClientError) as error:
            raise ConnectionBroken from error

    async def read(self) -> bytes:
        # Heartbeats are the link's own messages: answering a WebSocket ping would make reading wait for writing.
        message = await self._websocket.receive()
        if message.type is WSMsgType.BINARY:
            return bytes(message.data)
        if isinstance(message.data, aiohttp.WebSocketError):
            raise Malformed(f"The other machine sent an unusable message: {message.data}.")
        raise ConnectionBroken

    @asynccontextmanager
    async def handshake(self, *, keep: bool = False) -> AsyncIterator[Self]:
        """Run a handshake, and close the channel afterwards. With `keep`, it stays open after a success.

        If the block raises `HandshakeRefused`, the other side is told the reason first.
        """
        try:
            yield self
        except PeerError as error:
            await self._close(RefusalMessage(error.reason) if isinstance(error, HandshakeRefused) else None)
            raise
        except BaseException:
            await self.cleanup.aclose()
            raise
        if not keep:
            await self._close(None)

    async def _close(self, refusal: RefusalMessage | None) -> None:
        async with self.cleanup:
            with suppress(PeerError, TimeoutError):
                async with asyncio.timeout(CLOSE_SECONDS):
                    if refusal:
                        await self.send(refusal)
                    await self._websocket.close()


@asynccontextmanager
async def time_limit(seconds: float = HANDSHAKE_SECONDS) -> AsyncIterator[asyncio.Timeout]:
    """Raise `ConnectionBroken` if the block takes too long."""
    try:
        async with asyncio.timeout(seconds) as deadline:
            yield deadline
    except TimeoutError:
        raise ConnectionBroken("The other machine did not answer in time.") from None


def _certified_device(transport: asyncio.BaseTransport) -> DeviceId | None:
    """Return the device whose certificate the other side presented, if it presented one."""
    certificate = transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
    return device_of(certificate) if certificate else None


class _SingleConnector(aiohttp.BaseConnector):
    """Gives aiohttp a connection that is already open, and that may run through SSH."""

    def __init__(self, connect: Callable[[Callable[[], ResponseHandler]], Awaitable[ResponseHandler]]) -> None:
        super().__init__(force_close=True)
        self._connect = connect

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        return await self._connect(self._factory)


async def dial(connection: socket.socket, context: ssl.SSLContext, purpose: Purpose) -> Channel:
    """Open a channel as the side that connects. The channel owns the socket from then on."""
    opened: list[tuple[asyncio.Transport, DeviceId | None]] = []

    async def connect(factory: Callable[[], ResponseHandler]) -> ResponseHandler:
        if opened:
            raise ConnectionBroken  # aiohttp retries, and follows redirects
        loop = asyncio.get_running_loop()
        transport, protocol = await loop.create_connection(factory, sock=connection, ssl=context, server_hostname="")
        on_failure.callback(_abort, transport)
        opened.append((transport, _certified_device(transport)))
        return protocol

    async with AsyncExitStack() as on_failure:
        session = aiohttp.ClientSession(connector=_SingleConnector(connect), skip_auto_headers=["User-Agent"])
        await on_failure.enter_async_context(session)
        limit = MAX_FRAME if purpose is Purpose.LINK else MAX_GUEST_MESSAGE
        try:
            websocket = await session.ws_connect(f"ws://peer{purpose}", max_msg_size=limit, autoping=False)
        except (OSError, aiohttp.ClientError) as error:
            raise ConnectionBroken("What answers there hung up, or is not Peer.") from error
        transport, device = opened[0]
        on_failure.push_async_callback(websocket.close)  # frees aiohttp's side; it runs after the abort, so at once
        on_failure.callback(_abort, transport)
        channel = Channel(websocket, transport, purpose, device)
        channel.cleanup.push_async_exit(on_failure.pop_all())
        return channel


async def answer(connection: socket.socket, context: ssl.SSLContext) -> Channel:
    """Open a channel as the side that was connected to. The caller must limit how long that may take."""
    loop = asyncio.get_running_loop()
    upgraded: asyncio.Future[tuple[web.WebSocketResponse, str] | None] = loop.create_future()
    released = asyncio.Event()

    async def upgrade(request: web.BaseRequest) -> web.StreamResponse:
        is_member = request.transport and _certified_device(request.transport)
        websocket = web.WebSocketResponse(
            max_msg_size=MAX_FRAME if is_member else MAX_GUEST_MESSAGE, autoping=False, compress=False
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

    async with AsyncExitStack() as on_failure:
        on_failure.callback(released.set)
        server = web.Server(upgrade, access_log=None, logger=_silent_logger)
        try:
            transport, _ = await loop.connect_accepted_socket(server, connection, ssl=context)
        except OSError as error:
            raise ConnectionBroken from error
        on_failure.callback(_abort, transport)
        if transport.is_closing():
            raise ConnectionBroken
        device = _certified_device(transport)
        accepted = await upgraded
        if not accepted:
            raise ConnectionBroken
        websocket, purpose = accepted
        channel = Channel(websocket, transport, purpose, device)
        channel.cleanup.push_async_exit(on_failure.pop_all())
        return channel
