"""Turning a request into a call with its arguments. Also registering an agent, and answering a question."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin

import msgspec
from aiohttp import web
from msgspec import Struct

from crdt.clock import wall_ms
from crdt.entry import derived_subject
from crdt.errors import BadArguments
from crdt.messages import Speaker
from index.core.machines import Machines
from peer.features.checkpoints.export_folder import write_export
from peer.features.messaging.service import Messaging
from peer.interfaces.rest.guard import MACHINE, MAP_PROJECT, is_page, require_page
from peer.interfaces.rest.replies import Refused, reply
from peer.interfaces.rest.sessions import use_session
from peer.interfaces.rest.state import SESSIONS, ApiSession
from peer.runtime import operation
from peer.runtime.call import Call, Interface
from peer.runtime.caller_files import FileActions, own_files
from peer.runtime.operation import Project, described

QUESTIONS = web.AppKey("questions", dict[str, asyncio.Future[str]])
routes = web.RouteTableDef()
T = TypeVar("T")
S = TypeVar("S", bound=Struct)


class Registration(Struct, forbid_unknown_fields=True):
    """Give an agent a name, an inbox of its own and a place in `who`. Send the `session` as `Peer-Session`."""

    agent: Annotated[str, described("such as chatgpt", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=40)]
    name: Annotated[str, described("registering this name again resumes the session", max_length=200)] = ""
    project: Project = None


class Registered(Struct):
    session: str
    agent: str
    project: str | None


class Remark(Struct):
    """What an operation tells the person, or the person's answer to its question."""

    text: str


class ProgressEvent(Struct):
    label: str
    done: int
    total: int


class Question(Struct):
    id: str
    text: str
    secret: bool


class NoFiles(Refused, PermissionError):
    """A path was refused. This is also an OSError, so that a name that may be a folder is read as a project's."""


class RestCall(Call):
    """A call from an HTTP request."""

    def __init__(self, request: web.Request) -> None:
        # The page and the map are shown to the person at this machine, who sees what the command line sees.
        is_person = is_page(request) or MAP_PROJECT in request
        super().__init__(request.app[MACHINE], Interface.CLI if is_person else Interface.REST)
        self.request = request
        self.project: str | None = None  # that the session named when it registered
        self.send_event: Callable[[str, object], None] = lambda name, value: None
        session = request.headers.get("Peer-Session") or request.query.get("peer_session")
        if session and MAP_PROJECT not in request:
            registered = use_session(self.machine, session)
            if not registered:
                raise Refused(400, "That session is not registered, or has expired.", hint="POST /v1/register first.")
            self.speaker = Speaker(registered.agent, registered.session)
            self.project = registered.project
            self.machine.service(Messaging).presence.record(self.speaker, registered.place)

    def project_unless_named(self, project: str | None, workspace: str | None) -> str | None:
        """Return the project that a request names. If it names no workspace either, return the session's."""
        if project or workspace:
            return project or None
        return self.project

    def path(self, given: str) -> Path:
        # A map's project is a folder for as long as nothing has been recorded there.
        if not is_page(self.request) and given != self.request.get(MAP_PROJECT):
            raise NoFiles(403, "An agent's token cannot name this machine's files.", hint="Use the command line.")
        path = Path(given).expanduser()
        if not path.is_absolute():
            raise NoFiles(400, f"{given} is not a whole path.", hint="Start it with / or ~.")
        return path

    def file(self) -> FileActions:
        """Allow only a checkpoint export by the page, and none into a hidden folder.

        Whoever could write any file, or read any key, could have Peer or a shell run a command.
        """

        async def checkpoint_export_only(action: str, *values: Any) -> tuple[str, Any]:
            is_export = action == "run" and values[:2] == (write_export.__module__, write_export.__name__)
            if not (is_export and is_page(self.request)):
                raise Refused(403, "A token cannot read or write this machine's files.", hint="Use the command line.")
            folder = Path(values[2][0]).resolve()
            if any(part.startswith(".") for part in folder.parts):
                raise Refused(403, "The page does not write into hidden folders.", hint="Choose another folder.")
            return await own_files()(action, *values)

        return checkpoint_export_only

    def require_command_line(self, action: str) -> None:
        raise Refused(403, f"A token cannot {action}.", hint="Use the command line.")

    def emit(self, result: object) -> None:
        self.send_event("result", result)

    def say(self, message: str) -> None:
        self.send_event("say", Remark(message))

    def progress(self, label: str, done: int, total: int) -> None:
        self.send_event("progress", ProgressEvent(label, done, total))

    async def ask(self, question: str, *, secret: bool = False) -> str:
        if not self.interactive:
            return await super().ask(question)
        asked = Question(secrets.token_hex(8), question, secret)
        waiting = self.request.app[QUESTIONS]
        waiting[asked.id] = asyncio.get_running_loop().create_future()
        self.send_event("question", asked)
        try:
            return await waiting[asked.id]
        finally:
            del waiting[asked.id]


async def body_of(request: web.Request) -> dict[str, Any]:
    """Read the body as a JSON object. Its Content-Type needs no check, since a form cannot send the token."""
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
    return get_origin(hint) in (list, tuple, set) or any(map(_is_list, get_args(hint)))


def parsed(given: Mapping[str, object], shape: type[T]) -> T:
    return operation.parsed(given, shape, "See /openapi.json.")


def parsed_query(request: web.Request, shape: type[S]) -> S:
    return parsed(query_of(request, shape), shape)


@routes.post("/v1/register")
async def register(request: web.Request) -> web.Response:
    call = RestCall(request)
    asked = parsed(await body_of(request), Registration)
    messaging = call.machine.service(Messaging)
    agent = asked.agent.strip().lower()
    project = asked.project or None
    place = await messaging.read(call, lambda view: view.place_named(project))
    # The id is never the caller's choice, so that it cannot empty another agent's inbox.
    subject = derived_subject(Machines.of(call.machine.replica).me.hex(), agent, asked.name or secrets.token_hex(8))
    session = f"rest-{subject.hex()[:16]}"
    await SESSIONS.put(call.machine, session, ApiSession(session, agent, project, place, wall_ms()))
    messaging.presence.record(Speaker(agent, session), place)
    return reply(Registered(session, agent, project))


@routes.post("/v1/questions/{id}")
async def answer(request: web.Request) -> web.Response:
    require_page(request)
    text = parsed(await body_of(request), Remark).text
    waiting = request.app[QUESTIONS].get(request.match_info["id"])
    if not waiting or waiting.done():
        raise Refused(404, "That question is no longer open.")
    waiting.set_result(text)
    return reply(None)
