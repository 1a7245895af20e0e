"""Letting a browser in: for the first time, and again after the peer has restarted with another token."""

import hmac
import secrets
import time
from contextlib import suppress

from msgspec import Struct

from crdt.errors import PeerError
from crdt.log import wall_ms
from peer.machine import Machine, Service
from peer.web.service import Web

LEASE = "ui", "lease"
LEASE_MS = 24 * 3_600_000
TICKET_SECONDS = 120


class Lease(Struct):
    """Says that a page was open lately, so the next run should be where that page will look for it."""

    port: int
    key: str
    until: int


class Ui(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.challenge = secrets.token_hex(16)
        self.framers: set[str] = set()  # the origins that may embed the map, for this run
        self._tickets: dict[str, float] = {}

    async def run(self) -> None:
        if self._lease():
            await self.serve()

    async def serve(self) -> str:
        web, lease = self.machine.service(Web), self._lease()
        if lease and not (web.access or web.port):
            with suppress(PeerError):
                return await web.start(lease.port)
        url = await web.start()
        if lease and lease.port != web.port:  # whoever has the old port may have got at the page there
            await self.machine.log.append(local={LEASE: None})
        return url

    async def renew(self) -> str:
        """Return the key with which an open page will prove itself to the next run."""
        port, lease = self.machine.service(Web).port, self._lease()
        key = lease.key if lease and lease.port == port else secrets.token_hex(32)
        await self.machine.log.append(local={LEASE: Lease(port, key, wall_ms() + LEASE_MS)})
        return key

    def ticket(self) -> str:
        """Return a proof that works once, for a browser's command line, which other users can read."""
        self._tickets[ticket := secrets.token_hex(24)] = time.monotonic() + TICKET_SECONDS
        return ticket

    def admits(self, proof: str) -> bool:
        """The key itself is never sent, and a proof holds for one run on one port, so an impostor learns nothing."""
        if self._tickets.pop(proof, 0) > time.monotonic():
            return True
        port, lease = self.machine.service(Web).port, self._lease()
        if not lease or lease.port != port:
            return False
        expected = hmac.new(lease.key.encode(), f"{port} {self.challenge}".encode(), "sha256").hexdigest()
        return hmac.compare_digest(proof.encode(), expected.encode())

    def _lease(self) -> Lease | None:
        lease = self.machine.store.local(*LEASE, Lease)
        return lease if lease and lease.until > wall_ms() else None
