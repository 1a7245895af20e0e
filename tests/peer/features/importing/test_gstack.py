from peer.features.importing.state import WATCHED
from tests.support.machines import eventually
from tests.support.remains import remains
from tests.support.transcripts import as_lines


def learning(insight, ts, key="pool-size"):
    return {"ts": ts, "type": "pitfall", "key": key, "insight": insight, "source": "observed", "files": ["db.py"]}


def decision(id, text, source="agent"):
    return {"id": id, "kind": "decide", "decision": text, "source": source, "date": "2026-05-01T10:00:00Z"}


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(as_lines(records))


async def test_each_file_becomes_notes_of_the_right_project(local):
    laptop = await local()
    await laptop("remember 'a first note' --project https://example.com/acme/shop.git")
    laptop.configure('[capture]\nexclude = ["example.com/bank/*"]\n')
    projects = laptop.home / ".gstack/projects"
    shop = projects / "acme-shop"
    append(shop / "learnings.jsonl", learning("Newer", "2026-05-02T00:00:00Z"), learning("Older", "2026-05-01"), [])
    append(shop / "decisions.archive.jsonl", decision("0", "Use MySQL"))
    append(shop / "decisions.jsonl", decision("1", "Use Postgres", "user"), decision("2", "Use tabs"))
    append(shop / "decisions.jsonl", decision("3", "Leaked"), {"id": "4", "kind": "redact", "supersedes": "3"})
    append(shop / "main-reviews.jsonl", {"finding": "No index", "file": "db.py", "line": 7}, {"status": "clean"})
    (shop / "checkpoints").mkdir()
    (shop / "checkpoints/20260501-100000-cart.md").write_bytes(b"\xef\xbb\xbf---\r\na: b\r\n---\r\n### Summary\r\nHalf")
    append(projects / "bank-ledger/learnings.jsonl", learning("Confidential", "2026-05-01"))

    imported = await laptop("import .gstack")

    assert (imported["excluded"], imported["skipped"]) == ({"note": 1}, {"record of an unexpected shape": 1})
    notes = (await laptop("notes --project shop --tag gstack"))["notes"]
    assert {note["text"]: note["state"] for note in notes} == {
        "Newer\nFiles: db.py": None,
        "Use MySQL": "superseded",
        "Use Postgres": "accepted",
        "Use tabs": None,
        "No index\nIn db.py:7": None,
        "### Summary\nHalf": None,
    }
    ids = {note["text"]: note["id"] for note in notes}
    await laptop("notes edit", ids["Use Postgres"], "Use Postgres 17")
    await laptop("forget --yes", ids["Use MySQL"])
    before = laptop.log.fingerprint()
    assert not (await laptop("import .gstack"))["added"]
    assert laptop.log.fingerprint() == before

    (shop / "decisions.jsonl").write_bytes(as_lines([decision("1", "Use Postgres", "user")]) + b'{"id": "2", "ki')
    await laptop("import .gstack")
    assert await laptop.found("Use tabs")  # a torn file takes nothing away
    (shop / "decisions.jsonl").write_bytes(as_lines([decision("1", "Use Postgres", "user")]))
    await laptop("import .gstack")
    assert not await laptop.found("Use tabs")
    assert await laptop.found("Postgres 17")


def test_it_is_followed_across_a_restart_and_never_changed(laptop):
    root = laptop.home / ".gstack"
    append(log := root / "projects/shop/decisions.jsonl", decision("1", "The password is swordfishy"))
    laptop.run("import", root)
    laptop.stop()
    append(log, {"id": "2", "kind": "redact", "supersedes": "1"})
    laptop.run("start")
    append(root / "projects/web/learnings.jsonl", learning("A laterword", "2026-05-01"))
    files = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    eventually(lambda: laptop.hits("laterword") and not remains(laptop, "swordfishy"))

    assert {path: path.read_bytes() for path in root.rglob("*") if path.is_file()} == files
    assert "no longer" in laptop.run("import", root, "--unwatch").stdout
    assert "not watched" in laptop.run("import", root, "--unwatch", check=False).stderr


async def test_a_forgotten_secret_is_masked_in_the_names_of_followed_projects(local):
    laptop = await local()
    append(laptop.home / ".gstack/projects/plum-tiger-42/learnings.jsonl", learning("Small pools", "2026-05-01"))
    await laptop("import .gstack")
    assert "plum-tiger-42" in repr(WATCHED.all(laptop.machine))

    await laptop("forget --secret --yes", input="plum-tiger-42")
    await laptop("import .gstack")

    (watched,) = WATCHED.all(laptop.machine).values()
    assert len(watched.projects) == 1
    assert "plum-tiger-42" not in repr(watched)
