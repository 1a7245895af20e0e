"""Which erased bodies are kept for a while, in case the device that erased them was stolen."""

from collections.abc import Collection
from contextlib import suppress

from crdt.clock import DAY_MS
from crdt.entry import Entry
from crdt.erasure import REISSUES, TOMBSTONE, Erasers, Tombstone
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.items import copies_in, read_item
from crdt.keys import DeviceId
from crdt.scrubs import is_masked_copy, scrub_in
from crdt.secrets import MASK
from crdt.store import Store

BULK_SUBJECTS = 50  # when other devices erase more sessions, notes and the like in a day, the bodies go to quarantine
QUARANTINE_MS = 7 * DAY_MS


def is_repeated(tombstone: Entry) -> bool:
    """Say whether a tombstone only carries out what another device asked for."""
    with suppress(Malformed):
        return tombstone.read(Tombstone).repeated
    return False


def counts_towards_bulk(eraser: Entry, erased: Entry, me: DeviceId, store: Store) -> bool:
    """Say whether a tombstone or scrub takes content away on another device's word."""
    is_mine = eraser.header.author == me
    if eraser.header.kind == TOMBSTONE:
        return not is_mine or is_repeated(eraser)
    scrub = scrub_in(eraser)
    if is_mine:
        # A copy with nothing masked has lost events, and any own device can list those.
        return scrub is not None and not scrub.ranges
    original = store.whole(erased.hash) if scrub else None
    return not (scrub and original and is_masked_copy(scrub, original))


def erased_in_bulk(subjects: Collection[bytes], erasers: Erasers) -> set[bytes]:
    """Return those of one day's erased subjects that are too many.

    Items that are being reissued count apart, since most will prove to have kept their content.
    """
    reissued = {subject for subject in subjects if _is_reissued(subject, erasers)}
    bulk: set[bytes] = set()
    for group in reissued, set(subjects) - reissued:
        if count_without_attached(group) > BULK_SUBJECTS:
            bulk |= group
    return bulk


def count_without_attached(subjects: Collection[bytes]) -> int:
    """Count subjects, taking each together with what is attached to it."""
    return len(set(subjects) - set(map(attached, subjects)))


def _is_reissued(subject: bytes, erasers: Erasers) -> bool:
    generations = [entry.header.generation for entry in erasers.of(subject) if entry.header.kind == TOMBSTONE]
    return bool(generations) and all(generation & REISSUES != REISSUES for generation in generations)


def reissued_intact(store: Store) -> list[bytes]:
    """Return the quarantined updates of the items that have been written again, with only a secret masked."""
    hashes = []
    for subject in store.quarantined_subjects():
        held = copies_in(entry for _, entry in store.records_of(subject))
        if not held:
            continue
        for space, updates in copies_in(store.quarantined_of(subject)).items():
            if space in held and _is_masked_item(held[space][:1], updates):
                hashes += [update.hash for update in updates]
    return hashes


def _is_masked_item(reissue: list[Entry], updates: list[Entry]) -> bool:
    new, old = read_item(reissue), read_item(updates)
    new_text, old_text = new.text.encode(), old.text.encode()
    if len(new_text) != len(old_text) or len(new.fields) != len(old.fields):
        return False
    changed = bytes(byte for byte, before in zip(new_text, old_text, strict=True) if byte != before)
    return not changed.strip(MASK) and 2 * len(changed) <= len(old_text)
