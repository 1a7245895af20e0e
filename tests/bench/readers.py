"""How fast each reader is, and what all of them cost a peer that has nothing to do.

    uv run python -m tests.bench.readers [--mb 8] [--stream-mb 2000]

Each format holds the same turns. The time is CPU time for reading, redacting and packing, best of three. Bytes are
those on disk, but for Zed's, which are counted before compression.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.table import markdown
from tests.peer.agents.formats import FORMATS, Turn
from tests.peer.agents.formats.databases import Compressed
from tests.peer.agents.stores import lay_out

TURN_BYTES = 6000
LOADING = """
import time
import peer.capture.service, peer.features.injection.service
def used(): return time.process_time(), int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0])
before = used()
from peer.capture.discovery import Scanner, stores_here
Scanner(stores_here([], []))
loaded = used()
Scanner(stores_here([], []))
print(loaded[0] - before[0], loaded[1] - before[1], used()[0] - loaded[0])
"""
STREAMING = """
import sys
from tests.bench.readers import read_all
print(read_all("claude", sys.argv[1]), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def turns(count):
    """Turns whose text is cut from Python's own library."""
    source, rng = Path(argparse.__file__).read_text(), random.Random(1)

    def some(size):
        start = rng.randrange(len(source) - size)
        return source[start : start + size].strip()

    def line(size):
        return " ".join(some(size).split())

    return [Turn(n, f"Do {line(200)}", line(80), some(3500), some(400), some(500), some(900)) for n in range(count)]


def read_all(agent, store):
    from peer.agents.kit.cursor import Cursor
    from peer.capture.discovery import AgentStore, Scanner
    from peer.capture.reading import ReadJob, read_transcript
    from peer.capture.session_log import SessionLog
    from peer.memory.capture_settings import CaptureSettings

    began, packed = time.process_time(), 0
    for file in Scanner([AgentStore(agent, str(store))]).all_files():
        for step in read_transcript(
            ReadJob(file.key, file, Cursor(agent, str(store))), CaptureSettings(), SessionLog()
        ):
            packed += sum(len(body) for part in step.updates for body in part.bodies)
    assert packed, f"nothing was read for {agent}"
    return time.process_time() - began


def speed(form, sample_turns):
    files = form.files(sample_turns)
    name, content = next(iter(files.items()))
    with tempfile.TemporaryDirectory() as store:
        size = (lay_out(Path(store), files) / name).stat().st_size
        if form.agent == "zed" and isinstance(thread := content["threads"][0]["data"], Compressed):
            size = len(json.dumps(thread))
        return size / 1e6 / min(read_all(form.agent, store) for _ in range(3))


def measured(program, *arguments):
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": os.defpath}
        return map(float, subprocess.check_output([sys.executable, "-c", program, *arguments], env=environment).split())


def streaming(megabytes):
    (claude,) = (form for form in FORMATS if form.name == "claude")
    with tempfile.TemporaryDirectory() as store:
        files = claude.files(turns(200))
        path = lay_out(Path(store), files) / next(iter(files))
        block = path.read_bytes()
        with path.open("ab") as file:
            for number in range(megabytes * 1_000_000 // len(block)):
                file.write(block.replace(b"_0000000000", b"_%010d" % (number + 1)))
        seconds, kilobytes = measured(STREAMING, store)
    return f"One transcript of {megabytes} MB: {seconds:.0f} s, in {kilobytes / 1000:.0f} MB of memory."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, default=8, help="of each format")
    parser.add_argument("--stream-mb", type=int, default=0, help="also read one transcript of this size")
    options = parser.parse_args()
    sample_turns = turns(options.mb * 1_000_000 // TURN_BYTES)
    speeds = {form.name: speed(form, sample_turns) for form in FORMATS}
    rows = [[name, f"{rate:.0f}", f"{rate / speeds['claude']:.2f}"] for name, rate in sorted(speeds.items())]
    print(markdown(["Format", "MB/s", "÷ Claude Code's"], rows))
    seconds, kilobytes, sweep = measured(LOADING)
    print(f"\nNo stores: {seconds * 1000:.0f} ms once, {kilobytes / 1000:.1f} MB, {sweep * 1000:.0f} ms a sweep.")
    if options.stream_mb:
        print(streaming(options.stream_mb))


if __name__ == "__main__":
    main()
