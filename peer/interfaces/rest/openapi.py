"""The OpenAPI document, made from the same signatures as the routes."""

from collections.abc import Sequence
from functools import cache
from types import NoneType
from typing import Any, get_args, get_type_hints

import msgspec
from aiohttp import web
from msgspec import Struct

from peer import VERSION
from peer.features.assets.catalogue import AssetInfo
from peer.features.messaging.events import FeedEvent
from peer.interfaces.rest import sse
from peer.interfaces.rest.callers import Registered, Registration
from peer.interfaces.rest.endpoints import MEDIA_TYPE, Download, Upload
from peer.interfaces.rest.events import Subscription
from peer.interfaces.rest.guard import public
from peer.interfaces.rest.replies import Failure, Nothing
from peer.interfaces.rest.routes import methods_of, path_of
from peer.runtime.operation import JSON_VERSION, Access, Operation, operations

Json = dict[str, Any]
SCHEMAS = "#/components/schemas/"
FAILURES = {
    "400": "The arguments are wrong.",
    "401": "The token is missing or wrong.",
    "403": "The Host or Origin is refused, or the token does not reach that far.",
    "409": "The idempotency key was used before this peer last started.",
    "413": "The body is too large.",
    "422": "The operation could not be carried out.",
}
FILE: Json = {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}
STREAM: Json = {sse.MEDIA_TYPE: {}}
routes = web.RouteTableDef()


def _header(name: str, description: str) -> Json:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


SESSION = _header("Peer-Session", "The `session` that /v1/register gave.")
KEY = _header("Idempotency-Key", "A request sent again with the same key adds nothing.")
RESUME = _header("Last-Event-ID", "The id of the last event received.")


class _Paths:
    """Builds the document's `paths`, and the `components` that hold the schema of every type that they mention."""

    def __init__(self, shapes: list[Any]) -> None:
        schemas, self.components = msgspec.json.schema_components(shapes, ref_template=SCHEMAS + "{name}")
        self._schemas = dict(zip(shapes, schemas, strict=True))
        self.paths: dict[str, Json] = {}

    def add(
        self,
        method: str,
        path: str,
        arguments: type[Struct],
        content: Json,
        *,
        description: str | None = None,
        headers: Sequence[Json] = (),
        body: Json | None = None,
    ) -> None:
        """Describe one route, by default with the docstring of `arguments`.

        The arguments are the body of a POST that has no other `body`, and otherwise the query string.
        """
        if description is None:
            description = arguments.__doc__ or ""
        failure = self.json_content(Failure)
        responses = {"200": {"description": "Done.", "content": content}}
        responses |= {status: {"description": reason, "content": failure} for status, reason in FAILURES.items()}
        route: Json = {
            "operationId": "_".join([method, *path.split("/")[2:]]),
            "summary": description.partition("\n")[0],
            "description": description,
            "parameters": [SESSION, *headers],
            "responses": responses,
        }
        if method == "post" and not body:
            as_json = {"application/json": {"schema": self._schemas[arguments]}}
            route["requestBody"] = {"required": True, "content": as_json}
        else:
            route["parameters"] += self._query_parameters(arguments)
        if body:
            route["requestBody"] = {"required": False, "content": body}
        self.paths.setdefault(path, {})[method] = route

    def json_content(self, *results: Any) -> Json:
        """Describe a response that is one of these types, together with the `version` field."""
        version = {"type": "object", "properties": {"version": {"const": JSON_VERSION}}, "required": ["version"]}
        return {
            "application/json": {"schema": _any_of([{"allOf": [version, self._schemas[kind]]} for kind in results])}
        }

    def _query_parameters(self, arguments: type[Struct]) -> list[Json]:
        struct = self.components[self._schemas[arguments]["$ref"].removeprefix(SCHEMAS)]
        return [
            {"name": name, "in": "query", "required": name in struct["required"], "schema": _without_null(schema)}
            for name, schema in struct["properties"].items()
        ]


def _any_of(choices: list[Json]) -> Json:
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _without_null(schema: Json) -> Json:
    """Return a schema that does not allow null, which a query string says by leaving a name out."""
    choices = [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return rest | _any_of(choices) if choices else rest


def _result_types(operation: Operation) -> list[Any]:
    hint = get_type_hints(operation.function)["return"]
    return [Nothing if kind is NoneType else kind for kind in get_args(hint) or [hint]]


@cache
def document() -> bytes:
    """Return the description of every route that an agent's token may call."""
    offered = [operation for _, operation in sorted(operations().items()) if operation.for_agents]
    shapes: list[Any] = [Failure, Registration, Registered, Subscription, FeedEvent, Upload, Download, AssetInfo]
    for operation in offered:
        shapes += [operation.arguments, *_result_types(operation)]
    paths = _Paths(list(dict.fromkeys(shapes)))
    paths.add("post", "/v1/register", Registration, paths.json_content(Registered))
    paths.add("get", "/v1/events", Subscription, STREAM, headers=[RESUME])
    paths.add("get", "/v1/asset/download", Download, FILE)
    paths.add("post", "/v1/asset/upload", Upload, paths.json_content(AssetInfo), body=FILE)
    for operation in offered:
        content = paths.json_content(*_result_types(operation)) | STREAM
        headers = [] if operation.access is Access.READ else [KEY]
        path = path_of(operation)
        for method in methods_of(operation):
            paths.add(
                method.lower(), path, operation.arguments, content, description=operation.description, headers=headers
            )
    security = {"token": {"type": "http", "scheme": "bearer", "description": "From `peer api`."}}
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "Peer", "version": VERSION},
            "security": [{"token": []}],
            "paths": paths.paths,
            "components": {"schemas": paths.components, "securitySchemes": security},
        }
    )


@routes.get("/openapi.json")
@public
async def openapi(_: web.Request) -> web.Response:
    return web.Response(body=document(), content_type="application/json")
