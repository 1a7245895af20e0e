"""Measure the CPU time of each answer and search, printing included, on a data folder that `peer index` has filled.

python -m tests.bench.answers DATA_FOLDER TOPIC ERROR
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

from cli.rendering import as_text
from index.extract.names import Kind
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.operation import operations

RUNS = 9
BUSIEST_FILE = f"""SELECT key FROM work JOIN names ON name = id WHERE {Kind.FILE.holds("name")}
                   GROUP BY name ORDER BY count(*) DESC"""


async def measure(folder, topic, error):
    machine = Machine.open_read_only(folder)
    view = await Memory(Call(machine)).view()
    (path,) = view.db.execute(BUSIEST_FILE).fetchone()
    questions = [(name, {}) for name in ("today", "wip", "friction", "insights", "share", "ctx")]
    questions += [(name, {"topic": topic}) for name in ("ctx", "files")]
    questions += [("search", {"query": query}) for query in (topic, error, f"why did we change the {topic}?")]
    questions += [(name, {"path": path}) for name in ("blame", "restore")]
    for name, arguments in [*questions, ("how", {"what": "test"}), ("fix", {"error": error})]:
        times = []
        for _ in range(RUNS):
            began = time.process_time()
            as_text(await operations()[name](Call(machine), arguments))
            times.append(time.process_time() - began)
        print(f"{statistics.median(times) * 1000:6.1f} ms  {name} {' '.join(arguments.values())}")
    await machine.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("topic")
    parser.add_argument("error")
    asyncio.run(measure(**vars(parser.parse_args())))
