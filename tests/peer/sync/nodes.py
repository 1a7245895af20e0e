"""Machines with real logs, TLS and sockets, but in the test's own process and without any other service."""

import asyncio
import shutil
from contextlib import asynccontextmanager, suppress

from crdt.membership import founding
from peer.memory.spaces import Spaces
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.sync.pairing_flow import invite, join
from peer.sync.service import Network
from peer.sync.sync_now import sync_all
from peer.sync.transport.addresses import TcpAddress


async def soon(condition, seconds=60):
    """Wait until a condition holds, and return its value."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value


class RecordingCall(Call):
    """A caller without a terminal, which keeps what it is shown and told."""

    def __init__(self, machine):
        super().__init__(machine)
        self.shown, self.said = [], []

    def emit(self, result):
        self.shown.append(result)

    def say(self, message):
        self.said.append(message)


class LocalMachine:
    def __init__(self, folder):
        self.folder = folder
        self.machine = None

    async def start(self):
        self.machine = await Machine.open(self.folder)
        self.log = self.machine.log
        self.network = self.machine.service(Network)
        self.call = RecordingCall(self.machine)
        self.node = await self.network.node()
        self.machine.spawn(self.network.run())
        self.machine.spawn(self.machine.service(Spaces).run())
        await self.network.started()
        return self

    async def stop(self):
        if self.machine:
            await self.machine.close()
            self.machine = None

    async def invite(self, space=None, yes=True):
        """Return the waiting command, its code and its address."""
        self.call.shown.clear()
        waiting = asyncio.create_task(invite(self.call, self.node, space, yes=yes))
        (offer,) = await soon(lambda: self.call.shown)
        return waiting, offer.code, TcpAddress.parse(offer.at)

    async def join(self, code, at, space=None, yes=True):
        return await join(self.call, self.node, code, at, space, yes=yes)

    async def pair_with(self, other, space=None):
        waiting, code, at = await self.invite(space)
        await other.join(code, at)
        await waiting

    async def sync(self):
        await sync_all(self.call, self.node)

    def state_of(self, name):
        return next(state for state in self.network.peers() if state.name == name)


class Nodes:
    """Starts machines by name, and stops them all at the end."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.monkeypatch = monkeypatch
        self.all = []

    async def __call__(self, name, copy_of=None):
        self.monkeypatch.setenv("PEER_NAME", name)
        if copy_of:
            shutil.copytree(copy_of.folder, self.folder / name)
        (self.folder / name).mkdir(exist_ok=True)
        self.all.append(LocalMachine(self.folder / name))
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
async def recording_proxy(target, flowing):
    """Relay to an address while an event is set. Yield the relay's own address, and all the bytes that cross."""
    crossed = bytearray()
    writers = []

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
    yield TcpAddress(*server.sockets[0].getsockname()), crossed
    server.close()
    for writer in writers:
        writer.close()


async def create_space(host, name):
    space, drafts = founding(host.log, name)
    await host.log.append(drafts)
    return space
