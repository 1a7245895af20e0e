"""Serve Peer's tools to an agent over MCP, on standard input and output."""

import json
import os
import select
import time
from collections.abc import Iterator

from cli import client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cli.errands import Errand

GROUP = "AGENTS"
HANDSHAKE = "initialize", "notifications/initialized"
DELEGATED = "peer/delegated"  # in a result's `_meta`
LINGER_SECONDS = 10  # for answers that are still due when the input ends


class Lines:
    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def feed(self, data: bytes) -> Iterator[bytes]:
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield b"".join([*self._parts, end, b"\n"])
            self._parts = []
        self._parts.append(rest)


def _fields(line: bytes) -> "dict[str, Any]":
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


class Relay:
    """Passes lines to the background peer, which hosts the server. After a restart it repeats the handshake."""

    def __init__(self) -> None:
        self.name = f"mcp-{os.urandom(8).hex()}"
        self.connection: client.Connection | None = None
        self.answers = Lines()
        self.handshake: list[bytes] = []
        self.pending: set[str] = set()  # request ids, as JSON
        self.errands: dict[str, Errand] = {}  # by request id

    def connect(self) -> client.Connection:
        self.connection, self.answers = client.connect("mcp", connection=self.name), Lines()
        for line in self.handshake:
            self.connection.socket.sendall(line)
            while "id" in _fields(line) and self.connection.socket.recv(1) not in (b"\n", b""):
                pass  # the agent has had this answer
        return self.connection

    def run(self) -> None:
        requests, deadline = Lines(), None
        while deadline is None or ((self.pending or self.errands) and time.monotonic() < deadline):
            peer = [self.connection.socket.fileno()] if self.connection else []
            errands = {errand.fileno(): id for id, errand in self.errands.items()}
            ready, _, _ = select.select([*peer, *errands, *([] if deadline else [0])], [], [], 1 if deadline else None)
            for id in (errands[descriptor] for descriptor in ready if descriptor in errands):
                if line := self.errands[id].advance():
                    del self.errands[id]
                    client.write(1, line)
            if peer and peer[0] in ready:
                self.from_peer()
            elif 0 in ready:
                data = os.read(0, 1 << 16)
                deadline = None if data else time.monotonic() + LINGER_SECONDS
                for line in filter(bytes.strip, requests.feed(data or b"\n")):
                    self.from_agent(line)
        for errand in self.errands.values():
            errand.cancel()

    def from_agent(self, line: bytes) -> None:
        message = _fields(line)
        if message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict):
            self.pending.discard(id := json.dumps(message["params"].get("requestId")))
            if errand := self.errands.pop(id, None):
                errand.cancel()
        if "id" in message and "method" in message:
            self.pending.add(json.dumps(message["id"]))
        try:
            (self.connection or self.connect()).socket.sendall(line)
        except (OSError, client.Unreachable) as error:
            self.lost(str(error.args[0]))
        if message.get("method") in HANDSHAKE:
            self.handshake.append(line)

    def from_peer(self) -> None:
        try:
            data = self.connection.socket.recv(1 << 16) if self.connection else b""
        except OSError:
            data = b""
        for line in self.answers.feed(data):
            message = _fields(line)
            id, work = json.dumps(message.get("id")), message.get("result", {}).get("_meta", {}).pop(DELEGATED, None)
            if not work:
                client.write(1, line)
            elif id in self.pending:  # and not cancelled meanwhile
                from cli.errands import Errand

                self.errands[id] = Errand(message, **work)
            if "method" not in message:
                self.pending.discard(id)
        if not data:
            self.lost("Peer restarted before it answered. Call again.")

    def lost(self, reason: str) -> None:
        self.connection = None
        while self.pending:
            reply = {
                "jsonrpc": "2.0",
                "id": json.loads(self.pending.pop()),
                "error": {"code": -32603, "message": reason},
            }
            client.write(1, json.dumps(reply).encode() + b"\n")


def main(arguments: list[str]) -> int:
    if arguments:
        from cli.flags import Parser

        Parser("mcp", __doc__).parse_args(arguments)
    relay = Relay()
    try:
        relay.connect()
    except client.Unreachable:
        from cli.stranded import serve_mcp_here

        serve_mcp_here(relay.name)
    else:
        relay.run()
    return 0
