"""Guests: proving a key that TLS cannot pin yet, and showing that it belongs to a member."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from zstandard import ZstdError, frame_content_size

from crdt.entry import LOCAL, Entry, Signed, SpaceId, digest, verify
from crdt.errors import Malformed
from crdt.frames import PROTOCOL
from crdt.keys import DeviceId, is_signed
from crdt.log import Log
from crdt.roster import STATEMENTS, Admission, Card, Statement, read_statement, roster_of
from peer.net.channel import Channel
from peer.net.messages import Agreed, Evidence, Greeting, Proof, Reason, Refused
from peer.net.tokens import secrets_of, spaces_in_common, tokens_for

SIGNED_AS = b"peer guest"
MAX_INTRODUCED = 1024  # entries, each of which costs a stranger nothing and this machine a signature check
MAX_STATEMENT = 4096


class Guest(NamedTuple):
    """The other end of a guest connection, whichever side dialled."""

    device: DeviceId
    binding: bytes  # the same at both ends of this connection, and at no other


async def greet(channel: Channel, log: Log) -> Guest:
    """TLS has proved the listener's key. The dialler signs for that listener alone, so nobody can stand between."""
    key = log.key
    mine = Greeting(PROTOCOL, key.device, os.urandom(32))
    theirs = await channel.swap(mine)
    if theirs.device == key.device:
        raise Refused(Reason.ITSELF)
    dialler, listener = (mine, theirs) if channel.dialled else (theirs, mine)
    binding = digest(dialler.device + listener.device + dialler.challenge + listener.challenge)
    if channel.dialled:
        if theirs.device != channel.device:
            raise Refused(Reason.STRANGER)
        await channel.send(Evidence(key.sign(SIGNED_AS, binding)))
    else:
        signature = (await channel.receive(Evidence)).value
        if len(signature) != 64 or not is_signed(theirs.device, SIGNED_AS, binding, signature):
            raise Refused(Reason.STRANGER)
    return Guest(theirs.device, binding)


def credentials(log: Log, spaces: Iterable[SpaceId], *, cards: bool = True) -> Proof:
    """Return what shows this machine to be a member. Without cards, it holds keys and no device's name."""
    shown: tuple[type[Statement], ...] = (Card, Admission) if cards else (Admission,)
    found = (pair for space in spaces for pair in log.store.statements(space))
    # Of a device's cards one is enough, however often it was renamed.
    kept = {
        (entry.header.space, entry.header.author) if isinstance(statement, Card) else entry.hash: entry.signed
        for entry, statement in sorted(found, key=lambda pair: pair[0].header.sequence)
        if isinstance(statement, shown)
    }
    return Proof(list(kept.values()))


async def take_credentials(log: Log, device: DeviceId, offered: list[Signed]) -> None:
    """Store cards and admissions, but only in the spaces of which they make the device a current member."""
    by_space: dict[SpaceId, list[tuple[Entry, Statement]]] = {}
    for signed in offered[:MAX_INTRODUCED]:
        with suppress(Malformed):
            entry = verify(signed)
            if STATEMENTS.get(entry.header.kind) in (Card, Admission) and (statement := _small_statement(entry)):
                by_space.setdefault(entry.header.space, []).append((entry, statement))
    for space in by_space.keys() & log.rosters.keys() - {LOCAL}:
        if device in roster_of(space, log.me, [*log.store.statements(space), *by_space[space]]).members:
            await log.accept([entry.signed for entry, _ in by_space[space]], spaces={space})


def _small_statement(entry: Entry) -> Statement | None:
    """A stranger's few bytes must not decompress into megabytes, a thousand times over."""
    with suppress(ZstdError):
        if frame_content_size(entry.body) <= MAX_STATEMENT:
            return read_statement(entry)
    return None


async def introduce(channel: Channel, log: Log) -> DeviceId:
    """Make two members known to each other, so that they can link. Neither tells a stranger anything."""
    device, binding = await greet(channel, log)

    async def hear() -> None:
        await take_credentials(log, device, (await channel.receive(Proof)).entries)

    async def tell() -> None:
        if not (spaces := log.shared_with(device)):
            raise Refused(Reason.STRANGER)
        await channel.send(credentials(log, spaces))

    if channel.dialled:
        common = spaces_in_common(secrets_of(log), binding, (await channel.receive(Evidence)).value)
        # When neither has heard of the other, one has to begin.
        await channel.send(credentials(log, _unless_revoked(log, device, common), cards=False))
        await hear()
        await tell()
        await channel.receive(Agreed)
    else:
        await channel.send(Evidence(tokens_for(log, binding)))
        await hear()
        await tell()
        await hear()
        await channel.send(Agreed())
    return device


def _unless_revoked(log: Log, device: DeviceId, spaces: list[SpaceId]) -> set[SpaceId]:
    known = {space for space in spaces if device not in log.rosters[space].revoked}
    return known | set(log.shared_with(device))
