"""What a `peer` process and the background peer say over the private socket: tuples, marshalled, after their length.

marshal is the one codec that costs no import. A newer and an older Peer must be able to greet each other, so the
first message and its answers never change their shape.
"""

import marshal
import os

from peer import VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = tuple[Any, ...]

# The answers to a greeting.
ACCEPTED = "accepted"
RETRY = "retry"  # nothing was done: this peer is making way for a newer one
UNAVAILABLE = "unavailable"  # the peer could not start; a message and a hint follow

COMMAND = "command"  # the stream on which a command line runs
HEADER = 4


def build() -> tuple[tuple[int, ...], int]:
    """Order two installations: by version, then by when they were installed.

    That is the folder's time, since an installer may link a file that has not changed to its old copy.
    """
    return tuple(map(int, VERSION.split("."))), os.stat(os.path.dirname(__file__)).st_mtime_ns


def encode(*message: object) -> bytes:
    data = marshal.dumps(message, 4)  # type: ignore[arg-type]
    return len(data).to_bytes(HEADER) + data


def decode(data: bytes) -> "Message":
    message: Message = marshal.loads(data)
    return message
