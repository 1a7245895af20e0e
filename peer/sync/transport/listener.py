"""Listening on this machine's one TCP port."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from crdt.errors import PeerError
from peer.sync.transport.addresses import TcpAddress

OUT_OF_DESCRIPTORS_SECONDS = 1


class Listener:
    """Hands each accepted socket, with the host that it came from, to `on_connection`."""

    def __init__(self, wanted: TcpAddress, last_port: int, on_connection: Callable[[socket.socket, str], None]) -> None:
        self.wanted = wanted
        self._socket = _bind(wanted, last_port)
        self._socket.setblocking(False)
        self.address = TcpAddress(wanted.host, self._socket.getsockname()[1])
        self._on_connection = on_connection
        self._loop = asyncio.get_running_loop()
        self._watch()

    def close(self) -> None:
        self._loop.remove_reader(self._socket)
        self._socket.close()

    def _watch(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        try:
            connection, (source, *_) = self._socket.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # probably out of file descriptors, so pause instead of spinning
            self._loop.remove_reader(self._socket)
            self._loop.call_later(OUT_OF_DESCRIPTORS_SECONDS, self._watch)
            return
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._on_connection(connection, source.removeprefix("::ffff:"))


def _bind(wanted: TcpAddress, last_port: int) -> socket.socket:
    """Return a listening socket. If any port will do, the last one is tried first, since others have saved it."""

    def listen_on(port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in wanted.host else socket.AF_INET
        return socket.create_server((wanted.host, port), family=family, dualstack_ipv6=wanted.host == "::")

    with suppress(OSError, ValueError):
        return listen_on(wanted.port or last_port)
    try:
        return listen_on(wanted.port)
    except (OSError, ValueError) as error:
        hint = "Change PEER_LISTEN, or `listen` under [net] in the settings."
        raise PeerError(f"Cannot listen on {wanted}: {error}.", hint=hint) from error
