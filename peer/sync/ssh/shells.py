"""Running commands on an SSH host: the interface that both kinds of login share, and login by the `ssh` program."""

import asyncio
import re
import shlex
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Protocol

from crdt.errors import BadArguments, PeerError
from peer.sync.transport.errors import ConnectFailed, NeedsPerson
from peer.sync.transport.transports import ByteReader, ByteWriter

AGENT_VARIABLE = "SSH_AUTH_SOCK"
MAX_STDERR = 2000
SSH_FAILED = 255
HOST = re.compile(r"(?:ssh://)?(?:(?P<user>\w[\w.@+-]*)@)?(?P<host>\w[\w.-]*|\[[0-9a-fA-F:]+\])(?::(?P<port>\d{1,5}))?")
REFUSALS = re.compile(r"Permission denied|Host key verification failed|Too many authentication failures")
UNATTENDED = "BatchMode=yes", "ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none"


class ProcessInput(ByteWriter, Protocol):
    def write_eof(self) -> None: ...


class RemoteProcess:
    def __init__(
        self, stdin: ProcessInput, stdout: ByteReader, stderr: ByteReader, wait: Callable[[], Awaitable[int | None]]
    ) -> None:
        self.stdin = stdin
        self.stdout = stdout
        self._wait = wait
        self._stderr_tail = b""
        self._draining = asyncio.create_task(self._drain(stderr))

    async def finish(self) -> tuple[int | None, str]:
        """Wait for the command to end. Return its exit status, and the last line of its standard error."""
        status = await self._wait()
        await asyncio.wait([self._draining], timeout=1)  # a ControlMaster keeps it open
        return status, self._stderr_tail.decode(errors="replace").strip().rpartition("\n")[2]

    async def _drain(self, stderr: ByteReader) -> None:
        with suppress(Exception):  # each backend has its own errors for a lost connection, which stdout reports too
            while data := await stderr.read(1 << 16):
                self._stderr_tail = (self._stderr_tail + data)[-MAX_STDERR:]


class Shell(Protocol):
    """A login on an SSH host, through which commands can be started."""

    async def start(self, command: str) -> RemoteProcess: ...

    def close(self) -> None: ...


def host_parts(target: str) -> tuple[str | None, str, int | None]:
    """Split [USER@]HOST[:PORT]. Anything that could be taken for an option or for shell syntax is refused."""
    match = HOST.fullmatch(target)
    if not match or int(match["port"] or 0) > 65535:
        raise BadArguments(f"{target!r} is not an SSH host.", hint="Write it as [USER@]HOST[:PORT], or use an alias.")
    port = int(match["port"]) if match["port"] else None
    return match["user"], match["host"].strip("[]"), port


def failure_of(target: str, status: int | None, error_line: str) -> PeerError:
    """Return the error for a command that ended before it had done its work."""
    if status == SSH_FAILED and REFUSALS.search(error_line):
        return NeedsPerson(
            f"Cannot log in to {target}: {error_line}", hint=f"Make `ssh {target}` work without a prompt."
        )
    if status == SSH_FAILED:
        return ConnectFailed(f"Cannot connect to {target}: {error_line}", hint=f"Check that `ssh {target}` works.")
    return PeerError(f"The command on {target} failed. {error_line}".strip(), hint=f"Check that `ssh {target}` works.")


class SshProgramShell:
    """Logs in with the person's own ssh program, for setups that asyncssh does not support."""

    def __init__(self, program: str, target: str, environment: Mapping[str, str]) -> None:
        user, host, port = host_parts(target)
        try:
            self._command = [*shlex.split(program), "-T"]
        except ValueError as error:
            raise NeedsPerson(f"`ssh_command` cannot be read: {error}.", hint="Correct it under [net].") from error
        for option in UNATTENDED:
            self._command += ["-o", option]
        if port:
            self._command += ["-p", str(port)]
        self._command.append(f"{user}@{host}" if user else host)
        self._environment = environment
        self._started: list[asyncio.subprocess.Process] = []

    async def start(self, command: str) -> RemoteProcess:
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command, command, stdin=pipe, stdout=pipe, stderr=pipe, env=self._environment
            )
        except OSError as error:
            hint = "Correct `ssh_command` under [net] in the settings."
            raise NeedsPerson(f"{self._command[0]} cannot be run: {error.strerror}.", hint=hint) from error
        self._started.append(process)
        assert process.stdin and process.stdout and process.stderr
        return RemoteProcess(process.stdin, process.stdout, process.stderr, process.wait)

    def close(self) -> None:
        for process in self._started:
            with suppress(ProcessLookupError):
                process.terminate()
