"""How the REST API's address and token are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, dim, table, view
from peer.interfaces.rest.operations import Endpoint


@view
def endpoint(result: Endpoint) -> Iterator[Line]:
    if not (result.url and result.token):
        yield "The API is off for agents."
        return
    yield from table([("Address", accent(result.url)), ("Token", result.token)])
    yield dim(f"Send it as `Authorization: Bearer TOKEN`. {result.url}/openapi.json lists the operations.")
