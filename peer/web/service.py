"""The loopback server's life, and its two tokens."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from crdt.errors import PeerError
from peer.machine import Machine, Service
from peer.settings import Section

if TYPE_CHECKING:
    from peer.web.server import Server

HOST = "127.0.0.1"
ACCESS = "api", "access"
Role = Literal["agent", "page"]


class Api(Section, frozen=True):
    """The REST API."""

    table = "api"
    origins: tuple[str, ...] = ()  # the web origins, such as a browser extension's, that may use an agent's token


class AgentAccess(Struct):
    """Kept while the API is on, so that scripts outlive a restart."""

    port: int
    token: str


def _new_token() -> str:
    return f"peer_{secrets.token_hex(24)}"


class Web(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.page_token = _new_token()  # reaches everything, and lasts only for this run
        self.access = machine.store.local(*ACCESS, AgentAccess)
        self.watchers: list[Callable[[str], None]] = []
        self.port = 0
        self._server: Server | None = None
        self._switching = asyncio.Lock()

    async def run(self) -> None:
        if self.access:
            await self.start()

    async def start(self, port: int | None = None) -> str:
        """Serve, unless that is under way, and return the address."""
        async with self._switching:
            if not self._server or (port and port != self.port):
                module = await asyncio.to_thread(import_module, "peer.web.server")
                listener = self._listen(port)
                await self.close()
                self.port, self._server = listener.getsockname()[1], await module.Server.start(self, listener)
                if self.access and self.access.port != self.port:
                    # Whoever holds the old port may have been sent the old token.
                    await self._keep(AgentAccess(self.port, _new_token()))
        return f"http://{HOST}:{self.port}"

    async def agent_token(self, *, anew: bool = False) -> str:
        if anew or not self.access:
            await self._keep(AgentAccess(self.port, _new_token()))
        assert self.access
        return self.access.token

    async def shut_agents_out(self) -> None:
        await self._keep(None)

    def role_of(self, token: str) -> Role | None:
        given = token.encode(errors="replace")
        if secrets.compare_digest(given, self.page_token.encode()):
            return "page"
        return "agent" if self.access and secrets.compare_digest(given, self.access.token.encode()) else None

    def touch(self, what: str) -> None:
        """Tell open pages of a change that the log does not show, such as a link coming up."""
        for watcher in self.watchers:
            watcher(what)

    async def purge(self) -> None:
        if self._server:
            self._server.retries.forget_answers()

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()

    async def _keep(self, access: AgentAccess | None) -> None:
        await self.machine.log.append(local={ACCESS: access})
        self.access = access
        if self._server:
            self._server.hang_up_on_agents()

    def _listen(self, port: int | None) -> socket.socket:
        try:
            return socket.create_server((HOST, port or (self.access.port if self.access else 0)), backlog=1024)
        except OSError as error:
            if port:
                raise PeerError(f"Port {port} cannot be used: {error.strerror}.", hint="Choose another.") from error
            return socket.create_server((HOST, 0), backlog=1024)
