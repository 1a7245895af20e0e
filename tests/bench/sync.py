"""A first sync, and how soon a note can be found elsewhere: `python -m tests.bench.sync HISTORY` (as root).

HISTORY is a folder that stands for a home. Two peers run in network namespaces, without a model.
"""

import argparse
import secrets
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.bench.table import markdown
from tests.support.machines import Machines
from tests.support.networks import Lan


def cpu_seconds(machine):
    (peer,) = machine.peers()
    return sum(sum(process.cpu_times()[:4]) for process in [peer, *peer.children(recursive=True)])


def propagation(writer, reader):
    """Return the milliseconds from a note's acknowledgement to the end of the first `peer search` that finds it."""
    word = f"w{secrets.token_hex(6)}"
    writer.run("remember", f"The marker is {word}")
    start = time.monotonic()
    while not reader.hits(word):
        pass
    return 1000 * (time.monotonic() - start)


def spread(times):
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms, of {len(times)}"


def measure(lan, machines, history):
    source, first, second = (machines(name, **lan.plug(name)) for name in ("source", "first", "second"))
    subprocess.run(["cp", "-rs", f"{history.resolve()}/.", source.home], check=True)
    source.run("index", timeout=1800)
    first.run("start")
    start, cpu, sent = time.monotonic(), [cpu_seconds(source), cpu_seconds(first)], lan.bytes_sent()
    source.pair_with(first)
    first.run("sync", timeout=1800)
    seconds, sent = time.monotonic() - start, lan.bytes_sent() - sent
    cpu = [cpu_seconds(machine) - before for machine, before in zip((source, first), cpu, strict=True)]
    sessions = source.json("status")["sessions"]
    assert first.json("status")["sessions"] == sessions > 0
    yield f"First sync of {sessions:,} sessions, until searchable", f"{seconds:.1f} s, {sent / 1e6:.1f} MB"
    yield "Its CPU seconds, sender + receiver", f"{cpu[0]:.1f} + {cpu[1]:.1f}"

    sent = lan.bytes_sent()
    first.run("sync")
    yield "A sync with nothing to send", f"{lan.bytes_sent() - sent:,} bytes"
    yield "A note, until found", spread([propagation(source, first) for _ in range(100)])

    first.stop()
    source.pair_with(second)
    syncing, times = second.spawn("sync"), []
    while syncing.poll() is None or len(times) < 2:
        times.append(propagation(source, second))
    yield "The same during a first sync", spread(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    history = parser.parse_args().history
    with tempfile.TemporaryDirectory() as folder, closing(Lan()) as lan, closing(Machines(Path(folder))) as machines:
        print(markdown(["Work", "Result"], list(measure(lan, machines, history))))


if __name__ == "__main__":
    main()
