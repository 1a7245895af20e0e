"""Logging in as the person's SSH configuration says. This is the only module that uses asyncssh."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import asyncssh

from crdt.errors import PeerError
from peer.sync.ssh.shells import RemoteProcess, host_parts
from peer.sync.transport.errors import ConnectFailed, ConnectionBroken, NeedsPerson, cause_of

LOGIN_SECONDS = 15
ATTENDED_LOGIN_SECONDS = 120
MAX_JUMPS = 8
USE_SSH_PROGRAM = 'or set ssh_command = "ssh" under [net] in the settings'
AskSecret = Callable[[str], Awaitable[str]]


class _Client(asyncssh.SSHClient):
    """Passes a server's prompts on to the person, and notes whether authentication has begun."""

    def __init__(self, target: str, ask: AskSecret | None) -> None:
        self._target = target
        self._ask = ask
        self.authenticating = False

    def begin_auth(self, username: str) -> None:
        self.authenticating = True

    async def password_auth_requested(self) -> str | None:
        if not self._ask:
            return None
        return await self._ask(f"Password for {self._target}: ") or None

    def kbdint_auth_requested(self) -> str | None:
        return "" if self._ask else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Any
    ) -> list[str] | None:
        if not self._ask:
            return None
        return [await self._ask(f"({self._target}) {prompt}") for prompt, _ in prompts]


class AsyncsshShell:
    """Logs in with asyncssh. Without `ask`, it tries no method that needs a password or passphrase."""

    def __init__(self, agent: str, ask: AskSecret | None) -> None:
        self._agent = agent
        self._ask = ask
        self._hops: list[asyncssh.SSHClientConnection] = []

    async def connect(self, target: str) -> None:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            await self._connect_hop(target, None, MAX_JUMPS)
            on_failure.pop_all()

    async def start(self, command: str) -> RemoteProcess:
        try:
            process = await self._hops[-1].create_process(command, encoding=None, request_pty=False)
        except (OSError, asyncssh.Error) as error:
            raise ConnectionBroken(f"The SSH server did not run Peer: {error}.") from error

        async def wait() -> int | None:
            await process.wait_closed()
            return process.exit_status

        return RemoteProcess(process.stdin, process.stdout, process.stderr, wait)

    def close(self) -> None:
        for connection in reversed(self._hops):
            connection.close()

    async def _connect_hop(self, target: str, through: str | None, jumps_left: int) -> None:
        """Log in to a host, after the jump hosts that lead to it.

        Jump hosts are followed here, because asyncssh would log in to them without this agent and these checks.
        """
        if not jumps_left:
            raise NeedsPerson("The SSH configuration jumps in a circle.", hint="Correct its ProxyJump lines.")
        client = _Client(target, self._ask)
        user, host, port = host_parts(target)
        where: dict[str, Any] = {"host": host, "port": port or (), "username": user or ()}
        try:
            configured = await asyncssh.SSHClientConnectionOptions.construct(config=(), client_keys=None, **where)
            through = through or configured.tunnel
            if through:
                earlier, _, last = through.rpartition(",")
                await self._connect_hop(last.strip(), earlier, jumps_left - 1)
                where["tunnel"] = self._hops[-1]
            async with asyncio.timeout(ATTENDED_LOGIN_SECONDS if self._ask else LOGIN_SECONDS):
                options = self._options(configured)
                self._hops.append(await asyncssh.connect(client_factory=lambda: client, **where, **options))
        except (OSError, ValueError, asyncssh.Error) as error:
            raise _login_error(target, error, client.authenticating) from error

    def _options(self, configured: asyncssh.SSHClientConnectionOptions) -> dict[str, Any]:
        # What a link carries is compressed and encrypted already.
        options: dict[str, Any] = {"agent_forwarding": False, "x11_forwarding": False, "compression_algs": None}
        if configured.known_hosts is None:  # asyncssh would trust any key under `UserKnownHostsFile none`
            options["known_hosts"] = b""
        if configured.config.get("IdentityAgent", "SSH_AUTH_SOCK") == "SSH_AUTH_SOCK":
            options["agent_path"] = self._agent
        if identity_files := cast(
            list[str], configured.config.get("IdentityFile")
        ):  # unlike asyncssh, ssh skips missing ones
            present = [path for path in identity_files if Path(path).expanduser().is_file()]
            options |= {"client_keys": present, "ignore_encrypted": True}
        if ask := self._ask:
            options["passphrase"] = lambda path: ask(f"Passphrase for {path}: ")
        return options


def _login_error(target: str, error: Exception, authenticating: bool) -> PeerError:
    """Return an error that says why a login failed, and what to do."""
    if isinstance(error, asyncssh.HostKeyNotVerifiable):
        hint = f"Run `ssh {target}` once to check its key, {USE_SSH_PROGRAM}."
        return NeedsPerson(f"The host key of {target} is new or has changed.", hint=hint)
    if isinstance(error, asyncssh.PermissionDenied) or authenticating:
        hint = f"Give your key to an agent with `ssh-add` and run `peer sync {target}`, {USE_SSH_PROGRAM}."
        return NeedsPerson(f"Cannot log in to {target}: no key that it accepts was at hand.", hint=hint)
    if isinstance(error, ValueError) or (isinstance(error, OSError) and error.filename):
        return NeedsPerson(f"The SSH configuration cannot be used: {error}.", hint=f"Correct it, {USE_SSH_PROGRAM}.")
    cause = cause_of(error) if isinstance(error, OSError) else str(error).lower()
    return ConnectFailed(f"Cannot connect to {target}: {cause}.", hint=f"Check that `ssh {target}` works.")
