"""Real processes that are paired once, and never linked again."""

from contextlib import closing

import pytest

from tests.support import networks
from tests.support.machines import eventually
from tests.support.offline import offline
from tests.support.remains import remains
from tests.support.seaweed import ENDPOINT, KEYS, WEED, Seaweed

ON_REQUEST = "[mailbox]\npoll_seconds = 3600\ngather_seconds = 3600\n"
PAGE = 1000  # objects in one S3 listing


def apart(machines, *settings):
    pair = machines.paired("laptop", "desktop")
    for machine, own in zip(pair, settings, strict=True):
        machine.stop()
        machine.environment["PEER_LISTEN"] = "off"
        machine.configure(own)
    return pair


def failure(machine, *arguments, **options):
    result = machine.run(*arguments, check=False, **options)
    assert result.returncode
    return result.stderr


def test_a_file_and_then_a_folder_carry_memory_and_its_forgetting(machines, tmp_path):
    laptop, desktop = apart(machines, ON_REQUEST, "[mailbox]\npoll_seconds = 0.2\ngather_seconds = 0\n")
    laptop.run("remember", "Staging needs the quokka VPN")
    file, cut, essay, box = (tmp_path / name for name in ("memory.bundle", "cut.bundle", "essay.txt", "box"))
    assert laptop.json("bundle", "export", file)["sealed_to"] == ["desktop"]
    cut.write_bytes(file.read_bytes()[:200])
    essay.write_text("Years of work")
    assert "cut short" in failure(desktop, "bundle", "import", cut)
    assert "not a bundle" in failure(desktop, "bundle", "import", essay)
    assert "not a bundle" in failure(laptop, "bundle", "export", essay) and essay.read_text() == "Years of work"
    assert not desktop.hits("quokka")
    assert "from laptop" in desktop.run("bundle", "import", file).stdout
    assert desktop.hits("quokka") and desktop.json("bundle", "import", file)["received"] == 0

    note = laptop.json("remember", "The wombat password")["id"]
    laptop.run("mailbox", "add", box)
    desktop.run("mailbox", "add", box)
    assert desktop.hits("wombat")
    desktop.run("remember", "Written on the desktop: numbat")
    eventually(lambda: "visited" in laptop.run("sync").stdout and laptop.hits("numbat"))
    laptop.run("forget", note, "--yes")
    laptop.run("mailbox", "sync")
    eventually(lambda: not desktop.hits("wombat") and not remains(desktop, "wombat"))
    eventually(lambda: "had everything" in laptop.run("mailbox", "sync").stdout and not list(box.glob("*.bundle")))

    box.rename(tmp_path / "unmounted")
    assert "mounted" in failure(laptop, "mailbox", "sync")
    assert "cannot be used" in laptop.run("doctor", check=False).stdout
    laptop.run("mailbox", "remove", box)
    assert laptop.json("mailbox", "list")["mailboxes"] == []


def test_a_bucket_with_paged_listings_and_half_written_objects(machines, tmp_path):
    if reason := networks.unavailable() or (not WEED.exists() and "needs seaweedfs"):
        pytest.skip(reason)

    def story():
        with closing(Seaweed(tmp_path / "s3", "memory")) as store:
            laptop, desktop = apart(machines, ON_REQUEST, ON_REQUEST)
            store.wait()
            for number in range(PAGE + 1):  # these sort first, and push Peer's objects off the first page
                store.put(f"team/-{number}.other", b"")
            add = "mailbox", "add", "s3://memory/team", "--endpoint", ENDPOINT
            assert "no credentials" in failure(laptop, *add)
            refused = failure(laptop, *add, env=KEYS | {"AWS_SECRET_ACCESS_KEY": "mistyped"})
            assert "SignatureDoesNotMatch" in refused and "mistyped" not in refused

            laptop.run("remember", "Staging needs the quokka VPN")
            laptop.run(*add, env=KEYS)
            (name,) = store.names("team", ".bundle")
            whole = store.get(name)
            store.put(name, whole[: len(whole) // 2])
            assert desktop.json(*add, env=KEYS)["mailboxes"][0]["damaged"] == 1 and not desktop.hits("quokka")
            store.put(name, whole)
            assert desktop.json("mailbox", "sync")["mailboxes"][0]["damaged"] == 0 and desktop.hits("quokka")

            desktop.run("remember", "This upload never ends: numbat")
            desktop.run("mailbox", "sync")
            (second,) = set(store.names("team", ".bundle")) - {name}
            store.put(second, store.get(second)[:100])
            for machine in desktop, laptop:
                listed = machine.run("mailbox", "sync", "--json").stdout
            assert laptop.hits("numbat") and name not in store.names("team", ".bundle")
            assert len(store.names("team", ".other")) == PAGE + 1

            secret = KEYS["AWS_SECRET_ACCESS_KEY"]
            assert secret not in listed and remains(laptop, secret) == {"mailboxes.json"}
            assert (laptop.data / "mailboxes.json").stat().st_mode & 0o077 == 0

    with offline() as network:
        network.submit(story).result()
