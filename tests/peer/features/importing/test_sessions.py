"""Sessions from deja, MemoryHub and single transcripts."""

import json
import shutil

import pytest

from crdt.errors import PeerError
from peer.features.importing.memoryhub import turns_in
from tests.support.logs import pair, sync
from tests.support.memory import session
from tests.support.transcripts import as_lines, write_session

ID = "7aee4e68-0000-4000-8000-000000000001"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
NATIVE = [("user", "Why is checkout slow?"), ("run", "pytest", "ok", 0), ("assistant", "One query for each item.")]


def batch(folder, number, *records, **common):
    common = {"harness": "claude", "session_id": ID, "project": "billing/api"} | common
    rows = [common | {"role": role, "text": text, "time": f"2026-05-01T10:00:{at:02}Z"} for at, role, text in records]
    folder.mkdir(exist_ok=True)
    (path := folder / f"deja-sync-abcd-{number}.jsonl").write_bytes(as_lines(rows))
    return path


def saved(hub, checkpoint, name, body, id=ID, heading="# Session Context"):
    (folder := hub / "checkpoints" / checkpoint).mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"{heading}\n\n_Dialog from `x.jsonl` (session `{id}`). 1 exchange._\n\n{body}")
    return folder / name


def as_windows_saves(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))


async def test_deja_batches_join_grow_and_give_way_to_the_transcript(local):
    laptop, desktop = await local(), await local("desktop")
    await pair(laptop.log, desktop.log)
    out, asked = laptop.home / "out", (1, "user", f"Why is checkout slow? {TOKEN}")
    ran = (2, "command", "$ pytest  → exit 1"), (3, "tool-output", "1 failed")
    edited = (4, "files", "/src/billing-api/cart.py"), (4, "edit", "/src/billing-api/cart.py\nslow()")
    as_windows_saves(batch(out, 2, asked, *ran, *edited, (5, "novel", "?")))
    with batch(out, 1, asked).open("a") as file:
        file.write('\n{"harness": "claude", "sess')

    imported = await laptop("import out")

    assert imported["added"] == {"session": 1}
    assert imported["redactions"] == 1
    assert imported["skipped"] == {"line that is not JSON": 1, "unknown role novel": 1}
    shown = await laptop("show", ID)
    assert (shown["project"], shown["events"][1]["exit"], shown["events"][3]["old"]) == ("billing-api", 1, "slow()")
    story = [("prompt", "Why is checkout slow? [REDACTED:github-token]"), ("command", "pytest")]
    story += [("output", "1 failed"), ("edit", "cart.py")]
    assert await laptop.story(ID) == story
    assert not (await laptop("import out"))["added"]
    batch(out, 3, asked, (9, "assistant", "Fixed."))
    await laptop("import out")
    assert await laptop.story(ID) == [*story, ("reply", "Fixed.")]

    write_session(desktop.home, "claude", NATIVE, session=ID)
    await desktop("index")
    native = await desktop.story(ID)
    await sync(laptop.log, desktop.log)
    for machine in laptop, desktop:  # whichever came first
        assert await machine.story(ID) == native
        assert not await machine.found("Fixed")
        assert (await machine("stats"))["prompts"] == 1
    batch(out, 4, (10, "assistant", "More."))
    assert (await laptop("import out"))["held"] == {"session": 1}
    await laptop("forget --yes", ID)
    assert (await laptop("import out"))["forgotten"] == {"session": 1}


async def test_a_session_is_known_under_the_name_that_deja_gives_it(local):
    laptop, began = await local(), 1_777_629_601_000  # the time of each batch's first record
    names = {
        ("deepseek", ID): ("dsh", f"session-{ID}"),
        ("roo", "roo-task-17"): ("roo", "17"),
        ("goose", "20260501_1"): ("goose", "20260501_1@095930"),
        ("aider", "aider-b54a-1"): ("aider", "20260501-100001-0a1b"),
    }
    for number, ((harness, theirs), (agent, ours)) in enumerate(names.items()):
        await laptop.log.append([session(ours, ["Hello"], agent=agent, time=began)])
        batch(laptop.home / "out", number, (1, "user", "Hello"), harness=harness, session_id=theirs)
    await laptop("forget --yes 20260501_1@095930")

    imported = await laptop("import out")

    assert (imported["added"], imported["held"], imported["forgotten"]) == ({}, {"session": 3}, {"session": 1})
    await laptop("forget --yes 20260501-100001-0a1b")
    assert (await laptop("import out"))["forgotten"] == {"session": 2}
    assert len(await laptop.found("Hello")) == 2
    assert len((await laptop("forget --list"))["forgotten"]) == 2


async def test_a_bare_label_is_judged_by_every_rule_that_may_mean_it(local):
    laptop = await local()
    laptop.configure('[capture]\nexclude = ["/work/clients/bank"]\n')
    await laptop("space assign '/home/*/diary' local")
    for number, label in enumerate(["clients/bank", "diary"]):
        batch(laptop.home / "out", number, (1, "user", "private"), project=label, session_id=label)
    before = laptop.log.fingerprint()

    imported = await laptop("import out")

    assert (imported["added"], imported["excluded"]) == ({"session": 1}, {"session": 1})
    assert await laptop.found("private") == ["diary"]
    assert laptop.log.fingerprint() == before


async def test_a_memoryhub_keeps_its_checkpoints_and_follows_edits(local):
    laptop = await local()
    hub, design, build = laptop.home / "shop/.memoryhub", "2026-05-01_090000_design", "2026-05-02_090000_build"
    first = "## User 1\n\nWhy?\n\n## Agent 1 — `model`\n\nBecause.\n"
    second = f"\n---\n\n## User 2\n\nUse {TOKEN}\n\n## Agent 2\n\n_(no textual reply captured)_\n"
    saved(hub, build, "2026-05-01_0930_7aee4e68.md", first)  # an earlier saving of the same session
    as_windows_saves(path := saved(hub, design, "2026-05-01_1000_7aee4e68.md", first + second))
    summary = {"id": "other", "heading": "# Session Context — Compacted"}
    saved(hub, f"{design}/2026-05-03_090000_页面", "2026-05-03_1000_cx-0123456789ab.md", "We chose X.", **summary)
    (hub / "checkpoints" / build / "2026-05-04_1000_link.md").symlink_to(laptop.data / "log.db")
    (hub / "links.toml").write_text('links = [["build", "design"], ["build", "gone"]]')
    (hub / "skip.toml").write_text('skip = ["design.页面/2026-05-03_1000_cx-0123456789ab.md"]')

    async def checkpoints():
        listed = (await laptop("checkpoint --project shop"))["checkpoints"]
        return {
            checkpoint["name"]: (checkpoint["links"], [saved["session"] for saved in checkpoint["sessions"]])
            for checkpoint in listed
        }

    imported = await laptop("import shop")

    assert imported["skipped"] == {"link to no checkpoint": 1, "symbolic link": 1}
    assert await checkpoints() == {
        "design": (["build"], [ID]),
        "design.页面": ([], ["other"]),
        "build": (["design"], []),
    }
    assert "skipped" in laptop.printed
    assert (await laptop("show other"))["agent"] == "codex"
    story = [("prompt", "Why?"), ("reply", "Because."), ("prompt", "Use [REDACTED:github-token]")]
    assert await laptop.story(ID) == story
    before = laptop.log.fingerprint()
    assert not (await laptop("import shop/.memoryhub"))["added"]
    assert laptop.log.fingerprint() == before

    await laptop("checkpoint rename build making --project shop")
    (hub / "links.toml").write_text("links = []")
    path.write_bytes(path.read_bytes().replace(b"Because.", b"Rewritten."))
    await laptop("import shop")
    assert (await checkpoints())["making"] == ([], [])
    assert not await laptop.found("Because")
    assert await laptop.story(ID) == [story[0], ("reply", "Rewritten."), story[2]]

    batch(laptop.home / "out", 1, (1, "user", "Why, in full?"))  # deja keeps more than MemoryHub does
    for source in "out", "shop", "out":
        await laptop("import", source)
        assert await laptop.story(ID) == [("prompt", "Why, in full?")]
    write_session(laptop.home, "claude", NATIVE, session=ID)
    assert not (await laptop("import shop"))["added"]
    await laptop("load design --project shop")
    assert "One query for each item." in laptop.printed
    assert "in full" not in laptop.printed


@pytest.mark.parametrize(
    "said",
    ["```md\n## Agent 1\n```", "## User 7\n\n## Agent 2", "```python\nnever closed", "above\n\n---\n\nbelow"],
)
def test_a_heading_inside_a_message_is_text(said):
    reply = "```sh\nls\n```"
    body = f"## User 1\n\n{said}\n\n## Agent 1\n\n{reply}\n\n---\n\n## Q 2\n\nAnd?\n\n## A 2\n\nDone.\n"
    assert [text for _, text in turns_in(body)[0]] == [said, reply, "And?", "Done."]


@pytest.mark.parametrize("agent", ["claude", "codex"])
async def test_a_lone_transcript_is_recognised_and_counts_once(local, tmp_path, agent):
    laptop = await local()
    path = write_session(tmp_path / "elsewhere", agent, [*NATIVE, ("user", TOKEN)], session=ID)
    (lone := laptop.home / "chat.jsonl").write_bytes(path.read_bytes().partition(TOKEN.encode())[0])

    assert (await laptop("import chat.jsonl"))["format"] == agent
    assert len(await laptop.story(ID)) == 4
    shutil.copy(path, lone)
    as_windows_saves(lone)
    assert (await laptop("import chat.jsonl --agent", agent))["redactions"] == 1
    story, before = await laptop.story(ID), laptop.log.fingerprint()
    assert len(story) == 5
    assert not (await laptop("import chat.jsonl"))["added"]
    assert laptop.log.fingerprint() == before

    shutil.copytree(tmp_path / "elsewhere", laptop.home, dirs_exist_ok=True)
    assert (await laptop("index"))["sessions"] == 1
    assert await laptop.story(ID) == story
    assert await laptop.found("checkout") == [ID]


async def test_agents_that_share_a_format_are_not_guessed(local):
    laptop = await local()
    said = {"type": "message", "id": "1", "message": {"role": "user", "content": "Hello"}}
    (laptop.home / "chat.jsonl").write_text(f"{json.dumps({'type': 'session', 'id': ID})}\n{json.dumps(said)}\n")
    with pytest.raises(PeerError, match=r"could be from .*pi"):
        await laptop("import chat.jsonl")
    assert (await laptop("import chat.jsonl --agent pi"))["added"] == {"session": 1}
    assert (await laptop("import chat.jsonl"))["held"] == {"session": 1}


async def test_a_side_file_is_not_taken_for_another_agents_chat(local):
    laptop = await local()
    (folder := laptop.home / "copied").mkdir()
    (folder / "wire.jsonl").touch()  # Kimi reads this rather than the file beside it
    (folder / "context.jsonl").write_bytes(as_lines([{"role": "user", "content": "Hello"}]))

    with pytest.raises(PeerError, match="side file of Kimi"):
        await laptop("import copied/context.jsonl")
    (folder / "wire.jsonl").unlink()
    assert (await laptop("import copied/context.jsonl"))["format"] == "kimi"
