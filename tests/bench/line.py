"""From a broadcast to an SSE subscriber on another machine: `python -m tests.bench.line [HISTORY]`.

Two peers run on loopback, without a model. HISTORY is a folder that stands for a home, for the first sync.
A message's time runs from just before its request is sent until its event has been read.
"""

import argparse
import asyncio
import json
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager, closing
from pathlib import Path

import aiohttp

from tests.bench.sync import cpu_seconds, spread
from tests.bench.table import markdown
from tests.support.machines import Machines
from tests.support.rest import Rest

PROJECT = "https://example.com/dev/shop"
CONNECTIONS = 64


class Trial:
    def __init__(self, http, sender):
        self.http, self.sender = http, sender
        self.sent, self.heard, self.times = {}, Counter(), []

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
                self.heard[text] += 1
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
        while len(self.heard) < len(self.sent) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        await asyncio.sleep(1)  # for any second copy
        return seconds

    def __str__(self):
        lost, doubled = len(self.sent) - len(self.heard), self.heard.total() - len(self.heard)
        return f"{spread(self.times)}; {lost} lost, {doubled} doubled"


@asynccontextmanager
async def trial(sender, receiver):
    connector, patient = aiohttp.TCPConnector(limit=CONNECTIONS), aiohttp.ClientTimeout()
    query = {"access_token": receiver.token, "project": PROJECT}
    async with (
        aiohttp.ClientSession(connector=connector, timeout=patient) as http,
        http.get(f"{receiver.url}/v1/events", params=query) as response,
    ):
        made = Trial(http, sender)
        listening = asyncio.create_task(made.listen(response))
        yield made
        listening.cancel()


async def measure(machines, history, rate, seconds):
    laptop, desktop = pair = machines.paired("laptop", "desktop")
    ends = Rest.of(laptop), Rest.of(desktop)
    async with trial(*ends) as quiet:
        await quiet.at_rate(10, lambda count: count < 200)
    yield "10 a second", quiet
    before = [cpu_seconds(machine) for machine in pair]
    async with trial(*ends) as flood:
        took = await flood.at_rate(rate, lambda count: count < rate * seconds)
    cpu = " + ".join(f"{cpu_seconds(machine) - spent:.0f}" for machine, spent in zip(pair, before, strict=True))
    yield f"{rate:,} a second for {seconds} s", f"{flood}; stored in {took:.1f} s; {cpu} CPU s"
    if history:
        source, fresh = machines("source"), machines("fresh")
        subprocess.run(["cp", "-rs", f"{history.resolve()}/.", source.home], check=True)
        source.run("index", timeout=1800)
        async with trial(Rest.of(source), Rest.of(fresh)) as syncing:
            source.pair_with(fresh)
            sync = fresh.spawn("sync")
            await syncing.at_rate(20, lambda count: count < 2 or sync.poll() is None)
        yield "20 a second during a first sync", syncing


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, nargs="?")
    parser.add_argument("--rate", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=60)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Machines(Path(folder))) as machines:
        rows = [row async for row in measure(machines, asked.history, asked.rate, asked.seconds)]
    print(markdown(["Broadcasts", "Until heard on the other machine"], rows))


if __name__ == "__main__":
    asyncio.run(main())
