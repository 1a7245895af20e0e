"""A route for each operation of the table."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from crdt.errors import BadArguments
from peer.api.operation import Access, Group, Operation, operations
from peer.web import sse
from peer.web.callers import RestCall, body_of, query_of
from peer.web.guard import Handler, is_page, require_page
from peer.web.replies import Nothing, explained, reply
from peer.web.retries import Retries

MAX_UNSENT = 16 << 20
# The other groups are about this machine: its files, programs, links and rules.
AGENTS_GROUPS = Group.RECALL, Group.ANSWERS, Group.NOTES, Group.CHECKPOINTS
AGENTS_EXTRAS = "status", "stats", "index", "expand", "router digest", "router stats", "router report"


def path_of(operation: Operation) -> str:
    return f"/v1/{operation.name.replace(' ', '/')}"


def for_agents(operation: Operation) -> bool:
    offered = operation.group in AGENTS_GROUPS or operation.name in AGENTS_EXTRAS
    return offered and operation.access is not Access.ADMIN


def routes(retries: Retries) -> list[web.RouteDef]:
    return [
        web.route(method, path_of(operation), _handler(operation, retries))
        for operation in operations().values()
        for method in (("GET", "POST") if operation.access is Access.READ else ("POST",))
    ]


def _handler(operation: Operation, retries: Retries) -> Handler:
    # A registered session's project stands in for the working directory that a request lacks.
    names = {one.name for one in operation.parameters}
    speaks_for_project = operation.group is Group.NOTES and "project" in names and operation.name != "who"

    async def handle(request: web.Request) -> web.StreamResponse:
        if not for_agents(operation):
            require_page(request)
        call = RestCall(request)
        given = await body_of(request) if request.method == "POST" else query_of(request, operation.arguments)
        if speaks_for_project and not (given.get("project") or given.get("workspace") or given.get("everywhere")):
            given["project"] = call.project
        key = request.headers.get("Idempotency-Key", "")
        if not key.isascii():
            raise BadArguments("An Idempotency-Key must be ASCII.")
        if key and operation.name == "broadcast":  # the log itself remembers its key, for good and at no cost
            given["key"] = given.get("key") or key
        elif key and operation.access is not Access.READ:
            owner = [call.face, call.speaker.session, operation.name, key]
            return await _answer(call, lambda: retries.once(owner, given, lambda: operation(call, given)))
        return await _answer(call, lambda: operation(call, given))

    return handle


async def _answer(call: RestCall, work: Callable[[], Awaitable[object]]) -> web.StreamResponse:
    """Answer with one object, or with a stream when that is asked for or the operation emits as it goes."""
    streaming = sse.MEDIA_TYPE in call.request.headers.get("Accept", "")
    call.interactive = streaming and is_page(call.request)
    stream, unsent, ready = sse.Stream(call.request), bytearray(), asyncio.Event()
    pump: asyncio.Task[Any] | None = None
    ended, next_progress = False, 0.0

    async def send_all() -> None:
        async with sse.alongside(stream.keep_alive()):
            while not ended or unsent:
                await ready.wait()
                ready.clear()
                data, unsent[:] = bytes(unsent), b""
                await stream.send(data)

    def tell(name: str, value: object) -> None:
        nonlocal pump, next_progress
        if ended or not (streaming or pump or name == "result"):
            return
        if name == "progress":
            if (now := asyncio.get_running_loop().time()) < next_progress:
                return
            next_progress = now + 0.1
        if len(unsent) > MAX_UNSENT:
            stream.cut_off()
            return
        unsent.extend(sse.frame(name, value))
        ready.set()
        pump = pump or asyncio.create_task(send_all())

    call.tell = tell
    try:
        try:
            result = await work()
            if not (streaming or pump):
                return reply(result)
            if result is not None:
                tell("result", result)
            tell("done", Nothing())
        except Exception as error:
            if not pump:
                raise
            tell("error", explained(error)[0])
        ended = True
        assert pump
        await pump
        return stream.response
    finally:
        ended = True
        if pump:
            pump.cancel()
