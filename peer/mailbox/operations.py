import asyncio
import os
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Struct, structs

from crdt import delta
from crdt.backlog import backlog
from crdt.bundle import MAGIC
from crdt.entry import LOCAL
from crdt.errors import BadArguments, PeerError
from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.devices.names import name_of
from peer.indexing.service import Indexing
from peer.mailbox.bundles import section, take_in, write_out
from peer.mailbox.rounds import BUNDLE, Moved, readers
from peer.mailbox.service import Mailboxes
from peer.mailbox.shelves import S3, Address, bucket_address
from peer.spaces.service import Spaces
from peer.times import moment

Location = Annotated[str, described("a folder, or s3://BUCKET/FOLDER", min_length=1)]
OneSpace = Annotated[str | None, described("this space alone, rather than all of them")]


class Exported(Struct):
    path: str
    size: int
    entries: int
    sealed_to: list[str]


class Imported(Struct):
    sender: str
    received: int
    refused: dict[str, int]


class Reader(Struct):
    """Another member, as its heads in the mailbox show it. The backlog counts entries."""

    device: str
    name: str
    heard: datetime | None
    to_send: int
    to_receive: int


class Mailbox(Struct):
    location: str
    endpoint: str
    space: str | None
    last_visit: datetime | None
    bundles: int
    size: int
    damaged: int
    members: list[Reader]
    error: str
    hint: str
    received: int = 0
    sent: int = 0


class MailboxList(Struct):
    mailboxes: list[Mailbox]


class MailboxRemoved(Struct):
    location: str


@operation("bundle export", Group.MACHINES, Access.ADMIN)
async def export_bundle(
    call: Call, file: Annotated[str, described("where to write it")], *, space: OneSpace = None
) -> Exported:
    """Write memory into a file that only your paired machines, and each space's members, can open."""
    log, path = call.machine.log, call.path(file)
    asked = log.shared_with(log.me) if space is None else [call.machine.service(Spaces).named(space)]
    spaces = [one for one in asked if one in log.shared_with(log.me) and readers(log, one)]
    if not spaces:
        raise PeerError("There is no other machine to seal a bundle to.", hint="Pair one first, with `peer pair`.")
    sections = [section(log, one, delta.lacked(log, one)) for one in spaces]
    try:
        if path.exists() and not _is_bundle(path):
            raise PeerError(f"{path} exists, and is not a bundle.", hint="Give another name.")
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".peer-") as aside:
            with (whole := Path(aside, "bundle")).open("wb") as writing:
                size = await write_out(writing, [records for _, records in sections])
                await asyncio.to_thread(os.fsync, writing.fileno())
            whole.replace(path)
    except OSError as error:
        raise PeerError(f"{path} cannot be written: {error.strerror}.") from error
    names = {name_of(log, device) for one in spaces for device in readers(log, one)}
    return Exported(str(path), size, sum(len(contents.headers) for contents, _ in sections), sorted(names))


def _is_bundle(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) in (MAGIC, b"")


@operation("bundle import", Group.MACHINES, Access.ADMIN)
async def import_bundle(call: Call, file: Annotated[str, described("a file from `peer bundle export`")]) -> Imported:
    """Take in what a bundle holds and this machine lacks."""
    log, path = call.machine.log, call.path(file)
    try:
        if path.exists() and not path.is_file():
            raise PeerError(f"{path} is not a file.")
        with path.open("rb") as reading:
            intake = await take_in(log, reading.read)
    except OSError as error:
        raise PeerError(f"{path} cannot be read: {error.strerror}.") from error
    if intake.damage:
        kept = f" The {intake.received:,} new entries before the damage were kept." if intake.received else ""
        raise PeerError(f"{path}: {intake.damage}{kept}", hint=intake.damage.hint or "Export it again.")
    if not intake.sections:
        cause = "comes from a machine that is not a member" if intake.strangers else "is not sealed to this machine"
        raise PeerError(f"{path} {cause}.", hint="Pair the two machines, then export it again.")
    await call.machine.service(Indexing).caught_up(call.progress)
    return Imported(name_of(log, intake.sections[0].sender), intake.received, dict(intake.refused))


@operation("mailbox add", Group.MACHINES, Access.ADMIN)
async def add_mailbox(
    call: Call,
    location: Location,
    *,
    space: OneSpace = None,
    endpoint: Annotated[str, described("the URL of an S3-compatible store")] = "",
    region: Annotated[str, described("the bucket's region", pattern="^[A-Za-z0-9-]*$")] = "",
) -> MailboxList:
    """Sync through a folder or a bucket, which sees only ciphertext. Add it on each machine.

    A bucket's credentials are read from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and kept on this machine alone.
    """
    only = None if space is None else call.machine.service(Spaces).named(space).hex()
    if only == LOCAL.hex():
        raise BadArguments("What is local never leaves this machine.", hint="Name another space, or none.")
    if location.startswith(S3):
        address = structs.replace(bucket_address(location, endpoint, region, call.environment), space=only)
    elif "://" in location or endpoint or region:
        raise BadArguments("A mailbox is a folder or s3://BUCKET/FOLDER, and only a bucket has an endpoint or region.")
    else:
        address = Address(str(folder := call.path(location).resolve()), only)
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise PeerError(f"{folder} cannot be made: {error.strerror}.") from error
    await call.machine.service(Mailboxes).add(address)
    return await _sync(call, [address])


@operation("mailbox list", Group.MACHINES, Access.READ)
async def list_mailboxes(call: Call) -> MailboxList:
    """Show each mailbox, and how far each member has read."""
    return MailboxList([_state(call, one, Moved()) for one in call.machine.service(Mailboxes).addresses()])


@operation("mailbox sync", Group.MACHINES)
async def sync_mailboxes(call: Call) -> MailboxList:
    """Read and fill every mailbox now, as the background peer does each minute."""
    if not (addresses := call.machine.service(Mailboxes).addresses()):
        raise PeerError("There is no mailbox.", hint="Add one with `peer mailbox add`.")
    return await _sync(call, addresses)


@operation("mailbox remove", Group.MACHINES, Access.ADMIN)
async def remove_mailbox(call: Call, location: Location) -> MailboxRemoved:
    """Stop using a mailbox, and drop its credentials. What lies in it is left for the other members."""
    mailboxes = call.machine.service(Mailboxes)
    wanted = location.rstrip("/") if location.startswith(S3) else str(call.path(location).resolve())
    if not (found := [address for address in mailboxes.addresses() if address.location == wanted]):
        raise PeerError("There is no such mailbox.", hint="See `peer mailbox list`.")
    for address in found:
        await mailboxes.remove(address)
    return MailboxRemoved(wanted)


async def _sync(call: Call, addresses: list[Address]) -> MailboxList:
    states, failures = [], []
    for address in addresses:
        try:
            states.append(_state(call, address, await call.machine.service(Mailboxes).sync(address)))
        except PeerError as error:
            failures.append(error)
    if failures:
        raise PeerError(" ".join(map(str, failures)), hint=failures[0].hint)
    await call.machine.service(Indexing).caught_up(call.progress)
    return MailboxList(states)


def _state(call: Call, address: Address, moved: Moved) -> Mailbox:
    replica, mailboxes = call.machine.replica, call.machine.service(Mailboxes)
    objects, visit, heard = mailboxes.objects(address), mailboxes.last_visit(address), mailboxes.heard(address)
    spaces = [one for one in replica.shared_with(replica.me) if address.space in (None, one.hex())]
    members = []
    for device in {device for one in spaces for device in readers(replica, one)}:
        time, progress = heard.get(device, (0, {}))
        owed = backlog(replica, device, progress, spaces)
        when = moment(time) if time else None
        members.append(Reader(device.hex(), name_of(replica, device), when, owed.to_send, owed.to_receive))
    return Mailbox(
        location=address.location,
        endpoint=address.endpoint,
        space=None if address.space is None else call.machine.service(Spaces).name_of(bytes.fromhex(address.space)),
        last_visit=moment(visit.time) if visit.time else None,
        bundles=sum(name.endswith(BUNDLE) for name in objects),
        size=sum(known.size for known in objects.values()),
        damaged=sum(bool(known.damage) for known in objects.values()),
        members=sorted(members, key=lambda member: member.name),
        error=visit.error,
        hint=visit.hint,
        received=moved.received,
        sent=moved.sent,
    )
