from typing import Annotated

from crdt.errors import BadArguments
from peer.api.call import Call
from peer.api.operation import Access, Group, Yes, described, operation
from peer.indexing.service import Indexing
from peer.net.addresses import Address
from peer.net.codes import read_code
from peer.net.contacts import other_machines
from peer.net.results import Paired, Synced
from peer.net.service import Network

Space = Annotated[str | None, described("share this space alone")]


@operation("pair", Group.MACHINES, Access.ADMIN)
async def pair(
    call: Call,
    code: Annotated[list[str] | None, described("the code that the other machine shows")] = None,
    *,
    at: Annotated[str | None, described("its HOST:PORT, where it cannot be found on the local network")] = None,
    space: Space = None,
    yes: Yes = False,
) -> Paired | None:
    """Link two machines: show a code on one, and enter it on the other."""
    if at and not code:
        raise BadArguments("--at goes with a code.", hint="Run `peer pair` on the other machine to get one.")
    typed, address = read_code(" ".join(code)) if code else None, Address.parse(at) if at else None
    node = await call.machine.service(Network).node()
    from peer.net.meeting import invite, join

    if typed:
        return await join(call, node, typed, address, space, yes=yes)
    await invite(call, node, space, yes=yes)
    return None


@operation("sync", Group.MACHINES, Access.ADMIN)
async def sync(call: Call, *, yes: Yes = False) -> Synced:
    """Exchange everything with every machine in reach, and return when it is done."""
    network = call.machine.service(Network)
    if not other_machines(call.machine.log):
        return Synced(0, 0, [])
    node = await network.node()
    from peer.net.syncing import sync_all

    before = node.links.traffic()
    await sync_all(call, node)
    sent, received = (now - then for now, then in zip(node.links.traffic(), before, strict=True))
    await call.machine.service(Indexing).caught_up()
    return Synced(sent, received, network.peers())
