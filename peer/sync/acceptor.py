"""Handling incoming connections, over TCP or through an SSH login: links, introductions and pairings."""

import asyncio
import socket
from collections import Counter
from contextlib import suppress
from functools import partial

from crdt.entry import PERSONAL
from crdt.errors import PeerError
from index.core.machines import Machines
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.sync.background import Spawn
from peer.sync.links.guest_auth import authenticate_guest, introduce
from peer.sync.links.handshake import Handshaker
from peer.sync.pairing.codes import LIFETIME_SECONDS
from peer.sync.pairing.consent import describe_contents
from peer.sync.pairing.offer import check_first_contact, offer_for
from peer.sync.pairing.protocol import Invitation, check_code, pair
from peer.sync.transport.channel import Channel, Purpose, answer, time_limit
from peer.sync.transport.messages import HandshakeRefused, PairingOffer, RefusalReason
from peer.sync.transport.rate_limit import RateLimit
from peer.sync.transport.transports import ByteReader, ByteWriter, SshTunnel

MAX_HANDSHAKES = 64
MAX_HANDSHAKES_PER_HOST = 24
GUEST_CHECKS = 10  # what a guest's greeting counts as: one signature check, and the TLS handshake before it


class Acceptor:
    def __init__(self, machine: Machine, handshaker: Handshaker, spawn: Spawn) -> None:
        self._machine = machine
        self._log = machine.log
        self._handshaker = handshaker
        self._spawn = spawn
        self.invitation: Invitation | None = None
        self._handshakes: Counter[str] = Counter()
        self._signature_checks = RateLimit()

    def accept(self, connection: socket.socket, source: str) -> None:
        """Handle a TCP connection in the background, or drop it if too many handshakes are under way."""
        if self._handshakes.total() >= MAX_HANDSHAKES or self._handshakes[source] >= MAX_HANDSHAKES_PER_HOST:
            connection.close()
            return
        self._handshakes[source] += 1
        task = self._spawn(self._answer(connection, source))
        task.add_done_callback(lambda _: self._release(source))

    async def serve_tunnel(self, reader: ByteReader, writer: ByteWriter) -> None:
        """Handle the connections that come through one SSH login, one after another."""
        tunnel = SshTunnel(reader, writer)
        try:
            while await tunnel.is_reusable():
                await self._answer(await tunnel.connect(), None)
        finally:
            tunnel.close()

    def _release(self, source: str) -> None:
        self._handshakes -= Counter([source])

    async def _answer(self, connection: socket.socket, source: str | None) -> None:
        """Handle one connection. `source` is its host, or None if it came through SSH.

        Errors are not reported on this side, since the dialler may be anyone.
        """
        with suppress(PeerError):
            async with time_limit():
                channel = await answer(connection, self._handshaker.tls.contexts().listening)
            if channel.purpose == Purpose.LINK:
                await self._handshaker.answer(channel, source)
                return
            spend = partial(self._signature_checks.spend, source) if source else None
            async with channel.handshake():
                if spend:
                    spend(GUEST_CHECKS)
                if channel.purpose == Purpose.INTRODUCE:
                    async with time_limit():
                        await introduce(channel, self._log, spend)
                elif channel.purpose == Purpose.PAIR and source:
                    await self._pair_by_code(channel)
                elif channel.purpose == Purpose.PAIR:
                    await self._pair_by_login(channel)

    async def _pair_by_login(self, channel: Channel) -> None:
        """Pair without a code. Whoever can log in to this account can read its memory, and so answers for it."""
        async with time_limit(LIFETIME_SECONDS):
            guest = await authenticate_guest(channel, self._log)
            theirs = await channel.receive(PairingOffer)
            check_first_contact(Machines.of(self._log), guest.device, theirs)
            mine = offer_for(self._machine, None if theirs.space else theirs.space_name)
            await channel.send(mine)
            contents = await describe_contents(Call(self._machine), PERSONAL) if theirs.wants_contents else ""
            await pair(channel, self._log, guest.device, mine, theirs, contents=contents)

    async def _pair_by_code(self, channel: Channel) -> None:
        async with time_limit():
            guest = await authenticate_guest(channel, self._log)
            invitation = self.invitation
            if not invitation:
                raise HandshakeRefused(RefusalReason.UNINVITED)
            correct = await check_code(channel, guest, invitation)
        invitation.handler = asyncio.current_task()
        try:
            if not correct:
                raise HandshakeRefused(RefusalReason.WRONG_CODE)
            if invitation is not self.invitation:
                raise HandshakeRefused(RefusalReason.UNINVITED)
            async with time_limit(LIFETIME_SECONDS):
                theirs = await channel.send_and_receive(invitation.offer)
                summary = await pair(channel, self._log, guest.device, invitation.offer, theirs, invitation.consent)
                invitation.end(summary)
        except PeerError as error:
            invitation.end(error)
            raise
