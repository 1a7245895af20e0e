"""The commands `peer pair` and `peer sync`."""

from typing import Annotated

from crdt.errors import BadArguments
from peer.memory.indexing.service import Indexing
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Yes, described, operation
from peer.sync.mailbox.service import Mailboxes
from peer.sync.pairing.codes import read_code
from peer.sync.peer_status import other_machines
from peer.sync.results import Paired, Synced
from peer.sync.service import Network
from peer.sync.transport.addresses import TcpAddress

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
    typed = read_code(" ".join(code)) if code else None
    address = TcpAddress.parse(at) if at else None
    node = await call.machine.service(Network).node()
    from peer.sync.pairing_flow import invite, join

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
    everything: Annotated[bool, described("pair in full with a host that shared only a space, or was revoked")] = False,
    install: Annotated[bool, described("put Peer on the host if it has none, or an older one")] = False,
    peer: Annotated[str, described("where `peer` is on the host", pattern=r"^[\w./@+ ~-]*$")] = "",
    forget: Annotated[bool, described("stop logging in to the host; it stays paired")] = False,
    yes: Yes = False,
) -> Synced:
    """Exchange everything with every machine and mailbox in reach, or with one over SSH, and return when done."""
    if host is None and (space or everything or install or peer or forget):
        raise BadArguments("That option goes with an SSH host.", hint="Run `peer sync HOST` with it.")
    if peer:
        call.require_command_line("choose the program to run on a host")
    if space and everything:
        raise BadArguments("--space and --everything exclude each other.")
    network = call.machine.service(Network)
    if host is None and not other_machines(call.machine.log):
        return Synced(0, 0, [])
    node = await network.node()
    from peer.sync.ssh_sync import forget_host, sync_with_host
    from peer.sync.state import Route
    from peer.sync.sync_now import sync_all

    result = Synced(0, 0, [])
    sent_before, received_before = node.links.traffic()
    device = None
    if host is None:
        await sync_all(call, node)
        mailboxes = call.machine.service(Mailboxes)
        for counts in await mailboxes.sync_all():
            result.sent += counts.sent
            result.received += counts.received
        result.mailboxes = {address.location: mailboxes.status(address).error for address in mailboxes.addresses()}
    elif forget:
        device = await forget_host(node, Route(host, ssh=True))
    else:
        route = Route(host, ssh=True, command=peer)
        device = await sync_with_host(call, node, route, space=space, everything=everything, install=install, yes=yes)
    sent_after, received_after = node.links.traffic()
    result.sent += sent_after - sent_before
    result.received += received_after - received_before
    await call.machine.service(Indexing).caught_up(call.progress)
    result.peers = [state for state in network.peers() if not device or state.device == device.hex()]
    return result
