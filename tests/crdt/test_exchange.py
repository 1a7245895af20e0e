import os

from msgspec import structs

from crdt.body import pack
from crdt.entry import LOCAL, Draft, new_subject
from crdt.erasure import TOMBSTONE
from crdt.frames import Bodies, Chain, decode_frame
from tests.support.logs import memory_log, pair, paired, sync, texts, write


async def test_two_histories_merge_and_pass_through_a_third_machine():
    laptop, desktop, server = await paired("laptop", "desktop", "server")
    await write(desktop, "from the desktop")
    await write(server, "from the server")
    for other in desktop, server, desktop:
        await sync(laptop, other)
    assert texts(desktop) == texts(server) == ["from the desktop", "from the server"]
    assert laptop.fingerprint() == desktop.fingerprint() == server.fingerprint()
    assert desktop.personal.members == {laptop.me, desktop.me, server.me}


async def test_two_meshes_merge_by_one_admission():
    first = await paired("a1", "a2")
    second = await paired("b1", "b2")
    for log in *first, *second:
        await write(log, log.name)
    await sync(*first)
    await sync(*second)
    await pair(first[1], second[1])
    await sync(first[1], second[1])
    await sync(*first)
    await sync(*second)
    for log in *first, *second:
        assert texts(log) == ["a1", "a2", "b1", "b2"]


async def test_converged_logs_exchange_one_small_frame_each():
    laptop, desktop = await paired("laptop", "desktop")
    await write(laptop, "once")
    await sync(laptop, desktop)
    before = laptop.store.counts()
    crossed = await sync(laptop, desktop)
    assert len(crossed) == 2
    assert sum(map(len, crossed)) < 100
    assert laptop.store.counts() == desktop.store.counts() == before


async def test_a_cut_transfer_resumes():
    laptop, desktop = await paired("laptop", "desktop")
    await laptop.append([Draft("blob", new_subject(), os.urandom(100_000)) for _ in range(100)])
    first = await sync(laptop, desktop, frames=20)
    assert 0 < desktop.store.counts()["owed"] < 100
    second = await sync(laptop, desktop)
    assert laptop.fingerprint() == desktop.fingerprint()
    assert sum(map(len, first + second)) < 10_300_000


async def test_a_chain_longer_than_a_page_arrives_whole():
    laptop, desktop = await paired("laptop", "desktop")
    await laptop.append([Draft("text", new_subject(), pack(str(number))) for number in range(2500)])
    await sync(laptop, desktop)
    assert len(texts(desktop)) == 2500


async def test_tampered_bodies_and_headers_get_nothing_in_and_are_fetched_again():
    def tamper(frame):
        if isinstance(frame, Bodies):
            return Bodies([payload and payload[:-1] + b"!" for payload in frame.payloads])
        if isinstance(frame, Chain):
            forged = [structs.replace(entry, header=entry.header.replace(b"text", b"fake")) for entry in frame.entries]
            return Chain(forged, frame.more)
        return frame

    laptop, desktop = await paired("laptop", "desktop")
    await write(laptop, "a body", kind="other")
    await write(laptop, "a header")
    await sync(laptop, desktop, tamper=tamper)
    assert texts(desktop) == []
    assert texts(desktop, "fake") == []
    assert texts(desktop, "other") == []
    assert laptop.fingerprint() != desktop.fingerprint()
    await sync(laptop, desktop)
    assert laptop.fingerprint() == desktop.fingerprint()


async def test_a_stranger_neither_gives_nor_gets():
    laptop = await memory_log("laptop")
    stranger = await memory_log("stranger")
    await write(laptop, "private")
    planted = await write(stranger, "planted")
    await sync(laptop, stranger)
    change = await laptop.accept([planted.signed])
    assert texts(laptop) == ["private"]
    assert texts(stranger) == ["planted"]
    assert change.refused == ["An entry's author was never admitted."]


async def test_local_entries_never_leave_their_machine():
    laptop, desktop = await paired("laptop", "desktop")
    await write(laptop, "mine alone", LOCAL)
    await sync(laptop, desktop)
    assert texts(laptop) == ["mine alone"]
    assert texts(desktop) == []
    assert laptop.fingerprint() == desktop.fingerprint()


async def test_a_clone_loses_no_write_and_both_take_new_keys():
    laptop, desktop = await paired("laptop", "desktop")
    for number in range(40):
        await write(laptop, f"before {number}", kind="old")
    clone = await memory_log("laptop", copy_of=laptop)
    shared_key = laptop.me
    for number in range(30):
        await write(laptop, f"original {number}")
    await write(clone, "copy")
    for log in laptop, clone, laptop, clone:
        await sync(log, desktop)
    assert len({shared_key, laptop.me, clone.me}) == 3
    assert len(texts(clone)) == len(texts(laptop)) == 31
    assert laptop.fingerprint() == clone.fingerprint() == desktop.fingerprint()


async def test_an_erased_body_never_crosses():
    laptop, desktop, server = await paired("laptop", "desktop", "server")
    entry = await write(laptop, "to be forgotten")
    await sync(laptop, desktop)
    await laptop.append([Draft(TOMBSTONE, entry.header.subject, pack(None))])
    await sync(laptop, server)
    crossed = await sync(desktop, server)
    assert texts(laptop) == texts(desktop) == texts(server) == []
    assert not any(isinstance(decode_frame(frame), Bodies) for frame in crossed)
    assert await write(desktop, "back again", subject=entry.header.subject) is None
