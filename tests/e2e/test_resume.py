"""Real clients load the transcripts that `peer resume` writes, and send their dialogue to the model."""

import subprocess

import pytest

from peer.features.resume.brief_file import REQUEST
from tests.e2e.clients import Edit, Read, Say, Shell, make_project, open_client
from tests.support.machines import eventually
from tests.support.transcripts import write_session

FILES = {"pool.ini": "default_pool_size = 5\n"}
TASK, FIX = "The payment webhook times out on staging.", "The pool was too small, so I raised it to forty."


def said(machine, session):
    return [event["text"] for event in machine.json("show", session, "--dialogue")["events"]]


def test_a_session_begun_in_claude_code_goes_on_in_codex_on_another_machine_and_comes_back(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    shop, store = make_project(laptop.home / "shop", FILES), make_project(desktop.home / "src/store", FILES)
    author = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", "-C", store, *author, "commit", "-qmLater", "--allow-empty"], check=True)
    pool = shop / "pool.ini"
    with open_client("claude", laptop.environment, shop) as claude:
        steps = Shell(f"wc -c {pool}"), Read(pool), Edit(pool, "default_pool_size = 5", "default_pool_size = 40")
        first = claude.ask(TASK, *steps, Say(FIX)).session
        eventually(lambda: desktop.hits("forty"))
        laptop.stop()

        resumed = desktop.json("resume", first, "--in", "codex", cwd=store)
        with open_client("codex", desktop.environment, store) as codex:
            turn = codex.ask("Is it the same here?", Shell("pwd"), Say("Not yet."), resume=resumed["session"])
        assert turn.times_sent(TASK) == turn.times_sent(FIX) == 1
        assert f"Ran `wc -c {store}/pool.ini`" in turn.sent
        assert str(shop) not in turn.sent
        assert "this checkout is at commit" in turn.sent
        assert "does not show the session's last edits" in turn.sent
        desktop.run("index")
        assert said(desktop, turn.session) == ["Is it the same here?", "Not yet."]
        assert [event["text"].strip() for event in desktop.json("show", turn.session)["events"]][2] == str(store)
        assert [hit["session"] for hit in desktop.hits("forty")] == [first]

        laptop.run("sync")
        back = claude.resume(laptop, turn.session, "And now?", Say("Both are done."))
    assert [back.times_sent(text) for text in (TASK, FIX, "Is it the same here?", "Not yet.")] == [1] * 4
    assert str(store) not in back.sent
    laptop.run("index")
    assert said(laptop, back.session) == ["And now?", "Both are done."]


@pytest.mark.parametrize("name", ["gemini", "qwen", "opencode", "pi"])
def test_the_other_clients_resume_a_session_that_they_never_saw(laptop, name):
    project = make_project(laptop.home / "my shop_é", FILES)
    steps = [("user", TASK), ("run", "cat pool.ini", "size = 5", 0), ("assistant", FIX)]
    steps += [("user", "Thank you."), ("assistant", "You are welcome.")]
    write_session(laptop.home, "codex", steps, session="earlier", cwd=str(project))
    with open_client(name, laptop.environment, project) as client:
        turn = client.resume(laptop, "earlier", "And now?", Say("All is done."))

    assert [turn.times_sent(text) for text in (TASK, "Ran `cat pool.ini`", FIX, "You are welcome.")] == [1] * 4
    laptop.run("index")
    assert said(laptop, turn.session) == ["And now?", "All is done."]
    assert laptop.json("show", turn.session)["parent"] == "earlier"


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "qwen", "opencode", "pi"])
def test_a_brief_reaches_the_model_without_standing_on_the_command_line(machines, name):
    laptop = machines("laptop", home=machines.folder / "my home")
    project = make_project(laptop.home / "shop", FILES)
    write_session(laptop.home, "codex", [("user", TASK), ("assistant", FIX)], session="earlier", cwd=str(project))
    launch = laptop.json("handoff", "earlier", "--to", name)
    # The flag that keeps a client open gives way to the one that runs it without a terminal.
    replaced = {"--prompt-interactive": ["--prompt"], "--prompt": []}
    arguments = [new for word in launch["command"][1:] for new in replaced.get(word, [word])]
    reading = [Shell(f"cat '{launch['brief_file']}'")] if name in ("codex", "opencode", "pi") else []
    with open_client(name, laptop.environment, project) as client:
        headless = ["-p"] if name in ("claude", "pi") else []
        allowed = {"OPENCODE_PERMISSION": '{"external_directory": "allow"}'}  # in a terminal, opencode asks
        turn = client.run(*client.setup.command, *headless, *arguments, steps=[*reading, Say("Done.")], env=allowed)

    assert TASK not in str(launch["command"])
    assert FIX in turn.sent
    laptop.run("index")
    assert laptop.json("show", turn.session)["parent"] == "earlier"
    assert [hit["session"] for hit in laptop.hits('"forty"')] == ["earlier"]
    assert said(laptop, turn.session) == [REQUEST, "Done."]
