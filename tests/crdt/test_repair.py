"""Damage to the stored log is found, and repaired from itself or from another machine."""

import os

import pytest

from crdt.audit import Audit, examine
from crdt.erasure import Tombstone
from crdt.forgetting import tombstones
from tests.support.logs import memory_log, paired, sync, texts, write

TEXT = "(SELECT min(id) + 1 FROM entries WHERE kind = 'text')"
TOMBSTONE = "(SELECT id FROM entries WHERE kind = 'tombstone')"
ADMISSION = "(SELECT max(id) FROM entries WHERE kind = 'admission')"
LAST = "(SELECT max(id) FROM entries)"
REPAIRED_ALONE = [
    f"UPDATE entries SET hash = randomblob(32) WHERE id = {TEXT}",
    f"UPDATE entries SET kind = 'other', sequence = 99, subject = randomblob(16) WHERE id = {TEXT}",
    f"UPDATE entries SET linked = 0 WHERE id = {TEXT}",
    f"UPDATE entries SET state = 2 WHERE id = {TEXT}",
    "DELETE FROM heads",
    "UPDATE heads SET sequence = 77",
    f"INSERT INTO heads SELECT hash, space, author, sequence FROM entries WHERE id = {TEXT}",
]
REPAIRED_BY_OTHERS = [
    *(f"UPDATE entries SET header = randomblob(150) WHERE id = {row}" for row in (TEXT, TOMBSTONE, LAST)),
    f"UPDATE entries SET signature = zeroblob(64) WHERE id IN ({TEXT}, {ADMISSION})",
    f"UPDATE entries SET signature = 7, header = 'text' WHERE id = {TEXT}",
    f"UPDATE payloads SET payload = randomblob(40) WHERE entry IN ({TEXT}, {TOMBSTONE})",
    f"DELETE FROM payloads WHERE entry = {TEXT}",
    f"DELETE FROM entries WHERE id BETWEEN {TEXT} AND {TEXT} + 3",
    f"DELETE FROM entries WHERE id = {LAST}",
]


def audit_of(log):
    audit = Audit()
    list(examine(log.store, audit))
    return audit


async def damaged_pair(damage):
    """Return a log that was reopened after this SQL damaged it, and a paired log with intact copies."""
    log, other = await paired("damaged", "intact")
    entries = [await write(log, text) for text in ("a", "b", "forgotten", "c", "d")]
    await log.append(tombstones(log, entries[2].header.subject, Tombstone("text", 0)))
    await write(log, "e")
    await sync(log, other)
    assert not audit_of(log).faults
    log.store.db.executescript(damage)
    return await memory_log("damaged", copy_of=log), other


@pytest.mark.parametrize("damage", REPAIRED_ALONE + REPAIRED_BY_OTHERS)
async def test_damage_is_found_and_repaired_under_the_same_key(damage):
    log, other = await damaged_pair(damage)
    key = log.me
    assert audit_of(log).faults
    await log.repair(audit_of(log))
    if damage in REPAIRED_BY_OTHERS:
        await sync(log, other)
    assert not audit_of(log).faults
    assert not log.store.damaged
    assert log.me == key
    assert texts(log) == list("abcde")
    assert log.fingerprint() == other.fingerprint()


async def test_a_corrupt_body_is_kept_until_an_intact_copy_comes():
    zero_salt = f"UPDATE payloads SET payload = cast(zeroblob(16) || substr(payload, 17) AS BLOB) WHERE entry = {TEXT}"
    log, other = await damaged_pair(zero_salt)
    also_corrupt = await memory_log("also", copy_of=other)
    also_corrupt.store.db.executescript(zero_salt)
    await log.repair(audit_of(log))
    await sync(log, also_corrupt)
    assert audit_of(log).corrupt_bodies
    assert texts(log) == list("abcde")
    await sync(log, other)
    assert not audit_of(log).faults
    assert texts(log) == list("abcde")


async def test_more_damage_than_a_page_is_repaired_in_one_sync():
    log, other = await paired("damaged", "intact")
    for _ in range(4):
        await write(log, os.urandom(600_000))
    await sync(log, other)
    log.store.db.executescript("UPDATE payloads SET payload = x'00' WHERE length(payload) > 100000")
    await log.repair(audit_of(log))
    assert len(log.store.damaged) == 4
    await sync(log, other)
    assert not audit_of(log).faults
