"""Answering whoever connects, over TCP or through an SSH login."""

import asyncio
import socket
from collections import Counter
from contextlib import suppress

from crdt.errors import PeerError
from peer.machine import Machine
from peer.net.carriers import Reader, Tunnel, Writer
from peer.net.channel import Channel, Purpose, answer, in_time
from peer.net.codes import LIFETIME_SECONDS
from peer.net.introduction import greet, introduce
from peer.net.linking import Linker
from peer.net.messages import Reason, Refused, Terms
from peer.net.pairing import Invitation, check_code, pair
from peer.net.tasks import Spawn
from peer.net.terms import terms_for

MAX_HANDSHAKES, MAX_HANDSHAKES_PER_HOST = 64, 24


class Door:
    def __init__(self, machine: Machine, linker: Linker, spawn: Spawn) -> None:
        self._machine, self._log, self._linker, self._spawn = machine, machine.log, linker, spawn
        self.invitation: Invitation | None = None
        self._handshakes: Counter[str] = Counter()

    def accept(self, connection: socket.socket, source: str) -> None:
        if self._handshakes.total() >= MAX_HANDSHAKES or self._handshakes[source] >= MAX_HANDSHAKES_PER_HOST:
            connection.close()
            return
        self._handshakes[source] += 1
        task = self._spawn(self._answer(connection, source))
        task.add_done_callback(lambda _: self._release(source))

    async def serve_tunnel(self, reader: Reader, writer: Writer) -> None:
        tunnel = Tunnel(reader, writer)
        try:
            while await tunnel.is_fit():
                await self._answer(await tunnel.connect(), None)
        finally:
            tunnel.close()

    def _release(self, source: str) -> None:
        self._handshakes -= Counter([source])

    async def _answer(self, connection: socket.socket, source: str | None) -> None:
        """What goes wrong here is the dialler's to report: it may be anyone."""
        with suppress(PeerError):
            async with in_time():
                channel = await answer(connection, self._linker.trust.contexts().listening)
            if channel.purpose == Purpose.LINK:
                await self._linker.answer(channel, source)
                return
            async with channel.handshake():
                if channel.purpose == Purpose.INTRODUCE:
                    async with in_time():
                        await introduce(channel, self._log)
                elif channel.purpose == Purpose.PAIR:
                    await (self._pair_by_code(channel) if source else self._pair_by_login(channel))

    async def _pair_by_login(self, channel: Channel) -> None:
        async with in_time(LIFETIME_SECONDS):
            guest = await greet(channel, self._log)
            theirs = await channel.receive(Terms)
            mine = terms_for(self._machine, None if theirs.space else theirs.space_name)
            await channel.send(mine)
            await pair(channel, self._log, guest.device, mine, theirs)

    async def _pair_by_code(self, channel: Channel) -> None:
        async with in_time():
            guest = await greet(channel, self._log)
            if not (invitation := self.invitation):
                raise Refused(Reason.UNINVITED)
            right = await check_code(channel, guest, invitation)
        invitation.answering = asyncio.current_task()
        try:
            if not right or invitation is not self.invitation:
                raise Refused(Reason.UNINVITED if right else Reason.WRONG_CODE)
            async with in_time(LIFETIME_SECONDS):
                theirs = await channel.swap(invitation.terms)
                invitation.end(
                    await pair(channel, self._log, guest.device, invitation.terms, theirs, invitation.consent)
                )
        except PeerError as error:
            invitation.end(error)
            raise
