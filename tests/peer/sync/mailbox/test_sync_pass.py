"""Syncing through a real folder, between logs that share a clock which the test moves."""

import random
from io import BytesIO

import pytest
from msgspec import msgpack

from crdt.bundle import MAGIC
from crdt.entry import LOCAL, PERSONAL
from crdt.erasure import Tombstone
from crdt.forgetting import tombstones
from crdt.keys import seal
from crdt.log import statement_draft
from crdt.membership import founding, missing_cards, revocations
from crdt.roster import Admission
from peer.sync.mailbox.backends import FolderStore
from peer.sync.mailbox.bundles import read_bundle
from peer.sync.mailbox.state import MailboxAddress
from peer.sync.mailbox.sync_pass import MAX_SMALL, RETENTION_MS, UPLOAD_GRACE_MS, PassCounts, SyncPass
from tests.support.logs import memory_log, pair, sync, texts, write


class FolderMailbox:
    def __init__(self, folder):
        self.folder = folder
        self.time = 1_800_000_000_000

    async def log(self, name, **options):
        return await memory_log(name, lambda: self.time, **options)

    async def paired(self, *names):
        logs = [await self.log(name) for name in names]
        for log in logs[1:]:
            await pair(logs[0], log)
        for log in logs[1:] * 2:
            await sync(logs[0], log)
        return logs

    async def sync(self, *logs):
        backend = FolderStore(self.folder)
        return [
            await SyncPass(log, MailboxAddress(str(self.folder)), backend, self.folder).run(backend.sizes())
            for log in logs
        ]

    def bundles(self):
        return sorted(self.folder.glob("*.bundle"))

    async def readable_by(self, log):
        """Return the texts that a machine's key could take from what lies in the mailbox now."""
        copy = await self.log("copy", copy_of=log)
        for path in self.bundles() * 2:
            await read_bundle(copy, BytesIO(path.read_bytes()).read)
        return texts(copy)


@pytest.fixture
def mailbox(tmp_path):
    return FolderMailbox(tmp_path)


async def test_bundles_go_once_all_have_read_them_and_then_nothing_changes(mailbox):
    one, two, three = await mailbox.paired("laptop", "desktop", "server")
    entry = await write(one, "plain words")
    await write(one, "stays here", LOCAL)
    await mailbox.sync(one, two, one)
    stored = b"".join(path.read_bytes() for path in mailbox.folder.iterdir())
    assert mailbox.bundles()
    assert not any(part in stored for part in (b"plain words", b"laptop", one.me, entry.hash))
    await mailbox.sync(three, one, two, three)
    assert texts(two) == texts(three) == ["plain words"]
    assert not mailbox.bundles()
    before = set(mailbox.folder.iterdir())
    assert await mailbox.sync(one, two, three) == [PassCounts()] * 3
    assert set(mailbox.folder.iterdir()) == before


async def test_whoever_holds_what_is_owed_publishes_it_again(mailbox):
    author, relay, sleeper = await mailbox.paired("author", "relay", "sleeper")
    await write(author, "old news")
    await mailbox.sync(author, relay)
    first = mailbox.bundles()
    mailbox.time += RETENTION_MS + 1
    await mailbox.sync(relay, sleeper)
    assert not set(first) & set(mailbox.bundles())
    assert texts(sleeper) == ["old news"]


async def test_an_object_that_stays_damaged_at_its_full_size_is_replaced(mailbox):
    one, two = await mailbox.paired("one", "two")
    await write(one, "words")
    await mailbox.sync(one)
    (path,) = mailbox.bundles()
    path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    await mailbox.sync(two, one)
    assert texts(two) == []
    mailbox.time += UPLOAD_GRACE_MS + 1
    await mailbox.sync(two, one, two)
    assert texts(two) == ["words"]
    assert not path.exists()


async def test_forgetting_clears_earlier_bundles_and_keeps_the_rest_on_its_way(mailbox):
    one, two, sleeper = await mailbox.paired("one", "two", "sleeper")
    secret = await write(one, "secret")
    await write(one, "kept")
    await mailbox.sync(one, two)
    assert await mailbox.readable_by(sleeper) == ["kept", "secret"]
    await two.append(tombstones(two, secret.header.subject, Tombstone("text", 0)))
    await mailbox.sync(two)
    assert await mailbox.readable_by(sleeper) == ["kept"]
    await mailbox.sync(one, sleeper)
    assert texts(one) == texts(sleeper) == ["kept"]


async def test_revoking_clears_what_was_sealed_to_a_machine_and_seals_nothing_new(mailbox):
    one, two, lost = await mailbox.paired("one", "two", "lost")
    await write(one, "before")
    await mailbox.sync(one)
    assert await mailbox.readable_by(lost) == ["before"]
    await one.append(revocations(one, lost.me, PERSONAL))
    await write(one, "after")
    await mailbox.sync(one)
    assert await mailbox.readable_by(lost) == []
    await write(lost, "planted")
    await mailbox.sync(lost, one, two)
    assert texts(one) == ["after", "before"]
    assert "after" in texts(two)
    assert texts(lost) == ["planted"]


async def test_old_and_torn_objects_go_too_when_a_machine_is_revoked(mailbox):
    one, two, lost = await mailbox.paired("one", "two", "lost")
    await write(two, "before")
    await mailbox.sync(lost, two)
    for torn in mailbox.bundles():
        torn.write_bytes(torn.read_bytes()[:-1])
    await mailbox.sync(one)
    mailbox.time += RETENTION_MS + 1
    earlier = set(mailbox.folder.iterdir())
    await one.append(revocations(one, lost.me, PERSONAL))
    await mailbox.sync(one)
    assert not earlier & set(mailbox.folder.iterdir())


async def test_leaving_a_space_is_told_through_the_mailbox(mailbox):
    admin, mate = await mailbox.log("admin"), await mailbox.log("mate")
    space, drafts = founding(admin, "team")
    await admin.append([*drafts, statement_draft(Admission(mate.me), space)])
    await mate.accept(admin.proof(space))
    await mate.append(missing_cards(mate))
    await mailbox.sync(mate, admin, mate)
    await mate.append(revocations(mate, mate.me, space))
    await mailbox.sync(mate, admin)
    await write(admin, "later", space)
    await mailbox.sync(admin, mate, admin, mate)
    assert admin.shared_with(mate.me) == []
    assert texts(mate) == []
    assert list(mailbox.folder.iterdir()) == []


async def test_a_teammate_reads_one_space_and_strangers_share_the_folder_unharmed(mailbox):
    mine, other = await mailbox.paired("mine", "other")
    strangers = await mailbox.paired("stranger", "its other")
    mate = await mailbox.log("mate")
    space, drafts = founding(mine, "team")
    await mine.append([*drafts, statement_draft(Admission(mate.me), space)])
    await mate.accept(mine.proof(space))
    await mate.append(missing_cards(mate))
    await write(mine, "personal")
    await write(mine, "shared", space)
    await write(strangers[0], "theirs")
    await mailbox.sync(strangers[0], *[mate, mine, other] * 2, strangers[1])
    assert texts(mate) == ["shared"]
    assert texts(other) == ["personal"]
    assert texts(strangers[1]) == ["theirs"]


async def test_small_bundles_do_not_pile_up_for_a_machine_that_is_off(mailbox):
    one, off = await mailbox.paired("one", "off")
    for number in range(MAX_SMALL + 5):
        mailbox.time += 1
        await write(one, str(number))
        await mailbox.sync(one)
    assert len(mailbox.bundles()) < 10
    assert len(await mailbox.readable_by(off)) == MAX_SMALL + 5


@pytest.mark.parametrize("seed", range(12))
async def test_machines_converge_through_a_mailbox_that_loses_and_tears_objects(mailbox, seed):
    chance = random.Random(seed)
    logs = await mailbox.paired("a", "b", "c")
    written = []
    for step in range(40):
        log = chance.choice(logs)
        objects = sorted(mailbox.folder.iterdir())
        roll = chance.random()
        mailbox.time += 1
        if roll < 0.35:
            written.append((await write(log, str(step))).read(str))
        elif roll < 0.4 and len(logs) < 5:
            logs.append(await mailbox.log("clone", copy_of=log))
            await write(log, "original")
            await write(logs[-1], "clone")
            written += ["original", "clone"]
        elif roll < 0.55 and objects:
            path = chance.choice(objects)
            if roll < 0.48:
                path.unlink()
            else:
                path.write_bytes(path.read_bytes()[: chance.randrange(900)])
        else:
            await mailbox.sync(log)
    for _ in range(10):
        mailbox.time += UPLOAD_GRACE_MS + 1
        await mailbox.sync(*logs)
    assert [texts(log) for log in logs] == [sorted(written)] * len(logs)
    assert len({log.fingerprint() for log in logs}) == 1


async def test_objects_with_a_short_ciphertext_of_any_length_are_damaged_and_stop_nothing(mailbox):
    laptop, desktop = await mailbox.paired("laptop", "desktop")
    keys = [1, [*(bytes(size) for size in range(90)), seal(desktop.key.sealing_key, bytes(32))]]
    for size in range(60):
        records = [msgpack.encode(record) for record in (keys, [2, bytes(size)], [3])]
        content = MAGIC + b"".join(len(record).to_bytes(4) + record for record in records)
        (mailbox.folder / f"{size:028x}.bundle").write_bytes(content)
        assert (await read_bundle(desktop, BytesIO(content).read)).damage
    await write(laptop, "gets through")
    await mailbox.sync(laptop, desktop)
    assert texts(desktop) == ["gets through"]
