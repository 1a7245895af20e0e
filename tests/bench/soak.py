"""Three linked peers under live transcripts, searches, hooks, agents and restarts: `python -m tests.bench.soak`.

Only the third peer restarts, by turns stopped and killed, so that a leak in the other two has the whole run to show.
"""

import argparse
import itertools
import random
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from tests.bench.meter import processes_of, resident_bytes
from tests.bench.table import markdown
from tests.bench.tools import Peer
from tests.support.history import Text, make_history, script
from tests.support.machines import PEER, eventually
from tests.support.mcp import Agent
from tests.support.transcripts import as_lines, claude_records, new_id, ticks

CWD = "/home/dev/shop"
ROUND_SECONDS, RESTART_ROUNDS, SESSION_ROUNDS = 2, 25, 20
PARTS = 4


def live_sessions(home, rng):
    """Add a turn to a transcript at each step, and yield the session's id."""
    text, folder = Text(rng), home / ".claude/projects" / CWD.replace("/", "-")
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        session = new_id(rng)
        for _ in range(SESSION_ROUNDS):
            steps, _ = script(text, rng, CWD, most_turns=1)
            with (folder / f"{session}.jsonl").open("ab") as lines:
                lines.write(as_lines(claude_records(steps, rng, session, CWD, ticks(datetime.now(UTC)))))
            yield session


def work(peer, session, text):
    peer.search(text.prose(1, 1))
    peer.hook({"hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": CWD, "prompt": text.prose(1, 2)})
    agent = Agent(peer.machine)
    agent.call("recall", query=text.prose(1, 1))
    agent.call("remember", text=text.prose(1, 2))
    agent.process.communicate(timeout=60)


def resources(peer):
    processes = processes_of(peer.machine)
    return resident_bytes(processes) / 1e6, processes[0].num_fds(), processes[0].num_threads(), len(processes)


def soak(peers, minutes, rng):
    """Return the resources that each peer used after each round."""
    samples, text = {peer: [] for peer in peers}, Text(rng)
    sessions = {peer: live_sessions(peer.home, rng) for peer in peers}
    endings = itertools.cycle([peers[-1].machine.stop, peers[-1].machine.kill])
    end = time.monotonic() + 60 * minutes
    while (start := time.monotonic()) < end:
        if len(samples[peers[0]]) % RESTART_ROUNDS == RESTART_ROUNDS - 1:
            next(endings)()
        for peer in peers:
            work(peer, next(sessions[peer]), text)
            samples[peer].append(resources(peer))
        time.sleep(max(start + ROUND_SECONDS - time.monotonic(), 0))
    return samples


def rows(samples):
    for peer, taken in samples.items():
        parts = [taken[len(taken) * part // PARTS : len(taken) * (part + 1) // PARTS] for part in range(PARTS)]
        medians = [[f"{median(column):.0f}" for column in zip(*part, strict=True)] for part in parts]
        yield peer.machine.name, *(" → ".join(column) for column in zip(*medians, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        peers = [running.enter_context(Peer(PEER, Path(folder, name))) for name in ("first", "second", "restarted")]
        make_history(peers[0].home, 20, options.seed)
        for peer in peers[1:]:
            peers[0].machine.pair_with(peer.machine)
        for peer in peers:
            peer.run("sync")
            peer.settle()
        samples = soak(peers, options.minutes, random.Random(options.seed))
        for peer in peers:
            peer.index()
        eventually(lambda: len({peer.machine.json("status")["fingerprint"] for peer in peers}) == 1)
        print(markdown(["Median of each quarter", "Memory, MB", "Descriptors", "Threads", "Processes"], rows(samples)))
        print(f"\n{len(samples[peers[0]])} rounds. All three logs are equal.")
        for peer in peers:
            print(peer.machine.diagnostics, end="")


if __name__ == "__main__":
    main()
