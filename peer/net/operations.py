from typing import Annotated

from crdt.errors import BadArguments
from peer.api.call import Call
from peer.api.operation import Access, Group, Yes, described, operation
from peer.indexing.service import Indexing
from peer.mailbox.service import Mailboxes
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
async def sync(
    call: Call,
    host: Annotated[str | None, described("an SSH host, which is paired on first contact and remembered")] = None,
    *,
    space: Space = None,
    install: Annotated[bool, described("put Peer on the host if it has none, or an older one")] = False,
    peer: Annotated[str, described("where `peer` is on the host", pattern=r"^[\w./@+ ~-]*$")] = "",
    forget: Annotated[bool, described("stop logging in to the host; it stays paired")] = False,
    yes: Yes = False,
) -> Synced:
    """Exchange everything with every machine and mailbox in reach, or with one over SSH, and return when done."""
    if host is None and (space or install or peer or forget):
        raise BadArguments("That option goes with an SSH host.", hint="Run `peer sync HOST` with it.")
    network = call.machine.service(Network)
    if host is None and not other_machines(call.machine.log):
        return Synced(0, 0, [])
    node = await network.node()
    from peer.net.routes import Route
    from peer.net.syncing import sync_all
    from peer.net.visiting import leave_alone, visit

    before, device, mailboxes, posted = node.links.traffic(), None, call.machine.service(Mailboxes), []
    if host is None:
        await sync_all(call, node)
        posted = await mailboxes.sync_all()
    elif forget:
        device = await leave_alone(node, Route(host, ssh=True))
    else:
        device = await visit(call, node, Route(host, ssh=True, command=peer), space=space, install=install, yes=yes)
    sent, received = (now - then for now, then in zip(node.links.traffic(), before, strict=True))
    await call.machine.service(Indexing).caught_up(call.progress)
    return Synced(
        sent=sent + sum(moved.sent for moved in posted),
        received=received + sum(moved.received for moved in posted),
        peers=[state for state in network.peers() if not device or state.device == device.hex()],
        mailboxes={} if host else {one.location: mailboxes.last_visit(one).error for one in mailboxes.addresses()},
    )
