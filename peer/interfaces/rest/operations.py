"""The commands that turn the REST API on and off for agents."""

from typing import Annotated

from msgspec import Struct

from peer.interfaces.rest.service import RestApi
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, described, operation


class Endpoint(Struct):
    url: str | None
    token: str | None


@operation("api", Group.AGENTS, Access.ADMIN)
async def api(
    call: Call,
    *,
    port: Annotated[int, described("the port; by default any, then remembered", ge=0, le=65_535)] = 0,
    new_token: Annotated[bool, described("replace the token, and disconnect whoever uses the old one")] = False,
) -> Endpoint:
    """Turn on the REST API for browser agents and scripts, and print its address and token.

    It listens on loopback alone, and stays on until `peer api off`.
    """
    service = call.machine.service(RestApi)
    return Endpoint(await service.start(port), await service.agent_token(replace=new_token))


@operation("api off", Group.AGENTS, Access.ADMIN)
async def api_off(call: Call) -> Endpoint:
    """Revoke the agents' token. From its next start the peer no longer listens for them."""
    await call.machine.service(RestApi).revoke_agent_token()
    return Endpoint(None, None)
