"""Connecting to the background peer, and doing what it asks of the caller. Every command loads this, so it is light."""

import _socket
import os
import sys
import time

from peer import VERSION, home, wire
from peer.wire import Unreachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cli.terminal import Terminal

START_SECONDS = 60.0
MAX_RESTARTS = 3
# The socket option that gives the other end's credentials: Linux's, or else LOCAL_PEERCRED of macOS and the BSDs.
# In both answers the user's id is the second 32-bit number.
CREDENTIALS = (_socket.SOL_SOCKET, _socket.SO_PEERCRED) if sys.platform == "linux" else (0, 1)
CREDENTIALS_BYTES = 128

_terminal: "Terminal | None" = None  # made when an operation first needs more than standard output


class NotRunning(Unreachable):
    """No background peer runs, and none was to be started."""


class ForeignSocket(Unreachable):
    """The socket is another user's. Nothing may be sent to it, and the files beside it cannot be trusted either."""


class Connection:
    """A blocking connection to the socket in a data folder."""

    def __init__(self, folder: str, timeout: float | None = None) -> None:
        self.socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self.socket.settimeout(timeout)
        try:
            wire.with_socket_path(self.socket.connect, folder)
            self._require_own(os.path.join(folder, home.SOCKET))
        except (OSError, ForeignSocket):
            self.socket.close()
            raise

    def _require_own(self, path: str) -> None:
        """Raise unless this user owns the socket and listens on it.

        The other end gets the caller's environment, and can have the caller read and write files.
        """
        credentials = self.socket.getsockopt(*CREDENTIALS, CREDENTIALS_BYTES)
        for user in int.from_bytes(credentials[4:8], sys.byteorder), os.stat(path).st_uid:
            if user != os.geteuid():
                hint = "Run `peer` as that user, or set PEER_HOME to a folder of your own."
                raise ForeignSocket(f"{path} belongs to another user (uid {user}), so nothing was sent to it.", hint)

    def send(self, *message: object) -> None:
        self.socket.sendall(wire.encode(*message))

    def receive(self) -> "wire.Message":
        return wire.receive_blocking(self._read_exactly)

    def _read_exactly(self, size: int) -> bytes:
        parts = []
        while size:
            part = self.socket.recv(min(size, 1 << 20))
            if not part:
                raise ConnectionResetError("the background peer hung up")
            parts.append(part)
            size -= len(part)
        return b"".join(parts)


def installation() -> tuple[tuple[int, ...], int]:
    """Return this Peer's version and the time when it was installed. Of two installations, the greater is newer.

    The time is that of the `cli` folder, since an installer may link a file that has not changed to its old copy.
    """
    return tuple(map(int, VERSION.split("."))), os.stat(os.path.dirname(__file__)).st_mtime_ns


def caller() -> "dict[str, Any]":
    """Describe this process to the operation that will act for it."""
    terminals = [os.isatty(descriptor) for descriptor in range(3)]
    width = os.get_terminal_size(1).columns if terminals[1] else 0
    return {"cwd": wire.working_directory(), "environment": dict(os.environ), "terminals": terminals, "width": width}


def connect(stream: str, *, start: bool = True, timeout: float | None = None, **details: object) -> Connection:
    """Open a named stream to the background peer, and start that if it is down.

    A timeout bounds the whole attempt, and every later read.
    """
    folder = home.data_folder()
    deadline = time.monotonic() + (timeout or START_SECONDS)
    starts = 0
    while (seconds_left := deadline - time.monotonic()) > 0:
        try:
            connection = Connection(folder, seconds_left)
            connection.send(installation(), stream, caller() | details)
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
                starts += 1
                if starts > MAX_RESTARTS:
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
    """Write all of the data to a descriptor, unbuffered."""
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:  # a parent such as Node may hand over a non-blocking pipe
            time.sleep(0.005)


def perform(kind: str, values: "list[Any]", output: bytearray | None) -> object:
    """Do what a running operation asks of its caller, and return the answer to send back, if there is one.

    The kind "out" is standard output, which is collected in `output` if that is given. Any other kind names a method
    of `Terminal`.
    """
    global _terminal
    if kind == "out":
        if _terminal:
            _terminal.clear()
        if output is None:
            write(1, values[0])
        else:
            output += values[0]
        return None
    if not _terminal:
        from cli.terminal import Terminal

        _terminal = Terminal(write_error=lambda data: write(2, data))
    return getattr(_terminal, kind)(*values)


def close_terminal() -> None:
    """Remove the progress bars and any unfinished file that an operation has left."""
    if _terminal:
        _terminal.close()
