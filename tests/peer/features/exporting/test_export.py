import json
import os
import random
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from crdt.body import pack
from crdt.entry import LOCAL, PERSONAL, Draft, new_subject
from crdt.erasure import Tombstone
from crdt.errors import PeerError
from crdt.forgetting import tombstones
from crdt.membership import revocations
from crdt.quarantine import BULK_SUBJECTS
from peer.memory.placement.audience import OWN_MACHINES
from peer.memory.writer import ItemChange, Writer
from peer.runtime.call import Call
from peer.runtime.operation import operations
from tests.support.logs import pair, sync
from tests.support.memory import session
from tests.support.transcripts import write_session

STEPS = [
    ("user", "Why is checkout slow? 结账 🐢"),
    ("run", "pytest -q", "1 failed\n```\n# not a heading", 1),
    ("edit", "/home/dev/shop/cart.py", "slow()", "fast()"),
    ("assistant", "The cart made one query for each item."),
]
PICTURE = b"\x89PNG\r\n\x1a\n\0" + random.Random(1).randbytes(300_000)


@pytest.fixture
async def laptop(local):
    laptop = await local()
    write_session(laptop.home, "claude", STEPS, session="one")
    write_session(laptop.home, "codex", [("user", "about the diary")], session="two", cwd="/home/dev/diary")
    await laptop("index")
    return laptop


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def anonymous(value):
    if isinstance(value, dict):
        return {key: anonymous(inner) for key, inner in value.items() if key not in ("machine", "machines", "version")}
    return list(map(anonymous, value)) if isinstance(value, list) else value


async def test_everything_imports_back_whole(laptop, local):
    (laptop.home / "cart.png").write_bytes(PICTURE)
    note = (await laptop("remember 'Staging needs the VPN' --project shop --tag ops"))["id"]
    await laptop("promote one 'Load the cart at once' --state rejected --reason 'too much memory'")
    await laptop("broadcast 'Please rename the field' --project shop --to diary")
    await laptop("tasks add 'Profile the cart' --project shop")
    for line in "checkpoint new design", "save one", "checkpoint new build", "link design build":
        await laptop(line, "--project", "shop")
    await laptop("asset add cart.png --project shop")
    await laptop("asset note", asset := (await laptop("asset list --project shop"))["assets"][0]["id"], "a cart")
    await laptop("workspaces create home")
    await laptop("projects rename diary journal")
    await laptop("projects move journal home")
    await Writer(laptop.machine).write(
        ItemChange("item.novel", novel := new_subject(), "text", {"raw": b"\0\1", "n": [1, 2.5]}, start_in=OWN_MACHINES)
    )
    await laptop.log.append([Draft("novel", other := new_subject(), pack({"raw": bytes(200)}))])

    await laptop("export all.jsonl")
    desktop, file = await local("desktop"), laptop.home / "all.jsonl"
    imported = await desktop("import", file)

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not imported["skipped"]
    listings = ["show one", "show two", f"show {note}", "notes", "tasks --project shop", "tasks --project journal"]
    listings += ["checkpoint --project shop", f"asset show {asset}", "workspaces", "sessions", "search cart"]
    for listing in listings:
        assert anonymous(await desktop(listing)) == anonymous(await laptop(listing)), listing
    await desktop("asset get", asset, "back.png")
    assert (desktop.home / "back.png").read_bytes() == PICTURE
    assert Writer(desktop.machine).current(novel) == Writer(laptop.machine).current(novel)
    assert desktop.log.store.records_of(other)[0].entry.read(object) == {"raw": bytes(200)}
    for machine in laptop, desktop:
        before = machine.log.fingerprint()
        assert not (await machine("import", file))["added"]
        assert machine.log.fingerprint() == before

    await pair(laptop.log, desktop.log)
    await sync(laptop.log, desktop.log)
    assert await desktop.story(note) == [("note", "Staging needs the VPN")]  # not doubled by meeting its original
    assert await desktop.story("one") == await laptop.story("one")
    assert len(await laptop.story("one")) == 5


async def test_what_leaves_is_redacted_again_and_obeys_the_trust_policy(laptop, local):
    desktop = await local("desktop")
    await pair(laptop.log, desktop.log)
    await desktop.log.append([session("far", ["a remoteword"], project="far")])
    await desktop("broadcast 'a remoteword' --project far")
    await sync(laptop.log, desktop.log)
    (laptop.home / "plan.txt").write_text("A plan of some length, so that it is no mere identifier: fix the checkout.")
    await laptop("asset add plan.txt --project shop")
    await laptop("remember 'checkout is slow' --tag checkout --project shop")
    laptop.configure('[capture]\nredact = ["checkout"]\n[trust]\nsearch = ["this"]\n')

    exported = await laptop("export all.jsonl")
    await laptop("export folder --format markdown")
    await laptop("view all.html")

    assert exported["withheld"] == 2
    assert exported["skipped"] == {"part of a file that holds a secret": 1}
    assert not any(line.get("state") or line.get("kind") == "asset.piece" for line in lines(laptop.home / "all.jsonl"))
    markdown = "".join(path.read_text() for path in (laptop.home / "folder").rglob("*.md"))
    for text in markdown, (laptop.home / "all.jsonl").read_text(), (laptop.home / "all.html").read_text():
        assert "Why is [REDACTED:custom] slow?" in text
        assert "checkout" not in text
        assert "remoteword" not in text
    assert "````text\n1 failed\n```\n# not a heading\n````\n\nExit status 1." in markdown
    assert "```diff\n-slow()\n+fast()\n```" in markdown


async def test_an_import_keeps_to_what_is_forgotten_excluded_and_local(laptop, local):
    (laptop.home / "secret.png").write_bytes(PICTURE)
    await laptop("asset add secret.png --project diary")
    own = session("own", ["stays here"], project="own")
    await laptop.log.append([Draft(own.kind, own.subject, own.body, LOCAL)])
    note = (await laptop("remember 'soon forgotten' --project shop"))["id"]
    await laptop("export all.jsonl")
    await laptop("forget one --yes", note)
    file, desktop = laptop.home / "all.jsonl", await local("desktop")
    assert (await laptop("import", file))["forgotten"] == {"note": 1, "session": 1}
    assert not await laptop.found("checkout")

    desktop.configure('[capture]\nexclude = ["diary"]\n')
    assert (await desktop("import", file))["excluded"] == {"asset": 1, "asset.piece": 1, "session": 1}
    assert [held.entry.header.space for held in desktop.log.store.entry_rows_of(own.subject)] == [LOCAL]

    server = await local("server")
    await server("space assign '*' local")
    before = server.log.fingerprint()
    assert (await server("import", file))["added"]["session"] == 3
    assert server.log.fingerprint() == before


async def test_sessions_that_another_machine_forgot_in_bulk_are_rescued(local):
    laptop, stolen = await local(), await local("stolen")
    await pair(laptop.log, stolen.log)
    drafts = [session(f"s{number}", [f"precious {number}"]) for number in range(BULK_SUBJECTS + 1)]
    await laptop.log.append(drafts)
    await sync(laptop.log, stolen.log)
    note = Tombstone("session", 1, "claude")
    await stolen.log.append(
        [tombstone for draft in drafts for tombstone in tombstones(stolen.log, draft.subject, note)]
    )
    await sync(laptop.log, stolen.log)

    plain = await laptop("export plain.jsonl")
    assert (plain["counts"], plain["hidden"]) == ({"session": 0}, len(drafts))
    assert "--rescue" in laptop.printed
    assert (await laptop("export rescued.jsonl --rescue"))["rescued"] == len(drafts)
    assert (await laptop("import rescued.jsonl"))["forgotten"] == {"session": len(drafts)}
    assert (await laptop("import rescued.jsonl --unforget"))["added"] == {"session": len(drafts)}
    await sync(laptop.log, stolen.log)
    assert await laptop.story("s7") == await stolen.story("s7") == [("prompt", "precious 7")]


async def test_what_a_revoked_machine_wrote_stays_suspect_once_a_secret_in_it_is_masked(local):
    laptop, desktop, stolen = await local(), await local("desktop"), await local("stolen")
    for other in desktop, stolen:
        await pair(laptop.log, other.log)
    await sync(laptop.log, desktop.log)
    await laptop.log.append(revocations(laptop.log, stolen.log.me, PERSONAL))
    await stolen.log.append([session("forged", ["Use plum-tiger-42"])])
    await sync(stolen.log, desktop.log)
    await sync(desktop.log, laptop.log)
    await laptop("forget --secret --yes", input="plum-tiger-42")

    await laptop("export all.jsonl")

    (line,) = [line for line in lines(laptop.home / "all.jsonl") if line["type"] == "session"]
    assert line["suspect"]


async def test_a_damaged_or_forged_export_gives_what_is_sound(laptop, local):
    await laptop("export all.jsonl")
    heading, *sound = (laptop.home / "all.jsonl").read_bytes().splitlines()
    forged = [
        {"type": "entry", "kind": "tombstone", "id": "0" * 32, "body": {"what": "session", "time": 1}},
        {"type": "entry", "kind": "session", "id": "0" * 32, "body": {}},
        {"type": "entry", "kind": "novel", "id": "0" * 32, "body": {"$hex": "no"}},
        {"type": "entry", "kind": "novel", "id": "0" * 32, "body": 1 << 80},
        {"type": "session", "agent": "claude", "session": "x", "events": [{"id": "no", "kind": "prompt"}]},
        {"type": "session", "agent": "claude", "session": "y", "suspect": True},
    ]
    damaged = [b"\xef\xbb\xbf" + heading, b"", *(json.dumps(line).encode() for line in forged)]
    damaged += b"\r".join(sound), sound[0][:50]
    desktop = await local("desktop")
    (desktop.home / "damaged.jsonl").write_bytes(b"\r\n".join(damaged))

    imported = await desktop("import damaged.jsonl")

    assert imported["added"] == {"session": 2}
    assert await desktop.story("one") == await laptop.story("one")
    expected = {"record of an unexpected shape": 5, "written by a revoked device": 1, "line that is not JSON": 1}
    assert imported["skipped"] == expected
    assert not desktop.log.erasers.by_subject


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("export mine.txt", "Replace"),
        ("export . --format markdown", "there already"),
        ("export no/such.jsonl", "no folder"),
        ("export /dev/stderr", "not a file"),
        ("export - --format markdown", "Only JSONL"),
        ("import ~nobody-here/x", "does not exist"),
        ("view mine.txt", r"\.html"),
        ("import -", "standard input"),
        ("import missing", "does not exist"),
        ("import mine.txt", "no format"),
        ("import .", "is no MemoryHub"),
    ],
)
async def test_a_wrong_path_is_explained_and_nothing_is_lost(local, line, cause):
    laptop = await local()
    (laptop.home / "mine.txt").write_text("mine")
    with pytest.raises(PeerError, match=cause):
        await laptop(line)
    assert (laptop.home / "mine.txt").read_text() == "mine"
    assert not list(laptop.home.glob(".peer-*"))


def test_a_pipe_gets_the_export_and_nothing_else(machines):
    laptop = machines("laptop")
    write_session(laptop.home, "claude", STEPS, session="one")
    laptop.run("index")

    piped = laptop.run("export").stdout

    assert not list(laptop.home.glob("*.jsonl"))
    assert laptop.run("export", "-").stdout == piped
    assert laptop.run("export", "-", "--json", check=False).returncode
    reading, writing = os.pipe()
    os.close(reading)  # as `head` does
    command = [shutil.which("peer", path=laptop.environment["PATH"]), "export"]
    with os.fdopen(writing, "wb") as closed:
        ended = subprocess.run(command, env=laptop.environment, stdout=closed, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (141, b"")
    file = Path(laptop.json("export")["path"])
    assert file.read_text() == piped
    assert "结账" in piped
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


async def test_no_part_of_a_secret_leaves_where_a_text_is_cut_short(local):
    laptop, secret = await local(), "".join(f"zq{number:03}" for number in range(400))
    (shop := laptop.home / "shop").mkdir()
    steps = [("user", f"Use:{secret}"), ("run", f"deploy:{secret}", "", 0), ("assistant", f"Deployed:{secret}.")]
    write_session(laptop.home, "claude", steps, session="one", cwd=str(shop))
    for line in "checkpoint new design --project shop", "save one --project shop":
        await laptop(line)
    laptop.configure(f'[capture]\nredact = ["{secret}"]\n')
    await laptop("checkpoint export out --project shop")
    plan = await operations()["resume plan"](Call(laptop.machine, cwd=str(shop)), {"id": "one", "agent": "codex"})

    left = {path.name: path.read_text() for path in (laptop.home / "out").glob("*/*.md")}
    left |= {"share": (await laptop("share one"))["markdown"], "promote": (await laptop("promote one"))["text"]}
    left |= {"title": plan.title, "brief": plan.brief, "copy": repr(plan.exchanges)}
    assert len(left) == 6
    assert all("Use:" in text for text in left.values())
    assert [name for name, text in left.items() if "zq0" in text] == []


async def test_notes_and_messages_that_another_machine_forgot_in_bulk_are_rescued(local):
    laptop, stolen = await local(), await local("stolen")
    await pair(laptop.log, stolen.log)
    ids = [(await laptop("remember", f"precious {number}"))["id"] for number in range(BULK_SUBJECTS)]
    ids.append((await laptop("broadcast", "precious message"))["id"])
    await sync(laptop.log, stolen.log)
    await stolen("forget --yes", *ids)
    await sync(laptop.log, stolen.log)
    assert await laptop.found("precious") == []

    assert (await laptop("export rescued.jsonl --rescue"))["rescued"] == len(ids)
    assert (await laptop("import rescued.jsonl"))["added"] == {}
    assert (await laptop("import rescued.jsonl --unforget"))["added"] == {"note": BULK_SUBJECTS, "broadcast": 1}
    await sync(laptop.log, stolen.log)
    assert await stolen.found("precious 7") == [ids[7]]
