import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import sysconfig
import venv
from types import SimpleNamespace

import psutil
import pytest

from cli.starting import claim
from crdt.errors import PeerError
from peer.runtime.system import require_local_disk
from tests.support.machines import PEER, ROOT, eventually


def test_twenty_callers_at_once_start_exactly_one_peer(laptop):
    callers = [laptop.spawn("start", "--json") for _ in range(20)]
    pids = {json.loads(caller.communicate()[0])["pid"] for caller in callers}
    assert pids == {peer.pid for peer in laptop.peers()}
    assert len(pids) == 1


def test_a_folder_with_other_contents_is_not_taken_over(machines, tmp_path):
    kept = tmp_path / "project/index/chapters"
    kept.mkdir(parents=True)
    refused = machines("laptop", PEER_HOME=tmp_path / "project").run("index", check=False)
    assert refused.returncode == 1
    assert "new or empty folder" in refused.stderr
    assert sorted((tmp_path / "project").rglob("*")) == [kept.parent, kept]


def test_a_killed_peer_is_replaced_and_keeps_its_identity(laptop):
    before = laptop.json("status")
    laptop.kill()
    after = laptop.json("status")
    assert after["pid"] != before["pid"]
    assert after["device"] == before["device"]
    assert after["fingerprint"] == before["fingerprint"]


def test_stop_returns_once_the_peer_is_gone_and_starts_none(laptop):
    assert laptop.json("stop") == {"version": 1, "stopped": False}
    laptop.run("start")
    assert laptop.json("stop")["stopped"]
    assert not laptop.peers()


def test_serve_runs_in_the_foreground_and_only_once(laptop):
    serving = laptop.spawn("serve")
    eventually((laptop.data / "peer.sock").exists)
    assert laptop.json("status")["pid"] == serving.pid
    assert "already running" in laptop.run("serve", check=False).stderr
    serving.send_signal(signal.SIGTERM)
    assert serving.wait(30) == 0


def test_every_way_of_logging_in_reaches_one_private_peer_under_a_long_home(machines, tmp_path):
    laptop = machines(home=tmp_path / ("long-" * 30))
    environments = {"XDG_RUNTIME_DIR": str(tmp_path)}, {"XDG_DATA_HOME": str(tmp_path), "LANG": "C"}, {}
    assert len({laptop.json("status", env=environment)["pid"] for environment in environments}) == 1
    assert stat.S_IMODE(laptop.data.stat().st_mode) == 0o700


def test_a_projects_own_packages_do_not_shadow_peers(laptop):
    (laptop.home / "cli.py").write_text("raise SystemExit('shadowed')")
    assert laptop.json("status", env={"PYTHONPATH": str(laptop.home)})["name"] == "laptop"


def test_the_launcher_imports_next_to_nothing(laptop):
    laptop.run("start")
    command = [sys.executable, "-X", "importtime", PEER, "status"]
    report = subprocess.run(command, env=laptop.environment, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "cli.client" in imported
    assert not imported & {"re", "json", "typing", "argparse", "enum", "socket", "msgspec", "asyncio"}


def test_of_two_versions_the_newer_takes_over_once_and_no_write_is_lost(laptop, tmp_path):
    newer = tmp_path / "newer"
    shutil.copytree(ROOT / "peer", newer / "peer", symlinks=True, ignore=shutil.ignore_patterns("frontend"))
    (newer / "peer/__init__.py").write_text('VERSION = "999.0.0"\n')
    python = newer / "environment/bin/python"
    venv.create(newer / "environment", symlinks=True)
    (packages,) = newer.glob("environment/lib/*/site-packages")
    (packages / "newer.pth").write_text("\n".join(map(str, [newer, ROOT, sysconfig.get_path("purelib")])))
    before = laptop.json("status")["pid"]

    writers = [laptop.spawn("remember", f"Quokka number {number}") for number in range(8)]
    subprocess.run([python, PEER, "start"], env=laptop.environment, cwd=laptop.home, check=True)

    acknowledged = {f"Quokka number {number}" for number, writer in enumerate(writers) if not writer.wait(60)}
    (peer,) = eventually(lambda: [peer for peer in laptop.peers() if peer.pid != before])
    eventually(lambda: set() < acknowledged <= {note["text"] for note in laptop.json("notes")["notes"]})
    assert laptop.json("status")["pid"] == peer.pid
    assert peer.cmdline()[0] == str(python)


def test_a_damaged_log_is_named_and_left_alone(laptop):
    laptop.data.mkdir()
    (laptop.data / "log.db").write_bytes(b"not a database" * 100)
    failed = laptop.run("start", check=False)
    assert failed.returncode == 1
    assert "log.db cannot be opened" in failed.stderr
    assert (laptop.data / "log.db").read_bytes() == b"not a database" * 100


def test_a_peer_that_crashes_as_it_starts_does_not_linger(laptop):
    broken = "import peer.runtime.machine as m, runpy; m.Machine.start = None; "
    broken += "runpy.run_module('cli.daemon', {}, '__main__')"
    lock, listener = claim(str(laptop.data))
    command = [sys.executable, "-c", broken, str(lock), str(listener)]
    crashed = subprocess.run(command, pass_fds=(lock, listener), env=laptop.environment, timeout=60)
    os.close(lock)
    os.close(listener)
    assert crashed.returncode == 1
    assert "TypeError" in laptop.diagnostics


def test_a_newer_format_says_to_upgrade(laptop):
    laptop.run("start")
    laptop.stop()
    with sqlite3.connect(laptop.data / "log.db") as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer Peer" in laptop.run("start", check=False).stderr


def test_a_shared_file_system_is_refused_with_the_fix(tmp_path, monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4"), SimpleNamespace(mountpoint=str(tmp_path), fstype="nfs4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    require_local_disk(tmp_path.parent)
    with pytest.raises(PeerError, match="nfs4") as refusal:
        require_local_disk(tmp_path / ".peer")
    assert "PEER_HOME" in refusal.value.hint


def test_a_closed_pipe_ends_a_command_quietly(laptop):
    reading, writing = os.pipe()
    os.close(reading)
    command = laptop.spawn("status", stdout=writing)
    assert command.wait(60) == 141
    assert command.stderr.read() == ""


def test_a_deleted_working_directory_does_no_harm(laptop):
    gone = laptop.home / "gone"
    gone.mkdir()
    script = f'{shutil.which("rmdir")} "$PWD" && exec "$0" status'
    done = subprocess.run(["sh", "-c", script, PEER], cwd=gone, env=laptop.environment, capture_output=True)
    assert done.returncode == 0, done.stderr


NEVER_CLOSING = """
import asyncio
from cli import daemon
from cli.commands import serve

daemon.CLOSE_SECONDS = 0.5
daemon.Machine.close = lambda self: asyncio.Future()
serve.main([])
"""


def test_a_peer_that_cannot_close_still_ends_and_loses_nothing(laptop):
    with subprocess.Popen([sys.executable, "-c", NEVER_CLOSING], cwd=ROOT, env=laptop.environment) as stuck:
        try:
            eventually((laptop.data / "log.db").exists)
            laptop.run("remember", "the ferry leaves at noon")
            laptop.stop()
            assert stuck.wait(60) == 0
        finally:
            stuck.kill()
    assert "Closing took over" in laptop.diagnostics
    assert laptop.hits("ferry")
