"""mDNS, which gives addresses and nothing else. The one home of zeroconf."""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import NamedTuple

from zeroconf import IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from peer.net.addresses import Address, is_loopback

SERVICE = "_peer-memory._tcp.local."
MAX_SIGHTINGS = 256
MAX_HOSTS = 8  # of one sighting
RESOLVE_MS = 3000

logging.getLogger("zeroconf").setLevel(logging.ERROR)  # it warns at length of every network that goes away


class Sighting(NamedTuple):
    addresses: list[Address]
    occasion: bytes  # the instance's name, for which its tokens were made
    tokens: bytes
    nameplate: str  # while it waits to pair


class Discovery:
    """Bound to one set of this machine's addresses. When they change, another takes its place."""

    def __init__(self, hosts: list[str], on_change: Callable[[Sighting | None], None]) -> None:
        self.hosts, self._on_change = hosts, on_change
        self.sightings: dict[str, Sighting] = {}
        self._resolving: dict[str, asyncio.Task[None]] = {}
        self._advertised: AsyncServiceInfo | None = None
        self._zeroconf = AsyncZeroconf(interfaces=hosts, ip_version=IPVersion.V4Only)
        self._browser = AsyncServiceBrowser(self._zeroconf.zeroconf, SERVICE, handlers=[self._heard])

    async def advertise(self, port: int | None, tokens: Callable[[bytes], bytes], nameplate: str) -> None:
        """Each advertisement has a new random name, so that nothing ties it to the last or to this machine."""
        if self._advertised:
            await self._zeroconf.async_unregister_service(self._advertised)
            self._advertised = None
        if port:
            name = os.urandom(8).hex()
            text = {"t": tokens(name.encode())} | ({"p": nameplate.encode()} if nameplate else {})
            self._advertised = AsyncServiceInfo(
                SERVICE,
                f"{name}.{SERVICE}",
                port,
                properties=text,
                server=f"{name}.local.",
                parsed_addresses=self.hosts,
            )
            # A random name cannot clash, so the half second of probing for one is left out.
            await self._zeroconf.async_register_service(self._advertised, cooperating_responders=True)

    async def close(self) -> None:
        await self._browser.async_cancel()
        for task in self._resolving.values():
            task.cancel()
        await self._zeroconf.async_close()

    def _heard(self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange) -> None:
        if earlier := self._resolving.pop(name, None):
            earlier.cancel()
        if state_change is ServiceStateChange.Removed:
            if self.sightings.pop(name, None):
                self._on_change(None)
        elif len(self._resolving) < MAX_SIGHTINGS and not (self._advertised and self._advertised.name == name):
            self._resolving[name] = asyncio.create_task(self._resolve(name))

    async def _resolve(self, name: str) -> None:
        try:
            found = AsyncServiceInfo(SERVICE, name)
            if not (await found.async_request(self._zeroconf.zeroconf, RESOLVE_MS) and found.port):
                return
        except Exception:  # anyone can advertise anything, and zeroconf has no one type for what it refuses
            return
        finally:
            if self._resolving.get(name) is asyncio.current_task():
                del self._resolving[name]
        on_loopback = any(map(is_loopback, self.hosts))
        hosts = [host for host in found.parsed_addresses(IPVersion.V4Only) if is_loopback(host) == on_loopback]
        sighting = Sighting(
            addresses=[Address(host, found.port) for host in hosts[:MAX_HOSTS]],
            occasion=name.partition(".")[0].encode(),
            tokens=found.properties.get(b"t") or b"",
            nameplate=(found.properties.get(b"p") or b"").decode(errors="replace"),
        )
        if self.sightings.get(name) != sighting:
            self.sightings[name] = sighting
            if len(self.sightings) > MAX_SIGHTINGS:
                del self.sightings[next(iter(self.sightings))]
            self._on_change(sighting)
