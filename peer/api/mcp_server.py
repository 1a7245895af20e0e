"""The MCP face, on the official SDK. Slow to import, so the background peer loads it once for every agent."""

import asyncio
import logging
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
from peer.api.call import Call
from peer.api.mcp_offer import INSTRUCTIONS, NAME, Opening, definitions, offered
from peer.api.operation import Access, Delegated
from peer.api.pages import ROOM, clipped, page_of
from peer.api.untrusted import unframeable
from peer.stats.service import Served, Tally
from peer.tokens import tokens_in

logger = logging.getLogger(__name__)


class _Lines:
    """A socket in the shape of the text files that the SDK's stdio transport takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, opening: Opening) -> None:
        self.reader, self.writer, self.opening = reader, writer, opening
        self._greeted = asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        for line in self.opening.lines:
            yield line.decode(errors="replace")
            if self.opening.answered:
                await self._greeted.wait()
        async for line in self.reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        if self.opening.answered and not self._greeted.is_set():
            self._greeted.set()  # the agent has had this answer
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
        return types.ListToolsResult(tools=[types.Tool.model_validate(one) for one in definitions(call)])

    async def call_tool(_: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        thread = (params.meta or {}).get("threadId")
        caller = replace(call, speaker=Speaker("codex", thread)) if isinstance(thread, str) else call
        try:
            answer = await _run(caller, params.name, dict(params.arguments or {}), render)
            if isinstance(answer, Delegated):
                return types.CallToolResult(content=[], _meta={"peer/delegated": asdict(answer)})
            return _text(answer)
        except PeerError as error:  # it may quote what others wrote
            return _text(clipped(unframeable(f"{error} {error.hint}".strip()), ROOM), failed=True)
        except Exception as error:
            logger.exception("The tool %s failed", params.name)
            return _text(f"Peer failed: {type(error).__name__}. `peer doctor` may say why.", failed=True)

    server = Server(NAME, version=VERSION, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool)
    lines = cast(anyio.AsyncFile[str], _Lines(*streams)) if streams else None
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _run(call: Call, name: str, arguments: dict[str, Any], render: Callable[[object], str]) -> str | Delegated:
    if not (tool := offered(call).get(name)):
        raise PeerError(f"There is no tool called {name!r}.", hint=f"The tools are {', '.join(offered(call))}.")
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
