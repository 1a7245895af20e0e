"""`peer sync HOST`: log in, put Peer there if asked, pair on first contact, and link."""

from contextlib import ExitStack
from functools import partial

from crdt.errors import PeerError
from crdt.keys import DeviceId
from index.core.machines import Machines
from peer.runtime.call import Call
from peer.sync.node import Node
from peer.sync.pairing.consent import SpaceChosen, consent_to_login
from peer.sync.pairing.offer import known_only_from_spaces, offer_for
from peer.sync.pairing_flow import pair_as_dialler
from peer.sync.ssh.remote_install import install_on, is_older
from peer.sync.ssh.remote_peer import PeerNotInstalled, RemotePeer, log_in, open_tunnel
from peer.sync.ssh.shells import AGENT_VARIABLE, Shell
from peer.sync.state import FORMER_HOSTS, Route
from peer.sync.sync_now import settle
from peer.sync.transport.messages import HandshakeRefused, PairingOffer, RefusalReason

# A service manager's environment has neither the agent nor the person's own ssh.
INHERITED_VARIABLES = AGENT_VARIABLE, "PATH"


async def sync_with_host(
    call: Call, node: Node, route: Route, *, space: str | None, everything: bool, install: bool, yes: bool
) -> DeviceId:
    """Sync with the machine on an SSH host until nothing is left to exchange, and return its key."""
    offer = offer_for(call.machine, space)  # refuses a bad name before logging in
    offer.everything = everything
    offer.wants_contents = not (space or yes)
    known = node.routes.states.get(str(route))
    if known and not route.command:
        route.command = known.route.command
    route.environment = {name: call.environment[name] for name in INHERITED_VARIABLES if name in call.environment}
    for _ in range(2):  # a link that was there already may turn out to be dead
        shell = await log_in(call.machine, route, partial(call.ask, secret=True) if call.interactive else None)
        with ExitStack() as on_failure:
            on_failure.callback(shell.close)
            remote = await _open_or_install(call, shell, route, install=install)
            on_failure.callback(remote.tunnel.close)
            device = await _link_or_pair(call, node, remote, offer, yes=yes)
            on_failure.pop_all()
        if device in node.links.devices and await settle(call, node, [device]):
            await node.links.save()
            return device
    cause = node.links.records[device].error
    raise PeerError(f"The sync with {route.target} was cut short. {cause}", hint="Run it again: it resumes.")


async def forget_host(node: Node, route: Route) -> DeviceId:
    """Stop logging in to a host, and return the key of the machine that was there."""
    state = node.routes.states.get(str(route))
    if not state:
        raise PeerError(f"{route.target} is not a remembered SSH host.", hint="See `peer status`.")
    await node.routes.forget(state)
    for link in node.links.live.values():
        if link.via == str(route):
            link.end()
    node.links.record_error(state.route.device, None)
    return state.route.device


async def _open_or_install(call: Call, shell: Shell, route: Route, *, install: bool) -> RemotePeer:
    """Open a tunnel to the host's Peer. With `install`, first put Peer there if it is missing or older."""
    try:
        remote = await open_tunnel(shell, route)
        if not (install and is_older(remote.version)):
            return remote
    except PeerNotInstalled:
        if not install:
            raise
    call.say(f"Installing Peer on {route.target}.")
    await install_on(shell, route.target)
    return await open_tunnel(shell, Route(route.target, ssh=True, environment=route.environment))


async def _link_or_pair(call: Call, node: Node, remote: RemotePeer, offer: PairingOffer, *, yes: bool) -> DeviceId:
    """Link with the host's machine, pairing first if it is a first contact or if the person said what to share.

    So a machine that shares only some spaces, or was revoked, is never given more unless the command says so.
    """
    if not (offer.space_name or offer.everything):
        try:
            return await node.handshaker.link(remote.tunnel, remote.route)
        except HandshakeRefused as refusal:
            if refusal.reason != RefusalReason.STRANGER:
                raise
        _check_last_machine_there(node, remote.route)
    consent = partial(consent_to_login, call, host=remote.route.target, yes=yes)
    try:
        await pair_as_dialler(node, remote.tunnel, offer, consent)
    except SpaceChosen as choice:
        await pair_as_dialler(node, remote.tunnel, offer_for(call.machine, choice.space), consent)
    return await node.handshaker.link(remote.tunnel, remote.route)


def _check_last_machine_there(node: Node, route: Route) -> None:
    """Refuse a host whose last machine shared only spaces or was revoked. It may have taken a new key since."""
    state = node.routes.states.get(str(route))
    device = state.route.device if state else FORMER_HOSTS.get(node.log, str(route))
    if device and (device in node.log.personal.revoked or known_only_from_spaces(Machines.of(node.log), device)):
        raise HandshakeRefused(RefusalReason.NOT_NEW)
