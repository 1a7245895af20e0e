"""Carry a link on standard input and output, for a machine that has logged in over SSH."""

import os
import socket
import sys
import threading
from contextlib import suppress

from cli import client
from peer import VERSION
from peer.sync.ssh.stdio import STREAM, greeting
from peer.wire import Unreachable

GROUP = "HIDDEN"
CHUNK = 256 << 10


def main(arguments: list[str]) -> int:
    """Copy bytes both ways. The status is always 0, since on a failure the SSH script would try another `peer`."""
    try:
        peer = client.connect(STREAM).socket
    except Unreachable as error:
        client.write(1, greeting(version=VERSION, error=" ".join(error.args)))
        return 0

    def send_input() -> None:
        with suppress(OSError):
            while data := os.read(0, CHUNK):
                peer.sendall(data)
        with suppress(OSError):
            peer.shutdown(socket.SHUT_WR)

    threading.Thread(target=send_input, daemon=True).start()
    with suppress(OSError):
        client.write(1, greeting(version=VERSION, path=os.path.abspath(sys.argv[0])))  # noqa: PTH100
        while data := peer.recv(CHUNK):
            client.write(1, data)
    return 0
