"""Transports open sockets to one other machine, directly over TCP or through an SSH login."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from peer.sync.transport.addresses import TcpAddress
from peer.sync.transport.channel import time_limit
from peer.sync.transport.errors import ConnectFailed, ConnectionBroken, cause_of

CONNECT_SECONDS = 5
MAX_CHUNK = 256 << 10
LENGTH_BYTES = 4


class Transport(Protocol):
    """Opens one connection after another to the same machine."""

    async def connect(self) -> socket.socket: ...

    def close(self) -> None: ...


class ByteReader(Protocol):
    async def readexactly(self, n: int, /) -> bytes: ...

    async def read(self, n: int, /) -> bytes: ...


class ByteWriter(Protocol):
    def write(self, data: bytes, /) -> None: ...

    async def drain(self) -> None: ...


class TcpTransport:
    def __init__(self, address: TcpAddress) -> None:
        self.address = address

    async def connect(self) -> socket.socket:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                # asyncio races the addresses of a name, but only gives a socket inside a transport.
                transport, _ = await loop.create_connection(asyncio.Protocol, *self.address, happy_eyeballs_delay=0.25)
        except OSError as error:
            if isinstance(error, ConnectionRefusedError):
                hint = "Run `peer start` there."
            else:
                hint = "It may be off or behind a firewall; try `peer sync HOST`."
            raise ConnectFailed(f"Cannot connect to {self.address}: {cause_of(error)}.", hint=hint) from error
        connection: socket.socket = transport.get_extra_info("socket").dup()
        transport.close()
        return connection

    def close(self) -> None:
        pass


async def first_open(addresses: list[TcpAddress]) -> TcpAddress:
    """Return the address that accepts a connection first. If none does, return the first in the list."""

    async def try_address(address: TcpAddress) -> TcpAddress:
        (await TcpTransport(address).connect()).close()
        return address

    attempts = [asyncio.create_task(try_address(address)) for address in addresses]
    try:
        for attempt in asyncio.as_completed(attempts):
            with suppress(ConnectFailed):
                return await attempt
        return addresses[0]
    finally:
        for task in attempts:
            task.cancel()
        await asyncio.gather(*attempts, return_exceptions=True)


class SshTunnel:
    """Carries successive connections over one byte stream, so that pairing and linking need a single login.

    Each chunk is preceded by its length. A connection ends when each side has sent an empty chunk.
    """

    def __init__(self, reader: ByteReader, writer: ByteWriter, on_close: Callable[[], None] = lambda: None) -> None:
        self._reader = reader
        self._writer = writer
        self._on_close = on_close
        self._relaying: asyncio.Task[bool] | None = None

    async def is_reusable(self) -> bool:
        """Wait for the present connection to end, and return whether another can follow."""
        if not self._relaying:
            return True
        await asyncio.wait([self._relaying])
        return not self._relaying.cancelled() and self._relaying.result()

    async def connect(self) -> socket.socket:
        async with time_limit():
            if not await self.is_reusable():
                raise ConnectionBroken("The SSH connection closed.")
        caller_end, relay_end = socket.socketpair()
        relay_end.setblocking(False)
        self._relaying = asyncio.create_task(self._relay(relay_end))
        return caller_end

    def close(self) -> None:
        if self._relaying:
            self._relaying.cancel()
        self._on_close()

    async def _relay(self, relay_end: socket.socket) -> bool:
        """Copy one connection's bytes in both directions, and return whether the stream is still usable."""
        with relay_end:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._send(relay_end))
                    group.create_task(self._deliver(relay_end))
            except ExceptionGroup:  # each kind of stream raises its own errors when it closes
                return False
        return True

    async def _send(self, relay_end: socket.socket) -> None:
        while True:
            try:
                chunk = await asyncio.get_running_loop().sock_recv(relay_end, MAX_CHUNK)
            except ConnectionError:
                chunk = b""
            self._writer.write(len(chunk).to_bytes(LENGTH_BYTES) + chunk)
            await self._writer.drain()
            if not chunk:
                return

    async def _deliver(self, relay_end: socket.socket) -> None:
        while size := int.from_bytes(await self._reader.readexactly(LENGTH_BYTES)):
            if size > MAX_CHUNK:
                raise ConnectionBroken("The SSH stream is damaged.")
            chunk = await self._reader.readexactly(size)
            with suppress(ConnectionError):
                await asyncio.get_running_loop().sock_sendall(relay_end, chunk)
        with suppress(OSError):
            relay_end.shutdown(socket.SHUT_RDWR)
