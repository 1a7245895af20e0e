"""How others find this machine: its port, and its advertisement on the local network."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from crdt.errors import PeerError
from peer.machine import Machine
from peer.net.addresses import Address
from peer.net.listener import Listener
from peer.net.routes import Routes
from peer.net.settings import OFF, net_settings

PORT = "net", "port"


class Presence:
    def __init__(self, machine: Machine, routes: Routes, accepted: Callable[[socket.socket, str], None]) -> None:
        self._machine, self._routes, self._accepted = machine, routes, accepted
        self._listener: Listener | None = None
        self._lock = asyncio.Lock()
        self.failure: PeerError | None = None  # why there is no listener

    @property
    def address(self) -> Address | None:
        return self._listener.address if self._listener else None

    def problems(self) -> list[str]:
        return [f"{self.failure} {self.failure.hint}"] if self.failure else []

    async def update(self, wanted: bool, code: str | None) -> None:
        async with self._lock:
            try:
                settings = net_settings(self._machine.settings)
                await self._listen(Address.parse(settings.listen) if wanted and settings.listen != OFF else None)
                self.failure = None
            except PeerError as error:
                self.failure = error

    async def withdraw(self) -> None:
        pass

    async def close(self) -> None:
        await self._listen(None)

    async def _listen(self, wanted: Address | None) -> None:
        if self._listener and self._listener.wanted != wanted:
            self._listener.close()
            self._listener = None
        if wanted and not self._listener:
            last_port = self._machine.store.local(*PORT, int) or 0
            self._listener = Listener(wanted, last_port, self._accepted)
            if self._listener.address.port != last_port:
                with suppress(PeerError):  # a full disk
                    await self._machine.log.append(local={PORT: self._listener.address.port})
