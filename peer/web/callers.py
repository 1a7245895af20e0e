"""A request as a call: who speaks, with which arguments, and what is out of reach."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from msgspec import Struct

from crdt.entry import derived_subject
from crdt.errors import BadArguments
from crdt.messages import Speaker
from crdt.sessions import Place
from peer.api import operation
from peer.api.call import Call, Face
from peer.api.operation import Project, described
from peer.line.service import Line
from peer.recall.scopes import place_named
from peer.web.guard import WEB, is_page, require_page
from peer.web.replies import Refused, reply

SESSIONS = "api sessions"
QUESTIONS = web.AppKey("questions", dict[str, asyncio.Future[str]])
routes = web.RouteTableDef()
T = TypeVar("T")


class Registration(Struct, forbid_unknown_fields=True):
    """Give an agent a name, an inbox of its own and a place in `who`. Send the `session` as `Peer-Session`."""

    agent: Annotated[str, described("such as chatgpt", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=40)]
    name: Annotated[str, described("registering this name again resumes the session", max_length=200)] = ""
    project: Project = None


class Registered(Struct):
    session: str
    agent: str
    project: str | None


class Known(Registered):
    place: Place


class Said(Struct):
    text: str


class Progressed(Struct):
    label: str
    done: int
    total: int


class Question(Struct):
    id: str
    text: str
    secret: bool


class NoFiles(Refused, PermissionError):
    """Also an OSError, so that a name which may be a folder or a project is taken as a project."""


class RestCall(Call):
    def __init__(self, request: web.Request) -> None:
        # The page is the person at this machine: it sees what the command line sees.
        super().__init__(request.app[WEB].machine, Face.CLI if is_page(request) else Face.REST)
        self.request, self.project = request, None
        self.tell: Callable[[str, object], None] = lambda name, value: None
        if session := request.headers.get("Peer-Session") or request.query.get("peer_session"):
            known = self.machine.store.local(SESSIONS, session, Known) if session.isascii() else None
            if not known:
                raise Refused(400, "That session is not registered.", hint="POST /v1/register first.")
            self.speaker, self.project = Speaker(known.agent, known.session), known.project
            self.machine.service(Line).presence.saw(self.speaker, known.place)

    def path(self, given: str) -> Path:
        if not is_page(self.request):
            raise NoFiles(403, "An agent's token cannot name this machine's files.", hint="Use the command line.")
        if not (path := Path(given).expanduser()).is_absolute():
            raise NoFiles(400, f"{given} is not a whole path.", hint="Start it with / or ~.")
        return path

    def emit(self, result: object) -> None:
        self.tell("result", result)

    def say(self, message: str) -> None:
        self.tell("say", Said(message))

    def progress(self, label: str, done: int, total: int) -> None:
        self.tell("progress", Progressed(label, done, total))

    async def ask(self, question: str, *, secret: bool = False) -> str:
        if not self.interactive:
            return await super().ask(question)
        asked, waiting = Question(secrets.token_hex(8), question, secret), self.request.app[QUESTIONS]
        waiting[asked.id] = asyncio.get_running_loop().create_future()
        self.tell("question", asked)
        try:
            return await waiting[asked.id]
        finally:
            del waiting[asked.id]


async def body_of(request: web.Request) -> dict[str, Any]:
    """Read a JSON object, whatever type it claims: the token is in a header, so no form can send one."""
    try:
        return msgspec.json.decode((await request.read()).strip() or b"{}", type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadArguments(f"The body is not a JSON object: {error}.", hint="See /openapi.json.") from error


def query_of(request: web.Request, shape: type[Struct]) -> dict[str, Any]:
    """Read a query string. A list is given by repeating its name."""
    lists = {field.name for field in msgspec.structs.fields(shape) if _is_list(field.type)}
    names = set(request.query) - {"access_token", "peer_session"}
    return {name: request.query.getall(name) if name in lists else request.query[name] for name in names}


def _is_list(hint: Any) -> bool:
    return getattr(hint, "__origin__", None) in (list, tuple, set) or any(map(_is_list, getattr(hint, "__args__", ())))


def parsed(given: Mapping[str, object], shape: type[T]) -> T:
    return operation.parsed(given, shape, "See /openapi.json.")


@routes.post("/v1/register")
async def register(request: web.Request) -> web.Response:
    call, asked = RestCall(request), parsed(await body_of(request), Registration)
    line, agent = call.machine.service(Line), asked.agent.strip().lower()
    place = await line.read(lambda index: place_named(call, index, asked.project))
    # The id is never the caller's choice, so that it cannot empty another agent's inbox.
    session = derived_subject(call.machine.replica.me.hex(), agent, asked.name or secrets.token_hex(8)).hex()[:16]
    registered = Registered(f"rest-{session}", agent, asked.project or None)
    known = Known(registered.session, agent, registered.project, place)
    await call.machine.log.append(local={(SESSIONS, known.session): known})
    line.presence.saw(Speaker(agent, known.session), place)
    return reply(registered)


@routes.post("/v1/questions/{id}")
async def answer(request: web.Request) -> web.Response:
    require_page(request)
    said = parsed(await body_of(request), Said)
    if not (waiting := request.app[QUESTIONS].get(request.match_info["id"])) or waiting.done():
        raise Refused(404, "That question is no longer open.")
    waiting.set_result(said.text)
    return reply(None)
