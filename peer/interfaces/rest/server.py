"""The aiohttp application. A feature adds routes of its own, such as files, as `routes` in its `endpoints.py`."""

import asyncio
import logging
import socket
from dataclasses import dataclass
from typing import Self

from aiohttp import web

from peer.interfaces.rest import callers, events, openapi, routes
from peer.interfaces.rest.guard import AGENT_REQUESTS, MACHINE, PORT, add_headers, guard
from peer.interfaces.rest.retries import Retries
from peer.interfaces.rest.settings import BACKLOG
from peer.runtime.machine import Machine
from peer.runtime.registry import load

MAX_BODY = 2 << 20  # when read whole; a route that streams `request.content` sets its own limit

# aiohttp would log the bytes of a malformed request, which may hold a token or the user's text.
_quiet = logging.Logger("aiohttp", logging.CRITICAL)


@dataclass
class Server:
    """The running HTTP server."""

    runner: web.AppRunner
    retries: Retries

    @classmethod
    async def start(cls, machine: Machine, listener: socket.socket) -> Self:
        retries = Retries(machine)
        app = web.Application(middlewares=[guard], client_max_size=MAX_BODY)
        app[MACHINE] = machine
        app[PORT] = listener.getsockname()[1]
        app[AGENT_REQUESTS] = set()
        app[callers.QUESTIONS] = {}
        app.on_response_prepare.append(add_headers)
        app.add_routes(routes.routes(retries))
        for module in callers, events, openapi, *await asyncio.to_thread(load, "endpoints"):
            app.add_routes(module.routes)
        runner = web.AppRunner(
            app, access_log=None, logger=_quiet, handler_cancellation=True, shutdown_timeout=0.1, max_line_size=MAX_BODY
        )
        await runner.setup()
        await web.SockSite(runner, listener, backlog=BACKLOG).start()
        machine.finish_in_background(retries.expire())
        return cls(runner, retries)

    def disconnect_agents(self) -> None:
        for task in self.runner.app[AGENT_REQUESTS]:
            task.cancel()

    async def stop(self) -> None:
        await self.runner.cleanup()
