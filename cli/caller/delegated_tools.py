"""MCP tools that the agent's own `peer mcp` process runs, so that they have its directory and its sandbox."""

import json
import os
import subprocess
import sys
from typing import Any

MAX_ANSWER = 100_000  # bytes; clients refuse more
CUT_NOTICE = "\n[Cut here. Ask for a range of lines, or narrow the command.]"


class ToolProcess:
    """A running `peer` command, whose output will complete the reply to a tool call."""

    def __init__(self, reply: dict[str, Any], arguments: list[str], success_statuses: list[int]) -> None:
        self._reply = reply
        self._success_statuses = success_statuses
        self._output = bytearray()
        peer = [sys.executable, "-EPc", "from cli.launcher import main; main()"]
        self._process = subprocess.Popen(
            [*peer, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def fileno(self) -> int:
        assert self._process.stdout
        return self._process.stdout.fileno()

    def read(self) -> bytes | None:
        """Read the output that is ready. Once the command has ended, return the reply as a line for the agent."""
        if data := os.read(self.fileno(), 1 << 16):
            self._output += data[: MAX_ANSWER + 1 - len(self._output)]
            return None
        status = self._process.wait()
        text = self._output[:MAX_ANSWER].decode(errors="replace")
        if len(self._output) > MAX_ANSWER:
            text += CUT_NOTICE
        failed = status not in self._success_statuses
        if failed:
            text = f"Exit code {status}\n{text}"
        self._reply["result"] |= {"content": [{"type": "text", "text": text or "(no output)"}], "isError": failed}
        return json.dumps(self._reply).encode() + b"\n"

    def cancel(self) -> None:
        self._process.terminate()  # `peer run` passes it on to the command
        assert self._process.stdout
        self._process.stdout.close()
