"""A minimal MCP client, which talks to `peer mcp` in lines of JSON as an agent does."""

import itertools
import json


class Agent:
    def __init__(self, machine, **options):
        self.process = machine.spawn("mcp", **options)
        self.ids = itertools.count(1)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self.server = self.request("initialize", hello)["result"]
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(f"{message if isinstance(message, str) else json.dumps(message)}\n")
        self.process.stdin.flush()

    def request(self, method, params=None):
        number = next(self.ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}})
        return next(reply for reply in map(json.loads, self.process.stdout) if reply.get("id") == number)

    def call(self, tool, *, fails=False, **arguments):
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        assert bool(result.get("isError")) == fails, result
        return result["content"][0]["text"]
