"""Who may ask: the Host, Origin and token checks that every request passes, and the headers of every response."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from aiohttp import web

from peer.web.replies import Refused, explained, reply
from peer.web.service import HOST, Api, Role, Web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Handler)

WEB = web.AppKey("web", Web)
AGENTS = web.AppKey("agents", set[asyncio.Task[Any]])  # the requests under way with the agents' token
ROLE, ALLOWED_ORIGIN = web.RequestKey("role", str), web.RequestKey("origin", str)
FRAMERS = web.RequestKey("framers", str)  # set by a handler: the origins that may frame its response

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


def public(handler: H) -> H:
    """Need no token. Only for what holds none of the user's data."""
    _public.add(handler)
    return handler


def token_in_query(handler: H) -> H:
    """Also take the token as `access_token`, for a browser's EventSource, which cannot set headers."""
    _token_in_query.add(handler)
    return handler


def is_page(request: web.Request) -> bool:
    return request.get(ROLE) == "page"


def require_page(request: web.Request) -> None:
    if not is_page(request):
        raise Refused(403, "An agent's token cannot do that.", hint="Use the command line, or `peer ui`.")


def _check_address(request: web.Request) -> None:
    """A page from elsewhere can make its own name lead here, but cannot choose these two headers."""
    service = request.app[WEB]
    hosts = [f"{name}:{service.port}".removesuffix(":80") for name in (HOST, "localhost")]
    if (host := request.headers.get("Host", "").lower()) not in hosts:
        raise Refused(403, "The Host header does not name this server.", hint=f"Use http://{hosts[0]}.")
    if (origin := request.headers.get("Origin")) not in (None, f"http://{host}"):
        if origin == "null" or origin not in service.machine.settings(Api).origins:
            raise Refused(403, "Requests from that origin are refused.", hint="List it under `origins` in [api].")
        request[ALLOWED_ORIGIN] = origin


def _role(request: web.Request) -> Role:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        token = request.query.get("access_token", "") if request.match_info.handler in _token_in_query else ""
    role = request.app[WEB].role_of(token.strip())
    if not role or (role == "page" and ALLOWED_ORIGIN in request):
        raise Refused(401, "The token is missing or wrong.", hint="Send `Authorization: Bearer TOKEN` from `peer api`.")
    return role


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    task = asyncio.current_task()
    assert task
    try:
        _check_address(request)
        if request.method == "OPTIONS" and ALLOWED_ORIGIN in request:
            return web.Response(status=204, headers=PREFLIGHT)
        if request.match_info.handler not in _public and not request.match_info.http_exception:
            request[ROLE] = _role(request)
            if not is_page(request):
                request.app[AGENTS].add(task)
        return await handler(request)
    except ConnectionError:
        raise asyncio.CancelledError from None  # the client has gone
    except Exception as error:
        response = reply(*explained(error))
        if isinstance(error, web.HTTPMethodNotAllowed):
            response.headers["Allow"] = error.headers["Allow"]
        if response.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    finally:
        request.app[AGENTS].discard(task)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    if framers := request.get(FRAMERS):
        policy = POLICY.replace("frame-ancestors 'none'", f"frame-ancestors {framers}")
        response.headers["Content-Security-Policy"] = policy
    if origin := request.get(ALLOWED_ORIGIN):
        response.headers.update({"Access-Control-Allow-Origin": origin, "Vary": "Origin"})
