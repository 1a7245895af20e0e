"""Machines with real logs, TLS and sockets, but in the test's own process and without any other service."""

import asyncio
import shutil
from contextlib import asynccontextmanager, suppress

from peer.api.call import Call
from peer.machine import Machine
from peer.net.addresses import Address
from peer.net.meeting import invite, join
from peer.net.service import Network
from peer.net.syncing import sync_all
from peer.spaces.service import Spaces


async def soon(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


class Person(Call):
    def __init__(self, machine):
        super().__init__(machine)
        self.shown, self.told = [], []

    def emit(self, result):
        self.shown.append(result)

    def say(self, message):
        self.told.append(message)


class Host:
    def __init__(self, folder):
        self.folder, self.machine = folder, None

    async def start(self):
        self.machine = await Machine.open(self.folder)
        self.log, self.network, self.person = self.machine.log, self.machine.service(Network), Person(self.machine)
        self.node = await self.network.node()
        self.machine.spawn(self.network.run())
        self.machine.spawn(self.machine.service(Spaces).run())
        await self.network.started()
        return self

    async def stop(self):
        if self.machine:
            await self.machine.close()
            self.machine = None

    async def invite(self, space=None):
        """Return the waiting command, its code and its address."""
        self.person.shown.clear()
        waiting = self.machine.spawn(invite(self.person, self.node, space, yes=False))
        waiting.remove_done_callback(self.machine._reap)
        (offer,) = await soon(lambda: self.person.shown)
        return waiting, offer.code, Address.parse(offer.at)

    async def join(self, code, at, space=None, yes=False):
        return await join(self.person, self.node, code, at, space, yes=yes)

    async def pair_with(self, other, space=None, yes=False):
        waiting, code, at = await self.invite(space)
        await other.join(code, at, yes=yes)
        await waiting

    async def sync(self):
        await sync_all(self.person, self.node)

    def state_of(self, name):
        return next(state for state in self.network.peers() if state.name == name)


class Nodes:
    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.all = folder, monkeypatch, []

    async def __call__(self, name, copy_of=None):
        self.monkeypatch.setenv("PEER_NAME", name)
        if copy_of:
            shutil.copytree(copy_of.folder, self.folder / name)
        (self.folder / name).mkdir(exist_ok=True)
        self.all.append(Host(self.folder / name))
        return await self.all[-1].start()

    async def paired(self, *names):
        first, *rest = [await self(name) for name in names]
        for host in rest:
            await first.pair_with(host)
        return first, *rest

    async def close(self):
        for host in self.all:
            await host.stop()


@asynccontextmanager
async def tap(target, flowing):
    """Relay to an address while an event is set. Yield the relay's own address, and all the bytes that cross."""
    crossed, writers = bytearray(), []

    async def copy(reader, writer):
        writers.append(writer)
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await flowing.wait()
                crossed.extend(data)
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*target)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    yield Address(*server.sockets[0].getsockname()), crossed
    server.close()
    for writer in writers:
        writer.close()
