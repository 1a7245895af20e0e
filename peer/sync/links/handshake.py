"""Turning a connection into a link. Two members exchange hellos, after an introduction if they have never met."""

import os
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from itertools import count

from msgspec import structs

from crdt.errors import BadArguments
from crdt.frames import PROTOCOL
from crdt.keys import DeviceId
from peer.sync.links.guest_auth import introduce
from peer.sync.links.link_manager import LinkManager
from peer.sync.links.routes import RouteTable
from peer.sync.state import Route
from peer.sync.transport.addresses import TcpAddress, is_loopback
from peer.sync.transport.channel import Channel, Purpose, dial, time_limit
from peer.sync.transport.errors import ConnectionBroken
from peer.sync.transport.messages import MAX_SHARED_ADDRESSES, HandshakeRefused, Hello, RefusalReason
from peer.sync.transport.tls import TlsContextCache
from peer.sync.transport.transports import Transport


class Handshaker:
    """Performs the link handshake from either side, and hands each new link to the link manager."""

    def __init__(self, links: LinkManager, routes: RouteTable, listening: Callable[[], TcpAddress | None]) -> None:
        self.log = links.log
        self.links = links
        self.routes = routes
        self._listening = listening
        self.tls = TlsContextCache(self.log)
        self._process = os.urandom(16)
        self._serials = count()

    async def open(self, transport: Transport, purpose: Purpose) -> Channel:
        """Connect and open a channel: with this machine's certificate for a link, and otherwise as a guest."""
        connection = await transport.connect()
        contexts = self.tls.contexts()
        async with time_limit():
            return await dial(connection, contexts.member if purpose is Purpose.LINK else contexts.guest, purpose)

    async def link(self, transport: Transport, route: Route) -> DeviceId:
        """Link with the member at the end of a route, and return its key. The link then owns the transport."""
        try:
            return await self._dial_member(transport, route)
        except ConnectionBroken:  # perhaps over an unknown certificate, which TLS does not say
            pass
        except HandshakeRefused as refusal:
            if refusal.reason != RefusalReason.STRANGER:
                raise
        channel = await self.open(transport, Purpose.INTRODUCE)
        async with channel.handshake(), time_limit():
            await introduce(channel, self.log)
        return await self._dial_member(transport, route)

    async def answer(self, channel: Channel, source: str | None) -> None:
        """Link with a machine that has dialled this one. `source` is its host, or None if it came through SSH."""
        async with channel.handshake(keep=True), time_limit():
            device = self._require_member(channel)
            theirs = await channel.receive(Hello)
            self._require_room(device, theirs)
            mine = self._hello(device, source)
            await channel.send(mine)
        self._add(channel, device, mine, theirs, f"lan from {source}" if source else "ssh from there")
        if source and (listening := _usable_address(theirs.listen, source)):
            await self.routes.claim(Route(str(listening), device=device))
        await self._learn_addresses(device, theirs, source)

    async def _dial_member(self, transport: Transport, route: Route) -> DeviceId:
        host = None if route.ssh else TcpAddress.parse(route.target).host
        channel = await self.open(transport, Purpose.LINK)
        try:
            async with channel.handshake(keep=True), time_limit():
                device = self._require_member(channel)
                mine = self._hello(device, host)
                theirs = await channel.send_and_receive(mine)
        except HandshakeRefused as refusal:
            if refusal.reason != RefusalReason.DUPLICATE:
                raise
            transport.close()
        else:
            channel.cleanup.callback(transport.close)
            self._add(channel, device, mine, theirs, str(route))
            await self._learn_addresses(device, theirs, host)
        await self.routes.remember(structs.replace(route, device=device))
        return device

    def _require_member(self, channel: Channel) -> DeviceId:
        """Return the other side's key, if it is still a member. It may have been revoked since TLS checked it."""
        if not (channel.device and self.log.shared_with(channel.device)):
            raise HandshakeRefused(RefusalReason.STRANGER)
        return channel.device

    def _require_room(self, device: DeviceId, theirs: Hello) -> None:
        """Refuse a link to this very process, a second link to another, and a link beyond the limits."""
        if theirs.process == self._process:
            raise HandshakeRefused(RefusalReason.ITSELF)
        self.links.probe(device)  # whoever dials again may have lost the link that this side still has
        if (existing := self.links.live.get((device, theirs.process))) and not existing.ended.done():
            raise HandshakeRefused(RefusalReason.DUPLICATE)
        if not self.links.has_room_for(device):
            raise HandshakeRefused(RefusalReason.BUSY)

    def _add(self, channel: Channel, device: DeviceId, mine: Hello, theirs: Hello, via: str) -> None:
        # Both sides must rank the link alike, so both take the serial of the process with the lower id.
        rank = min(mine, theirs, key=lambda hello: hello.process).serial
        self.links.add(channel, (device, theirs.process), via, rank)

    def _hello(self, device: DeviceId, host: str | None) -> Hello:
        """Return this side's hello. Addresses are left out over SSH, which probably leads to another network."""
        hello = Hello(PROTOCOL, self._process, next(self._serials))
        if host:
            rosters = [self.log.rosters[space] for space in self.log.shared_with(device)]
            common_members = {member for roster in rosters for member in roster.members} - {device}
            routes = [route for route in self.routes.addresses() if route.device in common_members]
            hello.addresses = {route.target: route.device for route in routes[:MAX_SHARED_ADDRESSES]}
            hello.listen = str(self._listening() or "")
        return hello

    async def _learn_addresses(self, device: DeviceId, theirs: Hello, host: str | None) -> None:
        """Save the addresses in a hello, but only those of members of a space in which the sender is an admin."""
        if not host:
            return
        administered = [roster for roster in self.log.rosters.values() if device in roster.admins]
        members = {member for roster in administered for member in roster.members}
        for text, member in theirs.addresses.items():
            if member in members and member != self.log.me and (address := _usable_address(text, host)):
                await self.routes.remember(Route(str(address), device=member), second_hand=True)


def _usable_address(text: str, sender: str) -> TcpAddress | None:
    """Return an address that another machine sent, if this one can dial it. A wildcard stands for the sender."""
    with suppress(BadArguments, ValueError):
        address = TcpAddress.parse(text)
        if address.is_wildcard:
            return TcpAddress(sender, address.port)
        host = ip_address(address.host)
        if not (host.is_link_local or host.is_multicast) and (is_loopback(sender) or not host.is_loopback):
            return address
    return None
