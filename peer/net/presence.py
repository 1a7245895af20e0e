"""How this machine and the others find each other: its port, and advertisements on the local network."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from crdt.errors import PeerError
from peer.machine import Machine
from peer.net.addresses import Address, outside_hosts, own_hosts
from peer.net.contacts import members
from peer.net.listener import Listener
from peer.net.loading import load
from peer.net.routes import Routes
from peer.net.settings import OFF, net_settings
from peer.net.tasks import Throttled
from peer.net.tokens import secrets_of, spaces_in_common, tokens_for

if TYPE_CHECKING:
    from peer.net.discovery import Discovery, Sighting

PORT = "net", "port"
BROWSE_SECONDS = 1.5  # by when those on the network have answered
SIFT_SECONDS = 0.05


class Presence:
    def __init__(self, machine: Machine, routes: Routes, accepted: Callable[[socket.socket, str], None]) -> None:
        self._machine, self._routes, self._accepted = machine, routes, accepted
        self._listener: Listener | None = None
        self._discovery: Discovery | None = None
        self._advertised: object = None
        self._lock = asyncio.Lock()
        self._sift = Throttled(SIFT_SECONDS, self._sift_now)
        self.seekers = 0  # commands that look for a machine which waits to pair
        self.browsed_at = 0.0  # when discovery will have had time to hear from everyone
        self.failure: PeerError | None = None  # why there is no listener
        self._mdns_failure = ""

    @property
    def address(self) -> Address | None:
        return self._listener.address if self._listener else None

    @property
    def browsing(self) -> bool:
        return self._discovery is not None

    @property
    def sightings(self) -> list["Sighting"]:
        return list(self._discovery.sightings.values()) if self._discovery else []

    def problems(self) -> list[str]:
        return [
            problem
            for problem in (self.failure and f"{self.failure} {self.failure.hint}", self._mdns_failure)
            if problem
        ]

    def waiting_to_pair(self, nameplate: str) -> list[Address]:
        return [address for seen in self.sightings if seen.nameplate == nameplate for address in seen.addresses]

    @contextmanager
    def seeking(self) -> Iterator[None]:
        self.seekers += 1
        try:
            yield
        finally:
            self.seekers -= 1

    async def update(self, wanted: bool, nameplate: str) -> None:
        async with self._lock:
            try:
                settings = net_settings(self._machine.settings)
                where = None if settings.listen == OFF else Address.parse(settings.listen)
            except PeerError as error:
                self.failure = error
                return
            await self._listen(where if wanted else None)
            hosts = own_hosts(where) if where else outside_hosts()
            await self._browse(hosts if settings.mdns and (wanted or self.seekers) else [])
            await self._advertise(nameplate)

    async def withdraw(self) -> None:
        """End discovery until the next update, which starts it afresh."""
        async with self._lock:
            await self._browse([])

    async def close(self) -> None:
        self._sift.cancel()
        await self._listen(None)
        await self._browse([])

    async def _listen(self, wanted: Address | None) -> None:
        self.failure = None
        if self._listener and self._listener.wanted != wanted:
            self._listener.close()
            self._listener = None
        if wanted and not self._listener:
            last_port = self._machine.store.local(*PORT, int) or 0
            try:
                self._listener = Listener(wanted, last_port, self._accepted)
            except PeerError as error:
                self.failure = error
                return
            if self._listener.address.port != last_port:
                with suppress(PeerError):  # a full disk
                    await self._machine.log.append(local={PORT: self._listener.address.port})

    async def _browse(self, hosts: list[str]) -> None:
        self._mdns_failure = ""
        if (stale := self._discovery) and stale.hosts != hosts:
            self._discovery = self._advertised = None
            self._routes.sighted([])
            await stale.close()
        if hosts and not self._discovery:
            await load("discovery")
            from peer.net.discovery import Discovery

            try:
                self._discovery, self.browsed_at = Discovery(hosts, self._sighted), monotonic() + BROWSE_SECONDS
            except (OSError, RuntimeError) as error:
                self._mdns_failure = f"mDNS cannot start: {error}. Saved addresses and `peer sync HOST` still work."

    async def _advertise(self, nameplate: str) -> None:
        log, port = self._machine.log, self.address.port if self.address else None
        if self._discovery and (now := (port, nameplate, log.me, members(log))) != self._advertised:
            self._advertised = now
            await self._discovery.advertise(port, partial(tokens_for, log), nameplate)
            self._sift()

    def _sighted(self, sighting: "Sighting | None") -> None:
        if sighting:
            self._routes.retry(list(map(str, sighting.addresses)))
        self._sift()

    def _sift_now(self) -> None:
        """Dial only those who show that they have a member in common with this machine."""
        secrets = secrets_of(self._machine.log)
        fellows = (seen for seen in self.sightings if spaces_in_common(secrets, seen.occasion, seen.tokens))
        self._routes.sighted([str(address) for seen in fellows for address in seen.addresses])
