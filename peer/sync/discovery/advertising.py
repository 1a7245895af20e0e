"""Making this machine reachable and finding the others: its listening port, and mDNS on the local network."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from crdt.errors import PeerError
from peer.runtime.machine import Machine
from peer.sync.background import Throttled, import_in_thread
from peer.sync.links.routes import RouteTable
from peer.sync.links.tokens import secrets_of, spaces_in_common, tokens_for
from peer.sync.peer_status import members
from peer.sync.settings import OFF, net_settings
from peer.sync.state import LAST_PORT, PORT_KEY
from peer.sync.transport.addresses import TcpAddress, outside_hosts, own_hosts
from peer.sync.transport.listener import Listener

if TYPE_CHECKING:
    from peer.sync.discovery.mdns import Advertisement, Mdns

BROWSE_SECONDS = 1.5  # how long the machines on the network take to answer
UPDATE_ROUTES_SECONDS = 0.05


class Advertiser:
    """Opens and closes the port and mDNS, as the settings and the network's addresses change."""

    def __init__(
        self, machine: Machine, routes: RouteTable, on_connection: Callable[[socket.socket, str], None]
    ) -> None:
        self._machine = machine
        self._routes = routes
        self._on_connection = on_connection
        self._listener: Listener | None = None
        self._mdns: Mdns | None = None
        self._advertised: object = None
        self._lock = asyncio.Lock()
        self._update_routes = Throttled(UPDATE_ROUTES_SECONDS, self._update_routes_now)
        self._searches = 0  # commands that look for a machine which waits to pair
        self.browse_deadline = 0.0  # when discovery will have had time to hear from everyone
        self.failure: PeerError | None = None  # why there is no listener
        self._mdns_failure = ""

    @property
    def address(self) -> TcpAddress | None:
        return self._listener.address if self._listener else None

    @property
    def browsing(self) -> bool:
        return self._mdns is not None

    @property
    def advertisements(self) -> list["Advertisement"]:
        return list(self._mdns.advertisements.values()) if self._mdns else []

    def problems(self) -> list[str]:
        problems = []
        if self.failure:
            problems.append(f"{self.failure} {self.failure.hint}")
        if self._mdns_failure:
            problems.append(self._mdns_failure)
        return problems

    def waiting_to_pair(self, code_prefix: str) -> list[TcpAddress]:
        """Return the addresses of the machines that wait to pair with a code that begins with these digits."""
        addresses = []
        for advertisement in self.advertisements:
            if advertisement.code_prefix == code_prefix:
                addresses += advertisement.addresses
        return addresses

    @contextmanager
    def searching(self) -> Iterator[None]:
        """Have `update` keep browsing during the block, even if this machine is not paired yet."""
        self._searches += 1
        try:
            yield
        finally:
            self._searches -= 1

    async def update(self, wanted: bool, code_prefix: str) -> None:
        """Listen, browse and advertise if that is `wanted` and the settings allow it, and otherwise stop."""
        async with self._lock:
            try:
                settings = net_settings(self._machine.settings)
                where = None if settings.listen == OFF else TcpAddress.parse(settings.listen)
            except PeerError as error:
                self.failure = error
                return
            await self._listen(where if wanted else None)
            hosts = own_hosts(where) if where else outside_hosts()
            await self._browse(hosts if settings.mdns and (wanted or self._searches) else [])
            await self._advertise(code_prefix)

    async def withdraw(self) -> None:
        """End discovery until the next update, which starts it afresh."""
        async with self._lock:
            await self._browse([])

    async def close(self) -> None:
        self._update_routes.cancel()
        await self._listen(None)
        await self._browse([])

    async def _listen(self, wanted: TcpAddress | None) -> None:
        self.failure = None
        if self._listener and self._listener.wanted != wanted:
            self._listener.close()
            self._listener = None
        if wanted and not self._listener:
            last_port = LAST_PORT.get(self._machine, PORT_KEY) or 0
            try:
                self._listener = Listener(wanted, last_port, self._on_connection)
            except PeerError as error:
                self.failure = error
                return
            if self._listener.address.port != last_port:
                with suppress(PeerError):  # a full disk
                    await LAST_PORT.put(self._machine, PORT_KEY, self._listener.address.port)

    async def _browse(self, hosts: list[str]) -> None:
        """Run mDNS on exactly these addresses. An empty list stops it."""
        self._mdns_failure = ""
        if (stale := self._mdns) and stale.hosts != hosts:
            self._mdns = self._advertised = None
            self._routes.set_discovered([])
            await stale.close()
        if hosts and not self._mdns:
            await import_in_thread("peer.sync.discovery.mdns")
            from peer.sync.discovery.mdns import Mdns

            try:
                self._mdns = Mdns(hosts, self._on_advertisement)
                self.browse_deadline = monotonic() + BROWSE_SECONDS
            except (OSError, RuntimeError) as error:
                self._mdns_failure = f"mDNS cannot start: {error}. Saved addresses and `peer sync HOST` still work."

    async def _advertise(self, code_prefix: str) -> None:
        log = self._machine.log
        port = self.address.port if self.address else None
        content = port, code_prefix, log.me, members(log)
        if self._mdns and content != self._advertised:
            self._advertised = content
            await self._mdns.advertise(port, partial(tokens_for, log), code_prefix)
            self._update_routes()

    def _on_advertisement(self, advertisement: "Advertisement | None") -> None:
        if advertisement:
            self._routes.retry(list(map(str, advertisement.addresses)))
        self._update_routes()

    def _update_routes_now(self) -> None:
        """Give the route table the addresses of the machines whose tokens show a member in common with this one."""
        secrets = secrets_of(self._machine.log)
        addresses: list[str] = []
        for advertisement in self.advertisements:
            if spaces_in_common(secrets, advertisement.nonce, advertisement.tokens):
                addresses += map(str, advertisement.addresses)
        self._routes.set_discovered(addresses)
