"""The private socket between `peer` commands and the background peer: its address, and the framing of its messages.

A message is a marshalled tuple after its length. Every command loads this module, and marshal is the one codec that
costs no import. A newer and an older Peer must be able to greet each other, so the first message and its answers never
change their shape.
"""

import marshal
import os

from peer import home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import StreamReader, StreamWriter
    from collections.abc import Callable
    from typing import Any

    Message = tuple[Any, ...]

# The answers to a greeting.
ACCEPTED = "accepted"
RETRY = "retry"  # nothing was done: this peer is stopping, perhaps for a newer one
UNAVAILABLE = "unavailable"  # the peer could not start; a message and a hint follow

COMMAND = "command"  # the stream on which a command line runs

LENGTH_BYTES = 4
MARSHAL_VERSION = 4
MAX_SOCKET_PATH = 100


class Unreachable(Exception):
    """The background peer cannot be reached or started."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint


def with_socket_path(bind_or_connect: "Callable[[str], object]", folder: str) -> None:
    """Call a socket's `bind` or `connect` with the path of a data folder's socket.

    Such a path is limited to about 100 bytes, so a longer one is given relative to its folder.
    """
    path = os.path.join(folder, home.SOCKET)
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        bind_or_connect(path)
        return
    previous = working_directory()
    os.chdir(folder)
    try:
        bind_or_connect(home.SOCKET)
    finally:
        os.chdir(previous or "/")


def working_directory() -> str:
    """Return this process's working directory, or "" if that has been deleted."""
    try:
        return os.getcwd()
    except OSError:
        return ""


def encode(*message: object) -> bytes:
    data = marshal.dumps(message, MARSHAL_VERSION)  # type: ignore[arg-type]
    return len(data).to_bytes(LENGTH_BYTES) + data


def receive_blocking(read_exactly: "Callable[[int], bytes]") -> "Message":
    size = int.from_bytes(read_exactly(LENGTH_BYTES))
    message: Message = marshal.loads(read_exactly(size))
    return message


async def receive(reader: "StreamReader") -> "Message":
    size = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
    message: Message = marshal.loads(await reader.readexactly(size))
    return message


async def send(writer: "StreamWriter", *message: object) -> None:
    writer.write(encode(*message))
    await writer.drain()
