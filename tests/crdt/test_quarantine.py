"""Every way of erasing counts towards the quarantine, and masking does not."""

import pytest

from crdt.body import compress, pack
from crdt.entry import Draft, new_subject
from crdt.erasure import REISSUES, SCRUB, TOMBSTONE, Tombstone
from crdt.forgetting import attached, tombstones, tombstones_with_attached
from crdt.quarantine import BULK_SUBJECTS, reissued_intact
from crdt.scrubs import Scrub, content_of, scrubbing
from crdt.secrets import fingerprint_of, masked
from tests.support.logs import paired, sync, write
from tests.support.memory import note, session

SECRET = b"wombatlantern7"
TEXT = f"a precious thought, with {SECRET.decode()} somewhere in the middle of it"


def scrub_of(entry, body):
    return [Draft(SCRUB, entry.header.subject, pack(body), generation=0, replaces=(entry.hash,))]


def masked_copy(entry, start, end):
    copy = compress(masked(content_of(entry), [(start, end)]))
    return scrub_of(entry, Scrub(entry.header.kind, entry.header.author, [(start, end)], copy))


ERASING = {
    "tombstone": lambda entry: [Draft(TOMBSTONE, entry.header.subject, pack(None), generation=REISSUES)],
    "tombstone of a reissue": lambda entry: [Draft(TOMBSTONE, entry.header.subject, pack(Tombstone(SCRUB, 0)))],
    "empty scrub": lambda entry: scrub_of(entry, None),
    "foreign body": lambda entry: scrub_of(entry, Scrub(entry.header.kind, entry.header.author, [], pack("other"))),
    "all masked": lambda entry: masked_copy(entry, 0, len(content_of(entry))),
    "unreadable": lambda entry: masked_copy(entry, 0, 6),
}


async def stored_on_both(drafts):
    laptop, other = await paired("laptop", "other")
    entries = await laptop.append(drafts)
    await sync(laptop, other)
    return laptop, other, entries


def sessions_or_notes(kind, count):
    return [session(f"s{number}", [TEXT]) if kind == "session" else note(TEXT) for number in range(count)]


@pytest.mark.parametrize("kind", ["session", "note"])
@pytest.mark.parametrize("way", ERASING)
@pytest.mark.parametrize(("count", "kept"), [(BULK_SUBJECTS, 0), (BULK_SUBJECTS + 1, BULK_SUBJECTS + 1)])
async def test_erasing_in_bulk_from_elsewhere_is_quarantined(kind, way, count, kept):
    laptop, other, entries = await stored_on_both(sessions_or_notes(kind, count))
    await other.append([draft for entry in entries for draft in ERASING[way](entry)])
    await sync(laptop, other)
    assert not any(laptop.store.whole(entry.hash) for entry in entries)
    assert len(laptop.store.quarantined()) == kept
    assert reissued_intact(laptop.store) == []


@pytest.mark.parametrize("kind", ["session", "note"])
async def test_masking_a_secret_leaves_nothing_in_quarantine_and_does_not_count(kind):
    laptop, other, entries = await stored_on_both(sessions_or_notes(kind, BULK_SUBJECTS + 2))
    fingerprints = [fingerprint_of(SECRET, 0)]
    for entry in entries[1:]:
        await other.append(scrubbing(other, entry.header.subject, fingerprints, 0).drafts)
    await other.append(tombstones(other, entries[0].header.subject, Tombstone(kind, 0)))
    await sync(laptop, other)
    await laptop.drop_from_quarantine(reissued_intact(laptop.store))
    assert laptop.store.quarantined() == []


async def test_what_is_attached_counts_together_with_its_subject():
    subjects = [new_subject() for _ in range(BULK_SUBJECTS)]
    laptop, other = await paired("laptop", "other")
    for subject in subjects:
        await write(laptop, "facts", subject=subject)
        await write(laptop, "bytes", subject=attached(subject))
    await sync(laptop, other)
    for subject in subjects:
        await other.append(tombstones_with_attached(other, subject, Tombstone("asset", 0)))
    await sync(laptop, other)
    assert laptop.store.quarantined() == []


async def test_a_withdrawn_subject_is_not_forgotten_and_leaves_the_quarantine_once_it_is():
    laptop, other, entries = await stored_on_both(sessions_or_notes("session", BULK_SUBJECTS + 1))
    await other.append([draft for entry in entries for draft in scrub_of(entry, None)])
    await sync(laptop, other)
    subject = entries[0].header.subject
    assert laptop.generation(subject) == 0

    await laptop.append(tombstones(laptop, subject, Tombstone("session", 0)))

    assert laptop.store.quarantined_of(subject) == []
    assert len(laptop.store.quarantined()) == BULK_SUBJECTS
