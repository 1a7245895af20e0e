"""Assets: their facts and uses from the index, and their bytes from the log.

The functions about bytes take an asset that the caller may see. They use anyone's pieces, since one file is stored only
once however many machines attach it, and the asset's SHA-256 vouches for the result.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedRandom
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from crdt.assets import PIECE, PIECE_BYTES, USE, Asset, Piece, Use
from crdt.entry import Header, SpaceId, check_payload
from crdt.erasure import SCRUB, TOMBSTONE
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.keys import DeviceId
from crdt.schema import ERASED, HELD
from crdt.scrubs import unwrap
from index.core.bodies import record_at
from index.core.copies import best_copies
from index.core.scope import EVERYTHING, Scope
from index.core.sources import Source, latest_first
from peer.memory.view import View

Availability = Literal["here", "arriving", "erased"]
Assembly = Literal["exact", "masked", "partial"]


class StoredAsset(NamedTuple):
    source: Source
    asset: Asset  # without its text


def asset_copies(view: View, scope: Scope = EVERYTHING) -> list[StoredAsset]:
    """Return every copy of each asset, the latest first."""
    condition, values = view.condition(scope)
    query = f"""SELECT facts, sources.* FROM assets CROSS JOIN sources ON source = id
                WHERE {condition} ORDER BY {latest_first()}"""
    return [
        StoredAsset(Source(*source), msgspec.msgpack.decode(facts, type=Asset))
        for facts, *source in view.db.execute(query, values)
    ]


def stored_assets(view: View, scope: Scope = EVERYTHING) -> list[StoredAsset]:
    """Return each asset once, the latest first."""
    return best_copies(asset_copies(view, scope), attrgetter("source"), view.machines.own)


def uses_of(view: View, subject: bytes) -> list[tuple[DeviceId, Use]]:
    """Return each indexed use of an asset once, with the machine that recorded it, the earliest first."""
    uses = set()
    for (arrival,) in view.db.execute("SELECT arrival FROM asset_uses WHERE subject = ?", (subject,)).fetchall():
        record = record_at(view.store, arrival)
        if record and view.allows_entries([record.entry]):
            uses.add((record.entry.header.author, record.entry.read(Use)))
    return sorted(uses, key=lambda pair: pair[1].time)


def logged_uses(view: View, subject: bytes) -> Iterator[Use]:
    """Yield an asset's uses from the log, which may be ahead of the index."""
    for row in view.store.entry_rows_of(subject):
        entry = view.store.whole(row.entry.hash) if row.entry.header.kind == USE else None
        if entry and view.allows_entries([entry]):
            with suppress(Malformed):
                yield entry.read(Use)


def availability_of(view: View, stored: StoredAsset) -> Availability:
    """Say whether this machine has an asset's bytes."""
    query = f"SELECT total(kind IN (?, ?) AND state = {HELD}), total(kind = ?) FROM entries WHERE subject = ?"
    values = PIECE, SCRUB, TOMBSTONE, attached(stored.source.subject)
    held, tombstones = view.store.db.execute(query, values).fetchone()
    if held >= len(stored.asset.offsets):
        return "here"
    return "erased" if tombstones else "arriving"


def was_masked(view: View, subject: bytes, kind: str, author: DeviceId) -> bool:
    """Say whether one of an author's entries has been replaced by a copy with a secret masked."""
    rows = view.store.entry_rows_of(subject)
    replaced = {hash_ for row in rows if row.entry.header.kind == SCRUB for hash_ in row.entry.header.replaces}
    erased = (row.entry.header for row in rows if row.state == ERASED and row.entry.hash in replaced)
    return any((header.kind, header.author) == (kind, author) for header in erased)


def assemble(view: View, stored: StoredAsset, into: BufferedRandom) -> Assembly:
    """Write an asset's bytes into an empty file, and say how well they match. Call it off the event loop.

    Bytes with another SHA-256 count as masked only if they come from the author, or from one who may erase for them.
    """
    source, asset = stored
    written_by: dict[int, Header] = {}  # by offset
    for header, piece in _pieces(view, source.subject, source.author):
        if piece.offset in asset.offsets:
            into.seek(piece.offset)
            into.write(piece.data[: asset.size - piece.offset])
            written_by[piece.offset] = header
    if len(written_by) < len(asset.offsets) or into.seek(0, os.SEEK_END) != asset.size:
        return "partial"
    if sha256_of(into) == asset.sha256:
        return "exact"
    rosters = view.machines.rosters
    if all(rosters[header.space].may_erase(header.author, source.author) for header in written_by.values()):
        return "masked"
    return "partial"


def sha256_of(file: BufferedRandom) -> bytes:
    """Return the digest of a whole file, and leave the file at its start."""
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").digest()
    file.seek(0)
    return digest


def stored_offsets(view: View, subject: bytes, space: SpaceId, file: BufferedRandom) -> set[int]:
    """Return the offsets at which a space already holds the very bytes of a file. Call it off the event loop."""
    return {
        piece.offset
        for header, piece in _pieces(view, subject)
        if header.space == space and piece.data == os.pread(file.fileno(), PIECE_BYTES, piece.offset)
    }


def _pieces(view: View, subject: bytes, author: DeviceId = b"") -> Iterator[tuple[Header, Piece]]:
    """Yield an asset's undamaged pieces. Its author's come last, so that nobody else's can displace them."""
    headers_only = [row.entry for row in view.store.entry_rows_of(attached(subject))]
    for listed in sorted(headers_only, key=lambda entry: (entry.header.author == author, entry.header.clock)):
        whole = view.store.whole(listed.hash)
        if not whole:
            continue
        entry = unwrap(whole, ())
        if entry.header.kind == PIECE:
            with suppress(Malformed):
                check_payload(whole.header, whole.signed.payload or b"")
                yield whole.header, entry.read(Piece)
