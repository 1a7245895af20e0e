"""Running a command on an SSH host, whoever does the logging in."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Protocol

from crdt.errors import BadArguments, PeerError
from peer.net.carriers import Reader, Unreachable, Writer
from peer.net.contacts import NeedsPerson

AGENT = "SSH_AUTH_SOCK"
MAX_COMPLAINT = 2000
SSH_FAILED = 255
HOST = re.compile(r"(?:ssh://)?(?:(?P<user>\w[\w.@+-]*)@)?(?P<host>\w[\w.-]*|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?")
REFUSALS = re.compile(r"Permission denied|Host key verification failed|Too many authentication failures")
UNATTENDED = "BatchMode=yes", "ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none"


class Input(Writer, Protocol):
    def write_eof(self) -> None: ...


class Process:
    def __init__(self, stdin: Input, stdout: Reader, stderr: Reader, wait: Callable[[], Awaitable[int | None]]) -> None:
        self.stdin, self.stdout, self._wait = stdin, stdout, wait
        self._complaint = b""
        self._draining = asyncio.create_task(self._drain(stderr))

    async def ending(self) -> tuple[int | None, str]:
        """Return the exit status, and the last line on standard error."""
        status = await self._wait()
        await asyncio.wait([self._draining], timeout=1)  # a ControlMaster keeps it open
        return status, self._complaint.decode(errors="replace").strip().rpartition("\n")[2]

    async def _drain(self, stderr: Reader) -> None:
        with suppress(Exception):  # each backend has its own errors for a lost connection, which stdout reports too
            while data := await stderr.read(1 << 16):
                self._complaint = (self._complaint + data)[-MAX_COMPLAINT:]


class Shell(Protocol):
    async def start(self, command: str) -> Process: ...

    def close(self) -> None: ...


def host_parts(target: str) -> tuple[str | None, str, int | None]:
    """Split [USER@]HOST[:PORT]. Nothing that passes could be taken for an option or for shell syntax."""
    if not (match := HOST.fullmatch(target)) or int(match["port"] or 0) > 65535:
        raise BadArguments(f"{target!r} is not an SSH host.", hint="Write it as [USER@]HOST[:PORT], or use an alias.")
    return match["user"], match["host"].strip("[]"), int(match["port"]) if match["port"] else None


def failure_of(target: str, status: int | None, complaint: str) -> PeerError:
    """Explain a command that ended before it had done its work."""
    if status == SSH_FAILED and REFUSALS.search(complaint):
        return NeedsPerson(
            f"Cannot log in to {target}: {complaint}", hint=f"Make `ssh {target}` work without a prompt."
        )
    if status == SSH_FAILED:
        return Unreachable(f"Cannot connect to {target}: {complaint}", hint=f"Check that `ssh {target}` works.")
    return PeerError(f"The command on {target} failed. {complaint}".strip(), hint=f"Check that `ssh {target}` works.")


class OwnSsh:
    """The person's own ssh program, for logins that only it can do."""

    def __init__(self, program: str, target: str, environment: Mapping[str, str]) -> None:
        user, host, port = host_parts(target)
        try:
            self._words = [*shlex.split(program), "-T", *(word for option in UNATTENDED for word in ("-o", option))]
        except ValueError as error:
            raise NeedsPerson(f"`ssh_command` cannot be read: {error}.", hint="Correct it under [net].") from error
        self._words += [*(["-p", str(port)] if port else []), f"{user}@{host}" if user else host]
        self._environment = environment
        self._started: list[asyncio.subprocess.Process] = []

    async def start(self, command: str) -> Process:
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *self._words, command, stdin=pipe, stdout=pipe, stderr=pipe, env=self._environment
            )
        except OSError as error:
            hint = "Correct `ssh_command` under [net] in the settings."
            raise NeedsPerson(f"{self._words[0]} cannot be run: {error.strerror}.", hint=hint) from error
        self._started.append(process)
        assert process.stdin and process.stdout and process.stderr
        return Process(process.stdin, process.stdout, process.stderr, process.wait)

    def close(self) -> None:
        for process in self._started:
            with suppress(ProcessLookupError):
                process.terminate()
