"""`kill -9` at random moments of writing, importing and syncing: `python -m tests.bench.crashes [--kills 200]`.

Each kill comes a random moment after the victim's log has begun to be written. It fails if anything is lost.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count, cycle, islice
from pathlib import Path

import psutil

from crdt.store import Store
from tests.bench.table import markdown
from tests.support.machines import Machines
from tests.support.transcripts import write_session

WRITERS = 3
SESSIONS, TURNS = 4, 60  # in each import


def counts(machine):
    with closing(Store.open(machine.data / "log.db")) as store:
        return store.counts()


class Crashes:
    def __init__(self, machines, seed):
        self.laptop, self.desktop = machines.paired("laptop", "desktop")
        self.keys = self.devices()
        self.desktop.stop()
        self.random, self.numbers = random.Random(seed), count()
        self.acknowledged, self.sessions, self.tally = [], {}, Counter()

    def devices(self):
        return [machine.json("status")["device"] for machine in (self.laptop, self.desktop)]

    def kill_while(self, machine, begin, within):
        """Call `begin`, wait for the machine's log to be written, and kill its peer up to `within` seconds later."""
        peer, wal = psutil.Process(machine.json("start")["pid"]), machine.data / "log.db-wal"
        before, deadline = wal.stat().st_mtime_ns, time.monotonic() + 20
        begin()
        while (idle := wal.stat().st_mtime_ns == before) and time.monotonic() < deadline:
            time.sleep(0.002)
        time.sleep(self.random.random() * within)
        for process in [peer, *peer.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.tally["Kills that found the peer idle"] += idle

    def write(self):
        killed = threading.Event()

        def keep_writing():
            while not killed.is_set():
                text = f"note {next(self.numbers)}"
                failed = self.laptop.run("remember", text, check=False).returncode
                self.tally["Writes cut short"] += bool(failed)
                if not failed:
                    self.acknowledged.append(text)

        with ThreadPoolExecutor(WRITERS) as pool:
            writers = []
            try:
                self.kill_while(
                    self.laptop, lambda: writers.extend(pool.submit(keep_writing) for _ in range(WRITERS)), 0.1
                )
            finally:
                killed.set()
            for writer in writers:
                writer.result()

    def import_(self):
        def begin():
            for _ in range(SESSIONS):
                name = f"session-{next(self.numbers)}"
                self.sessions[name] = [f"{name} {turn} {self.random.randbytes(400).hex(' ')}" for turn in range(TURNS)]
                write_session(
                    self.laptop.home, "claude", [("user", text) for text in self.sessions[name]], session=name
                )
            commands.append(self.laptop.spawn("index"))

        commands = []
        self.kill_while(self.laptop, begin, 0.05)
        commands[0].communicate()
        self.tally["Imports cut short"] += bool(commands[0].returncode)

    def sync(self):
        """Kill the desktop while it catches up. It has been off, and starts fetching as soon as the laptop is there."""
        self.laptop.kill()
        before = counts(self.desktop)
        self.kill_while(self.desktop, lambda: self.laptop.spawn("start"), 0.03)
        after = counts(self.desktop)
        self.tally["Syncs cut short"] += after != before and after["held"] < counts(self.laptop)["held"]

    def check(self):
        self.laptop.run("index")
        self.desktop.run("sync")
        for machine in self.laptop, self.desktop:
            verified = machine.json("verify")
            assert not any(verified[fault] for fault in ("repaired", "index", "owed", "unreadable")), verified
            notes = Counter(note["text"] for note in machine.json("notes", "--limit", 100_000)["notes"])
            assert not set(self.acknowledged) - notes.keys(), "An acknowledged note was lost."
            assert set(notes.values()) == {1}, "A note was doubled."
            for name, texts in self.sessions.items():
                assert [event["text"] for event in machine.json("show", name)["events"]] == texts, name
        assert self.devices() == self.keys, "A machine's chain has forked."
        assert self.laptop.json("status")["fingerprint"] == self.desktop.json("status")["fingerprint"]


def measure(machines, kills, seed):
    crashes = Crashes(machines, seed)
    crashes.laptop.run("remember", "before any kill")
    for work in islice(cycle([crashes.write, crashes.import_, crashes.sync]), kills):
        work()
    crashes.check()
    found = {"Acknowledged notes, all found": len(crashes.acknowledged), "Sessions, all whole": len(crashes.sessions)}
    return {"Kills": kills, **crashes.tally, **found}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Machines(Path(folder))) as machines:
        print(markdown(["What", "Count"], list(measure(machines, options.kills, options.seed).items())))


if __name__ == "__main__":
    main()
