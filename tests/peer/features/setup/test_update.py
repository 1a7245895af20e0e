"""A real installation, made over SSH and then updated. Dependencies come from uv's cache."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from peer import VERSION
from peer.sync.ssh.remote_install import WHEEL
from tests.support.machines import eventually
from tests.support.sshd import SSHD, Sshd

UV = shutil.which("uv")
pytestmark = pytest.mark.skipif(not (UV and SSHD), reason="needs uv and sshd")


def uv_environment():
    cache = subprocess.run([UV, "cache", "dir"], capture_output=True, text=True, check=True).stdout.strip()
    mirrors = {name: value for name, value in os.environ.items() if name.startswith(("UV_", "SSL_CERT_"))}
    path = f"{Path(UV).parent}:{Path(sys.base_prefix, 'bin')}:{os.defpath}"
    return mirrors | {"UV_CACHE_DIR": cache, "PATH": path}


def add_to_wheel(path, name, content):
    with zipfile.ZipFile(path, "a") as wheel:
        wheel.writestr(name, content)


def test_peer_is_put_on_a_host_and_updated_there_under_a_running_link(machines, tmp_path, request):
    laptop = machines("laptop")
    box = machines("box", executable=tmp_path / "box/.local/bin/peer", **uv_environment())
    server = Sshd(tmp_path / "sshd", box)
    request.addfinalizer(server.close)
    server.welcome(laptop)
    laptop.run("remember", "Staging needs the VPN")
    laptop.run("sync", "box", "--install", "--yes", timeout=280)
    assert eventually(lambda: box.hits("VPN"))
    before = box.json("status")["pid"]

    add_to_wheel(box.home / WHEEL, "cli/commands/novel.py", "def main(arguments):\n    return 42\n")
    assert box.json("update", timeout=280)["installed"] == VERSION
    assert box.run("novel", check=False).returncode == 42
    assert box.json("status")["pid"] != before
    laptop.run("remember", "Written after the update")
    eventually(lambda: box.hits("Written"))

    (box.home / WHEEL).unlink()
    assert "peer update SOURCE" in box.run("update", check=False).stderr
    assert box.hits("VPN")


def test_a_checkout_is_not_replaced(laptop):
    assert "straight from the checkout" in laptop.run("update", check=False).stderr
