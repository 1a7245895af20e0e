"""Measure Peer's speed beside its rivals in one run, and print a Markdown table.

It needs Linux and root: everything runs in a network namespace of its own, where traffic can be counted.
"""

import argparse
import json
import os
import random
import secrets
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.bench import one_machine, two_machines
from tests.bench.meter import adopt_orphans
from tests.bench.table import Results
from tests.bench.tools import AGENT_FOLDERS, Peer, add_tool_options, chosen_tools
from tests.bench.workload import Workload, workload
from tests.support.history import make_history
from tests.support.offline import offline

# They run in this order, after the first import. A new measurement is a function that takes the `Run`.
MEASUREMENTS = {
    "disk": one_machine.disk,
    "search": one_machine.search,
    "hooks": one_machine.hooks,
    "mcp": one_machine.mcp,
    "rebuild": one_machine.rebuild,
    "busy": one_machine.busy,
    "ssh": two_machines.ssh,
    "lan": two_machines.lan,
}


@dataclass(frozen=True)
class Run:
    """One history, and every tool in a home of its own."""

    workload: Workload
    tools: list
    results: Results

    @property
    def peer(self):
        return self.tools[0]

    def another(self, tool, name):
        """Return the same tool on a second machine, which has no history."""
        return type(tool)(tool.executable, tool.home.with_name(f"{tool.name}-{name}"))

    def record(self, work, tool, value, show):
        name = tool if isinstance(tool, str) else tool.name
        self.results.add(work, name, self.workload.name, value, show)
        print(f"{self.workload.name}: {work}: {name} {show(value)}", file=sys.stderr)


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.bench.speed", description=__doc__)
    parser.add_argument("--real", type=Path, metavar="HOME", help="also measure on the transcripts under this home")
    parser.add_argument("--mb", type=float, default=500, help="the size of the made history; 0 for none (default: 500)")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    parser.add_argument("--queries", type=int, default=12, help="of each kind (default: 12)")
    parser.add_argument("--only", nargs="*", choices=MEASUREMENTS, default=MEASUREMENTS, help="beside the import")
    parser.add_argument("--out", type=Path, help="also write every figure here, as JSON lines")
    add_tool_options(parser)
    options = parser.parse_args(arguments)
    if not (options.real or options.mb):
        parser.error("there is no history to measure on")
    if os.geteuid() != 0:
        parser.error("a network namespace needs root")
    return options


def workloads(options, scratch):
    rng = random.Random(options.seed)
    if options.real:
        yield workload("real", options.real, rng, options.queries)
    if options.mb:
        make_history(scratch / "made", options.mb, options.seed)
        yield workload("made", scratch / "made", rng, options.queries)


def warm_page_cache(home):
    """Otherwise the first tool would pay for reading the disk, or for flushing it, and the others would not."""
    for folder in AGENT_FOLDERS:
        for path in (home / folder).rglob("*.jsonl"):
            path.read_bytes()
    os.sync()


def measure(work, tools, options, scratch, results):
    warm_page_cache(work.home)
    with ExitStack() as running:
        started = [running.enter_context(kind(path, scratch / kind.name)) for kind, path in tools.items()]
        run = Run(work, started, results)
        one_machine.first_import(run)
        for name, measurement in MEASUREMENTS.items():
            if name in options.only:
                measurement(run)
    shutil.rmtree(scratch)


def main(arguments):
    options = parse(arguments)
    results = Results()
    start = time.monotonic()
    adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="speed-") as folder:
        scratch = Path(folder)
        tools = chosen_tools(options, scratch)
        with Peer(options.peer, scratch / "models") as peer:
            peer.settle()  # downloads the models while there is still a network
        with offline() as network:
            for work in workloads(options, scratch):
                network.submit(measure, work, tools, options, scratch / "homes", results).result()
    print(results.table())
    print(f"\nSeed {options.seed}, {os.cpu_count()} cores, {time.monotonic() - start:.0f} s in all.")
    if options.out:
        fields = "work", "tool", "history", "value"
        rows = (dict(zip(fields, [*key, value], strict=True)) for key, value in results.figures.items())
        options.out.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(sys.argv[1:])
