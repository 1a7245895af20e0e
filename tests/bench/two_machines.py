"""Speed between machines: each is a scratch home, and the network between them is loopback."""

import random
import secrets
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from tests.bench.meter import cpu_seconds, metered, p95, processes_of, resident_bytes
from tests.bench.one_machine import record_while
from tests.bench.table import COPIER, duration, percent, size
from tests.bench.tools import AGENT_FOLDERS, Deja
from tests.support.sshd import Sshd
from tests.support.transcripts import as_lines, claude_records, ticks, write_session

SAMPLES = 20
IDLE_SECONDS = 15


def record_first_sync(run, way, tool, cost):
    run.record(f"First sync over {way}, until searchable", tool, cost.wall, duration)
    run.record(f"First sync over {way}, CPU of both", tool, cost.cpu, duration)
    run.record(f"First sync over {way}, traffic", tool, cost.traffic, size)


def record_empty_sync(run, way, tool, *command):
    with metered() as cost:
        tool.run(*command)
    run.record(f"Empty sync over {way}", tool, cost.wall, duration)
    run.record(f"Empty sync over {way}, traffic", tool, cost.traffic, size)


def assert_all_arrived(here, there):
    ours, theirs = (tool.machine.json("status") for tool in (here, there))
    assert (theirs["sessions"], theirs["fingerprint"]) == (ours["sessions"], ours["fingerprint"])


def lan(run):
    with run.another(run.peer, "desktop") as desktop:
        desktop.run("start")
        with metered() as cost:
            run.peer.machine.pair_with(desktop.machine)
            desktop.run("sync")
            desktop.index()
        assert_all_arrived(run.peer, desktop)
        record_first_sync(run, "LAN", run.peer, cost)
        desktop.settle()
        record_empty_sync(run, "LAN", run.peer, "sync")
        propagation(run, desktop)
        idle(run, desktop)
    with run.another(run.peer, "spare") as spare:
        run.peer.machine.pair_with(spare.machine)
        record_while(run, spare, "a first sync", spare.machine.spawn("sync"))


def ssh(run):
    """The new machine fetches the history from the old one."""
    with logging_in(run, run.peer) as box:
        with metered() as cost:
            box.run("sync", run.peer.machine.name, "--yes")
            box.index()
        assert_all_arrived(run.peer, box)
        record_first_sync(run, "SSH", run.peer, cost)
        box.settle()
        record_empty_sync(run, "SSH", box, "sync", run.peer.machine.name)
    for deja in (tool for tool in run.tools if isinstance(tool, Deja)):
        (deja.home / ".local/bin").mkdir(parents=True)
        (deja.home / ".local/bin/deja").symlink_to(deja.executable)  # where it looks for itself over SSH
        with logging_in(run, deja) as box:
            pull = "sync", "ssh", deja.machine.name, "--pull"
            with metered() as cost:
                box.run(*pull)
                box.index()
            assert box.rank(run.workload.queries[0].keywords)
            record_first_sync(run, "SSH", deja, cost)
            record_empty_sync(run, "SSH", box, *pull)
    with logging_in(run, run.peer, "rsync") as box:
        folders = [f"{run.peer.machine.name}:{folder}" for folder in AGENT_FOLDERS if (run.peer.home / folder).exists()]
        with metered() as cost:
            subprocess.run(["rsync", "-azR", *folders, "."], cwd=box.home, env=box.machine.environment, check=True)
        record_first_sync(run, "SSH", COPIER, cost)


@contextmanager
def logging_in(run, tool, name="box"):
    """Yield a new machine that can log in to the tool's first one."""
    with run.another(tool, name) as box, closing(Sshd(box.home / "sshd", tool.machine)) as server:
        server.welcome(box.machine, "LogLevel QUIET")  # deja-vu takes a banner for output
        # OpenSSH ignores HOME, and would read the real user's settings.
        for program, flags in ("ssh", ""), ("scp", "-O"):
            wrapper = box.home / ".ssh" / program
            wrapper.write_text(f'#!/bin/sh\nexec {shutil.which(program)} {flags} -F {box.home}/.ssh/config "$@"\n')
            wrapper.chmod(0o700)
        box.machine.environment["PATH"] = f"{box.home}/.ssh:{box.machine.environment['PATH']}"
        yield box


def propagation(run, desktop):
    session, rng = secrets.token_hex(16), random.Random()
    transcript = write_session(run.peer.home, "claude", [("user", "A live session begins.")], session=session)

    def remember(text):
        run.peer.run("remember", text)

    def append(text):
        records = claude_records([("user", text)], rng, session, "/home/dev/shop", ticks(datetime.now(UTC)))
        with transcript.open("ab") as lines:
            lines.write(as_lines(records))

    for work, write in ("A note", remember), ("A transcript line", append):
        delays = [time_to_arrive(write, desktop) for _ in range(SAMPLES)]
        run.record(f"{work} is found on a linked machine, p95", run.peer, p95(delays), duration)


def time_to_arrive(write, there):
    """From before the write until a search over there has printed it, so two process starts are included."""
    word = "".join(random.choices("bdfgklmnprstvz", k=12))
    start = time.perf_counter()
    write(f"The staging queue is called {word} now.")
    while not any(word in hit["snippet"] for hit in there.machine.hits(f'"{word}"')):
        assert time.perf_counter() < start + 60, "It never arrived"
    return time.perf_counter() - start


def idle(run, peer):
    peer.settle()
    processes = processes_of(peer.machine)
    before = cpu_seconds(processes)
    time.sleep(IDLE_SECONDS)
    run.record("Idle and linked, share of a core", peer, (cpu_seconds(processes) - before) / IDLE_SECONDS, percent)
    run.record("Idle and linked, memory", peer, resident_bytes(processes), size)
    used = resident_bytes(processes_of(run.peer.machine))
    run.record("Memory of the peer that did all the rest", peer, used, size)
