"""What a piece of work costs, summed over every process that the benchmark has started (Linux)."""

import ctypes
import os
import statistics
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

PR_SET_CHILD_SUBREAPER = 36
SAMPLE_SECONDS = 0.25


@dataclass
class Cost:
    wall: float = 0
    cpu: float = 0
    memory: int = 0  # the peak sum of resident sets, so pages that processes share count more than once
    traffic: int = 0  # both directions, with TCP and IP headers


def adopt_orphans():
    """Keep background processes among this one's descendants, where they are counted, when their starter exits."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def total(quantity, processes):
    amount = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            amount += quantity(process)
    return amount


def cpu_seconds(processes):
    """Return the processes' CPU time, with that of the children that they have waited for."""
    return total(lambda process: sum(process.cpu_times()[:4]), processes)


def resident_bytes(processes):
    return total(lambda process: process.memory_info().rss, processes)


def processes_of(machine):
    """Return a machine's background peer and its workers."""
    (peer,) = machine.peers()
    return [peer, *peer.children(recursive=True)]


def peer_cpu(machine):
    return cpu_seconds(processes_of(machine))


def descendants():
    return psutil.Process().children(recursive=True)


def cpu_so_far():
    ended = os.times()
    return ended.children_user + ended.children_system + cpu_seconds(descendants())


def traffic_so_far():
    """Bytes over loopback, which is all the traffic there is in the benchmark's own network namespace."""
    counters = dict(line.split(":") for line in Path("/proc/thread-self/net/dev").read_text().splitlines()[2:])
    return next(int(fields.split()[0]) for name, fields in counters.items() if name.strip() == "lo")


@contextmanager
def metered():
    """Yield a cost that is filled in when the block ends."""
    cost, done = Cost(), threading.Event()

    def watch_memory():
        while not done.wait(SAMPLE_SECONDS):
            cost.memory = max(cost.memory, resident_bytes(descendants()))

    watcher = threading.Thread(target=watch_memory)
    watcher.start()
    cpu, traffic, start = cpu_so_far(), traffic_so_far(), time.perf_counter()
    try:
        yield cost
        cost.wall = time.perf_counter() - start
        cost.cpu, cost.traffic = cpu_so_far() - cpu, traffic_so_far() - traffic
    finally:
        done.set()
        watcher.join()


def seconds(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start


def p95(samples):
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def spread(milliseconds):
    return f"median {statistics.median(milliseconds):.0f} ms, p95 {p95(milliseconds):.0f} ms, of {len(milliseconds)}"
