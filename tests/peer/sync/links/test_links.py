import asyncio
import os

import pytest

from crdt.entry import PERSONAL
from crdt.membership import leave, revocations
from peer.runtime.machine import Machine
from peer.sync import checks
from peer.sync.service import Network
from peer.sync.state import Route
from tests.peer.sync.nodes import create_space, recording_proxy, soon
from tests.support.logs import texts, write


async def test_machines_that_never_meet_converge_through_a_third(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    await write(desktop.log, "from the desktop")
    await laptop.sync()
    await desktop.stop()
    box = await nodes("box")
    await write(box.log, "from the box")
    await laptop.pair_with(box)
    await laptop.sync()
    await box.stop()
    await desktop.start()
    await soon(lambda: texts(desktop.log) == ["from the box", "from the desktop"])


async def test_a_member_introduces_itself_while_its_admitter_is_off(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    await desktop.stop()
    box = await nodes("box")
    await laptop.pair_with(box)
    await write(box.log, "hello")
    await laptop.stop()
    await desktop.start()
    await box.sync()
    assert texts(desktop.log) == ["hello"]


async def test_state_tells_the_backlog_and_the_error_of_a_machine_that_is_off(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    assert await laptop.network.tell([await write(laptop.log, "told")], 60) == []
    await desktop.stop()
    entry = await write(laptop.log, "not told")
    await laptop.sync()
    state = laptop.state_of("desktop")
    assert state.linked is False
    assert state.to_send == 1
    assert state.to_receive == 0
    assert state.last_exchange
    assert "connection refused" in state.error
    assert await laptop.network.tell([entry]) == [state.name]
    (finding,) = await checks.machines(laptop.call)
    assert finding.state == "out of reach"
    assert finding.fix == ""

    await laptop.stop()
    read_only = Machine.open_read_only(laptop.folder)
    assert read_only.service(Network).peers() == [state]
    await read_only.close()


async def test_revoking_ends_the_link_and_nothing_new_is_sent(nodes):
    laptop, desktop, lost = await nodes.paired("laptop", "desktop", "lost")
    await soon(lambda: len(lost.network.linked) == 2)
    await laptop.log.append(revocations(laptop.log, lost.log.me, PERSONAL))
    assert lost.log.me not in laptop.network.linked
    await soon(lambda: not lost.network.linked)
    await write(desktop.log, "after")
    await write(lost.log, "from the thief")
    await lost.sync()
    await laptop.sync()
    assert texts(lost.log) == ["from the thief"]
    assert texts(laptop.log) == texts(desktop.log) == ["after"]
    assert "revoked" in lost.state_of("desktop").error
    assert all(finding.fix for finding in await checks.machines(lost.call))


async def test_a_clone_and_its_original_both_keep_their_links_and_their_writes(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    await laptop.stop()
    await desktop.stop()
    clone = await nodes("clone", copy_of=laptop)
    await laptop.start()
    await write(laptop.log, "original")
    await write(clone.log, "copy")
    await desktop.start()
    everyone = laptop, clone, desktop
    await soon(lambda: all(texts(host.log) == ["copy", "original"] for host in everyone))
    await soon(lambda: len({host.log.me for host in everyone}) == 3)
    await soon(lambda: desktop.network.linked == {laptop.log.me, clone.log.me})
    await write(clone.log, "later")
    await soon(lambda: all("later" in texts(host.log) for host in everyone))


async def test_leaving_ends_own_links_keeps_shared_spaces_and_allows_pairing_afresh(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    teammate = await nodes("teammate")
    shop = await create_space(teammate, "shop")
    await teammate.pair_with(laptop, "shop")
    await leave(laptop.log)
    await write(laptop.log, "private")
    await write(laptop.log, "shared", shop)
    await soon(lambda: texts(teammate.log) == ["shared"] and teammate.network.linked == {laptop.log.me})
    await desktop.sync()
    assert not desktop.network.linked
    assert texts(desktop.log) == []
    await desktop.pair_with(laptop)
    await soon(lambda: "private" in texts(desktop.log))


async def test_both_dialling_at_once_leaves_one_link(nodes):
    one, other = await nodes.paired("one", "other")
    for _ in range(5):
        for link in one.node.links.live.values():
            link.end()
        await asyncio.gather(one.sync(), other.sync())
        await soon(lambda: len(one.node.links.live) == len(other.node.links.live) == 1)
    await write(one.log, "still there")
    await soon(lambda: texts(other.log))


@pytest.fixture
def flowing():
    event = asyncio.Event()
    event.set()
    return event


@pytest.fixture
async def proxied(nodes, flowing):
    """Two machines that can reach each other only through a recording proxy."""
    laptop, desktop = await nodes("laptop-of-ada"), await nodes("desktop-of-ada")
    desktop.node.handshaker._listening = lambda: None
    waiting, code, at = await laptop.invite()
    async with recording_proxy(at, flowing) as (relay, crossed):
        await desktop.join(code, relay)
        await waiting
        yield laptop, desktop, crossed


async def test_no_plaintext_crosses_the_network(proxied):
    laptop, desktop, crossed = proxied
    entry = await write(laptop.log, "correct horse battery staple")
    await desktop.sync()
    assert texts(desktop.log)
    assert len(crossed) > 2000
    for secret in b"correct horse", b"of-ada", b"websocket", entry.signed.payload[-12:], laptop.log.me, desktop.log.me:
        assert secret not in crossed
        assert secret.hex().encode() not in crossed


async def test_a_sync_with_nothing_to_send_is_small_and_writes_no_entry(proxied):
    laptop, desktop, crossed = proxied
    for number in range(200):
        await write(laptop.log, f"note {number}")
    await desktop.sync()
    await laptop.sync()
    before = laptop.log.fingerprint(), laptop.node.links.traffic()
    crossed.clear()
    await desktop.sync()
    assert 0 < len(crossed) < 2000
    assert (laptop.log.fingerprint(), laptop.node.links.traffic()) == before


async def test_a_cut_transfer_resumes(proxied):
    laptop, desktop, crossed = proxied
    await desktop.stop()
    for _ in range(40):
        await write(laptop.log, os.urandom(250_000))
    await desktop.start()
    await soon(lambda: len(crossed) > 4_000_000)
    await desktop.stop()
    await desktop.start()
    await desktop.sync()
    assert desktop.log.fingerprint() == laptop.log.fingerprint()
    assert len(crossed) < 13_000_000


async def test_a_link_that_falls_silent_is_not_called_up_to_date_and_is_replaced(proxied, flowing, monkeypatch):
    laptop, desktop, _ = proxied
    await desktop.sync()
    (link,) = desktop.node.links.live.values()
    flowing.clear()
    with monkeypatch.context() as hasty:
        hasty.setattr("peer.sync.links.link.PROBE_SECONDS", 0.01)
        await write(desktop.log, "written into the void")
        assert not await link.settle()
    await soon(lambda: "fell silent" in desktop.state_of("laptop-of-ada").error)
    assert desktop.state_of("laptop-of-ada").to_send == 1
    flowing.set()
    await soon(lambda: texts(laptop.log) and desktop.network.linked)


async def test_a_dead_address_does_not_hold_up_a_good_one(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    held = []
    silent = await asyncio.start_server(lambda _, writer: held.append(writer), "127.0.0.1", 0)
    await laptop.stop()
    dead = Route(f"127.0.0.1:{silent.sockets[0].getsockname()[1]}", device=laptop.log.me)
    await desktop.node.routes.remember(dead)
    await soon(lambda: held)
    attempt = desktop.node.routes.states[str(dead)].attempt
    await laptop.start()
    await desktop.sync()
    assert desktop.network.linked
    assert not attempt.done()
    silent.close()
