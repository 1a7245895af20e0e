"""One call of an operation: who asks, from where, and how to reach them while it runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from crdt.errors import BadArguments, PeerError
from crdt.messages import Speaker
from peer.runtime.caller_files import STDIO, FileActions, own_files
from peer.runtime.machine import Machine

MAX_INPUT = 1 << 20
SESSION_VARIABLES = {"DSH_SESSION_ID": "dsh", "CODEX_THREAD_ID": "codex", "CLAUDE_CODE_SESSION_ID": "claude"}


class Interface(StrEnum):
    CLI = "cli"
    MCP = "mcp"
    HOOK = "hook"
    REST = "rest"


def speaker_of(environment: Mapping[str, str]) -> Speaker:
    """Return the agent and session that an environment names, or an empty speaker."""
    for variable, agent in SESSION_VARIABLES.items():
        if session := environment.get(variable):
            return Speaker(agent, session)
    return Speaker()


@dataclass
class Call:
    """The first argument of every operation. This base class is non-interactive, and the command line extends it."""

    machine: Machine
    interface: Interface = Interface.CLI
    cwd: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    speaker: Speaker = field(default_factory=Speaker)
    interactive: bool = False

    def path(self, given: str) -> Path:
        """Resolve a path against the caller's working directory."""
        return Path(self.cwd, os.path.expanduser(given))  # noqa: PTH111 (pathlib's raises for an unknown user)

    def output_path(self, given: str, suffixes: tuple[str, ...] = ()) -> Path:
        """Return the path of a file to write for the caller. If `suffixes` are given, it must end in one of them."""
        if self.interface is not Interface.CLI or not self.cwd:
            raise PeerError("Files are written only from the command line.")
        path = self.path(given)
        # Resolved here, such a path would name one of the background peer's descriptors.
        is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
        if given == STDIO or "\0" in given or is_descriptor or path.is_char_device():
            raise BadArguments(f"{given} is not a file.", hint="Name a file to write.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise BadArguments(f"{given} does not end in {suffixes[0]}.")
        return path.resolve()

    def require_command_line(self, action: str) -> None:
        """Raise if the call came over HTTP. This guards an action that decides which programs Peer runs."""

    @property
    def piped(self) -> bool:
        """Whether raw bytes may go to standard output: it is not a terminal, and --json was not given."""
        return False

    def emit(self, result: object) -> None:
        """Show a result now, before the operation ends."""

    def say(self, message: str) -> None:
        """Tell the person something that is not part of the result."""

    def progress(self, label: str, done: int, total: int) -> None:
        """Show how far a long step is. Cheap enough to call often, from the event loop."""

    async def ask(self, question: str, *, secret: bool = False) -> str:
        """Return the person's answer to a question. A secret one is not echoed."""
        raise PeerError(f"There is no terminal on which to ask: {question}", hint="Run the command in a terminal.")

    async def read_input(self, limit: int = MAX_INPUT) -> str:
        """Return the caller's standard input."""
        raise PeerError("There is no standard input to read.")

    def file(self) -> FileActions:
        """Return the way to read or write one of the caller's files. Check its path with `path` first."""
        return own_files()

    async def edit(self, text: str) -> str:
        """Return the text after the person has changed it in their editor."""
        raise PeerError("There is no terminal in which to edit.", hint="Give the new text as an argument.")

    async def confirm(self, question: str, *, yes: bool = False) -> None:
        """Return only if the person agrees, now or beforehand with --yes."""
        if yes:
            return
        if not self.interactive:
            raise PeerError(f"Nothing was done without an answer to: {question}", hint="Add --yes to agree.")
        answer = await self.ask(f"{question} [y/N] ")
        if answer.strip().lower() not in ("y", "yes"):
            raise PeerError("Nothing was done.")
