"""A route for each registered operation."""

from functools import partial

from aiohttp import web

from crdt.errors import BadArguments
from peer.interfaces.rest.callers import RestCall, body_of, query_of
from peer.interfaces.rest.guard import MAP_PROJECT, Handler, for_maps, require_page
from peer.interfaces.rest.map_access import confined
from peer.interfaces.rest.responder import Responder
from peer.interfaces.rest.retries import Retries
from peer.runtime.operation import IDEMPOTENCY_KEY, SESSION_PROJECT, Access, Operation, operations

INSTEAD_OF_PROJECT = "workspace", "everywhere"  # arguments that say where, so that no project is filled in


def path_of(operation: Operation) -> str:
    return f"/v1/{operation.name.replace(' ', '/')}"


def methods_of(operation: Operation) -> tuple[str, ...]:
    return ("GET", "POST") if operation.access is Access.READ else ("POST",)


def routes(retries: Retries) -> list[web.RouteDef]:
    return [
        web.route(method, path_of(operation), _handler(operation, retries))
        for operation in operations().values()
        for method in methods_of(operation)
    ]


def _handler(operation: Operation, retries: Retries) -> Handler:
    @for_maps
    async def handle(request: web.Request) -> web.StreamResponse:
        map_project = request.get(MAP_PROJECT)
        if not (operation.for_agents or map_project):
            require_page(request)
        call = RestCall(request)
        given = await body_of(request) if request.method == "POST" else query_of(request, operation.arguments)
        if map_project:
            given = await confined(call, operation, given, map_project)
        project_parameter = operation.parameter_marked(SESSION_PROJECT)
        if project_parameter and not any(map(given.get, (project_parameter, *INSTEAD_OF_PROJECT))):
            given[project_parameter] = call.project

        key = request.headers.get("Idempotency-Key", "")
        if not key.isascii():
            raise BadArguments("An Idempotency-Key must be ASCII.")
        work = partial(operation, call, given)
        if key and (key_parameter := operation.parameter_marked(IDEMPOTENCY_KEY)):
            given[key_parameter] = given.get(key_parameter) or key  # the operation recognises a repeat by itself
        elif key and operation.access is not Access.READ:
            work = partial(
                retries.once, [call.interface, map_project or call.speaker.session, operation.name, key], given, work
            )
        return await Responder(call).respond(work)

    return handle
