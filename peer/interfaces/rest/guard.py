"""The Host, Origin and token checks that every request passes, and the headers of every response."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from weakref import WeakSet

from aiohttp import web

from peer.interfaces.rest.accounts import is_own_connection
from peer.interfaces.rest.map_access import BeyondMap
from peer.interfaces.rest.replies import Refused, failure_of, reply, status_of
from peer.interfaces.rest.settings import HOST, ApiSettings
from peer.interfaces.rest.tokens import Tokens
from peer.runtime.machine import Machine

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Handler)

MACHINE = web.AppKey("machine", Machine)
PORT = web.AppKey("port", int)
AGENT_REQUESTS = web.AppKey("agents", set[asyncio.Task[Any]])  # the requests under way with the agents' token
ROLE = web.RequestKey("role", str)
MAP_PROJECT = web.RequestKey("map_project", str)  # set when the token is an embedded map's
ALLOWED_ORIGIN = web.RequestKey("origin", str)  # set when the request comes from an origin that the settings list
FRAME_ANCESTORS = web.RequestKey("frame_ancestors", str)  # set by a handler: the origins that may frame its response

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; font-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "peer",
}
PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key, Last-Event-ID, Peer-Session",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "600",
}
_public: set[object] = set()
_token_in_query: set[object] = set()
_for_maps: set[object] = set()
_own_connections: WeakSet[asyncio.BaseTransport] = WeakSet()  # known to come from this user


def public(handler: H) -> H:
    """Let a handler be called without a token. It must return none of the user's data."""
    _public.add(handler)
    return handler


def token_in_query(handler: H) -> H:
    """Let a handler also take the token as `access_token`, since a browser's EventSource cannot set headers."""
    _token_in_query.add(handler)
    return handler


def for_maps(handler: H) -> H:
    """Let an embedded map call a handler, which must then keep the request to `MAP_PROJECT`."""
    _for_maps.add(handler)
    return handler


def is_page(request: web.Request) -> bool:
    return request.get(ROLE) == "page"


def require_page(request: web.Request) -> None:
    if not is_page(request):
        raise Refused(403, "An agent's token cannot do that.", hint="Use the command line, or `peer ui`.")


def _check_address(request: web.Request) -> None:
    """Check Host and Origin. A foreign page can point its own name at this port, but cannot choose these headers."""
    hosts = [f"{name}:{request.app[PORT]}".removesuffix(":80") for name in (HOST, "localhost")]
    host = request.headers.get("Host", "").lower()
    if host not in hosts:
        raise Refused(403, "The Host header does not name this server.", hint=f"Use http://{hosts[0]}.")
    origin = request.headers.get("Origin")
    if origin is not None and origin != f"http://{host}":
        if origin == "null" or origin not in request.app[MACHINE].settings(ApiSettings).origins:
            raise Refused(403, "Requests from that origin are refused.", hint="List it under `origins` in [api].")
        request[ALLOWED_ORIGIN] = origin


async def _authenticate(request: web.Request) -> None:
    """Check the request's token, and record in the request what it stands for."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        token = request.query.get("access_token", "") if request.match_info.handler in _token_in_query else ""
    token = token.strip()
    tokens = request.app[MACHINE].service(Tokens)
    role = tokens.role_of(token)
    if not role or (role != "agent" and ALLOWED_ORIGIN in request):
        raise Refused(401, "The token is missing or wrong.", hint="Send `Authorization: Bearer TOKEN` from `peer api`.")
    request[ROLE] = role
    if role == "agent":
        task = asyncio.current_task()
        assert task
        request.app[AGENT_REQUESTS].add(task)
        if tokens.agent_is_from_earlier_run and not await _is_from_this_user(request):
            message = "Since the background peer restarted, this token works only for the user who runs it."
            raise Refused(401, message, hint="Run `peer api --new-token` as that user.")
    elif project := tokens.project_of(token):
        request[MAP_PROJECT] = project
        if request.match_info.handler not in _for_maps:
            raise BeyondMap


async def _is_from_this_user(request: web.Request) -> bool:
    transport = request.transport
    if not transport:
        return False
    if transport not in _own_connections:
        client = transport.get_extra_info("peername")
        server = transport.get_extra_info("sockname")
        if client and await asyncio.to_thread(is_own_connection, client, server):
            _own_connections.add(transport)
    return transport in _own_connections


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    task = asyncio.current_task()
    assert task
    try:
        _check_address(request)
        if request.method == "OPTIONS" and ALLOWED_ORIGIN in request:
            return web.Response(status=204, headers=PREFLIGHT)
        if request.match_info.handler not in _public and not request.match_info.http_exception:
            await _authenticate(request)
        return await handler(request)
    except ConnectionError:
        raise asyncio.CancelledError from None  # the client has gone
    except Exception as error:
        response = reply(failure_of(error), status_of(error))
        if isinstance(error, web.HTTPMethodNotAllowed):
            response.headers["Allow"] = error.headers["Allow"]
        if response.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    finally:
        request.app[AGENT_REQUESTS].discard(task)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    if frame_ancestors := request.get(FRAME_ANCESTORS):
        policy = POLICY.replace("frame-ancestors 'none'", f"frame-ancestors {frame_ancestors}")
        response.headers["Content-Security-Policy"] = policy
    if origin := request.get(ALLOWED_ORIGIN):
        response.headers.update({"Access-Control-Allow-Origin": origin, "Vary": "Origin"})
