"""What Peer offers over MCP, and saying so before the SDK has loaded: agents begin their turn without a slow server."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from crdt.errors import PeerError
from peer import VERSION
from peer.api.call import Call
from peer.api.operation import Access, Operation, tools

NAME = "peer"
PROTOCOLS = "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"  # any other waits for the SDK
INSTRUCTIONS = (
    "Peer remembers every past session of the user's coding agents, on all their machines. "
    "Call recall before debugging an error, redoing earlier work or asking about a past decision; "
    "then show for the details. Call remember for a decision or fact worth keeping, "
    "broadcast to tell other running agents, and inbox to hear from them."
)


class Opening(NamedTuple):
    """The lines that the SDK has still to read, and whether the first has had its answer."""

    lines: tuple[bytes, ...] = ()
    answered: bool = False


def offered(call: Call) -> dict[str, Operation]:
    found = {name: tool for name, tool in tools().items() if not tool.offered}
    with suppress(PeerError):  # broken settings turn nothing on
        found |= {name: tool for name, tool in tools().items() if tool.offered and tool.offered(call.machine)}
    return found


def definitions(call: Call) -> list[dict[str, Any]]:
    return [_definition(tool) for tool in offered(call).values()]


def _definition(tool: Operation) -> dict[str, Any]:
    schema = msgspec.json.schema(tool.arguments)["$defs"][tool.arguments.__name__]
    properties = {name: _terse(field) for name, field in schema["properties"].items()}
    reads, asks = tool.access is Access.READ, tool.access is Access.ADMIN
    if reads:
        properties["page"] = {"type": "integer"}
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": {"type": "object", "properties": properties, "required": schema["required"]},
        "annotations": {"readOnlyHint": True} if reads else {"destructiveHint": asks, "openWorldHint": asks},
    }


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    """Leave out what only validation needs. An optional value is simply not required."""
    merged = field.get("anyOf", [{}])[0] | field
    kept = {key: merged[key] for key in ("type", "enum", "items", "description") if key in merged}
    return {"type": "string"} | kept


async def open_early(call: Call, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Opening:
    """Answer the handshake and the list of tools, and stop at anything else."""

    def answer(id: object, result: object) -> None:
        writer.write(msgspec.json.encode({"jsonrpc": "2.0", "id": id, "result": result}) + b"\n")

    lines: list[bytes] = []
    async for line in reader:
        match _parsed(line), len(lines):
            case {"id": id, "method": "initialize", "params": {"protocolVersion": asked}}, 0 if asked in PROTOCOLS:
                server = {"serverInfo": {"name": NAME, "version": VERSION}, "instructions": INSTRUCTIONS}
                answer(id, {"protocolVersion": asked, "capabilities": {"tools": {"listChanged": False}}, **server})
            case {"method": "notifications/initialized"}, 1:
                pass
            case {"id": id, "method": "tools/list"}, 1 | 2:
                answer(id, {"tools": definitions(call)})
                break
            case _:
                return Opening((*lines, line), bool(lines))
        lines.append(line)
    return Opening(tuple(lines), bool(lines))


def _parsed(line: bytes) -> object:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(line)
    return None
