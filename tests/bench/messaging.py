"""From a broadcast to an SSE subscriber on another machine: `python -m tests.bench.messaging [HISTORY]`.

Two peers run on loopback, without a model. HISTORY stands for a home, for the commands and a first sync.
A message's time runs from just before its request is sent until its event has been read.
"""

import argparse
import asyncio
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiohttp

from tests.bench.meter import peer_cpu, spread
from tests.bench.table import markdown
from tests.support.machines import Machines, eventually
from tests.support.rest import Rest

PROJECT = "https://example.com/dev/shop"
CONNECTIONS, CALLS, ASSET_BYTES = 64, 50, 100_000_000


class Trial:
    def __init__(self, http, sender):
        self.http, self.sender = http, sender
        self.sent, self.received, self.times = {}, Counter(), []

    async def send(self):
        text = f"Message {len(self.sent)} at {time.time_ns()}: the users endpoint now returns a page object"
        self.sent[text] = time.monotonic()
        body, headers = {"text": text, "project": PROJECT}, {"Authorization": f"Bearer {self.sender.token}"}
        async with self.http.post(f"{self.sender.url}/v1/broadcast", json=body, headers=headers) as response:
            assert response.status == 200, await response.text()
            await response.read()

    async def listen(self, response):
        async for line in response.content:
            if line.startswith(b"data:") and (text := json.loads(line[5:]).get("text")) in self.sent:
                self.received[text] += 1
                self.times.append(1000 * (time.monotonic() - self.sent[text]))

    async def at_rate(self, per_second, going_on):
        """Send on schedule, whether or not earlier messages have been answered. Return the seconds that it took."""
        start, count = time.monotonic(), 0
        async with asyncio.TaskGroup() as sends:
            while going_on(count):
                sends.create_task(self.send())
                count += 1
                if (ahead := start + count / per_second - time.monotonic()) > 0:
                    await asyncio.sleep(ahead)
        seconds, deadline = time.monotonic() - start, time.monotonic() + 120
        while len(self.received) < len(self.sent) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        await asyncio.sleep(1)  # for any second copy
        return seconds

    def __str__(self):
        lost, doubled = len(self.sent) - len(self.received), self.received.total() - len(self.received)
        return f"{spread(self.times)}; {lost} lost, {doubled} doubled"


@asynccontextmanager
async def trial(sender, receiver):
    connector, patient = aiohttp.TCPConnector(limit=CONNECTIONS), aiohttp.ClientTimeout()
    query = {"access_token": receiver.token, "project": PROJECT}
    async with (
        aiohttp.ClientSession(connector=connector, timeout=patient) as http,
        http.get(f"{receiver.url}/v1/events", params=query) as response,
    ):
        running = Trial(http, sender)
        listening = asyncio.create_task(running.listen(response))
        yield running
        listening.cancel()


def cpu_since(pair, before):
    return " + ".join(f"{peer_cpu(machine) - spent:.1f}" for machine, spent in zip(pair, before, strict=True))


async def quiet(machines, asked):
    writer, reader = map(Rest.of, machines.paired("writer", "reader"))
    async with trial(writer, reader) as slow:
        await slow.at_rate(10, lambda count: count < 200)
    yield "A broadcast, at 10 a second", slow
    times = []
    for number in range(100):
        start = time.monotonic()
        writer.post("remember", text=f"The marker is w{number}x", project=PROJECT)
        while not reader.get("search", query=f'"w{number}x"')["hits"]:
            await asyncio.sleep(0.005)
        times.append(1000 * (time.monotonic() - start))
        await asyncio.sleep(0.1)
    yield "A note, until a search there finds it", spread(times)


async def flood(machines, asked):
    pair = machines.paired("sender", "subscriber")
    async with trial(*map(Rest.of, pair)) as fast:
        before = list(map(peer_cpu, pair))
        took = await fast.at_rate(asked.rate, lambda count: count < asked.rate * asked.seconds)
    result = f"{fast}; stored in {took:.1f} s; {cpu_since(pair, before)} CPU s"
    yield f"A broadcast, at {asked.rate:,} a second for {asked.seconds} s", result


async def asset(machines, asked):
    giver, taker = pair = machines.paired("giver", "taker")
    (giver.home / "model.bin").write_bytes(content := random.Random(1).randbytes(ASSET_BYTES))
    async with trial(*map(Rest.of, pair)) as moving:

        def transfer():
            giver.run("asset", "add", "model.bin", timeout=600)
            eventually(lambda: not taker.run("asset", "get", "model.bin", check=False, timeout=600).returncode)

        before, memory, done = list(map(peer_cpu, pair)), [], asyncio.create_task(asyncio.to_thread(transfer))
        peers = [machine.peers()[0] for machine in pair]

        def going_on(count):
            memory.append(max(peer.memory_info().rss for peer in peers))
            return count < 2 or not done.done()

        took = await moving.at_rate(20, going_on)
        await done
    assert (taker.home / "model.bin").read_bytes() == content
    grown = f"memory from {memory[0] / 1e6:.0f} to {max(memory) / 1e6:.0f} MB"
    yield "An asset of 100 MB, until saved there", f"{took:.1f} s; {cpu_since(pair, before)} CPU s; {grown}"
    yield "A broadcast meanwhile", moving


async def history(machines, asked):
    source, fresh = machines("source"), machines("fresh")
    subprocess.run(["cp", "-rs", f"{asked.history.resolve()}/.", source.home], check=True)
    source.run("index", timeout=1800)
    for row in commands(source):
        yield row
    async with trial(Rest.of(source), Rest.of(fresh)) as syncing:
        source.pair_with(fresh)
        sync = fresh.spawn("sync")
        await syncing.at_rate(20, lambda count: count < 2 or sync.poll() is None)
    yield "A broadcast during a first sync", syncing


def commands(machine):
    """Time operations over REST, which leaves out the start of a process."""
    first, second, *_ = (project["id"] for project in Rest.of(machine).get("projects")["projects"])
    rest = Rest.of(machine).register("script", project=first)
    calls = {"broadcast": {"text": "Use /v2", "project": second, "to": first}, "inbox": {}, "line": {}, "tasks": {}}
    for name, arguments in (calls | {"who": {}, "projects": {}, "workspaces": {}, "asset/list": {}}).items():
        rest.post(name, **arguments)
        times, before = [], peer_cpu(machine)
        for _ in range(CALLS):
            start = time.monotonic()
            rest.post(name, **arguments)
            times.append(1000 * (time.monotonic() - start))
        yield f"`{name}`", f"{spread(times)}; {1000 * (peer_cpu(machine) - before) / CALLS:.0f} CPU ms"


async def main():
    parts = {part.__name__: part for part in (quiet, flood, asset, history)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, nargs="?")
    parser.add_argument("--rate", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--only", choices=parts, action="append")
    asked, rows = parser.parse_args(), []
    for name in asked.only or [name for name in parts if asked.history or name != "history"]:
        with tempfile.TemporaryDirectory() as folder, closing(Machines(Path(folder))) as machines:
            rows += [row async for row in parts[name](machines, asked)]
    print(markdown(["Work", "Result"], rows))


if __name__ == "__main__":
    asyncio.run(main())
