"""Finding `peer` on an SSH host, and opening a tunnel to it."""

import os
import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct, structs

from crdt.errors import PeerError
from peer.runtime.machine import Machine
from peer.sync.background import import_in_thread
from peer.sync.settings import net_settings
from peer.sync.ssh.shells import AGENT_VARIABLE, RemoteProcess, Shell, SshProgramShell, failure_of
from peer.sync.ssh.stdio import MARKER
from peer.sync.state import Route
from peer.sync.transport.channel import time_limit
from peer.sync.transport.errors import NeedsPerson
from peer.sync.transport.transports import SshTunnel

START_SECONDS = 90
MAX_LOGIN_OUTPUT = 1 << 20
PLAIN_PATH = re.compile(r"[\w./@+ ~-]+")  # means the same between single quotes in any shell
FOLDERS = ".local/bin", "bin", ".local/share/uv/tools/peer-memory/bin", ".nix-profile/bin"
SYSTEM_FOLDERS = "/usr/local/bin", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"
NOT_FOUND = 127


class PeerNotInstalled(NeedsPerson):
    def __init__(self, target: str) -> None:
        hint = f"Run `peer sync {target} --install`, or name its place there with --peer PATH."
        super().__init__(f"Logged in to {target}, but Peer was not found there.", hint=hint)


class _StdioGreeting(Struct):
    version: str = ""
    path: str = ""
    error: str = ""


class RemotePeer(NamedTuple):
    """A `peer stdio` that runs on an SSH host."""

    tunnel: SshTunnel
    route: Route  # with the place where `peer` was found
    version: str


def search_command(known_path: str) -> str:
    """Return a command that finds `peer` on a host and runs `peer stdio`. It works in sh, fish and tcsh.

    Unrelated programs are also called `peer`, so a candidate that fails is skipped.
    """
    places = [*(f'"$HOME/{folder}/peer"' for folder in FOLDERS), *(f"{folder}/peer" for folder in SYSTEM_FOLDERS)]
    script = (
        'run() { [ -x "$1" ] && "$1" stdio && exit; }; '
        f'for p in "$0" "$(command -v peer)" {" ".join(places)}; do run "$p"; done; '
        f'run "$("$SHELL" -lc "command -v peer" </dev/null 2>/dev/null | tail -n 1)"; exit {NOT_FOUND}'
    )
    first_try = known_path.removeprefix("~/") if PLAIN_PATH.fullmatch(known_path) else "/dev/null"
    return f"sh -c '{script}' '{first_try}'"


async def log_in(machine: Machine, route: Route, ask: Callable[[str], Awaitable[str]] | None = None) -> Shell:
    """Log in to a route's host: with the person's ssh program if the settings name one, and otherwise with asyncssh."""
    environment = {**os.environ, **route.environment}
    if AGENT_VARIABLE in os.environ and not Path(environment[AGENT_VARIABLE]).exists():
        environment[AGENT_VARIABLE] = os.environ[AGENT_VARIABLE]
    if program := net_settings(machine.settings).ssh_command:
        return SshProgramShell(program, route.target, environment)
    await import_in_thread("peer.sync.ssh.login")
    from peer.sync.ssh.login import AsyncsshShell

    shell = AsyncsshShell(environment.get(AGENT_VARIABLE, ""), ask)
    await shell.connect(route.target)
    return shell


async def open_tunnel(shell: Shell, route: Route) -> RemotePeer:
    """Start `peer stdio` on the host, and open a tunnel to it. Closing the tunnel closes the shell."""
    async with time_limit(START_SECONDS):
        process = await shell.start(search_command(route.command))
        greeting = await _read_greeting(process)
        if not greeting:
            status, error_line = await process.finish()
            if status == NOT_FOUND:
                raise PeerNotInstalled(route.target)
            raise failure_of(route.target, status, error_line)
    if greeting.error:
        raise PeerError(f"Peer does not start on {route.target}: {greeting.error}")
    tunnel = SshTunnel(process.stdout, process.stdin, shell.close)
    return RemotePeer(tunnel, structs.replace(route, command=greeting.path), greeting.version)


async def tunnel_to(machine: Machine, route: Route) -> RemotePeer:
    """Log in without prompts, and open a tunnel."""
    shell = await log_in(machine, route)
    with ExitStack() as on_failure:
        on_failure.callback(shell.close)
        remote = await open_tunnel(shell, route)
        on_failure.pop_all()
        return remote


async def _read_greeting(process: RemoteProcess) -> _StdioGreeting | None:
    """Return the greeting of `peer stdio`, or None if none comes.

    Reading ahead loses nothing, since the other side then waits for this one to speak.
    """
    seen = b""
    with suppress(Exception):  # however the stream failed, the command's exit status says why
        while len(seen) < MAX_LOGIN_OUTPUT and (data := await process.stdout.read(1 << 16)):
            seen += data
            _, _, after_marker = seen.partition(MARKER)
            line, ended, _ = after_marker.partition(b"\n")
            if ended:
                return msgspec.json.decode(line, type=_StdioGreeting)
    return None
