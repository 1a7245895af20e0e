"""An asset's bytes in the log: cut into pieces on the way in, and put together on the way out."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from crdt.assets import PIECE, PIECE_BYTES, Asset, Piece
from crdt.body import pack
from crdt.entry import Draft, SpaceId
from crdt.erasure import SCRUB, TOMBSTONE
from crdt.errors import Malformed, PeerError
from crdt.forgetting import attached
from crdt.keys import DeviceId
from crdt.schema import HELD
from crdt.scrubs import unwrap
from crdt.store import Store
from peer.assets.examining import File, sha256_of
from peer.machine import Machine

State = Literal["here", "arriving", "erased"]
AT_ONCE = 2  # pieces in a commit, which a message may have to wait for


def state_of(store: Store, subject: bytes, asset: Asset) -> State:
    query = f"SELECT total(kind IN (?, ?) AND state = {HELD}), total(kind = ?) FROM entries WHERE subject = ?"
    held, tombstones = store.db.execute(query, (PIECE, SCRUB, TOMBSTONE, attached(subject))).fetchone()
    return "here" if held >= len(asset.offsets) else "erased" if tombstones else "arriving"


def is_masked(store: Store, subject: bytes) -> bool:
    return any(one.entry.header.kind == SCRUB for one in store.holdings_of(subject))


def _pieces(store: Store, subject: bytes, author: DeviceId) -> Iterator[tuple[SpaceId, Piece]]:
    """Yield those of the asset's author last, so that nobody else's can displace them."""
    held = [one.entry for one in store.holdings_of(attached(subject))]
    for listed in sorted(held, key=lambda one: (one.header.author == author, one.header.clock)):
        if (whole := store.whole(listed.hash)) and (entry := unwrap(whole, ())).header.kind == PIECE:
            with suppress(Malformed):
                yield entry.header.space, entry.read(Piece)


def assemble(log: Path, subject: bytes, asset: Asset, author: DeviceId, into: File) -> bool:
    """Write the bytes into an empty file, or return False when some are not here. Call it off the event loop."""
    missing = set(asset.offsets)
    with closing(Store.open(log)) as store:
        for _, piece in _pieces(store, subject, author):
            if piece.offset in asset.offsets:
                os.pwrite(into.fileno(), piece.data[: asset.size - piece.offset], piece.offset)
                missing.discard(piece.offset)
        if not missing and not is_masked(store, attached(subject)) and sha256_of(into) != asset.sha256:
            raise PeerError(f"The stored bytes of {asset.name} do not match its SHA-256.", hint="Run `peer verify`.")
    return not missing


async def store_pieces(
    machine: Machine,
    subject: bytes,
    space: SpaceId,
    file: File,
    asset: Asset,
    progress: Callable[[str, int, int], None],
) -> None:
    """Append the pieces that the space lacks, so that attaching again completes an asset that was cut short."""

    def lacking() -> list[int]:
        with closing(Store.open(machine.log_path)) as store:
            held = {piece.offset for held_in, piece in _pieces(store, subject, b"") if held_in == space}
        return [offset for offset in asset.offsets if offset not in held]

    def drafts(offsets: list[int]) -> list[Draft]:
        pieces = (Piece(offset, os.pread(file.fileno(), PIECE_BYTES, offset)) for offset in offsets)
        return [Draft(PIECE, attached(subject), pack(piece), space) for piece in pieces]

    offsets = await asyncio.to_thread(lacking)
    for start in range(0, len(offsets), AT_ONCE):
        progress("Storing", start, len(offsets))
        await machine.log.append(await asyncio.to_thread(drafts, offsets[start : start + AT_ONCE]))
