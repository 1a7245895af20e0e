"""Serve Peer's tools to an agent over MCP, on standard input and output."""

import json
import os
import select
import time
from collections.abc import Iterator

from cli import client
from peer.wire import Unreachable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cli.caller.delegated_tools import ToolProcess

GROUP = "AGENTS"
HANDSHAKE = "initialize", "notifications/initialized"
DELEGATED = "peer/delegated"  # in a result's `_meta`
STDIN, STDOUT = 0, 1
INTERNAL_ERROR = -32603  # JSON-RPC's code
LINGER_SECONDS = 10  # for answers that are still due when the input ends


class LineSplitter:
    """Gathers a stream's bytes into whole lines."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, data: bytes) -> Iterator[bytes]:
        *line_ends, rest = data.split(b"\n")
        for line_end in line_ends:
            yield b"".join([*self._unfinished, line_end, b"\n"])
            self._unfinished = []
        self._unfinished.append(rest)


def _parse_message(line: bytes) -> "dict[str, Any]":
    """Return a line's JSON object, or an empty one. It is left to the server to refuse a bad line."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


class Relay:
    """Passes lines between the agent and the background peer, which hosts the server."""

    def __init__(self) -> None:
        self.name = f"mcp-{os.urandom(8).hex()}"
        self._connection: client.Connection | None = None
        self._peer_lines = LineSplitter()
        self._handshake: list[bytes] = []
        self._pending: set[str] = set()  # the ids of unanswered requests, as JSON
        self._tools: dict[str, ToolProcess] = {}  # by request id

    def connect(self) -> client.Connection:
        """Connect to the background peer. After its restart, repeat the agent's handshake."""
        connection = self._connection = client.connect("mcp", connection=self.name)
        self._peer_lines = LineSplitter()
        for line in self._handshake:
            connection.socket.sendall(line)
            if "id" in _parse_message(line):
                while connection.socket.recv(1) not in (b"\n", b""):
                    pass  # the agent has had this answer
        return connection

    def run(self) -> None:
        """Relay until standard input has ended and the last answers have come or are overdue."""
        agent_lines = LineSplitter()
        deadline = None  # set when standard input ends
        while deadline is None or ((self._pending or self._tools) and time.monotonic() < deadline):
            ready = self._wait(input_is_open=deadline is None)
            self._read_tools(ready)
            if self._connection and self._connection.socket.fileno() in ready:
                self._read_peer(self._connection)
            elif STDIN in ready:
                data = os.read(STDIN, 1 << 16)
                if not data:
                    deadline = time.monotonic() + LINGER_SECONDS
                for line in agent_lines.feed(data or b"\n"):
                    if line.strip():
                        self._to_peer(line)
        for tool in self._tools.values():
            tool.cancel()

    def _wait(self, input_is_open: bool) -> list[int]:
        """Return the descriptors that can be read."""
        descriptors = [tool.fileno() for tool in self._tools.values()]
        if self._connection:
            descriptors.append(self._connection.socket.fileno())
        if input_is_open:
            descriptors.append(STDIN)
        ready, _, _ = select.select(descriptors, [], [], None if input_is_open else 1)
        return ready

    def _read_tools(self, ready: list[int]) -> None:
        for request_id, tool in list(self._tools.items()):
            if tool.fileno() in ready and (reply := tool.read()):
                del self._tools[request_id]
                client.write(STDOUT, reply)

    def _read_peer(self, connection: client.Connection) -> None:
        try:
            data = connection.socket.recv(1 << 16)
        except OSError:
            data = b""
        for line in self._peer_lines.feed(data):
            self._to_agent(line)
        if not data:
            self._disconnect("Peer restarted before it answered. Call again.")

    def _to_peer(self, line: bytes) -> None:
        message = _parse_message(line)
        if message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict):
            request_id = json.dumps(message["params"].get("requestId"))
            self._pending.discard(request_id)
            if tool := self._tools.pop(request_id, None):
                tool.cancel()
        if "id" in message and "method" in message:
            self._pending.add(json.dumps(message["id"]))
        try:
            connection = self._connection or self.connect()
            connection.socket.sendall(line)
        except (OSError, Unreachable) as error:
            self._disconnect(str(error.args[0]))
        if message.get("method") in HANDSHAKE:
            self._handshake.append(line)

    def _to_agent(self, line: bytes) -> None:
        """Pass a line on, unless it asks this process to run a tool first."""
        message = _parse_message(line)
        request_id = json.dumps(message.get("id"))
        delegated = message.get("result", {}).get("_meta", {}).pop(DELEGATED, None)
        if not delegated:
            client.write(STDOUT, line)
        elif request_id in self._pending:  # otherwise it has been cancelled
            from cli.caller.delegated_tools import ToolProcess

            self._tools[request_id] = ToolProcess(message, delegated["arguments"], delegated["fine"])
        if "method" not in message:
            self._pending.discard(request_id)

    def _disconnect(self, reason: str) -> None:
        """Drop the connection, and answer every pending request with an error."""
        self._connection = None
        while self._pending:
            request_id = json.loads(self._pending.pop())
            reply = {"jsonrpc": "2.0", "id": request_id, "error": {"code": INTERNAL_ERROR, "message": reason}}
            client.write(STDOUT, json.dumps(reply).encode() + b"\n")


def main(arguments: list[str]) -> int:
    if arguments:
        from cli.flags import Parser

        Parser("mcp", __doc__).parse_args(arguments)
    relay = Relay()
    try:
        relay.connect()
    except client.ForeignSocket:
        raise
    except Unreachable:
        from cli.standalone import serve_mcp_here

        serve_mcp_here(relay.name)
    else:
        relay.run()
    return 0
