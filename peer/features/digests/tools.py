"""The MCP tools for digests.

Those that touch the agent's files only return a command line, which the agent's own `peer mcp` process runs.
"""

from typing import Annotated

from msgspec import Meta

from peer.features.digests import operations
from peer.features.digests.service import Digested
from peer.features.digests.settings import DigestSettings
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.operation import Access, Delegated, Text, described, tool

Word = Annotated[str, Meta(min_length=1, max_length=100_000, pattern="^[^\0]*$")]
Lines = Annotated[str | None, described("40-80", pattern="^[^\0]*$")]


def _is_enabled(machine: Machine) -> bool:
    return machine.writable and machine.settings(DigestSettings).tools


def _flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]


@tool("run", Access.ADMIN, offered=_is_enabled)
async def run(call: Call, command: Word, *, timeout: Annotated[int, Meta(ge=1, le=600)] | None = None) -> Delegated:
    """Run a shell command. Long output comes as a digest with a pointer for expand."""
    return Delegated(["run", *_flags(timeout=timeout), "--", command])


@tool("read", Access.ADMIN, offered=_is_enabled)
async def read(call: Call, path: Word, *, lines: Lines = None, symbol: Word | None = None) -> Delegated:
    """Outline a file, or read some lines or one symbol."""
    return Delegated(["read", *_flags(lines=lines, symbol=symbol), "--", path])


@tool("grep", Access.ADMIN, offered=_is_enabled)
async def grep(call: Call, pattern: Word, *, path: Word = ".", glob: Word | None = None) -> Delegated:
    """Search files for a regular expression, with a digest of the hits."""
    return Delegated(["grep", *_flags(glob=glob), "--", pattern, path], fine=[0, 1])


@tool("expand", offered=_is_enabled)
async def expand(call: Call, pointer: Word, *, lines: Lines = None, symbol: Word | None = None) -> Delegated:
    """The output behind a digest: all, some lines or one symbol."""
    return Delegated(["expand", *_flags(lines=lines, symbol=symbol), "--", pointer])


@tool("digest", offered=_is_enabled)
async def digest(call: Call, text: Text) -> Digested:
    """As a subagent, keep a long report and return its digest instead."""
    return await operations.digest(call, text)
