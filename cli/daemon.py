"""The background peer: one machine, and the private socket on which local commands reach it."""

import asyncio
import gc
import logging
import logging.handlers
import os
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from cli import wire
from cli.output import as_text
from cli.running import TerminalCall, mcp_call, run_command
from crdt.errors import PeerError
from peer import home
from peer.allocator import share_arenas
from peer.api.mcp_offer import Opening, open_early
from peer.disk import require_local_disk
from peer.machine import Machine

logger = logging.getLogger(__name__)

REPLACED = 75  # the exit status that asks a service manager to start the newer version
MAX_LINE = 8 << 20
MAX_UNSENT = 64 << 20  # to a caller that has stopped reading
WATCH_SECONDS = 30
MCP_USED = "mcp", "used"
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def _receive(reader: asyncio.StreamReader) -> "wire.Message":
    return wire.decode(await reader.readexactly(int.from_bytes(await reader.readexactly(wire.HEADER))))


class Daemon:
    def __init__(self, folder: Path) -> None:
        self.folder, self.build = folder, wire.build()
        self.machine: Machine
        self.failure: PeerError | None = None
        self.mcp: ModuleType | None = None  # the server, once it has loaded
        self.status = 0
        self.stopping = asyncio.Event()
        self.callers: set[asyncio.Task[Any]] = set()
        self.commands: set[asyncio.Task[Any]] = set()

    async def run(self, listener: socket.socket) -> int:
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)
        try:
            require_local_disk(self.folder)
            self.machine = await Machine.open(self.folder)
        except PeerError as error:
            self.failure = error
            await asyncio.start_unix_server(self._greet, sock=listener)
            await asyncio.sleep(0.3)  # long enough to tell those who are already waiting
            raise
        self.machine.start()
        self.machine.spawn(self._end_with_folder())
        if self.machine.store.local(*MCP_USED, bool):
            self.machine.spawn(self._preload_mcp())
        server = await asyncio.start_unix_server(self._greet, sock=listener, limit=MAX_LINE, backlog=socket.SOMAXCONN)
        gc.freeze()
        await self.stopping.wait()
        server.close()
        if self.commands:
            await asyncio.wait(self.commands, timeout=1)
        for task in self.callers:
            task.cancel()
        await asyncio.gather(*self.callers, return_exceptions=True)
        await self.machine.close()
        return self.status

    async def _end_with_folder(self) -> None:
        """Stop when the data folder is deleted or replaced, since nobody could reach this peer to stop it."""
        lock = self.folder / home.LOCK
        with suppress(OSError):
            held = lock.stat()
            while os.path.samestat(held, lock.stat()):
                await asyncio.sleep(WATCH_SECONDS)
        self.stopping.set()

    async def _preload_mcp(self) -> None:
        await asyncio.sleep(2)
        await self._load_mcp()

    async def _load_mcp(self) -> ModuleType:
        self.mcp = await asyncio.to_thread(import_module, "peer.api.mcp_server")
        return self.mcp

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            build, stream, caller = await _receive(reader)
            if self.failure:
                writer.write(wire.encode(wire.UNAVAILABLE, str(self.failure), self.failure.hint))
            elif stream == "stop":
                writer.write(wire.encode(wire.ACCEPTED))
                # The copy stays open, so the caller sees the socket close only when this process ends.
                os.dup(writer.get_extra_info("socket").fileno())
                self.stopping.set()
            elif self.stopping.is_set() or build > self.build:
                writer.write(wire.encode(wire.RETRY))
                self.status = self.status if self.stopping.is_set() else REPLACED
                self.stopping.set()
            else:
                writer.write(wire.encode(wire.ACCEPTED))
                await _tracked(self.callers, self._serve(stream, caller, (reader, writer)))
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        except Exception:
            logger.exception("A local connection failed")
        finally:
            writer.close()

    async def _serve(self, stream: str, caller: dict[str, Any], streams: Streams) -> None:
        self.machine.met(caller["environment"])
        if stream == wire.COMMAND:
            await self._command(caller, *streams)
        elif stream == "mcp":
            await self._mcp(caller, streams)
        elif handler := self.machine.streams.get(stream):
            await handler(*streams)

    async def _command(
        self, caller: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        answers: asyncio.Queue[object] = asyncio.Queue()

        def tell(*message: object) -> None:
            if writer.transport.get_write_buffer_size() > MAX_UNSENT:
                writer.transport.abort()
            if not writer.is_closing():
                writer.write(wire.encode(*message))

        async def request(*message: object) -> object:
            tell(*message)
            return await answers.get()

        async def listen() -> None:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    answers.put_nowait((await _receive(reader))[0])
            command.cancel()  # Ctrl-C

        call = TerminalCall(self.machine, caller, tell, request)
        command = _tracked(self.commands, run_command(call, caller["arguments"]))
        listening = asyncio.create_task(listen())
        try:
            tell("exit", await command)
        finally:
            listening.cancel()

    async def _mcp(self, caller: dict[str, Any], streams: Streams) -> None:
        call = mcp_call(self.machine, caller)
        opening = Opening() if self.mcp else await open_early(call, *streams)
        server = self.mcp or await self._load_mcp()
        if not self.machine.store.local(*MCP_USED, bool):
            self.machine.spawn(self.machine.log.append(local={MCP_USED: True}))
        await server.serve(call, as_text, (*streams, opening))


def _tracked(tasks: set[asyncio.Task[Any]], work: Any) -> asyncio.Task[Any]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def serve(lock: int, listener: int) -> int:
    """Run until stopped, holding the two descriptors that `cli.starting.claim` returned."""
    folder = Path(home.data_folder())
    os.environ["PEER_HOME"] = str(folder)
    os.chdir(folder)
    os.umask(0o077)
    share_arenas()
    for descriptor in lock, listener:
        os.set_inheritable(descriptor, False)
    diagnostics = logging.handlers.RotatingFileHandler(home.DIAGNOSTICS, maxBytes=1 << 20, backupCount=1)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[diagnostics])
    logging.raiseExceptions = False  # a full disk
    sys.setswitchinterval(0.001)  # so that indexing on another thread hardly delays a search
    return asyncio.run(Daemon(folder).run(socket.socket(fileno=listener)))


if __name__ == "__main__":
    try:
        os._exit(serve(*map(int, sys.argv[1:])))
    except BaseException as error:
        logger.critical("The background peer ended: %s", error, exc_info=not isinstance(error, PeerError))
        os._exit(1)  # a thread that is left would keep the lock and the socket, and answer nobody
