"""Logging in as the person's SSH configuration says. The one home of asyncssh."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import asyncssh

from crdt.errors import PeerError
from peer.net.carriers import Unreachable, cause_of
from peer.net.channel import Broken
from peer.net.contacts import NeedsPerson
from peer.net.shells import Process, host_parts

LOGIN_SECONDS, ATTENDED_LOGIN_SECONDS = 15, 120
MAX_JUMPS = 8
OWN_SSH = 'or set ssh_command = "ssh" under [net] in the settings'
AskSecret = Callable[[str], Awaitable[str]]


class _Client(asyncssh.SSHClient):
    def __init__(self, target: str, ask: AskSecret | None) -> None:
        self._target, self._ask = target, ask
        self.authenticating = False

    def begin_auth(self, username: str) -> None:
        self.authenticating = True

    async def password_auth_requested(self) -> str | None:
        return await self._ask(f"Password for {self._target}: ") or None if self._ask else None

    def kbdint_auth_requested(self) -> str | None:
        return "" if self._ask else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Any
    ) -> list[str] | None:
        return [await self._ask(f"({self._target}) {prompt}") for prompt, _ in prompts] if self._ask else None


class Login:
    """Without `ask`, nothing that needs a person is tried."""

    def __init__(self, agent: str, ask: AskSecret | None) -> None:
        self._agent, self._ask = agent, ask
        self._hops: list[asyncssh.SSHClientConnection] = []

    async def connect(self, target: str) -> None:
        with ExitStack() as failing:
            failing.callback(self.close)
            await self._reach(target, None, MAX_JUMPS)
            failing.pop_all()

    async def start(self, command: str) -> Process:
        try:
            process = await self._hops[-1].create_process(command, encoding=None, request_pty=False)
        except (OSError, asyncssh.Error) as error:
            raise Broken(f"The SSH server did not run Peer: {error}.") from error

        async def wait() -> int | None:
            await process.wait_closed()
            return process.exit_status

        return Process(process.stdin, process.stdout, process.stderr, wait)

    def close(self) -> None:
        for connection in reversed(self._hops):
            connection.close()

    async def _reach(self, target: str, through: str | None, jumps: int) -> None:
        """Jump hosts are followed here, because asyncssh would log in to them without this agent and these checks."""
        if not jumps:
            raise NeedsPerson("The SSH configuration jumps in a circle.", hint="Correct its ProxyJump lines.")
        client = _Client(target, self._ask)
        user, host, port = host_parts(target)
        where: dict[str, Any] = {"host": host, "port": port or (), "username": user or ()}
        try:
            configured = await asyncssh.SSHClientConnectionOptions.construct(config=(), client_keys=None, **where)
            if through := through or configured.tunnel:
                earlier, _, last = through.rpartition(",")
                await self._reach(last.strip(), earlier, jumps - 1)
                where["tunnel"] = self._hops[-1]
            async with asyncio.timeout(ATTENDED_LOGIN_SECONDS if self._ask else LOGIN_SECONDS):
                options = self._options(configured)
                self._hops.append(await asyncssh.connect(client_factory=lambda: client, **where, **options))
        except (OSError, ValueError, asyncssh.Error) as error:
            raise _explained(target, error, client.authenticating) from error

    def _options(self, configured: asyncssh.SSHClientConnectionOptions) -> dict[str, Any]:
        # What a link carries is compressed and encrypted already.
        options: dict[str, Any] = {"agent_forwarding": False, "x11_forwarding": False, "compression_algs": None}
        if configured.known_hosts is None:  # asyncssh takes `UserKnownHostsFile none` for leave to trust any key
            options["known_hosts"] = b""
        if configured.config.get("IdentityAgent", "SSH_AUTH_SOCK") == "SSH_AUTH_SOCK":
            options["agent_path"] = self._agent
        if named := cast(list[str], configured.config.get("IdentityFile")):  # unlike asyncssh, ssh skips missing ones
            present = [path for path in named if Path(path).expanduser().is_file()]
            options |= {"client_keys": present, "ignore_encrypted": True}
        if ask := self._ask:
            options["passphrase"] = lambda path: ask(f"Passphrase for {path}: ")
        return options


def _explained(target: str, error: Exception, authenticating: bool) -> PeerError:
    if isinstance(error, asyncssh.HostKeyNotVerifiable):
        hint = f"Run `ssh {target}` once to check its key, {OWN_SSH}."
        return NeedsPerson(f"The host key of {target} is new or has changed.", hint=hint)
    if isinstance(error, asyncssh.PermissionDenied) or authenticating:
        hint = f"Give your key to an agent with `ssh-add` and run `peer sync {target}`, {OWN_SSH}."
        return NeedsPerson(f"Cannot log in to {target}: no key that it accepts was at hand.", hint=hint)
    if isinstance(error, ValueError) or (isinstance(error, OSError) and error.filename):
        return NeedsPerson(f"The SSH configuration cannot be used: {error}.", hint=f"Correct it, {OWN_SSH}.")
    cause = cause_of(error) if isinstance(error, OSError) else str(error).lower()
    return Unreachable(f"Cannot connect to {target}: {cause}.", hint=f"Check that `ssh {target}` works.")
