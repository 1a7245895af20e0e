"""Real processes that are paired once, and never linked again."""

import os
import resource
import sys
from contextlib import closing

import pytest

from tests.support import networks
from tests.support.logs import pair
from tests.support.machines import eventually
from tests.support.offline import offline
from tests.support.remains import remains
from tests.support.seaweed import ENDPOINT, KEYS, WEED, Seaweed

ON_REQUEST = "[mailbox]\npoll_seconds = 3600\ngather_seconds = 3600\n"
PAGE = 1000  # objects in one S3 listing


def paired_but_unlinked(machines, *settings):
    both = machines.paired("laptop", "desktop")
    for machine, own in zip(both, settings, strict=True):
        machine.stop()
        machine.environment["PEER_LISTEN"] = "off"
        machine.configure(own)
    return both


def failure(machine, *arguments, **options):
    result = machine.run(*arguments, check=False, **options)
    assert result.returncode
    return result.stderr


def test_a_file_and_then_a_folder_carry_memory_and_its_forgetting(machines, tmp_path):
    laptop, desktop = paired_but_unlinked(machines, ON_REQUEST, "[mailbox]\npoll_seconds = 0.2\ngather_seconds = 0\n")
    laptop.run("remember", "Staging needs the quokka VPN")
    file, cut, essay, box = (tmp_path / name for name in ("memory.bundle", "cut.bundle", "essay.txt", "box"))
    assert laptop.json("bundle", "export", file)["sealed_to"] == ["desktop"]
    cut.write_bytes(file.read_bytes()[:200])
    essay.write_text("Years of work")
    assert "cut short" in failure(desktop, "bundle", "import", cut)
    assert "not a bundle" in failure(desktop, "bundle", "import", essay)
    assert "not a bundle" in failure(laptop, "bundle", "export", essay)
    assert essay.read_text() == "Years of work"
    assert not desktop.hits("quokka")
    assert "from laptop" in desktop.run("bundle", "import", file).stdout
    assert desktop.hits("quokka")
    assert desktop.json("bundle", "import", file)["received"] == 0

    note = laptop.json("remember", "The wombat password")["id"]
    assert "never leaves" in failure(laptop, "mailbox", "add", box, "--space", "local")
    laptop.run("mailbox", "add", box)
    desktop.run("mailbox", "add", box)
    assert desktop.hits("wombat")
    desktop.run("remember", "Written on the desktop: numbat")
    eventually(lambda: "visited" in laptop.run("sync").stdout and laptop.hits("numbat"))
    laptop.run("forget", note, "--yes")
    eventually(lambda: not desktop.hits("wombat") and not remains(desktop, "wombat"))
    eventually(lambda: "had everything" in laptop.run("mailbox", "sync").stdout and not list(box.glob("*.bundle")))

    box.rename(tmp_path / "unmounted")
    assert "mounted" in failure(laptop, "mailbox", "sync")
    assert all("cannot be used" in laptop.run(command, check=False).stdout for command in ("doctor", "status"))
    laptop.run("mailbox", "remove", box)
    assert laptop.json("mailbox", "list")["mailboxes"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_bundle_is_written_and_read_by_the_caller_and_not_by_the_background_peer(machines, tmp_path):
    laptop, desktop = paired_but_unlinked(machines, ON_REQUEST, ON_REQUEST)
    laptop.run("remember", "quokka")
    noise = tmp_path / "noise.bin"
    noise.write_bytes(os.urandom(3 << 20))  # so that the bundle takes several blocks
    laptop.run("asset", "add", noise)
    file = tmp_path / "memory.bundle"

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "could not be written" in failure(laptop, "bundle", "export", file, preexec_fn=limit_file_size)
    assert not file.exists()
    assert laptop.json("bundle", "export", file)["size"] == file.stat().st_size > noise.stat().st_size
    # Only in the caller's own process does this path lead to the file.
    desktop.run("bundle", "import", "/proc/self/cwd/memory.bundle", cwd=tmp_path)
    assert desktop.hits("quokka")


async def test_status_and_forget_go_by_the_heads_in_a_mailbox(local, tmp_path):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    laptop.configure('[net]\nlisten = "off"\nmdns = false')
    note = (await laptop("remember wombat"))["id"]

    async def sync_state():
        (other,) = (await laptop("status"))["peers"]
        return (
            other["via"],
            other["to_send"],
            [forgotten["untold"] for forgotten in (await laptop("forget --list"))["forgotten"]],
        )

    box = tmp_path / "box"
    await laptop("mailbox add", box)
    assert (await sync_state())[0] == ""
    await desktop("mailbox add", box)
    await laptop("mailbox sync")
    assert await sync_state() == (f"mailbox {box}", 0, [])

    assert (await laptop("forget --yes", note))["untold"] == ["desktop"]
    assert await sync_state() == (f"mailbox {box}", 2, [["desktop"]])
    await desktop("mailbox sync")
    await laptop("mailbox sync")
    assert await sync_state() == (f"mailbox {box}", 0, [[]])
    assert not await desktop.found("wombat")
    await laptop("status")
    assert "by mailbox, had everything" in laptop.printed


def test_a_bucket_with_paged_listings_and_half_written_objects(machines, tmp_path):
    if reason := networks.unavailable() or (not WEED.exists() and "needs seaweedfs"):
        pytest.skip(reason)

    def story():
        with closing(Seaweed(tmp_path / "s3", "memory")) as store:
            laptop, desktop = paired_but_unlinked(machines, ON_REQUEST, ON_REQUEST)
            store.wait()
            for number in range(PAGE + 1):  # these sort first, and push Peer's objects off the first page
                store.put(f"team/-{number}.other", b"")
            add = "mailbox", "add", "s3://memory/team", "--endpoint", ENDPOINT
            assert "no credentials" in failure(laptop, *add)
            refused = failure(laptop, *add, env=KEYS | {"AWS_SECRET_ACCESS_KEY": "mistyped"})
            assert "SignatureDoesNotMatch" in refused
            assert "mistyped" not in refused

            laptop.run("remember", "Staging needs the quokka VPN")
            laptop.run(*add, env=KEYS)
            (name,) = store.names("team", ".bundle")
            whole = store.get(name)
            store.put(name, whole[: len(whole) // 2])
            assert desktop.json(*add, env=KEYS)["mailboxes"][0]["damaged"] == 1
            assert not desktop.hits("quokka")
            store.put(name, whole)
            assert desktop.json("mailbox", "sync")["mailboxes"][0]["damaged"] == 0
            assert desktop.hits("quokka")

            desktop.run("remember", "This upload never ends: numbat")
            desktop.run("mailbox", "sync")
            (second,) = set(store.names("team", ".bundle")) - {name}
            store.put(second, store.get(second)[:100])
            for machine in desktop, laptop:
                listed = machine.run("mailbox", "sync", "--json").stdout
            assert laptop.hits("numbat")
            assert name not in store.names("team", ".bundle")
            assert len(store.names("team", ".other")) == PAGE + 1

            secret = KEYS["AWS_SECRET_ACCESS_KEY"]
            assert secret not in listed
            assert remains(laptop, secret) == {"mailboxes.json"}
            assert (laptop.data / "mailboxes.json").stat().st_mode & 0o077 == 0

    with offline() as network:
        network.submit(story).result()
