"""Pairing as the person sees it: what is shown, what is asked, and how long it waits."""

import asyncio

from crdt.errors import PeerError
from peer.api.call import Call
from peer.net.addresses import Address, reachable_at
from peer.net.carriers import Carrier, Tcp, first_open
from peer.net.channel import Purpose, in_time
from peer.net.codes import LIFETIME_SECONDS, nameplate, new_code
from peer.net.introduction import greet
from peer.net.messages import Reason, Refused
from peer.net.node import Node
from peer.net.pairing import Consent, Invitation, Meeting, pair, show_code
from peer.net.results import Offer, Paired
from peer.net.routes import Route
from peer.net.terms import terms_for

LINK_SECONDS = 5
FIND_SECONDS = 10


def consequences(meeting: Meeting) -> str:
    if meeting.space:
        return f"{meeting.name} and this machine will share the space {meeting.space}, and nothing else."
    lists = f"This side: {', '.join(meeting.here)}. The other side: {', '.join(meeting.there)}.\n"
    everything = f"{meeting.name} will be able to read and erase everything in this memory"
    return f"{lists}{everything}, and so will its other machines." if meeting.there[1:] else f"{lists}{everything}."


def asking(call: Call, *, always: bool = False, yes: bool) -> Consent:
    """A code that was carried over is consent enough, unless it merges two groups of machines."""

    async def consent(meeting: Meeting) -> None:
        if meeting.known:
            return
        call.say(consequences(meeting))
        merges = len(meeting.here) > 1 and len(meeting.there) > 1
        await call.confirm(f"Pair with {meeting.name}?", yes=yes or not (always or merges))

    return consent


async def invite(call: Call, node: Node, space: str | None, *, yes: bool) -> None:
    consent = asking(call, yes=yes or not call.interactive)
    invitation = Invitation(new_code(), terms_for(call.machine, space), consent)
    if node.door.invitation:
        node.door.invitation.end(PeerError("A later `peer pair` has replaced this one."))
    node.door.invitation = invitation
    try:
        await node.show()
        if not (listening := node.presence.address):
            hint = "Pair from here with the other machine's code, or with `peer sync HOST`."
            raise node.presence.failure or PeerError("This machine is set not to listen.", hint=hint)
        addresses = [str(address) for address in reachable_at(listening)]
        call.emit(Offer(invitation.code, addresses[0], addresses, space, LIFETIME_SECONDS // 60))
        await asyncio.wait([invitation.outcome], timeout=LIFETIME_SECONDS)
        invitation.end(PeerError("The code has expired.", hint="Run `peer pair` again for a new one."))
    finally:
        if invitation.answering and not isinstance(invitation.result, Meeting | Refused):
            invitation.answering.cancel()
        if node.door.invitation is invitation:
            node.door.invitation = None
        call.machine.spawn(node.show())
    if not isinstance(meeting := invitation.result, Meeting):
        raise meeting or Refused(Reason.UNINVITED)
    await node.links.until(lambda: meeting.device in node.links.devices, LINK_SECONDS)
    call.say(f"Paired with {meeting.name}.")


async def join(call: Call, node: Node, code: str, at: Address | None, space: str | None, *, yes: bool) -> Paired:
    at = at or await _find(node, code)
    meeting = await meet(node, Tcp(at), space, asking(call, yes=yes), code)
    await node.show()
    await node.routes.remember(Route(str(at), device=meeting.device))
    node.routes.retry([str(at)])
    await node.links.until(lambda: meeting.device in node.links.devices, LINK_SECONDS)
    return Paired(meeting.device.hex(), meeting.name, meeting.space, meeting.there)


async def _find(node: Node, code: str) -> Address:
    """Return an address of the machine that advertises the code's public digits."""
    presence = node.presence
    try:
        with presence.seeking():
            await node.show()
            if presence.browsing:
                await node.links.until(lambda: presence.waiting_to_pair(nameplate(code)), FIND_SECONDS)
            addresses = presence.waiting_to_pair(nameplate(code))
    finally:
        node.machine.spawn(node.show())
    if not addresses:
        hint = "Check the code, or add --at HOST:PORT as the other machine shows it."
        raise PeerError("No machine on this network is waiting with that code.", hint=hint)
    return await first_open(addresses)


async def meet(node: Node, carrier: Carrier, space: str | None, consent: Consent, code: str | None = None) -> Meeting:
    """Pair as the side that dials. Without a code, the carrier is an SSH login."""
    terms = terms_for(node.machine, space)
    channel = await node.linker.open(carrier, Purpose.PAIR)
    async with channel.handshake():
        async with in_time():
            guest = await greet(channel, node.log)
            if code:
                await show_code(channel, guest, code)
            theirs = await channel.swap(terms)
        async with in_time(LIFETIME_SECONDS):
            return await pair(channel, node.log, guest.device, terms, theirs, consent)
