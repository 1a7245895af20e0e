"""Part of forgetting a secret: erasing the bytes of assets in which it cannot be masked. Their masked text stays."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from crdt.assets import ASSET, PIECE
from crdt.clock import wall_ms
from crdt.erasure import Tombstone
from crdt.errors import PeerError
from crdt.forgetting import ATTACHED, attached, tombstones
from crdt.secrets import Fingerprint, identity_of
from peer.features.assets.examining import Examiner
from peer.features.assets.scratch import scratch_files
from peer.features.assets.state import CLEARED
from peer.memory.queries.assets import StoredAsset, assemble, asset_copies, was_masked
from peer.memory.unrestricted import UnrestrictedMemory
from peer.memory.view import View
from peer.runtime.call import Call
from peer.runtime.machine import Machine


async def erase_bytes_with_secrets(machine: Machine) -> None:
    """Erase the bytes of each asset that still holds a forgotten secret, where this machine has the right to."""
    memory = UnrestrictedMemory(Call(machine))
    log = memory.log
    fingerprints = list(log.fingerprints)
    searched_for = identity_of(fingerprints)
    view = await memory.caught_up()
    for stored in asset_copies(view):
        source = stored.source
        if log.generation(attached(source.subject)) is None:
            continue
        if CLEARED.get(machine, source.subject.hex()) == searched_for:
            continue
        holds_secret = await asyncio.to_thread(_holds_secret, machine, view, stored, fingerprints)
        if holds_secret and log.rosters[source.space].may_erase(log.me, source.author):
            await log.append(tombstones(log, attached(source.subject), Tombstone(ATTACHED, wall_ms())))
        elif holds_secret is False:
            await CLEARED.put(machine, source.subject.hex(), searched_for)


def _holds_secret(
    machine: Machine, view: View, stored: StoredAsset, fingerprints: Sequence[Fingerprint]
) -> bool | None:
    """Say whether an asset's bytes hold a forgotten secret, or were spoiled by masking one.

    Return None when too little of it is here to tell.
    """
    source, asset = stored
    if not asset.plain and was_masked(view, attached(source.subject), PIECE, source.author):
        return True
    # A secret that was masked in the asset's facts may have been in its extracted text, and so in its bytes.
    maybe_in_text = not asset.plain and source.said > 0 and was_masked(view, source.subject, ASSET, source.author)
    with suppress(PeerError), scratch_files(machine) as new_file:
        file = new_file()
        assembly = assemble(view, stored, file)
        if assembly == "masked" and not asset.plain:
            return True
        if assembly != "partial":
            examiner = Examiner(fingerprints, None, new_file)
            extracted = examiner.extract_text(file)
            if examiner.first_secret(file, extracted.file):
                return True
            return maybe_in_text and bool(extracted.remark)  # the text cannot be read, so it cannot be ruled out
    return True if maybe_in_text else None
