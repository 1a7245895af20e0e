"""The background peer: one machine, and the private socket on which local commands reach it."""

import asyncio
import gc
import logging
import logging.handlers
import os
import signal
import socket
import sqlite3
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from cli.client import installation
from cli.failure import explain
from cli.rendering import as_text
from cli.running import TerminalCall, mcp_call, run_command
from crdt.errors import Damaged, PeerError, as_damage
from peer import home, wire
from peer.interfaces.mcp import state as mcp_state
from peer.interfaces.mcp.handshake import Opening, open_early
from peer.runtime.machine import Machine
from peer.runtime.system import require_local_disk, share_arenas

logger = logging.getLogger(__name__)

REPLACED = 75  # the exit status that asks a service manager to start the newer version
MAX_LINE = 8 << 20
MAX_UNSENT = 64 << 20  # bytes that may wait for a caller that has stopped reading
FOLDER_CHECK_SECONDS = 30
CLOSE_SECONDS = 60
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Daemon:
    """Opens the machine, starts its services, and serves each local connection until it is stopped."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.installation = installation()
        self.machine: Machine
        self.failure: PeerError | None = None  # why the machine is not open
        self.mcp: ModuleType | None = None  # the server, once it has loaded
        self.exit_status = 0
        self.stopping = asyncio.Event()
        self.salvaging = asyncio.Lock()
        self.connections: set[asyncio.Task[Any]] = set()
        self.commands: set[asyncio.Task[Any]] = set()

    async def run(self, listener: socket.socket) -> int:
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)
        await self._open()
        server = await asyncio.start_unix_server(self._greet, sock=listener, limit=MAX_LINE, backlog=socket.SOMAXCONN)
        if self.failure:
            await asyncio.sleep(0.3)  # long enough to answer those who are already waiting, or to begin salvaging
        async with self.salvaging:
            if self.failure:
                raise self.failure
        gc.freeze()
        await self.stopping.wait()
        server.close()
        async with self.salvaging:
            deadline = threading.Timer(CLOSE_SECONDS, self._end_unclosed, [asyncio.get_running_loop()])
            deadline.daemon = True
            deadline.start()
            if self.commands:
                await asyncio.wait(self.commands, timeout=1)
            await self._close()
        return self.exit_status

    def _end_unclosed(self, loop: asyncio.AbstractEventLoop) -> None:
        """End the process although something has not closed, such as a read from a lost mount.

        It would keep the lock and answer nobody. The log is safe at any moment, as it is in a crash.
        """
        logger.error("Closing took over %s seconds. Still running: %s", CLOSE_SECONDS, asyncio.all_tasks(loop))
        os._exit(self.exit_status)

    async def _open(self) -> None:
        """Open the machine and start its services, or note why that cannot be done."""
        try:
            require_local_disk(self.folder)
            self.machine = await Machine.open(self.folder)
        except PeerError as error:
            self.failure = error
            return
        try:
            self.machine.start()
        except sqlite3.DatabaseError as error:
            await self.machine.close()
            self.failure = as_damage(error) or PeerError(f"The log cannot be read: {error}.")
            return
        self.failure = None
        self.machine.spawn(self._stop_when_folder_is_gone())
        self.machine.spawn(self._preload_mcp())

    async def _close(self) -> None:
        """End every connection that is being served, and close the machine if it is open."""
        was_open = not self.failure
        self.failure = PeerError("The background peer is salvaging its log, or stopping.", hint="Try again shortly.")
        for task in self.connections:
            task.cancel()
        await asyncio.gather(*self.connections, return_exceptions=True)
        if was_open:
            await self.machine.close()

    async def _salvage_if_damaged(self, writer: asyncio.StreamWriter) -> bool:
        """Replace a damaged log before `peer verify` runs, which needs the machine closed. Say whether it can run."""
        async with self.salvaging:
            from peer.capture.rereading import rereading
            from peer.memory.integrity.salvaging import fault_in, replace_log

            try:
                fault = str(self.failure) if self.failure else await asyncio.to_thread(fault_in, self.folder)
                if fault:
                    await self._close()
                    gc.collect()  # closes the connections that readers' threads have left
                    await asyncio.to_thread(replace_log, self.folder, rereading)
                    await self._open()
                if self.failure:
                    raise self.failure
            except Exception as error:
                message, status = explain(error)
                writer.write(wire.encode("err", message.encode()) + wire.encode("exit", status))
                if self.failure:
                    self.stopping.set()
                return False
        return True

    async def _refusal(self, command: str) -> PeerError | None:
        """Return why a connection cannot be served. A refused `export` runs in the caller's process, on a copy."""
        if command == "verify" and (isinstance(self.failure, Damaged) or self.salvaging.locked()):
            return None
        if command == "export" and not self.failure:
            from peer.memory.integrity.salvaging import fault_in

            if fault := await asyncio.to_thread(fault_in, self.folder):
                return Damaged(f"{self.machine.log_path} is damaged: {fault}.")
        return self.failure

    async def _stop_when_folder_is_gone(self) -> None:
        """Stop when the data folder is deleted or replaced, since nobody could reach this peer to stop it."""
        lock = self.folder / home.LOCK
        with suppress(OSError):
            held = lock.stat()
            while os.path.samestat(held, lock.stat()):
                await asyncio.sleep(FOLDER_CHECK_SECONDS)
        self.stopping.set()

    async def _preload_mcp(self) -> None:
        if mcp_state.USAGE.get(self.machine, mcp_state.USED):
            await asyncio.sleep(2)
            await self._load_mcp()

    async def _load_mcp(self) -> ModuleType:
        self.mcp = await asyncio.to_thread(import_module, "peer.interfaces.mcp.server")
        return self.mcp

    async def _greet(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer a connection's first message, and serve the stream that it asks for if it is accepted."""
        try:
            their_installation, stream, caller = await wire.receive(reader)
            command = next(iter(caller.get("arguments", ())), "") if stream == wire.COMMAND else ""
            if stream == "stop":
                writer.write(wire.encode(wire.ACCEPTED))
                # The copy stays open, so the caller sees the socket close only when this process ends.
                os.dup(writer.get_extra_info("socket").fileno())
                self.stopping.set()
            elif self.stopping.is_set():
                writer.write(wire.encode(wire.RETRY))
            elif refusal := await self._refusal(command):
                writer.write(wire.encode(wire.UNAVAILABLE, str(refusal), refusal.hint))
            elif their_installation > self.installation:
                writer.write(wire.encode(wire.RETRY))
                self.exit_status = REPLACED
                self.stopping.set()
            else:
                writer.write(wire.encode(wire.ACCEPTED))
                if command != "verify" or await self._salvage_if_damaged(writer):
                    await _start_tracked(self.connections, self._serve(stream, caller, (reader, writer)))
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        except Exception:
            logger.exception("A local connection failed")
        finally:
            writer.close()

    async def _serve(self, stream: str, caller: dict[str, Any], streams: Streams) -> None:
        self.machine.report_caller_environment(caller["environment"])
        if stream == wire.COMMAND:
            await self._serve_command(caller, *streams)
        elif stream == "mcp":
            await self._serve_mcp(caller, streams)
        elif handler := self.machine.streams.get(stream):
            await handler(*streams)

    async def _serve_command(
        self, caller: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        answers: asyncio.Queue[object] = asyncio.Queue()

        def send(*message: object) -> None:
            if writer.transport.get_write_buffer_size() > MAX_UNSENT:
                writer.transport.abort()
            if not writer.is_closing():
                writer.write(wire.encode(*message))

        async def request(*message: object) -> object:
            send(*message)
            return await answers.get()

        async def listen() -> None:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    message = await wire.receive(reader)
                    answers.put_nowait(message[0])
            command.cancel()  # the caller has gone, as after Ctrl-C

        call = TerminalCall(self.machine, caller, send, request)
        command = _start_tracked(self.commands, run_command(call, caller["arguments"]))
        listening = asyncio.create_task(listen())
        try:
            send("exit", await command)
        finally:
            listening.cancel()

    async def _serve_mcp(self, caller: dict[str, Any], streams: Streams) -> None:
        call = mcp_call(self.machine, caller)
        opening = Opening() if self.mcp else await open_early(call, *streams)
        server = self.mcp or await self._load_mcp()
        if not mcp_state.USAGE.get(self.machine, mcp_state.USED):
            mcp_state.USAGE.put_soon(self.machine, mcp_state.USED, True)
        await server.serve(call, as_text, (*streams, opening))


def _start_tracked(tasks: set[asyncio.Task[Any]], work: Any) -> asyncio.Task[Any]:
    """Start a task, and keep it in a set while it runs."""
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def serve(lock: int, listener: int) -> int:
    """Run the background peer with the descriptors from `cli.starting.claim`, and return its exit status."""
    folder = Path(home.data_folder())
    os.environ["PEER_HOME"] = str(folder)
    os.chdir(folder)
    os.umask(0o077)
    share_arenas()
    for descriptor in lock, listener:
        os.set_inheritable(descriptor, False)
    diagnostics = logging.handlers.RotatingFileHandler(home.DIAGNOSTICS, maxBytes=1 << 20, backupCount=1)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[diagnostics])
    logging.raiseExceptions = False  # a full disk must not stop the peer
    sys.setswitchinterval(0.001)  # so that indexing on another thread hardly delays a search
    return asyncio.run(Daemon(folder).run(socket.socket(fileno=listener)))


if __name__ == "__main__":
    try:
        os._exit(serve(*map(int, sys.argv[1:])))
    except BaseException as error:
        logger.critical("The background peer ended: %s", error, exc_info=not isinstance(error, PeerError))
        os._exit(1)  # a thread that is left would keep the lock and the socket, and answer nobody
