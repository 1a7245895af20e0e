"""From a file to an asset, and back."""

import asyncio
import itertools
import re
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager, suppress

from crdt.assets import ASSET, MAX_ASSET, Asset
from crdt.body import pack
from crdt.entry import LOCAL, Draft, SpaceId, derived_subject
from crdt.errors import BadArguments, PeerError
from crdt.forgetting import attached
from crdt.log import wall_ms
from crdt.replica import Replica
from crdt.sessions import Place
from index.arrangements import DEFAULT
from index.reader import Index, printed_id
from index.scope import Scope
from peer.api.call import Call, Face
from peer.api.untrusted import inert
from peer.assets.catalogue import AssetInfo, Stored, Target, asset_named, described_asset, is_at, stored_assets
from peer.assets.examining import Examiner, File, examine
from peer.assets.pieces import assemble, state_of, store_pieces
from peer.assets.service import Assets
from peer.capture.service import Capture
from peer.indexing.service import Indexing
from peer.line.posting import project_of
from peer.line.service import Line
from peer.recall.scopes import place_named, visibility_of
from peer.spaces.service import Spaces

MAX_NAME = 200  # bytes
QUIET_SECONDS = 5  # with no new piece for this long, the rest is not on its way


class TooLarge(PeerError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is larger than {MAX_ASSET >> 20} MiB, the limit for an asset.")


def file_name(given: str) -> str:
    """Return a name that is safe to print and to save under, whoever chose it. A long one keeps its suffix."""
    name = " ".join(inert(re.split(r"[/\\]", given)[-1]).split())
    name = name.encode()[-MAX_NAME:].decode(errors="ignore")
    return name if name.strip(".") else ASSET


def target_named(call: Call, index: Index, project: str | None, workspace: str | None) -> Target | None:
    """Return what is named, or else the caller's project."""
    if project and workspace:
        raise BadArguments("A project and a workspace cannot both be given.")
    if workspace:
        return Target(None, index.projects.workspace_named(workspace).id)
    place = project_of(call, index, project)
    return Target(place, index.projects.workspace_of(place)) if place else None


def _subject(replica: Replica, *names: str) -> bytes:
    """Every machine gives one file in one place the same subject: the first that is neither forgotten nor another's."""

    def is_free(subject: bytes) -> bool:
        own = all(held.entry.header.author in replica.personal.authors for held in replica.store.holdings_of(subject))
        return own and None not in (replica.generation(subject), replica.generation(attached(subject)))

    return next(filter(is_free, (derived_subject(ASSET, *names, str(attempt)) for attempt in itertools.count())))


def _space(call: Call, index: Index, target: Target) -> SpaceId:
    """What is attached to a workspace from a project that stays on this machine stays here too."""
    spaces = call.machine.service(Spaces)
    if not target.place and spaces.space_for(place_named(call, index, None)) == LOCAL:
        return LOCAL
    return spaces.space_for(target.place or Place())


async def attach(
    call: Call, data: AsyncIterable[bytes], name: str, project: str | None, workspace: str | None, *, verbatim: bool
) -> AssetInfo:
    machine, log = call.machine, call.machine.log
    assets, indexing, line = machine.service(Assets), machine.service(Indexing), machine.service(Line)
    if verbatim and call.face is not Face.CLI:
        raise PeerError("Only the person can attach a file with its secrets.", hint="Leave out `verbatim`.")
    target = await line.read(lambda index: target_named(call, index, project, workspace)) or Target(None, DEFAULT.id)
    name, place, space = (
        file_name(line.redact(name)),
        target.place or Place(),
        _space(call, await indexing.latest(), target),
    )
    with assets.scratch() as scratch:
        file = scratch()  # a copy, since the original may change while it is read
        async for block in data:
            if file.tell() + len(block) > MAX_ASSET:
                raise TooLarge(name)
            await asyncio.to_thread(file.write, block)
        call.progress("Reading", 0, 0)
        examiner = Examiner(list(log.fingerprints), machine.service(Capture).redactor, scratch)
        content = await asyncio.to_thread(examine, file, name, examiner, verbatim=verbatim)
        asset = Asset(
            name=name,
            size=content.size,
            sha256=content.sha256,
            media_type=content.media_type,
            time=wall_ms(),
            place=place,
            workspace="" if target.place else target.workspace,
            speaker=call.speaker,
            plain=content.plain,
            redacted=content.redacted,
            remark=content.remark,
            text=content.text,
        )
        async with assets.adding.setdefault(asset.sha256, asyncio.Lock()):
            where = place.root_commit or place.remote or asset.workspace or f"{log.me.hex()}:{place.root}"
            known = await indexing.read(lambda index: _same(index, scope_for(call), asset, target, space))
            subject = known or _subject(log, space.hex(), where, asset.sha256.hex())
            # The facts go first: pieces that nothing names could never be forgotten.
            fresh = not known and await line.post(Draft(ASSET, subject, await asyncio.to_thread(pack, asset), space))
            await store_pieces(machine, subject, space, content.file, asset, call.progress)
    await indexing.caught_up(call.progress)
    info = await describe(call, await indexing.read(lambda index: asset_named(index, Scope(), subject.hex())))
    info.repeated = not fresh
    return info


def _same(index: Index, scope: Scope, asset: Asset, target: Target, space: SpaceId) -> bytes | None:
    for one in stored_assets(index, scope):
        alike = (one.asset.sha256, one.source.space) == (asset.sha256, space) and is_at(index, one, target)
        if alike and state_of(index.store, one.source.subject, one.asset) != "erased":
            return one.source.subject
    return None


def scope_for(call: Call) -> Scope:
    return Scope(visibility=visibility_of(call))


async def find(call: Call, name: str) -> Stored:
    return await call.machine.service(Indexing).read(lambda index: asset_named(index, scope_for(call), name))


async def describe(call: Call, stored: Stored) -> AssetInfo:
    return await call.machine.service(Indexing).read(lambda index: described_asset(index, scope_for(call), stored))


@asynccontextmanager
async def opened(call: Call, stored: Stored) -> AsyncIterator[tuple[File, bool]]:
    """Give an asset's bytes and whether a secret is masked in them. Wait for those on their way, and record the use."""
    machine, (source, asset) = call.machine, stored
    if machine.writable:
        with (
            machine.changes(
                lambda change: any(e.header.subject == attached(source.subject) for e in change.added)
            ) as came,
            suppress(TimeoutError),
        ):
            while state_of(machine.store, source.subject, asset) == "arriving":
                call.progress("Receiving", 0, 0)
                came.clear()
                await asyncio.wait_for(came.wait(), QUIET_SECONDS)
    if state_of(machine.store, source.subject, asset) == "erased":
        hint = f"`peer show {printed_id(source.subject)}` has its masked text."
        raise PeerError(f"The bytes of {asset.name} were erased, since they held a forgotten secret.", hint=hint)
    with machine.service(Assets).scratch() as scratch:
        file = scratch()
        made = await asyncio.to_thread(assemble, machine.log_path, source.subject, asset, source.author, file)
        if made == "partial":
            hint = "Run `peer sync`, or else `peer verify`. If attaching it was cut short, attach it again."
            raise PeerError(f"Not all of {asset.name} has reached this machine.", hint=hint)
        await machine.service(Assets).record_use(source, call.speaker)
        yield file, made == "masked"
