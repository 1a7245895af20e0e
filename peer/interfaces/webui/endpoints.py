"""The page's files, which hold none of the user's data, and the login that exchanges a proof for its token."""

from pathlib import Path

from aiohttp import web
from msgspec import Struct

from peer.interfaces.rest.callers import body_of, parsed
from peer.interfaces.rest.guard import ALLOWED_ORIGIN, FRAME_ANCESTORS, MACHINE, public
from peer.interfaces.rest.replies import Refused, reply
from peer.interfaces.rest.tokens import Tokens
from peer.interfaces.webui.service import WebUi

STATIC = Path(__file__).with_name("static")
# The system's own table may be wrong, and a browser runs no script that has the wrong type.
MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain; charset=utf-8",
    ".woff2": "font/woff2",
}
routes = web.RouteTableDef()


class Challenge(Struct):
    challenge: str


class Proof(Struct):
    proof: str
    project: str | None = None  # for an embedded map


class PageToken(Struct):
    token: str


def _file(name: str) -> web.Response:
    # Chosen from the listing, so that no name can lead out of the folder.
    path = next((path for path in STATIC.iterdir() if path.name == name), None)
    if not path or path.suffix not in MEDIA_TYPES:
        raise web.HTTPNotFound
    return web.Response(body=path.read_bytes(), headers={"Content-Type": MEDIA_TYPES[path.suffix]})


@routes.get("/")
@public
async def page(_: web.Request) -> web.Response:
    return _file("index.html")


@routes.get("/embed")
@public
async def embedded_map(request: web.Request) -> web.Response:
    request[FRAME_ANCESTORS] = " ".join(sorted(request.app[MACHINE].service(WebUi).frame_ancestors))
    return _file("index.html")


@routes.get("/static/{name}")
@public
async def static(request: web.Request) -> web.Response:
    return _file(request.match_info["name"])


@routes.get("/door")
@public
async def login_challenge(request: web.Request) -> web.Response:
    return reply(Challenge(request.app[MACHINE].service(WebUi).challenge))


@routes.post("/door")
@public
async def log_in(request: web.Request) -> web.Response:
    machine = request.app[MACHINE]
    given = parsed(await body_of(request), Proof)
    if ALLOWED_ORIGIN in request or not machine.service(WebUi).accepts(given.proof, given.project):
        raise Refused(401, "This page's pass has run out.", hint="Run `peer ui` again.")
    tokens = machine.service(Tokens)
    return reply(PageToken(tokens.for_map(given.project) if given.project else tokens.page))
