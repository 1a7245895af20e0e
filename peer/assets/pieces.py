"""An asset's bytes in the log: cut into pieces on the way in, and put together on the way out."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from crdt.assets import PIECE, PIECE_BYTES, Asset, Piece
from crdt.body import pack
from crdt.entry import Draft, Header, SpaceId, check_payload
from crdt.erasure import SCRUB, TOMBSTONE
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.keys import DeviceId
from crdt.schema import ERASED, HELD
from crdt.scrubs import unwrap
from crdt.store import Store
from peer.assets.examining import File, sha256_of, size_of
from peer.machine import Machine

State = Literal["here", "arriving", "erased"]
Assembly = Literal["exact", "masked", "partial"]
AT_ONCE = 2  # pieces in a commit, which a message may have to wait for


def state_of(store: Store, subject: bytes, asset: Asset) -> State:
    query = f"SELECT total(kind IN (?, ?) AND state = {HELD}), total(kind = ?) FROM entries WHERE subject = ?"
    held, tombstones = store.db.execute(query, (PIECE, SCRUB, TOMBSTONE, attached(subject))).fetchone()
    return "here" if held >= len(asset.offsets) else "erased" if tombstones else "arriving"


def is_masked(store: Store, subject: bytes, kind: str, author: DeviceId) -> bool:
    """Say whether one of an author's entries has given way to a masked copy."""
    held = store.holdings_of(subject)
    replaced = {hash_ for one in held if one.entry.header.kind == SCRUB for hash_ in one.entry.header.replaces}
    erased = (one.entry.header for one in held if one.state == ERASED and one.entry.hash in replaced)
    return any((header.kind, header.author) == (kind, author) for header in erased)


def _pieces(store: Store, subject: bytes, author: DeviceId) -> Iterator[tuple[Header, Piece]]:
    """Yield those that are undamaged, and the author's last, so that nobody else's can displace them."""
    held = [one.entry for one in store.holdings_of(attached(subject))]
    for listed in sorted(held, key=lambda one: (one.header.author == author, one.header.clock)):
        with suppress(Malformed):
            if (whole := store.whole(listed.hash)) and (entry := unwrap(whole, ())).header.kind == PIECE:
                check_payload(whole.header, whole.signed.payload or b"")
                yield whole.header, entry.read(Piece)


def assemble(log: Path, subject: bytes, asset: Asset, author: DeviceId, into: File) -> Assembly:
    """Write the bytes into an empty file. Call it off the event loop.

    They may differ from the asset's SHA-256 only by the doing of its author, or of one who may erase for the author.
    """
    writers: dict[int, Header] = {}
    with closing(Store.open(log)) as store:
        for header, piece in _pieces(store, subject, author):
            if piece.offset in asset.offsets:
                os.pwrite(into.fileno(), piece.data[: asset.size - piece.offset], piece.offset)
                writers[piece.offset] = header
        if len(writers) < len(asset.offsets) or size_of(into) != asset.size:
            return "partial"
        if sha256_of(into) == asset.sha256:
            return "exact"
        rosters = store.rosters(store.device())
    return "masked" if all(rosters[one.space].may_erase(one.author, author) for one in writers.values()) else "partial"


async def store_pieces(
    machine: Machine,
    subject: bytes,
    space: SpaceId,
    file: File,
    asset: Asset,
    progress: Callable[[str, int, int], None],
) -> None:
    """Append the pieces that the space lacks, so that attaching again completes an asset that was cut short."""

    def data_at(offset: int) -> bytes:
        return os.pread(file.fileno(), PIECE_BYTES, offset)

    def lacking() -> list[int]:
        with closing(Store.open(machine.log_path)) as store:
            there = (piece for header, piece in _pieces(store, subject, b"") if header.space == space)
            held = {piece.offset for piece in there if piece.data == data_at(piece.offset)}
        return [offset for offset in asset.offsets if offset not in held]

    def drafts(offsets: list[int]) -> list[Draft]:
        return [Draft(PIECE, attached(subject), pack(Piece(at, data_at(at))), space) for at in offsets]

    offsets = await asyncio.to_thread(lacking)
    for start in range(0, len(offsets), AT_ONCE):
        progress("Storing", start, len(offsets))
        await machine.log.append(await asyncio.to_thread(drafts, offsets[start : start + AT_ONCE]))
