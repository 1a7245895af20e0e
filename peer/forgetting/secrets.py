"""Finding a forgotten secret in the log, from its fingerprints alone."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from crdt import sessions
from crdt.erasure import SCRUB
from crdt.errors import PeerError
from crdt.items import ITEM, Update, read_item
from crdt.messages import Broadcast, Speaker
from crdt.scrubs import content_of
from crdt.secrets import MASK, MAX_SECRET, MIN_SECRET, Fingerprint, fingerprint_of, found_in
from crdt.store import Store
from peer.indexing.service import Progress
from peer.machine import Machine

BATCH_BYTES = 2 << 20
_SHAPES = sessions.Chunk, sessions.Place, sessions.Parent, Broadcast, Speaker, Update
# Masking one of these would make entries unreadable.
STRUCTURE = [
    *(name for shape in _SHAPES for name in shape.__struct_fields__),
    *(value for name, value in vars(sessions).items() if name.isupper() and isinstance(value, str)),
    *("subagent", "continuation", "fields", "deleted"),
]


def spellings(secret: str) -> list[bytes]:
    """Return the ways in which transcripts write a text: as it is, with CRLF, and inside JSON."""
    escaped = (json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (False, True))
    forms = {form.encode() for form in (secret, secret.replace("\n", "\r\n"), *escaped)}
    return sorted(form for form in forms if len(form) <= MAX_SECRET)


def fingerprints_of(secret: str, time: int) -> list[Fingerprint]:
    size = len(secret.encode())
    if not MIN_SECRET <= size <= MAX_SECRET // 2:
        raise PeerError(f"A secret has {MIN_SECRET} to {MAX_SECRET // 2:,} bytes, and this has {size:,}.")
    if not secret.strip(MASK.decode()) or any(secret in word for word in STRUCTURE):
        raise PeerError("That text is part of Peer's own format.", hint="Give it with some of what surrounds it.")
    return [fingerprint_of(form, time) for form in spellings(secret)]


class Scan(NamedTuple):
    arrival: int  # how far it came
    holding: set[bytes]  # the subjects in which a secret stands
    scrubbed: set[bytes]  # those with a masked copy, which may have to be merged with another


async def scans(
    machine: Machine, fingerprints: Sequence[Fingerprint], after: int, progress: Progress | None
) -> AsyncIterator[Scan]:
    """Look through the entries that have arrived since a number, a batch at a time and off the event loop."""
    last = machine.store.last_arrival()
    while after < last:
        if progress:
            progress("Looking for the secret", after, last)
        found = await asyncio.to_thread(_scan, machine.log_path, fingerprints, after, last)
        yield found
        after = found.arrival


def in_quarantine(log: Path, fingerprints: Sequence[Fingerprint]) -> list[bytes]:
    """Return the entries that are kept for rescue, and hold a secret."""
    with closing(Store.open(log)) as store:
        kept = (entry for subject in store.quarantined_subjects() for entry in store.quarantined_of(subject))
        return [entry.hash for entry in kept if found_in(content_of(entry), fingerprints)]


def _scan(log: Path, fingerprints: Sequence[Fingerprint], after: int, last: int) -> Scan:
    with closing(Store.open(log)) as store:
        records = store.records_after(after, BATCH_BYTES)
        entries = [entry for _, entry in records]
        holding = {entry.header.subject for entry in entries if found_in(content_of(entry), fingerprints)}
        # A secret that was typed in two edits stands in neither.
        for subject in {entry.header.subject for entry in entries if entry.header.kind.startswith(ITEM)} - holding:
            item = read_item(entry for _, entry in store.records_of(subject) if entry.header.kind.startswith(ITEM))
            if found_in(item.text.encode(), fingerprints):
                holding.add(subject)
    scrubbed = {entry.header.subject for entry in entries if entry.header.kind == SCRUB}
    return Scan(records[-1].arrival if records else last, holding, scrubbed)
