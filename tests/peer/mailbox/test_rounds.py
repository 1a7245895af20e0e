"""Visits to a real folder, by logs that share a clock which the test moves."""

import random
from io import BytesIO

import pytest

from crdt.entry import LOCAL, PERSONAL
from crdt.erasure import Tombstone
from crdt.forgetting import tombstones
from crdt.log import statement_draft
from crdt.membership import founding, missing_cards, revocations
from crdt.roster import Admission
from peer.mailbox.bundles import take_in
from peer.mailbox.rounds import KEPT_MS, MAX_SMALL, PATIENCE_MS, Moved, Round
from peer.mailbox.shelves import Address, Folder
from tests.support.logs import memory_log, pair, sync, texts, write


class Box:
    def __init__(self, folder):
        self.folder, self.time = folder, 1_800_000_000_000

    async def log(self, name, **options):
        return await memory_log(name, lambda: self.time, **options)

    async def paired(self, *names):
        logs = [await self.log(name) for name in names]
        for log in logs[1:]:
            await pair(logs[0], log)
        for log in logs[1:] * 2:
            await sync(logs[0], log)
        return logs

    async def visit(self, *logs):
        shelf = Folder(self.folder)
        return [await Round(log, Address(str(self.folder)), shelf, self.folder).run(shelf.sizes()) for log in logs]

    def bundles(self):
        return sorted(self.folder.glob("*.bundle"))

    async def readable_by(self, log):
        """Return the texts that a machine's key could take from what lies in the mailbox now."""
        copy = await self.log("copy", copy_of=log)
        for path in self.bundles() * 2:
            await take_in(copy, BytesIO(path.read_bytes()).read)
        return texts(copy)


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path)


async def test_bundles_go_once_all_have_read_them_and_then_nothing_changes(box):
    one, two, three = await box.paired("laptop", "desktop", "server")
    entry = await write(one, "plain words")
    await write(one, "stays here", LOCAL)
    await box.visit(one, two, one)
    stored = b"".join(path.read_bytes() for path in box.folder.iterdir())
    assert box.bundles() and not any(part in stored for part in (b"plain words", b"laptop", one.me, entry.hash))
    await box.visit(three, one, two, three)
    assert texts(two) == texts(three) == ["plain words"] and not box.bundles()
    before = set(box.folder.iterdir())
    assert await box.visit(one, two, three) == [Moved()] * 3 and set(box.folder.iterdir()) == before


async def test_whoever_holds_what_is_owed_publishes_it_again(box):
    author, relay, sleeper = await box.paired("author", "relay", "sleeper")
    await write(author, "old news")
    await box.visit(author, relay)
    first = box.bundles()
    box.time += KEPT_MS + 1
    await box.visit(relay, sleeper)
    assert not set(first) & set(box.bundles()) and texts(sleeper) == ["old news"]


async def test_an_object_that_stays_damaged_at_its_full_size_is_replaced(box):
    one, two = await box.paired("one", "two")
    await write(one, "words")
    await box.visit(one)
    (path,) = box.bundles()
    path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    await box.visit(two, one)
    assert texts(two) == []
    box.time += PATIENCE_MS + 1
    await box.visit(two, one, two)
    assert texts(two) == ["words"] and not path.exists()


async def test_forgetting_clears_earlier_bundles_and_keeps_the_rest_on_its_way(box):
    one, two, sleeper = await box.paired("one", "two", "sleeper")
    secret = await write(one, "secret")
    await write(one, "kept")
    await box.visit(one, two)
    assert await box.readable_by(sleeper) == ["kept", "secret"]
    await two.append(tombstones(two, secret.header.subject, Tombstone("text", 0)))
    await box.visit(two)
    assert await box.readable_by(sleeper) == ["kept"]
    await box.visit(one, sleeper)
    assert texts(one) == texts(sleeper) == ["kept"]


async def test_revoking_clears_what_was_sealed_to_a_machine_and_seals_nothing_new(box):
    one, two, lost = await box.paired("one", "two", "lost")
    await write(one, "before")
    await box.visit(one)
    assert await box.readable_by(lost) == ["before"]
    await one.append(revocations(one, lost.me, PERSONAL))
    await write(one, "after")
    await box.visit(one)
    assert await box.readable_by(lost) == []
    await write(lost, "planted")
    await box.visit(lost, one, two)
    assert texts(one) == ["after", "before"] and "after" in texts(two) and texts(lost) == ["planted"]


async def test_old_and_torn_objects_go_too_when_a_machine_is_revoked(box):
    one, two, lost = await box.paired("one", "two", "lost")
    await write(two, "before")
    await box.visit(lost, two)
    for torn in box.bundles():
        torn.write_bytes(torn.read_bytes()[:-1])
    await box.visit(one)
    box.time += KEPT_MS + 1
    earlier = set(box.folder.iterdir())
    await one.append(revocations(one, lost.me, PERSONAL))
    await box.visit(one)
    assert not earlier & set(box.folder.iterdir())


async def test_leaving_a_space_is_told_through_the_mailbox(box):
    admin, mate = await box.log("admin"), await box.log("mate")
    space, drafts = founding(admin, "team")
    await admin.append([*drafts, statement_draft(Admission(mate.me), space)])
    await mate.accept(admin.proof(space))
    await mate.append(missing_cards(mate))
    await box.visit(mate, admin, mate)
    await mate.append(revocations(mate, mate.me, space))
    await box.visit(mate, admin)
    await write(admin, "later", space)
    await box.visit(admin, mate, admin, mate)
    assert admin.shared_with(mate.me) == texts(mate) == list(box.folder.iterdir()) == []


async def test_a_teammate_reads_one_space_and_strangers_share_the_folder_unharmed(box):
    mine, other = await box.paired("mine", "other")
    strangers, mate = await box.paired("stranger", "its other"), await box.log("mate")
    space, drafts = founding(mine, "team")
    await mine.append([*drafts, statement_draft(Admission(mate.me), space)])
    await mate.accept(mine.proof(space))
    await mate.append(missing_cards(mate))
    await write(mine, "personal")
    await write(mine, "shared", space)
    await write(strangers[0], "theirs")
    await box.visit(strangers[0], *[mate, mine, other] * 2, strangers[1])
    assert (texts(mate), texts(other), texts(strangers[1])) == (["shared"], ["personal"], ["theirs"])


async def test_small_bundles_do_not_pile_up_for_a_machine_that_is_off(box):
    one, off = await box.paired("one", "off")
    for number in range(MAX_SMALL + 5):
        box.time += 1
        await write(one, str(number))
        await box.visit(one)
    assert len(box.bundles()) < 10 and len(await box.readable_by(off)) == MAX_SMALL + 5


@pytest.mark.parametrize("seed", range(12))
async def test_machines_converge_through_a_mailbox_that_loses_and_tears_objects(box, seed):
    chance, logs, written = random.Random(seed), await box.paired("a", "b", "c"), []
    for step in range(40):
        log, objects, roll = chance.choice(logs), sorted(box.folder.iterdir()), chance.random()
        box.time += 1
        if roll < 0.35:
            written.append((await write(log, str(step))).read(str))
        elif roll < 0.4 and len(logs) < 5:
            logs.append(await box.log("clone", copy_of=log))
            await write(log, "original")
            await write(logs[-1], "clone")
            written += ["original", "clone"]
        elif roll < 0.55 and objects:
            path = chance.choice(objects)
            path.unlink() if roll < 0.48 else path.write_bytes(path.read_bytes()[: chance.randrange(900)])
        else:
            await box.visit(log)
    for _ in range(10):
        box.time += PATIENCE_MS + 1
        await box.visit(*logs)
    assert [texts(log) for log in logs] == [sorted(written)] * len(logs)
    assert len({log.fingerprint() for log in logs}) == 1
