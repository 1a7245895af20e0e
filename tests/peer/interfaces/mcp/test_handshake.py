"""The early handshake is written by hand, so each of its answers is held to the SDK's."""

import asyncio
import json

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from cli.rendering import as_text
from peer.interfaces.mcp.handshake import PROTOCOLS, Opening, open_early
from peer.interfaces.mcp.server import serve
from peer.runtime.call import Call, Interface


class Output:
    def __init__(self):
        self.answers = asyncio.Queue()

    def write(self, line):
        self.answers.put_nowait(json.loads(line))

    async def drain(self):
        pass


def requests(protocol):
    hello = {"protocolVersion": protocol, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    reader = asyncio.StreamReader()
    for message in (
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ):
        reader.feed_data(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    return reader


async def two_answers(call, protocol, *, early):
    """Return the answers to `initialize` and `tools/list`, and how many of them came before the SDK ran."""
    reader = requests(protocol)
    output = Output()
    opening = await open_early(call, reader, output) if early else Opening()
    answered_early = output.answers.qsize()
    serving = asyncio.create_task(serve(call, as_text, (reader, output, opening)))
    async with asyncio.timeout(60):
        answers = [await output.answers.get(), await output.answers.get()]
    reader.feed_eof()
    await serving
    assert output.answers.empty()
    return answers, answered_early


def test_it_knows_the_versions_that_the_sdk_knows():
    assert PROTOCOLS == HANDSHAKE_PROTOCOL_VERSIONS


@pytest.mark.parametrize("protocol", [*HANDSHAKE_PROTOCOL_VERSIONS, "1999-01-01"])
async def test_it_answers_as_the_sdk_does(local, protocol):
    laptop = await local()
    laptop.configure("[router]\ntools = true\n")
    call = Call(laptop.machine, Interface.MCP)

    answers, answered_early = await two_answers(call, protocol, early=True)
    expected, _ = await two_answers(call, protocol, early=False)

    assert answers == expected
    assert answered_early == (2 if protocol in HANDSHAKE_PROTOCOL_VERSIONS else 0)
