"""The command `asset` and its subcommands."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from msgspec import Struct

from crdt.assets import MAX_ASSET
from crdt.errors import BadArguments, PeerError
from index.core.ids import printed_id
from peer.features.assets.attaching import TooLarge, attach, file_name
from peer.features.assets.catalogue import (
    AssetInfo,
    Target,
    asset_named,
    info_of,
    is_attached_to,
    target_named,
    target_of,
)
from peer.features.assets.fetching import find_asset, open_asset
from peer.features.assets.names import name_to_save_under
from peer.features.assets.service import Assets
from peer.features.messaging.current_project import ProjectOrCurrent
from peer.features.messaging.filters import Workspace
from peer.features.messaging.tools import ToolText
from peer.memory.queries.assets import StoredAsset, stored_assets
from peer.memory.view import Memory, View
from peer.runtime.call import Call, Interface
from peer.runtime.caller_files import BLOCK, STDIO, raising_on_failure
from peer.runtime.operation import Access, Group, Limit, described, operation

MAX_NOTE = 2000  # characters

Id = Annotated[str, described("the asset's id or name")]
Verbatim = Annotated[bool, described("leave secrets in the bytes, which every machine of the space receives")]


class AssetList(Struct):
    total: int
    assets: list[AssetInfo]


class SavedAsset(Struct):
    id: str
    path: str
    size: int
    redacted: int
    masked: bool  # a secret was forgotten since, so the bytes no longer have the asset's SHA-256
    renamed: bool = False  # it was saved in a folder, and a program might have acted on its own name


def _absolute(call: Call, path: str) -> str:
    """Return a caller's path in full, with any final slash. On the command line, `-` stays as it is."""
    if path == STDIO and call.interface is Interface.CLI:
        return STDIO
    absolute = str(call.path(path))
    return f"{absolute}/" if path.endswith("/") else absolute


@operation("asset add", Group.NOTES, for_agents=True)
async def add_asset(
    call: Call,
    path: Annotated[str, described("the file, or - for standard input")],
    *,
    project: ProjectOrCurrent = None,
    workspace: Workspace = None,
    name: Annotated[str, described("another name for it")] = "",
    verbatim: Verbatim = False,
) -> AssetInfo:
    """Attach a file of up to 256 MiB to a project or workspace, on every machine, and make its text searchable.

    Secrets are replaced in the stored copy of a text file. Any other file that shows one is refused.
    """
    file = raising_on_failure(call.file(), f"{path} cannot be read")
    if await file("open", _absolute(call, path)) > MAX_ASSET:
        raise TooLarge(path)

    async def blocks() -> AsyncIterator[bytes]:
        while block := await file("read"):
            yield block

    name = name or ("input" if path == STDIO else path)
    return await attach(call, blocks(), name, project, workspace, verbatim=verbatim)


@operation("asset list", Group.NOTES, Access.READ, for_agents=True)
async def list_assets(
    call: Call, *, project: ProjectOrCurrent = None, workspace: Workspace = None, limit: Limit = 50
) -> AssetList:
    """List the assets of a project and of its workspace, the latest first. Outside any project, list all."""

    def run(view: View) -> AssetList:
        assets = stored_assets(view)
        if target := target_named(view, project, workspace):
            assets = [stored for stored in assets if _is_listed_for(view, stored, target)]
        return AssetList(len(assets), [info_of(view, stored) for stored in assets[:limit]])

    return await Memory(call).read(run)


def _is_listed_for(view: View, stored: StoredAsset, target: Target) -> bool:
    """A project lists its own assets and its workspace's. A workspace lists its own and those of all its projects."""
    if target.place:
        return is_attached_to(view, stored, target) or is_attached_to(view, stored, Target(None, target.workspace))
    return target_of(view, stored).workspace == target.workspace


@operation("asset show", Group.NOTES, Access.READ, for_agents=True)
async def show_asset(call: Call, id: Id) -> AssetInfo:
    """Show an asset, and which agents have processed it. `peer show` prints its text."""
    return await Memory(call).read(lambda view: info_of(view, asset_named(view, id)))


@operation("asset note", Group.NOTES, for_agents=True)
async def note_asset(
    call: Call, id: Id, text: Annotated[str, described("what you learned from it", max_length=MAX_NOTE)]
) -> AssetInfo:
    """Record what you learned from an asset, so that other agents need not process it again."""
    if not text.strip():
        raise BadArguments("The note has no text.")
    stored = await find_asset(call, id)
    await call.machine.service(Assets).record_use(stored.source, call.speaker, text.strip())
    return await Memory(call).read(lambda view: info_of(view, stored))


@operation("asset get", Group.NOTES, Access.READ, for_agents=True)
async def get_asset(
    call: Call,
    id: Id,
    path: Annotated[str, described("a file, a folder, or - for standard output")] = ".",
    *,
    force: Annotated[bool, described("replace a file that is there")] = False,
) -> SavedAsset | None:
    """Save an asset as a file, after checking its SHA-256."""
    destination = _absolute(call, path)
    output = raising_on_failure(call.file(), "Nothing was saved")
    stored = await find_asset(call, id)
    source, asset = stored
    own_name = file_name(asset.name)
    name = name_to_save_under(own_name, typed=id == own_name)
    async with open_asset(call, stored) as (file, masked):
        saved_as = await output("create", destination, name, force)
        while block := await asyncio.to_thread(file.read, BLOCK):
            await output("write", block)
        await output("finish")
    if saved_as == STDIO:
        return None
    renamed = name != own_name and saved_as != destination
    return SavedAsset(printed_id(source.subject), saved_as, asset.size, asset.redacted, masked, renamed)


@operation("asset finish", Group.HIDDEN)
async def finish_tool_call(call: Call, key: str) -> ToolText:
    """Carry out a call of the MCP tool `asset`, with the files of the process that runs this command."""
    finish = call.machine.service(Assets).waiting_tool_calls.pop(key, None)
    if not finish:
        raise PeerError("Peer restarted before it answered.", hint="Call again.")
    return ToolText(await finish(call))
