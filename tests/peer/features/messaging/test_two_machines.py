from datetime import UTC, datetime

import pytest

from tests.support.agents import Session, checkout
from tests.support.machines import Machines, eventually
from tests.support.transcripts import write_session


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("pair"))
    yield machines.paired("laptop", "desktop")
    machines.close()


def sessions(pair, name):
    return [Session(machine, checkout(machine, name)) for machine in pair]


def test_of_two_offline_claims_the_earlier_stands_everywhere_and_the_loser_is_told(pair):
    (laptop, desktop), (early, late) = pair, sessions(pair, "web")
    id_ = laptop.json("broadcast", "Use /v2", "--to", early.cwd, cwd=checkout(laptop, "api"))["task"]
    assert late.inbox("--wait") == ["Use /v2"]

    desktop.stop()
    early.run("tasks", "claim", id_)
    laptop.stop()
    assert late.json("tasks", "claim", id_)["holder"]["machine"] == "desktop"
    laptop.run("sync")

    assert late.inbox("--wait") == ["Your claim was lost: claude on laptop has it."]
    desktop.run("index")
    assert late.inbox() == []
    assert early.inbox() == ["Use /v2"]
    (task,) = late.json("tasks")["tasks"]
    assert [task] == early.json("tasks")["tasks"]
    assert (task["holder"]["session"], task["lost"][0]["session"], task["text"]) == (early.id, late.id, "Use /v2")


def test_presence_crosses_machines_unlogged_and_warns_of_a_concurrent_edit(pair):
    (laptop, desktop), (there, here) = pair, sessions(pair, "shop")

    def live():
        return {agent["session"]: agent["machine"] for agent in desktop.json("who")["agents"]}

    def about_to_edit(session, name):
        return session.hook("PreToolUse", tool_name="Edit", tool_input={"file_path": str(session.cwd / name)})

    before = laptop.json("status")["fingerprint"]
    there.hook("SessionStart")
    assert eventually(lambda: live().get(there.id)) == "laptop"
    assert laptop.json("status")["fingerprint"] == before

    steps = [("user", "Tidy"), ("edit", f"{there.cwd}/cart.py", "a", "b")]
    write_session(laptop.home, "claude", steps, session=there.id, cwd=str(there.cwd), start=datetime.now(UTC))
    laptop.run("index")
    desktop.run("sync")
    assert "claude on laptop edited cart.py on branch main" in about_to_edit(here, "cart.py")
    assert not about_to_edit(here, "cart.py")
    assert not about_to_edit(here, "other.py")
    assert "It shares this checkout" in about_to_edit(Session(laptop, there.cwd), "cart.py")
    assert "Concurrent" not in about_to_edit(there, "cart.py")

    there.hook("SessionEnd")
    eventually(lambda: there.id not in live())
    for later in Session(desktop, here.cwd), Session(laptop, there.cwd):
        assert "Concurrent" not in about_to_edit(later, "cart.py")


def test_a_local_project_shows_nothing_to_another_machine(pair):
    (laptop, desktop), (private, _), (public, reader) = pair, sessions(pair, "diary"), sessions(pair, "blog")
    laptop.run("space", "assign", private.cwd, "local")
    private.hook("SessionStart")
    private.run("broadcast", "Dear diary", "--to", public.cwd)
    public.run("broadcast", "For the diary", "--to", private.cwd)
    laptop.run("projects", "rename", private.cwd, "journal")
    public.hook("SessionStart")
    eventually(lambda: public.id in desktop.run("who", "--json").stdout)
    desktop.run("sync")

    assert reader.inbox() == []
    assert not any("diary" in desktop.run(*command).stdout for command in (["who"], ["line"], ["projects", "--json"]))


def test_a_message_that_may_not_be_injected_waits_in_the_inbox(pair):
    (_, desktop), (sender, reader) = pair, sessions(pair, "bank")
    desktop.configure("[trust]\ninject = []\n")
    reader.prompt()
    sender.run("broadcast", "Wire the money")
    assert reader.inbox("--wait", "--peek") == ["Wire the money"]
    assert not reader.prompt()
    desktop.configure("[trust]\nsearch = []\n")
    assert reader.inbox("--peek") == reader.json("line")["events"] == []
    desktop.configure("")
    assert reader.inbox() == ["Wire the money"]
    assert reader.inbox() == []


def test_a_message_from_no_project_reaches_every_inbox(pair):
    _, reader = sessions(pair, "docs")
    pair[0].run("broadcast", "Lunch is here")
    assert reader.inbox("--wait") == ["Lunch is here"]
    assert "Lunch is here" in pair[1].run("inbox").stdout
    assert "No unread" in pair[1].run("inbox").stdout
