"""What must get nothing in, and what is refused for its size."""

import asyncio
from contextlib import suppress

import pytest
from msgspec import msgpack, structs

from crdt.body import pack
from crdt.entry import Draft, new_subject
from crdt.errors import PeerError
from crdt.frames import MAX_FRAME, PROTOCOL, Push
from crdt.log import statement_draft
from crdt.roster import Admission
from peer.sync.acceptor import MAX_HANDSHAKES_PER_HOST
from peer.sync.links.guest_auth import MAX_INTRODUCED, authenticate_guest
from peer.sync.state import Route
from peer.sync.transport.addresses import TcpAddress
from peer.sync.transport.channel import Purpose, dial
from peer.sync.transport.messages import AuthStep, Credentials, HandshakeRefused, Hello, ProtocolMismatch, read_message
from peer.sync.transport.rate_limit import BURST_SECONDS, CHECKS_PER_SECOND_PER_HOST, RateLimit
from peer.sync.transport.transports import TcpTransport
from tests.peer.sync.nodes import create_space, soon
from tests.support.logs import texts, write


def only_link(host):
    (link,) = host.node.links.live.values()
    return link


async def test_an_unpaired_device_gets_nothing_in_or_out_even_if_it_admits_a_member(nodes):
    laptop, _ = await nodes.paired("laptop", "desktop")
    stranger = await nodes("stranger")
    await write(laptop.log, "private")
    await stranger.log.append([statement_draft(Admission(laptop.log.me))])
    await write(stranger.log, "planted")
    with pytest.raises(PeerError, match="not paired"):
        await stranger.node.dial(Route(laptop.network.listening))
    guest = stranger.node.handshaker.tls.contexts().guest
    channel = await dial(await TcpTransport(laptop.node.advertiser.address).connect(), guest, Purpose.LINK)
    with pytest.raises(PeerError, match="not paired"):
        async with channel.handshake():
            await channel.send_and_receive(Hello(PROTOCOL, b"process", 0))
    assert texts(laptop.log) == ["private"]
    assert texts(stranger.log) == ["planted"]
    assert stranger.log.me not in laptop.log.personal.cards
    assert laptop.log.me not in stranger.log.personal.cards


async def test_a_tampered_entry_and_a_damaged_frame_are_counted_and_the_rest_flows(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    await desktop.sync()
    (entry,) = desktop.log._sign(desktop.log.key, [Draft("text", new_subject(), pack("forged"))])
    altered_body = structs.replace(entry.signed, payload=entry.signed.payload[:-1] + b"!")
    altered_signature = structs.replace(entry.signed, signature=bytes(64))
    link = only_link(desktop)
    link.send([Push([altered_body, altered_signature])])
    await link.channel.write(b"\xc1 not a frame")
    await write(desktop.log, "honest")
    await soon(lambda: texts(laptop.log) and sum(laptop.state_of("desktop").refused.values()) == 3)
    assert texts(laptop.log) == ["honest"]
    assert not link.ended.done()


async def test_an_oversized_frame_ends_the_link_and_a_new_one_follows(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    link = only_link(desktop)
    with suppress(PeerError):
        await link.channel.write(bytes(MAX_FRAME + 1))
    await link.ended
    await write(desktop.log, "afterwards")
    await soon(lambda: texts(laptop.log))
    assert laptop.state_of("desktop").refused


async def test_idle_connections_past_the_limit_are_dropped_and_links_carry_on(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    idle = [await asyncio.open_connection(*laptop.node.advertiser.address) for _ in range(MAX_HANDSHAKES_PER_HOST + 1)]
    assert await idle[-1][0].read() == b""
    await write(desktop.log, "meanwhile")
    await soon(lambda: texts(laptop.log))
    for _, writer in idle:
        writer.write(b"GET / HTTP/1.1\r\n\r\n")
        writer.close()
    await soon(lambda: not laptop.node.acceptor._handshakes)


async def test_something_that_is_not_peer_is_named_so(nodes):
    laptop = await nodes("laptop")
    server = await asyncio.start_server(lambda _, writer: writer.write(b"SSH-2.0-OpenSSH\r\n"), "127.0.0.1", 0)
    with pytest.raises(PeerError, match="is not Peer"):
        await laptop.join("123-456-789", TcpAddress(*server.sockets[0].getsockname()))
    server.close()


@pytest.mark.parametrize(("protocol", "older"), [(PROTOCOL + 1, "this machine"), (PROTOCOL - 1, "the other machine")])
def test_another_protocol_says_which_machine_to_update(protocol, older):
    with pytest.raises(ProtocolMismatch) as raised:
        read_message(msgpack.encode({"type": "anything", "protocol": protocol}), Hello)
    assert raised.value.hint == f"Run `peer update` on {older}."


async def test_a_dialler_of_another_protocol_is_told_this_one(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    channel = await desktop.node.handshaker.open(TcpTransport(laptop.node.advertiser.address), Purpose.LINK)
    await channel.send(Hello(PROTOCOL + 1, b"process", 0))
    assert msgpack.decode(await channel.read())["protocol"] == PROTOCOL
    await channel.cleanup.aclose()


async def test_a_link_past_the_limit_is_refused_and_those_within_it_carry_on(nodes, monkeypatch):
    laptop, desktop, spare = await nodes.paired("laptop", "desktop", "spare")
    await spare.stop()
    await soon(lambda: len(laptop.node.links.live) == 1)
    monkeypatch.setattr("peer.sync.links.link_manager.MAX_LINKS", 1)
    await spare.start()
    with pytest.raises(PeerError, match="as many links"):
        await spare.node.dial(Route(laptop.network.listening))
    await write(desktop.log, "carries on")
    await soon(lambda: texts(laptop.log))


def test_signature_checks_are_limited_for_each_host_and_for_all_and_the_limit_recovers():
    clock = [0]
    limit = RateLimit(lambda: clock[0])
    burst = CHECKS_PER_SECOND_PER_HOST * BURST_SECONDS
    limit.spend("first", burst)
    with pytest.raises(PeerError, match="as it allows"):
        limit.spend("first", 1)
    for host in "second", "third", "fourth":
        limit.spend(host, burst)
    with pytest.raises(PeerError, match="as it allows"):
        limit.spend("fifth", 1)
    clock[0] += 1
    limit.spend("first", CHECKS_PER_SECOND_PER_HOST)


async def test_a_stranger_with_many_credentials_is_soon_refused_and_members_still_link(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    stranger = await nodes("stranger")
    laptop.node.acceptor._signature_checks = RateLimit(lambda: 0)
    entries = stranger.log._sign(stranger.log.key, [statement_draft(Admission(laptop.log.me))] * MAX_INTRODUCED)
    reasons = []
    for _ in range(3):
        channel = await stranger.node.handshaker.open(TcpTransport(laptop.node.advertiser.address), Purpose.INTRODUCE)
        with pytest.raises(HandshakeRefused) as refused:
            async with channel.handshake():
                await authenticate_guest(channel, stranger.log)
                await channel.receive(AuthStep)
                await channel.send_and_receive(Credentials([entry.signed for entry in entries]))
        reasons.append(refused.value.reason)
    assert reasons == ["stranger", "stranger", "busy"]
    only_link(desktop).end()
    await write(desktop.log, "afterwards")
    await soon(lambda: texts(laptop.log))


async def test_a_member_cannot_take_the_saved_address_of_another_machine(nodes):
    laptop, desktop = await nodes.paired("laptop", "desktop")
    teammate = await nodes("teammate")
    await create_space(laptop, "shop")
    await laptop.pair_with(teammate, "shop")
    address = desktop.node.advertiser.address
    state = await soon(lambda: laptop.node.routes.states.get(f"lan {address}"))
    await desktop.stop()
    await laptop.stop()
    teammate.node.handshaker._listening = lambda: address
    await laptop.start()
    await laptop.node.routes.forget(laptop.node.routes.states[f"lan {teammate.network.listening}"])
    await laptop.node.links.until(lambda: not laptop.node.routes.dialling())
    for link in laptop.node.links.live.values():
        link.end()
    await soon(lambda: not teammate.network.linked)
    await teammate.sync()
    await laptop.sync()
    assert laptop.node.routes.states[f"lan {address}"].route.device == state.route.device == desktop.log.me


async def test_an_address_passes_to_the_machine_that_really_answers_there(nodes):
    laptop, desktop, spare = await nodes.paired("laptop", "desktop", "spare")
    address = desktop.network.listening
    await laptop.node.routes.remember(Route(address, device=spare.log.me))
    await laptop.node.routes.claim(Route(address, device=desktop.log.me))
    await soon(lambda: laptop.node.routes.states[f"lan {address}"].route.device == desktop.log.me)
