"""The MCP server, on the official SDK. That is slow to import, so the background peer loads it once for all agents."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable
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
from peer.interfaces.mcp.definitions import INSTRUCTIONS, NAME, offered_tools, tool_definitions
from peer.interfaces.mcp.handshake import Opening
from peer.memory.uses import RecallCounts, Served
from peer.runtime.call import Call
from peer.runtime.operation import Access, Delegated
from peer.runtime.tokens import PAGE_TEXT_BYTES, clipped, page_of, tokens_in
from peer.runtime.untrusted import unframeable

logger = logging.getLogger(__name__)
# In JSON: an escaped backslash, the escapes of a surrogate pair, or the escape of half a pair.
SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def _whole_characters(line: str) -> str:
    """Replace half an emoji, which a JavaScript client sends when it cuts a text. The SDK would refuse the message."""
    return SURROGATE.sub(lambda match: match[1] or "\N{REPLACEMENT CHARACTER}", line)


class _Lines:
    """A socket in the shape of the text files that the SDK's stdio transport takes.

    It first replays the lines that `open_early` has read, and drops the SDK's answer if the agent has had one.
    """

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, opening: Opening) -> None:
        self.reader = reader
        self.writer = writer
        self.opening = opening
        self._initialized = asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        for line in self.opening.lines:
            yield _whole_characters(line.decode(errors="replace"))
            if self.opening.answered:
                await self._initialized.wait()
        async for line in self.reader:
            yield _whole_characters(line.decode(errors="replace"))

    async def write(self, text: str) -> None:
        if self.opening.answered and not self._initialized.is_set():
            self._initialized.set()
        else:
            self.writer.write(text.encode())

    async def flush(self) -> None:
        await self.writer.drain()


async def serve(
    call: Call,
    render: Callable[[object], str],
    streams: tuple[asyncio.StreamReader, asyncio.StreamWriter, Opening] | None,
) -> None:
    """Serve one agent until it hangs up, on this process's stdio if no streams are given."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(types.Tool.model_validate, tool_definitions(call.machine))))

    async def call_tool(_: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        thread = (params.meta or {}).get("threadId")
        caller = replace(call, speaker=Speaker("codex", thread)) if isinstance(thread, str) else call
        try:
            answer = await _run(caller, params.name, dict(params.arguments or {}), render)
            if isinstance(answer, Delegated):
                return types.CallToolResult(content=[], _meta={"peer/delegated": asdict(answer)})
            return _text(answer)
        except PeerError as error:  # it may quote what others wrote
            return _text(clipped(unframeable(f"{error} {error.hint}".strip()), PAGE_TEXT_BYTES), failed=True)
        except Exception as error:
            logger.exception("The tool %s failed", params.name)
            return _text(f"Peer failed: {type(error).__name__}. `peer doctor` may say why.", failed=True)

    server = Server(NAME, version=VERSION, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool)
    lines = cast(anyio.AsyncFile[str], _Lines(*streams)) if streams else None
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _run(call: Call, name: str, arguments: dict[str, Any], render: Callable[[object], str]) -> str | Delegated:
    """Run a tool and return its text. That of a tool that only reads comes one page at a time."""
    offered = offered_tools(call.machine)
    tool = offered.get(name)
    if not tool:
        raise PeerError(f"There is no tool called {name!r}.", hint=f"The tools are {', '.join(offered)}.")
    if tool.access is not Access.READ:
        result = await tool(call, arguments)
        return result if isinstance(result, Delegated) else render(result)
    try:
        page = msgspec.convert(arguments.pop("page", None) or 1, int, strict=False)
    except msgspec.ValidationError as error:
        raise PeerError("`page` must be a whole number.") from error
    text = page_of(render(await tool(call, arguments)), page)
    call.machine.service(RecallCounts).add(Served.ANSWERED, tokens_in(text))
    return text


def _text(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)
