"""One call of an operation: who asks, from where, and how to reach them while it runs."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from crdt.errors import PeerError
from crdt.messages import Speaker
from peer.api.caller_files import CallerFile
from peer.machine import Machine

MAX_INPUT = 1 << 20
SESSION_VARIABLES = {"DSH_SESSION_ID": "dsh", "CODEX_THREAD_ID": "codex", "CLAUDE_CODE_SESSION_ID": "claude"}


class Face(StrEnum):
    CLI = "cli"
    MCP = "mcp"
    HOOK = "hook"
    REST = "rest"


def speaker_of(environment: Mapping[str, str]) -> Speaker:
    found = (Speaker(agent, environment[name]) for name, agent in SESSION_VARIABLES.items() if environment.get(name))
    return next(found, Speaker())


@dataclass
class Call:
    """As it stands, a caller with no terminal. The command line overrides how it is reached."""

    machine: Machine
    face: Face = Face.CLI
    cwd: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    speaker: Speaker = field(default_factory=Speaker)
    interactive: bool = False

    def path(self, given: str) -> Path:
        """Return a path as the caller means it."""
        return Path(self.cwd, os.path.expanduser(given))  # noqa: PTH111 (never raises)

    @property
    def piped(self) -> bool:
        """Whether standard output is free for bytes: it is no terminal, and carries no --json."""
        return False

    def emit(self, result: object) -> None:
        """Show a result now, before the operation ends."""

    def say(self, message: str) -> None:
        """Tell the person something that is not part of the result."""

    def progress(self, label: str, done: int, total: int) -> None:
        """Show how far a long step is. Cheap enough to call often, from the event loop."""

    async def ask(self, question: str, *, secret: bool = False) -> str:
        raise PeerError(f"There is no terminal on which to ask: {question}", hint="Run the command in a terminal.")

    async def read_input(self, limit: int = MAX_INPUT) -> str:
        """Return the caller's standard input."""
        raise PeerError("There is no standard input to read.")

    def file(self) -> Callable[..., Awaitable[tuple[str, Any]]]:
        """Return `CallerFile.do`, for a file that `path` has allowed."""
        do = CallerFile().do
        return lambda *values: asyncio.to_thread(do, *values)

    async def edit(self, text: str) -> str:
        """Return the text after the person has changed it in their editor."""
        raise PeerError("There is no terminal in which to edit.", hint="Give the new text as an argument.")

    async def confirm(self, question: str, *, yes: bool = False) -> None:
        """Return only if the person agrees, now or beforehand with --yes."""
        if yes:
            return
        if not self.interactive:
            raise PeerError(f"Nothing was done without an answer to: {question}", hint="Add --yes to agree.")
        if (await self.ask(f"{question} [y/N] ")).strip().lower() not in ("y", "yes"):
            raise PeerError("Nothing was done.")
