"""Advertising and browsing by mDNS, which yields addresses and grants no trust. This is the only user of zeroconf."""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import NamedTuple

from zeroconf import IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from peer.sync.transport.addresses import TcpAddress, is_loopback

SERVICE = "_peer-memory._tcp.local."
MAX_ADVERTISEMENTS = 256
MAX_HOSTS = 8  # taken from one advertisement
RESOLVE_MS = 3000

logging.getLogger("zeroconf").setLevel(logging.ERROR)  # it warns at length of every network that goes away


class Advertisement(NamedTuple):
    """What another Peer on the local network advertises."""

    addresses: list[TcpAddress]
    nonce: bytes  # the instance's name, for which its tokens were made
    tokens: bytes
    code_prefix: str  # the public digits of its code, while it waits to pair


class Mdns:
    """Advertises and browses on a fixed set of this machine's addresses. When they change, a new one is made."""

    def __init__(self, hosts: list[str], on_change: Callable[[Advertisement | None], None]) -> None:
        self.hosts = hosts
        self._on_change = on_change
        self.advertisements: dict[str, Advertisement] = {}
        self._resolving: dict[str, asyncio.Task[None]] = {}
        self._advertised: AsyncServiceInfo | None = None
        self._zeroconf = AsyncZeroconf(interfaces=hosts, ip_version=IPVersion.V4Only)
        self._browser = AsyncServiceBrowser(self._zeroconf.zeroconf, SERVICE, handlers=[self._on_service_change])

    async def advertise(self, port: int | None, tokens: Callable[[bytes], bytes], code_prefix: str) -> None:
        """Replace this machine's advertisement, or only withdraw it if there is no port.

        Each has a new random name, so that nothing ties it to the last one or to this machine.
        """
        if self._advertised:
            await self._zeroconf.async_unregister_service(self._advertised)
            self._advertised = None
        if port:
            name = os.urandom(8).hex()
            properties = {"t": tokens(name.encode())}
            if code_prefix:
                properties["p"] = code_prefix.encode()
            self._advertised = AsyncServiceInfo(
                SERVICE,
                f"{name}.{SERVICE}",
                port,
                properties=properties,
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

    def _on_service_change(
        self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange
    ) -> None:
        if earlier := self._resolving.pop(name, None):
            earlier.cancel()
        if state_change is ServiceStateChange.Removed:
            if self.advertisements.pop(name, None):
                self._on_change(None)
        elif len(self._resolving) < MAX_ADVERTISEMENTS and not (self._advertised and self._advertised.name == name):
            self._resolving[name] = asyncio.create_task(self._resolve(name))

    async def _resolve(self, name: str) -> None:
        try:
            info = AsyncServiceInfo(SERVICE, name)
            if not (await info.async_request(self._zeroconf.zeroconf, RESOLVE_MS) and info.port):
                return
        except Exception:  # anyone can advertise anything, and zeroconf has no one type for what it refuses
            return
        finally:
            if self._resolving.get(name) is asyncio.current_task():
                del self._resolving[name]
        on_loopback = any(map(is_loopback, self.hosts))
        hosts = [host for host in info.parsed_addresses(IPVersion.V4Only) if is_loopback(host) == on_loopback]
        advertisement = Advertisement(
            addresses=[TcpAddress(host, info.port) for host in hosts[:MAX_HOSTS]],
            nonce=name.partition(".")[0].encode(),
            tokens=info.properties.get(b"t") or b"",
            code_prefix=(info.properties.get(b"p") or b"").decode(errors="replace"),
        )
        if self.advertisements.get(name) != advertisement:
            self.advertisements[name] = advertisement
            if len(self.advertisements) > MAX_ADVERTISEMENTS:
                del self.advertisements[next(iter(self.advertisements))]
            self._on_change(advertisement)
