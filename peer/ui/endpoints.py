"""The page's files, which hold none of the user's data, and the door at which a proof becomes the token."""

from pathlib import Path

from aiohttp import web
from msgspec import Struct

from peer.ui.service import Ui
from peer.web.callers import body_of, parsed
from peer.web.guard import ALLOWED_ORIGIN, FRAMERS, WEB, public
from peer.web.replies import Refused, reply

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


class Admitted(Struct):
    token: str


def _file(name: str) -> web.Response:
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
    request[FRAMERS] = " ".join(sorted(request.app[WEB].machine.service(Ui).framers))
    return _file("index.html")


@routes.get("/static/{name}")
@public
async def static(request: web.Request) -> web.Response:
    return _file(request.match_info["name"])


@routes.get("/door")
@public
async def challenge(request: web.Request) -> web.Response:
    return reply(Challenge(request.app[WEB].machine.service(Ui).challenge))


@routes.post("/door")
@public
async def enter(request: web.Request) -> web.Response:
    service, shown = request.app[WEB], parsed(await body_of(request), Proof)
    if ALLOWED_ORIGIN in request or not service.machine.service(Ui).admits(shown.proof):
        raise Refused(401, "This page's pass has run out.", hint="Run `peer ui` again.")
    return reply(Admitted(service.page_token))
