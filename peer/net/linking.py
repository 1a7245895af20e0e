"""From a connection to a link: the hello of two members, after an introduction if they need one."""

import os
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from itertools import count, islice

from msgspec import structs

from crdt.errors import BadArguments
from crdt.frames import PROTOCOL
from crdt.keys import DeviceId
from peer.net.addresses import Address, is_loopback
from peer.net.carriers import Carrier
from peer.net.channel import Broken, Channel, Purpose, dial, in_time
from peer.net.introduction import introduce
from peer.net.links import Links
from peer.net.messages import MAX_SHARED_ADDRESSES, Hello, Reason, Refused
from peer.net.routes import Route, Routes
from peer.net.tls import Trust


class Linker:
    def __init__(self, links: Links, routes: Routes, listening: Callable[[], Address | None]) -> None:
        self.log, self.links, self.routes, self._listening = links.log, links, routes, listening
        self.trust = Trust(self.log)
        self._process, self._serials = os.urandom(16), count()

    async def open(self, carrier: Carrier, purpose: Purpose) -> Channel:
        connection, contexts = await carrier.connect(), self.trust.contexts()
        async with in_time():
            return await dial(connection, contexts.member if purpose is Purpose.LINK else contexts.guest, purpose)

    async def link(self, carrier: Carrier, route: Route) -> DeviceId:
        """Return the member at the end of a route, once it is linked. The link takes the carrier over."""
        try:
            return await self._call(carrier, route)
        except Broken:  # TLS does not say whether a certificate was the cause
            pass
        except Refused as refusal:
            if refusal.reason != Reason.STRANGER:
                raise
        channel = await self.open(carrier, Purpose.INTRODUCE)
        async with channel.handshake(), in_time():
            await introduce(channel, self.log)
        return await self._call(carrier, route)

    async def answer(self, channel: Channel, source: str | None) -> None:
        """Link with a dialler, which came from a host or else through SSH."""
        async with channel.handshake(keep=True), in_time():
            device, theirs = self._member(channel), await channel.receive(Hello)
            self._make_room(device, theirs)
            await channel.send(mine := self._hello(device, source))
        self._add(channel, device, mine, theirs, f"lan from {source}" if source else "ssh from there")
        if source and (listening := _literal(theirs.listen, source)):
            await self.routes.remember(Route(str(listening), device=device))
        await self._hear_of_others(device, theirs, source)

    async def _call(self, carrier: Carrier, route: Route) -> DeviceId:
        host = None if route.ssh else Address.parse(route.target).host
        channel = await self.open(carrier, Purpose.LINK)
        try:
            async with channel.handshake(keep=True), in_time():
                device = self._member(channel)
                theirs = await channel.swap(mine := self._hello(device, host))
        except Refused as refusal:
            if refusal.reason != Reason.DUPLICATE:
                raise
            carrier.close()
        else:
            channel.cleanup.callback(carrier.close)
            self._add(channel, device, mine, theirs, str(route))
            await self._hear_of_others(device, theirs, host)
        await self.routes.remember(structs.replace(route, device=device))
        return device

    def _member(self, channel: Channel) -> DeviceId:
        """The roster may have changed since TLS checked the certificate."""
        if not (channel.device and self.log.shared_with(channel.device)):
            raise Refused(Reason.STRANGER)
        return channel.device

    def _make_room(self, device: DeviceId, theirs: Hello) -> None:
        if theirs.process == self._process:
            raise Refused(Reason.ITSELF)
        self.links.probe(device)  # whoever dials again may have lost the link that this side still has
        if (rival := self.links.live.get((device, theirs.process))) and not rival.ended.done():
            raise Refused(Reason.DUPLICATE)
        if not self.links.has_room_for(device):
            raise Refused(Reason.BUSY)

    def _add(self, channel: Channel, device: DeviceId, mine: Hello, theirs: Hello, via: str) -> None:
        rank = min(mine, theirs, key=lambda hello: hello.process).serial
        self.links.add(channel, (device, theirs.process), via, rank)

    def _hello(self, device: DeviceId, host: str | None) -> Hello:
        """Addresses mean nothing on the far side of SSH, which is probably another network."""
        hello = Hello(PROTOCOL, self._process, next(self._serials))
        if host:
            fellows = {one for space in self.log.shared_with(device) for one in self.log.rosters[space].members}
            known = (route for route in self.routes.addresses() if route.device in fellows - {device})
            hello.addresses = {route.target: route.device for route in islice(known, MAX_SHARED_ADDRESSES)}
            hello.listen = str(self._listening() or "")
        return hello

    async def _hear_of_others(self, device: DeviceId, theirs: Hello, host: str | None) -> None:
        """Only an admin of a member's space is believed about where that member is."""
        vouched = {one for roster in self.log.rosters.values() if device in roster.admins for one in roster.members}
        for text, member in theirs.addresses.items():
            if host and member in vouched - {self.log.me} and (address := _literal(text, host)):
                await self.routes.remember(Route(str(address), device=member), hearsay=True)


def _literal(text: str, sender: str) -> Address | None:
    """Return what an address that was sent means here, if anything."""
    with suppress(BadArguments, ValueError):
        address = Address.parse(text)
        if address.is_wildcard:
            return Address(sender, address.port)
        host = ip_address(address.host)
        if not (host.is_link_local or host.is_multicast) and (is_loopback(sender) or not host.is_loopback):
            return address
    return None
