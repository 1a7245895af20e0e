"""The MCP face, on the official SDK. Slow to import, so the background peer loads it once for every agent."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, cast

import anyio
import mcp_types as types
import msgspec
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from crdt.errors import PeerError
from crdt.messages import Speaker
from peer import VERSION
from peer.api.call import Call
from peer.api.operation import Access, Delegated, Operation, tools
from peer.api.pages import page_of
from peer.stats.service import Served, Tally
from peer.tokens import tokens_in

logger = logging.getLogger(__name__)

INSTRUCTIONS = (
    "Peer remembers every past session of the user's coding agents, on all their machines. "
    "Call recall before debugging an error, redoing earlier work or asking about a past decision; "
    "then show for the details. Call remember for a decision or fact worth keeping, "
    "broadcast to tell other running agents, and inbox to hear from them."
)


def definition(tool: Operation) -> types.Tool:
    schema = msgspec.json.schema(tool.arguments)["$defs"][tool.arguments.__name__]
    properties = {name: _terse(field) for name, field in schema["properties"].items()}
    reads, asks = tool.access is Access.READ, tool.access is Access.ADMIN
    if reads:
        properties["page"] = {"type": "integer"}
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema={"type": "object", "properties": properties, "required": schema["required"]},
        annotations=types.ToolAnnotations(read_only_hint=True)
        if reads
        else types.ToolAnnotations(destructive_hint=asks, open_world_hint=asks),
    )


def _offered(call: Call) -> dict[str, Operation]:
    found = {name: tool for name, tool in tools().items() if not tool.offered}
    with suppress(PeerError):  # broken settings turn nothing on
        found |= {name: tool for name, tool in tools().items() if tool.offered and tool.offered(call.machine)}
    return found


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    """Leave out what only validation needs. An optional value is simply not required."""
    merged = field.get("anyOf", [{}])[0] | field
    kept = {key: merged[key] for key in ("type", "enum", "items", "description") if key in merged}
    return {"type": "string"} | kept


class _Lines:
    """A socket in the shape of the text files that the SDK's stdio transport takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self.reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self.writer.write(text.encode())

    async def flush(self) -> None:
        await self.writer.drain()


async def serve(
    call: Call, render: Callable[[object], str], streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None
) -> None:
    """Serve one agent until it hangs up, on this process's stdio if no streams are given."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[definition(tool) for tool in _offered(call).values()])

    async def call_tool(_: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        thread = (params.meta or {}).get("threadId")
        caller = replace(call, speaker=Speaker("codex", thread)) if isinstance(thread, str) else call
        try:
            answer = await _run(caller, params.name, dict(params.arguments or {}), render)
            if isinstance(answer, Delegated):
                return types.CallToolResult(content=[], _meta={"peer/delegated": asdict(answer)})
            return _text(answer)
        except PeerError as error:
            return _text(f"{error} {error.hint}".strip(), failed=True)
        except Exception as error:
            logger.exception("The tool %s failed", params.name)
            return _text(f"Peer failed: {type(error).__name__}. `peer doctor` may say why.", failed=True)

    server = Server(
        "peer", version=VERSION, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    lines = cast(anyio.AsyncFile[str], _Lines(*streams)) if streams else None
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _run(call: Call, name: str, arguments: dict[str, Any], render: Callable[[object], str]) -> str | Delegated:
    if not (tool := _offered(call).get(name)):
        raise PeerError(f"There is no tool called {name!r}.", hint=f"The tools are {', '.join(_offered(call))}.")
    if tool.access is not Access.READ:
        result = await tool(call, arguments)
        return result if isinstance(result, Delegated) else render(result)
    try:
        page = msgspec.convert(arguments.pop("page", None) or 1, int, strict=False)
    except msgspec.ValidationError as error:
        raise PeerError("`page` must be a whole number.") from error
    text = page_of(render(await tool(call, arguments)), page)
    call.machine.service(Tally).add(Served.ANSWERED, tokens_in(text))
    return text


def _text(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)
