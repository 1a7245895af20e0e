"""Ways to open one connection after another to the same machine."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from crdt.errors import PeerError
from peer.net.addresses import Address
from peer.net.channel import Broken, in_time

CONNECT_SECONDS = 5
CHUNK = 256 << 10
LENGTH = 4


class Carrier(Protocol):
    async def connect(self) -> socket.socket: ...

    def close(self) -> None: ...


class Reader(Protocol):
    async def readexactly(self, n: int, /) -> bytes: ...

    async def read(self, n: int, /) -> bytes: ...


class Writer(Protocol):
    def write(self, data: bytes, /) -> None: ...

    async def drain(self) -> None: ...


class Unreachable(PeerError):
    pass


class Tcp:
    def __init__(self, address: Address) -> None:
        self.address = address

    async def connect(self) -> socket.socket:
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                # asyncio races the addresses of a name, but only gives a socket inside a transport.
                transport, _ = await loop.create_connection(asyncio.Protocol, *self.address, happy_eyeballs_delay=0.25)
        except OSError as error:
            refused = isinstance(error, ConnectionRefusedError)
            hint = "Run `peer start` there." if refused else "It may be off or behind a firewall; try `peer sync HOST`."
            raise Unreachable(f"Cannot connect to {self.address}: {cause_of(error)}.", hint=hint) from error
        connection: socket.socket = transport.get_extra_info("socket").dup()
        transport.close()
        return connection

    def close(self) -> None:
        pass


async def first_open(addresses: list[Address]) -> Address:
    """Return the address that answers first, or the first of all if none does."""

    async def knock(address: Address) -> Address:
        (await Tcp(address).connect()).close()
        return address

    knocks = [asyncio.create_task(knock(address)) for address in addresses]
    try:
        for answered in asyncio.as_completed(knocks):
            with suppress(Unreachable):
                return await answered
        return addresses[0]
    finally:
        for task in knocks:
            task.cancel()
        await asyncio.gather(*knocks, return_exceptions=True)


def cause_of(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "no answer"
    known = error.errno and not isinstance(error, socket.gaierror)
    return (os.strerror(error.errno or 0) if known else error.strerror or str(error)).rstrip(".").lower()


class Tunnel:
    """Successive connections inside one byte stream, so that pairing and linking need a single SSH login.

    Each chunk follows its length. An empty one ends a connection, once in each direction.
    """

    def __init__(self, reader: Reader, writer: Writer, on_close: Callable[[], None] = lambda: None) -> None:
        self._reader, self._writer, self._on_close = reader, writer, on_close
        self._carrying: asyncio.Task[bool] | None = None

    async def is_fit(self) -> bool:
        """Wait for the present connection to end, and return whether another can follow."""
        if not self._carrying:
            return True
        await asyncio.wait([self._carrying])
        return not self._carrying.cancelled() and self._carrying.result()

    async def connect(self) -> socket.socket:
        async with in_time():
            if not await self.is_fit():
                raise Broken("The SSH connection closed.")
        near, far = socket.socketpair()
        far.setblocking(False)
        self._carrying = asyncio.create_task(self._carry(far))
        return near

    def close(self) -> None:
        if self._carrying:
            self._carrying.cancel()
        self._on_close()

    async def _carry(self, far: socket.socket) -> bool:
        with far:
            try:
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._send(far))
                    group.create_task(self._deliver(far))
            except ExceptionGroup:  # however a stream reports its end, it has ended
                return False
        return True

    async def _send(self, far: socket.socket) -> None:
        while True:
            try:
                chunk = await asyncio.get_running_loop().sock_recv(far, CHUNK)
            except ConnectionError:
                chunk = b""
            self._writer.write(len(chunk).to_bytes(LENGTH) + chunk)
            await self._writer.drain()
            if not chunk:
                return

    async def _deliver(self, far: socket.socket) -> None:
        while size := int.from_bytes(await self._reader.readexactly(LENGTH)):
            if size > CHUNK:
                raise Broken("The SSH stream is damaged.")
            chunk = await self._reader.readexactly(size)
            with suppress(ConnectionError):
                await asyncio.get_running_loop().sock_sendall(far, chunk)
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)
