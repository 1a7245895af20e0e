"""Real peers that are killed, run out of disk, or meet another version of themselves."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import suppress

import psutil
import pytest

from tests.bench.crashes import measure
from tests.support.machines import ROOT, eventually
from tests.support.transcripts import write_session


def test_kills_during_a_write_an_import_and_a_sync_lose_nothing(machines):
    assert measure(machines, kills=3, seed=0)["Sessions, all whole"]


@pytest.fixture
def small_disk(tmp_path):
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("mounting a tmpfs needs root")
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_refuses_writes_and_loses_none_that_it_acknowledged(small_disk, machines):
    laptop, desktop = machines("laptop", PEER_HOME=small_disk / "peer"), machines("desktop")
    laptop.pair_with(desktop)
    laptop.run("remember", "kept from before")
    laptop.run("index")
    with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(1 << 16)):
            pass

    acknowledged = ["kept from before"]
    while True:
        text = os.urandom(20_000).hex(" ")
        last = laptop.run("remember", text, check=False)
        if last.returncode:
            break
        acknowledged.append(text)
    assert "Nothing was written" in last.stderr
    assert "disk space" in last.stderr
    assert laptop.hits("kept")
    desktop.run("remember", "sent meanwhile")
    write_session(laptop.home, "claude", [("user", f"said meanwhile {text[:9000]}")], session="one")
    assert "disk" in laptop.run("index", check=False).stderr
    laptop.kill()
    laptop.run("status", check=False)

    (small_disk / "filler").unlink()
    laptop.run("index")
    laptop.run("sync")
    for machine in laptop, desktop:
        eventually(lambda machine=machine: len(machine.hits("meanwhile")) == 2)
        notes = [note["text"] for note in machine.json("notes")["notes"]]
        assert sorted(notes) == sorted([*acknowledged, "sent meanwhile"])
    assert laptop.json("verify")["repaired"] == 0


def test_two_installed_versions_hand_over_once_to_the_newer(machines, tmp_path):
    venv.create(newer := tmp_path / "newer", symlinks=True)
    (packages,) = newer.glob("lib/*/site-packages")
    for package in "cli", "peer":
        shutil.copytree(ROOT / package, packages / package, ignore=shutil.ignore_patterns("frontend"))
    (packages / "rest.pth").write_text(f"{ROOT}\n{sysconfig.get_path('purelib')}\n")
    with (packages / "peer/__init__.py").open("a") as source:
        source.write('VERSION = "999.0.0"\n')
    old, new = machines("laptop"), machines("laptop", prefix=[newer / "bin/python"])
    old.run("remember", "written by the old")
    first = old.json("status")["pid"]
    second = new.json("status")["pid"]
    for machine in old, new, old:
        machine.run("remember", f"written {os.urandom(4).hex()}")
        assert machine.json("status")["pid"] == second != first
    assert len(new.hits("written")) == 4


def test_transcripts_that_have_not_changed_are_not_read_again_even_if_unreadable(laptop):
    path = write_session(laptop.home, "claude", [("user", "word " * 1000)] * 500)
    path.with_name("broken.jsonl").write_text("{ not json\n" * 250_000)
    laptop.run("index")
    peer = psutil.Process(laptop.json("status")["pid"])

    def bytes_read():
        return sum(process.io_counters().read_chars for process in [peer, *peer.children(recursive=True)])

    before = bytes_read()
    laptop.run("index")
    assert bytes_read() - before < 2_000_000 < path.stat().st_size
