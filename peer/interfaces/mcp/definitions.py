"""What Peer offers over MCP. This loads quickly, since it does not need the SDK."""

from contextlib import suppress
from typing import Any

import msgspec

from crdt.errors import PeerError
from peer.runtime.machine import Machine
from peer.runtime.operation import Access, Operation, tools

NAME = "peer"
INSTRUCTIONS = (
    "Peer remembers every past session of the user's coding agents, on all their machines. "
    "Call recall before debugging an error, redoing earlier work or asking about a past decision; "
    "then show for the details. Call remember for a decision or fact worth keeping, "
    "broadcast to tell other running agents, and inbox to hear from them."
)


def offered_tools(machine: Machine) -> dict[str, Operation]:
    """Return the tools that are always there, and then those that the person has turned on."""
    offered = {name: tool for name, tool in tools().items() if not tool.offered}
    with suppress(PeerError):  # broken settings turn nothing on
        offered |= {name: tool for name, tool in tools().items() if tool.offered and tool.offered(machine)}
    return offered


def tool_definitions(machine: Machine) -> list[dict[str, Any]]:
    """Return the tools as `tools/list` describes them."""
    return [_definition(tool) for tool in offered_tools(machine).values()]


def _definition(tool: Operation) -> dict[str, Any]:
    schema = msgspec.json.schema(tool.arguments)["$defs"][tool.arguments.__name__]
    properties = {name: _terse(field) for name, field in schema["properties"].items()}
    if tool.access is Access.READ:
        properties["page"] = {"type": "integer"}
        annotations = {"readOnlyHint": True}
    else:
        needs_approval = tool.access is Access.ADMIN
        annotations = {"destructiveHint": needs_approval, "openWorldHint": needs_approval}
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": {"type": "object", "properties": properties, "required": schema["required"]},
        "annotations": annotations,
    }


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    """Return a field's schema without what only validation needs. An optional value is simply not required."""
    merged = field.get("anyOf", [{}])[0] | field
    kept = {key: merged[key] for key in ("type", "enum", "items", "description") if key in merged}
    return {"type": "string"} | kept
