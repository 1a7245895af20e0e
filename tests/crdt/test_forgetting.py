from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, new_subject
from crdt.erasure import Tombstone
from crdt.forgetting import fresh_start, may_forget, tombstones
from crdt.items import NOTE, edit_item, read_item
from crdt.log import statement_draft
from crdt.membership import founding, leave, missing_cards, revocations, written_after_revocation
from crdt.roster import Admission
from crdt.scrubs import content_of, scrubbing, unwrap
from crdt.secrets import FINGERPRINT, FINGERPRINTS, fingerprint_of
from crdt.sessions import CHUNK
from tests.support.logs import memory_log, pair, paired, sync, texts, write


async def forget(log, *subjects):
    await log.append([draft for subject in subjects for draft in tombstones(log, subject, Tombstone("text", 0))])


async def scrub(log, subject, secret=None):
    if secret:
        await log.append([Draft(FINGERPRINT, FINGERPRINTS, pack(fingerprint_of(secret, 0)))])
    await log.append(scrubbing(log, subject, log.fingerprints, 0).drafts)


def stored_content(log):
    return b"\n".join(content_of(record.entry) for record in log.store.records_after(0, 1 << 30))


def texts_of_copies(log, subject):
    return {unwrap(record.entry, log.personal.authors).read(str) for record in log.store.records_of(subject)}


async def team():
    """Return an admin, a plain member, and the space that they share."""
    admin = await memory_log("admin")
    member = await memory_log("member")
    space, drafts = founding(admin, "team")
    await admin.append([*drafts, statement_draft(Admission(member.me), space)])
    await member.accept(admin.proof(space))
    await member.append(missing_cards(member))
    return admin, member, space


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=300), st.binary(min_size=6, max_size=40), st.binary(max_size=300))
def test_a_fingerprint_finds_its_secret_wherever_it_stands(before, secret, after):
    data = before + secret + after
    expected = [(start, start + len(secret)) for start in range(len(data)) if data.startswith(secret, start)]
    assert list(fingerprint_of(secret, 0).find(data)) == expected
    assert not list(fingerprint_of(secret, 0).find(secret[:-1]))


async def test_concurrent_scrubs_merge_and_later_writes_are_masked():
    laptop, desktop = await paired("laptop", "desktop")
    subject = (await write(laptop, "first-secret and second-secret stay out")).header.subject
    await sync(laptop, desktop)
    await scrub(laptop, subject, b"first-secret")
    await scrub(desktop, subject, b"second-secret")
    await sync(laptop, desktop)
    await scrub(desktop, subject)
    await write(laptop, "second-secret again")
    await sync(laptop, desktop)
    for log in laptop, desktop:
        assert texts_of_copies(log, subject) == {"************ and ************* stay out"}
        assert b"secret" not in stored_content(log)
        assert not scrubbing(log, subject, log.fingerprints, 0).drafts


async def test_a_note_scrubbed_in_two_places_is_not_doubled():
    laptop, desktop = await paired("laptop", "desktop")
    subject = new_subject()
    await laptop.append([Draft(NOTE, subject, edit_item([], 1, "first-secret, second-secret", {"tag/a": True}))])
    await sync(laptop, desktop)
    await scrub(laptop, subject, b"first-secret")
    await scrub(desktop, subject, b"second-secret")
    await sync(laptop, desktop)
    await scrub(laptop, subject)
    await sync(laptop, desktop)
    for log in laptop, desktop:
        note = read_item(record.entry for record in log.store.records_of_kind(NOTE))
        assert note.text == "************, *************"
        assert note.members("tag") == ["a"]
        assert b"secret" not in stored_content(log)


async def test_unforgetting_allows_a_new_generation_and_the_old_one_stays_erased():
    laptop, desktop = await paired("laptop", "desktop")
    subject = (await write(desktop, "old")).header.subject
    await forget(laptop, subject)
    await laptop.append(fresh_start(laptop, subject))
    await write(laptop, "new", subject=subject)
    await sync(laptop, desktop)
    assert texts(laptop) == texts(desktop) == ["new"]


async def test_a_plain_member_erases_admits_and_revokes_only_itself():
    admin, member, space = await team()
    theirs = await write(admin, "the admin's", space)
    own = await write(member, "the member's", space)
    await sync(admin, member)
    assert may_forget(member, theirs.header.subject) is False
    assert may_forget(member, own.header.subject) is True
    await forget(member, theirs.header.subject, own.header.subject)
    await member.append([statement_draft(Admission(bytes(32), admin=True), space)])
    await sync(admin, member)
    assert texts(admin) == texts(member) == ["the admin's"]
    assert admin.rosters[space].members == {admin.me, member.me}
    assert not revocations(member, admin.me, space)


async def test_a_teammate_gets_the_space_and_nothing_personal():
    admin, member, space = await team()
    await write(admin, "shared", space)
    await write(admin, "personal")
    await sync(admin, member)
    assert texts(member) == ["shared"]


async def test_revoking_voids_later_admissions_and_marks_later_writes():
    laptop, stolen, desktop = await paired("laptop", "stolen", "desktop")
    honest = await write(stolen, "before")
    for log in stolen, desktop, stolen:
        await sync(laptop, log)
    await laptop.append(revocations(laptop, stolen.me, PERSONAL))
    thief = await memory_log("thief")
    await pair(stolen, thief)
    planted = await write(stolen, "after")
    await sync(stolen, desktop)
    await sync(laptop, desktop)
    assert laptop.personal.members == desktop.personal.members == {laptop.me, desktop.me}
    assert planted.hash in written_after_revocation(laptop)
    assert honest.hash not in written_after_revocation(laptop)
    await write(desktop, "new")
    await sync(stolen, desktop)
    assert "new" not in texts(stolen)


async def test_a_bulk_erasure_from_elsewhere_is_hidden_and_leaving_brings_it_back():
    laptop, stolen = await paired("laptop", "stolen")
    subjects = [(await write(laptop, f"session {number}", kind=CHUNK)).header.subject for number in range(61)]
    await forget(laptop, subjects.pop())
    await sync(laptop, stolen)
    await forget(stolen, *subjects)
    await sync(laptop, stolen)
    assert texts(laptop, CHUNK) == []
    assert len(laptop.store.quarantined()) == 60

    await leave(laptop)
    fresh = await memory_log("fresh")
    await pair(laptop, fresh)
    await sync(laptop, fresh)
    assert laptop.personal.members == {laptop.me, fresh.me}
    assert len(texts(fresh, CHUNK)) == 60
    assert fresh.store.counts()["owed"] == 0
    assert laptop.fingerprint() == fresh.fingerprint()
