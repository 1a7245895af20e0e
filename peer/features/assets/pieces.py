"""Writing an asset's bytes to the log, in pieces."""

import asyncio
import os
from collections.abc import Callable
from io import BufferedRandom

from crdt.assets import PIECE, PIECE_BYTES, Asset, Piece
from crdt.body import pack
from crdt.forgetting import attached
from peer.memory.placement.audience import Audience
from peer.memory.queries.assets import stored_offsets
from peer.memory.view import OwnMemory
from peer.memory.writer import CleanBody, NewEntry, Writer
from peer.runtime.machine import Machine

PIECES_PER_COMMIT = 2  # few, since a message may have to wait for the commit


async def store_pieces(
    machine: Machine,
    subject: bytes,
    audience: Audience,
    file: BufferedRandom,
    asset: Asset,
    progress: Callable[[str, int, int], None],
) -> None:
    """Write the pieces that are not stored yet, so that attaching again completes an asset that was cut short.

    The file must already have been examined for secrets.
    """

    def entry_at(offset: int) -> NewEntry:
        piece = Piece(offset, os.pread(file.fileno(), PIECE_BYTES, offset))
        return NewEntry(PIECE, attached(subject), CleanBody(pack(piece)), audience)

    def entries_at(offsets: list[int]) -> list[NewEntry]:
        return list(map(entry_at, offsets))

    present = await asyncio.to_thread(
        stored_offsets, await OwnMemory(machine).view_now(), subject, audience.private, file
    )
    missing = [offset for offset in asset.offsets if offset not in present]
    for start in range(0, len(missing), PIECES_PER_COMMIT):
        progress("Storing", start, len(missing))
        entries = await asyncio.to_thread(entries_at, missing[start : start + PIECES_PER_COMMIT])
        await Writer(machine).write(*entries)
