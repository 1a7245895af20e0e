"""Authenticating a guest: a machine whose certificate is not known yet, so that TLS cannot check it.

The guest proves that it holds its key, and may then show that the key belongs to a member.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from zstandard import ZstdError, frame_content_size

from crdt.entry import LOCAL, Entry, Signed, SpaceId, digest, parse, verify
from crdt.errors import Malformed
from crdt.frames import PROTOCOL
from crdt.keys import DeviceId, is_signed
from crdt.log import Log
from crdt.roster import STATEMENTS, Admission, Card, Statement, read_statement, roster_of
from peer.sync.links.tokens import secrets_of, spaces_in_common, tokens_for
from peer.sync.transport.channel import Channel
from peer.sync.transport.messages import Agreed, AuthStep, Credentials, GuestHello, HandshakeRefused, RefusalReason

SIGNED_AS = b"peer guest"
MAX_INTRODUCED = 1024  # the most entries taken from a guest, since each costs a signature check
MAX_STATEMENT = 4096

Spend = Callable[[int], None]  # is told of signature checks before they are made, and may refuse them


class Guest(NamedTuple):
    """The other end of a guest connection, whichever side dialled."""

    device: DeviceId
    binding: bytes  # a value that both ends of this connection share, and no other connection has


async def authenticate_guest(channel: Channel, log: Log) -> Guest:
    """Prove each side's key to the other, and return the other side.

    TLS has already proved the listener's key. The dialler signs both keys and both challenges, so a machine in the
    middle cannot pass the signature on to another listener.
    """
    key = log.key
    mine = GuestHello(PROTOCOL, key.device, os.urandom(32))
    theirs = await channel.send_and_receive(mine)
    if theirs.device == key.device:
        raise HandshakeRefused(RefusalReason.ITSELF)
    dialler, listener = (mine, theirs) if channel.dialled else (theirs, mine)
    binding = digest(dialler.device + listener.device + dialler.challenge + listener.challenge)
    if channel.dialled:
        if theirs.device != channel.device:
            raise HandshakeRefused(RefusalReason.STRANGER)
        await channel.send(AuthStep(key.sign(SIGNED_AS, binding)))
    else:
        signature = (await channel.receive(AuthStep)).value
        if len(signature) != 64 or not is_signed(theirs.device, SIGNED_AS, binding, signature):
            raise HandshakeRefused(RefusalReason.STRANGER)
    return Guest(theirs.device, binding)


def credentials_for(log: Log, spaces: Iterable[SpaceId], *, cards: bool = True) -> Credentials:
    """Return the entries that show this machine to be a member. Without cards, they reveal no machine's name."""
    statements = [pair for space in spaces for pair in log.store.statements(space)]
    kept: dict[object, Signed] = {}
    for entry, statement in sorted(statements, key=lambda pair: pair[0].header.sequence):
        if isinstance(statement, Admission):
            kept[entry.hash] = entry.signed
        elif cards and isinstance(statement, Card):
            kept[entry.header.space, entry.header.author] = entry.signed  # a device's latest card is enough
    return Credentials(list(kept.values()))


async def accept_credentials(log: Log, device: DeviceId, offered: list[Signed], spend: Spend | None = None) -> None:
    """Store cards and admissions, but only in the spaces of which they make the device a current member."""
    unchecked = [signed for signed in offered[:MAX_INTRODUCED] if _is_new_credential(log, signed)]
    if spend:
        spend(len(unchecked))
    by_space: dict[SpaceId, list[tuple[Entry, Statement]]] = {}
    for signed in unchecked:
        with suppress(Malformed):
            entry = verify(signed)
            if statement := _small_statement(entry):
                by_space.setdefault(entry.header.space, []).append((entry, statement))
    for space in by_space:
        if device in roster_of(space, log.me, [*log.store.statements(space), *by_space[space]]).members:
            await log.accept([entry.signed for entry, _ in by_space[space]], spaces={space})


def _is_new_credential(log: Log, signed: Signed) -> bool:
    """Say whether an entry claims to be a card or an admission, in a known space, that the log lacks."""
    with suppress(Malformed):
        entry = parse(signed)
        is_credential = STATEMENTS.get(entry.header.kind) in (Card, Admission)
        return is_credential and entry.header.space in log.rosters.keys() - {LOCAL} and not log.store.whole(entry.hash)
    return False


def _small_statement(entry: Entry) -> Statement | None:
    """Return an entry's statement, unless it is large. A stranger's few bytes must not decompress into megabytes."""
    with suppress(ZstdError):
        if frame_content_size(entry.body) <= MAX_STATEMENT:
            return read_statement(entry)
    return None


async def introduce(channel: Channel, log: Log, spend: Spend | None = None) -> DeviceId:
    """Exchange credentials, so that two members who have never met can link. A stranger learns nothing."""
    device, binding = await authenticate_guest(channel, log)

    async def receive_credentials() -> None:
        await accept_credentials(log, device, (await channel.receive(Credentials)).entries, spend)

    async def send_credentials() -> None:
        if not (spaces := log.shared_with(device)):
            raise HandshakeRefused(RefusalReason.STRANGER)
        await channel.send(credentials_for(log, spaces))

    if channel.dialled:
        common = spaces_in_common(secrets_of(log), binding, (await channel.receive(AuthStep)).value)
        # Neither side may know the other yet, so the dialler goes first, and leaves out the names.
        await channel.send(credentials_for(log, _spaces_to_show(log, device, common), cards=False))
        await receive_credentials()
        await send_credentials()
        await channel.receive(Agreed)
    else:
        await channel.send(AuthStep(tokens_for(log, binding)))
        await receive_credentials()
        await send_credentials()
        await receive_credentials()
        await channel.send(Agreed())
    return device


def _spaces_to_show(log: Log, device: DeviceId, common: list[SpaceId]) -> set[SpaceId]:
    """Return the spaces of which the device is a member, and the common ones from which it has not been revoked."""
    not_revoked = {space for space in common if device not in log.rosters[space].revoked}
    return not_revoked | set(log.shared_with(device))
