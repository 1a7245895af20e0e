"""Peers in network namespaces converge after an nftables partition: `python -m tests.bench.partition` (as root)."""

import argparse
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tests.bench.table import markdown
from tests.support.machines import Machines, eventually
from tests.support.networks import Lan


class SyncCost(NamedTuple):
    seconds: float
    bytes: int  # on the wire, with every header
    deliveries: int  # of an entry to a peer that lacked it
    sent: int  # the entries sent for them


def statuses(peers):
    return [peer.json("status") for peer in peers]


def agree(peers):
    return len({status["fingerprint"] for status in statuses(peers)}) == 1


def linked(peers):
    return [sum(state["linked"] for state in status["peers"]) for status in statuses(peers)]


def counts(lan, peers):
    states = [state for status in statuses(peers) for state in status["peers"]]
    return lan.bytes_sent(), sum(state["received"] for state in states), sum(state["sent"] for state in states)


def until_agreed(lan, peers, before):
    start = time.monotonic()
    eventually(lambda: agree(peers), 300)
    seconds = time.monotonic() - start
    return SyncCost(seconds, *(now - then for now, then in zip(counts(lan, peers), before, strict=True)))


def write(peers, notes, word):
    for peer in peers:
        for number in range(notes):
            peer.run("remember", f"{word} note {number} from {peer.name}")


def measure(lan, machines, count, notes, outlast_links):
    """Return the cost of writing while all are linked, and of healing a partition in which both halves wrote."""
    names = [f"peer{number}" for number in range(count)]
    peers = [machines(name, **lan.plug(name)) for name in names]
    for inviter, joiner in pairwise(peers):
        inviter.pair_with(joiner)
    eventually(lambda: linked(peers) == [count - 1] * count and agree(peers), 300)

    before = counts(lan, peers)
    write(peers, notes, "linked")
    steady = until_agreed(lan, peers, before)

    half = count // 2
    with lan.partition(names[:half], names[half:]):
        if outlast_links:
            eventually(lambda: linked(peers) == [half - 1] * half + [count - half - 1] * (count - half), 300)
        write(peers, notes, "parted")
        eventually(lambda: agree(peers[:half]) and agree(peers[half:]), 300)
        assert not agree(peers)
        before = counts(lan, peers)
    return peers, steady, until_agreed(lan, peers, before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=int, default=10)
    parser.add_argument("--notes", type=int, default=5, help="written by each peer in each step")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Lan()) as lan, closing(Machines(Path(folder))) as machines:
        _, *steps = measure(lan, machines, options.peers, options.notes, outlast_links=True)
    rows = [
        [
            name,
            f"{step.seconds:.1f}",
            f"{step.bytes / 1000:,.0f}",
            step.deliveries,
            f"{step.sent / step.deliveries:.2f}",
        ]
        for name, step in zip(("All linked", "Partition heals"), steps, strict=True)
    ]
    print(markdown(["Step", "Seconds until all agree", "KB", "Deliveries", "Sends for each"], rows))


if __name__ == "__main__":
    main()
