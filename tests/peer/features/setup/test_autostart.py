import os
import plistlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from peer.features.setup import autostart
from tests.support.machines import PEER

AWKWARD = 'my "home" 100% $HOME'


def stand_in(folder, name, script=""):
    """Put a program in place of the service manager, so that the real one is never reached. Return its call log."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f'#!/bin/sh\necho "$*" >> {folder}/calls\n{script}\n')
    (folder / name).chmod(0o755)
    return folder / "calls"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_unit_is_installed_once_and_removed_without_a_trace(machines, tmp_path):
    script = (
        f"case $2 in restart) touch {tmp_path}/up;; stop) rm {tmp_path}/up;; is-active) [ -e {tmp_path}/up ];; esac"
    )
    calls = stand_in(tmp_path / "bin", "systemctl", script)
    laptop = machines("laptop", PATH=f"{tmp_path}/bin:{PEER.parent}:{os.defpath}")
    assert not laptop.json("service")["installed"]
    laptop.run("start")
    for _ in range(2):
        state = laptop.json("service", "install")
    assert state["running"]
    assert calls.read_text().count("restart") == 1
    assert not laptop.peers()  # it made way for the service
    assert f'ExecStart=:"{PEER}" "serve" "--wait"' in Path(state["path"]).read_text()
    assert (Path(state["path"]).parent / "default.target.wants/peer-memory.service").exists()

    assert "Removed" in laptop.run("service", "uninstall").stdout
    assert not (tmp_path / "up").exists()
    assert not list(laptop.home.rglob("*.service"))
    assert "no service" in laptop.run("service", "uninstall").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_service_downloads_as_the_shell_would_and_its_unit_holds_no_secret(machines, tmp_path):
    stand_in(tmp_path / "bin", "systemctl")
    laptop = machines("laptop", PATH=f"{tmp_path}/bin:{PEER.parent}:{os.defpath}")
    plain = {"HF_HUB_OFFLINE": "1", "HF_HOME": "/models", "SSL_CERT_FILE": "/ca.pem", "no_proxy": "localhost"}
    shell = plain | {"HF_TOKEN": "hf_hunter2", "https_proxy": "http://dev:hunter2@127.0.0.1:9"}
    unit = Path(laptop.json("service", "install")["path"])
    assert "it runs without HF_HOME, HF_HUB_OFFLINE" in laptop.run("doctor", env=shell, check=False).stdout

    laptop.run("service", "install", env=shell)

    for name, value in plain.items():
        assert f'"{name}={value}"' in unit.read_text()
    assert "hunter2" not in unit.read_text()
    assert (laptop.data / "service-environment.json").stat().st_mode & 0o077 == 0
    assert "it runs without" not in laptop.run("doctor", env=shell, check=False).stdout
    laptop.run("service", "uninstall")
    assert not (laptop.data / "service-environment.json").exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_reads_a_unit_with_awkward_paths_as_it_was_meant(tmp_path, monkeypatch):
    stand_in(tmp_path / "bin", "systemctl", "exit 1")
    executable = tmp_path / "100% $HOME" / "peer"
    executable.parent.mkdir()
    executable.symlink_to(PEER)
    monkeypatch.setattr(os, "environ", {"PATH": f"{tmp_path}/bin", "HOME": f"{tmp_path}/{AWKWARD}"})
    monkeypatch.setattr(autostart.Systemd, "program", f"{tmp_path}/bin/systemctl")
    assert "starts at the next login" in autostart.install(executable)
    unit = shutil.copy(autostart.manager().path, tmp_path)
    environment = {"PATH": os.defpath, "SYSTEMD_LOG_LEVEL": "debug"}
    verified = subprocess.run(["systemd-analyze", "verify", unit], env=environment, capture_output=True, text=True)
    assert verified.returncode == 0, verified.stderr
    assert f"PEER_HOME={tmp_path}/{AWKWARD}/.peer" in verified.stdout


def test_the_launchd_agent_restarts_after_a_failure_but_not_after_a_stop(tmp_path, monkeypatch):
    calls = stand_in(tmp_path / "bin", "launchctl", 'echo "pid = 1"')
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "environ", {"PATH": f"{tmp_path}/bin", "HOME": str(tmp_path), "PEER_HOME": f"/{AWKWARD}"})
    monkeypatch.setattr(autostart.Launchd, "program", f"{tmp_path}/bin/launchctl")
    autostart.install(PEER)
    (path,) = (tmp_path / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert agent["ProgramArguments"] == [str(PEER), "serve", "--wait"]
    assert (agent["KeepAlive"], agent["EnvironmentVariables"]["PEER_HOME"]) == (
        {"SuccessfulExit": False},
        f"/{AWKWARD}",
    )
    assert f"bootstrap gui/{os.getuid()} {path}" in calls.read_text()
    assert autostart.uninstall()
    assert not path.exists()
