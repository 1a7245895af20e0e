"""Time stats, view, export and import on one history: `python -m tests.bench.porting HISTORY [--deja BINARY]`."""

import argparse
import tempfile
from pathlib import Path

from tests.bench.meter import adopt_orphans, metered
from tests.bench.tools import PATIENCE, copy_history
from tests.support.machines import Machine, Machines


def measure(machine, *words):
    machine.run("start")
    with metered() as cost:
        first_line = machine.run(*words, timeout=PATIENCE).stdout.partition("\n")[0]
    figures = f"{cost.wall:7.2f} s {cost.cpu:7.2f} CPU s {cost.memory / 1e6:4.0f} MB"
    print(f"{' '.join(Path(word).name for word in words):36}{figures}  {first_line[:60]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, help="a folder that stands for a home")
    parser.add_argument("--deja", type=Path, help="its binary, to time importing its export too")
    options = parser.parse_args()
    adopt_orphans()
    with tempfile.TemporaryDirectory() as folder:
        machines = Machines(Path(folder))
        try:
            source = machines("source")
            copy_history(options.history, source.home)
            exported = str(source.home / "all.jsonl")
            measure(source, "index")
            source.stop()
            source.run("status")
            for words in ["stats"], ["stats", "--html"], ["view"], ["export", exported]:
                measure(source, *words)
            measure(source, "export", "all", "--format", "markdown")
            source.stop()
            print(*(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB" for path in source.home.glob("*.*ml")), sep=", ")
            print(f"all.jsonl: {Path(exported).stat().st_size / 1e6:.1f} MB")
            imports = [exported]
            if options.deja:
                deja = Machine(source.home, executable=options.deja)
                deja.run("index", timeout=PATIENCE)
                deja.run("sync", "export", batches := str(source.home / "deja"), "--full", timeout=PATIENCE)
                imports.append(batches)
            for number, path in enumerate(imports):
                target = machines(f"target{number}")
                measure(target, "import", path)
                measure(target, "import", path)
                target.stop()
        finally:
            machines.close()


if __name__ == "__main__":
    main()
