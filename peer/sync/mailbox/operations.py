"""The commands `peer bundle` and `peer mailbox`."""

import asyncio
import tempfile
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

from msgspec import Struct, structs

from crdt import delta
from crdt.backlog import backlog
from crdt.bundle import MAGIC
from crdt.entry import LOCAL
from crdt.errors import BadArguments, PeerError
from index.core.machines import Machines
from peer.memory.indexing.service import Indexing
from peer.memory.spaces import Spaces
from peer.runtime.call import Call
from peer.runtime.caller_files import raising_on_failure, writing
from peer.runtime.operation import Access, Group, described, operation
from peer.runtime.times import local_time
from peer.sync.mailbox.backends import S3, bucket_address
from peer.sync.mailbox.bundles import build_section, read_bundle, records_of
from peer.sync.mailbox.service import Mailboxes
from peer.sync.mailbox.state import MailboxAddress
from peer.sync.mailbox.sync_pass import BUNDLE, PassCounts, other_readers

Location = Annotated[str, described("a folder, or s3://BUCKET/FOLDER", min_length=1)]
OneSpace = Annotated[str | None, described("this space alone, rather than all of them")]


class BundleExported(Struct):
    path: str
    size: int
    entries: int
    sealed_to: list[str]


class BundleImported(Struct):
    sender: str
    received: int
    refused: dict[str, int]


class MailboxMember(Struct):
    """Another member, as its last report in the mailbox shows it. The backlog counts entries."""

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
    members: list[MailboxMember]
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
) -> BundleExported:
    """Write memory into a file that only your paired machines, and each space's members, can open."""
    log = call.machine.log
    path = call.path(file)
    asked = log.shared_with(log.me) if space is None else [call.machine.service(Spaces).named(space)]
    spaces = [space_id for space_id in asked if space_id in log.shared_with(log.me) and other_readers(log, space_id)]
    if not spaces:
        raise PeerError("There is no other machine to seal a bundle to.", hint="Pair one first, with `peer pair`.")
    sections = [build_section(log, space_id, delta.lacked(log, space_id)) for space_id in spaces]
    await _check_replaceable(call, path)
    size = 0
    async with writing(call.file(), path, private=False) as write:
        for record in records_of(records for _, records in sections):
            await write(record)
            size += len(record)
    names = {Machines.of(log).name(device) for space_id in spaces for device in other_readers(log, space_id)}
    return BundleExported(str(path), size, sum(len(contents.headers) for contents, _ in sections), sorted(names))


async def _check_replaceable(call: Call, path: Path) -> None:
    """Refuse a path that holds a file, unless that is a bundle or empty."""
    if not path.is_file():
        return
    file = raising_on_failure(call.file(), f"{path} exists, and cannot be read")
    if await file("open", str(path)) and not (await file("read")).startswith(MAGIC):
        raise PeerError(f"{path} exists, and is not a bundle.", hint="Give another name.")


async def _copy_from_caller(call: Call, path: Path, copy: IO[bytes]) -> None:
    """Copy a bundle that the caller may read. Of any other file, only enough is copied to say what is wrong."""
    file = raising_on_failure(call.file(), f"{path} cannot be read")
    await file("open", str(path))
    block = await file("read")
    copy.write(block)
    if block.startswith(MAGIC):
        while block := await file("read"):
            await asyncio.to_thread(copy.write, block)
    copy.seek(0)


@operation("bundle import", Group.MACHINES, Access.ADMIN)
async def import_bundle(
    call: Call, file: Annotated[str, described("a file from `peer bundle export`")]
) -> BundleImported:
    """Import the entries of a bundle that this machine lacks."""
    log = call.machine.log
    path = call.path(file)
    try:
        with tempfile.TemporaryFile(dir=call.machine.folder) as copy:
            await _copy_from_caller(call, path, copy)
            result = await read_bundle(log, copy.read)
    except OSError as error:
        raise PeerError(f"{path} could not be imported: {error.strerror}.", hint="Free some disk space.") from error
    if result.damage:
        kept = f" The {result.received:,} new entries before the damage were kept." if result.received else ""
        raise PeerError(f"{path}: {result.damage}{kept}", hint=result.damage.hint or "Export it again.")
    if not result.sections:
        cause = "comes from a machine that is not a member" if result.strangers else "is not sealed to this machine"
        raise PeerError(f"{path} {cause}.", hint="Pair the two machines, then export it again.")
    await call.machine.service(Indexing).caught_up(call.progress)
    return BundleImported(Machines.of(log).name(result.sections[0].sender), result.received, dict(result.refused))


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
    only_space = None if space is None else call.machine.service(Spaces).named(space).hex()
    if only_space == LOCAL.hex():
        raise BadArguments("What is local never leaves this machine.", hint="Name another space, or none.")
    if location.startswith(S3):
        address = structs.replace(bucket_address(location, endpoint, region, call.environment), space=only_space)
    elif "://" in location or endpoint or region:
        raise BadArguments("A mailbox is a folder or s3://BUCKET/FOLDER, and only a bucket has an endpoint or region.")
    else:
        folder = call.path(location).resolve()
        address = MailboxAddress(str(folder), only_space)
        await _make_folder(call, folder)
    await call.machine.service(Mailboxes).add(address)
    return await _sync(call, [address])


async def _make_folder(call: Call, folder: Path) -> None:
    """Have the caller make a folder and begin a file in it, so that a mailbox lies only where the caller may write."""
    if not folder.parent.is_dir():
        raise PeerError(f"{folder} cannot be made: there is no folder {folder.parent}.")
    file = raising_on_failure(call.file(), f"{folder} cannot be written to")
    await file("create", str(folder / ".peer-probe"), "", True)
    await file("close")


@operation("mailbox list", Group.MACHINES, Access.READ)
async def list_mailboxes(call: Call) -> MailboxList:
    """Show each mailbox, and how far each member has read."""
    return MailboxList(
        [_describe(call, address, PassCounts()) for address in call.machine.service(Mailboxes).addresses()]
    )


@operation("mailbox sync", Group.MACHINES)
async def sync_mailboxes(call: Call) -> MailboxList:
    """Sync with every mailbox now, as the background peer does each minute."""
    addresses = call.machine.service(Mailboxes).addresses()
    if not addresses:
        raise PeerError("There is no mailbox.", hint="Add one with `peer mailbox add`.")
    return await _sync(call, addresses)


@operation("mailbox remove", Group.MACHINES, Access.ADMIN)
async def remove_mailbox(call: Call, location: Location) -> MailboxRemoved:
    """Stop using a mailbox, and drop its credentials. Its contents stay for the other members."""
    mailboxes = call.machine.service(Mailboxes)
    wanted = location.rstrip("/") if location.startswith(S3) else str(call.path(location).resolve())
    matching = [address for address in mailboxes.addresses() if address.location == wanted]
    if not matching:
        raise PeerError("There is no such mailbox.", hint="See `peer mailbox list`.")
    for address in matching:
        await mailboxes.remove(address)
    return MailboxRemoved(wanted)


async def _sync(call: Call, addresses: list[MailboxAddress]) -> MailboxList:
    """Sync with each mailbox, and only then raise if any failed."""
    states = []
    failures = []
    for address in addresses:
        try:
            counts = await call.machine.service(Mailboxes).sync(address)
            states.append(_describe(call, address, counts))
        except PeerError as error:
            failures.append(error)
    if failures:
        raise PeerError(" ".join(map(str, failures)), hint=failures[0].hint)
    await call.machine.service(Indexing).caught_up(call.progress)
    return MailboxList(states)


def _describe(call: Call, address: MailboxAddress, counts: PassCounts) -> Mailbox:
    replica = call.machine.replica
    mailboxes = call.machine.service(Mailboxes)
    objects = mailboxes.objects(address)
    status = mailboxes.status(address)
    heard = mailboxes.reported_progress(address)
    spaces = [space_id for space_id in replica.shared_with(replica.me) if address.space in (None, space_id.hex())]
    members = []
    for device in {device for space_id in spaces for device in other_readers(replica, space_id)}:
        time, progress = heard.get(device, (0, {}))
        remaining = backlog(replica, device, progress, spaces)
        when = local_time(time) if time else None
        members.append(
            MailboxMember(
                device.hex(), Machines.of(replica).name(device), when, remaining.to_send, remaining.to_receive
            )
        )
    return Mailbox(
        location=address.location,
        endpoint=address.endpoint,
        space=None if address.space is None else call.machine.service(Spaces).name_of(bytes.fromhex(address.space)),
        last_visit=local_time(status.time) if status.time else None,
        bundles=sum(name.endswith(BUNDLE) for name in objects),
        size=sum(known.size for known in objects.values()),
        damaged=sum(bool(known.damage) for known in objects.values()),
        members=sorted(members, key=lambda member: member.name),
        error=status.error,
        hint=status.hint,
        received=counts.received,
        sent=counts.sent,
    )
