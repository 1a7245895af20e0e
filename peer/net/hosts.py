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
from peer.machine import Machine
from peer.net.carriers import Tunnel
from peer.net.channel import in_time
from peer.net.contacts import NeedsPerson
from peer.net.loading import load
from peer.net.routes import Route
from peer.net.settings import net_settings
from peer.net.shells import AGENT, OwnSsh, Process, Shell, failure_of
from peer.net.stdio import MARKER

START_SECONDS = 90
MAX_NOISE = 1 << 20
PLAIN_PATH = re.compile(r"[\w./@+ ~-]+")  # means the same between single quotes in any shell
FOLDERS = ".local/bin", "bin", ".local/share/uv/tools/peer-memory/bin", ".nix-profile/bin"
SYSTEM_FOLDERS = "/usr/local/bin", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"
NOT_FOUND = 127


class Missing(NeedsPerson):
    def __init__(self, target: str) -> None:
        hint = f"Run `peer sync {target} --install`, or name its place there with --peer PATH."
        super().__init__(f"Logged in to {target}, but Peer was not found there.", hint=hint)


class _Greeting(Struct):
    version: str = ""
    path: str = ""
    error: str = ""


class Opened(NamedTuple):
    tunnel: Tunnel
    route: Route  # with the place where `peer` was found
    version: str


def search_command(known: str) -> str:
    """Return one line that sh, fish and tcsh all read alike. Other programs are called `peer` too, and fail."""
    places = [*(f'"$HOME/{folder}/peer"' for folder in FOLDERS), *(f"{folder}/peer" for folder in SYSTEM_FOLDERS)]
    script = (
        'run() { [ -x "$1" ] && "$1" stdio && exit; }; '
        f'for p in "$0" "$(command -v peer)" {" ".join(places)}; do run "$p"; done; '
        f'run "$("$SHELL" -lc "command -v peer" </dev/null 2>/dev/null | tail -n 1)"; exit {NOT_FOUND}'
    )
    return f"sh -c '{script}' '{known.removeprefix('~/') if PLAIN_PATH.fullmatch(known) else '/dev/null'}'"


async def log_in(machine: Machine, route: Route, ask: Callable[[str], Awaitable[str]] | None = None) -> Shell:
    environment = {**os.environ, **route.environment}
    if AGENT in os.environ and not Path(environment[AGENT]).exists():
        environment[AGENT] = os.environ[AGENT]
    if program := net_settings(machine.settings).ssh_command:
        return OwnSsh(program, route.target, environment)
    await load("ssh")
    from peer.net.ssh import Login

    await (login := Login(environment.get(AGENT, ""), ask)).connect(route.target)
    return login


async def open_tunnel(shell: Shell, route: Route) -> Opened:
    """Closing the tunnel closes the shell."""
    async with in_time(START_SECONDS):
        process = await shell.start(search_command(route.command))
        if not (greeting := await _greeting(process)):
            status, complaint = await process.ending()
            raise Missing(route.target) if status == NOT_FOUND else failure_of(route.target, status, complaint)
    if greeting.error:
        raise PeerError(f"Peer does not start on {route.target}: {greeting.error}")
    tunnel = Tunnel(process.stdout, process.stdin, shell.close)
    return Opened(tunnel, structs.replace(route, command=greeting.path), greeting.version)


async def tunnel_to(machine: Machine, route: Route) -> Opened:
    shell = await log_in(machine, route)
    with ExitStack() as failing:
        failing.callback(shell.close)
        opened = await open_tunnel(shell, route)
        failing.pop_all()
        return opened


async def _greeting(process: Process) -> _Greeting | None:
    """The other side says nothing more until it is spoken to, so nothing is read past the greeting."""
    seen = b""
    with suppress(Exception):  # however the stream failed, the command's ending says why
        while len(seen) < MAX_NOISE and (data := await process.stdout.read(1 << 16)):
            seen += data
            line, ended, _ = seen.partition(MARKER)[2].partition(b"\n")
            if ended:
                return msgspec.json.decode(line, type=_Greeting)
    return None
