"""`peer sync HOST`: log in, put Peer there if asked, pair on first contact, and link."""

from contextlib import ExitStack
from functools import partial

from crdt.errors import PeerError
from crdt.keys import DeviceId
from peer.api.call import Call
from peer.net.hosts import Missing, Opened, log_in, open_tunnel
from peer.net.meeting import asking, meet
from peer.net.messages import Reason, Refused
from peer.net.node import Node
from peer.net.routes import Route
from peer.net.shells import AGENT, Shell
from peer.net.syncing import settle
from peer.net.terms import terms_for
from peer.upkeep.seeding import install_on, is_older

INHERITED = AGENT, "PATH"  # a service manager's environment has neither the agent nor the person's own ssh


async def visit(call: Call, node: Node, route: Route, *, space: str | None, install: bool, yes: bool) -> DeviceId:
    """Return the machine on a host, once nothing is left to exchange with it."""
    terms_for(call.machine, space)  # a bad name needs no login to be refused
    known = node.routes.ways.get(str(route))
    route.command = route.command or (known.route.command if known else "")
    route.environment = {name: call.environment[name] for name in INHERITED if name in call.environment}
    for _ in range(2):  # a link that was there already may turn out to be dead
        shell = await log_in(call.machine, route, partial(call.ask, secret=True) if call.interactive else None)
        with ExitStack() as failing:
            failing.callback(shell.close)
            opened = await _open(call, shell, route, install=install)
            failing.callback(opened.tunnel.close)
            device = await _link(call, node, opened, space, yes=yes)
            failing.pop_all()
        if device in node.links.devices and await settle(call, node, [device]):
            await node.links.save()
            return device
    cause = node.links.contacts[device].error
    raise PeerError(f"The sync with {route.target} was cut short. {cause}", hint="Run it again: it resumes.")


async def leave_alone(node: Node, route: Route) -> DeviceId:
    """Forget a host, and return the machine that was found there."""
    if not (way := node.routes.ways.get(str(route))):
        raise PeerError(f"{route.target} is not a remembered SSH host.", hint="See `peer status`.")
    await node.routes.forget(way)
    for link in node.links.live.values():
        if link.via == str(route):
            link.end()
    node.links.fail(way.route.device, None)
    return way.route.device


async def _open(call: Call, shell: Shell, route: Route, *, install: bool) -> Opened:
    try:
        opened = await open_tunnel(shell, route)
        if not (install and is_older(opened.version)):
            return opened
    except Missing:
        if not install:
            raise
    call.say(f"Installing Peer on {route.target}.")
    await install_on(shell, route.target)
    return await open_tunnel(shell, Route(route.target, ssh=True, environment=route.environment))


async def _link(call: Call, node: Node, opened: Opened, space: str | None, *, yes: bool) -> DeviceId:
    """A machine that shares only some spaces is never given more unless a space is named."""
    if space is None:
        try:
            return await node.linker.link(opened.tunnel, opened.route)
        except Refused as refusal:
            if refusal.reason != Reason.STRANGER:
                raise
    await meet(node, opened.tunnel, space, asking(call, always=True, yes=yes))
    return await node.linker.link(opened.tunnel, opened.route)
