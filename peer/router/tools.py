"""The routed tools. Those that touch the agent's files only name a command line, which its own `peer mcp` runs."""

from typing import Annotated

from msgspec import Meta

from peer.api.call import Call
from peer.api.operation import Access, Delegated, Text, described, tool
from peer.machine import Machine
from peer.router import operations
from peer.router.service import Routed
from peer.router.settings import RouterSettings

Word = Annotated[str, Meta(min_length=1, max_length=100_000, pattern="^[^\0]*$")]
Lines = Annotated[str | None, described("40-80", pattern="^[^\0]*$")]


def _wanted(machine: Machine) -> bool:
    return machine.writable and machine.settings(RouterSettings).tools


def _flags(**values: object) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items() if value]


@tool("run", Access.ADMIN, offered=_wanted)
async def run(call: Call, command: Word, *, timeout: Annotated[int, Meta(ge=1, le=600)] | None = None) -> Delegated:
    """Run a shell command. Long output comes as a digest with a pointer for expand."""
    return Delegated(["run", *_flags(timeout=timeout), "--", command])


@tool("read", Access.ADMIN, offered=_wanted)
async def read(call: Call, path: Word, *, lines: Lines = None, symbol: Word | None = None) -> Delegated:
    """Outline a file, or read some lines or one symbol."""
    return Delegated(["read", *_flags(lines=lines, symbol=symbol), "--", path])


@tool("grep", Access.ADMIN, offered=_wanted)
async def grep(call: Call, pattern: Word, *, path: Word = ".", glob: Word | None = None) -> Delegated:
    """Search files for a regular expression, with a digest of the hits."""
    return Delegated(["grep", *_flags(glob=glob), "--", pattern, path], fine=[0, 1])


@tool("expand", offered=_wanted)
async def expand(call: Call, pointer: Word, *, lines: Lines = None, symbol: Word | None = None) -> Delegated:
    """The output behind a digest: all, some lines or one symbol."""
    return Delegated(["expand", *_flags(lines=lines, symbol=symbol), "--", pointer])


@tool("digest", offered=_wanted)
async def digest(call: Call, text: Text) -> Routed:
    """As a subagent, keep a long report and return its digest instead."""
    return await operations.digest(call, text)
