"""Answering an agent's first requests while the SDK still loads, so that its turn does not wait for the server.

The SDK's types take most of a second to import, so the versions and capabilities here cannot be read from it.
A test compares every answer of this module with the SDK's own.
"""

import asyncio
from typing import NamedTuple

import msgspec

from peer import VERSION
from peer.interfaces.mcp.definitions import INSTRUCTIONS, NAME, tool_definitions
from peer.runtime.call import Call

PROTOCOLS = "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"  # any other waits for the SDK
CAPABILITIES = {"tools": {"listChanged": False}}


class Opening(NamedTuple):
    """The lines that the SDK has still to read, and whether the first has had its answer."""

    lines: tuple[bytes, ...] = ()
    answered: bool = False


async def open_early(call: Call, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Opening:
    """Answer `initialize` and then `tools/list`, and stop at any other request."""

    def answer(id: object, result: object) -> None:
        writer.write(msgspec.json.encode({"jsonrpc": "2.0", "id": id, "result": result}) + b"\n")

    lines: list[bytes] = []
    async for line in reader:
        match _parsed(line), len(lines):
            case {"id": id, "method": "initialize", "params": {"protocolVersion": asked}}, 0 if asked in PROTOCOLS:
                server = {"serverInfo": {"name": NAME, "version": VERSION}, "instructions": INSTRUCTIONS}
                answer(id, {"protocolVersion": asked, "capabilities": CAPABILITIES, **server})
            case {"method": "notifications/initialized"}, 1:
                pass
            case {"id": id, "method": "tools/list"}, 1 | 2:
                answer(id, {"tools": tool_definitions(call.machine)})
                break
            case _:
                return Opening((*lines, line), answered=bool(lines))
        lines.append(line)
    return Opening(tuple(lines), answered=bool(lines))


def _parsed(line: bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except (ValueError, RecursionError):
        return None
