"""Real `peer` processes, each machine in a scratch home with a clean environment."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"  # may be absent
PEER = Path(sys.executable).with_name("peer")


def eventually(condition, seconds=60):
    """Call a function until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s"
        time.sleep(0.05)
    return value


class Machine:
    """Runs `peer` in one home, with no mDNS, no model and loopback only, unless a test says otherwise.

    Other keyword arguments are environment variables. One that is None is left out.
    """

    def __init__(self, home, name="laptop", executable=PEER, prefix=(), **environment):
        self.home, self.name, self.executable = Path(home), name, executable
        self.prefix = list(prefix)  # such as `ip netns exec NAME`
        self.home.mkdir(parents=True, exist_ok=True)
        defaults = {"HOME": str(home), "PATH": f"{Path(executable).parent}:{os.defpath}:/usr/sbin", "LANG": "C.UTF-8"}
        defaults |= {"PEER_NAME": name, "PEER_MDNS": "0", "PEER_LISTEN": "127.0.0.1:0", "PEER_MODEL": "none"}
        self.environment = {key: str(value) for key, value in (defaults | environment).items() if value is not None}
        self.data = Path(self.environment.get("PEER_HOME", self.home / ".peer"))
        self._spawned = []

    def spawn(self, *arguments, cwd=None, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        command = [*self.prefix, str(self.executable), *map(str, arguments)]
        environment = self.environment | (env or {})
        self._spawned.append(subprocess.Popen(command, cwd=cwd or self.home, env=environment, **pipes | options))
        return self._spawned[-1]

    def run(self, *arguments, check=True, input="", timeout=120, **options):
        process = self.spawn(*arguments, **options)
        stdout, stderr = process.communicate(input, timeout)
        assert "Traceback" not in stderr, stderr
        assert not (check and process.returncode), (
            f"{arguments} exited {process.returncode}: {stderr}{self.diagnostics}"
        )
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def hits(self, *arguments, **options):
        return self.json("search", *arguments, **options)["hits"]

    def configure(self, settings):
        self.data.mkdir(exist_ok=True)
        (self.data / "settings.toml").write_text(settings)

    def pair_with(self, other, *flags):
        waiting = self.spawn("pair", "--json", "--yes", *flags)
        offer = json.loads(waiting.stdout.readline())
        other.run("pair", offer["code"], "--at", offer["at"], "--yes")
        assert waiting.wait(60) == 0, waiting.stderr.read()

    @property
    def diagnostics(self):
        path = self.data / "diagnostics.txt"
        return path.read_text()[-4000:] if path.exists() else ""

    def peers(self):
        """Return the background peers that run in this machine's data folder."""
        running = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if {"cli.daemon", "serve"} & set(process.cmdline()) and Path(process.cwd()) == self.data.resolve():
                    running.append(process)
        return running

    def stop(self):
        self.run("stop")

    def kill(self):
        """End the background peer and its workers as a crash would."""
        for peer in self.peers():
            with suppress(psutil.Error):
                for process in [peer, *peer.children(recursive=True)]:
                    process.kill()
        eventually(lambda: not self.peers())

    def close(self):
        for process in self._spawned:
            process.kill()
            process.wait()
        self.kill()


def make_read_only(machine):
    """Keep a machine's later commands from writing to its data folder. For root, that takes a mount."""
    if os.geteuid():
        for path in [machine.data, *machine.data.rglob("*")]:
            path.chmod(0o500 if path.is_dir() else 0o400)
    else:
        mount = 'mount --bind -o ro "$HOME" "$HOME" && exec "$@"'
        machine.prefix = [shutil.which("unshare"), "--mount", "sh", "-c", mount, "sh"]


class Machines:
    """Makes machines when called, and ends all their processes when closed."""

    def __init__(self, folder):
        self.folder, self.all = folder, []

    def __call__(self, name="laptop", home=None, **options):
        self.all.append(Machine(home or self.folder / name, name, **options))
        return self.all[-1]

    def paired(self, *names, **options):
        first, *rest = (self(name, **options) for name in names)
        for machine in rest:
            first.pair_with(machine)
        return first, *rest

    def close(self):
        for machine in self.all:
            machine.close()
