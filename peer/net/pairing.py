"""Pairing: two machines that trust a code or an SSH login admit each other, wholly or to one space."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from spake2 import SPAKE2_A, SPAKE2_B

from crdt.entry import PERSONAL, SpaceId
from crdt.errors import Malformed, PeerError
from crdt.keys import DeviceId, derive
from crdt.log import Log, card_of, statement_draft
from crdt.roster import Admission
from peer.devices.names import name_of
from peer.net.channel import Broken, Channel
from peer.net.contacts import other_machines
from peer.net.introduction import Guest
from peer.net.messages import Agreed, Devices, Evidence, Proof, Reason, Refusal, Refused, Terms


class Meeting(NamedTuple):
    """What a pairing is about to join."""

    device: DeviceId
    name: str
    space: str | None  # its name; None when the two share everything
    here: list[str]  # the machines on each side
    there: list[str]
    known: bool  # the two share that already


Consent = Callable[[Meeting], Awaitable[None]]


@dataclass
class Invitation:
    """A `peer pair` that waits."""

    code: str
    terms: Terms
    consent: Consent
    spent: bool = False
    answering: asyncio.Task[object] | None = None  # deals with whoever spent it
    outcome: asyncio.Future[Meeting | PeerError] = field(default_factory=asyncio.Future)

    @property
    def result(self) -> Meeting | PeerError | None:
        return self.outcome.result() if self.outcome.done() else None

    def end(self, result: Meeting | PeerError) -> None:
        if not self.outcome.done():
            self.outcome.set_result(result)


async def _spake(channel: Channel, guest: Guest, code: str) -> tuple[bytes, bytes]:
    """Return the confirmations that this side and the other must show."""
    side = (SPAKE2_A if channel.dialled else SPAKE2_B)(code.encode(), idA=guest.binding, idB=b"peer pairing")
    theirs = await channel.swap(Evidence(await asyncio.to_thread(side.start)))
    try:
        key = await asyncio.to_thread(side.finish, theirs.value)
    except Exception as error:  # the library has no one type for a bad point
        raise Malformed("The other machine's pairing message is damaged.") from error
    dialler, listener = derive(key, b"dialler"), derive(key, b"listener")
    return (dialler, listener) if channel.dialled else (listener, dialler)


async def show_code(channel: Channel, guest: Guest, code: str) -> None:
    mine, expected = await _spake(channel, guest, code)
    if not hmac.compare_digest((await channel.swap(Evidence(mine))).value, expected):
        raise Refused(Reason.WRONG_CODE)


async def check_code(channel: Channel, guest: Guest, invitation: Invitation) -> bool:
    """Spend the invitation on a dialler's guess, and return whether it was right."""
    mine, expected = await _spake(channel, guest, invitation.code)
    shown = await channel.receive(Evidence)
    if invitation.spent:
        raise Refused(Reason.UNINVITED)
    invitation.spent = True
    if right := hmac.compare_digest(shown.value, expected):
        with suppress(Broken):  # the next step reports it
            await channel.send(Evidence(mine))
    return right


async def pair(
    channel: Channel, log: Log, device: DeviceId, mine: Terms, theirs: Terms, consent: Consent | None = None
) -> Meeting:
    """Nothing is written on either side before both consent."""
    space = _agreed_space(mine, theirs)
    if space in log.rosters and {device, log.me} & log.rosters[space].revoked:
        raise Refused(Reason.REVOKED)
    known = space in log.shared_with(device)
    if space == PERSONAL:
        own = other_machines(log) & log.personal.members
        here = [log.name, *sorted(name_of(log, machine) for machine in own)]
        meeting = Meeting(device, theirs.name, None, here, (await channel.swap(Devices(here))).names, known)
    else:
        await channel.swap(Agreed())
        name = (mine if mine.space else theirs).space_name
        meeting = Meeting(device, theirs.name, name or space.hex(), [log.name], [theirs.name], known)
    if consent:
        try:
            await consent(meeting)
        except PeerError:
            with suppress(Broken):
                await channel.send(Refusal(Reason.DECLINED))
            raise
    await channel.swap(Agreed())
    invited = theirs.space is not None and mine.space is None
    await (_join if invited else _admit)(channel, log, device, space)
    if space not in log.shared_with(device):
        raise PeerError("The other machine's admission does not count.", hint="Pair again, from an admin's machine.")
    await channel.swap(Agreed())
    return meeting


def _agreed_space(mine: Terms, theirs: Terms) -> SpaceId:
    """Whoever names a space never ends up sharing more than that."""
    spaces = {terms.space for terms in (mine, theirs) if terms.space}
    names = {terms.space_name.casefold() for terms in (mine, theirs) if terms.space_name}
    if len(spaces) > 1 or len(names) > 1 or (names and not spaces):
        raise Refused(Reason.OTHER_TERMS)
    return spaces.pop() if spaces else PERSONAL


async def _admit(channel: Channel, log: Log, device: DeviceId, space: SpaceId) -> None:
    if device not in log.rosters[space].members:
        await log.append([statement_draft(Admission(device), space)])
    await _write_card(log, space)
    await log.accept((await channel.swap(Proof(log.proof(space)))).entries, spaces={space})


async def _join(channel: Channel, log: Log, device: DeviceId, space: SpaceId) -> None:
    await log.accept((await channel.receive(Proof)).entries, spaces={space})
    if space in log.shared_with(log.me) and space in log.shared_with(device):
        await _write_card(log, space)
        await channel.send(Proof(log.proof(space)))


async def _write_card(log: Log, space: SpaceId) -> None:
    if log.me not in log.rosters[space].cards:
        await log.append([statement_draft(card_of(log.key, log.name), space)])
