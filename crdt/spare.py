"""A second copy of what a log cannot do without: its key, and the entries that say who may read what."""

from collections.abc import Collection
from contextlib import suppress

import msgspec
from msgspec import Struct

from crdt.audit import is_body_of
from crdt.body import decode
from crdt.entry import Entry, Signed, verify
from crdt.erasure import ERASERS, EVENT_IDS, SCRUB
from crdt.errors import Damaged, Malformed
from crdt.keys import KEY_SIZE, DeviceKey
from crdt.roster import STATEMENTS
from crdt.secrets import FINGERPRINT
from crdt.store import DEVICE, Store

ESSENTIAL = frozenset({*STATEMENTS, *ERASERS, FINGERPRINT, EVENT_IDS})


class Spare(Struct):
    """The content of the spare file. Its entries are checked one by one, and its seed against `device`."""

    seed: bytes = b""
    device: bytes = b""
    entries: list[Signed] = []
    local: list[tuple[str, str, bytes]] = []  # rows of local state

    def verified_entries(self) -> list[Entry]:
        entries = []
        for signed in self.entries:
            with suppress(Malformed):
                entries.append(verify(signed))
        return entries


def read_spare(content: bytes) -> Spare:
    """Return what a spare file holds, which is nothing if it is damaged too."""
    with suppress(Malformed):
        spare = decode(content, Spare)
        if is_key_of(spare.seed, spare.device):
            return spare
    return Spare()


def is_key_of(seed: bytes, device: bytes) -> bool:
    return len(seed) == KEY_SIZE and DeviceKey(seed).device == device


def spare_of(store: Store, kinds: Collection[str], local: list[tuple[str, str, bytes]]) -> bytes:
    """Return the spare file for a log's entries of these kinds. Raise `Damaged` rather than copy a corrupt one."""
    signed = []
    for entry in store.headers_of_kinds(kinds):
        # A scrub's body is a copy of a session or the like. Its header alone says what it erases.
        whole = store.whole(entry.hash) if entry.header.kind != SCRUB else None
        if whole and not is_body_of(entry, whole.signed.payload):
            raise Damaged(f"An entry of the kind {entry.header.kind} is damaged.")
        signed.append((whole or entry).signed)
    if store.damaged:
        raise Damaged("An entry's header is damaged.")
    return msgspec.msgpack.encode(Spare(store.local(DEVICE, "seed", bytes) or b"", store.device(), signed, local))
