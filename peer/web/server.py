"""The aiohttp application. A feature adds routes of its own, such as files, as `routes` in its `endpoints.py`."""

import asyncio
import logging
import socket
from dataclasses import dataclass
from typing import Self

from aiohttp import web

from peer.features import load_all
from peer.web import callers, events, openapi, table
from peer.web.guard import AGENTS, WEB, add_headers, guard
from peer.web.retries import Retries
from peer.web.service import Web

MAX_BODY = 2 << 20  # when read whole; a route that streams `request.content` sets its own limit

# aiohttp would log the bytes of a malformed request, which may hold a token or the user's text.
_quiet = logging.Logger("aiohttp", logging.CRITICAL)


@dataclass
class Server:
    runner: web.AppRunner
    retries: Retries

    @classmethod
    async def start(cls, service: Web, listener: socket.socket) -> Self:
        retries = Retries(service.machine)
        app = web.Application(middlewares=[guard], client_max_size=MAX_BODY)
        app[WEB], app[AGENTS], app[callers.QUESTIONS] = service, set(), {}
        app.on_response_prepare.append(add_headers)
        app.add_routes(table.routes(retries))
        for module in callers, events, openapi, *await asyncio.to_thread(load_all, "endpoints"):
            app.add_routes(module.routes)
        runner = web.AppRunner(
            app, access_log=None, logger=_quiet, handler_cancellation=True, shutdown_timeout=0.1, max_line_size=MAX_BODY
        )
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024).start()
        service.machine.spawn(retries.expire())
        return cls(runner, retries)

    def hang_up_on_agents(self) -> None:
        for task in self.runner.app[AGENTS]:
            task.cancel()

    async def stop(self) -> None:
        await self.runner.cleanup()
