"""Running one command line: parse, call one operation, print."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from cli.failure import explain
from cli.output import as_json, as_text
from cli.parsing import parse
from crdt.errors import PeerError
from crdt.messages import Speaker
from peer.api.call import MAX_INPUT, Call, Face, speaker_of
from peer.api.untrusted import inert
from peer.machine import Machine

PROGRESS_SECONDS = 0.1


class TerminalCall(Call):
    """A call from a command line. `tell` and `request` carry messages to `cli.client.perform` in its process."""

    def __init__(
        self,
        machine: Machine,
        caller: dict[str, Any],
        tell: Callable[..., None],
        request: Callable[..., Awaitable[Any]],
    ) -> None:
        stdin, stdout, self._stderr_is_terminal = caller["terminals"]
        environment = caller["environment"]
        interactive = stdin and self._stderr_is_terminal
        super().__init__(machine, Face.CLI, caller["cwd"], environment, speaker_of(environment), interactive)
        self.tell, self._request = tell, request
        self.json, self._stdout_is_terminal = False, stdout
        self._colour = stdout and not environment.get("NO_COLOR") and environment.get("TERM") != "dumb"
        self._next_progress = time.monotonic() + 3 * PROGRESS_SECONDS

    @property
    def piped(self) -> bool:
        return not (self.json or self._stdout_is_terminal)

    def emit(self, result: object) -> None:
        self.tell("out", as_json(result) if self.json else as_text(result, colour=self._colour).encode())

    def say(self, message: str) -> None:
        self.tell("err", f"{inert(message)}\n".encode())

    def progress(self, label: str, done: int, total: int) -> None:
        if self._stderr_is_terminal and time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + PROGRESS_SECONDS
            self.tell("progress", inert(label), done, total)

    async def ask(self, question: str, *, secret: bool = False) -> str:
        if not self.interactive:
            return await super().ask(question)
        return str(await self._request("ask", inert(question), secret))

    async def read_input(self, limit: int = MAX_INPUT) -> str:
        return _text(await self._request("read", limit), limit)

    def file(self) -> Callable[..., Awaitable[tuple[str, Any]]]:
        return partial(self._request, "file")

    async def edit(self, text: str) -> str:
        if not self.interactive:
            return await super().edit(text)
        if (edited := await self._request("edit", text)) is False:
            raise PeerError("The editor failed, so nothing was changed.")
        return _text(edited, MAX_INPUT)


def mcp_call(machine: Machine, caller: dict[str, Any]) -> Call:
    """An agent that names no session is told apart by its MCP process."""
    speaker = speaker_of(caller["environment"])
    speaker = speaker if speaker.session else Speaker(session=caller["connection"])
    return Call(machine, Face.MCP, caller["cwd"], caller["environment"], speaker)


def _text(data: bytes, limit: int) -> str:
    if len(data) > limit:
        raise PeerError(f"The input is longer than {limit:,} bytes.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise PeerError(f"The input is not UTF-8 text: see byte {error.start}.") from error


async def run_command(call: TerminalCall, words: list[str]) -> int:
    try:
        operation, arguments, call.json, piped = parse(words)
        for name in piped:
            arguments[name] = await call.read_input()
        if (result := await operation(call, arguments)) is not None:
            call.emit(result)
        return int(getattr(result, "exit_code", 0))
    except Exception as error:
        message, status = explain(error)
        call.tell("err" if status else "out", message.encode())
        return status
