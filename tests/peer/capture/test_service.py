"""Capture in a real background peer."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from crdt.sessions import CHUNK, Chunk
from crdt.store import Store
from peer.capture import watching
from peer.capture.discovery import AgentStore, Scanner
from tests.support.machines import Machines, eventually
from tests.support.transcripts import write_session


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("capture"))
    machine = machines("shared")
    machine.run("index")
    yield machine
    machines.close()


def chunks(machine, session=None):
    with closing(Store.open(machine.data / "log.db")) as store:
        stored = [(record.entry.header, record.entry.read(Chunk)) for record in store.records_of_kind(CHUNK)]
    return [(header, chunk) for header, chunk in stored if session in (None, chunk.session)]


def said(machine, session):
    return [event.text for _, chunk in chunks(machine, session) for event in chunk.events if event.text]


def wait_for_text(machine, session, text):
    """Wait for the watcher to store a text. The wait ends before the next full scan would find it anyway."""
    eventually(lambda: text in said(machine, session), 40)


def line(session, text, **fields):
    return json.dumps({"type": "user", "sessionId": session, "message": {"content": text}, **fields}) + "\n"


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def store_of(machine, folder):
    return next(store for store in machine.json("sources")["stores"] if store["store"] == str(folder))


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_store_that_appears_later_is_followed_without_a_command(shared, agent):
    write_session(shared.home, agent, [("user", f"the first of {agent}")], session=f"first-{agent}")
    wait_for_text(shared, f"first-{agent}", f"the first of {agent}")


def test_new_lines_and_subagents_arrive_by_themselves(shared):
    path = write_session(shared.home, "claude", [("user", "begin")], session="live", cwd="/home/dev/live")
    wait_for_text(shared, "live", "begin")
    half = line("live", "second turn")
    append(path, line("live", "first turn") + half[:30])
    wait_for_text(shared, "live", "first turn")
    append(path, half[30:])
    append(path.with_suffix("") / "subagents/agent-helper.jsonl", line("live", "a task", isSidechain=True))
    wait_for_text(shared, "helper", "a task")
    wait_for_text(shared, "live", "second turn")
    assert said(shared, "live") == ["begin", "first turn", "second turn"]


def test_a_store_that_is_removed_and_made_anew_is_still_followed(shared):
    path = write_session(shared.home, "claude", [("user", "the ocelot theory")], session="gone", cwd="/home/dev/gone")
    wait_for_text(shared, "gone", "the ocelot theory")
    shutil.rmtree(path.parent)
    path = write_session(shared.home, "claude", [("user", "anew")], session="next", cwd="/home/dev/gone")
    wait_for_text(shared, "next", "anew")
    append(path, line("next", "and on"))
    wait_for_text(shared, "next", "and on")
    shared.run("rebuild")
    assert [hit["session"] for hit in shared.hits("ocelot")] == ["gone"]


def test_a_fork_and_a_copy_are_recalled_once(shared):
    path = write_session(shared.home, "claude", [("user", "the capybara plan")], session="origin")
    path.with_stem("fork").write_text(path.read_text().replace('"origin"', '"fork"') + line("fork", "the tapir plan"))
    shared.run("index")
    assert len(shared.hits("capybara")) == 1
    assert [hit["session"] for hit in shared.hits("tapir")] == ["fork"]


def test_a_forgotten_session_and_its_subagents_stay_out_until_allowed_again(shared):
    path = write_session(shared.home, "claude", [("user", "the okapi affair")], session="regretted")
    shared.run("index")
    shared.run("forget", "regretted", "--yes")
    append(path, line("regretted", "more okapi"))
    append(path.with_suffix("") / "subagents/agent-late.jsonl", line("regretted", "okapi task", isSidechain=True))
    shared.run("index")
    assert said(shared, "regretted") == []
    assert said(shared, "late") == []

    shared.run("unforget", "regretted")
    wait_for_text(shared, "late", "okapi task")
    wait_for_text(shared, "regretted", "more okapi")
    assert said(shared, "regretted") == ["the okapi affair", "more okapi"]


def test_making_a_project_local_takes_in_its_running_and_unsent_sessions(shared):
    folder = shared.home / "ledger"
    folder.mkdir()
    path = write_session(shared.home, "claude", [("user", "before")], session="early", cwd=str(folder))
    shared.run("index")
    shared.run("space", "assign", folder, "local", "--yes")
    append(path, line("early", "after"))
    write_session(shared.home, "claude", [("user", "new")], session="later", cwd=str(folder))
    shared.run("index")
    assert [header.space for header, _ in chunks(shared, "early")] == [b"local", b"local"]
    assert [header.space for header, _ in chunks(shared, "later")] == [b"local"]

    elsewhere = line("later", "a task", isSidechain=True, cwd="/tmp")
    append(path.parent / "later/subagents/agent-roaming.jsonl", elsewhere)
    shared.run("index")
    assert [header.space for header, _ in chunks(shared, "roaming")] == [b"local"]


def test_a_reading_process_that_is_killed_loses_nothing(shared):
    (peer,) = shared.peers()
    texts = [f"turn {number}" for number in range(3000)]
    whole = shared.home / "whole"
    whole.write_text("".join(line("heavy", text, pad="x" * 20_000) for text in texts))
    folder = shared.home / ".claude/projects/heavy"
    folder.mkdir(parents=True)
    whole.rename(folder / "heavy.jsonl")
    eventually(lambda: peer.children() or said(shared, "heavy") == texts)
    for worker in peer.children():
        worker.kill()
    shared.run("index")
    assert said(shared, "heavy") == texts


def test_broken_settings_withhold_and_a_lifted_exclusion_lets_in(laptop):
    laptop.configure('[capture]\nexclude = ["vault"\n')
    write_session(laptop.home, "claude", [("user", "confidential")], session="hidden", cwd="/home/dev/vault")
    write_session(laptop.home, "claude", [("user", "order ACME-123456")], session="open")
    assert "settings" in laptop.run("index", check=False).stderr
    assert "nothing new is captured" in laptop.run("sources").stdout
    assert chunks(laptop) == []

    laptop.configure("\ufeff[capture]\r\nexclude = ['vault']\r\nredact = ['ACME-\\d+']\r\n")
    wait_for_text(laptop, "open", "order [REDACTED:custom]")
    laptop.run("index")
    assert said(laptop, "hidden") == []
    assert store_of(laptop, laptop.home / ".claude")["excluded"] == 1

    laptop.configure("")
    laptop.run("index")
    assert said(laptop, "hidden") == ["confidential"]


def test_a_root_that_a_caller_names_is_remembered_and_its_faults_are_reported(laptop):
    laptop.run("start")
    path = write_session(laptop.home / "work", "claude", [("user", "at work")], session="work")
    root = laptop.home / "work/.claude"
    append(path, "{oops\n")
    os.mkfifo(path.with_stem("pipe"))
    laptop.run("index", env={"CLAUDE_CONFIG_DIR": str(root)})
    laptop.stop()
    append(path, line("work", "still at work"))
    laptop.run("index")

    assert said(laptop, "work") == ["at work", "still at work"]
    assert {chunk.store for _, chunk in chunks(laptop)} == {str(root)}
    report = store_of(laptop, root)
    assert report["sessions"] == 1
    assert report["waiting"] == 0
    assert report["skipped"] == {"line that is not JSON": 1}
    assert report["problems"] == [{"path": str(path.with_stem("pipe")), "problem": "not a regular file"}]
    assert "unreadable" in laptop.run("doctor", check=False).stdout


def test_an_import_that_is_killed_resumes_with_nothing_lost_or_doubled(laptop):
    padding = "x" * 20_000
    texts = [f"turn {number}" for number in range(6000)]
    append(
        laptop.home / ".claude/projects/p/long.jsonl", "".join(line("long", text, pad=padding) for text in texts[:5000])
    )
    laptop.run("start")

    def begun():
        try:
            return chunks(laptop)
        except sqlite3.OperationalError:
            return False

    eventually(begun)
    laptop.kill()
    append(laptop.home / ".claude/projects/p/long.jsonl", "".join(line("long", text) for text in texts[5000:]))
    laptop.run("index")
    assert said(laptop, "long") == texts


def test_old_sessions_get_no_watch_of_their_own(tmp_path):
    project = tmp_path / "projects/shop"
    for number in range(20):
        append(project / f"{number}.jsonl", "")
        append(project / f"{number}/subagents/agent-a.jsonl", "")
    for path in project.rglob("*"):
        os.utime(path, (0, 0))
    scanner = Scanner([AgentStore("claude", str(tmp_path))])
    assert len(scanner.all_files()) == 40
    assert scanner.watched == {str(tmp_path), str(project.parent), str(project)}

    scanner.changed(str(project / "7.jsonl"))
    assert str(project / "7/subagents") in scanner.watched


def test_index_says_when_a_transcript_cannot_be_read(laptop):
    path = write_session(laptop.home, "codex", [("user", "hello")])
    damaged = path.rename(path.with_suffix(".jsonl.zst"))
    assert "1 of the agents' files or folders" in laptop.run("index").stdout
    damaged.unlink()
    assert laptop.json("index")["problems"] == []


def test_a_folder_that_cannot_be_watched_is_reported(tmp_path, monkeypatch):
    """The library treats a missing folder as it does a lack of watches, which a test cannot bring about."""
    monkeypatch.setattr(watching, "_readable", list)
    watcher = watching.Watcher(list, print)
    assert watcher._open_watch([str(tmp_path / "missing")]) is None
    assert "cannot be watched" in watcher.problem
    with watcher._open_watch([str(tmp_path)]):
        assert not watcher.problem
