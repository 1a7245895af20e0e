"""Finding a forgotten secret in the log, from its fingerprints alone."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from crdt import sessions
from crdt.erasure import SCRUB
from crdt.errors import PeerError
from crdt.items import ITEM, read_item
from crdt.messages import Broadcast, Speaker
from crdt.quarantine import reissued_intact
from crdt.replay import Update
from crdt.scrubs import content_of
from crdt.secrets import MASK, MAX_SECRET, MIN_SECRET, Fingerprint, fingerprint_of, found_in
from crdt.store import Store
from peer import agents
from peer.memory.indexing.service import Progress
from peer.memory.view import View
from peer.runtime.machine import Machine

BATCH_BYTES = 2 << 20
_HOME = re.compile(r"/(?:home|Users)/[^/]+")
_SHAPES = sessions.Chunk, sessions.Place, sessions.Parent, Broadcast, Speaker, Update
# Masking one of these would make entries unreadable.
FORMAT_WORDS = [
    *(name for shape in _SHAPES for name in shape.__struct_fields__),
    *(value for name, value in vars(sessions).items() if name.isupper() and isinstance(value, str)),
    *("subagent", "continuation", "fields", "deleted"),
]


def spellings(secret: str) -> list[bytes]:
    """Return the ways in which transcripts write a text: as it is, with CRLF, and inside JSON."""
    escaped = (json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (False, True))
    forms = {form.encode() for form in (secret, secret.replace("\n", "\r\n"), *escaped)}
    return sorted(form for form in forms if len(form) <= MAX_SECRET)


def fingerprints_of(secret: str, time: int, *, spares_names: bool = False) -> list[Fingerprint]:
    """Return a fingerprint for each spelling of a secret. Raise if the text cannot be forgotten."""
    size = len(secret.encode())
    if not MIN_SECRET <= size <= MAX_SECRET // 2:
        raise PeerError(f"A secret has {MIN_SECRET} to {MAX_SECRET // 2:,} bytes, and this has {size:,}.")
    if not secret.strip(MASK.decode()) or any(secret in word for word in FORMAT_WORDS):
        raise PeerError("That text is part of Peer's own format.", hint="Give it with some of what surrounds it.")
    return [fingerprint_of(form, time, spares_names=spares_names) for form in spellings(secret)]


def named_by(view: View, secret: str, environment: Mapping[str, str]) -> str:
    """Return what Peer could no longer find if a secret were masked in names too, such as "an agent", or "".

    A secret that is only a part of a project's name, as a customer is of `shop-acme`, is masked there as well.
    """
    sources = view.copies()
    if any(secret in name for name in (*agents.names(), *view.agents())):
        return "an agent"
    if any(secret in source.session for source in sources):
        return "a session"
    places = [place for project in view.projects.all for place in project.evidence]
    paths = {path for place in places for path in (place.root, place.main_root, place.remote, place.remote_alias)}
    paths.update(source.store for source in sources)
    homes = [home[0] for home in map(_HOME.match, paths) if home]
    if any(secret in home for home in (*homes, environment.get("HOME", ""))):
        return "a home folder"
    if any(f"/{secret.strip('/')}/" in f"/{path}/" for path in paths if path):
        return "a project or its folder"
    return ""


class Scan(NamedTuple):
    """What one batch of entries held."""

    arrival: int  # the batch's last arrival number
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
        scan = await asyncio.to_thread(_scan, machine.log_path, fingerprints, after, last)
        yield scan
        after = scan.arrival


def not_worth_quarantine(log: Path, fingerprints: Sequence[Fingerprint]) -> list[bytes]:
    """Return the hashes of the quarantined entries that hold a secret, or that a masked copy has replaced."""
    with closing(Store.open(log)) as store:
        hashes = reissued_intact(store)
        if not fingerprints:
            return hashes
        for subject in store.quarantined_subjects():
            entries = store.quarantined_of(subject)
            hashes += [entry.hash for entry in entries if found_in(content_of(entry), fingerprints)]
            updates = [entry for entry in entries if entry.header.kind.startswith(ITEM)]
            if updates and found_in(read_item(updates).text.encode(), fingerprints):
                hashes += [update.hash for update in updates]
        return hashes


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
