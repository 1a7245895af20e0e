"""Logging a browser in: for the first time, and again after the peer has restarted with another token."""

import asyncio
import hmac
import secrets
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from crdt.clock import wall_ms
from crdt.errors import PeerError
from peer.interfaces.rest.service import RestApi
from peer.interfaces.webui.redirect import TICKET_SECONDS, write_redirect
from peer.interfaces.webui.state import LEASE_KEY, LEASES, Lease
from peer.runtime.machine import Machine, Service

LEASE_MS = 24 * 3_600_000


def _signed(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


def _key_for(page_key: str, map_project: str | None) -> str:
    """Return the page's key, or a map's, from which neither the page's nor another map's can be worked out."""
    return _signed(page_key, f"map {map_project}") if map_project else page_key


class WebUi(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.challenge = secrets.token_hex(16)
        self.frame_ancestors: set[str] = set()  # the origins that may embed the map, for this run
        self._tickets: dict[str, Path] = {}  # the file that holds each

    async def run(self) -> None:
        if self._lease():
            await self.serve()

    async def serve(self) -> str:
        """Start the server, if possible on the port where an open page will look for it, and return its address."""
        api = self.machine.service(RestApi)
        lease = self._lease()
        if lease and not (api.tokens.agent or api.port):
            with suppress(PeerError):
                return await api.start(lease.port)
        url = await api.start()
        if lease and lease.port != api.port:  # whoever has the old port may have got at the page there
            await LEASES.put(self.machine, LEASE_KEY, None)
        return url

    async def renew(self, map_project: str | None) -> str:
        """Return the key with which an open page, or a project's embedded map, will prove itself to the next run."""
        port = self.machine.service(RestApi).port
        lease = self._lease()
        key = lease.key if lease and lease.port == port else secrets.token_hex(32)
        await LEASES.put(self.machine, LEASE_KEY, Lease(port, key, wall_ms() + LEASE_MS))
        return _key_for(key, map_project)

    def redirect_to(self, page: str, query: dict[str, str]) -> Path:
        """Return a private file that leads to the page with a ticket, which is a proof that works once."""
        ticket = secrets.token_hex(24)
        path = write_redirect(self.machine.folder, f"{page}?{urlencode(query | {'ticket': ticket})}")
        self._tickets[ticket] = path
        asyncio.get_running_loop().call_later(TICKET_SECONDS, self._end_ticket, ticket)
        return path

    def _end_ticket(self, ticket: str) -> bool:
        """Void a ticket and delete its file. Return whether it was still valid."""
        path = self._tickets.pop(ticket, None)
        if path:
            path.unlink(missing_ok=True)
        return bool(path)

    async def close(self) -> None:
        for ticket in list(self._tickets):
            self._end_ticket(ticket)

    def accepts(self, proof: str, map_project: str | None) -> bool:
        """Say whether a proof is an unused ticket, or the challenge signed with the key of the page or of that map.

        The key itself is never sent, and a signature holds for one run on one port, so a false server learns nothing.
        """
        if self._end_ticket(proof):
            return True
        port = self.machine.service(RestApi).port
        lease = self._lease()
        if not lease or lease.port != port:
            return False
        expected = _signed(_key_for(lease.key, map_project), f"{port} {self.challenge}")
        return hmac.compare_digest(proof.encode(), expected.encode())

    def _lease(self) -> Lease | None:
        lease = LEASES.get(self.machine, LEASE_KEY)
        return lease if lease and lease.until > wall_ms() else None
