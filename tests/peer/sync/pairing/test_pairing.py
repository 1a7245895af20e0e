import asyncio

import pytest

from crdt.errors import BadArguments, PeerError
from peer.memory.indexing.service import Indexing
from peer.sync import pairing_flow
from peer.sync.links.guest_auth import authenticate_guest
from peer.sync.pairing.codes import read_code
from peer.sync.pairing.protocol import MAX_RUNS
from peer.sync.transport.addresses import TcpAddress
from peer.sync.transport.channel import Purpose
from peer.sync.transport.messages import AuthStep
from peer.sync.transport.transports import TcpTransport
from tests.peer.sync.nodes import create_space, soon
from tests.support.logs import texts, write


async def test_two_histories_merge(nodes):
    laptop, desktop = await nodes("laptop"), await nodes("desktop")
    await write(laptop.log, "one")
    await write(desktop.log, "two")
    await laptop.pair_with(desktop)
    await desktop.sync()
    assert texts(laptop.log) == texts(desktop.log) == ["one", "two"]
    assert laptop.log.fingerprint() == desktop.log.fingerprint()
    assert "laptop will be able to read and erase everything" in desktop.call.said[0]


async def test_a_wrong_code_moves_nothing_and_is_the_only_guess(nodes):
    laptop, stranger = await nodes("laptop"), await nodes("stranger")
    before = laptop.log.fingerprint(), stranger.log.fingerprint()
    waiting, code, at = await laptop.invite()
    with pytest.raises(PeerError, match="code was wrong"):
        await stranger.join(code[:-1] + str(9 - int(code[-1])), at)
    with pytest.raises(PeerError, match="code was wrong"):
        await waiting
    with pytest.raises(PeerError):
        await stranger.join(code, at)
    assert (laptop.log.fingerprint(), stranger.log.fingerprint()) == before


async def test_attempts_that_are_broken_off_spend_the_code(nodes):
    laptop, stranger = await nodes("laptop"), await nodes("stranger")
    waiting, code, at = await laptop.invite()
    for _ in range(MAX_RUNS):
        channel = await stranger.node.handshaker.open(TcpTransport(at), Purpose.PAIR)
        async with channel.handshake():
            await authenticate_guest(channel, stranger.log)
            await channel.receive(AuthStep)
    with pytest.raises(PeerError, match="not waiting to pair"):
        await stranger.join(code, at)
    with pytest.raises(PeerError, match="broken off"):
        await waiting


async def test_a_code_works_once(nodes):
    laptop, desktop, late = await nodes("laptop"), await nodes("desktop"), await nodes("late")
    waiting, code, at = await laptop.invite()
    await desktop.join(code, at)
    await waiting
    with pytest.raises(PeerError, match="not waiting to pair"):
        await late.join(code, at)


async def test_an_unpaired_machine_listens_only_while_its_code_lasts(nodes, monkeypatch):
    monkeypatch.setattr(pairing_flow, "LIFETIME_SECONDS", 0.05)
    laptop = await nodes("laptop")
    assert laptop.network.listening is None
    waiting, _, at = await laptop.invite()
    with pytest.raises(PeerError, match="expired"):
        await waiting
    await soon(lambda: not laptop.network.listening)
    with pytest.raises(ConnectionRefusedError):
        await asyncio.open_connection(*at)


async def test_a_machine_cannot_pair_with_itself(nodes):
    laptop = await nodes("laptop")
    waiting, code, at = await laptop.invite()
    with pytest.raises(PeerError, match="That is this machine"):
        await laptop.join(code, at)
    waiting.cancel()


async def test_two_meshes_merge_only_after_both_lists_are_shown_and_agreed(nodes):
    a, b = await nodes.paired("a", "b")
    c, d = await nodes.paired("c", "d")
    await write(b.log, "from b")
    await write(d.log, "from d")
    c.machine.spawn(c.machine.service(Indexing).run())  # the question counts what the index holds
    waiting, code, at = await a.invite()
    with pytest.raises(PeerError, match="without an answer"):
        await c.join(code, at, yes=False)
    with pytest.raises(PeerError, match="declined"):
        await waiting
    assert "This side: c, d. The other side: a, b." in c.call.said[-1]
    assert len(a.log.personal.authors) == len(c.log.personal.authors) == 2

    await a.pair_with(c)
    await soon(lambda: all(texts(host.log) == ["from b", "from d"] for host in (a, b, c, d)))


async def test_a_teammate_gets_one_space_and_nothing_else(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    teammate = await nodes("teammate")
    shop = await create_space(laptop, "shop")
    await write(laptop.log, "private")
    await write(laptop.log, "shared", shop)
    await write(teammate.log, "theirs")
    await laptop.pair_with(teammate, "Shop")
    await write(teammate.log, "reply", shop)
    await teammate.sync()
    await laptop.sync()
    assert texts(teammate.log) == ["reply", "shared", "theirs"]
    assert texts(laptop.log) == ["private", "reply", "shared"]
    assert [(state.name, state.own) for state in teammate.network.peers()] == [("laptop", False)]

    laptop.network.share("who", b"for my machines")
    laptop.network.share("who", b"for the shop", shop)
    assert await soon(lambda: teammate.network.shared("who", shop)) == {laptop.log.me: b"for the shop"}
    assert await soon(lambda: desktop.network.shared("who")) == {laptop.log.me: b"for my machines"}
    assert [list(link.signals) for link in teammate.node.links.live.values()] == [[("who", shop)]]


async def test_a_plain_member_cannot_invite_and_a_named_space_is_never_exceeded(nodes):
    admin, member, third = await nodes("admin"), await nodes("member"), await nodes("third")
    await create_space(admin, "shop")
    await admin.pair_with(member, "shop")
    for waiter, offered, asked in (member, "shop", None), (admin, None, "shop"), (admin, "shop", "other"):
        waiting, code, at = await waiter.invite(offered)
        with pytest.raises(PeerError, match="same space"):
            await third.join(code, at, asked)
        with pytest.raises(PeerError):
            await waiting
    assert third.network.peers() == []


@pytest.mark.parametrize("typed", ["482-913-570", "482 913 570", "482913570", " 482–913–570\n"])
def test_a_code_is_read_however_it_is_spaced(typed):
    assert read_code(typed) == "482-913-570"


@pytest.mark.parametrize("typed", ["", "482-913", "482-913-57O", "٤٨٢-913-570"])
def test_a_code_of_the_wrong_shape_does_not_spend_the_guess(typed):
    with pytest.raises(BadArguments):
        read_code(typed)


@pytest.mark.parametrize("text", ["", "host", "host:port", "host:70000", "a@b:1", "host:1/path", "::1"])
def test_a_bad_address_is_named(text):
    with pytest.raises(BadArguments, match="not an address"):
        TcpAddress.parse(text)


async def test_members_who_are_linked_in_one_space_learn_that_they_share_another(nodes):
    one, other, admin = await nodes("one"), await nodes("other"), await nodes("admin")
    await create_space(one, "shop")
    await one.pair_with(other, "shop")
    docs = await create_space(admin, "docs")
    await admin.pair_with(one, "docs")
    await one.stop()
    await admin.pair_with(other, "docs")
    await admin.stop()
    await write(other.log, "in the second space", docs)
    await one.start()
    await soon(lambda: texts(one.log))
