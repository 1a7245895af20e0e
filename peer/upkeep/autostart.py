"""The systemd user unit or launchd agent that keeps the background peer running.

Either runs `peer serve --wait`, and runs it again unless it ends with status 0. So `peer stop` holds, while a crash
and the status that makes way for a newer version do not.
"""

import os
import plistlib
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from crdt.errors import PeerError
from peer import home
from peer.files import write_atomically

KEPT_VARIABLES = "PATH", "PEER_LISTEN", "PEER_MDNS", "PEER_MODEL"
MANAGER_SECONDS = 30
UNIT = """\
[Unit]
Description=Peer, the memory of your coding agents

[Service]
ExecStart={command}
Environment={environment}
Restart=on-failure
RestartSec=2

[Install]
WantedBy=default.target
"""


class ServiceState(Struct):
    manager: str
    path: str
    installed: bool
    running: bool


class Manager(ABC):
    program: str
    path: Path

    @abstractmethod
    def write(self, command: list[str], environment: dict[str, str]) -> bool:
        """Return whether the definition changed."""

    @abstractmethod
    def restart(self) -> bool: ...

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def is_running(self) -> bool: ...

    def ask(self, *arguments: str) -> str | None:
        """Return what the manager's program prints, or None if it fails."""
        try:
            command = [self.program, *arguments]
            ended = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=MANAGER_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if ended.returncode else ended.stdout.decode(errors="replace")

    def put(self, content: bytes) -> bool:
        if changed := not self.path.exists() or self.path.read_bytes() != content:
            write_atomically(self.path, content)
        return changed


class Systemd(Manager):
    program = "systemctl"

    def __init__(self, name: str) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
        self.path = folder / f"{name}.service"
        self._wanted = folder / "default.target.wants" / self.path.name  # what `enable` makes, with no manager needed

    def write(self, command: list[str], environment: dict[str, str]) -> bool:
        unit = UNIT.format(
            command=":" + " ".join(map(_quoted, command)),  # the colon turns `$` into plain text
            environment=" ".join(_quoted(f"{name}={value}") for name, value in environment.items()),
        )
        changed = self.put(os.fsencode(unit))
        if not self._wanted.is_symlink():
            self._wanted.parent.mkdir(exist_ok=True)
            self._wanted.symlink_to(self.path)
        return changed

    def restart(self) -> bool:
        return None not in (self.ask("--user", "daemon-reload"), self.ask("--user", "restart", self.path.name))

    def remove(self) -> None:
        self.ask("--user", "stop", self.path.name)
        self._wanted.unlink(missing_ok=True)
        self.path.unlink()
        self.ask("--user", "daemon-reload")

    def is_running(self) -> bool:
        return self.ask("--user", "is-active", self.path.name) is not None


class Launchd(Manager):
    program = "launchctl"

    def __init__(self, name: str) -> None:
        self._label, self._domain = f"local.{name}", f"gui/{os.getuid()}"
        self.path = Path.home() / "Library/LaunchAgents" / f"{self._label}.plist"

    def write(self, command: list[str], environment: dict[str, str]) -> bool:
        agent = {
            "Label": self._label,
            "ProgramArguments": command,
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ProcessType": "Interactive",  # it answers searches, and must not be throttled
        }
        return self.put(plistlib.dumps(agent))

    def restart(self) -> bool:
        self.ask("bootout", f"{self._domain}/{self._label}")
        return self.ask("bootstrap", self._domain, str(self.path)) is not None

    def remove(self) -> None:
        self.ask("bootout", f"{self._domain}/{self._label}")
        self.path.unlink()

    def is_running(self) -> bool:
        return "pid = " in (self.ask("print", f"{self._domain}/{self._label}") or "")


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n", "\r": "\\r"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def manager() -> Manager:
    """Each data folder has a service of its own."""
    folder = home.data_folder()
    usual = Path(folder) == Path.home() / ".peer"
    name = "peer-memory" if usual else f"peer-memory-{sha256(os.fsencode(folder)).hexdigest()[:8]}"
    return Launchd(name) if sys.platform == "darwin" else Systemd(name)


def install(executable: Path, make_way: Callable[[], object] = lambda: None) -> str:
    """Return a line for the person. `make_way` stops a peer that a command started, for the service to take over."""
    service = manager()
    if not shutil.which(service.program):
        hint = "Peer starts with the first command that needs it. To start it sooner, run `peer start` at login."
        raise PeerError(f"There is no {service.program} on this machine.", hint=hint)
    kept = {name: os.environ[name] for name in KEPT_VARIABLES if os.environ.get(name)}
    try:
        changed = service.write([str(executable), "serve", "--wait"], kept | {"PEER_HOME": home.data_folder()})
    except OSError as error:
        raise PeerError(f"{service.path} cannot be written: {error.strerror}.") from error
    if changed or not service.is_running():
        make_way()
        service.restart()
    if service.is_running():
        return f"The service is running, and starts at each login ({service.path})."
    return f"Wrote {service.path}. {service.program} does not answer in this session; it starts at the next login."


def uninstall() -> str:
    """Return a line for the person, or nothing if there was no service."""
    service = manager()
    if not service.path.exists():
        return ""
    try:
        service.remove()
    except OSError as error:
        raise PeerError(f"{service.path} cannot be removed: {error.strerror}.") from error
    return f"Removed the service ({service.path})."


def state() -> ServiceState:
    service = manager()
    installed = service.path.exists()
    return ServiceState(
        type(service).__name__.lower(), str(service.path), installed, installed and service.is_running()
    )
