import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from msgspec import Struct

from crdt.assets import MAX_ASSET
from crdt.errors import BadArguments
from index.reader import Index, printed_id
from peer.api.call import Call, Face
from peer.api.caller_files import BLOCK, STDIO
from peer.api.caller_output import file_of
from peer.api.operation import Access, Group, Limit, described, operation
from peer.assets.attaching import TooLarge, attach, describe, file_name, find, opened, scope_for, target_named
from peer.assets.catalogue import AssetInfo, Stored, Target, described_asset, distinct_assets, is_at, target_of
from peer.assets.service import Assets
from peer.indexing.service import Indexing
from peer.line.listening import Workspace
from peer.line.posting import Speaking

Id = Annotated[str, described("the asset's id or name")]
Verbatim = Annotated[bool, described("leave secrets in the bytes, which every machine of the space receives")]


class AssetList(Struct):
    total: int
    assets: list[AssetInfo]


class Saved(Struct):
    id: str
    path: str
    size: int
    redacted: int
    masked: bool  # a secret was forgotten since, so the bytes no longer have the asset's SHA-256


def _whole(call: Call, path: str) -> str:
    """Only a command line has standard input and output."""
    whole = f"{call.path(path)}{'/' * path.endswith('/')}"
    return STDIO if path == STDIO and call.face is Face.CLI else whole


@operation("asset add", Group.NOTES)
async def add_asset(
    call: Call,
    path: Annotated[str, described("the file, or - for standard input")],
    *,
    project: Speaking = None,
    workspace: Workspace = None,
    name: Annotated[str, described("another name for it")] = "",
    verbatim: Verbatim = False,
) -> AssetInfo:
    """Attach a file of up to 256 MiB to a project or workspace, on every machine, and make its text searchable.

    Secrets are replaced in the stored copy of a text file. Any other file that shows one is refused.
    """
    file = file_of(call, f"{path} cannot be read")
    if await file("open", _whole(call, path)) > MAX_ASSET:
        raise TooLarge(path)

    async def blocks() -> AsyncIterator[bytes]:
        while block := await file("read"):
            yield block

    name = name or ("input" if path == STDIO else path)
    return await attach(call, blocks(), name, project, workspace, verbatim=verbatim)


@operation("asset list", Group.NOTES, Access.READ)
async def list_assets(
    call: Call, *, project: Speaking = None, workspace: Workspace = None, limit: Limit = 50
) -> AssetList:
    """List the assets of a project and of its workspace, the latest first. Outside any project, list all."""

    def run(index: Index) -> AssetList:
        scope, target = scope_for(call), target_named(call, index, project, workspace)

        def wanted(one: Stored) -> bool:
            if target and target.place:
                return is_at(index, one, target) or is_at(index, one, Target(None, target.workspace))
            return not target or target_of(index, one).workspace == target.workspace

        found = list(filter(wanted, distinct_assets(index, scope)))
        return AssetList(len(found), [described_asset(index, scope, one) for one in found[:limit]])

    return await call.machine.service(Indexing).read(run)


@operation("asset show", Group.NOTES, Access.READ)
async def show_asset(call: Call, id: Id) -> AssetInfo:
    """Show an asset, and which agents have processed it. `peer show` prints its text."""
    return await describe(call, await find(call, id))


@operation("asset note", Group.NOTES)
async def note_asset(
    call: Call, id: Id, text: Annotated[str, described("what was made of it", max_length=2000)]
) -> AssetInfo:
    """Record what you made of an asset, so that other agents need not process it again."""
    if not text.strip():
        raise BadArguments("The note has no text.")
    stored = await find(call, id)
    await call.machine.service(Assets).record_use(stored.source, call.speaker, text.strip())
    return await describe(call, stored)


@operation("asset get", Group.NOTES, Access.READ)
async def get_asset(
    call: Call,
    id: Id,
    path: Annotated[str, described("a file, a folder, or - for standard output")] = ".",
    *,
    force: Annotated[bool, described("replace a file that is there")] = False,
) -> Saved | None:
    """Save an asset as a file, after checking its SHA-256."""
    whole, output = _whole(call, path), file_of(call, "Nothing was saved")
    source, asset = stored = await find(call, id)
    async with opened(call, stored) as (file, masked):
        saved = await output("create", whole, file_name(asset.name), force)
        while block := await asyncio.to_thread(file.read, BLOCK):
            await output("write", block)
        await output("finish")
    return None if saved == STDIO else Saved(printed_id(source.subject), saved, asset.size, asset.redacted, masked)
