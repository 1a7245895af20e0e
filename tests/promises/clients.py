"""Machines in this process, and a client for each of their interfaces. Every call returns all that its caller got."""

import asyncio
import json
import os
import shutil
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from inspect import Parameter
from itertools import count
from typing import NamedTuple
from unittest.mock import patch

import aiohttp

from cli.rendering import as_text, load_views
from cli.running import TerminalCall, mcp_call, run_command
from peer import wire
from peer.interfaces.mcp.handshake import Opening
from peer.interfaces.mcp.server import serve
from peer.interfaces.rest.routes import path_of
from peer.interfaces.rest.service import RestApi
from peer.memory.indexing.service import Indexing
from peer.runtime import registry
from peer.runtime.caller_files import CallerFile
from peer.runtime.operation import as_json
from tests.e2e.clients import make_project
from tests.support.inprocess import Local
from tests.support.logs import pair, sync

ENVIRONMENT = {"PATH": os.defpath, "PEER_MODEL": "none", "PEER_MDNS": "0", "PEER_LISTEN": "127.0.0.1:0"}
UNENDING = {"ui read"}  # operations that go on until their caller hangs up, which it does after the first result
PATIENCE_SECONDS = 60


class Answer(NamedTuple):
    succeeded: bool
    text: str


@asynccontextmanager
async def paired_machines(folder):
    """Yield a laptop and a desktop of one person. Each has its own checkout of the project `shop`."""
    async with AsyncExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, ENVIRONMENT | {"HOME": str(folder)}, clear=True))
        machines = []
        for name in "laptop", "desktop":
            local = await Local.open(folder / name)
            stack.push_async_callback(local.machine.close)
            machines.append(Client(local, stack))
        laptop, desktop = machines
        await pair(laptop.machine.log, desktop.machine.log)
        yield laptop, desktop


async def exchange(laptop, desktop):
    await sync(laptop.machine.log, desktop.machine.log)
    await laptop.settle()
    await desktop.settle()


class _Terminal(TerminalCall):
    """Prints each result both for a person and as JSON."""

    def emit(self, result):
        text = as_text(result) if type(result) in load_views() else ""  # the page's own operations have no view
        self.send("out", text.encode() + as_json(result))


class Client:
    """Calls one machine from its checkout of `shop`, through the same code as a separate process would reach."""

    def __init__(self, local, stack):
        self.local = local
        self.machine = local.machine
        self.home = local.home
        self.data = local.data
        self.shop = make_project(self.home / "shop", {"README": "A shop", "kiln.py": "heat = 1\n"})
        self.session = ""  # the agent's session from which calls come
        self._stack = stack
        self._request_ids = count(1)
        for service in registry.services():  # as in the background peer, so that they hear of forgetting
            self.machine.service(service)

    async def settle(self):
        await self.machine.log.append([])  # after any write that nobody waited for
        await self.machine.service(Indexing).caught_up()

    async def run(self, line, *words, input=""):
        """Run a command that must succeed, and return its JSON."""
        with self._at_home():
            return await self.local(line, *words, input=input)

    async def command(self, operation, arguments):
        printed = []

        def send(kind, *values):
            printed.extend(value.decode() if isinstance(value, bytes) else str(value) for value in values)
            if kind == "out" and operation.name in UNENDING:
                running.cancel()

        async def request(kind, *values):
            return file.do(*values) if kind == "file" else b""

        file = CallerFile()
        call = _Terminal(self.machine, self._caller(), send, request)
        before = set(self.shop.iterdir())
        with self._at_home():
            running = asyncio.create_task(run_command(call, _command_line(operation, arguments)))
            await _finished(running, operation.name)
        succeeded = running.cancelled() or running.result() == 0
        return Answer(succeeded, "".join(printed) + self._take_new_files(before))

    async def open_api(self):
        """Start the REST API, and return an HTTP client with an agent's token and one with the page's."""
        api = self.machine.service(RestApi)
        url = await api.start()
        clients = []
        for token in await api.agent_token(), api.tokens.page:
            http = aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"})
            clients.append(await self._stack.enter_async_context(http))
        return clients

    def http_routes(self):
        """Return the method and path of everything that the running server answers."""
        routes = self.machine.service(RestApi)._server.runner.app.router.routes()
        return {(route.method, route.resource.canonical) for route in routes if route.method != "HEAD"}

    async def post(self, http, operation, arguments):
        before = set(self.shop.iterdir())
        with self._at_home():
            async with http.post(path_of(operation), json=arguments) as response:
                if operation.name in UNENDING and response.ok:
                    body = await response.content.readuntil(b"\n\n")
                else:
                    body = await response.read()
        return Answer(response.ok, body.decode() + self._take_new_files(before))

    async def open_mcp(self):
        call = mcp_call(self.machine, self._caller() | {"connection": "mcp-test"})
        self._mcp = await self._connect(lambda *streams: serve(call, as_text, (*streams, Opening())))
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        await self._mcp_request("initialize", hello)
        self._mcp[1].write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    async def tool(self, tool, arguments):
        before = set(self.shop.iterdir())
        with self._at_home():
            result = await self._mcp_request("tools/call", {"name": tool.name, "arguments": arguments})
        return Answer(not result.get("isError"), json.dumps(result) + self._take_new_files(before))

    async def hook(self, payload):
        """Send a payload as `peer hook claude` does, and return what the agent is told."""
        data = json.dumps({"session_id": self.session, "cwd": str(self.shop), **payload}).encode()
        return (await self._converse("hook", ["claude"], self._caller(), data, PATIENCE_SECONDS)).decode()

    async def route(self, tool, label, output):
        """Send an output as `peer run`, `peer read` and the like do, and return the pointer of its digest."""
        fields = {"tool": tool, "label": label.encode(), "stdout": output.encode(), "stderr": b""}
        return (await self._converse("route", self._caller(), None, fields))["pointer"]

    async def _converse(self, stream, *message):
        async def handle(reader, writer):
            try:
                await self.machine.streams[stream](reader, writer)
            finally:
                writer.close()

        with self._at_home():
            reader, writer = await self._connect(handle)
            await wire.send(writer, *message)
            (answer,) = await wire.receive(reader)
            if stream == "hook" and answer:
                writer.write(b"\n")  # the agent has had it
            await reader.read()
        writer.close()
        return answer

    async def _connect(self, handle):
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_unix_connection(sock=theirs)
        self._stack.callback(writer.close)
        self.machine.spawn(handle(reader, writer))
        streams = await asyncio.open_unix_connection(sock=ours, limit=1 << 20)
        self._stack.callback(streams[1].close)
        return streams

    async def _mcp_request(self, method, params):
        reader, writer = self._mcp
        request = {"jsonrpc": "2.0", "id": next(self._request_ids), "method": method, "params": params}
        writer.write(json.dumps(request).encode() + b"\n")
        async with asyncio.timeout(PATIENCE_SECONDS):
            return json.loads(await reader.readline())["result"]

    def _at_home(self):
        return patch.dict(os.environ, HOME=str(self.home))

    def _caller(self):
        environment = ENVIRONMENT | {"HOME": str(self.home), "NO_COLOR": "1", "CLAUDE_CODE_SESSION_ID": self.session}
        return {"cwd": str(self.shop), "environment": environment, "terminals": (False, True, False)}

    def _take_new_files(self, before):
        """Return the names and contents of what a call has written into the checkout, and delete it."""
        texts = []
        for new in set(self.shop.iterdir()) - before:
            for path in new, *new.rglob("*"):
                texts.append(path.name)
                if path.is_file():
                    texts.append(path.read_text(errors="replace"))
            if new.is_dir():
                shutil.rmtree(new)
            else:
                new.unlink()
        return "\n".join(texts)


async def _finished(task, name):
    _, running = await asyncio.wait([task], timeout=PATIENCE_SECONDS)
    assert not running, f"`peer {name}` does not end. If it is not meant to, add it to UNENDING."


def _command_line(operation, arguments):
    flags = []
    positional = []
    for parameter in operation.parameters:
        if parameter.name not in arguments:
            continue
        value = arguments[parameter.name]
        values = value if isinstance(value, list) else [value]
        flag = "--" + parameter.name.rstrip("_").replace("_", "-")
        if parameter.kind is not Parameter.KEYWORD_ONLY:
            positional += map(str, values)
        elif value is True:
            flags.append(flag)
        else:
            flags += [f"{flag}={word}" for word in values]
    return [*operation.name.split(), *flags, *positional]
