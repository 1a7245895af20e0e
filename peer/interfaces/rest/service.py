"""Starting and stopping the HTTP server."""

import asyncio
import socket
from importlib import import_module
from typing import TYPE_CHECKING

from crdt.errors import PeerError
from peer.interfaces.rest.sessions import end_sessions, expire_sessions
from peer.interfaces.rest.settings import BACKLOG, HOST
from peer.interfaces.rest.state import AgentAccess
from peer.interfaces.rest.tokens import Tokens, new_token
from peer.runtime.machine import Machine, Service

if TYPE_CHECKING:
    from peer.interfaces.rest.server import Server

EXPIRY_SECONDS = 3600  # how often expired sessions are deleted


class RestApi(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.tokens = machine.service(Tokens)
        self.port = 0
        self._server: Server | None = None
        self._switching = asyncio.Lock()

    async def run(self) -> None:
        if self.tokens.agent:
            await self.start()
        while True:
            await expire_sessions(self.machine)
            await asyncio.sleep(EXPIRY_SECONDS)

    async def start(self, port: int | None = None) -> str:
        """Start the server unless it already runs on that port, and return its address."""
        async with self._switching:
            if not self._server or (port and port != self.port):
                module = await asyncio.to_thread(import_module, "peer.interfaces.rest.server")
                listener = self._listen(port)
                await self.close()
                self._server = await module.Server.start(self.machine, listener)
                self.port = listener.getsockname()[1]
                if self.tokens.agent and self.tokens.agent.port != self.port:
                    # Whoever holds the old port may have been sent the old token.
                    await self._set_access(AgentAccess(self.port, new_token()))
        return f"http://{HOST}:{self.port}"

    async def agent_token(self, *, replace: bool = False) -> str:
        if replace or not self.tokens.agent:
            await self._set_access(AgentAccess(self.port, new_token()))
        assert self.tokens.agent
        return self.tokens.agent.token

    async def revoke_agent_token(self) -> None:
        await self._set_access(None)
        await end_sessions(self.machine)

    async def on_forgotten(self) -> None:
        if self._server:
            self._server.retries.forget_answers()

    async def close(self) -> None:
        if server := self._server:
            self._server = None
            await server.stop()

    async def _set_access(self, access: AgentAccess | None) -> None:
        await self.tokens.set_agent(access)
        if self._server:
            self._server.disconnect_agents()

    def _listen(self, port: int | None) -> socket.socket:
        """Listen on the port that is asked for. Without one, take the remembered port if it is free, or else any."""
        remembered = self.tokens.agent.port if self.tokens.agent else 0
        try:
            return socket.create_server((HOST, port or remembered), backlog=BACKLOG)
        except OSError as error:
            if port:
                raise PeerError(f"Port {port} cannot be used: {error.strerror}.", hint="Choose another.") from error
            return socket.create_server((HOST, 0), backlog=BACKLOG)
