"""The OpenAPI document, made from the same signatures as the routes."""

from functools import cache
from typing import Any, get_type_hints

import msgspec
from aiohttp import web

from peer import VERSION
from peer.api.operation import Access, operations
from peer.api.versioned import JSON_VERSION
from peer.assets.catalogue import AssetInfo
from peer.assets.endpoints import MEDIA_TYPE, Download, Upload
from peer.line.events import Event
from peer.web import sse
from peer.web.callers import Registered, Registration
from peer.web.events import Subscription
from peer.web.guard import public
from peer.web.replies import Failure, Nothing
from peer.web.table import for_agents, path_of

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
routes = web.RouteTableDef()


def _header(name: str, description: str) -> Json:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


SESSION = _header("Peer-Session", "The `session` that /v1/register gave.")
KEY = _header("Idempotency-Key", "A request sent again with the same key adds nothing.")
RESUME = _header("Last-Event-ID", "The id of the last event received.")


class _Document:
    def __init__(self, shapes: list[Any]) -> None:
        schemas, self.components = msgspec.json.schema_components(shapes, ref_template=SCHEMAS + "{name}")
        self._schemas = dict(zip(shapes, schemas, strict=True))
        self.paths: dict[str, Json] = {}

    def add(
        self,
        method: str,
        path: str,
        text: str,
        arguments: Any,
        content: Json,
        headers: list[Json],
        body: Json | None = None,
    ) -> None:
        """The arguments are a POST's body, unless it has another."""
        failure = self.json(Failure)
        described: Json = {
            "operationId": "_".join([method, *path.split("/")[2:]]),
            "summary": text.partition("\n")[0],
            "description": text,
            "parameters": [SESSION, *headers],
            "responses": {"200": {"description": "Done.", "content": content}}
            | {status: {"description": reason, "content": failure} for status, reason in FAILURES.items()},
        }
        reference = self._schemas[arguments]
        if method == "post":
            described["requestBody"] = {
                "required": not body,
                "content": body or {"application/json": {"schema": reference}},
            }
        if body or method != "post":
            struct = self.components[reference["$ref"].removeprefix(SCHEMAS)]
            described["parameters"] += [
                {"name": name, "in": "query", "required": name in struct["required"], "schema": _never_null(schema)}
                for name, schema in struct["properties"].items()
            ]
        self.paths.setdefault(path, {})[method] = described

    def json(self, result: Any) -> Json:
        version = {"type": "object", "properties": {"version": {"const": JSON_VERSION}}, "required": ["version"]}
        return {"application/json": {"schema": {"allOf": [version, self._schemas[result]]}}}


def _never_null(schema: Json) -> Json:
    """A query string says null by leaving a name out."""
    choices = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    return rest | (choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {})


def _results(function: Any) -> list[Any]:
    hint = get_type_hints(function)["return"]
    return [Nothing if one is type(None) else one for one in getattr(hint, "__args__", [hint])]


@cache
def document() -> bytes:
    offered = [(one, _results(one.function)) for _, one in sorted(operations().items()) if for_agents(one)]
    shapes = [shape for one, results in offered for shape in (one.arguments, *results)]
    made = _Document(
        list(dict.fromkeys([Failure, Registration, Registered, Subscription, Event, Upload, Download, *shapes]))
    )
    stream: Json = {sse.MEDIA_TYPE: {}}
    made.add("post", "/v1/register", Registration.__doc__ or "", Registration, made.json(Registered), [])
    made.add("get", "/v1/events", Subscription.__doc__ or "", Subscription, stream, [RESUME])
    made.add("get", "/v1/asset/download", Download.__doc__ or "", Download, FILE, [])
    made.add("post", "/v1/asset/upload", Upload.__doc__ or "", Upload, made.json(AssetInfo), [], body=FILE)
    for one, results in offered:
        choices = [made.json(result)["application/json"]["schema"] for result in results]
        content = {"application/json": {"schema": {"anyOf": choices} if choices[1:] else choices[0]}} | stream
        reads = one.access is Access.READ
        for method in ("get", "post") if reads else ("post",):
            made.add(method, path_of(one), one.description, one.arguments, content, [] if reads else [KEY])
    security = {"token": {"type": "http", "scheme": "bearer", "description": "From `peer api`."}}
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": "Peer", "version": VERSION},
            "security": [{"token": []}],
            "paths": made.paths,
            "components": {"schemas": made.components, "securitySchemes": security},
        }
    )


@routes.get("/openapi.json")
@public
async def openapi(_: web.Request) -> web.Response:
    return web.Response(body=document(), content_type="application/json")
