"""Running one command line: parse, call one operation, print."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from cli.failure import explain
from cli.parsing import parse
from cli.rendering import as_text
from crdt.errors import PeerError
from crdt.messages import Speaker
from peer.runtime.call import MAX_INPUT, Call, Interface, speaker_of
from peer.runtime.caller_files import FileActions
from peer.runtime.machine import Machine
from peer.runtime.operation import as_json
from peer.runtime.untrusted import inert

PROGRESS_SECONDS = 0.1


class TerminalCall(Call):
    """A call from a command line.

    `send` carries a message to `cli.client.perform` in the caller's process, and `request` also waits for its answer.
    """

    def __init__(
        self,
        machine: Machine,
        caller: dict[str, Any],
        send: Callable[..., None],
        request: Callable[..., Awaitable[Any]],
    ) -> None:
        stdin_is_terminal, self._stdout_is_terminal, self._stderr_is_terminal = caller["terminals"]
        environment = caller["environment"]
        interactive = stdin_is_terminal and self._stderr_is_terminal
        super().__init__(machine, Interface.CLI, caller["cwd"], environment, speaker_of(environment), interactive)
        self.send = send
        self.json = False
        self._request = request
        wants_colour = not environment.get("NO_COLOR") and environment.get("TERM") != "dumb"
        self._colour = self._stdout_is_terminal and wants_colour
        self._next_progress = time.monotonic() + 3 * PROGRESS_SECONDS

    @property
    def piped(self) -> bool:
        return not (self.json or self._stdout_is_terminal)

    def emit(self, result: object) -> None:
        self.send("out", as_json(result) if self.json else as_text(result, colour=self._colour).encode())

    def say(self, message: str) -> None:
        self.send("err", f"{inert(message)}\n".encode())

    def progress(self, label: str, done: int, total: int) -> None:
        if self._stderr_is_terminal and time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + PROGRESS_SECONDS
            self.send("progress", inert(label), done, total)

    async def ask(self, question: str, *, secret: bool = False) -> str:
        if not self.interactive:
            return await super().ask(question)
        return str(await self._request("ask", inert(question), secret))

    async def read_input(self, limit: int = MAX_INPUT) -> str:
        return _decode_input(await self._request("read", limit), limit)

    def file(self) -> FileActions:
        return partial(self._request, "file")

    async def edit(self, text: str) -> str:
        if not self.interactive:
            return await super().edit(text)
        edited = await self._request("edit", text)
        if edited is False:
            raise PeerError("The editor failed, so nothing was changed.")
        return _decode_input(edited, MAX_INPUT)


def mcp_call(machine: Machine, caller: dict[str, Any]) -> Call:
    """Return the call for an MCP connection. If the agent names no session, the connection's name stands for one."""
    speaker = speaker_of(caller["environment"])
    if not speaker.session:
        speaker = Speaker(session=caller["connection"])
    return Call(machine, Interface.MCP, caller["cwd"], caller["environment"], speaker)


def _decode_input(data: bytes, limit: int) -> str:
    if len(data) > limit:
        raise PeerError(f"The input is longer than {limit:,} bytes.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise PeerError(f"The input is not UTF-8 text: see byte {error.start}.") from error


async def run_command(call: TerminalCall, words: list[str]) -> int:
    """Run a command line, send its result or its error to the caller, and return the exit status."""
    try:
        operation, arguments, call.json, from_stdin = parse(words)
        for name in from_stdin:
            arguments[name] = await call.read_input()
        result = await operation(call, arguments)
        if result is not None:
            call.emit(result)
        return int(getattr(result, "exit_code", 0))
    except Exception as error:
        message, status = explain(error)
        call.send("err" if status else "out", message.encode())
        return status
