"""Reaching the background peer, and starting it when it is down. Loaded by every command, so it imports little."""

import _socket
import os
import sys
import time

from cli import wire
from peer import home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

START_SECONDS = 60.0
MAX_SOCKET_PATH = 100


class Unreachable(Exception):
    """Its arguments are a message and a hint."""


class NotRunning(Unreachable):
    pass


class Connection:
    def __init__(self, folder: str, timeout: float | None = None) -> None:
        self.socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self.socket.settimeout(timeout)
        try:
            at_socket(self.socket.connect, folder)
        except OSError:
            self.socket.close()
            raise

    def send(self, *message: object) -> None:
        self.socket.sendall(wire.encode(*message))

    def receive(self) -> "wire.Message":
        return wire.decode(self._read(int.from_bytes(self._read(wire.HEADER))))

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            if not (part := self.socket.recv(min(size, 1 << 20))):
                raise ConnectionResetError("the background peer hung up")
            parts.append(part)
            size -= len(part)
        return b"".join(parts)


def at_socket(action: "Any", folder: str) -> None:
    """Bind or connect. A socket's path is limited to about 100 bytes, so a long one is taken from inside its folder."""
    path = os.path.join(folder, home.SOCKET)
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        action(path)
        return
    back = working_directory()
    os.chdir(folder)
    try:
        action(home.SOCKET)
    finally:
        os.chdir(back or "/")


def working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def caller() -> "dict[str, Any]":
    """Describe this process to the operation that will act for it."""
    terminals = [os.isatty(descriptor) for descriptor in range(3)]
    width = os.get_terminal_size(1).columns if terminals[1] else 0
    return {"cwd": working_directory(), "environment": dict(os.environ), "terminals": terminals, "width": width}


def connect(stream: str, *, start: bool = True, timeout: float | None = None, **details: object) -> Connection:
    """Open a stream of the background peer. With a timeout, the whole attempt and every later read are bounded."""
    folder, deadline = home.data_folder(), time.monotonic() + (timeout or START_SECONDS)
    started = 0
    while (left := deadline - time.monotonic()) > 0:
        try:
            connection = Connection(folder, left)
            connection.send(wire.build(), stream, caller() | details)
            answer, *reasons = connection.receive()
            if answer == wire.ACCEPTED:
                connection.socket.settimeout(timeout)
                return connection
            if answer == wire.UNAVAILABLE:
                raise Unreachable(*reasons)
        except (FileNotFoundError, NotADirectoryError, ConnectionError):
            if not start:
                raise NotRunning("The background peer is not running.", "Run `peer start`.") from None
            from cli.starting import start_if_down

            if start_if_down(folder):
                if (started := started + 1) > 3:
                    break
                continue
        except TimeoutError:
            break
        except OSError as error:
            hint = "Use Peer's MCP tools, or run the command outside the sandbox."
            raise Unreachable(f"The background peer cannot be reached from here: {error.strerror}.", hint) from error
        time.sleep(0.01)
    raise Unreachable("The background peer does not answer.", f"See {os.path.join(folder, home.DIAGNOSTICS)}.")


def write(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:  # a parent such as Node may hand over a non-blocking pipe
            time.sleep(0.005)


def run(arguments: list[str], output: bytearray | None = None) -> int:
    """Run a command line in the background peer, or here if it only reads and there is no peer to be had."""
    words = [os.fsencode(word).decode(errors="replace") for word in arguments]
    try:
        connection = connect(wire.COMMAND, arguments=words)
    except Unreachable as unreachable:
        from cli.stranded import run_here

        return run_here(words, unreachable, output)
    while True:
        try:
            kind, *values = connection.receive()
        except ConnectionError:
            raise Unreachable("The background peer stopped before the command ended.", "Run it again.") from None
        if kind == "exit":
            return int(values[0])
        if (answer := perform(kind, values, output)) is not None:
            connection.send(answer)


def perform(kind: str, values: "list[Any]", output: bytearray | None) -> object:
    """Do at this terminal what a running operation asks."""
    if kind != "out" or "cli.terminal" in sys.modules:
        from cli.terminal import TERMINAL

        if kind != "out":
            return getattr(TERMINAL, kind)(*values)
        TERMINAL.clear()
    if output is None:
        write(1, values[0])
    else:
        output += values[0]
    return None


class Failed(Exception):
    """An operation has shown its error. Its argument is the exit status."""


def fetch(name: str, *arguments: str) -> "dict[str, Any]":
    """Return an operation's JSON, for a command that does the rest of its work in the caller's process."""
    import json

    output = bytearray()
    if status := run([*name.split(), "--json", *arguments], output):
        raise Failed(status)
    result: dict[str, Any] = json.loads(output)
    return result
