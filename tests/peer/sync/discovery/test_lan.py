"""Real peers with default settings, each in a network namespace."""

import json
import subprocess
import sys
from pathlib import Path

from tests.bench.partition import measure
from tests.support.machines import eventually

EAVESDROP = """
import socket, sys
listener = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
listener.bind(("", 5353))
group = socket.inet_aton("224.0.0.251") + socket.inet_aton(sys.argv[1])
listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
print(flush=True)
while True:
    sys.stdout.buffer.write(listener.recv(9000))
    sys.stdout.flush()
"""


def linked(machine):
    return {state["name"] for state in machine.json("status")["peers"] if state["linked"]}


def pair_by_code_alone(waiter, joiner):
    waiting = waiter.spawn("pair", "--json", "--yes")
    code = json.loads(waiting.stdout.readline())["code"]
    joiner.run("pair", code, "--yes")
    assert waiting.wait(60) == 0
    return code


def test_machines_find_each_other_by_mdns_which_shows_no_names(lan, machines):
    laptop, desktop, box = (machines(name, **lan.plug(name)) for name in ("laptop", "desktop", "devbox"))
    lan.plug("spy")
    command = [*lan.prefix("spy"), sys.executable, "-c", EAVESDROP, lan.addresses["spy"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as spy:
        try:
            spy.stdout.readline()
            code = pair_by_code_alone(laptop, desktop)
            desktop.stop()
            pair_by_code_alone(laptop, box)
            device = laptop.json("status")["device"]
            laptop.stop()

            # The two have never met, one has not heard of the other, and no saved address is right.
            lan.readdress("desktop", "10.77.0.102")
            lan.readdress("devbox", "10.77.0.103")
            box.run("remember", "Staging needs the VPN")
            eventually(lambda: desktop.hits("VPN"))
            assert linked(desktop) == {"devbox"}

            # Both move to other addresses while they run.
            lan.readdress("desktop", "10.77.0.202")
            lan.readdress("devbox", "10.77.0.203")
            box.run("remember", "Written on another network")
            eventually(lambda: desktop.hits("network"), 120)
        finally:
            spy.kill()
        heard = spy.stdout.read()
    assert b"_peer-memory" in heard
    for secret in "laptop", "desktop", "devbox", device[:12], code[4:]:
        assert secret.encode() not in heard
    assert bytes.fromhex(device)[:8] not in heard
    assert not desktop.diagnostics
    assert not box.diagnostics


def test_a_saved_address_carries_both_ways_without_multicast_and_when_one_side_cannot_be_dialled(lan, machines):
    laptop, desktop = (machines(name, **lan.plug(name)) for name in ("laptop", "desktop"))
    with lan.dropping({"laptop": "udp dport 5353", "desktop": "tcp flags == syn"}):
        laptop.pair_with(desktop)
        laptop.stop()
        laptop.run("remember", "Written on the laptop")
        desktop.run("remember", "Written on the desktop")
        eventually(lambda: len(laptop.hits("Written")) == len(desktop.hits("Written")) == 2)
        desktop.stop()
        assert "blocks multicast" in laptop.run("doctor", check=False).stdout


def test_an_unpaired_peer_opens_no_port_and_loads_no_network_library(lan, machines):
    laptop = machines("laptop", **lan.plug("laptop"))
    assert laptop.json("sync")["peers"] == []
    status = laptop.json("status")
    assert status["listen"] is None
    assert lan.run("laptop", "ss -H --all --tcp --udp") == ""
    loaded = Path(f"/proc/{status['pid']}/maps").read_text()
    assert "msgspec" in loaded
    assert not any(name in loaded for name in ("aiohttp", "zeroconf"))


def test_no_feature_imports_a_network_library_at_start():
    script = """
import sys
from cli import daemon, rendering
from peer.runtime.settings import sections
sections()
rendering.load_views()
print(*sorted({"aiohttp", "asyncssh", "zeroconf"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_three_peers_converge_after_a_partition_and_no_entry_is_sent_many_times(lan, machines):
    peers, steady, _ = measure(lan, machines, count=3, notes=1, outlast_links=False)
    assert steady.deliveries >= 6
    assert steady.sent <= 2 * steady.deliveries
    for peer in peers:
        eventually(lambda peer=peer: len(peer.hits("parted")) == 3)
