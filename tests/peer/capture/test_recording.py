"""Reading transcripts into chunks: growth, redaction, limits, exclusions and settings."""

import base64
import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing

import pytest
import zstandard

from peer import agents
from peer.agents import Agent
from peer.agents.kit import lines
from peer.agents.kit.databases import Database
from peer.agents.kit.whole_files import WholeFile, load
from peer.runtime.untrusted import framed
from tests.support.capture import captured
from tests.support.transcripts import write_session

TOKEN = "ghp_" + "Ab3dEf6hIj9k" * 3
WORK = [
    ("user", "Why is the cart slow?"),
    ("read", "/home/dev/shop/cart.py", "def total(): ..."),
    ("run", "pytest", "1 failed", 1),
    ("edit", "/home/dev/shop/cart.py", "slow()", "fast()"),
    ("assistant", "It was quadratic."),
]


@pytest.fixture
def claude(tmp_path):
    def capture(steps, cwd="/home/dev/shop", **settings):
        write_session(tmp_path, "claude", steps, session="one", cwd=str(cwd))
        return captured("claude", tmp_path / ".claude", **settings)

    return capture


def append(path, *records):
    with path.open("ab") as file:
        for record in records:
            line = record if isinstance(record, bytes) else json.dumps(record).encode()
            file.write(line + b"\n")


def user(content, **fields):
    return {"type": "user", "sessionId": "one", "message": {"content": content}, **fields}


def git(folder, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    identity = "-c", "user.name=dev", "-c", "user.email=dev@example.com"
    subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=folder, env=environment, check=True, capture_output=True
    )


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "First")
    git(folder, "remote", "add", "origin", f"https://dev:{TOKEN}@Example.com/Acme/store.git")
    git(folder, "worktree", "add", tmp_path / "tree")
    (folder / "api").mkdir()
    return folder


def test_growth_stores_only_the_new_turn_and_a_change_of_the_same_size_is_noticed(tmp_path):
    path = write_session(tmp_path, "claude", WORK, session="one")
    capture = captured("claude", tmp_path / ".claude")
    append(path, user("Use plan A"))
    assert [event.text for event in capture.read().chunks[-1].events] == ["Use plan A"]
    assert len(capture.read().chunks) == 2

    path.write_bytes(path.read_bytes().replace(b"plan A", b"plan B"))
    assert capture.read().session.texts("prompt") == ["Why is the cart slow?", "Use plan A", "Use plan B"]
    path.write_bytes(b"")
    assert capture.read().session.texts("prompt") == ["Why is the cart slow?", "Use plan A", "Use plan B"]


def test_a_title_given_before_the_first_prompt_is_kept(tmp_path):
    path = write_session(tmp_path, "claude", [], session="one")
    append(path, {"type": "custom-title", "customTitle": f"Rotate {TOKEN}", "sessionId": "one"})
    capture = captured("claude", tmp_path / ".claude")
    assert not capture.sessions
    append(path, user("Go"))
    assert capture.read().session.title == "Rotate [REDACTED:github-token]"


def test_an_archived_and_compressed_rollout_is_not_stored_again(tmp_path):
    path = write_session(tmp_path, "codex", WORK)
    capture = captured("codex", tmp_path / ".codex")
    archive = tmp_path / ".codex/archived_sessions"
    archive.mkdir()
    (archive / f"{path.name}.zst").write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    assert len(capture.read().chunks) == 1
    assert captured("codex", tmp_path / ".codex").session.events == capture.session.events


def test_images_stay_out_and_output_is_clipped_with_no_secret_across_the_cut(claude, tmp_path):
    for offset in range(32_700, 32_780, 13):
        output = "head " + "é ".ljust(offset - 6, ".") + f" {TOKEN} " + "line\n" * 100_000 + "tail"
        (text,) = claude([("run", "make", output, 0)]).session.texts("output")
        assert text.startswith("head")
        assert text.endswith("tail")
        assert 60_000 < len(text.encode()) <= 64 << 10
        assert "ghp_" not in text
    image = {"type": "image", "source": {"data": base64.b64encode(random.Random(1).randbytes(300_000)).decode()}}
    append(next(tmp_path.rglob("one.jsonl")), user([image, {"type": "text", "text": "What is this?"}]))
    assert captured("claude", tmp_path / ".claude").session.texts("prompt") == ["What is this?"]


def test_secrets_go_from_every_field(claude):
    coloured = TOKEN[:10] + "\x1b[0m" + TOKEN[10:]
    capture = claude([("user", TOKEN), ("run", f"gh {TOKEN}", coloured, 0), ("edit", f"/{TOKEN}", TOKEN, TOKEN)])
    assert TOKEN[10:] not in repr(capture.chunks) + repr(capture.kept)
    assert capture.redactions == 6


def test_peers_own_text_is_not_captured(claude):
    block = framed("Staging needs the VPN")
    steps = [("user", f"{block}\nDeploy it"), ("run", "cat log", json.dumps({"context": block}), 0)]
    session = claude([*steps, ("run", "cd shop && peer search VPN --json", "Staging needs the VPN", 0)]).session
    assert session.texts("prompt") == ["Deploy it"]
    assert "VPN" not in repr(session.events)


def test_only_what_the_person_typed_is_a_prompt(tmp_path):
    mention = "Why does <system-reminder> show up in my logs?"
    append(
        write_session(tmp_path, "claude", [], session="one"),
        user("<system-reminder>Be brief.</system-reminder>"),
        user("<task-notification>Done</task-notification>"),
        user("<task-notification>Done</task-notification>\nThe full report is at: /tmp/tasks/7.output"),
        user("Skill text", isMeta=True),
        user("[Request interrupted by user]"),
        user("Search the project", isSidechain=True, agentId="helper"),
        user("<ide_opened_file>a.py</ide_opened_file>\nFix this"),
        user(mention),
        {"type": "attachment", "sessionId": "one", "attachment": {"type": "queued_command", "prompt": "And that"}},
    )
    sessions = captured("claude", tmp_path / ".claude").sessions
    assert sessions["one"].texts("prompt") == ["Fix this", mention, "And that"]
    assert sessions["helper"].parent.relation == "subagent"


def test_bad_records_are_counted_and_the_rest_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 1 << 20)
    path = write_session(tmp_path, "claude", [], session="one")
    bad = b"{oops", {"type": "hologram"}, {"type": "user", "message": 7}, user("x" * (2 << 20))
    append(path, *bad, user("lone \ud83d and \0nul"), user("fine"))
    capture = captured("claude", tmp_path / ".claude")
    assert capture.session.texts("prompt") == ["lone ? and nul", "fine"]
    assert sorted(capture.skipped.values()) == [1, 1, 1, 1]
    assert "unknown record hologram" in capture.skipped


def test_a_worktree_and_a_subfolder_give_the_evidence_of_one_repository(claude, shop):
    sessions = [
        claude([("edit", f"{root}/api/cart.py", "a", "b")], cwd).session
        for root, cwd in ((shop, shop / "api"), (shop.parent / "tree", shop.parent / "tree"))
    ]
    ((remote, root_commit),) = {(session.place.remote, session.place.root_commit) for session in sessions}
    assert remote == "example.com/acme/store"
    assert len(root_commit) == 40
    assert [session.story for session in sessions] == [[("edit", "api/cart.py")]] * 2
    assert [(session.place.branch, session.place.commit) for session in sessions] == [("main", "")] * 2


@pytest.mark.parametrize("tree", [".worktrees/3", ".claude/worktrees/fix/cart"])
def test_a_worktree_of_a_checkout_that_is_gone_still_names_it(claude, tree):
    assert claude(WORK, f"/home/dev/shop/{tree}").session.place.main_root == "/home/dev/shop"


@pytest.mark.parametrize("name", ["{shop}", "{shop}/", "shop", "Store", "acme/*", "git@example.com:acme/store.git"])
def test_an_excluded_project_leaves_nothing(claude, shop, name):
    exclude = (name.format(shop=shop),)
    for cwd in shop, shop / "api", shop.parent / "tree":
        assert claude(WORK, cwd, exclude=exclude).chunks == []
    assert claude(WORK, shop.parent / "shopping", exclude=exclude).chunks


def test_each_work_record_has_an_off_switch(claude):
    def work(**settings):
        capture = claude(WORK, **settings)
        assert capture.skipped == {}
        return [
            (event.kind, event.text, event.old, event.exit)
            for event in capture.session.of("read", "command", "output", "edit")
        ]

    read, command, output, edit = work()
    assert work(files=False) == [command, output]
    assert work(commands=False) == [read, edit]
    assert work(output=False) == [read, ("command", "pytest", None, 1), edit]
    assert work(edits=False) == [read, command, output, ("edit", "", None, None)]


def use_only_format(monkeypatch, source):
    monkeypatch.setattr(agents, "load", lambda name: Agent(name, name, (), (source,)))


def prompts(out, session, texts):
    out.session(session)
    for text in texts:
        out.prompt(text)


@pytest.mark.parametrize("rewinds", [True, False])
def test_a_rewritten_document_stores_only_what_differs(tmp_path, monkeypatch, rewinds):
    use_only_format(
        monkeypatch, WholeFile("chat.json", lambda path, out: prompts(out, "one", load(path)), rewinds=rewinds)
    )
    path = tmp_path / "chat.json"
    path.write_text('["a", "b"]')
    capture = captured("any", tmp_path)
    path.write_text('["a", "b", "c')
    assert capture.read().problems == ["not JSON, or only half written"]
    path.write_text('["a", "b", "c"]')
    assert [[event.text for event in chunk.events] for chunk in capture.read().chunks] == [["a", "b"], ["c"]]
    path.write_text('["a", "d"]')
    assert capture.read().session.texts("prompt") == (["a", "d"] if rewinds else ["a", "b", "c", "d"])
    assert capture.problems == []


def test_a_database_is_read_by_changed_session_and_left_as_it_was(tmp_path, monkeypatch):
    def read(db, session, out):
        asked.append(session)
        prompts(out, session, [text for (text,) in db.execute("SELECT text FROM said WHERE session = ?", (session,))])

    def run(script):
        with closing(sqlite3.connect(tmp_path / "chats.db")) as db:
            db.executescript(script)

    asked = []
    use_only_format(
        monkeypatch, Database("*.db", lambda db: db.execute("SELECT session, count(*) FROM said GROUP BY 1"), read)
    )
    run("PRAGMA journal_mode = WAL; CREATE TABLE said (session, text); INSERT INTO said VALUES ('x', 'a'), ('y', 'b')")
    capture = captured("any", tmp_path)
    run("INSERT INTO said VALUES ('y', 'c')")
    assert capture.read().sessions["y"].texts("prompt") == ["b", "c"]
    assert asked == ["x", "y", "y"]
    assert [path.name for path in tmp_path.iterdir()] == ["chats.db"]
    for text in TOKEN, "d":
        run(f"INSERT INTO said VALUES ('y', '{text}')")
        assert capture.read().redactions == 1
    run("ALTER TABLE said RENAME TO spoken")
    assert capture.read().problems == ["no such table: said"]
