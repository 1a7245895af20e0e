"""The systemd user unit or launchd agent that keeps the background peer running.

Either runs `peer serve --wait`, and runs it again unless it ends with status 0. So the peer stays stopped after
`peer stop`, but starts again after a crash, or after it has exited to make way for a newer version.
"""

import os
import plistlib
import re
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from crdt.errors import PeerError
from peer import home
from peer.features.setup.service_environment import is_download_variable, kept_variables, read_secrets, write_secrets
from peer.runtime.files import write_atomically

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


class ServiceManager(ABC):
    program: str
    path: Path

    @abstractmethod
    def write(self, command: list[str], environment: dict[str, str]) -> bool:
        """Write the service's definition, and return whether it changed."""

    @abstractmethod
    def restart(self) -> bool: ...

    @abstractmethod
    def remove(self) -> None: ...

    @abstractmethod
    def is_running(self) -> bool: ...

    def _run(self, *arguments: str) -> str | None:
        """Return what the manager's program prints, or None if it fails."""
        try:
            command = [self.program, *arguments]
            ended = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=MANAGER_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if ended.returncode else ended.stdout.decode(errors="replace")

    def _write_if_changed(self, content: bytes) -> bool:
        if self.path.exists() and self.path.read_bytes() == content:
            return False
        write_atomically(self.path, content)
        return True


class Systemd(ServiceManager):
    program = "systemctl"

    def __init__(self, name: str) -> None:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user")
        self.path = folder / f"{name}.service"
        # This link is all that `systemctl enable` makes, and Peer can make it where systemd does not answer.
        self._enabled_link = folder / "default.target.wants" / self.path.name

    def write(self, command: list[str], environment: dict[str, str]) -> bool:
        unit = UNIT.format(
            command=":" + " ".join(map(_quoted, command)),  # the colon turns `$` into plain text
            environment=" ".join(_quoted(f"{name}={value}") for name, value in environment.items()),
        )
        changed = self._write_if_changed(os.fsencode(unit))
        if not self._enabled_link.is_symlink():
            self._enabled_link.parent.mkdir(exist_ok=True)
            self._enabled_link.symlink_to(self.path)
        return changed

    def restart(self) -> bool:
        reloaded = self._run("--user", "daemon-reload")
        restarted = self._run("--user", "restart", self.path.name)
        return reloaded is not None and restarted is not None

    def remove(self) -> None:
        self._run("--user", "stop", self.path.name)
        self._enabled_link.unlink(missing_ok=True)
        self.path.unlink()
        self._run("--user", "daemon-reload")

    def is_running(self) -> bool:
        return self._run("--user", "is-active", self.path.name) is not None


class Launchd(ServiceManager):
    program = "launchctl"

    def __init__(self, name: str) -> None:
        self._label = f"local.{name}"
        self._domain = f"gui/{os.getuid()}"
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
        return self._write_if_changed(plistlib.dumps(agent))

    def restart(self) -> bool:
        self._run("bootout", f"{self._domain}/{self._label}")
        return self._run("bootstrap", self._domain, str(self.path)) is not None

    def remove(self) -> None:
        self._run("bootout", f"{self._domain}/{self._label}")
        self.path.unlink()

    def is_running(self) -> bool:
        return "pid = " in (self._run("print", f"{self._domain}/{self._label}") or "")


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n", "\r": "\\r"}
    return f'"{word.translate(str.maketrans(escapes))}"'


def manager() -> ServiceManager:
    """Return this platform's manager for the service. Each data folder has a service of its own."""
    folder = home.data_folder()
    usual = Path(folder) == Path.home() / ".peer"
    name = "peer-memory" if usual else f"peer-memory-{sha256(os.fsencode(folder)).hexdigest()[:8]}"
    return Launchd(name) if sys.platform == "darwin" else Systemd(name)


def install(executable: Path, make_way: Callable[[], object] = lambda: None) -> str:
    """Install and start the service, and return a message for the person.

    `make_way` stops a peer that a command started, so that the service can take over.
    """
    service = manager()
    if not shutil.which(service.program):
        hint = "Peer starts with the first command that needs it. To start it sooner, run `peer start` at login."
        raise PeerError(f"There is no {service.program} on this machine.", hint=hint)
    public, secret = kept_variables(os.environ)
    try:
        changed = service.write([str(executable), "serve", "--wait"], public | {"PEER_HOME": home.data_folder()})
        changed |= write_secrets(Path(home.data_folder()), secret)
    except OSError as error:
        raise PeerError(f"{service.path} cannot be written: {error.strerror}.") from error
    if changed or not service.is_running():
        make_way()
        service.restart()
    if service.is_running():
        return f"The service is running, and starts at each login ({service.path})."
    return f"Wrote {service.path}. {service.program} does not answer in this session; it starts at the next login."


def uninstall() -> str:
    """Remove the service. Return a message for the person, or "" if there was no service."""
    service = manager()
    if not service.path.exists():
        return ""
    try:
        service.remove()
        write_secrets(Path(home.data_folder()), {})
    except OSError as error:
        raise PeerError(f"{service.path} cannot be removed: {error.strerror}.") from error
    return f"Removed the service ({service.path})."


def lacking_variables(environment: Mapping[str, str]) -> list[str]:
    """Return the names of an environment's download variables that the installed service does not set."""
    try:
        words = set(re.findall(r"\w+", manager().path.read_text(errors="replace")))
    except OSError:
        return []
    known = words | read_secrets(Path(home.data_folder())).keys()
    return sorted(
        name for name, value in environment.items() if value and is_download_variable(name) and name not in known
    )


def state() -> ServiceState:
    service = manager()
    installed = service.path.exists()
    running = installed and service.is_running()
    return ServiceState(type(service).__name__.lower(), str(service.path), installed, running)
