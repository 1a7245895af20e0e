"""Pairing as the person sees it: what is shown, what is asked, and how long it waits."""

import asyncio
import shlex
from functools import partial

from crdt.errors import PeerError
from index.core.machines import Machines
from peer.runtime.call import Call
from peer.sync.links.guest_auth import authenticate_guest
from peer.sync.node import Node
from peer.sync.pairing.codes import LIFETIME_SECONDS, new_code, prefix_of
from peer.sync.pairing.consent import consent_to_code
from peer.sync.pairing.offer import check_first_contact, offer_for, offer_in_reply
from peer.sync.pairing.protocol import Consent, Invitation, PairingSummary, pair, prove_code
from peer.sync.results import Paired, PairingCode
from peer.sync.state import Route
from peer.sync.transport.addresses import TcpAddress, reachable_at
from peer.sync.transport.channel import Purpose, time_limit
from peer.sync.transport.messages import HandshakeRefused, PairingOffer, RefusalReason
from peer.sync.transport.transports import TcpTransport, Transport, first_open

LINK_SECONDS = 5
FIND_SECONDS = 10


async def invite(call: Call, node: Node, space: str | None, *, yes: bool) -> None:
    """Show a new code, and wait until another machine has paired with it or it has expired."""
    invitation = Invitation(new_code(), offer_for(call.machine, space), partial(consent_to_code, call, yes=yes))
    if node.acceptor.invitation:
        node.acceptor.invitation.end(PeerError("A later `peer pair` has replaced this one."))
    node.acceptor.invitation = invitation
    try:
        await node.update_advertising()
        listening = node.advertiser.address
        if not listening:
            hint = "Pair from here with the other machine's code, or with `peer sync HOST`."
            raise node.advertiser.failure or PeerError("This machine is set not to listen.", hint=hint)
        call.emit(_shown_code(invitation, listening))
        if not (space or yes or call.interactive):
            call.say("There is no terminal to ask on, so a new machine will be refused. Add --yes, or --space NAME.")
        await asyncio.wait([invitation.outcome], timeout=LIFETIME_SECONDS)
        invitation.end(PeerError("The code has expired.", hint="Run `peer pair` again for a new one."))
    finally:
        if invitation.handler and not isinstance(invitation.result, PairingSummary | HandshakeRefused):
            invitation.handler.cancel()
        if node.acceptor.invitation is invitation:
            node.acceptor.invitation = None
        call.machine.spawn(node.update_advertising())
    summary = invitation.result
    if not isinstance(summary, PairingSummary):
        raise summary or HandshakeRefused(RefusalReason.UNINVITED)
    await node.links.until(lambda: summary.device in node.links.devices, LINK_SECONDS)
    call.say(f"Paired with {summary.name}.")


def _shown_code(invitation: Invitation, listening: TcpAddress) -> PairingCode:
    """Return the code to show. Its command names the space, so that it can never pair the other machine in full."""
    space = invitation.offer.space_name
    command = ["peer", "pair", invitation.code]
    if space:
        command += [f"--space={space}"] if space.startswith("-") else ["--space", space]
    addresses = [str(address) for address in reachable_at(listening)]
    return PairingCode(invitation.code, addresses[0], addresses, space, LIFETIME_SECONDS // 60, shlex.join(command))


async def join(call: Call, node: Node, code: str, at: TcpAddress | None, space: str | None, *, yes: bool) -> Paired:
    """Pair with the machine that shows a code. Without an address, it is looked for on the local network."""
    offer = offer_for(call.machine, space)
    at = at or await _find_inviter(node, code)
    summary = await pair_as_dialler(node, TcpTransport(at), offer, partial(consent_to_code, call, yes=yes), code)
    await node.update_advertising()
    await node.routes.remember(Route(str(at), device=summary.device))
    node.routes.retry([str(at)])
    await node.links.until(lambda: summary.device in node.links.devices, LINK_SECONDS)
    return Paired(summary.device.hex(), summary.name, summary.space, summary.there)


async def _find_inviter(node: Node, code: str) -> TcpAddress:
    """Return an address of the machine that advertises the code's public digits."""
    advertiser = node.advertiser
    try:
        with advertiser.searching():
            await node.update_advertising()
            if advertiser.browsing:
                await node.links.until(lambda: advertiser.waiting_to_pair(prefix_of(code)), FIND_SECONDS)
            addresses = advertiser.waiting_to_pair(prefix_of(code))
    finally:
        node.machine.spawn(node.update_advertising())
    if not addresses:
        hint = "Check the code, or add --at HOST:PORT as the other machine shows it."
        raise PeerError("No machine on this network is waiting with that code.", hint=hint)
    return await first_open(addresses)


async def pair_as_dialler(
    node: Node, transport: Transport, offer: PairingOffer, consent: Consent, code: str | None = None
) -> PairingSummary:
    """Pair as the side that dials. Without a code, the transport must be an SSH login."""
    channel = await node.handshaker.open(transport, Purpose.PAIR)
    async with channel.handshake():
        async with time_limit():
            guest = await authenticate_guest(channel, node.log)
            if code:
                await prove_code(channel, guest, code)
                theirs = await channel.receive(PairingOffer)
                offer = offer_in_reply(offer, theirs)
                await channel.send(offer)
            else:
                check_first_contact(Machines.of(node.log), guest.device, offer)
                theirs = await channel.send_and_receive(offer)
        async with time_limit(LIFETIME_SECONDS):
            return await pair(channel, node.log, guest.device, offer, theirs, consent)
