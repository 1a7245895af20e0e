"""The pairing protocol. Two machines that share a code or an SSH login admit each other, wholly or to one space."""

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
from crdt.log import Log, statement_draft
from crdt.roster import Admission
from index.core.machines import Machines
from peer.sync.links.guest_auth import Guest
from peer.sync.pairing.offer import agreed_space
from peer.sync.peer_status import other_machines
from peer.sync.transport.channel import Channel
from peer.sync.transport.errors import ConnectionBroken
from peer.sync.transport.messages import (
    MAX_CONTENTS,
    Agreed,
    AuthStep,
    Credentials,
    HandshakeRefused,
    MachineNames,
    PairingOffer,
    RefusalMessage,
    RefusalReason,
)

MAX_RUNS = 3  # of SPAKE2 on one code. The library does not run in constant time, so nobody may time it often


class PairingSummary(NamedTuple):
    """What a pairing would join, to show to the person before they consent."""

    device: DeviceId
    name: str
    space: str | None  # its name; None when the two share everything
    here: list[str]  # the machines on each side
    there: list[str]
    known: bool  # whether the two machines share that already
    given: SpaceId | None  # the space that this side gives; None when it is the one invited
    their_contents: str = ""  # what the other side says that its memory holds


Consent = Callable[[PairingSummary], Awaitable[None]]


@dataclass
class Invitation:
    """A code that `peer pair` has shown, and that waits for another machine to enter it."""

    code: str
    offer: PairingOffer
    consent: Consent
    runs: int = 0  # of SPAKE2, finished or not
    spent: bool = False
    handler: asyncio.Task[object] | None = None  # the task that serves the dialler who used the code
    outcome: asyncio.Future[PairingSummary | PeerError] = field(default_factory=asyncio.Future)

    @property
    def result(self) -> PairingSummary | PeerError | None:
        return self.outcome.result() if self.outcome.done() else None

    def begin_run(self) -> None:
        """Count a run of SPAKE2, or refuse it. One run too many ends the invitation."""
        if not self.spent and self.runs >= MAX_RUNS:
            self.spent = True
            hint = "Someone else on this network may be trying it. Run `peer pair` again for a new code."
            self.end(PeerError(f"The code is spent: {MAX_RUNS} attempts to use it were broken off.", hint=hint))
        if self.spent:
            raise HandshakeRefused(RefusalReason.UNINVITED)
        self.runs += 1

    def end(self, result: PairingSummary | PeerError) -> None:
        if not self.outcome.done():
            self.outcome.set_result(result)


async def _spake(channel: Channel, guest: Guest, code: str) -> tuple[bytes, bytes]:
    """Run SPAKE2 on the code, and return the confirmations that this side and the other must send."""
    role = SPAKE2_A if channel.dialled else SPAKE2_B
    side = role(code.encode(), idA=guest.binding, idB=b"peer pairing")
    theirs = await channel.send_and_receive(AuthStep(await asyncio.to_thread(side.start)))
    try:
        key = await asyncio.to_thread(side.finish, theirs.value)
    except Exception as error:  # the library has no one type for a bad point
        raise Malformed("The other machine's pairing message is damaged.") from error
    dialler, listener = derive(key, b"dialler"), derive(key, b"listener")
    return (dialler, listener) if channel.dialled else (listener, dialler)


async def prove_code(channel: Channel, guest: Guest, code: str) -> None:
    """Prove, as the dialler, that this side has the code, and check that the listener has it too."""
    mine, expected = await _spake(channel, guest, code)
    theirs = await channel.send_and_receive(AuthStep(mine))
    if not hmac.compare_digest(theirs.value, expected):
        raise HandshakeRefused(RefusalReason.WRONG_CODE)


async def check_code(channel: Channel, guest: Guest, invitation: Invitation) -> bool:
    """Spend the invitation on a dialler's guess, and return whether it was right."""
    invitation.begin_run()
    mine, expected = await _spake(channel, guest, invitation.code)
    shown = await channel.receive(AuthStep)
    if invitation.spent:
        raise HandshakeRefused(RefusalReason.UNINVITED)
    invitation.spent = True
    correct = hmac.compare_digest(shown.value, expected)
    if correct:
        with suppress(ConnectionBroken):  # the next step reports it
            await channel.send(AuthStep(mine))
    return correct


async def pair(
    channel: Channel,
    log: Log,
    device: DeviceId,
    mine: PairingOffer,
    theirs: PairingOffer,
    consent: Consent | None = None,
    contents: str = "",
) -> PairingSummary:
    """Ask for consent, and then admit each other. Neither side writes anything before both have consented.

    `contents` describes this machine's memory to the other side's person, before a full pairing.
    """
    space = agreed_space(mine, theirs)
    if space in log.rosters and {device, log.me} & log.rosters[space].revoked:
        raise HandshakeRefused(RefusalReason.REVOKED)
    known = space in log.shared_with(device)
    if space == PERSONAL:
        own = other_machines(log) & log.personal.members
        here = [log.name, *sorted(Machines.of(log).name(machine) for machine in own)]
        there = await channel.send_and_receive(MachineNames(here, contents[:MAX_CONTENTS]))
        summary = PairingSummary(device, theirs.name, None, here, there.names, known, space, there.contents)
    else:
        await channel.send_and_receive(Agreed())
        name = mine.space_name if mine.space else theirs.space_name
        summary = PairingSummary(device, theirs.name, name or space.hex(), [log.name], [theirs.name], known, mine.space)
    if consent:
        try:
            await consent(summary)
        except PeerError:
            with suppress(ConnectionBroken):
                await channel.send(RefusalMessage(RefusalReason.DECLINED))
            raise
    await channel.send_and_receive(Agreed())
    if theirs.space is not None and mine.space is None:
        await _join(channel, log, device, space)
    else:
        await _admit(channel, log, device, space)
    if space not in log.shared_with(device):
        raise PeerError("The other machine's admission does not count.", hint="Pair again, from an admin's machine.")
    await channel.send_and_receive(Agreed())
    return summary


async def _admit(channel: Channel, log: Log, device: DeviceId, space: SpaceId) -> None:
    """Admit the other machine to a space, and exchange the space's roster entries."""
    if device not in log.rosters[space].members:
        await log.append([statement_draft(Admission(device), space)])
    await _ensure_card(log, space)
    theirs = await channel.send_and_receive(Credentials(log.proof(space)))
    await log.accept(theirs.entries, spaces={space})


async def _join(channel: Channel, log: Log, device: DeviceId, space: SpaceId) -> None:
    """Accept the other machine's invitation to a space, and send back this machine's card."""
    theirs = await channel.receive(Credentials)
    await log.accept(theirs.entries, spaces={space})
    if space in log.shared_with(log.me) and space in log.shared_with(device):
        await _ensure_card(log, space)
        await channel.send(Credentials(log.proof(space)))


async def _ensure_card(log: Log, space: SpaceId) -> None:
    if log.me not in log.rosters[space].cards:
        await log.append([statement_draft(log.personal.cards[log.me], space)])
