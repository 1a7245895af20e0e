"""Attaching a file: copying it, examining it, and storing it once in its project or workspace."""

import asyncio
import itertools
import re
from collections.abc import AsyncIterable
from io import BufferedRandom

from crdt.assets import ASSET, MAX_ASSET, Asset
from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import LOCAL, SpaceId, derived_subject
from crdt.errors import PeerError
from crdt.forgetting import attached
from crdt.sessions import Place
from index.core.machines import Machines
from index.core.project_overrides import DEFAULT
from peer.features.assets.catalogue import AssetInfo, Target, asset_named, info_of, is_attached_to, target_named
from peer.features.assets.examining import Examiner, examine
from peer.features.assets.pieces import store_pieces
from peer.features.assets.scratch import scratch_files
from peer.features.assets.service import Assets
from peer.memory.placement.audience import THIS_MACHINE, Audience
from peer.memory.queries.assets import asset_copies, availability_of
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.redaction.evidence import evidence_of_file
from peer.memory.view import Memory, View
from peer.memory.writer import CleanBody, NewEntry, Writer
from peer.runtime.call import Call, Interface
from peer.runtime.untrusted import inert

MAX_NAME = 200  # bytes


class TooLarge(PeerError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is larger than {MAX_ASSET >> 20} MiB, the limit for an asset.")


def file_name(given: str) -> str:
    """Return a name that is safe to print and to save under, whoever chose it. A long one keeps its suffix."""
    name = " ".join(inert(re.split(r"[/\\]", given)[-1]).split())
    name = name.encode()[-MAX_NAME:].decode(errors="ignore")
    return name if name.strip(".") else ASSET


async def attach(
    call: Call, data: AsyncIterable[bytes], name: str, project: str | None, workspace: str | None, *, verbatim: bool
) -> AssetInfo:
    """Store some bytes as an asset, unless the same bytes are attached there already."""
    memory, writer = Memory(call), Writer(call.machine)
    writer.require_writable()
    if verbatim and call.interface is not Interface.CLI:
        raise PeerError("Only the person can attach a file with its secrets.", hint="Leave out `verbatim`.")
    target = await memory.read(lambda view: target_named(view, project, workspace)) or Target(None, DEFAULT.id)
    audience = _audience_for(writer, await memory.view_now(), target)
    name = file_name(Cleaner.of(call.machine)(name))  # cleaned first, since half a secret would not be recognised
    with scratch_files(call.machine) as new_file:
        copy = new_file()  # the original may change while it is read
        await _copy_into(copy, data, name)
        call.progress("Reading", 0, 0)
        cleaner = Cleaner.of(call.machine)
        examiner = Examiner(cleaner.fingerprints, cleaner.redactor, new_file, evidence_of_file(name))
        examined = await asyncio.to_thread(examine, copy, name, examiner, verbatim=verbatim)
        asset = Asset(
            name=name,
            size=examined.size,
            sha256=examined.sha256,
            media_type=examined.media_type,
            time=wall_ms(),
            place=target.place or Place(),
            workspace="" if target.place else target.workspace,
            speaker=call.speaker,
            plain=examined.plain,
            redacted=examined.redacted,
            remark=examined.remark,
            text=examined.text,
        )
        async with call.machine.service(Assets).attach_locks.setdefault(asset.sha256, asyncio.Lock()):
            # The facts go first: pieces that nothing names could never be forgotten.
            subject, is_new = await _store_facts(call, asset, target, audience)
            await store_pieces(call.machine, subject, audience, examined.file, asset, call.progress)
    await memory.caught_up()
    info = await memory.read(lambda view: info_of(view, asset_named(view, subject.hex())))
    info.repeated = not is_new
    return info


def _audience_for(writer: Writer, view: View, target: Target) -> Audience:
    """Return an asset's audience. What is attached to a workspace from inside a local project stays local too."""
    if not target.place and writer.audience_of(view.place_named(None)).private == LOCAL:
        return THIS_MACHINE
    return writer.audience_of(target.place or Place())


async def _copy_into(file: BufferedRandom, data: AsyncIterable[bytes], name: str) -> None:
    async for block in data:
        if file.tell() + len(block) > MAX_ASSET:
            raise TooLarge(name)
        await asyncio.to_thread(file.write, block)


async def _store_facts(call: Call, asset: Asset, target: Target, audience: Audience) -> tuple[bytes, bool]:
    """Write an asset's facts, unless the file is attached there already. Return its subject, and whether it is new."""
    machines = Machines.of(call.machine.replica)
    space = audience.widest if machines.is_in(audience.widest) else audience.private
    if known := await Memory(call).read(lambda view: _attached_already(view, asset, target, space)):
        return known, False
    writer = Writer(call.machine)
    body = CleanBody(await asyncio.to_thread(pack, asset))
    subject = _subject_for(writer, machines, asset, space)
    entry = NewEntry(ASSET, subject, body, audience)
    written = await writer.write_planned(lambda: [] if writer.has_own_entry(subject) else [entry])
    return subject, bool(written)


def _attached_already(view: View, asset: Asset, target: Target, space: SpaceId) -> bytes | None:
    """Return the subject of an asset with the same bytes in the same place and space."""
    for stored in asset_copies(view):
        is_same = stored.asset.sha256 == asset.sha256 and stored.source.space == space
        if is_same and is_attached_to(view, stored, target) and availability_of(view, stored) != "erased":
            return stored.source.subject
    return None


def _subject_for(writer: Writer, machines: Machines, asset: Asset, space: SpaceId) -> bytes:
    """Derive a subject on which all of one's machines agree: the first that is neither forgotten nor someone else's."""
    place = asset.place
    where = place.root_commit or place.remote or asset.workspace or f"{machines.me.hex()}:{place.root}"

    def is_free(subject: bytes) -> bool:
        if writer.is_forgotten(subject) or writer.is_forgotten(attached(subject)):
            return False
        return machines.own.issuperset(header.author for header in writer.headers_of(subject))

    names = ASSET, space.hex(), where, asset.sha256.hex()
    return next(filter(is_free, (derived_subject(*names, str(attempt)) for attempt in itertools.count())))
