"""Time every command, REST route, MCP tool and hook on made histories: `python -m tests.bench.every 5 500 5000`.

The sizes are in MB. The table is ranked by the time on the largest, and each round asks about another session.
"""

import argparse
import json
import random
import secrets
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from cli.commands.help import all_commands
from cli.parsing import parse
from peer.interfaces.rest.routes import path_of
from peer.runtime.operation import Group
from tests.bench.meter import adopt_orphans, metered
from tests.bench.scenario import COMMANDS, HOOKS, LOCAL_COMMANDS, LONG_COMMANDS, TOOLS, filled, lines_of
from tests.bench.table import duration, markdown, size
from tests.bench.tools import Peer
from tests.support.history import Text, make_history
from tests.support.machines import PEER
from tests.support.mcp import Agent
from tests.support.rest import Rest

IN_A_PROJECT = Group.NOTES, Group.CHECKPOINTS, Group.ANSWERS


class Rounds:
    """Runs the scenario through each interface, and collects the times."""

    def __init__(self, peer, planted, rng):
        self.peer, self.rng, self.text = peer, rng, Text(rng)
        self.project = planted[0]["project"]  # a small history may lack any project named beforehand
        self.planted = [facts for facts in planted if facts["project"] == self.project]
        self.times, self.facts, self.number = defaultdict(list), {}, secrets.randbelow(10**6)
        (peer.home / "guide.md").write_text("# Staging\n\nIt needs the VPN.\n")
        peer.run("projects", "root", self.project, self.folder(self.project))

    def folder(self, name):
        (self.peer.home / name).mkdir(exist_ok=True)
        return self.peer.home / name

    def next_round(self):
        self.number += 1
        self.folder(f"root-{self.number}")
        texts = {"question": f"why {self.text.prose(1, 1).lower()[:-1]}?", "long": self.text.prose(200, 200)}
        self.facts = self.rng.choice(self.planted) | texts | {"n": self.number, "home": self.peer.home}

    @contextmanager
    def timing(self, interface, words):
        start = time.perf_counter()
        yield
        self.times[interface, " ".join(words)].append(time.perf_counter() - start)

    def commands(self, commands):
        for words, kept in lines_of(commands):
            given = filled(words, self.facts)
            if kept:
                given.append("--json")
            with self.timing("CLI", words):
                done = self.peer.machine.run(*given, cwd=self.peer.home / self.project, check=False, timeout=3600)
            if done.returncode and words != ["doctor"]:
                print(f"FAILED: peer {' '.join(words)}: {done.stderr}")
                self.times.pop(("CLI", " ".join(words)))
            self.keep(kept, kept and json.loads(done.stdout))

    def routes(self):
        url = urlsplit(self.peer.machine.json("ui", "--no-open")["url"])
        page = Rest(f"http://{url.netloc}", (url.fragment or url.query).rpartition("=")[2])
        for words, kept in lines_of(COMMANDS):
            operation, arguments, *_ = parse(filled(words, self.facts))
            if operation.group in IN_A_PROJECT and "project" in arguments:
                arguments["project"] = self.project
            with self.timing("REST", words):
                reply = page.request("POST", path_of(operation), arguments)
            if reply.status != 200:  # such as those that need the caller's files
                self.times.pop(("REST", " ".join(words)))
            self.keep(kept, reply.body)

    def keep(self, name, result):
        """Save a result's id under a name, for later lines of the scenario."""
        if name:
            self.facts[name] = result.get("id") or result.get("pointer")

    def tools(self):
        agent = Agent(self.peer.machine, cwd=self.peer.home / self.project)
        for name, arguments in TOOLS:
            with self.timing("MCP", [name]):
                agent.call(name, **filled(arguments, self.facts))
        agent.process.communicate(timeout=60)

    def hooks(self):
        common = {"session_id": f"round-{self.number}", "cwd": str(self.peer.home / self.project)}
        for event, payload in HOOKS:
            with self.timing("hook", [event, payload.get("tool_name", "")]):
                self.peer.hook(common | filled(payload, self.facts) | {"hook_event_name": event})


def measure(megabytes, options, folder):
    with Peer(PEER, folder) as peer:
        listed = folder / "planted.json"
        if not listed.exists():
            listed.write_text(json.dumps(make_history(folder, megabytes, options.seed)))
        planted = json.loads(listed.read_text())
        with metered() as reading:
            peer.index()
        with metered() as embedding:
            peer.settle()
        print(f"{megabytes:g} MB, {len(planted):,} sessions, {size(peer.disk())} on disk.", end=" ")
        for work, cost in ("Import", reading), ("Vectors", embedding):
            print(f"{work}: {duration(cost.wall)}, {cost.cpu:.0f} CPU s, {size(cost.memory)}.", end=" ", flush=True)
        rounds = Rounds(peer, planted, random.Random(options.seed))
        with metered() as use:
            for _ in range(options.rounds):
                rounds.next_round()
                rounds.commands(f"{COMMANDS}\n{LOCAL_COMMANDS}")
                rounds.tools()
                rounds.hooks()
                rounds.next_round()
                rounds.routes()
        print(f"In use: {size(use.memory)}.", flush=True)
        rounds.commands("" if options.quick else LONG_COMMANDS)
        return {key: median(times) for key, times in rounds.times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=float, nargs="+", metavar="MB")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    parser.add_argument("--quick", action="store_true", help="leave out what goes through the whole history")
    parser.add_argument("--keep", type=Path, help="work in this folder, and use what an earlier run left there")
    options = parser.parse_args()
    columns = []
    adopt_orphans()
    for megabytes in sorted(options.sizes):
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(megabytes, options, Path(options.keep or folder, f"{megabytes:g}")))
    ranked = sorted(columns[-1], key=columns[-1].get, reverse=True)
    rows = [[*key, *(duration(column[key]) if key in column else "" for column in columns)] for key in ranked]
    print(markdown(["Interface", "Work", *(f"{megabytes:g} MB" for megabytes in sorted(options.sizes))], rows))
    timed = [f"{work} " for _, work in ranked]
    left = [name for name in all_commands() if not any(work.startswith(f"{name} ") for work in timed)]
    print(f"\nSeed {options.seed}. Not timed here: {', '.join(left)}.")


if __name__ == "__main__":
    main()
