"""Routed MCP tools, which the agent's own `peer mcp` process runs, so that they have its directory and its limits."""

import json
import os
import subprocess
import sys
from typing import Any

MAX_ANSWER = 100_000  # bytes; clients refuse more
CUT = "\n[Cut here. Ask for a range of lines, or narrow the command.]"


class Errand:
    """One `peer` command line, and the reply that waits for its output."""

    def __init__(self, reply: dict[str, Any], arguments: list[str], fine: list[int]) -> None:
        self.reply, self.fine, self.output = reply, fine, bytearray()
        launch = [sys.executable, "-EPc", "from cli.launcher import main; main()"]
        self.process = subprocess.Popen(
            [*launch, *arguments], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )

    def fileno(self) -> int:
        assert self.process.stdout
        return self.process.stdout.fileno()

    def advance(self) -> bytes | None:
        """Take what is ready. Once the command has ended, return the line for the agent."""
        if data := os.read(self.fileno(), 1 << 16):
            self.output += data[: MAX_ANSWER + 1 - len(self.output)]
            return None
        status = self.process.wait()
        text = self.output[:MAX_ANSWER].decode(errors="replace") + CUT * (len(self.output) > MAX_ANSWER)
        if failed := status not in self.fine:
            text = f"Exit code {status}\n{text}"
        self.reply["result"] |= {"content": [{"type": "text", "text": text or "(no output)"}], "isError": failed}
        return json.dumps(self.reply).encode() + b"\n"

    def cancel(self) -> None:
        self.process.terminate()  # `peer run` passes it on to the command
        assert self.process.stdout
        self.process.stdout.close()
