"""Handing a command line to the background peer. Every command loads this, so it is light."""

import os

from cli import client
from peer import wire
from peer.wire import Unreachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class OperationFailed(Exception):
    """An operation failed, and has already shown its error."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def forward(arguments: list[str], output: bytearray | None = None) -> int:
    """Run a command line in the background peer, and return its exit status.

    If no background peer can be reached, a command that only reads runs in this process. Standard output is collected
    in `output` if that is given.
    """
    words = [os.fsencode(word).decode(errors="replace") for word in arguments]
    try:
        connection = client.connect(wire.COMMAND, arguments=words)
    except client.ForeignSocket:
        raise
    except Unreachable as unreachable:
        from cli.standalone import run_here

        return run_here(words, unreachable, output)
    while True:
        try:
            kind, *values = connection.receive()
        except ConnectionError:
            raise Unreachable("The background peer stopped before the command ended.", "Run it again.") from None
        if kind == "exit":
            return int(values[0])
        answer = client.perform(kind, values, output)
        if answer is not None:
            connection.send(answer)


def fetch(name: str, *arguments: str) -> "dict[str, Any]":
    """Return an operation's JSON, for a command that does the rest of its work in the caller's process."""
    import json

    output = bytearray()
    if status := forward([*name.split(), "--json", *arguments], output):
        raise OperationFailed(status)
    result: dict[str, Any] = json.loads(output)
    return result
