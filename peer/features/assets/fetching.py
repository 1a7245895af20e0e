"""Finding an asset for a caller, and reading its bytes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BufferedRandom

from crdt.errors import PeerError
from crdt.forgetting import attached
from crdt.transaction import Change
from index.core.ids import printed_id
from peer.features.assets.catalogue import asset_named
from peer.features.assets.scratch import scratch_files
from peer.features.assets.service import Assets
from peer.memory.queries.assets import StoredAsset, assemble, availability_of
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.waiting import wait_at_most

QUIET_SECONDS = 5  # with no new piece for this long, the rest is not on its way


async def find_asset(call: Call, name: str) -> StoredAsset:
    return await Memory(call).read(lambda view: asset_named(view, name))


@asynccontextmanager
async def open_asset(call: Call, stored: StoredAsset) -> AsyncIterator[tuple[BufferedRandom, bool]]:
    """Give an asset's bytes and whether a secret is masked in them. Wait for those on their way, and record the use."""
    source, asset = stored
    if call.machine.writable:
        await _wait_for_pieces(call, await Memory(call).view_now(), stored)
    view = await Memory(call).view_now()
    if availability_of(view, stored) == "erased":
        hint = f"`peer show {printed_id(source.subject)}` has its masked text."
        raise PeerError(f"The bytes of {asset.name} were erased, since they held a forgotten secret.", hint=hint)
    with scratch_files(call.machine) as new_file:
        file = new_file()
        assembly = await asyncio.to_thread(assemble, view, stored, file)
        if assembly == "partial":
            hint = "Run `peer sync`, or else `peer verify`. If attaching it was cut short, attach it again."
            raise PeerError(f"Not all of {asset.name} has reached this machine.", hint=hint)
        await call.machine.service(Assets).record_use(source, call.speaker)
        yield file, assembly == "masked"


async def _wait_for_pieces(call: Call, view: View, stored: StoredAsset) -> None:
    """Return once all of an asset's pieces are here, or no more are coming."""
    pieces_subject = attached(stored.source.subject)

    def brings_piece(change: Change) -> bool:
        return any(entry.header.subject == pieces_subject for entry in change.added)

    with call.machine.changes(brings_piece) as arrived:
        while availability_of(view, stored) == "arriving":
            call.progress("Receiving", 0, 0)
            arrived.clear()
            if not await wait_at_most(arrived, QUIET_SECONDS):
                return
