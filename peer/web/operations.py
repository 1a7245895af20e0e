from typing import Annotated

from msgspec import Struct

from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.web.service import Web


class Endpoint(Struct):
    url: str | None
    token: str | None


@operation("api", Group.AGENTS, Access.ADMIN)
async def api(
    call: Call,
    *,
    port: Annotated[int, described("the port; by default any, then remembered", ge=0, le=65_535)] = 0,
    new_token: Annotated[bool, described("replace the token, and hang up on whoever uses the old one")] = False,
) -> Endpoint:
    """Turn on the REST API for browser agents and scripts, and print its address and token.

    It listens on loopback alone, and stays on until `peer api off`.
    """
    web = call.machine.service(Web)
    return Endpoint(await web.start(port), await web.agent_token(anew=new_token))


@operation("api off", Group.AGENTS, Access.ADMIN)
async def api_off(call: Call) -> Endpoint:
    """Void the agents' token. From its next start the peer no longer listens for them."""
    await call.machine.service(Web).shut_agents_out()
    return Endpoint(None, None)
