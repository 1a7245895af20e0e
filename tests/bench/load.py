"""`peer load` over saved sessions, beside MemoryHub: `uv run python -m tests.bench.load HOME [--mh PATH]`.

HOME holds Claude Code sessions. They are copied into one project, more than once if there are too few, and each tool
backfills them into a checkpoint by its own command.
"""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from tests.bench.meter import adopt_orphans, cpu_so_far
from tests.e2e.clients import make_project
from tests.support.machines import Machine

ID = re.compile(r"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")


def copy_sessions(source, home, project, count):
    folder = home / ".claude/projects" / re.sub(r"\W|_", "-", str(project))
    folder.mkdir(parents=True)
    for number, path in zip(range(count), itertools.cycle(sorted(source.glob(".claude/projects/*/*.jsonl")))):
        session = str(uuid.uuid5(uuid.NAMESPACE_OID, str(number)))
        text = ID.sub(f"{number:08x}", path.read_text(errors="replace"))  # or a copy would pass for a fork
        text = re.sub(r'"sessionId": ?"[^"]*"', f'"sessionId":"{session}"', text)
        (folder / f"{session}.jsonl").write_text(re.sub(r'"cwd": ?"[^"]*"', f'"cwd":"{project}"', text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--mh", help="the `mh` of memoryhub-mh, from PyPI")
    parser.add_argument("--sessions", type=int, default=500)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--keep", type=Path, help="work in this folder, and use what an earlier run left there")
    options = parser.parse_args()
    adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        identity = {f"GIT_{who}_{what}": "dev" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        machine = Machine(options.keep or scratch, **identity)
        project = machine.home / "shop"

        def run(*command):
            done = subprocess.run(command, cwd=project, env=machine.environment, capture_output=True, check=True)
            return done.stdout

        try:
            if not project.exists():
                copy_sessions(options.home, machine.home, make_project(project, {"a.txt": "a"}), options.sessions)
                run(machine.executable, "checkpoint", "backfill")
                for step in (["init"], ["import"], ["goto", "history"]) if options.mh else ():
                    run(options.mh, *step)
            run(machine.executable, "index")
            commands = {"peer": machine.executable} | ({"mh": options.mh} if options.mh else {})
            times = {name: [] for name in commands}
            cpu = dict.fromkeys(commands, 0.0)
            for _, name in itertools.product(range(options.runs), commands):
                started, used = time.perf_counter(), cpu_so_far()
                run(commands[name], "load")
                times[name].append(1000 * (time.perf_counter() - started))
                cpu[name] += 1000 * (cpu_so_far() - used) / options.runs
            for name, taken in times.items():
                load = json.loads(run(commands[name], "load", "--json"))
                loaded = len(load["sessions"])
                counts = f"{loaded} of {loaded + len(load['omitted'])} sessions"
                wall = f"median {statistics.median(taken):4.0f} ms, best {min(taken):4.0f} ms"
                print(f"{name:5} {wall}, {cpu[name]:.0f} CPU ms, {counts}")
        finally:
            machine.close()


if __name__ == "__main__":
    main()
